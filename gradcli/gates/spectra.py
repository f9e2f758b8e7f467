"""Eigenvalues and singular values, their vectors, and the pseudo-inverse.

The sign of a vector is LAPACK's choice, so the references take it from the routine that the
emitted code calls.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.gates.definitions import Arithmetic, Direct
from gradcli.gates.factors import folded, mirrored
from gradcli.gates.linalg import flipped
from gradcli.gates.matrices import square, square_axes
from gradcli.gates.record import Domain, Gate, Helper, Sign, Use
from gradcli.gates.shapes import need_array

_NUMPY_CUTOFF = 1e-15
SVD_PARTS = {"left": 0, "right": 2}


def _cost(shape: Shape) -> float:
    return 80 * min(shape[-2:])


def _flip(a: Array) -> Array:
    return a.swapaxes(-1, -2)


def _entries(matrix: Any) -> Array:
    return np.array(matrix.tolist(), dtype=object)


def _signs(columns: Array, guide: Array) -> Array:
    return np.where(np.sum(columns.astype(float) * guide, axis=0) < 0, -1, 1)


def _per_gap(numbers: Arithmetic, top: Array, values: Array) -> Any:
    """top[i, j] / (values[j] - values[i]): 0 on the diagonal, and NaN where a value repeats."""
    raised = values + 2 * abs(values).max(axis=-1, keepdims=True)  # so that zeros can tie
    rows, columns = raised[..., :, None], raised[..., None, :]
    gaps = np.where(numbers.tied(rows, columns), numbers.lift(np.nan), columns - rows)
    return np.where(np.eye(values.shape[-1], dtype=bool), numbers.lift(0), top / gaps)


def _over_gaps(numbers: Arithmetic, a: Array, b: Array) -> Any:
    return np.where(a == 0, a, _per_gap(numbers, a, b))


def _over_gaps_tangent(numbers: Arithmetic, out: Array, *operands_and_changes: Array) -> Any:
    _, b, da, db = operands_and_changes
    return _over_gaps(numbers, da - out * (db[..., None, :] - db[..., :, None]), b)


def _eigh(numbers: Arithmetic, a: Array, lower: bool, in_scipy: bool) -> tuple[Array, Array]:
    def in_float64(matrix: Array) -> Array:
        if not in_scipy:
            return np.vstack(np.linalg.eigh(matrix, "L" if lower else "U"))
        from scipy.linalg import eigh

        return np.vstack(eigh(matrix, lower=lower))

    def in_mpmath(mp: Any, matrix: Any) -> Array:
        values, vectors = map(_entries, mp.eigsy(matrix))
        guide = in_float64(_entries(matrix).astype(float))[1:]
        return np.vstack([values.T, vectors * _signs(vectors, guide)])

    size = a.shape[-1]
    both = numbers.per_matrix(mirrored(a, lower), (size + 1, size), in_float64, in_mpmath)
    return both[..., 0, :], both[..., 1:, :]


def _repeats(numbers: Arithmetic, values: Array) -> bool:
    gaps = _per_gap(numbers, numbers.lift(1), values)
    return bool(np.any(gaps != gaps))


def _eigen_trouble(numbers: Arithmetic, a: Array, **how: bool) -> str:
    return "a repeated eigenvalue" if _repeats(numbers, _eigh(numbers, a, **how)[0]) else ""


def _eigenvalues_tangent(numbers: Arithmetic, out: Any, a: Array, da: Array, **how: bool) -> Any:
    vectors = _eigh(numbers, a, **how)[1]
    return np.sum(vectors * (mirrored(da, how["lower"]) @ vectors), axis=-2)


def _eigenvectors_tangent(numbers: Arithmetic, out: Array, a: Array, da: Array, **how: bool) -> Any:
    turned = _flip(out) @ mirrored(da, how["lower"]) @ out
    return out @ _per_gap(numbers, turned, _eigh(numbers, a, **how)[0])


def eigh_call(name: str, lower: bool, in_scipy: bool) -> str:
    if in_scipy:
        return f"linalg.{name}(a)" if lower else f"linalg.{name}(a, lower=False)"
    return f"np.linalg.{name}(a)" if lower else f"np.linalg.{name}(a, 'U')"


def _as_row(name: str, use: Use) -> str:
    return name if len(use.shapes[0]) == 2 else f"{name}[..., None, :]"


def _eigenvalues_backward(use: Use, _: int) -> str:
    vectors = "eigenvectors(a, lower=lower, in_scipy=in_scipy)"
    whole = f"({vectors} * {_as_row('d', use)}) @ {flipped(vectors, use.shapes[0])}"
    return f"2 * triangle({whole}, lower=lower, halved=True)"


def _eigenvectors_backward(use: Use, _: int) -> str:
    rows = flipped("out", use.shapes[0])
    values = "eigvalsh(a, lower=lower, in_scipy=in_scipy)"
    return folded(f"out @ over_gaps({rows} @ d, {values}) @ {rows}", use)


def _svd(numbers: Arithmetic, a: Array) -> tuple[Array, Array, Array]:
    """U, the singular values as a row, and V."""

    def in_float64(matrix: Array) -> Array:
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        return np.vstack([left, values, right.T])

    def in_mpmath(mp: Any, matrix: Any) -> Array:
        is_wide = rows < columns
        left, values, right = map(_entries, mp.svd_r(matrix.T if is_wide else matrix))
        left, right = (right.T, left) if is_wide else (left, right.T)
        signs = _signs(left, in_float64(_entries(matrix).astype(float))[:rows])
        return np.vstack([left * signs, values.T, right * signs])

    rows, columns = a.shape[-2:]
    parts = numbers.per_matrix(a, (rows + 1 + columns, min(rows, columns)), in_float64, in_mpmath)
    return parts[..., :rows, :], parts[..., rows : rows + 1, :], parts[..., rows + 1 :, :]


def _singular_trouble(numbers: Arithmetic, a: Array, **_: Any) -> str:
    values = _svd(numbers, a)[1][..., 0, :]
    with_zero = np.concatenate([values, 0 * values[..., :1]], axis=-1)
    return "a singular value that is repeated or zero" if _repeats(numbers, with_zero) else ""


def _svdvals_tangent(numbers: Arithmetic, out: Any, a: Array, da: Array) -> Any:
    left, _, right = _svd(numbers, a)
    return np.sum(left * (da @ right), axis=-2)


def _singular_tangent(numbers: Arithmetic, out: Array, a: Array, da: Array, side: str) -> Any:
    own, values, other = _svd(numbers, a)
    if side == "right":
        own, other, da = other, own, _flip(da)
    inner = _flip(own) @ da @ other
    change = own @ _per_gap(numbers, inner * values + _flip(inner * values), values[..., 0, :] ** 2)
    if own.shape[-2] > own.shape[-1]:
        change = change + numbers.formula("a/b", da @ other - own @ inner, values)
    return change if side == "left" else _flip(change)


def _singular_vectors(numbers: Arithmetic, a: Array, side: str) -> Array:
    left, _, right = _svd(numbers, a)
    return left if side == "left" else _flip(right)


def _thin(shapes: Sequence[Shape], side: str = "") -> Shape:
    need_array(shapes[0], 2)
    *batch, rows, columns = shapes[0]
    rank = rows if rows is columns else int(min(rows, columns))
    return (*batch, *{"": (rank,), "left": (rows, rank), "right": (rank, columns)}[side])


_LEFT, _RIGHT = "singular_vectors(a, side='left')", "singular_vectors(a, side='right')"


def _singular_backward(use: Use, _: int) -> str:
    def flip(name: str) -> str:
        return flipped(name, use.shapes[0])

    is_left = use.options["side"] == "left"
    own, arriving = ("out", "d") if is_left else (flip("out"), flip("d"))
    values, inner = _as_row("svdvals(a)", use), f"{flip(own)} @ {arriving}"
    turns = f"over_gaps({inner}, svdvals(a)**2)"
    within = f"{own} @ ({turns} + {flip(turns)}) * {values}"
    both = f"({within} + ({arriving} - {own} @ ({inner})) / nonzero({values}))"
    return f"{both} @ {_RIGHT}" if is_left else f"{_LEFT} @ {flip(both)}"


def _pinv(numbers: Arithmetic, a: Array, eps: float | None) -> Any:
    left, values, right = _svd(numbers, a)
    cutoff = max(a.shape[-2:]) * eps if eps else _NUMPY_CUTOFF
    kept = np.where(values <= values[..., :1] * cutoff, numbers.lift(np.inf), values)
    return right / kept @ _flip(left)


def _pinv_tangent(numbers: Arithmetic, out: Array, a: Array, da: Array, eps: Any) -> Any:
    first, second = out @ _flip(out) @ _flip(da), _flip(da) @ _flip(out) @ out
    return first - first @ a @ out + second - out @ a @ second - out @ da @ out


def _pinv_forward(use: Use) -> str:
    eps = use.options["eps"]
    return f"np.linalg.pinv(a, max(a.shape[-2:]) * {eps})" if eps else "np.linalg.pinv(a)"


def _pinv_backward(use: Use, _: int) -> str:
    back, arriving = flipped("out", use.shapes[0]), flipped("d", use.shapes[0])
    first, second = f"({arriving} @ out @ {back})", f"({back} @ out @ {arriving})"
    return f"{first} - a @ (out @ {first}) + {second} - {second} @ out @ a - {back} @ d @ {back}"


def _pinv_shape(shapes: Sequence[Shape], eps: float | None) -> Shape:
    need_array(shapes[0], 2)
    return (*shapes[0][:-2], shapes[0][-1], shapes[0][-2])


def _full_shape(shapes: Sequence[Shape]) -> Shape:
    return shapes[0][:-2] + (max(shapes[0][-2:]),) * 2


_OVER_GAPS = Helper(
    "over_gaps",
    np='''\
def over_gaps(matrix, values):
    """Divide by the gaps between values. The vectors of a repeated value have no gradient."""
    gaps = values[..., None, :] - values[..., :, None]
    is_needed = (matrix != 0) & ~np.eye(gaps.shape[-1], dtype=bool)
    return np.divide(matrix, gaps, out=np.zeros(gaps.shape), where=is_needed)''',
)
_BY_GAP = "out * over_gaps(d, b)"

# fmt: off
GATES = [
    Gate("eigvalsh",
         Direct(lambda numbers, a, **how: _eigh(numbers, a, **how)[0], _eigenvalues_tangent, _cost,
                _eigen_trouble),
         lambda use: eigh_call("eigvalsh", **use.options), _eigenvalues_backward,
         shape=lambda shapes, **_: square(shapes)[:-1], same_axes=square_axes, stem="eigenvalues",
         floats=True, examples=["eigvalsh(M)", "eigvalsh(S, 'U')"]),
    Gate("eigenvectors",
         Direct(lambda numbers, a, **how: _eigh(numbers, a, **how)[1], _eigenvectors_tangent,
                _cost, _eigen_trouble),
         lambda use: f"{eigh_call('eigh', **use.options)}[1]", _eigenvectors_backward,
         shape=square, same_axes=square_axes, floats=True,
         examples=["eigh(M)[1]", "eigh(S, 'U')[1]"]),
    Gate("over_gaps", Direct(_over_gaps, _over_gaps_tangent), "over_gaps(a, b)",
         ["over_gaps(d, b)", f"sum({_BY_GAP}, axis=-1) - sum({_BY_GAP}, axis=-2)"],
         shape=lambda shapes: shapes[0], stem="turns", helpers=[_OVER_GAPS], floats=True,
         examples=["eigh(M)[1]"]),
    Gate("svdvals",
         Direct(lambda numbers, a: _svd(numbers, a)[1][..., 0, :], _svdvals_tangent, _cost,
                _singular_trouble),
         "np.linalg.svd(a, compute_uv=False)",
         lambda use, _: f"({_LEFT} * {_as_row('d', use)}) @ {_RIGHT}", "svdvals", shape=_thin,
         stem="singular", sign=Sign.NOT_NEGATIVE, floats=True,
         examples=["svdvals(M)", "svdvals(A.T)", "svdvals(T)"]),
    Gate("singular_vectors", Direct(_singular_vectors, _singular_tangent, _cost, _singular_trouble),
         lambda use: f"np.linalg.svd(a, full_matrices=False)[{SVD_PARTS[use.options['side']]}]",
         _singular_backward, shape=_thin, stem="vectors", floats=True,
         examples=["svd(A.T, full_matrices=False)[0]", "svd(T, full_matrices=False)[2]"]),
    # The vectors that complete a basis are arbitrary, so a result that uses them is refused.
    Gate("full_svd",
         Direct(lambda numbers, a: numbers.lift(np.full(_full_shape([a.shape]), np.nan)), None),
         "np.full(a.shape[:-2] + (max(a.shape[-2:]),) * 2, np.nan)", shape=_full_shape,
         domain=Domain("full_matrices=False, for a matrix that is not square", lambda a: True)),
    Gate("pinv", Direct(_pinv, _pinv_tangent, _cost), _pinv_forward, _pinv_backward,
         shape=_pinv_shape, effect="scales", floats=True,
         examples=["pinv(A)", "pinv(A.T)", "pinv(T)"]),
]
# fmt: on
