"""The two kinds of number that the references work in, behind one interface."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.gates.definitions import Smooth
from gradcli.gates.record import Gate
from gradcli.verify.exact import precise
from gradcli.verify.exact.formulas import compiled
from gradcli.verify.exact.precise import NAN, each, mp, real_or_nan


def _precise_function(gate: Gate, position: int | None) -> Callable[..., Any]:
    assert isinstance(gate.definition, Smooth)
    function = compiled(gate.definition, position, True)
    if gate.name in ("add", "subtract", "sin", "cos") and position is None:
        return lambda *operands: precise.snapped(function(*operands), operands[0])
    if gate.domain is None or position is not None:
        return function
    holds = gate.domain.holds
    return lambda *operands: function(*operands) if holds(*operands) else NAN


class Precise:
    """mpmath, at whatever precision `mp` is set to."""

    nan = NAN
    lift = staticmethod(precise.lift)
    is_finite = staticmethod(precise.is_finite)
    product = staticmethod(precise.product)
    invert = staticmethod(precise.invert)

    def __init__(self) -> None:
        self._functions: dict[tuple[Gate, int | None], Callable[..., Any]] = {}

    def _function(self, gate: Gate, position: int | None) -> Callable[..., Any]:
        if (gate, position) not in self._functions:
            self._functions[gate, position] = _precise_function(gate, position)
        return self._functions[gate, position]

    def smooth(self, gate: Gate, operands: Sequence[Any], position: int | None = None) -> Any:
        """The gate's value, or its slope along one operand."""
        return each(self._function(gate, position), *operands)

    def update(self, gate: Gate, operands: Sequence[Any], before: Sequence[Any], value: Any) -> Any:
        """The gate's value, given that it was `value` at the operands `before`."""
        function = self._function(gate, None)
        if type(value) is not np.ndarray:
            return function(*operands)
        if len(operands) == 1:
            return each(
                lambda v, a, a0: v if a._mpf_ == a0._mpf_ else function(a),
                value,
                *operands,
                *before,
            )
        return each(
            lambda v, a, b, a0, b0: (
                v if a._mpf_ == a0._mpf_ and b._mpf_ == b0._mpf_ else function(a, b)
            ),
            value,
            *operands,
            *before,
        )

    @staticmethod
    def scale(slope: Any, tangent: Any) -> Any:
        """slope * tangent, where an entry that does not move ignores an infinite slope."""
        return each(lambda s, t: s * t if t else t, slope, tangent)

    @staticmethod
    def tied(a: Any, b: Any) -> Any:
        return np.asarray(each(lambda x, y: x == y or not precise.snapped(x - y, x), a, b), bool)

    @staticmethod
    def formula(text: str, *operands: Any) -> Any:
        return each(compiled(Smooth(text), None, True), *operands)

    @staticmethod
    def per_matrix(
        matrices: Array,
        shape: Shape,
        double: Callable[[Array], Any],
        precise: Callable[[Any, Any], Any],
    ) -> Any:
        def apply(matrix: Array) -> Any:
            result = precise(mp, mp.matrix(matrix.tolist()))
            return np.reshape(result.tolist() if isinstance(result, mp.matrix) else result, shape)

        return each(real_or_nan, _per_matrix(Precise(), apply, matrices, shape))


class Double:
    """float64, for programs that are too large for mpmath."""

    nan = np.nan
    is_finite = staticmethod(np.isfinite)
    tied = staticmethod(np.equal)

    @staticmethod
    def lift(value: Any) -> Any:
        return np.asarray(value, float)[()]

    @staticmethod
    def product(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        return function(*operands)

    def smooth(self, gate: Gate, operands: Sequence[Any], position: int | None = None) -> Any:
        assert isinstance(gate.definition, Smooth)
        result = compiled(gate.definition, position, False)(*operands)
        # SciPy answers beyond some domains, as for the log-gamma of a negative number.
        domain = gate.domain if position is None else None
        if np.isfinite(result).all() and (domain is None or np.all(domain.holds(*operands))):
            return result
        # A formula such as log(1 + exp(a)) can overflow on the way to a result that fits.
        result, *spread = np.broadcast_arrays(result, *operands)
        inside = gate.domain.holds(*spread) if gate.domain else True
        result = np.where(inside, result, np.nan)
        lost = ~np.isfinite(result) & inside & np.isfinite(spread).all(axis=0)
        if lost.any():
            with mp.workprec(80):
                again = Precise().smooth(
                    gate, [precise.lift(part[lost]) for part in spread], position
                )
            result[lost] = again.astype(float)
        return result[()]

    def update(self, gate: Gate, operands: Sequence[Any], before: Sequence[Any], value: Any) -> Any:
        return self.smooth(gate, operands)

    @staticmethod
    def scale(slope: Any, tangent: Any) -> Any:
        result = slope * tangent
        return result if np.isfinite(result).all() else np.where(tangent == 0, 0.0, result)[()]

    @staticmethod
    def invert(matrices: Array) -> tuple[Any, Array]:
        try:
            return np.linalg.det(matrices), np.linalg.inv(matrices)
        except np.linalg.LinAlgError:
            return np.linalg.det(matrices), np.full(matrices.shape, np.nan)

    @staticmethod
    def formula(text: str, *operands: Any) -> Any:
        return compiled(Smooth(text), None, False)(*operands)

    @staticmethod
    def per_matrix(
        matrices: Array,
        shape: Shape,
        double: Callable[[Array], Any],
        precise: Callable[[Any, Any], Any],
    ) -> Any:
        return _per_matrix(Double(), double, matrices, shape)


def _per_matrix(
    arithmetic: Precise | Double, function: Callable[[Array], Any], matrices: Array, shape: Shape
) -> Any:
    """NaN for a matrix that is not finite, or that the function refuses."""
    results: Array = np.full(matrices.shape[:-2] + shape, arithmetic.nan)
    for index in np.ndindex(*matrices.shape[:-2]):
        matrix: Any = matrices[index]
        if arithmetic.is_finite(matrix).all():
            with suppress(ValueError, ZeroDivisionError, np.linalg.LinAlgError):
                results[index] = np.asarray(function(matrix))[()]
    return results[()]
