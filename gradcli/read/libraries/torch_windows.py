"""PyTorch's convolutions, pools and padding."""

import math
from typing import Any

from gradcli.graph.nodes import Node
from gradcli.read.formulas.forms import axis_number, shape_of
from gradcli.read.libraries.moving_steps import flipped, moved_axes, repeated
from gradcli.read.libraries.rows import step, table
from gradcli.read.libraries.shorthand import between, equals, formula, per_channel, unflattened
from gradcli.read.libraries.steps import chosen, with_rank
from gradcli.read.libraries.windows import (
    Margins,
    Sliding,
    convolution,
    padded,
    per_axis,
    pooled,
    same_margins,
    spaced,
    whole_per_axis,
    windows,
)
from gradcli.read.operations import Operations

_NUMPY_MODES = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


def _sliding(ops: Operations, sizes: tuple[Any, ...], stride: Any, dilation: Any) -> Sliding:
    strides = whole_per_axis(ops, stride, len(sizes), "stride")
    return Sliding(sizes, strides, whole_per_axis(ops, dilation, len(sizes), "dilation"))


def _margins(ops: Operations, padding: Any, count: int) -> Margins:
    return [(side, side) for side in per_axis(ops, padding, count, "padding")]


@step
def torch_conv(ops: Operations, count: int, a: Any, weight: Any, bias: Any, *settings: Any) -> Any:
    stride, padding, dilation, groups = settings
    a, weight = with_rank(ops, a, count + 1, count + 2), with_rank(ops, weight, count + 2)
    if len(a.shape) == count + 1:
        batch = ops.apply("expand_dims", a, axis=0)
        return ops.apply("squeeze", torch_conv(ops, count, batch, weight, bias, *settings), axis=0)
    sliding = _sliding(ops, shape_of(ops, weight)[2:], stride, dilation)
    if not isinstance(padding, str):
        a = padded(ops, a, _margins(ops, padding, count))
    elif chosen(ops, padding, "same", "valid"):
        if max(sliding.strides) > 1:
            raise ops.error("PyTorch takes padding='same' only with a stride of 1")
        a = padded(ops, a, same_margins(ops, a, sliding))
    result = convolution(ops, a, weight, sliding, *whole_per_axis(ops, groups, 1, "groups"))
    return _with_bias(ops, result, bias)


@step
def torch_conv_transpose(
    ops: Operations, count: int, a: Any, weight: Any, bias: Any, *settings: Any
) -> Any:
    """A full convolution of the spaced input, less `padding` on each side."""
    stride, padding, extra, dilation = settings
    a, weight = with_rank(ops, a, count + 2), with_rank(ops, weight, count + 2)
    kernel = formula(ops, "swapaxes(w, 0, 1)", w=flipped(ops, weight, tuple(range(-count, 0))))
    sliding = _sliding(ops, shape_of(ops, weight)[2:], 1, dilation)
    cuts = per_axis(ops, padding, count, "padding")
    extras = per_axis(ops, extra, count, "output_padding")
    sides: tuple[Any, ...] = ()
    for reach, cut, more in zip(sliding.reaches(ops), cuts, extras, strict=True):
        before = formula(ops, "reach - 1 - cut", reach=reach, cut=cut)
        sides = (before, ops.apply("add", before, more), *sides)
    a = spaced(ops, a, whole_per_axis(ops, stride, count, "stride"))
    result = convolution(ops, torch_pad(ops, a, sides, "constant", None), kernel, sliding, 1)
    return _with_bias(ops, result, bias)


def _with_bias(ops: Operations, a: Node, bias: Any) -> Node:
    return a if bias is None else ops.apply("add", a, per_channel(ops, bias, a))


@step
def torch_upsampled(ops: Operations, a: Any, factors: Any) -> Node:
    result = with_rank(ops, a, 3, 4, 5)
    for axis, factor in enumerate(per_axis(ops, factors, len(result.shape) - 2, "scale_factor"), 2):
        result = repeated(ops, result, with_rank(ops, factor, 0), axis)
    return result


def _pool_sliding(ops: Operations, count: int, size: Any, stride: Any, dilation: Any) -> Sliding:
    stride = size if stride in (None, ()) else stride
    return _sliding(ops, per_axis(ops, size, count, "kernel_size"), stride, dilation)


@step
def torch_max_pool(
    ops: Operations, count: int, a: Any, size: Any, stride: Any, padding: Any, dilation: Any
) -> Node:
    a = padded(
        ops, with_rank(ops, a, count + 1, count + 2), _margins(ops, padding, count), -math.inf
    )
    return pooled(ops, "amax", a, _pool_sliding(ops, count, size, stride, dilation))


@step
def torch_avg_pool(
    ops: Operations, count: int, a: Any, size: Any, stride: Any, padding: Any, counts_margins: Any
) -> Node:
    a, margins = with_rank(ops, a, count + 1, count + 2), _margins(ops, padding, count)
    sliding = _pool_sliding(ops, count, size, stride, 1)
    if ops.settled(counts_margins):
        return pooled(ops, "mean", padded(ops, a, margins), sliding)
    inside = ops.apply("ones", shape=shape_of(ops, a)[-count:])
    totals = (pooled(ops, "sum", padded(ops, each, margins), sliding) for each in (a, inside))
    return ops.apply("divide", *totals)


@step
def torch_adaptive_pool(ops: Operations, reduction: str, count: int, a: Any, sizes: Any) -> Node:
    """Only blocks that are alike. Emitted code stops at a length that they do not divide."""
    a, sizes = with_rank(ops, a, count + 1, count + 2), per_axis(ops, sizes, count, "output_size")
    if all(equals(ops, size, 1) for size in sizes):
        return ops.apply(reduction, a, axis=tuple(range(-count, 0)), keepdims=True)
    for axis, size in enumerate(sizes, len(a.shape) - count):
        if size is None:
            continue
        [blocks] = whole_per_axis(ops, size, 1, "output_size")
        if a.shape[axis] % blocks:
            raise ops.error(
                f"this is read only where output_size divides the length, {a.shape[axis]}"
            )
        a = ops.apply(
            reduction, unflattened(ops, a, axis, (blocks, -1)), axis=axis + 1, keepdims=False
        )
    return ops.node(a)


@step
def torch_patches(ops: Operations, a: Any, *settings: Any) -> Any:
    """Each window of an image as a column."""
    a = with_rank(ops, a, 3, 4)
    if len(a.shape) == 3:
        batch = ops.apply("expand_dims", a, axis=0)
        return ops.apply("squeeze", torch_patches(ops, batch, *settings), axis=0)
    size, dilation, padding, stride = settings
    a = padded(ops, a, _margins(ops, padding, 2))
    view = windows(ops, a, _sliding(ops, per_axis(ops, size, 2, "kernel_size"), stride, dilation))
    text = "reshape(transpose(view, 0, 1, 4, 5, 2, 3), n, -1, length(view, 2) * length(view, 3))"
    return formula(ops, text, view=view, n=shape_of(ops, a)[0])


@step
def torch_unfold(ops: Operations, a: Any, axis: Any, size: Any, stride: Any) -> Node:
    last = moved_axes(ops, a, axis, -1)
    view = windows(ops, last, _sliding(ops, (size,), stride, 1))
    return moved_axes(ops, view, -2, axis_number(ops, a, axis))


@step
def torch_pad(ops: Operations, a: Any, sides: Any, mode: Any, fill: Any) -> Node:
    """The sides run from the last axis back. A negative one cuts entries off."""
    a = ops.node(a)
    chosen(ops, mode, *_NUMPY_MODES)
    if not isinstance(sides, tuple) or len(sides) % 2 or len(sides) > 2 * len(a.shape):
        raise ops.error("pad needs two numbers for each axis that it pads, from the last axis back")
    margins = []
    for back, pair in enumerate(zip(sides[::2], sides[1::2], strict=True), 1):
        start, stop = (_cut(ops, side) for side in pair)
        if start or stop:
            if mode != "constant":
                raise ops.error("a negative pad is read only with mode='constant'")
            a = between(ops, a, -back, start or None, -stop or None)
        margins.append((0 if start else pair[0], 0 if stop else pair[1]))
    return padded(ops, a, margins[::-1], 0 if fill is None else fill, _NUMPY_MODES[mode])


def _cut(ops: Operations, side: Any) -> int:
    return -int(ops.settled(side)) if ops.whole(ops.node(side)).value < 0 else 0


_FOR_EACH_COUNT = """
conv{n}d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    torch_conv({n}, input, weight, bias, stride, padding, dilation, groups)
conv_transpose{n}d(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1,
    dilation=1):
    torch_conv_transpose({n}, input, weight, bias, stride, padding, output_padding, dilation)
max_pool{n}d(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False,
    return_indices=False): torch_max_pool({n}, input, kernel_size, stride, padding, dilation)
avg_pool{n}d(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True):
    torch_avg_pool({n}, input, kernel_size, stride, padding, count_include_pad)
adaptive_avg_pool{n}d(input, output_size): torch_adaptive_pool('mean', {n}, input, output_size)
adaptive_max_pool{n}d(input, output_size, return_indices=False):
    torch_adaptive_pool('amax', {n}, input, output_size)
"""
for _count in (1, 2, 3):
    table("torch.nn.functional", _FOR_EACH_COUNT.format(n=_count))

table(
    "torch.nn.functional",
    """
pad(input, pad, mode='constant', value=None): torch_pad(input, pad, mode, value)
interpolate(input, size=None, scale_factor=None, mode='nearest'):
    torch_upsampled(input, scale_factor)
unfold(input, kernel_size, dilation=1, padding=0, stride=1):
    torch_patches(input, kernel_size, dilation, padding, stride)
""",
)

table(
    "torch.Tensor",
    "unfold(input, dimension, size, step) -> maybe: torch_unfold(input, dimension, size, step)",
)
