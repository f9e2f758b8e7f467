"""Gives the part of a graph that is linear in a seed a first axis, with a place for each direction.

Each gate's record has its rule (gates/batched.py). A loop's states get the axis too.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from gradcli.gates.batched import aligned
from gradcli.gates.looping import ENTER, HAND_ON, LEAVE
from gradcli.gates.record import Slot, map_option, placeholder
from gradcli.graph.loops import carry, close_loop, leave, open_loop, own_end
from gradcli.graph.nodes import Node, with_their_loops
from gradcli.transform.diagonals import WITH_DIAGONALS
from gradcli.transform.simplify import Simplifier


def batched(
    build: Simplifier, roots: Sequence[Node], seed: Node, seeds: Node, count: Node
) -> list[Node]:
    """The roots' values with each of the `count` seeds in place of `seed`, along a first axis."""
    graph, nodes = build.graph, sorted(with_their_loops(roots), key=lambda node: node.turn)
    before = graph.wire, graph.sweep, build.table
    batch = _Batch(build, _moved_by(seed, nodes), {seed: seeds}, count)
    build.table = WITH_DIAGONALS
    for node in nodes:
        graph.wire, graph.sweep = node.wire, node.sweep
        batch.visit(node)
    graph.wire, graph.sweep, build.table = before
    return [batch.repeated(root) for root in roots]


def _moved_by(seed: Node, nodes: Sequence[Node]) -> set[Node]:
    """The nodes whose entries depend on the seed, with every state of their loops."""
    moved = {seed}
    while True:
        for node in nodes:
            if node.gate.name != "size" and not moved.isdisjoint(node.operands):
                moved.add(node)
        sweeps = {node.sweep for node in moved}
        states = {node for node in nodes if node.gate is ENTER and node.sweep in sweeps}
        if states <= moved:
            return moved
        moved |= states


class _Batch:
    def __init__(
        self, build: Simplifier, moved: set[Node], new: dict[Node, Node], directions: Node
    ) -> None:
        self._build, self._graph = build, build.graph
        self._moved, self._new, self._directions = moved, new, directions

    def visit(self, node: Node) -> None:
        if node in self._new:
            return
        if node not in self._moved:
            if any(each in self._new for each in node.operands):
                self._new[node] = self._resized(node)
            return
        new = self._new[node] = self._batched(node)
        owner = self._build.kept.get(node)
        is_diagonal = new.gate.name in ("eye", "diag")  # patterns must still see it
        if owner and new.wire and not is_diagonal:
            self._build.kept.setdefault(new, owner)

    def repeated(self, node: Node) -> Node:
        """A node with the first axis, even if it is the same in all directions."""
        new = self._new.get(node, node)
        if node in self._moved:
            return new
        shape = (self._directions, *self._shape(new))
        if new.gate.name == "zeros" or new.is_literal(0):
            return self._build.add("zeros", shape=shape)
        return self._build.add("broadcast", new, shape=shape)

    def _shape(self, node: Node) -> list[Node]:
        return [self._build.size(node, axis) for axis in range(len(node.shape))]

    def _operands(self, node: Node) -> list[Node]:
        return [self._new.get(operand, operand) for operand in node.operands]

    def _options(self, node: Node, **changed: Any) -> dict[str, Any]:
        operands = self._operands(node)

        def given(leaf: Any) -> Any:
            return operands[leaf.position] if isinstance(leaf, Slot) else leaf

        return {key: map_option(each, given) for key, each in (node.options | changed).items()}

    def _remade(self, node: Node, arguments: Sequence[Node], **changed: Any) -> Node:
        return self._build.add(node.gate.name, *arguments, **self._options(node, **changed))

    def _resized(self, node: Node) -> Node:
        """A value that took no more than a size from one that is now batched."""
        build, operands = self._build, self._operands(node)
        if node.operands[0] not in self._moved:
            return self._remade(node, operands[: len(node.arguments)])
        sizes, axis = self._shape(operands[0])[1:], node.options["axis"]
        if axis is None:
            return reduce(lambda a, b: build.add("multiply", a, b), sizes)
        return sizes[axis]

    def _batched(self, node: Node) -> Node:
        if node.gate is ENTER:
            return carry(self._graph, self.repeated(node.operands[0]), node.sweep)
        if node.gate is LEAVE:
            return self._left(*node.operands)
        if node.gate is HAND_ON or (node.gate.name == "copy" and not node.sweep):
            return self.repeated(node.operands[0])
        flags = [each in self._moved for each in node.arguments]
        names = {placeholder(at): each for at, each in enumerate(self._operands(node))}
        names |= {"directions": self._directions, **self._options(node)}
        if node.gate.elementwise:
            texts = [
                aligned(placeholder(at), len(each.shape), len(node.shape) if flags[at] else 0)
                for at, each in enumerate(node.arguments)
            ]
            return self._remade(node, [self._build.expand(text, names) for text in texts])
        rule = node.gate.batched(node.use, flags)
        if rule is None:
            return self._one_by_one(node)
        if isinstance(rule, str):
            return self._build.expand(rule, names)
        arguments = [
            self._build.expand(rule.operands[at], names)
            if at in rule.operands
            else self.repeated(each)
            for at, each in enumerate(node.arguments)
        ]
        return self._remade(node, arguments, **rule.options)

    def _left(self, end: Node, state: Node) -> Node:
        self._graph.sweep, new = state.sweep, self._new[state]
        last = own_end(self._graph, new, self.repeated(end))
        self._build.sizes.declare_same(last, new)
        if owner := self._build.kept.get(state):
            self._build.kept[last] = owner
        return leave(self._graph, new, last)

    def _one_by_one(self, node: Node) -> Node:
        """A loop over the directions, for a gate that has no rule."""
        build, graph = self._build, self._graph

        def along(direction: Node) -> Node:
            arguments = [
                build.add("index", self._new[each], index=(direction,))
                if each in self._moved
                else self._new.get(each, each)
                for each in node.arguments
            ]
            return self._remade(node, arguments)

        zero = graph.constant(0)
        blank = build.add("zeros", shape=(self._directions, *self._shape(along(zero))))
        counter = open_loop(graph, zero, self._directions, graph.constant(1))
        state = carry(graph, blank)
        filled = graph.add("put", state, along(counter), index=(counter,), add=False)
        return close_loop(graph, {state: filled})[state]
