"""Running sums and products. No rule divides, so slopes of every order are right at zeros."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.gates.batched import along_axis
from gradcli.gates.definitions import Arithmetic, Direct, Linear
from gradcli.gates.record import Axis, Gate, Helper, Use
from gradcli.gates.shapes import axis_arguments, reduced, restored


def like_first(shapes: Sequence[Shape], **_: Any) -> Shape:
    return shapes[0]


def all_axes(use: Use) -> list[tuple[Axis, Axis]]:
    return [((0, axis), (1, axis)) for axis in range(len(use.shapes[0]))]


def _sliced(formula: str, part: str, use: Use) -> str:
    return f"{formula}[{':, ' * use.options['axis']}{part}]"


def _flipped(formula: str, use: Use) -> str:
    return _sliced(formula, "::-1", use)


def _shifted(formula: str, use: Use, later: bool) -> str:
    """A formula's entries, each moved one place along the axis, with a zero in the gap."""
    widths = [(0, 0)] * len(use.shapes[0])
    widths[use.options["axis"]] = (1, 0) if later else (0, 1)
    padded = f"pad({formula}, widths={tuple(widths)}, mode='constant')"
    return _sliced(padded, ":-1" if later else "1:", use)


def _delayed(a: Array, first: Any, axis: int) -> Array:
    result = np.roll(a, 1, axis)
    np.moveaxis(result, axis, 0)[0] = first
    return result


def _carry(numbers: Arithmetic, a: Array, b: Array, axis: int) -> Array:
    factors, totals = np.moveaxis(a, axis, 0), list(np.moveaxis(b, axis, 0))
    for at in range(1, len(totals)):
        totals[at] = totals[at] + factors[at] * totals[at - 1]
    return np.stack(totals, axis)


def _carry_back(numbers: Arithmetic, a: Array, b: Array, axis: int) -> Array:
    factors = np.roll(np.flip(a, axis), 1, axis)
    return np.flip(_carry(numbers, factors, np.flip(b, axis), axis), axis)


def _carry_back_tangent(
    numbers: Arithmetic, out: Array, a: Array, b: Array, da: Array, db: Array, axis: int
) -> Array:
    later = np.flip(_delayed(np.flip(da * out, axis), numbers.lift(0), axis), axis)
    return _carry_back(numbers, a, db + later, axis)


def _before(numbers: Arithmetic, a: Array, axis: int) -> Array:
    return _delayed(np.cumprod(a, axis), numbers.lift(1), axis)


def _cumprod_tangent(numbers: Arithmetic, out: Any, a: Array, da: Array, axis: int) -> Array:
    return _carry(numbers, a, da * _before(numbers, a, axis), axis)


def _before_tangent(numbers: Arithmetic, out: Array, a: Array, da: Array, axis: int) -> Array:
    return _delayed(_carry(numbers, a, da * out, axis), numbers.lift(0), axis)


def _prod_tangent(
    numbers: Arithmetic, out: Any, a: Array, da: Array, axis: int, keepdims: bool
) -> Any:
    running = _cumprod_tangent(numbers, None, a, da, axis)
    return np.take(running, [-1] if keepdims else -1, axis)


def _prod_backward(use: Use, _: int) -> str:
    after = _flipped(f"products_before({_flipped('a', use)}, axis=axis)", use)
    return f"products_before(a, axis=axis) * {after} * {restored('d', use)}"


def _carry_back_backward(use: Use, position: int) -> str:
    factors = f"roll({_flipped('a', use)}, shift=1, axis=axis)"
    carried = _flipped(f"carry_back({factors}, {_flipped('d', use)}, axis=axis)", use)
    return carried if position else f"out * {_shifted(carried, use, later=True)}"


def _call(name: str, operands: str = "a") -> Callable[[Use], str]:
    return lambda use: f"{name}({operands}, axis={use.options['axis']})"


def _direct(value: Callable[..., Any], tangent: Callable[..., Any]) -> Direct:
    return Direct(value, tangent, cost=lambda shape: 4)


_PRODUCTS_BEFORE = Helper(
    "products_before",
    np='''\
def products_before(z, axis):
    """For each entry, the product of those before it. Dividing would fail at a zero."""
    z = np.moveaxis(z, axis, 0)
    return np.moveaxis(np.concatenate([np.ones_like(z[:1]), z[:-1]]).cumprod(axis=0), 0, axis)''',
)
_CARRY_BACK = Helper(
    "carry_back",
    np="""\
def carry_back(factors, terms, axis):
    factors, totals = np.moveaxis(factors, axis, 0), 1.0 * np.moveaxis(terms, axis, 0)
    for i in reversed(range(1, len(totals))):
        totals[i - 1] += factors[i] * totals[i]
    return np.moveaxis(totals, 0, axis)""",
)

# Each works along one axis, counted from 0.
# fmt: off
GATES = [
    Gate("cumsum", Linear(np.cumsum), _call("np.cumsum"),
         lambda use, _: _flipped(f"cumsum({_flipped('d', use)}, axis=axis)", use),
         shape=like_first, stem="running", sign=min, keeps_whole=True,
         role="a running sum: each entry gets the gradients of all the totals from its own on",
         batched=along_axis,
         examples=["np.cumsum(v)", "T.cumsum(axis=1)"]),
    Gate("prod", _direct(lambda numbers, a, **options: np.prod(a, **options), _prod_tangent),
         lambda use: f"a.prod({axis_arguments(use)})", _prod_backward, shape=reduced,
         stem="product", sign=min, keeps_whole=True,
         role="a product: each entry's local gradient is the product of the others",
         examples=["np.prod(A)", "T.prod(axis=1, keepdims=True)"]),
    Gate("cumprod", _direct(lambda numbers, a, axis: np.cumprod(a, axis), _cumprod_tangent),
         _call("np.cumprod"), ["products_before(a, axis=axis) * carry_back(a, d, axis=axis)"],
         shape=like_first, stem="running", sign=min, keeps_whole=True,
         examples=["np.cumprod(v)", "T.cumprod(axis=1)"]),
    Gate("products_before", _direct(_before, _before_tangent), _call("products_before"),
         lambda use, _: f"out * carry_back(a, {_shifted('d', use, later=False)}, axis=axis)",
         shape=like_first, stem="before", helpers=[_PRODUCTS_BEFORE], examples=["np.prod(A, 1)"]),
    # out[i] = b[i] + a[i + 1] * out[i + 1].
    Gate("carry_back", _direct(_carry_back, _carry_back_tangent), _call("carry_back", "a, b"),
         _carry_back_backward, shape=like_first, same_axes=all_axes, stem="carried",
         helpers=[_CARRY_BACK], batched=along_axis,
         examples=["np.cumprod(A, 1)"]),
]
# fmt: on
