"""Finds the infinite slopes that a flat stretch may cancel, as in sqrt(max(0, x)) at -1.

The chain rule gives 0 * inf there, so such a stage takes its infinite slope as 0.
"""

from collections.abc import Collection, Sequence

import numpy as np

from gradcli.gates import CONSTANT
from gradcli.graph.nodes import Node, evaluate
from gradcli.transform.rewrite import Rewrite

_STEEP = ("sqrt", "cbrt", "asin", "acos", "acosh", "power")
_FLAT = ("maximum", "minimum", "amax", "amin", "relu", "where", "sign", "put")
_NEVER_NEGATIVE = ("abs", "relu", "var", "std", "norm", "hypot", "sqrt")
_ALWAYS_POSITIVE = ("exp", "cosh", "sigmoid", "softplus")


def _is_steep(node: Node) -> bool:
    if node.gate.name == "power" and (exponent := node.operands[1]).fixed:
        return not exponent.shape and 0 < evaluate(exponent) < 1
    return node.gate.name in _STEEP


def _is_flat(node: Node) -> bool:
    is_guard = "guard" in node.options
    return (node.gate.name in _FLAT and not is_guard) or node.kind == "mask"


def _sign(node: Node, signs: dict[Node, int]) -> int:
    """1 for a value that is surely positive, 0 for one that is never negative, or else -1."""
    name, own = node.gate.name, [signs[operand] for operand in node.operands]
    if node.gate is CONSTANT:
        return int(np.sign(node.value))
    if name in _ALWAYS_POSITIVE or name == "size":
        return 1
    if name in ("sum", "mean", "divide") or (name == "multiply" and len(set(node.operands)) > 1):
        return min(own)
    if name == "maximum" or (name == "add" and min(own) >= 0):
        return max(own)
    is_square = name == "multiply" or (name == "power" and node.operands[1].is_literal(2))
    return 0 if is_square or name in _NEVER_NEGATIVE else -1


def beside_flats(nodes: Sequence[Node]) -> set[Node]:
    steep = [node for node in nodes if not node.fixed and _is_steep(node)]
    if not steep:
        return set()
    after, before, signs = set[Node](), set[Node](), dict[Node, int]()
    for node in nodes:
        signs[node] = _sign(node, signs)
        if _is_flat(node) or not after.isdisjoint(node.operands):
            after.add(node)
    for node in reversed(nodes):
        is_masked = any(operand.kind == "mask" for operand in node.operands)
        if node in before or ((_is_flat(node) or is_masked) and node.gate.name != "where"):
            before.update(node.operands if node.kind == "real" else ())

    def is_beside(node: Node) -> bool:
        sign = signs[node.operands[0]] if node.gate.name in ("sqrt", "cbrt", "power") else -1
        # A sum of squares is flat where it is 0, as on the diagonal of a table of distances.
        return sign < 1 and (node in after or node in before or (sign == 0 and bool(node.shape)))

    return set(filter(is_beside, steep))


class Flatten(Rewrite):
    def __init__(self, stages: Collection[Node]) -> None:
        super().__init__()
        self._stages = stages

    def replacement(self, node: Node, operands: list[Node]) -> Node | None:
        return (
            self.graph.add(node.gate.name, *operands, flat=True) if node in self._stages else None
        )
