"""Gates that reduce over axes, and the softmax family with its losses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.gates.batched import aligned, along_axis
from gradcli.gates.definitions import Composite, Linear
from gradcli.gates.record import Axis, Gate, Helper, Macro, ShapeError, Sign, Slot, Use, concrete
from gradcli.gates.shapes import (
    axes_of,
    axis_arguments,
    describe,
    reduced,
    restored,
)

REDUCES = "a, axis=None, keepdims=False"


def _count(use: Use) -> str:
    if use.options["axis"] is None:
        count = "a.size"
    else:
        axes = axes_of(use.options["axis"], len(use.shapes[0]))
        count = " * ".join(f"a.shape[{axis}]" for axis in axes)
    return f"({count} - {use.options['ddof']})" if use.options.get("ddof") else f"({count})"


def _method(name: str) -> Any:
    def forward(use: Use) -> str:
        ddof = f"ddof={use.options['ddof']}" if use.options.get("ddof") else ""
        return f"a.{name}({', '.join(filter(None, [axis_arguments(use), ddof]))})"

    return forward


def _mean(a: Array, axis: Any, keepdims: bool, ddof: int = 0) -> Any:
    total = np.sum(a, axis=axis, keepdims=keepdims)
    return total / (a.size // np.size(total) - ddof)


def _spread_shape(shapes: Sequence[Shape], axis: Any, keepdims: bool, ddof: Any) -> Shape:
    shape = reduced(shapes, axis, keepdims)
    if not isinstance(ddof, int) or not 0 <= ddof < np.prod(shapes[0]) // np.prod(shape):
        raise ShapeError(f"ddof={ddof} must be a whole number below the number of entries")
    return shape


def _along_axis(gate: str, operand: str, use: Use) -> str:
    """A formula for a reduction whose result broadcasts back to its operand."""
    return f"{gate}({operand}, axis=axis, keepdims={use.options['axis'] is not None})"


def _extreme(name: str) -> Gate:
    def backward(use: Use, _: int) -> str:
        return f"share({restored('d', use)}, a == {restored('out', use)}, axis=axis)"

    stem = "largest" if name == "max" else "smallest"
    return Gate(
        f"a{name}",
        None,
        _method(name),
        backward,
        f"a{name}",
        REDUCES,
        reduced,
        stem=stem,
        symbol=name,
        role=f"{name} routes: the {stem} entry gets all the gradient, and a tie splits it",
        flat=True,
        examples=[f"{name}(A)", f"np.{name}(T, 1)", f"T.{name}(axis=(0, 2), keepdims=True)"],
    )


def _norm(use: Use) -> str:
    axis = use.options["axis"]
    if isinstance(axis, tuple) and len(axis) > 2:
        return f"sqrt((a**2).sum({axis_arguments(use)}))"
    return f"np.linalg.norm(a, {axis_arguments(use)})"


def _along(name: str, use: Use) -> str:
    return f"{name}(a, axis={use.options['axis']})"


def _same_shape(shapes: Sequence[Shape], axis: Any) -> Shape:
    reduced(shapes, axis)
    return shapes[0]


def _labelled_shape(shapes: Sequence[Shape], labels: Any) -> Shape:
    scores, values = shapes[0], np.asarray(concrete(labels))
    reduced(shapes, -1)
    if values.shape != scores[:-1]:
        raise ShapeError(
            f"scores of shape {describe(scores)} need labels of shape {describe(scores[:-1])}, "
            f"not {describe(values.shape)}"
        )
    if values.min() < 0 or values.max() >= scores[-1]:
        raise ShapeError(f"with {scores[-1]} classes, labels run from 0 to {scores[-1] - 1}")
    return scores[:-1]


def _one_hot_shape(shapes: Sequence[Shape], labels: Any, classes: Any) -> Shape:
    return (*(shapes[labels.position] if isinstance(labels, Slot) else ()), concrete(classes))


def _pick(a: Array, labels: Any) -> Any:
    return np.take_along_axis(a, np.asarray(labels)[..., None], -1)[..., 0][()]


def _spread(use: Use, share: str = "") -> str:
    return f"broadcast({restored('d', use)}{share}, shape=a.shape)"


_GAP = "(softmax(a, axis={}) - one_hot(labels=labels, classes=a.shape[-1]))"


def _cross_entropy_backward(use: Use, position: int) -> str | None:
    batch = " / labels.size" if len(use.shapes[0]) > 1 else ""
    return None if position else f"{_GAP.format(-1)}{batch} * d"


def _target_loss_backward(use: Use, position: int) -> str | list[str]:
    upstream, probs = restored("d", use), "softmax(a, axis=axis)"
    if position:
        return f"-log_softmax(a, axis=axis) * {upstream}"
    # The second term is zero for targets that sum to 1, and keeps the rest right.
    return [
        f"({probs} - b) * {upstream}",
        f"{probs} * ({_along_axis('sum', 'b', use)} - 1) * {upstream}",
    ]


def _first_axes(count: int) -> list[tuple[Axis, Axis]]:
    return [((0, axis), (1, axis)) for axis in range(count)]


_MINUS_MEAN = Helper(
    "minus_mean",
    np="""\
def minus_mean(z, axis):
    z = z - z.mean(axis=axis, keepdims=True)
    return z - z.mean(axis=axis, keepdims=True)  # again, so that equal entries give exactly 0""",
)
_SHARE = Helper(
    "share",
    np="""\
def share(grad, winners, axis):
    return winners * (grad / winners.sum(axis=axis, keepdims=True))  # ties split it evenly""",
)
_SOFTMAX = Helper(
    "softmax",
    np="""\
def softmax(z, axis):
    e = np.exp(z - z.max(axis=axis, keepdims=True))
    e /= e.sum(axis=axis, keepdims=True)
    return e""",
)
_LOG_SOFTMAX = Helper(
    "log_softmax",
    np="""\
def log_softmax(z, axis):
    shifted = z - z.max(axis=axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))""",
)
_LOGSUMEXP = Helper(
    "logsumexp",
    np="""\
def logsumexp(z, axis=None, keepdims=False):
    top = z.max(axis=axis, keepdims=True)
    total = top + np.log(np.exp(z - top).sum(axis=axis, keepdims=True))
    return total if keepdims else total.squeeze(axis)[()]""",
)
_PICK = Helper(
    "pick",
    np="""\
def pick(scores, labels):
    return np.take_along_axis(scores, np.expand_dims(labels, -1), axis=-1)""",
)
_ONE_HOT = Helper(
    "one_hot",
    np="""\
def one_hot(labels, classes):
    return np.expand_dims(labels % classes, -1) == np.arange(classes)""",
)


def _share_batched(use: Use, _: Sequence[bool]) -> str:
    gradient = aligned("a", len(use.shapes[0]), len(use.shapes[1]))
    return f"{gradient} * (b / sum(b, axis=axis, keepdims=True))"


# fmt: off
GATES = [
    Gate("sum", Linear(np.sum), _method("sum"), lambda use, _: _spread(use), "sum", REDUCES,
         reduced, stem="total", sign=min,
         role="sum distributes: every entry gets the gradient of the total that it went into",
         batched=along_axis,
         examples=["sum(A)", "T.sum(axis=(0, -1))", "T.sum(1, keepdims=True)"]),
    Gate("mean", Linear(_mean), _method("mean"),
         lambda use, _: _spread(use, f" / {_count(use)}"), "mean", REDUCES, reduced, sign=min,
         floats=True, role="mean distributes: every entry gets an equal share",
         batched=along_axis,
         examples=["mean(A)", "T.mean(axis=(0, 2))", "mean(T, -1)"]),
    Gate("var", Composite("mean((a - mean(a, axis=axis, keepdims=True))**2, axis=axis, "
                          "keepdims=keepdims, ddof=ddof)"), _method("var"),
         lambda use, _: f"2 * (a - {_along_axis('mean', 'a', use)}) / {_count(use)} * "
                        f"{restored('d', use)}",
         "var", "a, axis=None, *, ddof=0, keepdims=False", _spread_shape, sign=Sign.NOT_NEGATIVE,
         examples=["var(A)", "T.var(axis=1, ddof=1)"]),
    Gate("std", Composite("sqrt(var(a, axis=axis, keepdims=keepdims, ddof=ddof))"), _method("std"),
         lambda use, _: f"minus_mean(a, axis=axis) / ({_count(use)} * "
                        f"nonzero({restored('out', use)})) * {restored('d', use)}",
         "std", "a, axis=None, *, ddof=0, keepdims=False", _spread_shape, sign=Sign.NOT_NEGATIVE,
         examples=["std(A)", "T.std(axis=-1, keepdims=True)"]),
    Gate("norm", Composite("sqrt(sum(a**2, axis=axis, keepdims=keepdims))"), _norm,
         lambda use, _: f"a / nonzero({restored('out', use)}) * {restored('d', use)}",
         "norm", REDUCES, reduced, sign=Sign.NOT_NEGATIVE,
         examples=["norm(A)", "norm(T, axis=1)", "norm(T, axis=(0, 1, 2))"]),
    _extreme("max"),
    _extreme("min"),
    Gate("minus_mean", Composite("a - mean(a, axis=axis, keepdims=True)"),
         lambda use: _along("minus_mean", use), ["minus_mean(d, axis=axis)"], shape=_same_shape,
         stem="centred", helpers=[_MINUS_MEAN], batched=along_axis,
         examples=["std(T, axis=1)"]),
    # The gradient `a`, split evenly among the entries at which the mask `b` holds.
    Gate("share", Composite("b * (a / sum(b, axis=axis, keepdims=True))"),
         lambda use: f"share(a, b, axis={use.options['axis']})",
         ["b * d / sum(b, axis=axis, keepdims=True)"], shape=lambda shapes, axis: shapes[1],
         stretches=True, floats=True, helpers=[_SHARE], batched=_share_batched,
         examples=["max(T, axis=1)"]),
    Gate("one_hot", None, lambda use: "one_hot({labels}, {classes})".format(**use.options),
         shape=_one_hot_shape, result="mask", helpers=[_ONE_HOT]),
    # The shift by the largest entry changes nothing, and keeps the definitions within float64.
    Gate("shifted", Composite("a - amax(a, axis=axis, keepdims=True)"), "", shape=_same_shape),
    Gate("softmax", Composite("exp(log_softmax(a, axis=axis))"), lambda use: _along("softmax", use),
         lambda use, _: f"out * (d - {_along_axis('sum', 'd * out', use)})",
         "softmax", "a, axis=-1", _same_shape, stem="probs", helpers=[_SOFTMAX],
         effect="saturates",
         role="softmax couples its entries: each is compared with their weighted mean gradient",
         examples=["softmax(A)", "softmax(T, axis=0)"]),
    Gate("log_softmax", Composite("shifted(a, axis=axis) - log(sum(exp(shifted(a, axis=axis)), "
                                  "axis=axis, keepdims=True))"),
         lambda use: _along("log_softmax", use),
         lambda use, _: f"d - exp(out) * {_along_axis('sum', 'd', use)}",
         "log_softmax", "a, axis=-1", _same_shape, stem="log_probs", helpers=[_LOG_SOFTMAX],
         role="log-softmax: each entry keeps its gradient, less its probability times their sum",
         examples=["log_softmax(A)", "log_softmax(T, axis=(0, 1))"]),
    Gate("logsumexp", Composite("amax(a, axis=axis, keepdims=keepdims) + log(sum(exp(shifted(a, "
                                "axis=axis)), axis=axis, keepdims=keepdims))"),
         lambda use: f"logsumexp(a, {axis_arguments(use)})",
         lambda use, _: f"softmax(a, axis=axis) * {restored('d', use)}",
         "logsumexp", "a, axis=-1, keepdims=False", reduced, stem="lse", helpers=[_LOGSUMEXP],
         role="log-sum-exp shares the gradient out by the softmax of its input",
         examples=["logsumexp(A)", "logsumexp(T, axis=None)"]),
    Gate("pick", Linear(_pick), "", shape=_labelled_shape, helpers=[_PICK],
         role="picking routes: only the entry of each label gets a gradient"),
    Gate("cross_entropy", Composite("-mean(reshape(pick(log_softmax(a, axis=-1), labels=labels), "
                                    "shape=(-1,)), axis=None, keepdims=False)"),
         lambda use: f"-pick(log_softmax(a, axis=-1), {use.options['labels']}).mean()",
         _cross_entropy_backward, "cross_entropy", "a, labels",
         lambda shapes, labels: _labelled_shape(shapes, labels)[:0], stem="loss", insists=False,
         same_axes=lambda use: _first_axes(len(use.shapes[0]) - 1),
         role="cross-entropy: the gradient is the predicted probability minus the target",
         examples=["cross_entropy(A, [2, 0])", "cross_entropy(v, 1)",
                   "cross_entropy(T, [[0, 1], [2, 2]])"]),
]

# Only fusing makes these.
FUSED = [
    Gate("logistic_loss", Composite("b*softplus(-a) + (1 - b)*softplus(a)"),
         "b * softplus(-a) + (1 - b) * softplus(a)", ["(sigmoid(a) - b) * d", "-a * d"],
         stem="bce",
         role="sigmoid and its loss, fused: the gradient is the predicted probability minus the "
              "target",
         examples=["bce(sigmoid(A), B)", "B*log(sigmoid(A)) + (1 - B)*log(1 - sigmoid(A))"]),
    Gate("label_loss", Composite("-log_softmax(a, axis=-1)[rows, labels]"),
         lambda use: "-log_softmax(a, axis=-1)[{rows}, {labels}]".format(**use.options),
         [f"{_GAP.format('axis')} * d[:, None]"],
         shape=lambda shapes, **_: shapes[0][:1], stem="nll", insists=False,
         same_axes=lambda use: [((0, 0), (1, 0)), ((0, 0), (2, 0))],
         role="softmax and its loss, fused: the gradient is the predicted probability minus the "
              "target",
         examples=["log(softmax(A)[arange(2), [2, -1]])",
                   "-mean(log_softmax(A)[arange(2), [0, 1]])"]),
    Gate("target_loss", Composite("-sum(b*log_softmax(a, axis=axis), axis=axis, "
                                  "keepdims=keepdims)"),
         lambda use: f"-(b * {_along('log_softmax', use)}).sum({axis_arguments(use)})",
         _target_loss_backward, shape=reduced, stem="xent", insists=False,
         same_axes=lambda use: _first_axes(len(use.shapes[0])),
         role="softmax and its loss, fused: the gradient is the predicted probability minus the "
              "target", examples=["cross_entropy(A, B)", "sum(B*log(softmax(A, axis=0)), axis=0)"]),
]
# fmt: on

_BINARY = "-mean(b*log({0}) + (1 - b)*log(1 - {0}), axis=None, keepdims=False)"
MACROS = [
    Macro("binary_cross_entropy bce", _BINARY.format("a"), "a, b"),
    Macro("binary_cross_entropy_with_logits bce_with_logits", _BINARY.format("sigmoid(a)"), "a, b"),
]
