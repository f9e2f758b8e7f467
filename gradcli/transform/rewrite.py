"""The common part of passes that build a new graph from an old one."""

from collections.abc import Sequence

from gradcli.gates import CONSTANT, INPUT
from gradcli.gates.looping import COUNTER, LEAVE
from gradcli.graph.loops import leave, own_end
from gradcli.graph.nodes import Graph, Node, needed


class Rewrite:
    """By itself it copies the graph."""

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
            self.graph.place, outer = node.place, self.graph.sweep
            sweep = node.sweep and (node.sweep.parent if node.gate is COUNTER else node.sweep)
            self.graph.sweep = sweep and self.new[sweep.counter].sweep
            operands = [self.new[operand] for operand in node.operands]
            if node.gate is LEAVE:
                end, state = operands
                new: Node | None = leave(self.graph, state, own_end(self.graph, state, end))
            else:
                new = self.replacement(node, operands)
            if new is None:
                new = self.graph.add(node.gate.name, *operands, **node.options)
                new.kind = node.kind
                if node.fixed or node.kind == "integer":
                    new.value = node.value
            if new.gate is not CONSTANT:
                new.name = new.name or node.name
            self.new[node], self.graph.sweep = new, outer

    def run(self, nodes: Sequence[Node], outputs: Sequence[Node]) -> list[Node]:
        """The new nodes, operands first. Named ones stay, since a backward rule may need them."""
        for node in nodes:
            if node not in self.new:
                self.visit(node)
        roots = (*outputs, *(node for node in nodes if node.name))
        return needed(self.graph.nodes, [self.new[root] for root in roots])
