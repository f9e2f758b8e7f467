"""JAX's convolutions."""

from typing import Any

from gradcli.graph.nodes import Node
from gradcli.read.formulas.forms import shape_of
from gradcli.read.libraries.rows import step, table
from gradcli.read.libraries.steps import chosen, with_rank
from gradcli.read.libraries.windows import Sweep, convolution, padded, same_margins, whole_per_axis
from gradcli.read.operations import Operations


def _orders(ops: Operations, layouts: Any, rank: int) -> list[tuple[int, ...]]:
    """For the input, the kernel and the result: where their axes are, in the usual order."""
    if layouts is None:
        return [tuple(range(rank))] * 3
    is_text = isinstance(layouts, tuple) and [type(each) for each in layouts] == [str] * 3
    space = "".join(x for x in layouts[1] if x not in "OI") if is_text else ""
    usual = [f"NC{space}", f"OI{space}", f"NC{space}"]
    if len(set(usual[0])) != rank or list(map(sorted, layouts)) != list(map(sorted, usual)):
        raise ops.error(
            "dimension_numbers is read as three strings, as in ('NHWC', 'HWIO', 'NHWC')"
        )
    return [tuple(map(own.index, order)) for own, order in zip(layouts, usual, strict=True)]


def _arranged(ops: Operations, a: Node, order: tuple[int, ...]) -> Node:
    return a if list(order) == sorted(order) else ops.apply("transpose", a, axes=order)


@step
def jax_conv(ops: Operations, a: Any, kernel: Any, *settings: Any) -> Node:
    strides, padding, dilations, layouts, groups = settings
    rank = len(with_rank(ops, a, 3, 4, 5).shape)
    of_input, of_kernel, of_result = _orders(ops, layouts, rank)
    a = _arranged(ops, ops.node(a), of_input)
    kernel = _arranged(ops, with_rank(ops, kernel, rank), of_kernel)
    sweep = Sweep(
        shape_of(ops, kernel)[2:],
        whole_per_axis(ops, strides, rank - 2, "window_strides"),
        whole_per_axis(ops, 1 if dilations is None else dilations, rank - 2, "rhs_dilation"),
    )
    if isinstance(padding, str):
        is_same = chosen(ops, padding.upper(), "SAME", "VALID")
        padding = same_margins(ops, a, sweep) if is_same else ()
    elif not _is_pairs(padding, rank - 2):
        raise ops.error("padding is 'SAME', 'VALID', or a (low, high) for each axis of space")
    count = whole_per_axis(ops, groups, 1, "feature_group_count")[0]
    result = convolution(ops, padded(ops, a, padding), kernel, sweep, count)
    return _arranged(ops, result, tuple(map(of_result.index, range(rank))))


def _is_pairs(padding: Any, count: int) -> bool:
    pairs = padding if isinstance(padding, tuple) else ()
    return [isinstance(pair, tuple) and len(pair) for pair in pairs] == [2] * count


table(
    "jax.lax",
    """
conv(lhs, rhs, window_strides, padding, precision=None):
    jax_conv(lhs, rhs, window_strides, padding, None, None, 1)
conv_with_general_padding(lhs, rhs, window_strides, padding, lhs_dilation, rhs_dilation,
    precision=None):
    jax.lax.conv_general_dilated(lhs, rhs, window_strides, padding, lhs_dilation, rhs_dilation)
conv_general_dilated(lhs, rhs, window_strides, padding, lhs_dilation=None, rhs_dilation=None,
    dimension_numbers=None, feature_group_count=1, batch_group_count=1, precision=None):
    jax_conv(lhs, rhs, window_strides, padding, rhs_dilation, dimension_numbers,
    feature_group_count)
""",
)
