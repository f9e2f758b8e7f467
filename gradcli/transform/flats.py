"""Finds the infinite slopes that a flat stretch may cancel, as in sqrt(max(0, x)) at -1.

The chain rule gives 0 * inf there, so such a stage takes its infinite slope as 0.
"""

from collections.abc import Collection, Sequence

import numpy as np

from gradcli.gates import CONSTANT
from gradcli.gates.record import Sign
from gradcli.graph.nodes import Node, evaluate
from gradcli.transform.rewrite import Rewrite


def _is_steep(node: Node) -> bool:
    if node.gate.name == "power" and (exponent := node.operands[1]).fixed:
        return not exponent.shape and 0 < evaluate(exponent) < 1
    return bool(node.gate.steep)


def _is_flat(node: Node) -> bool:
    is_guard = "guard" in node.options
    return (node.gate.flat and not is_guard) or node.kind == "mask"


def _sign(node: Node, signs: dict[Node, Sign]) -> Sign:
    gate, operands = node.gate, node.operands
    if gate is CONSTANT:
        return Sign(int(np.sign(node.value)) + 1)
    is_product_with_itself = gate.name == "multiply" and operands[0] is operands[1]
    if is_product_with_itself or (gate.name == "power" and operands[1].is_literal(2)):
        return Sign.NOT_NEGATIVE
    return gate.sign([signs[operand] for operand in operands]) if callable(gate.sign) else gate.sign


def beside_flats(nodes: Sequence[Node]) -> set[Node]:
    steep = [node for node in nodes if not node.fixed and _is_steep(node)]
    if not steep:
        return set()
    after, before, signs = set[Node](), set[Node](), dict[Node, Sign]()
    for node in nodes:
        signs[node] = _sign(node, signs)
        if _is_flat(node) or not after.isdisjoint(node.operands):
            after.add(node)
    for node in reversed(nodes):
        is_masked = any(operand.kind == "mask" for operand in node.operands)
        if node in before or ((_is_flat(node) or is_masked) and node.gate.name != "where"):
            before.update(node.operands if node.kind == "real" else ())

    def is_beside(node: Node) -> bool:
        sign = signs[node.operands[0]] if node.gate.steep == "at zero" else Sign.ANY
        # A sum of squares is flat where it is 0, as on the diagonal of a table of distances.
        may_be_flat = sign is Sign.NOT_NEGATIVE and bool(node.shape)
        return sign is not Sign.POSITIVE and (node in after or node in before or may_be_flat)

    return set(filter(is_beside, steep))


class Flatten(Rewrite):
    def __init__(self, stages: Collection[Node]) -> None:
        super().__init__()
        self._stages = stages

    def replacement(self, node: Node, operands: list[Node]) -> Node | None:
        return (
            self.graph.add(node.gate.name, *operands, flat=True) if node in self._stages else None
        )
