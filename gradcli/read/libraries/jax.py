"""JAX's own modules. jax.numpy and jax.scipy stand with the libraries that they follow."""

from typing import Any

from gradcli.read.libraries.rows import step, table
from gradcli.read.libraries.shorthand import formula
from gradcli.read.operations import Operations


@step
def heads_first(ops: Operations, a: Any) -> Any:
    """JAX's attention keeps the heads after the positions. The same swap puts them back."""
    return formula(ops, "swapaxes(with_rank(a, 3, 4), -2, -3)", a=a)


table(
    "jax.nn",
    """
relu sigmoid log_sigmoid softplus silu swish tanh(x): _(x)
leaky_relu(x, negative_slope=0.01): leaky_relu(x, negative_slope)
elu(x, alpha=1.0): elu(x, alpha)
gelu(x, approximate=True): tanh_gelu(x) if approximate else gelu(x)
relu6(x): clip(x, 0, 6)
hard_tanh(x): clip(x, -1, 1)
mish(x): x * tanh(softplus(x))
soft_sign(x): x / (1 + abs(x))
selu(x): scaled_elu(x)
celu(x, alpha=1.0): torch.nn.functional.celu(x, alpha)
glu(x, axis=-1): gated(x, axis)
hard_sigmoid(x): clip(x + 3, 0, 6) / 6
hard_silu hard_swish(x): x * clip(x + 3, 0, 6) / 6
squareplus(x, b=4): (x + sqrt(x**2 + b)) / 2
standardize(x, axis=-1, mean=None, variance=None, epsilon=1e-5): standardized(x, axis, epsilon)
dot_product_attention(query, key, value, bias=None, mask=None, *, scale=None, is_causal=False):
    heads_first(attention(heads_first(query), heads_first(key), heads_first(value), bias, mask,
    is_causal, scale))
softmax log_softmax(x, axis=-1, where=None): _(masked(x, where), axis)
logsumexp(a, axis=None, b=None, keepdims=False): logsumexp(a, axis, keepdims)
one_hot(x, num_classes, *, dtype=None): cast(one_hot(x, num_classes), 'float')
""",
)

table(
    "jax.lax",
    """
exp exp2 expm1 log log1p sqrt cbrt square abs sign erf logistic sin cos tan asin acos atan sinh
    cosh tanh asinh acosh atanh(x): _(x)
neg(x): -x
rsqrt(x): 1 / sqrt(x)
floor(x): numpy.floor(x)
ceil(x): numpy.ceil(x)
cumsum(operand, axis=0, reverse=False): numpy.cumsum(operand, axis)
cumprod(operand, axis=0, reverse=False): numpy.cumprod(operand, axis)
rev(operand, dimensions): numpy.flip(operand, dimensions)
top_k(operand, k): torch_sorted(operand, -1, True, k)
squeeze(array, dimensions): squeeze(array, dimensions)
expand_dims(array, dimensions): expand_dims(array, dimensions)
batch_matmul(lhs, rhs, precision=None): lhs @ rhs
reciprocal(x): float_ratio(1, x)
add atan2 pow(x, y): _(x, y)
sub(x, y): x - y
mul(x, y): x * y
div(x, y): float_ratio(x, y)
integer_pow(x, y): x**y
max(x, y): maximum(x, y)
min(x, y): minimum(x, y)
clamp(min, x, max): clip(x, min, max)
select(pred, on_true, on_false): where(pred, on_true, on_false)
dot(lhs, rhs, *, precision=None): with_rank(lhs, 1, 2) @ with_rank(rhs, 1, 2)
transpose(operand, permutation): transpose(operand, permutation)
reshape(operand, new_sizes): reshape(operand, new_sizes)
concatenate(operands, dimension): concatenate(operands, dimension)
""",
)
