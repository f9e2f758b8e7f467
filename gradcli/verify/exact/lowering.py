"""The stages as typed, spelt out in the few kinds of gate that the references know."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from gradcli.gates import CONSTANT, GATES, INPUT
from gradcli.gates.definitions import Composite
from gradcli.gates.record import Slot, map_option, placeholder
from gradcli.graph.nodes import Graph, Node, evaluate, needed
from gradcli.graph.unrolling import Unrolled


def is_given(node: Node) -> bool:
    """Whether the references take a node's value as it stands: an input, a size, a literal."""
    return node.kind == "integer" or not node.arguments


class Lowered:
    def __init__(self, nodes: Sequence[Node], roots: Sequence[Node], literal: bool = False) -> None:
        """`literal` keeps even the rounding of the stages as typed."""
        self._literal = literal
        self._graph = Graph()
        self._serial = count(1000)
        self.of: dict[Node, Node] = {}
        unrolled = Unrolled([*roots, *nodes]) if any(node.sweep for node in nodes) else None
        for node in unrolled.nodes if unrolled else nodes:
            self._graph.origin = node
            if node.gate is CONSTANT:
                self.of[node] = self._graph.constant(node.value, node.options["symbol"])
            elif is_given(node):
                self.of[node] = node if node.gate is INPUT else self._known(node)
                self._graph.nodes.append(self.of[node])
            else:
                self.of[node] = self._stage(node)
        if unrolled:
            self.of = {typed: self.of[node] for typed, node in unrolled.of.items()}
        self.nodes = needed(self._graph.nodes, [self.of[root] for root in roots])

    @staticmethod
    def _known(node: Node) -> Node:
        return Node(INPUT, (), {}, node.shape, name=node.name, value=evaluate(node), fixed=True)

    def _stage(self, node: Node) -> Node:
        slots: list[int] = []

        def detached(leaf: Any) -> Any:
            """A slot that needs no operand. Its own number keeps unlike stages apart."""
            if not isinstance(leaf, Slot):
                return leaf
            slots.append(leaf.position)
            return Slot(next(self._serial), leaf.value)

        options = {key: map_option(option, detached) for key, option in node.options.items()}
        operands = [self.of[operand] for operand in node.operands[: min(slots, default=None)]]
        return self._add(node.gate.name, *operands, **options)

    def _complement(self, one: Node, part: Node) -> Node | None:
        """1 - sigmoid(z) in a form that does not cancel; as typed it needs 1.5*z bits."""
        if self._literal or not one.is_literal(1):
            return None
        if part.gate.name == "sigmoid":
            return self._add("sigmoid", self._add("negative", *part.operands))
        if part.gate.name == "divide" and part.operands[0] is one:
            terms = part.operands[1].operands if part.operands[1].gate.name == "add" else ()
            if one in terms:
                return self._add("divide", terms[terms[0] is one], part.operands[1])
        return None

    def _add(self, name: str, /, *operands: Node, **options: Any) -> Node:
        if name == "subtract" and (complement := self._complement(*operands)):
            return complement
        definition = GATES[name].definition
        if not isinstance(definition, Composite):
            return self._graph.add(name, *operands, **options)
        names = {placeholder(position): operand for position, operand in enumerate(operands)}
        return self._graph.expand(definition.text, names | options, self._add)
