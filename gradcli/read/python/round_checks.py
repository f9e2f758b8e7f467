"""Whether the body of a loop, read once, stands for every one of its rounds."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from gradcli.gates.looping import COUNTER, ENTER
from gradcli.gates.record import ONE, Dim
from gradcli.graph.loops import rounds
from gradcli.graph.nodes import Graph, Node, ancestors, computed, evaluate
from gradcli.graph.sizes import Sizes

_BEYOND = 3  # rounds past the last, to see what other sizes would bring


def counters_behind(root: Node) -> list[Node]:
    """The counters with which a node's value changes. The sizes of arrays never do."""
    if root.sweep is None:
        return []
    parts = ancestors([root], lambda node: node.sweep is None or node.gate.name == "size")
    return [node for node in parts if node.gate is COUNTER]


def unlike_rounds(body: list[Node]) -> Node | None:
    """The counter of a loop in which some shape changes, or some index leaves its array."""
    for node in body:
        slots = node.operands[len(node.arguments) :]
        counters = [counter for slot in slots for counter in counters_behind(slot)]
        if counters and not _picks_alike(node, list(dict.fromkeys(counters))):
            return min(counters, key=lambda counter: counter.turn)
    return None


def _picks_alike(node: Node, counters: list[Node]) -> bool:
    if "index" not in node.options:
        return False
    for part, size in _along_axes(node):
        if isinstance(part, slice):
            if not _keeps_length(part, size, counters):
                return False
        elif isinstance(part, Node) and not part.shape:
            values = _in_all_rounds(part, counters, 0)
            if values is not None and not np.all((-size <= values) & (values < size)):
                return False
    return True


def _along_axes(node: Node) -> Iterator[tuple[Any, int]]:
    shape = node.operands[0].shape
    parts = [part for part in node.given_options()["index"] if part is not None]
    axis = 0
    for part in parts:
        if part is Ellipsis:
            axis += len(shape) - (len(parts) - 1)
        else:
            yield part, shape[axis]
            axis += 1


def _keeps_length(part: slice, size: int, counters: list[Node]) -> bool:
    bounds = (part.start, part.stop, part.step)
    moving = [isinstance(bound, Node) and bool(counters_behind(bound)) for bound in bounds]
    if moving != [True, True, False]:
        return not any(moving)
    start, stop = (_in_all_rounds(bound, counters, _BEYOND) for bound in bounds[:2])
    if start is None or stop is None or np.ptp(stop - start):
        return False
    width = int(np.max(stop - start))
    step = part.step.value if isinstance(part.step, Node) else part.step
    starts = np.unique(_in_all_rounds(part.start, counters, 0)).astype(int).tolist()
    return len({len(range(size)[first : first + width : step]) for first in starts}) == 1


def _in_all_rounds(root: Node, counters: list[Node], further: int) -> Any:
    """A whole number's values, with an axis for each counter. None if an array gives them."""
    values: dict[Node, Any] = {}

    def is_leaf(node: Node) -> bool:
        return node.sweep is None or node.gate is COUNTER or node.gate.name == "size"

    for node in ancestors([root], is_leaf):
        if node.gate is COUNTER:
            start, _, step = map(evaluate, node.operands)
            along = start + step * np.arange(rounds(node) + further)
            values[node] = along.reshape(-1, *[1] * counters.index(node))
        elif is_leaf(node):
            values[node] = evaluate(node)
        elif node.gate.elementwise and not node.shape:
            values[node] = computed(node, [values[operand] for operand in node.operands])
        else:
            return None
    return values[root]


def grows_unseen(scalar: Node, ends: Collection[Node]) -> bool:
    """Whether the first round is the same if a number that grows is an array from the start."""
    small = {scalar}
    for node in ancestors(ends, lambda node: node.turn <= scalar.turn):
        if small.isdisjoint(node.operands):
            continue
        if not node.gate.elementwise:
            return False
        if not any(each.shape == node.shape for each in node.operands if each not in small):
            small.add(node)
    return small.isdisjoint(ends)


def in_first_round(graph: Graph, root: Node, counter: Node) -> Node | None:
    """A node's twin outside the loop. None if it comes out of an inner loop."""
    twins = {counter: counter.operands[0]}

    def is_outside(node: Node) -> bool:
        return node.sweep is None or counter.sweep not in node.sweep.chain

    for node in ancestors([root], is_outside):
        if is_outside(node) or node is counter:
            twins.setdefault(node, node)
        elif node.sweep is not counter.sweep:
            return None
        elif node.gate is ENTER:
            twins[node] = twins[node.operands[0]]
        else:
            operands = [twins[operand] for operand in node.operands]
            twins[node] = graph.add(node.gate.name, *operands, **node.options)
            twins[node].kind = node.kind
    return twins[root]


def sizes_before(graph: Graph, root: Node, counter: Node) -> tuple[Any, ...] | None:
    """The shape of a node in a loop, from arrays that exist before the loop where they tell it."""
    sizes = Sizes([], (), lambda _: False)
    dims = sizes.of(root)
    known = [n for n in ancestors([root], lambda n: n.turn < counter.turn) if n.turn < counter.turn]
    axes = {
        id(dim): (node, axis)
        for node in reversed(known)
        if node.sweep is None or counter.sweep not in node.sweep.chain
        for axis, dim in enumerate(sizes.of(node))
    }

    def size_of(dim: Dim) -> Any:
        if dim.root is ONE:
            return 1
        if id(dim.root) in axes:
            return graph.size(*axes[id(dim.root)])
        parts = [size_of(part) for part in dim.largest_of if part == dim]
        return next((part for part in parts if isinstance(part, Node)), None)

    shape = [size_of(dim) for dim in dims]
    if None not in shape:
        return tuple(shape)
    twin = in_first_round(graph, root, counter)
    if twin is None:
        return None
    return tuple(size or graph.size(twin, axis) for axis, size in enumerate(shape))
