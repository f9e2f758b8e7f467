"""The activations, dense layers and normalisations of torch.nn.functional."""

from typing import Any

from gradcli.gates.shapes import describe
from gradcli.graph.nodes import Node
from gradcli.read.formulas.forms import axis_number, shape_of
from gradcli.read.libraries.layers import attention, standardized
from gradcli.read.libraries.rows import step, table
from gradcli.read.libraries.shorthand import equals, formula, per_channel, unflattened
from gradcli.read.libraries.steps import with_rank
from gradcli.read.operations import Operations


@step
def scaled_and_shifted(ops: Operations, a: Any, weight: Any, bias: Any) -> Node:
    a = ops.node(a) if weight is None else ops.apply("multiply", a, weight)
    return ops.node(a) if bias is None else ops.apply("add", a, bias)


@step
def by_channel(ops: Operations, a: Any, weight: Any, bias: Any) -> Node:
    laid = (None if each is None else per_channel(ops, each, a) for each in (weight, bias))
    return scaled_and_shifted(ops, a, *laid)


@step
def last_axes(ops: Operations, a: Any, sizes: Any) -> Any:
    """The axes that a `normalized_shape` stands for."""
    parts = sizes if isinstance(sizes, tuple) else (sizes,)
    wanted, shape = tuple(ops.whole(ops.node(part)).value for part in parts), ops.node(a).shape
    if shape[-len(wanted) :] != wanted or not wanted:
        raise ops.error(f"normalized_shape is {wanted}, and {describe(shape)} does not end in that")
    return -1 if len(wanted) == 1 else tuple(range(-len(wanted), 0))


@step
def axes_from(ops: Operations, a: Any, first: int) -> tuple[int, ...]:
    return tuple(range(first, len(with_rank(ops, a, *range(first + 1, 7)).shape)))


@step
def torch_batch_norm(
    ops: Operations, a: Any, mean: Any, variance: Any, is_training: Any, eps: Any
) -> Any:
    if not ops.settled(is_training):
        text = "(a - per_channel(mean, a)) / sqrt(per_channel(variance, a) + eps)"
        return formula(ops, text, a=a, mean=mean, variance=variance, eps=eps)
    if mean is not None or variance is not None:
        raise ops.error(
            "in training, batch_norm changes running_mean and running_var in place; "
            "give None for both, which leaves its result the same"
        )
    return standardized(ops, a, (0, *axes_from(ops, a, 1)[1:]), eps)


@step
def torch_group_norm(ops: Operations, a: Any, groups: Any, eps: Any) -> Node:
    grouped = unflattened(ops, a, 1, (groups, -1))
    result = standardized(ops, grouped, axes_from(ops, grouped, 2), eps)
    return ops.apply("reshape", result, shape=shape_of(ops, a))


@step
def torch_dropout(ops: Operations, a: Any, p: Any, is_training: Any) -> Node:
    if not equals(ops, p, 0) and ops.settled(is_training):
        raise ops.error(
            "dropout in training is random; give training=False, or write its mask, "
            "as in x * (torch.rand_like(x) > p) / (1 - p)"
        )
    return ops.node(a)


@step
def torch_attention(
    ops: Operations, query: Any, key: Any, value: Any, mask: Any, *settings: Any
) -> Any:
    """A mask of truths says where to attend. Any other is added to the scores."""
    if mask is not None and ops.is_boolean(ops.node(mask)):
        return attention(ops, query, key, value, None, mask, *settings)
    return attention(ops, query, key, value, mask, None, *settings)


@step
def is_single(ops: Operations, a: Any) -> bool:
    return ops.node(a).size == 1


@step
def torch_cosine(ops: Operations, a: Any, b: Any, axis: Any, eps: Any) -> Any:
    """The arrays are broadcast before their lengths are taken."""
    product = ops.apply("multiply", a, b)
    back = axis_number(ops, product, axis) - len(product.shape)
    if any(ops.node(each).shape[back:][:1] != (product.shape[back],) for each in (a, b)):
        raise ops.error("this is read only for arrays that are equally long along dim")
    lengths = "maximum(norm(a, axis=axis), eps) * maximum(norm(b, axis=axis), eps)"
    return formula(ops, f"sum(c, axis) / ({lengths})", c=product, a=a, b=b, axis=back, eps=eps)


table(
    "torch.nn.functional",
    """
sigmoid tanh logsigmoid(input): _(input)
relu silu(input, inplace=False): _(input)
leaky_relu(input, negative_slope=0.01, inplace=False): leaky_relu(input, negative_slope)
prelu(input, weight):
    where(input > 0, input, input * (sum(weight) if is_single(weight)
    else per_channel(weight, input)))
elu(input, alpha=1.0, inplace=False): elu(input, alpha)
selu(input, inplace=False): scaled_elu(input)
celu(input, alpha=1.0, inplace=False): where(input > 0, input, alpha * expm1(input / alpha))
gelu(input, *, approximate='none'):
    gelu(input) if chosen(approximate, 'none', 'tanh') else tanh_gelu(input)
softplus(input, beta=None, threshold=20):
    where(input > threshold, input, softplus(input)) if beta is None
    else where(beta * input > threshold, input, softplus(beta * input) / beta)
relu6(input, inplace=False): clip(input, 0, 6)
hardtanh(input, min_val=-1.0, max_val=1.0, inplace=False):
    cast(clip(input, min_val, max_val), dtype_of(input))
hardsigmoid(input, inplace=False): clip(input + 3, 0, 6) / 6
hardswish(input, inplace=False): input * clip(input + 3, 0, 6) / 6
mish(input, inplace=False): input * tanh(softplus(input))
softsign(input): input / (1 + abs(input))
tanhshrink(input): input - tanh(input)
softshrink(input, lambd=0.5): input - clip(input, -lambd, lambd)
glu(input, dim=-1): gated(input, dim)
softmax log_softmax(input, dim=None, *, dtype=None):
    _(input, torch_implicit_axis(input) if dim is None else dim)
softmin(input, dim=None, *, dtype=None): torch.nn.functional.softmax(-input, dim)
one_hot(tensor, num_classes): cast(one_hot(tensor, num_classes), 'float')
linear(input, weight, bias=None):
    scaled_and_shifted(input @ transpose(with_rank(weight, 1, 2)), None, bias)
bilinear(input1, input2, weight, bias=None):
    scaled_and_shifted(einsum('...i,oij,...j->...o', input1, weight, input2), None, bias)
embedding(input, weight, padding_idx=None, max_norm=None): taken(with_rank(weight, 2), input, 0)
dropout dropout1d dropout2d(input, p=0.5, training=True, inplace=False) -> same:
    torch_dropout(input, p, training)
scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, *,
    scale=None, enable_gqa=False): torch_attention(query, key, value, attn_mask, is_causal, scale)
normalize(input, p=2, dim=1, eps=1e-12): input / maximum(vector_norm(input, p, dim, True), eps)
layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    scaled_and_shifted(standardized(input, last_axes(input, normalized_shape), eps), weight, bias)
rms_norm(input, normalized_shape, weight=None, eps=None):
    scaled_and_shifted(input / sqrt(mean(input**2, last_axes(input, normalized_shape), True)
    + either(eps, None, 2.220446049250313e-16)), weight, None)
batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1,
    eps=1e-5):
    by_channel(torch_batch_norm(input, running_mean, running_var, training, eps), weight, bias)
instance_norm(input, running_mean=None, running_var=None, weight=None, bias=None,
    use_input_stats=True, momentum=0.1, eps=1e-5):
    by_channel(standardized(input, axes_from(input, 2), eps), weight, bias)
group_norm(input, num_groups, weight=None, bias=None, eps=1e-5):
    by_channel(torch_group_norm(input, num_groups, eps), weight, bias)
pairwise_distance(x1, x2, p=2, eps=1e-6, keepdim=False): vector_norm(x1 - x2 + eps, p, -1, keepdim)
""",
)

table(
    "torch torch.nn.functional",
    "cosine_similarity(x1, x2, dim=1, eps=1e-8): torch_cosine(x1, x2, dim, eps)",
)
