"""Steps that accumulate, order and combine the entries of arrays."""

from string import ascii_letters
from typing import Any

from gradcli.graph.nodes import Node
from gradcli.read.formulas.forms import FORMS, axis_number, shape_of
from gradcli.read.libraries.dtypes import cast
from gradcli.read.libraries.moving_steps import (
    along,
    at_rank,
    axis_numbers,
    counted,
    filled,
    flipped,
    listed,
    moved_axes,
    padded,
    windows,
    with_one_axis,
)
from gradcli.read.libraries.rows import step
from gradcli.read.libraries.steps import chosen, length, with_rank
from gradcli.read.operations import Operations

_MOST_PAIRS = 10_000_000  # the references compare each entry of a sorted row with every other


@step
def running(ops: Operations, gate: str, a: Any, axis: Any) -> Node:
    node, axis = with_one_axis(ops, a, axis)
    return ops.apply(gate, node, axis=axis)


@step
def product_of(ops: Operations, a: Any, axis: Any, keepdims: Any) -> Node:
    if (
        isinstance(a, tuple)
        and axis in (None, 0)
        and not keepdims
        and not any(ops.node(part).shape for part in a)
    ):
        total = ops.node(a[0] if a else 1)
        for part in a[1:]:  # sizes, most often, whose product is a size
            total = ops.apply("multiply", total, part)
        return total
    node, keep = ops.node(a), bool(ops.settled(keepdims))
    for one in sorted(axis_numbers(ops, node, axis), reverse=True):
        node = ops.apply("prod", node, axis=one, keepdims=keep)
    return node


@step
def differences(ops: Operations, a: Any, order: Any, axis: Any, first: Any, last: Any) -> Node:
    node, axis, order = ops.node(a), axis_number(ops, a, axis), ops.settled(order)
    if order < 0:
        raise ops.error("the order of a difference cannot be negative")
    if first is not None or last is not None:
        edge = tuple(1 if at == axis else size for at, size in enumerate(shape_of(ops, node)))
        given = [ops.node(part) for part in (first, node, last) if part is not None]
        parts = [part if part.shape else filled(ops, edge, part) for part in given]
        node = ops.apply("concatenate", *parts, axis=axis)
    gate = "not_equal" if node.kind == "mask" else "subtract"
    for _ in range(order):
        later, earlier = (along(ops, node, axis, cut) for cut in (slice(1, None), slice(-1)))
        node = ops.apply(gate, later, earlier)
    return node


@step
def ordered(ops: Operations, gate: str, a: Any, axis: Any) -> Node:
    node, axis = with_one_axis(ops, a, axis)
    if node.size * node.shape[axis] > _MOST_PAIRS:
        raise ops.error(
            f"checking this sort takes more than the limit of {_MOST_PAIRS:,} pairs of entries; "
            "use smaller shapes, as the emitted code works at any"
        )
    result = moved_axes(ops, ops.apply(gate, moved_axes(ops, node, axis, -1)), -1, axis)
    return cast(ops, result, "int") if gate == "argsort" else result


@step
def position_of(ops: Operations, gate: str, a: Any, axis: Any, keepdims: Any) -> Node:
    node, number = with_one_axis(ops, a, axis)
    keep = bool(ops.settled(keepdims))
    result = cast(ops, ops.apply(gate, node, axis=number, keepdims=keep), "int")
    return at_rank(ops, result, len(ops.node(a).shape)) if keep else result


@step
def rounded(ops: Operations, gate: str, a: Any, decimals: Any = 0) -> Node:
    if decimals is None or ops.node(decimals).is_literal(0):
        return ops.apply(gate, a)
    digits = ops.settled(decimals)
    formula = f"{gate}(a * b) / b" if digits > 0 else f"{gate}(a / b) * b"
    return ops.expand(formula, a=a, b=10.0 ** min(abs(digits), 308))


@step
def cross_product(ops: Operations, a: Any, b: Any, axis: Any) -> Node:
    left, right = (moved_axes(ops, each, axis, -1) for each in (a, b))
    if left.shape[-1] != 3 or right.shape[-1] != 3:
        raise ops.error("cross is read for vectors of 3 entries")
    term = "a[..., {0}] * b[..., {1}] - a[..., {1}] * b[..., {0}]"
    terms = ", ".join(term.format(*pair) for pair in ((1, 2), (2, 0), (0, 1)))
    terms = terms if left.shape[1:] or right.shape[1:] else terms.replace("..., ", "")
    return moved_axes(ops, ops.expand(f"stack({terms}, axis=-1)", a=left, b=right), -1, axis)


@step
def kronecker(ops: Operations, a: Any, b: Any) -> Node:
    ranks = [len(ops.node(each).shape) for each in (a, b)]
    if not all(ranks):
        return ops.apply("multiply", a, b)
    rank = max(ranks)
    left, right = at_rank(ops, a, rank), at_rank(ops, b, rank)
    blocks = ops.apply(
        "multiply",
        ops.apply("index", left, index=(slice(None), None) * rank),
        ops.apply("index", right, index=(None, slice(None)) * rank),
    )
    pairs = zip(shape_of(ops, left), shape_of(ops, right), strict=True)
    return ops.apply("reshape", blocks, shape=tuple(ops.apply("multiply", *pair) for pair in pairs))


@step
def contracted(ops: Operations, a: Any, b: Any, axes: Any) -> Any:
    axes, left, right = ops.settled(axes), ops.node(a), ops.node(b)
    if isinstance(axes, int):
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    if len(axes) != 2:
        raise ops.error("tensordot needs a number of axes, or a list of axes for each array")
    own = [axis_number(ops, left, axis) for axis in listed(ops, axes[0])]
    other = [axis_number(ops, right, axis) for axis in listed(ops, axes[1])]
    if [left.shape[at] for at in own] != [right.shape[at] for at in other]:
        raise ops.error(f"tensordot cannot pair these axes of {left.shape} and {right.shape}")
    first = ascii_letters[: len(left.shape)]
    second = list(ascii_letters[len(first) :][: len(right.shape)])
    for mine, theirs in zip(own, other, strict=True):
        second[theirs] = first[mine]
    kept = [letter for letter in (*first, *second) if (letter in first) != (letter in second)]
    return FORMS["einsum"](ops, f"{first},{''.join(second)}->{''.join(kept)}", left, right)


@step
def evenly_spaced(ops: Operations, start: Any, stop: Any, count: Any, endpoint: Any) -> Node:
    steps = counted(ops, count)
    gaps = ops.expand("maximum(a - 1, 1)", a=count) if ops.settled(endpoint) else count
    if rank := max(len(ops.node(end).shape) for end in (start, stop)):
        steps = ops.apply("index", steps, index=(slice(None), *[None] * rank))
    return ops.expand("a + (b - a) * (c / n)", a=start, b=stop, c=steps, n=gaps)


@step
def correlated(ops: Operations, a: Any, v: Any, mode: Any, flip: bool) -> Node:
    """Correlation, or with `flip` convolution. It is right whichever array is the longer."""
    signal, kernel = with_rank(ops, a, 1), with_rank(ops, v, 1)
    sizes = length(ops, signal, 0), length(ops, kernel, 0)
    is_full = chosen(ops, mode, "full", "same", "valid")
    slid = windows(ops, padded(ops, signal, ops.apply("subtract", sizes[1], 1)), sizes[1], 0)
    full = ops.apply("matmul", slid, flipped(ops, kernel, 0) if flip else kernel)
    if is_full:
        return full
    shorter, longer = ops.apply("minimum", *sizes), ops.apply("maximum", *sizes)
    if mode == "valid":
        return along(ops, full, 0, slice(ops.apply("subtract", shorter, 1), longer))
    # NumPy centres a correlation the other way when its second array is the longer.
    formula = "(a - 1) // 2" if flip else "(a - 1 + minimum(b - c, 1)) // 2"
    start = ops.expand(formula, a=shorter, b=longer, c=sizes[0])
    return along(ops, full, 0, slice(start, ops.apply("add", start, longer)))


@step
def polynomial(ops: Operations, coefficients: Any, x: Any) -> Node:
    if isinstance(coefficients, tuple) and coefficients:
        total = filled(ops, shape_of(ops, x), coefficients[0])
        for coefficient in coefficients[1:]:
            total = ops.expand("a * b + c", a=total, b=x, c=coefficient)
        return total
    weights = with_rank(ops, coefficients, 1)
    degrees = flipped(ops, counted(ops, length(ops, weights, 0)), 0)
    column = ops.apply("expand_dims", x, axis=-1) if ops.node(x).shape else x
    return ops.expand("a**b @ c", a=column, b=degrees, c=weights)


@step
def grids(ops: Operations, lines: Any, indexing: Any) -> tuple[Node, ...]:
    rows = [with_one_axis(ops, line, None)[0] for line in lines]
    axes = list(range(len(rows)))
    if chosen(ops, indexing, "xy", "ij"):
        axes[:2] = axes[:2][::-1]
    shape = tuple(length(ops, rows[axis], 0) for axis in axes)
    parts = [(slice(None), *[None] * (len(rows) - axis - 1)) for axis in axes]
    spread = [ops.apply("index", row, index=part) for row, part in zip(rows, parts, strict=True)]
    return tuple(filled(ops, shape, row) for row in spread)
