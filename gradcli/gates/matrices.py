"""Functions of square matrices."""

from collections.abc import Sequence
from string import ascii_letters
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.gates.batched import aligned
from gradcli.gates.definitions import Arithmetic, Composite, Direct
from gradcli.gates.linalg import batched, flipped, inner_axes, matmul_shape
from gradcli.gates.record import Axis, Domain, Gate, Helper, ShapeError, Use
from gradcli.gates.shapes import describe, need_array


def square_axes(use: Use) -> list[tuple[Axis, Axis]]:
    return [((0, -2), (0, -1)), *(inner_axes(use) if use.shapes[1:] else ())]


def square(shapes: Sequence[Shape], **_: Any) -> Shape:
    shape = shapes[0]
    need_array(shape, 2)
    if shape[-1] != shape[-2]:
        raise ShapeError(f"it needs a square matrix, not {describe(shape)}")
    return shape


def solve_shape(shapes: Sequence[Shape], **_: Any) -> Shape:
    square(shapes)
    return matmul_shape(shapes)


def _solve_backward(use: Use, position: int) -> str:
    a, b = use.shapes
    solved = f"solve({flipped('a', a)}, d)"
    if position:
        return solved
    return f"-outer({solved}, out)" if len(b) == 1 else f"-{solved} @ {flipped('out', b)}"


def _inv(numbers: Arithmetic, a: Array) -> Any:
    return numbers.invert(a)[1]


def _inv_tangent(numbers: Arithmetic, out: Array, a: Array, da: Array) -> Any:
    return -numbers.product(lambda x, dx, y: x @ dx @ y, [out, da, out])


def _slogdet(numbers: Arithmetic, a: Array) -> Any:
    """Pairs of a sign and a logarithm, which fit where the determinant itself may not."""

    def in_mpmath(mp: Any, matrix: Any) -> Any:
        det = _det(numbers, np.array(matrix.tolist()))
        return [mp.sign(det), mp.log(abs(det))]

    return numbers.per_matrix(a, (2,), lambda matrix: tuple(np.linalg.slogdet(matrix)), in_mpmath)


def _logdet(numbers: Arithmetic, a: Array) -> Any:
    pairs = _slogdet(numbers, a)
    return np.where(pairs[..., 0] > 0, pairs[..., 1], numbers.lift(np.nan))


def _logabsdet(numbers: Arithmetic, a: Array) -> Any:
    pairs = _slogdet(numbers, a)
    return np.where(pairs[..., 0] != 0, pairs[..., 1], numbers.lift(np.nan))


def _logdet_backward(use: Use, _: int) -> str:
    return f"{flipped('inv(a)', use.shapes[0])} * {_per_matrix(use)}"


def _logdet_tangent(numbers: Arithmetic, out: Any, a: Array, da: Array) -> Any:
    return np.sum(_inv(numbers, a).swapaxes(-1, -2) * da, axis=(-2, -1))


def _det(numbers: Arithmetic, a: Array) -> Any:
    return numbers.invert(a)[0]


def _det_tangent(numbers: Arithmetic, out: Any, a: Array, da: Array) -> Any:
    if np.any(out == 0):  # it is linear in each row, with or without an inverse
        rows = np.eye(a.shape[-1], dtype=bool)
        return sum(_det(numbers, np.where(row[:, None], da, a)) for row in rows)
    return _logdet_tangent(numbers, out, a, da) * out


def _cofactors_of(matrices: str, rank: int) -> str:
    batch = ascii_letters[2:rank]
    return f"cofactors({matrices}, spread='{batch},{batch}ba->{batch}ab')"


def _det_backward(use: Use, _: int) -> str:
    return f"{_cofactors_of('a', len(use.shapes[0]))} * {_per_matrix(use)}"


def _cofactors_backward(use: Use, _: int) -> str:
    """A cofactor is linear in each row but its own. This holds for a singular matrix too."""
    rank = len(use.shapes[0])
    row = f"eye(shape=(a.shape[{rank - 1}], a.shape[{rank - 1}]))[:, :, None]"
    replaced = f"{row} * d[..., None, :, :] + (1 - {row}) * a[..., None, :, :]"
    return f"sum((1 - {row}) * {_cofactors_of(replaced, rank + 1)}, axis={rank - 2})"


def _per_matrix(use: Use) -> str:
    return "d" if len(use.shapes[0]) == 2 else "d[..., None, None]"


def _expm(numbers: Arithmetic, a: Array) -> Any:
    from scipy.linalg import expm

    def in_mpmath(mp: Any, matrix: Any) -> Any:  # which squares once for each bit of the norm
        return mp.expm(matrix) if mp.mag(mp.mnorm(matrix, 1)) < 64 else matrix * mp.nan

    return numbers.per_matrix(a, a.shape[-2:], expm, in_mpmath)


def _frechet(numbers: Arithmetic, a: Array, along: Array) -> Any:
    """How expm(a) changes along a direction."""
    size, scale = a.shape[-1], abs(along).max() or 1
    return _expm(numbers, np.block([[a, along / scale], [0 * a, a]]))[..., :size, size:] * scale


def _frechet_tangent(numbers: Arithmetic, out: Array, *operands_and_changes: Array) -> Any:
    a, b, da, db = operands_and_changes
    change = _frechet(numbers, np.block([[a, b], [0 * a, a]]), np.block([[da, db], [0 * a, da]]))
    return change[: len(a), len(a) :]


def _expm_cost(shape: Shape) -> float:
    return 500 * shape[-1]


def _blocks(diagonal: str, corner: str) -> str:
    top = f"concatenate({diagonal}, {corner}, axis=-1)"
    return f"concatenate({top}, concatenate(0 * a, {diagonal}, axis=-1), axis=-2)"


_CORNER = "[..., : a.shape[-1], a.shape[-1] :]"


def _expm_backward(use: Use, _: int) -> str:
    if len(use.shapes[0]) == 2:
        return "expm_frechet(a.T, d)"
    return f"expm({_blocks(flipped('a', use.shapes[0]), 'd')}){_CORNER}"


INVERTIBLE = Domain("a matrix that is not singular", lambda a: True)


_LOGDET = Helper(
    "logdet",
    np="""\
def logdet(matrix):
    sign, size = np.linalg.slogdet(matrix)
    return size + np.log(sign)""",
)
_COFACTORS = Helper(
    "cofactors",
    np="""\
def cofactors(matrix):
    det = np.linalg.det(matrix)
    if np.all(det != 0):
        return np.expand_dims(det, (-2, -1)) * np.linalg.inv(matrix).swapaxes(-1, -2)
    result = np.zeros(matrix.shape)  # singular: there is no inverse, so go by minors
    for i, j in np.ndindex(*matrix.shape[-2:]):
        minor = np.delete(np.delete(matrix, i, axis=-2), j, axis=-1)
        result[..., i, j] = (-1) ** (i + j) * np.linalg.det(minor)
    return result""",
)


def _solve_batched(use: Use, _: Sequence[bool]) -> str | None:
    a, b = map(len, use.shapes)
    if b > 1:
        return f"solve(a, {aligned('b', b, a)})"
    return "solve(a, b.T).T" if a == 2 else None


# fmt: off
GATES = [
    Gate("inv", Direct(_inv, _inv_tangent), "np.linalg.inv(a)",
         lambda use, _: "-{0} @ d @ {0}".format(flipped("out", use.shapes[0])), "inv",
         shape=square, domain=INVERTIBLE, same_axes=square_axes, effect="scales",
         examples=["inv(M)", "inv(S)"]),
    Gate("solve", Composite("inv(a) @ b"), "np.linalg.solve(a, b)", _solve_backward, "solve",
         "a, b", solve_shape, stem="solution", core=batched, domain=INVERTIBLE,
         same_axes=square_axes, effect="scales",
         batched=_solve_batched,
         examples=["solve(M, v)", "solve(M, A.T)", "solve(M, S)"]),
    Gate("det", Direct(_det, _det_tangent), "np.linalg.det(a)", _det_backward,
         "det", shape=lambda shapes: square(shapes)[:-2], same_axes=square_axes,
         examples=["det(M)", "det(S)"]),
    Gate("cofactors", Composite("einsum(det(a), inv(a), subscripts=spread)"), "cofactors(a)",
         _cofactors_backward, shape=lambda shapes, spread: shapes[0], helpers=[_COFACTORS],
         examples=["det(M)", "det(S)"]),
    Gate("logdet", Direct(_logdet, _logdet_tangent), "logdet(a)", _logdet_backward,
         "logdet", shape=lambda shapes: square(shapes)[:-2], same_axes=square_axes,
         domain=Domain("a matrix with a positive determinant", lambda a: True), helpers=[_LOGDET],
         examples=["logdet(M @ M.T + eye(3))", "log(det(S @ S.transpose(0, 2, 1)))"]),
    Gate("logabsdet", Direct(_logabsdet, _logdet_tangent), "np.linalg.slogdet(a)[1]",
         _logdet_backward, shape=lambda shapes: square(shapes)[:-2], same_axes=square_axes,
         domain=INVERTIBLE, examples=["slogdet(M)[1]", "slogdet(S)[0] * slogdet(S)[1]"]),
    Gate("det_sign", Direct(lambda numbers, a: _slogdet(numbers, a)[..., 0], None),
         "np.linalg.slogdet(a)[0]", shape=lambda shapes: square(shapes)[:-2], stem="sign",
         same_axes=square_axes, flat=True),
    Gate("expm", Direct(_expm, lambda numbers, out, a, da: _frechet(numbers, a, da), _expm_cost),
         "linalg.expm(a)", _expm_backward, "expm", shape=square, same_axes=square_axes,
         floats=True, examples=["expm(M)", "expm(S)"]),
    Gate("expm_frechet", Direct(_frechet, _frechet_tangent, _expm_cost),
         "linalg.expm_frechet(a, b, compute_expm=False)",
         [f"expm_frechet({_blocks('a.T', 'b.T')}, {_blocks('d', '0 * a')}){_CORNER}",
          "expm_frechet(a.T, d)"], shape=square, stem="change", floats=True, examples=["expm(M)"]),
]
# fmt: on
