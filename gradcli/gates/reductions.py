"""Gates that reduce over axes, and the softmax family with its losses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.gates.record import (
    Axis,
    Composite,
    Gate,
    Linear,
    Macro,
    ShapeError,
    Use,
    concrete,
)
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


def _centred(use: Use) -> str:
    return f"(a - a.mean({axis_arguments(use, True)}))"


def _extreme(name: str) -> Gate:
    def backward(use: Use, _: int) -> str:
        winners = f"a == {restored('out', use)}"
        return f"share({restored('d', use)}, {winners}, axis={use.options['axis']})"

    stem = "largest" if name == "max" else "smallest"
    return Gate(f"a{name}", None, _method(name), backward, f"a{name}", REDUCES, reduced, stem=stem)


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


def _pick(a: Array, labels: Any) -> Any:
    return np.take_along_axis(a, np.asarray(labels)[..., None], -1)[..., 0][()]


def _cross_entropy_backward(use: Use, position: int) -> str | None:
    labels = use.options["labels"]
    batch = f" / {labels}.size" if len(use.shapes[0]) > 1 else ""
    gap = f"softmax(a, axis=-1) - one_hot({labels}, a.shape[-1])"
    return None if position else f"({gap}){batch} * d"


def _label_loss_backward(use: Use, position: int) -> str | None:
    upstream = "d" if use.uniform else "d[:, None]"
    return None if position else f"(b - one_hot(a3, a.shape[1])) * {upstream}"


def _target_loss_backward(use: Use, position: int) -> str | list[str] | None:
    upstream = restored("d", use)
    if position:
        return f"-{_along('log_softmax', use)} * {upstream}" if position == 1 else None
    # The second term is zero for targets that sum to 1, and keeps the rest right.
    excess = f"(b.sum({axis_arguments(use, True)}) - 1)"
    return [f"(c - b) * {upstream}", f"c * {excess} * {upstream}"]


def _first_axes(count: int) -> list[tuple[Axis, Axis]]:
    return [((0, axis), (1, axis)) for axis in range(count)]


# fmt: off
GATES = [
    Gate("sum", Linear(np.sum), _method("sum"), lambda use, _: restored("d", use), "sum", REDUCES,
         reduced, stem="total", thin=True, takes_uniform=True),
    Gate("mean", Linear(_mean), _method("mean"),
         lambda use, _: f"{restored('d', use)} / {_count(use)}", "mean", REDUCES, reduced,
         thin=True, takes_uniform=True),
    Gate("var", Composite("mean((a - mean(a, axis=axis, keepdims=True))**2, axis=axis, "
                          "keepdims=keepdims, ddof=ddof)"), _method("var"),
         lambda use, _: f"2 * {_centred(use)} / {_count(use)} * {restored('d', use)}",
         "var", "a, axis=None, *, ddof=0, keepdims=False", _spread_shape),
    Gate("std", Composite("sqrt(var(a, axis=axis, keepdims=keepdims, ddof=ddof))"), _method("std"),
         lambda use, _: f"{_along('minus_mean', use)} / ({_count(use)} * "
                        f"nonzero({restored('out', use)})) * {restored('d', use)}",
         "std", "a, axis=None, *, ddof=0, keepdims=False", _spread_shape),
    Gate("norm", Composite("sqrt(sum(a**2, axis=axis, keepdims=keepdims))"), _norm,
         lambda use, _: f"a / nonzero({restored('out', use)}) * {restored('d', use)}",
         "norm", REDUCES, reduced),
    _extreme("max"),
    _extreme("min"),
    # The shift by the largest entry changes nothing, and keeps the definitions within float64.
    Gate("shifted", Composite("a - amax(a, axis=axis, keepdims=True)"), "", shape=_same_shape),
    Gate("softmax", Composite("exp(log_softmax(a, axis=axis))"), lambda use: _along("softmax", use),
         lambda use, _: f"out * (d - (d * out).sum({axis_arguments(use, True)}))",
         "softmax", "a, axis=-1", _same_shape, stem="probs"),
    Gate("log_softmax", Composite("shifted(a, axis=axis) - log(sum(exp(shifted(a, axis=axis)), "
                                  "axis=axis, keepdims=True))"),
         lambda use: _along("log_softmax", use),
         lambda use, _: f"d - exp(out) * d.sum({axis_arguments(use, True)})",
         "log_softmax", "a, axis=-1", _same_shape, stem="log_probs"),
    Gate("logsumexp", Composite("amax(a, axis=axis, keepdims=keepdims) + log(sum(exp(shifted(a, "
                                "axis=axis)), axis=axis, keepdims=keepdims))"),
         lambda use: f"logsumexp(a, {axis_arguments(use)})",
         lambda use, _: f"{_along('softmax', use)} * {restored('d', use)}",
         "logsumexp", "a, axis=-1, keepdims=False", reduced, stem="lse"),
    Gate("pick", Linear(_pick), "", shape=_labelled_shape),
    Gate("cross_entropy", Composite("-mean(reshape(pick(log_softmax(a, axis=-1), labels=labels), "
                                    "shape=(-1,)), axis=None, keepdims=False)"),
         lambda use: f"-pick(log_softmax(a, axis=-1), {use.options['labels']}).mean()",
         _cross_entropy_backward, "cross_entropy", "a, labels",
         lambda shapes, labels: _labelled_shape(shapes, labels)[:0], stem="loss",
         same_axes=lambda use: _first_axes(len(use.shapes[0]) - 1)),
]

# Only fusing makes these. Each also takes the probabilities, for its backward line alone.
FUSED = [
    Gate("logistic_loss", Composite("b*softplus(-a) + (1 - b)*softplus(a)"),
         "b * softplus(-a) + (1 - b) * softplus(a)", ["(c - b) * d", "-a * d", None], stem="bce"),
    Gate("label_loss", Composite("-pick(log_softmax(a, axis=-1), labels=labels)"),
         "-log_softmax(a, axis=-1)[c, a3]", _label_loss_backward,
         shape=lambda shapes, **_: shapes[0][:1], stem="nll", takes_uniform=True,
         same_axes=lambda use: [((0, 0), (2, 0)), ((0, 0), (3, 0))]),
    Gate("target_loss", Composite("-sum(b*log_softmax(a, axis=axis), axis=axis, "
                                  "keepdims=keepdims)"),
         lambda use: f"-(b * {_along('log_softmax', use)}).sum({axis_arguments(use)})",
         _target_loss_backward, shape=reduced, stem="xent", takes_uniform=True,
         same_axes=lambda use: _first_axes(len(use.shapes[0]))),
]
# fmt: on

_BINARY = "-mean(b*log({0}) + (1 - b)*log(1 - {0}), axis=None, keepdims=False)"
MACROS = [
    Macro("binary_cross_entropy bce", _BINARY.format("a"), "a, b"),
    Macro("binary_cross_entropy_with_logits bce_with_logits", _BINARY.format("sigmoid(a)"), "a, b"),
]
