"""The linear algebra of every library."""

import sys
from typing import Any

from gradcli.graph.nodes import Node
from gradcli.read.formulas import linalg_forms
from gradcli.read.formulas.forms import FORMS, sequence
from gradcli.read.libraries.rows import step, table
from gradcli.read.operations import Operations

step(linalg_forms.cholesky_factor)
step(linalg_forms.eigen_pairs)
step(linalg_forms.vector_norm)


@step
def matrix_flip(ops: Operations, a: Any) -> Any:
    return linalg_forms.flip(ops, a)


@step
def is_off(ops: Operations, setting: Any) -> bool:
    return not ops.settled(setting)


@step
def symmetrised(ops: Operations, a: Any, wanted: Any = True) -> Any:
    return ops.expand("(a + b) / 2", a=a, b=matrix_flip(ops, a)) if ops.settled(wanted) else a


@step
def assumed(ops: Operations, a: Any, structure: Any, lower: Any) -> Any:
    """Told that a matrix is symmetric, SciPy reads one triangle of it."""
    if structure in (None, "gen", "general"):
        return a
    if structure not in ("sym", "symmetric", "her", "hermitian", "pos", "positive definite"):
        raise ops.error("assume_a can be read only as 'gen', 'sym', 'her' or 'pos'")
    half = ops.apply("triangle", a, lower=bool(ops.settled(lower)), halved=True)
    return ops.apply("add", half, matrix_flip(ops, half))


@step
def eigenvalues_of(ops: Operations, pairs: Any, alone: Any = True) -> Any:
    return pairs[0] if ops.settled(alone) else pairs


@step
def cut_pinv(ops: Operations, a: Any, roundings: int) -> Node:
    """It drops singular values below so many roundings of the largest for each row or column."""
    return ops.apply("pinv", a, eps=roundings * sys.float_info.epsilon)


@step
def chained(ops: Operations, arrays: Any) -> Any:
    product, *rest = sequence(ops, arrays)
    for factor in rest:
        product = FORMS["dot"](ops, product, factor)
    return product


table(
    "numpy.linalg jax.numpy.linalg",
    """
inv det slogdet(a): _(a)
solve(a, b): solve(a, b)
matrix_power(a, n) -> maybe: matrix_power(a, n)
svd(a, full_matrices=True, compute_uv=True, hermitian=False): svd(a, full_matrices, compute_uv)
svdvals(x, /): svdvals(x)
norm(x, ord=None, axis=None, keepdims=False): norm(x, ord, axis, keepdims)
vector_norm(x, /, *, axis=None, keepdims=False, ord=2): vector_norm(x, ord, axis, keepdims)
matrix_norm(x, /, *, keepdims=False, ord='fro'): norm(x, ord, (-2, -1), keepdims)
trace(x, /, *, offset=0, dtype=None): trace(transpose(x, last_two_first(x)))
matmul outer(x1, x2, /): _(x1, x2)
multi_dot(arrays): chained(arrays)
matrix_transpose(x, /) -> view: swapaxes(x, -1, -2)
""",
)

table(
    "numpy.linalg",
    """
cholesky(a, /, *, upper=False): cholesky_factor(a, is_off(upper))
eigh eigvalsh(a, UPLO='L'): _(a, UPLO)
pinv(a, rcond=None, hermitian=False): pinv(a)
""",
)

table(
    "jax.numpy.linalg",
    """
cholesky(a, *, upper=False, symmetrize_input=True):
    matrix_flip(cholesky(symmetrised(a, symmetrize_input))) if upper
    else cholesky(symmetrised(a, symmetrize_input))
eigh(a, UPLO=None, symmetrize_input=True):
    eigh(symmetrised(a, symmetrize_input), 'L' if UPLO is None else UPLO)
eigvalsh(a, UPLO='L', *, symmetrize_input=True): eigvalsh(symmetrised(a, symmetrize_input), UPLO)
pinv(a, rtol=None, hermitian=False): cut_pinv(a, 10)
""",
)

table(
    "scipy.linalg jax.scipy.linalg",
    """
inv det(a, overwrite_a=False, check_finite=True): _(a)
cholesky(a, lower=False, overwrite_a=False, check_finite=True): cholesky_factor(a, lower)
cho_factor(a, lower=False, overwrite_a=False, check_finite=True):
    cho_factor(with_rank(a, 2), lower)
cho_solve(c_and_lower, b, overwrite_b=False, check_finite=True): cho_solve(c_and_lower, b)
solve_triangular(a, b, trans=0, lower=False, unit_diagonal=False, overwrite_b=False, *,
    check_finite=True): solve_triangular(a, b, trans, lower, unit_diagonal)
svd(a, full_matrices=True, compute_uv=True, overwrite_a=False, check_finite=True):
    svd(a, full_matrices, compute_uv)
expm(A): expm(A)
""",
)

table(
    "scipy.linalg",
    """
solve(a, b, lower=False, overwrite_a=False, overwrite_b=False, check_finite=True, assume_a=None):
    solve(assumed(with_rank(a, 2), assume_a, lower), b)
eigh(a, b=None, *, lower=True, eigvals_only=False, check_finite=True):
    eigenvalues_of(eigen_pairs(a, lower, True), eigvals_only)
eigvalsh(a, b=None, *, lower=True, check_finite=True): eigenvalues_of(eigen_pairs(a, lower))
svdvals(a, overwrite_a=False, check_finite=True): svdvals(a)
pinv(a, *, check_finite=True): cut_pinv(a, 1)
norm(a, ord=None, axis=None, keepdims=False, check_finite=True): _(a, ord, axis, keepdims)
""",
)

table(
    "jax.scipy.linalg",
    """
solve(a, b, lower=False, overwrite_a=False, overwrite_b=False, *, check_finite=True,
    assume_a='gen'): solve(with_rank(a, 2) if chosen(assume_a, 'gen', 'pos')
    else assumed(with_rank(a, 2), assume_a, lower), b)
eigh(a, b=None, lower=True, eigvals_only=False):
    eigenvalues_of(eigen_pairs(symmetrised(a), lower), eigvals_only)
""",
)

table(
    "torch.linalg",
    """
inv det slogdet svdvals(A): _(A)
solve(A, B, *, left=True): torch_solve(A, B)
solve_triangular(A, B, *, upper, left=True, unitriangular=False):
    solve_triangular(A, B, 0, is_off(upper), unitriangular) if left
    else matrix_flip(solve_triangular(A, matrix_flip(B), 1, is_off(upper), unitriangular))
cholesky(A, *, upper=False): cholesky_factor(A, is_off(upper))
eigh eigvalsh(A, UPLO='L'): _(A, UPLO)
svd(A, full_matrices=True): svd(A, full_matrices)
pinv(A): cut_pinv(A, 1)
matrix_power(A, n): matrix_power(A, n)
matrix_exp(A): expm(A)
matmul(input, other): input @ other
multi_dot(tensors): chained(tensors)
norm(input, ord=None, dim=None, keepdim=False, *, dtype=None): norm(input, ord, dim, keepdim)
vector_norm(x, ord=2, dim=None, keepdim=False, *, dtype=None): vector_norm(x, ord, dim, keepdim)
matrix_norm(input, ord='fro', dim=None, keepdim=False):
    norm(input, ord, (-2, -1) if dim is None else dim, keepdim)
""",
)

table(
    "torch torch.Tensor",
    """
cholesky_solve(input, input2, upper=False): cho_solve((input2, is_off(upper)), input)
cholesky_inverse(input, upper=False): cho_solve((input, is_off(upper)), eye(length(input, -1)))
slogdet(input): slogdet(input)
pinverse(input): pinv(input)
matrix_power(input, n): matrix_power(input, n)
matrix_exp(input): expm(input)
""",
)
