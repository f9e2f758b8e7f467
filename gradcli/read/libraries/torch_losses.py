"""The losses of torch.nn.functional."""

from typing import Any

import numpy as np

from gradcli.graph.nodes import Node
from gradcli.read.formulas.forms import shape_of
from gradcli.read.libraries.rows import step, table
from gradcli.read.libraries.shorthand import equals, formula
from gradcli.read.libraries.steps import chosen, one_hot
from gradcli.read.operations import Operations

_NO_CLASS = -100  # PyTorch's own ignore_index


@step
def torch_reduced(ops: Operations, losses: Node, reduction: Any) -> Any:
    if chosen(ops, reduction, "none", "mean", "sum"):
        return losses
    return formula(ops, f"{reduction}(losses)", losses=losses)


@step
def weighted(ops: Operations, a: Any, weight: Any) -> Node:
    return ops.node(a) if weight is None else ops.apply("multiply", weight, a)


@step
def binary_losses(ops: Operations, p: Any, target: Any) -> Node:
    return ops.expand("-(b*log(a) + (1 - b)*log(1 - a))", a=p, b=target)


@step
def torch_classes_last(ops: Operations, a: Any) -> Any:
    """PyTorch keeps the classes along axis 1."""
    rank = len(ops.node(a).shape)
    return ops.apply("transpose", a, axes=(0, *range(2, rank), 1)) if rank > 2 else ops.node(a)


def _against(ops: Operations, logs: Node, shares: Node, weight: Any, smoothing: Any) -> Node:
    """The loss of each row of log-probabilities, given the share that each class should have."""
    if not equals(ops, smoothing, 0):
        text = "(1 - s) * p + s / length(p, -1)"
        shares = formula(ops, text, s=smoothing, p=shares)
    shares = weighted(ops, shares, weight)
    return ops.expand("-sum(b*a, axis=-1, keepdims=False)", a=logs, b=shares)


@step
def torch_cross_entropy(
    ops: Operations, a: Any, target: Any, weight: Any, ignored: Any, reduction: Any, smoothing: Any
) -> Any:
    scores = torch_classes_last(ops, a)
    are_labels = ops.node(target).shape != ops.node(a).shape
    target = target if are_labels else torch_classes_last(ops, target)
    is_plain = weight is None and equals(ops, smoothing, 0) and equals(ops, ignored, _NO_CLASS)
    if is_plain and reduction == "mean" and (not are_labels or _can_index(ops, target, scores)):
        return formula(ops, "cross_entropy(scores, target)", scores=scores, target=target)
    logs = formula(ops, "log_softmax(scores)", scores=scores)
    if are_labels:
        return torch_label_loss(ops, logs, target, weight, ignored, reduction, smoothing)
    return torch_reduced(ops, _against(ops, logs, target, weight, smoothing), reduction)


def _can_index(ops: Operations, labels: Any, scores: Node) -> bool:
    if ops.is_position(ops.node(labels)):
        return False
    labels = ops.whole(ops.node(labels), below=scores.shape[-1] if scores.shape else 1)
    return not np.any(labels.value == _NO_CLASS)


@step
def torch_label_loss(
    ops: Operations,
    logs: Node,
    labels: Any,
    weight: Any,
    ignored: Any,
    reduction: Any,
    smoothing: Any = 0,
) -> Any:
    """The mean is over the labels that count, each by its class's weight."""
    if not logs.shape or ops.node(labels).shape != logs.shape[:-1]:
        raise ops.error("this needs one label for each row of scores")
    picked = one_hot(ops, labels, shape_of(ops, logs)[-1])
    losses = _against(ops, logs, picked, weight, smoothing)
    counts = weighted(ops, picked, weight)
    # PyTorch's own ignore_index picks no class, so without smoothing it needs no mask.
    if not (equals(ops, ignored, _NO_CLASS) and equals(ops, smoothing, 0)):
        counted = ops.apply("not_equal", labels, ignored)
        losses = ops.apply("multiply", counted, losses)
        counts = formula(ops, "counted * sum(counts, -1)", counted=counted, counts=counts)
    if reduction != "mean":
        return torch_reduced(ops, losses, reduction)
    return formula(ops, "sum(losses) / sum(counts)", losses=losses, counts=counts)


@step
def torch_divergence(ops: Operations, logs: Any, target: Any, reduction: Any, is_log: Any) -> Any:
    # A target of 0 adds nothing, though it has no logarithm.
    text = "exp(p) * (p - q)" if ops.settled(is_log) else "p * (log(where(p > 0, p, 1)) - q)"
    losses = formula(ops, text, p=target, q=logs)
    if reduction == "batchmean":
        return formula(ops, "sum(losses) / length(logs, 0)", losses=losses, logs=logs)
    return torch_reduced(ops, losses, reduction)


table(
    "torch.nn.functional",
    """
mse_loss(input, target, *, reduction='mean'): torch_reduced((input - target)**2, reduction)
l1_loss(input, target, *, reduction='mean'): torch_reduced(abs(input - target), reduction)
huber_loss(input, target, reduction='mean', delta=1.0):
    torch_reduced(huber(input - target, delta), reduction)
smooth_l1_loss(input, target, *, reduction='mean', beta=1.0):
    torch_reduced(huber(input - target, beta) / beta, reduction)
binary_cross_entropy(input, target, weight=None, *, reduction='mean'):
    torch_reduced(weighted(binary_losses(input, target), weight), reduction)
binary_cross_entropy_with_logits(input, target, weight=None, *, reduction='mean', pos_weight=None):
    torch_reduced(weighted(binary_losses(sigmoid(input), target) if pos_weight is None
    else pos_weight * target * softplus(-input) + (1 - target) * softplus(input), weight),
    reduction)
cross_entropy(input, target, weight=None, *, ignore_index=-100, reduction='mean',
    label_smoothing=0.0):
    torch_cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing)
nll_loss(input, target, weight=None, *, ignore_index=-100, reduction='mean'):
    torch_label_loss(torch_classes_last(input), target, weight, ignore_index, reduction)
kl_div(input, target, *, reduction='mean', log_target=False):
    torch_divergence(input, target, reduction, log_target)
soft_margin_loss(input, target, *, reduction='mean'):
    torch_reduced(softplus(-target * input), reduction)
margin_ranking_loss(input1, input2, target, margin=0, *, reduction='mean'):
    torch_reduced(relu(margin - target * (input1 - input2)), reduction)
triplet_margin_loss(anchor, positive, negative, margin=1.0, p=2, eps=1e-6, swap=False, *,
    reduction='mean'):
    torch_reduced(relu(margin + vector_norm(anchor - positive + eps, p, -1, False)
    - vector_norm(anchor - negative + eps, p, -1, False)), reduction)
poisson_nll_loss(input, target, log_input=True, full=False, *, eps=1e-8, reduction='mean'):
    torch_reduced(exp(input) - target * input if log_input else input - target * log(input + eps),
    reduction)
""",
)
