"""Steps of the layers that PyTorch and JAX both have."""

from typing import Any

from gradcli.read.libraries.rows import step
from gradcli.read.libraries.shorthand import formula
from gradcli.read.operations import Operations


@step
def scaled_elu(ops: Operations, a: Any) -> Any:
    return formula(ops, "1.0507009873554805 * elu(a, 1.6732632423543772)", a=a)


@step
def gated(ops: Operations, a: Any, axis: Any) -> Any:
    """The first half along an axis, times the sigmoid of the second."""
    half = formula(ops, "length(a, axis) // 2", a=a, axis=axis)
    text = "between(a, axis, None, half) * sigmoid(between(a, axis, half, None))"
    if ops.node(a).shape[ops.settled(axis)] % 2:
        raise ops.error("glu needs an even length to halve")
    return formula(ops, text, a=a, axis=axis, half=half)


@step
def standardized(ops: Operations, a: Any, axes: Any, eps: Any) -> Any:
    text = "(a - mean(a, axes, True)) / sqrt(var(a, axes, keepdims=True) + eps)"
    return formula(ops, text, a=a, axes=axes, eps=eps)


@step
def masked(ops: Operations, scores: Any, mask: Any) -> Any:
    """Scores that a softmax passes over where the mask does not hold."""
    if mask is None:
        return ops.node(scores)
    return formula(ops, "where(mask, scores, -infinity())", mask=mask, scores=scores)


@step
def attention(
    ops: Operations, query: Any, key: Any, value: Any, bias: Any, mask: Any, *settings: Any
) -> Any:
    """Over arrays that end in (position, feature)."""
    is_causal, scale = settings
    scores = formula(ops, "query @ swapaxes(key, -1, -2)", query=query, key=key)
    text = "scores / sqrt(length(query, -1))" if scale is None else "scores * scale"
    scores = formula(ops, text, scores=scores, query=query, scale=scale)
    if bias is not None:
        scores = ops.apply("add", scores, bias)
    if ops.settled(is_causal):
        text = "expand_dims(arange(length(query, -2)), -1) >= arange(length(key, -2))"
        scores = masked(ops, scores, formula(ops, text, query=query, key=key))
    return formula(ops, "softmax(masked(s, mask)) @ value", s=scores, mask=mask, value=value)
