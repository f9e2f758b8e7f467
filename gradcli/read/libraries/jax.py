"""JAX's own modules. jax.numpy and jax.scipy stand with the libraries that they follow."""

from gradcli.read.libraries.rows import table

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
softmax log_softmax(x, axis=-1): _(x, axis)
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
