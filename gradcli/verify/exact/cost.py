"""The cost of a pass in mpmath. It is counted in operations, of about a microsecond each, so that
no result hangs on a clock."""

from collections.abc import Sequence

from gradcli.gates.definitions import Direct, Product, Smooth
from gradcli.graph.nodes import Node


def _operations(node: Node) -> tuple[float, float]:
    """The cost of a stage in mpmath: in arithmetic, and in slower functions."""
    definition, shapes = node.gate.definition, [operand.shape for operand in node.operands]
    entries = node.size + sum(operand.size for operand in node.operands)
    if isinstance(definition, Smooth):
        has_functions = "(" in definition.text or "**" in definition.text
        is_plain = not has_functions or node.operands[-1].is_literal(2)
        return (3 * node.size + 3, 0) if is_plain else (3, 20 * node.size)
    if isinstance(definition, Product):
        return 30 + 1.5 * entries + 0.15 * definition.count(shapes, node.size, **node.options), 0
    if isinstance(definition, Direct):
        return 100 + node.operands[0].size * definition.cost(shapes[0]), 0
    return 15 + 1.5 * entries, 0


class Cost:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._arithmetic, self._functions = map(sum, zip(*map(_operations, nodes), strict=True))

    def __call__(self, bits: int) -> float:
        slower = 1 + (bits / 2000) ** 1.6, 1 + (bits / 500) ** 1.7
        return float(self._arithmetic * slower[0] + self._functions * slower[1])
