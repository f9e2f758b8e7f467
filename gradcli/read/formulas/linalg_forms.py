"""Norms and factorisations by their bare names, which mean what NumPy's or SciPy's do."""

import math
from functools import reduce
from typing import Any

from gradcli.gates.shapes import describe
from gradcli.graph.nodes import Node, evaluate
from gradcli.read.formulas.forms import FORMS, apply_settled, axis_number, form
from gradcli.read.operations import Operations


class Results(tuple[Any, ...]):
    """Several results of one call, which can also be read by name."""

    fields: tuple[str, ...]


class SlogdetResults(Results):
    fields = ("sign", "logabsdet")


class EighResults(Results):
    fields = ("eigenvalues", "eigenvectors")


class SvdResults(Results):
    fields = ("U", "S", "Vh")


def _matrices(ops: Operations, a: Any, name: str, is_square: bool = True) -> Node:
    node = ops.node(a)
    if len(node.shape) < 2 or (is_square and node.shape[-1] != node.shape[-2]):
        wanted = "a square matrix" if is_square else "a matrix"
        advice = "" if node.shape else "; give its input a shape, as in --shape A=3x3"
        raise ops.error(f"{name} needs {wanted}, not {describe(node.shape)}{advice}")
    return node


def flip(ops: Operations, a: Any) -> Any:
    if len(_matrices(ops, a, "this", is_square=False).shape) == 2:
        return ops.apply("transpose", a, axes=None)
    return FORMS["swapaxes"](ops, a, -1, -2)


def _norm_order(ops: Operations, order: Any) -> Any:
    is_constant = isinstance(order, Node) and order.fixed and not order.shape
    return float(evaluate(order)) if is_constant else ops.settled(order)


def vector_norm(ops: Operations, a: Any, order: Any, axis: Any, keepdims: Any) -> Any:
    """The norm of entries taken as one vector, however many axes they lie along."""

    def along(name: str, entries: Any) -> Node:
        return apply_settled(ops, name, entries, axis=axis, keepdims=keepdims)

    order = _norm_order(ops, order)
    if order in (None, 2, "fro"):
        return along("norm", a) if ops.node(a).shape else ops.apply("abs", a)
    axes = tuple(range(len(ops.node(a).shape))) if axis is None else axis
    if order == "nuc" and isinstance(axes, tuple) and len(axes) == 2:  # as torch.norm has it
        return _matrix_norm(ops, a, order, axes, keepdims)
    if isinstance(order, str | tuple):
        raise ops.error(f"a vector has no norm of order {order!r}")
    if order == 0:
        return along("sum", ops.apply("not_equal", a, 0))
    sizes = ops.apply("abs", a)
    if math.isinf(order):
        return along("amax" if order > 0 else "amin", sizes)
    if order == 1:
        return along("sum", sizes)
    return ops.expand("a**(1 / b)", a=along("sum", ops.apply("power", sizes, order)), b=order)


def _matrix_norm(ops: Operations, a: Any, order: Any, axes: tuple[Any, ...], keepdims: Any) -> Any:
    rows, columns = (axis_number(ops, a, axis) for axis in axes)
    rank = len(ops.node(a).shape)
    if rows == columns:
        raise ops.error("a matrix norm needs two different axes")
    if order not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise ops.error(f"a matrix has no norm of order {order}; it has 1, 2, inf, 'fro' and 'nuc'")
    if (rows, columns) != (rank - 2, rank - 1):
        others = (axis for axis in range(rank) if axis not in (rows, columns))
        a = ops.apply("transpose", a, axes=(*others, rows, columns))
    if order in ("nuc", 2, -2):
        sizes = ops.apply("svdvals", a)
    else:
        summed = -2 if abs(order) == 1 else -1
        sizes = ops.apply("sum", ops.apply("abs", a), axis=summed, keepdims=False)
    name = "sum" if order == "nuc" else "amax" if order > 0 else "amin"
    result = ops.apply(name, sizes, axis=-1 if rank > 2 else None, keepdims=False)
    for axis in sorted((rows, columns)) if ops.settled(keepdims) else ():
        result = ops.apply("expand_dims", result, axis=axis)
    return result


@form("norm")
def _norm(ops: Operations, a: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    order, axis = _norm_order(ops, ord), ops.settled(axis)
    if order in (None, "fro"):
        return vector_norm(ops, a, None, axis, keepdims)
    axes = tuple(range(len(ops.node(a).shape))) if axis is None else axis
    if isinstance(axes, int) or len(axes) == 1:
        return vector_norm(ops, a, order, axis, keepdims)
    if len(axes) != 2:
        raise ops.error("a norm with an order needs a vector or a matrix, or one or two axes")
    return _matrix_norm(ops, a, order, axes, keepdims)


@form("solve_triangular")
def _solve_triangular(
    ops: Operations, a: Any, b: Any, trans: Any = 0, lower: Any = False, unit_diagonal: Any = False
) -> Any:
    a, trans = _matrices(ops, a, "solve_triangular"), ops.settled(trans)
    lower = bool(ops.settled(lower))
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ops.error("trans must be 0, 1, 2, 'N', 'T' or 'C'")
    if trans not in (0, "N"):
        a, lower = flip(ops, a), not lower
    if ops.settled(unit_diagonal):
        a = ops.expand("a + eye(shape=(a.shape[-1], a.shape[-1])) * (1 - a)", a=a)
    if max(len(a.shape), len(ops.node(b).shape)) == 2:
        return ops.apply("solve_triangular", a, b, lower=lower)
    return FORMS["solve"](ops, ops.apply("triangle", a, lower=lower, halved=False), b)


def cholesky_factor(ops: Operations, a: Any, lower: Any) -> Any:
    """The factor in one triangle, from that triangle of the matrix."""
    a = _matrices(ops, a, "cholesky")
    if ops.settled(lower):
        return ops.apply("cholesky", a)
    return flip(ops, ops.apply("cholesky", flip(ops, a)))


@form("cho_factor")
def _cho_factor(ops: Operations, a: Any, lower: Any = False) -> tuple[Any, bool]:
    return cholesky_factor(ops, a, lower), bool(ops.settled(lower))


@form("cho_solve")
def _cho_solve(ops: Operations, c_and_lower: Any, b: Any) -> Any:
    if not isinstance(c_and_lower, tuple) or len(c_and_lower) != 2:
        raise ops.error("cho_solve starts with a pair, as in cho_solve((L, True), b)")
    factor, lower = c_and_lower[0], bool(ops.settled(c_and_lower[1]))
    halfway = _solve_triangular(ops, factor, b, int(not lower), lower)
    is_stack = len(ops.node(b).shape) == 1 < len(halfway.shape)
    if is_stack:
        halfway = ops.apply("expand_dims", halfway, axis=-1)
    result = _solve_triangular(ops, factor, halfway, int(lower), lower)
    return ops.apply("squeeze", result, axis=-1) if is_stack else result


@form("slogdet")
def _slogdet(ops: Operations, a: Any) -> Results:
    a = _matrices(ops, a, "slogdet")
    return SlogdetResults([ops.apply("det_sign", a), ops.apply("logabsdet", a)])


def eigen_pairs(ops: Operations, a: Any, lower: Any, in_scipy: bool = False) -> Results:
    a, lower = _matrices(ops, a, "eigh"), bool(ops.settled(lower))
    names = ("eigvalsh", "eigenvectors")
    return EighResults(ops.apply(name, a, lower=lower, in_scipy=in_scipy) for name in names)


@form("eigh")
def _eigh(ops: Operations, a: Any, UPLO: Any = "L") -> Results:
    if UPLO not in ("L", "l", "U", "u"):
        raise ops.error("UPLO must be 'L' or 'U'")
    return eigen_pairs(ops, a, UPLO in "Ll")


@form("eigvalsh")
def _eigvalsh(ops: Operations, a: Any, UPLO: Any = "L") -> Any:
    return _eigh(ops, _matrices(ops, a, "eigvalsh"), UPLO)[0]


@form("svd")
def _svd(ops: Operations, a: Any, full_matrices: Any = True, compute_uv: Any = True) -> Any:
    a = _matrices(ops, a, "svd", is_square=False)
    values = ops.apply("svdvals", a)
    if not ops.settled(compute_uv):
        return values

    def vectors(side: str, size: int) -> Node:
        if ops.settled(full_matrices) and size > values.shape[-1]:
            return ops.apply("full_svd", a)
        return ops.apply("singular_vectors", a, side=side)

    return SvdResults([vectors("left", a.shape[-2]), values, vectors("right", a.shape[-1])])


@form("pinv")
def _pinv(ops: Operations, a: Any) -> Node:
    return ops.apply("pinv", a, eps=None)


@form("matrix_power")
def _matrix_power(ops: Operations, a: Any, n: Any) -> Node:
    a, count = _matrices(ops, a, "matrix_power"), ops.settled(n)
    if not isinstance(count, int):
        raise ops.error("matrix_power needs a whole number as its power")
    if count == 0:
        return ops.expand("0 * a + eye(shape=(a.shape[-1], a.shape[-1]))", a=a)
    squares = [a if count > 0 else ops.apply("inv", a)]
    while len(squares) < count.bit_length():
        squares.append(ops.apply("matmul", squares[-1], squares[-1]))
    factors = (square for bit, square in enumerate(squares) if abs(count) >> bit & 1)
    return reduce(lambda x, y: ops.apply("matmul", x, y), factors)
