"""The linear algebra modules of every library."""

from gradcli.read.libraries.rows import table

table(
    "numpy.linalg jax.numpy.linalg",
    """
inv det(a): _(a)
solve(a, b): solve(a, b)
norm(x, ord=None, axis=None, keepdims=False): norm(x, ord, axis, keepdims)
vector_norm(x, /, *, axis=None, keepdims=False, ord=2): vector_norm(x, ord, axis, keepdims)
matrix_norm(x, /, *, keepdims=False, ord='fro'): norm(x, None, (-2, -1), keepdims)
trace(x, /, *, offset=0, dtype=None): trace(transpose(x, last_two_first(x)))
matmul outer(x1, x2, /): _(x1, x2)
matrix_transpose(x, /) -> view: swapaxes(x, -1, -2)
""",
)

table(
    "scipy.linalg jax.scipy.linalg",
    """
inv det(a, overwrite_a=False, check_finite=True): _(a)
solve(a, b, lower=False, overwrite_a=False, overwrite_b=False, *, check_finite=True):
    solve(with_rank(a, 2), b)
""",
)

table(
    "scipy.linalg",
    "norm(a, ord=None, axis=None, keepdims=False, check_finite=True): _(a, ord, axis, keepdims)",
)

table(
    "torch.linalg",
    """
inv det(A): _(A)
solve(A, B, *, left=True): torch_solve(A, B)
matmul(input, other): input @ other
norm(input, ord=None, dim=None, keepdim=False, *, dtype=None): norm(input, ord, dim, keepdim)
vector_norm(x, ord=2, dim=None, keepdim=False, *, dtype=None): vector_norm(x, ord, dim, keepdim)
matrix_norm(input, ord='fro', dim=None, keepdim=False):
    norm(input, None, (-2, -1) if dim is None else dim, keepdim)
""",
)
