"""Convolutions and pools, as products and reductions over sliding windows.

Arrays here are laid out as (batch, channel, ...), with one to three axes of space.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gradcli.graph.nodes import Node
from gradcli.read.formulas.forms import shape_of
from gradcli.read.libraries import moving_steps
from gradcli.read.libraries.shorthand import equals, formula, unflattened
from gradcli.read.operations import Operations

Margins = Sequence[tuple[Any, Any]]  # before and after each axis of space


class Sliding(NamedTuple):
    """How a window moves over the axes of space."""

    sizes: Sequence[Any]
    strides: Sequence[int]
    dilations: Sequence[int]

    def reaches(self, ops: Operations) -> tuple[Any, ...]:
        """How many entries a window spans, with its gaps."""
        return tuple(
            size if gap == 1 else formula(ops, "gap * (size - 1) + 1", gap=gap, size=size)
            for size, gap in zip(self.sizes, self.dilations, strict=True)
        )


def per_axis(ops: Operations, setting: Any, count: int, name: str) -> tuple[Any, ...]:
    """A setting that is one number, or one for each axis of space."""
    parts = setting if isinstance(setting, tuple) else (setting,)
    if len(parts) not in (1, count):
        raise ops.error(f"{name} must be one number, or {count} of them")
    return parts if len(parts) == count else parts * count


def whole_per_axis(
    ops: Operations, setting: Any, count: int, name: str, least: int = 1
) -> tuple[int, ...]:
    numbers: tuple[int, ...] = ops.settled(per_axis(ops, setting, count, name))
    if not all(isinstance(number, int) and number >= least for number in numbers):
        raise ops.error(f"{name} must be in whole numbers, from {least} up")
    return numbers


def padded(
    ops: Operations, a: Node, margins: Margins, fill: Any = 0, mode: str = "constant"
) -> Node:
    """An array with margins on its last axes, which hold `fill` or follow NumPy's `mode`."""
    if all(equals(ops, side, 0) for margin in margins for side in margin):
        return a
    widths = (*[(0, 0)] * (len(a.shape) - len(margins)), *margins)
    return moving_steps.padded(ops, a, widths, mode, fill)


def spaced(ops: Operations, a: Node, gaps: Sequence[int]) -> Node:
    """An array with zeros between the entries of its last axes, which then lie `gaps` apart."""
    for axis, gap in enumerate(gaps, len(a.shape) - len(gaps)):
        if gap == 1:
            continue
        shape = list(shape_of(ops, a))
        shape[axis] = formula(ops, "gap * (n - 1) + 1", gap=gap, n=shape[axis])
        index = (*[slice(None)] * axis, slice(None, None, gap))
        a = ops.apply("put", ops.apply("zeros", shape=tuple(shape)), a, index=index, add=False)
    return a


def same_margins(ops: Operations, a: Node, sliding: Sliding) -> Margins:
    """Margins that give a window for each stride. An odd entry goes after."""
    margins: list[tuple[Any, Any]] = []
    lengths = shape_of(ops, a)[-len(sliding.sizes) :]
    for n, reach, stride in zip(lengths, sliding.reaches(ops), sliding.strides, strict=True):
        if equals(ops, reach, 1):
            margins.append((0, 0))
            continue
        if stride == 1:
            margins.append(formula(ops, "((reach - 1) // 2, reach // 2)", reach=reach))
            continue
        lack = formula(ops, "reach - 1 - (n - 1) % stride", reach=reach, n=n, stride=stride)
        total = formula(ops, "maximum(lack, 0)", lack=lack)
        margins.append(formula(ops, "(total // 2, (total + 1) // 2)", total=total))
    return margins


def windows(ops: Operations, a: Node, sliding: Sliding) -> Node:
    """The windows over the last axes, which become the places; a window's entries follow them."""
    rank, count = len(a.shape), len(sliding.sizes)
    view = moving_steps.windows(ops, a, sliding.reaches(ops), tuple(range(rank - count, rank)))
    steps = [*[1] * (rank - count), *sliding.strides, *sliding.dilations]
    while steps and steps[-1] == 1:
        steps.pop()
    index = tuple(slice(None, None, None if each == 1 else each) for each in steps)
    return ops.apply("index", view, index=index) if index else view


def convolution(ops: Operations, a: Node, kernel: Node, sliding: Sliding, groups: int) -> Node:
    """What deep learning calls a convolution: the kernel, (out, in, ...), is not flipped."""
    count = len(sliding.sizes)
    if a.shape[1] != kernel.shape[1] * groups or kernel.shape[0] % groups:
        in_groups = f", in {groups} groups" if groups > 1 else ""
        raise ops.error(
            f"the input has {a.shape[1]} channels, and the kernel goes from "
            f"{kernel.shape[1] * groups} to {kernel.shape[0]}{in_groups}"
        )
    place, offset = "dhw"[-count:], "ijk"[:count]
    view = windows(ops, a, sliding)
    if groups == 1:
        subscripts = f"nc{place}{offset},oc{offset}->no{place}"
        return ops.apply("einsum", view, kernel, subscripts=subscripts)
    grouped = ops.apply(
        "einsum",
        unflattened(ops, view, 1, (groups, -1)),
        unflattened(ops, kernel, 0, (groups, -1)),
        subscripts=f"ngc{place}{offset},goc{offset}->ngo{place}",
    )
    batch, _, _, *space = shape_of(ops, grouped)
    return ops.apply("reshape", grouped, shape=(batch, shape_of(ops, kernel)[0], *space))


def pooled(ops: Operations, reduction: str, a: Node, sliding: Sliding) -> Node:
    axes = tuple(range(-len(sliding.sizes), 0))
    return ops.apply(reduction, windows(ops, a, sliding), axis=axes, keepdims=False)
