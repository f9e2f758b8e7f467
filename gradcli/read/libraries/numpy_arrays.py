"""NumPy's functions that move, accumulate and order entries, and those of jax.numpy."""

from gradcli.read.libraries import computing_steps, moving_steps  # noqa: F401  (their steps)
from gradcli.read.libraries.rows import FUNCTIONS, table

_EARLIER = set(FUNCTIONS)

table(
    "numpy numpy.ndarray jax.numpy jax.Array",
    """
repeat(a, repeats, axis=None): repeated(a, repeats, axis)
take(a, indices, axis=None): taken(a, indices, axis)
diagonal(a, offset=0, axis1=0, axis2=1) -> maybe: diagonal_of(a, offset, axis1, axis2)
cumsum(a, axis=None, dtype=None): running('cumsum', a, axis)
cumprod(a, axis=None, dtype=None): running('cumprod', a, axis)
prod(a, axis=None, dtype=None, out=None, keepdims=False): product_of(a, axis, keepdims)
argmax(a, axis=None, out=None, *, keepdims=False): position_of('argmax', a, axis, keepdims)
argmin(a, axis=None, out=None, *, keepdims=False): position_of('argmin', a, axis, keepdims)
argsort(a, axis=-1): ordered('argsort', a, axis)
round(a, decimals=0): rounded('rint', a, decimals)
""",
)

table(
    "numpy jax.numpy",
    """
pad(array, pad_width, mode='constant', *, constant_values=0):
    padded(array, pad_width, mode, constant_values)
split(ary, indices_or_sections, axis=0) -> view: pieces(ary, indices_or_sections, axis)
array_split(ary, indices_or_sections, axis=0) -> view:
    pieces(ary, indices_or_sections, axis, False)
hsplit(ary, indices_or_sections) -> view:
    pieces(ary, indices_or_sections, 1 if has_axes(ary, 2) else 0)
vsplit(ary, indices_or_sections) -> view: pieces(ary, indices_or_sections, 0)
dsplit(ary, indices_or_sections) -> view: pieces(ary, indices_or_sections, 2)
tile(A, reps): tiled(A, reps)
roll(a, shift, axis=None): rolled(a, shift, axis)
flip(m, axis=None) -> view: flipped(m, axis)
flipud(m) -> view: flipped(m, 0)
fliplr(m) -> view: flipped(m, 1)
moveaxis(a, source, destination) -> view: moved_axes(a, source, destination)
broadcast_to(array, shape) -> maybe: filled(shape, array)
take_along_axis(arr, indices, axis=-1): taken_along(arr, indices, axis)
tril(m, k=0): triangle('tril', m, k)
triu(m, k=0): triangle('triu', m, k)
tri(N, M=None, k=0, dtype=None): triangle('tril', ones(N, N if M is None else M), k)
tril_indices(n, k=0, m=None): triangle_indices('tril', n, k, m)
triu_indices(n, k=0, m=None): triangle_indices('triu', n, k, m)
tril_indices_from(arr, k=0): triangle_indices('tril', length(arr, 0), k, length(arr, 1))
triu_indices_from(arr, k=0): triangle_indices('triu', length(arr, 0), k, length(arr, 1))
diag_indices(n, ndim=2): (arange(n), arange(n))
diag_indices_from(arr): numpy.diag_indices(length(with_rank(arr, 2), 0))
diff(a, n=1, axis=-1, prepend=None, append=None): differences(a, n, axis, prepend, append)
sort(a, axis=-1): ordered('sort', a, axis)
floor(x, /): rounded('floor', x)
ceil(x, /): rounded('ceil', x)
rint(x, /): rounded('rint', x)
around(a, decimals=0): rounded('rint', a, decimals)
cross(a, b, *, axis=-1): cross_product(a, b, axis)
kron(a, b): kronecker(a, b)
tensordot(a, b, axes=2): contracted(a, b, axes)
linspace(start, stop, num=50, endpoint=True, *, dtype=None):
    evenly_spaced(start, stop, num, endpoint)
full(shape, fill_value, dtype=None):
    filled(shape, fill_value if dtype is None else cast(fill_value, dtype))
full_like(a, fill_value, dtype=None):
    filled(shape(a), cast(fill_value, dtype_of(a) if dtype is None else dtype))
empty(shape, dtype=None): zeros(shape)
empty_like(a, dtype=None): numpy.zeros_like(a, dtype)
convolve(a, v, mode='full'): correlated(a, v, mode, True)
correlate(a, v, mode='valid'): correlated(a, v, mode, False)
polyval(p, x): polynomial(p, x)
meshgrid(*xi, indexing='xy'): grids(xi, indexing)
""",
)

table(
    "numpy.lib.stride_tricks",
    "sliding_window_view(x, window_shape, axis=None) -> maybe: windows(x, window_shape, axis)",
)

# Each of these functions goes by its bare name too.
BARE = {
    row.name: path
    for path, row in FUNCTIONS.items()
    if path not in _EARLIER and path.startswith("numpy.") and ".ndarray." not in path
}
