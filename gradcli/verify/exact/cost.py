"""The cost of a pass in mpmath. It is counted in operations, of about a microsecond each, so that
no result hangs on a clock."""

import math
from collections.abc import Sequence

from gradcli.gates.linalg import einsum_sizes
from gradcli.gates.record import Product, Smooth
from gradcli.graph.nodes import Node

_PLAIN_GATES = frozenset(("add", "subtract", "multiply", "divide", "negative", "copy", "to_float"))


def _operations(node: Node) -> tuple[float, float]:
    """The cost of a stage in mpmath: in arithmetic, and in slower functions."""
    entries = node.size + sum(operand.size for operand in node.operands)
    if isinstance(node.gate.definition, Smooth):
        is_plain = node.gate.name in _PLAIN_GATES or node.operands[-1].is_literal(2)
        return (3 * node.size + 3, 0) if is_plain else (3, 20 * node.size)
    if isinstance(node.gate.definition, Product):
        products = (
            node.size * node.operands[0].shape[-1] if node.gate.name == "matmul" else node.size
        )
        if node.gate.name == "einsum":
            shapes = [operand.shape for operand in node.operands]
            products = math.prod(einsum_sizes(shapes, node.options["subscripts"]).values())
        return 30 + 1.5 * entries + 0.15 * products, 0
    if node.gate.name in ("inv", "det", "logdet"):
        return 100 + 15 * node.operands[0].size * node.operands[0].shape[-1], 0
    return 15 + 1.5 * entries, 0


class Cost:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._arithmetic, self._functions = map(sum, zip(*map(_operations, nodes), strict=True))

    def __call__(self, bits: int) -> float:
        slower = 1 + (bits / 2000) ** 1.6, 1 + (bits / 500) ** 1.7
        return float(self._arithmetic * slower[0] + self._functions * slower[1])
