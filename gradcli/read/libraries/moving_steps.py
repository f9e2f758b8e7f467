"""Steps that pad, cut, reorder and pick entries. Sizes stay nodes, so emitted code follows them."""

from itertools import pairwise
from typing import Any

from gradcli.gates.record import ShapeError
from gradcli.gates.shapes import axes_of, describe
from gradcli.graph.nodes import Node
from gradcli.read.formulas.forms import axis_number, shape_of
from gradcli.read.libraries.rows import step
from gradcli.read.libraries.steps import chosen, length
from gradcli.read.operations import Operations

_ALL = slice(None)


def listed(ops: Operations, value: Any) -> tuple[Any, ...]:
    """One setting or several, as a tuple."""
    if isinstance(value, Node) and value.shape:
        return tuple(ops.apply("index", value, index=(at,)) for at in range(value.shape[0]))
    return tuple(value) if isinstance(value, tuple) else (value,)


def axis_numbers(ops: Operations, a: Any, axes: Any) -> tuple[int, ...]:
    try:
        return axes_of(ops.settled(axes), len(ops.node(a).shape))
    except ShapeError as error:
        raise ops.error(str(error)) from None


def with_one_axis(ops: Operations, a: Any, axis: Any) -> tuple[Node, int]:
    """An array and its axis, where None stands for all entries in a row."""
    node = ops.node(a)
    if axis is not None and node.shape:
        return node, axis_number(ops, node, axis)
    return node if len(node.shape) == 1 else ops.apply("reshape", node, shape=(-1,)), 0


def counted(ops: Operations, count: Any) -> Node:
    return ops.apply("arange", bounds=(count,))


@step
def along(ops: Operations, a: Any, axis: Any, part: Any) -> Node:
    return ops.apply("index", a, index=(*[_ALL] * axis_number(ops, a, axis), part))


@step
def at_rank(ops: Operations, a: Any, rank: Any) -> Node:
    """An array with axes of size 1 in front, as many as give it this rank."""
    missing = ops.settled(rank) - len(ops.node(a).shape)
    return ops.apply("expand_dims", a, axis=tuple(range(missing))) if missing > 0 else ops.node(a)


def _stretched(ops: Operations, parts: tuple[Any, ...], count: int, what: str) -> tuple[Any, ...]:
    if len(parts) not in (1, count):
        raise ops.error(f"this needs {count} {what}, or one for all, and has {len(parts)}")
    return parts if len(parts) == count else parts * count


@step
def padded(ops: Operations, a: Any, widths: Any, mode: Any = "constant", fill: Any = 0) -> Node:
    node, given = ops.node(a), listed(ops, widths)
    if not node.shape:
        raise ops.error("pad needs an array; give its input a shape, as in --shape x=4")
    if not any(isinstance(part, tuple) or ops.node(part).shape for part in given):
        given = (given,)
    rows = _stretched(ops, given, len(node.shape), "pairs of widths")
    pairs = tuple(_stretched(ops, listed(ops, row), 2, "widths") for row in rows)
    if not chosen(ops, mode, "constant", "edge", "reflect", "symmetric", "wrap"):
        for axis, pair in enumerate(pairs):
            if not all(ops.node(width).is_literal(0) for width in pair):
                spots = counted(ops, length(ops, node, axis))
                node = along(ops, node, axis, ops.apply("pad", spots, widths=(pair,), mode=mode))
        return node
    if ops.node(fill).shape:
        raise ops.error("pad is read with one constant value for all sides")
    result = ops.apply("pad", node, widths=pairs, mode=mode)
    if ops.node(fill).is_literal(0):
        return result
    inside = ops.apply("pad", ops.apply("ones", shape=shape_of(ops, node)), widths=pairs, mode=mode)
    return ops.apply("where", inside, result, fill)


@step
def windows(ops: Operations, a: Any, sizes: Any, axes: Any) -> Node:
    lengths, numbers = listed(ops, sizes), axis_numbers(ops, a, axes)
    if len(lengths) != len(numbers) or not numbers:
        raise ops.error(f"a window needs one length for each of its {len(numbers)} axes")
    return ops.apply("windows", a, window=lengths, axes=numbers)


@step
def pieces(ops: Operations, a: Any, cuts: Any, axis: Any, equal: bool = True) -> tuple[Node, ...]:
    """The parts between these cuts, or this many parts."""
    size = length(ops, a, axis)
    if isinstance(cuts, tuple) or ops.node(cuts).shape:
        inner = list(listed(ops, cuts))
    else:
        count = ops.settled(cuts)
        if not 0 < count <= size.value or (equal and size.value % count):
            raise ops.error(f"{size.value} entries cannot be split into {count} equal parts")
        share = ops.apply("floor_divide", size, count)
        inner = [ops.apply("multiply", at, share) if at > 1 else share for at in range(1, count)]
        if not equal:
            spare = ops.apply("remainder", size, count)
            extras = [ops.apply("minimum", at, spare) for at in range(1, count)]
            inner = [ops.apply("add", *pair) for pair in zip(inner, extras, strict=True)]
    return tuple(along(ops, a, axis, slice(*ends)) for ends in pairwise([None, *inner, None]))


@step
def moved_axes(ops: Operations, a: Any, source: Any, destination: Any) -> Node:
    old, new = axis_numbers(ops, a, source), axis_numbers(ops, a, destination)
    if len(old) != len(new):
        raise ops.error("moveaxis needs one destination for each axis that it moves")
    order = [axis for axis in range(len(ops.node(a).shape)) if axis not in old]
    for place, axis in sorted(zip(new, old, strict=True)):
        order.insert(place, axis)
    return ops.node(a) if order == sorted(order) else ops.apply("transpose", a, axes=tuple(order))


@step
def flipped(ops: Operations, a: Any, axis: Any) -> Node:
    axes = axis_numbers(ops, a, axis)
    parts = (
        slice(None, None, -1) if at in axes else _ALL for at in range(max(axes, default=0) + 1)
    )
    return ops.apply("index", a, index=tuple(parts))


@step
def rolled(ops: Operations, a: Any, shift: Any, axis: Any) -> Node:
    node, shifts = ops.node(a), listed(ops, shift)
    if axis is None and len(node.shape) != 1:
        row = rolled(ops, with_one_axis(ops, node, None)[0], shift, 0)
        return ops.apply("reshape", row, shape=shape_of(ops, node))
    axes = listed(ops, 0 if axis is None else axis)
    count = max(len(axes), len(shifts))
    axes, shifts = _stretched(ops, axes, count, "axes"), _stretched(ops, shifts, count, "shifts")
    for one, distance in zip(axes, shifts, strict=True):
        node = ops.apply("roll", node, shift=distance, axis=axis_number(ops, node, one))
    return node


@step
def tiled(ops: Operations, a: Any, counts: Any) -> Node:
    counts = listed(ops, counts)
    node = at_rank(ops, a, len(counts))
    return ops.apply("tile", node, counts=(*[1] * (len(node.shape) - len(counts)), *counts))


@step
def repeated(ops: Operations, a: Any, count: Any, axis: Any) -> Node:
    (node, axis), count = with_one_axis(ops, a, axis), ops.node(count)
    if not count.shape:
        return ops.apply("repeat", node, count=count, axis=axis)
    spots = ops.apply("repeat", counted(ops, length(ops, node, axis)), count=count, axis=0)
    return along(ops, node, axis, spots)


@step
def filled(ops: Operations, shape: Any, fill: Any) -> Node:
    """A number or an array, broadcast to a shape."""
    node = ops.node(fill)
    if shape == () and not node.shape:
        return node
    ones = ops.apply("ones", shape=listed(ops, shape))
    result = ops.apply("multiply", node, ones)
    if result.shape != ones.shape:
        raise ops.error(f"{describe(node.shape)} does not broadcast to {describe(ones.shape)}")
    return ops.condition(result) if node.kind == "mask" or isinstance(fill, bool) else result


@step
def taken(ops: Operations, a: Any, indices: Any, axis: Any) -> Node:
    (node, axis), spots = with_one_axis(ops, a, axis), ops.node(indices)
    return along(ops, node, axis, ops.whole(spots, below=node.shape[axis]))


@step
def taken_along(ops: Operations, a: Any, indices: Any, axis: Any) -> Node:
    (node, axis), spots = with_one_axis(ops, a, axis), ops.node(indices)
    rank = len(node.shape)
    if len(spots.shape) != rank:
        raise ops.error(f"the indices need {rank} axes, as the array has")
    if spots.gate.name == "argsort" and spots.shape == node.shape and axis == rank - 1:
        return ops.apply("sort_by", spots.operands[0], node)

    def grid(at: int) -> Node:
        line, later = counted(ops, length(ops, node, at)), [None] * (rank - at - 1)
        return ops.apply("index", line, index=(_ALL, *later)) if later else line

    ops.whole(spots, below=node.shape[axis])
    return ops.apply(
        "index", node, index=tuple(spots if at == axis else grid(at) for at in range(rank))
    )


@step
def triangle(ops: Operations, side: str, a: Any, k: Any) -> Node:
    node = ops.node(a)
    if len(node.shape) == 1:
        node = tiled(ops, node, (length(ops, node, 0), 1))
    return ops.apply(side, node, k=k)


@step
def triangle_indices(ops: Operations, side: str, rows: Any, k: Any, columns: Any) -> Any:
    arguments = (rows, k, rows if columns is None else columns)
    return tuple(
        ops.apply("triangle_indices", side=side, arguments=arguments, axis=axis) for axis in (0, 1)
    )


@step
def diagonal_of(ops: Operations, a: Any, offset: Any, axis1: Any, axis2: Any) -> Node:
    node, offset = moved_axes(ops, a, (axis1, axis2), (-2, -1)), ops.settled(offset)
    if offset:
        corner = slice(max(-offset, 0) or None, None), slice(max(offset, 0) or None, None)
        node = ops.apply("index", node, index=(..., *corner))
    spots = counted(ops, ops.apply("minimum", *shape_of(ops, node)[-2:]))
    return ops.apply("index", node, index=(..., spots, spots))
