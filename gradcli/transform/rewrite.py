"""The common part of passes that build a new graph from an old one."""

from collections.abc import Sequence

from gradcli.gates import CONSTANT, INPUT
from gradcli.graph.nodes import Graph, Node, needed


class Rewrite:
    def __init__(self) -> None:
        self.graph = Graph()
        self.new: dict[Node, Node] = {}

    def replacement(self, node: Node, operands: list[Node]) -> Node | None:
        """What stands for a stage in the new graph; None copies it."""
        return None

    def visit(self, node: Node) -> None:
        if node.gate is INPUT:
            self.graph.nodes.append(node)
            self.new[node] = node
        elif node.gate is CONSTANT:
            self.new[node] = self.graph.constant(node.value, node.options["symbol"])
        else:
            self.graph.place = node.place
            operands = [self.new[operand] for operand in node.operands]
            new = self.replacement(node, operands)
            if new is None:
                new = self.graph.add(node.gate.name, *operands, **node.options)
                new.kind, new.value = node.kind, node.value if node.fixed else new.value
            if new.gate is not CONSTANT:
                new.name = new.name or node.name
            self.new[node] = new

    def run(self, nodes: Sequence[Node]) -> list[Node]:
        """The new nodes, operands first. The last of the old ones is the output."""
        for node in nodes:
            if node not in self.new:
                self.visit(node)
        return needed(self.graph.nodes, [self.new[nodes[-1]]])
