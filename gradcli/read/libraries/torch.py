"""PyTorch's functions, and the methods and attributes of its tensors."""

from gradcli.read.libraries.rows import table

table(
    "torch torch.Tensor",
    """
exp exp2 expm1 log log2 log10 log1p sqrt square reciprocal abs absolute sign sgn negative erf
    sigmoid relu sin cos tan asin acos atan arcsin arccos arctan sinh cosh tanh asinh acosh atanh
    arcsinh arccosh arctanh logical_not(input): _(input)
neg(input): -input
rsqrt(input): 1 / sqrt(input)
floor(input): numpy.floor(input)
ceil(input): numpy.ceil(input)
round(input, *, decimals=0): numpy.round(input, decimals)
logit(input, eps=None):
    logit(input if eps is None else where(input < eps, eps, minimum(input, 1 - eps)))
deg2rad(input): input * (pi / 180)
rad2deg(input): input * (180 / pi)
add(input, other, *, alpha=None): input + (other if alpha is None else alpha * other)
sub subtract(input, other, *, alpha=None): input - (other if alpha is None else alpha * other)
mul multiply(input, other): input * other
div divide true_divide(input, other, *, rounding_mode=None): input / other
pow(input, exponent): input**exponent
maximum minimum fmax fmin logaddexp atan2 arctan2 hypot logical_and logical_or(input, other):
    _(input, other)
gt greater(input, other): input > other
ge greater_equal(input, other): input >= other
lt less(input, other): input < other
le less_equal(input, other): input <= other
eq(input, other): input == other
ne not_equal(input, other): input != other
addcmul(input, tensor1, tensor2, *, value=None): input + weighted(tensor1 * tensor2, value)
addcdiv(input, tensor1, tensor2, *, value=None): input + weighted(tensor1 / tensor2, value)
lerp(input, end, weight): input + weight * (end - input)
any(input, dim=None, keepdim=False): numpy.any(input, dim, keepdims=keepdim)
all(input, dim=None, keepdim=False): numpy.all(input, dim, keepdims=keepdim)
clamp clip(input, min=None, max=None): clip(input, min, max)
clamp_min(input, min): maximum(input, min)
clamp_max(input, max): minimum(input, max)
sum mean(input, dim=None, keepdim=False, *, dtype=None): _(input, dim, keepdim)
prod(input, dim=None, keepdim=False, *, dtype=None): numpy.prod(input, dim, keepdims=keepdim)
cumsum(input, dim, *, dtype=None):
    numpy.cumsum(input, dim) if has_axes(input, 1) else input * 1
cumprod(input, dim, *, dtype=None):
    numpy.cumprod(input, dim) if has_axes(input, 1) else input * 1
diff(input, n=1, dim=-1, prepend=None, append=None): numpy.diff(input, n, dim, prepend, append)
amax amin(input, dim=None, keepdim=False): _(input, dim, keepdim)
max(input, dim=None, keepdim=False, *, other=None): torch_extreme('max', input, dim, keepdim, other)
min(input, dim=None, keepdim=False, *, other=None): torch_extreme('min', input, dim, keepdim, other)
var(input, dim=None, unbiased=None, keepdim=False, *, correction=None):
    torch_spread('var', input, dim, unbiased, keepdim, correction)
std(input, dim=None, unbiased=None, keepdim=False, *, correction=None):
    torch_spread('std', input, dim, unbiased, keepdim, correction)
norm(input, p='fro', dim=None, keepdim=False, *, dtype=None): vector_norm(input, p, dim, keepdim)
dist(input, other, p=2): vector_norm(input - other, p, None, False)
softmax log_softmax(input, dim, dtype=None): _(input, dim)
logsumexp(input, dim, keepdim=False): logsumexp(input, dim, keepdim)
matmul(input, other): input @ other
mm(input, mat2): with_rank(input, 2) @ with_rank(mat2, 2)
bmm(input, mat2): with_rank(input, 3) @ with_rank(mat2, 3)
mv(input, vec): with_rank(input, 2) @ with_rank(vec, 1)
dot(input, tensor): with_rank(input, 1) @ with_rank(tensor, 1)
addmm(input, mat1, mat2, *, beta=None, alpha=None):
    weighted(input, beta) + weighted(torch.mm(mat1, mat2), alpha)
baddbmm(input, batch1, batch2, *, beta=None, alpha=None):
    weighted(input, beta) + weighted(torch.bmm(batch1, batch2), alpha)
inner(input, other): numpy.inner(input, other)
vdot(input, other): torch.dot(input, other)
kron(input, other): numpy.kron(input, other)
cross(input, other, dim=None): torch_cross(input, other, dim)
outer(input, vec2): outer(input, vec2)
trace(input): trace(with_rank(input, 2))
diag(input, diagonal=0): diag(input)
inverse(input): inv(input)
det logdet(input): _(input)
t(input) -> view: transpose(with_rank(input, 0, 1, 2))
transpose swapdims(input, dim0, dim1) -> view: swapaxes(input, dim0, dim1)
swapaxes(input, axis0, axis1) -> view: swapaxes(input, axis0, axis1)
flatten(input, start_dim=0, end_dim=-1) -> maybe: torch_flatten(input, start_dim, end_dim)
ravel(input) -> maybe: ravel(input)
squeeze(input, dim=None) -> view: torch_squeeze(input, dim)
unsqueeze(input, dim) -> view: expand_dims(input, dim)
clone(input): cast(input)
numel(input): size(input)
""",
)

table(
    "torch",
    """
where(condition, input, other): where(condition, input, other)
einsum(equation, /, *operands) -> alone: einsum(equation, *spread(operands))
permute(input, dims) -> view: transpose(input, dims)
reshape(input, shape) -> maybe: reshape(input, shape)
tensordot(a, b, dims=2): numpy.tensordot(a, b, dims)
cdist(x1, x2, p=2): vector_norm(expand_dims(x1, -2) - expand_dims(x2, -3), p, -1, False)
var_mean(input, dim=None, unbiased=None, keepdim=False, *, correction=None):
    (torch_spread('var', input, dim, unbiased, keepdim, correction), mean(input, dim, keepdim))
std_mean(input, dim=None, unbiased=None, keepdim=False, *, correction=None):
    (torch_spread('std', input, dim, unbiased, keepdim, correction), mean(input, dim, keepdim))
cat concat concatenate(tensors, dim=0): concatenate(tensors, dim)
stack(tensors, dim=0): stack(tensors, dim)
vstack hstack(tensors): _(tensors)
column_stack(tensors): numpy.column_stack(tensors)
tensor(data, *, dtype=None, device=None, requires_grad=False): cast(tensor(data), dtype)
asarray(obj, *, dtype=None, device=None) -> same: cast(tensor(obj), dtype)
as_tensor(data, dtype=None, device=None) -> same: cast(tensor(data), dtype)
from_numpy(ndarray, /) -> same: cast(ndarray)
zeros ones randn rand(*sizes, size=None, dtype=None, device=None, requires_grad=False):
    _(spread(sizes, size))
zeros_like ones_like(input, *, dtype=None, device=None, requires_grad=False):
    cast(_(input), dtype_of(input) if dtype is None else dtype)
empty(*sizes, size=None, dtype=None, device=None, requires_grad=False):
    numpy.empty(spread(sizes, size), dtype)
empty_like(input, *, dtype=None, device=None, requires_grad=False): numpy.empty_like(input, dtype)
full(size, fill_value, *, dtype=None, device=None, requires_grad=False):
    numpy.full(size, fill_value, dtype)
full_like(input, fill_value, *, dtype=None, device=None, requires_grad=False):
    numpy.full_like(input, fill_value, dtype)
linspace(start, end, steps, *, dtype=None, device=None, requires_grad=False):
    numpy.linspace(start, end, steps)
randn_like(input): randn(shape(input))
rand_like(input): rand(shape(input))
randint(low, high=None, size=None, *, dtype=None, device=None):
    randint(low, None, high) if size is None else randint(low, high, size)
eye(n, m=None, *, dtype=None, device=None, requires_grad=False): eye(n, m)
arange(start, end=None, step=1, *, dtype=None, device=None): range_of(start, end, step)
float float32 float64 double: dtype_named('float')
int int32 int64 long: dtype_named('int')
bool: dtype_named('bool')
pi: pi
e: e
inf: infinity()
newaxis: None
""",
)

table(
    "torch.Tensor",
    """
where(input, condition, other): where(condition, input, other)
permute(input, *dims) -> view: transpose(input, *dims)
reshape(input, *sizes, shape=None) -> maybe: reshape(input, *sizes, shape=shape)
view(input, *shape) -> view: reshape(input, *shape)
reshape_as(input, other) -> maybe: reshape(input, shape(other))
view_as(input, other) -> view: reshape(input, shape(other))
new_zeros(input, *sizes, dtype=None, device=None, requires_grad=False):
    cast(zeros(spread(sizes)), dtype_of(input) if dtype is None else dtype)
new_ones(input, *sizes, dtype=None, device=None, requires_grad=False):
    cast(ones(spread(sizes)), dtype_of(input) if dtype is None else dtype)
contiguous(input) -> maybe: cast(input)
cpu(input) -> same: cast(input)
requires_grad_(input, requires_grad=True) -> same: cast(input)
float double(input) -> maybe: cast(input, 'float')
long int(input) -> maybe: cast(input, 'int')
bool(input) -> same: cast(input, 'bool')
type(input, dtype, non_blocking=False) -> maybe: cast(input, dtype)
to(input, target=None, dtype=None, *, device=None, non_blocking=False) -> maybe:
    cast(input, dtype if is_device(target) else either(target, dtype))
type_as(input, other) -> same: cast(input, dtype_of(other))
item(input): numpy.ndarray.item(input)
size(input, dim=None): shape(input) if dim is None else length(input, dim)
dim(input): rank(input)
T -> view: transpose(self)
mT -> view: swapaxes(self, -1, -2)
shape: shape(self)
ndim: rank(self)
dtype: dtype_of(self)
device: 'cpu'
values: torch_member(self, 0)
indices: torch_member(self, 1)
""",
)

table(
    "torch.special",
    """
erf expit exp2 expm1 log1p(input): _(input)
logit(input, eps=None): torch.logit(input, eps)
softmax log_softmax(input, dim, *, dtype=None): _(input, dim)
logsumexp(input, dim, keepdim=False): logsumexp(input, dim, keepdim)
""",
)
