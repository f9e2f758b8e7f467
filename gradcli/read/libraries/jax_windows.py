"""JAX's convolutions and pools."""

from dataclasses import dataclass
from typing import Any

from gradcli.graph.nodes import Node, evaluate
from gradcli.read.formulas.forms import shape_of
from gradcli.read.libraries.rows import step, table
from gradcli.read.libraries.shorthand import equals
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
)
from gradcli.read.operations import Operations


def _orders(ops: Operations, layouts: Any, rank: int) -> list[tuple[int, ...]]:
    """For the input, the kernel and the result: where their axes are, in the usual order."""
    if layouts is None:
        return [tuple(range(rank))] * 3
    is_text = isinstance(layouts, tuple) and [type(each) for each in layouts] == [str] * 3
    space = "".join(x for x in layouts[1] if x not in "OI") if is_text else ""
    usual = [f"NC{space}", f"OI{space}", f"NC{space}"]
    if len(set(usual[0])) != rank or list(map(sorted, layouts)) != list(map(sorted, usual)):
        raise ops.error("dimension_numbers must be strings, as in ('NHWC', 'HWIO', 'NHWC')")
    return [tuple(map(own.index, order)) for own, order in zip(layouts, usual, strict=True)]


def _arranged(ops: Operations, a: Node, order: tuple[int, ...]) -> Node:
    return a if list(order) == sorted(order) else ops.apply("transpose", a, axes=order)


@step
def jax_conv(ops: Operations, a: Any, kernel: Any, *settings: Any) -> Node:
    strides, padding, gaps, dilations, layouts, groups = settings
    rank = len(with_rank(ops, a, 3, 4, 5).shape)
    of_input, of_kernel, of_result = _orders(ops, layouts, rank)
    a = _arranged(ops, ops.node(a), of_input)
    kernel = _arranged(ops, with_rank(ops, kernel, rank), of_kernel)
    sliding = Sliding(
        shape_of(ops, kernel)[2:],
        whole_per_axis(ops, strides, rank - 2, "window_strides"),
        whole_per_axis(ops, 1 if dilations is None else dilations, rank - 2, "rhs_dilation"),
    )
    if gaps is not None:
        a = spaced(ops, a, whole_per_axis(ops, gaps, rank - 2, "lhs_dilation"))
    count = whole_per_axis(ops, groups, 1, "feature_group_count")[0]
    result = convolution(
        ops, padded(ops, a, _margins(ops, a, padding, sliding)), kernel, sliding, count
    )
    return _arranged(ops, result, tuple(map(of_result.index, range(rank))))


def _margins(ops: Operations, a: Node, padding: Any, sliding: Sliding) -> Margins:
    if isinstance(padding, str):
        return (
            same_margins(ops, a, sliding) if chosen(ops, padding.upper(), "SAME", "VALID") else ()
        )
    pairs = padding if isinstance(padding, tuple) else ()
    if [isinstance(pair, tuple) and len(pair) for pair in pairs] != [2] * len(sliding.sizes):
        raise ops.error("padding is 'SAME', 'VALID', or a (low, high) for each axis of the window")
    return pairs


@dataclass(frozen=True)
class Reducer:
    """`lax.max` or its like, as an argument."""

    gate: str
    start: float


@step
def reducer(ops: Operations, gate: str, start: Any) -> Reducer:
    return Reducer(gate, float(evaluate(ops.node(start))))


@step
def jax_pool(ops: Operations, a: Any, start: Any, how: Any, *settings: Any) -> Node:
    sizes, strides, padding = settings
    if not isinstance(how, Reducer) or not equals(ops, start, how.start):
        raise ops.error("this is read for lax.max from -inf, lax.min from inf and lax.add from 0")
    a = ops.node(a)
    rank = len(a.shape)
    sliding = Sliding(
        per_axis(ops, sizes, rank, "window_dimensions"),
        whole_per_axis(ops, 1 if strides is None else strides, rank, "window_strides"),
        [1] * rank,
    )
    return pooled(
        ops, how.gate, padded(ops, a, _margins(ops, a, padding, sliding), how.start), sliding
    )


table(
    "jax.lax",
    """
conv(lhs, rhs, window_strides, padding, precision=None):
    jax_conv(lhs, rhs, window_strides, padding, None, None, None, 1)
conv_with_general_padding(lhs, rhs, window_strides, padding, lhs_dilation, rhs_dilation,
    precision=None):
    jax.lax.conv_general_dilated(lhs, rhs, window_strides, padding, lhs_dilation, rhs_dilation)
conv_general_dilated(lhs, rhs, window_strides, padding, lhs_dilation=None, rhs_dilation=None,
    dimension_numbers=None, feature_group_count=1, batch_group_count=1, precision=None):
    jax_conv(lhs, rhs, window_strides, padding, lhs_dilation, rhs_dilation, dimension_numbers,
    feature_group_count)
reduce_window(operand, init_value, computation, window_dimensions, window_strides=None,
    padding='VALID'):
    jax_pool(operand, init_value, computation, window_dimensions, window_strides, padding)
max: reducer('amax', -infinity())
min: reducer('amin', infinity())
add: reducer('sum', 0)
""",
)
