"""Applies idioms: faster ways to print a node, chosen once it is known what else is computed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from gradcli.graph.nodes import Node, ancestors
from gradcli.graph.patterns import Match, PatternTable, Rewriter
from gradcli.transform.derivation import Derivation

LARGE = 2000  # entries, from which a pass over an array costs more than a call to NumPy


class Speller(Rewriter):
    """An idiom's result is only printed. The references and the views never see it."""

    def __init__(self, derivation: Derivation, live: Sequence[Node], idioms: PatternTable) -> None:
        super().__init__(derivation.graph, PatternTable())
        self.derivation, self.sizes, self.live = derivation, derivation.sizes, set(live)
        self.users = defaultdict[Node, list[Node]](list)
        for node in live:
            for operand in node.operands:
                self.users[operand].append(node)
        self._idioms, self._forward = idioms, set(derivation.nodes)

    def is_opaque(self, node: Node) -> bool:
        """Looking inside a value that is computed anyway would do its work twice."""
        is_free = node.gate.moves or node.gate.name == "eye"
        is_elsewhere = node.sweep is not self.graph.sweep
        is_shared = (len(self.users[node]) > 1 or is_elsewhere) and not is_free
        return is_shared or self.derivation.build.is_opaque(node)

    def spelling(self, node: Node) -> Node | None:
        if not node.shape and not any(operand.shape for operand in node.operands):
            return None
        self.graph.wire, self.graph.sweep = node.wire, node.sweep
        found = self.replacement(node, self._idioms)
        self.graph.wire = self.graph.sweep = None
        if found is None or found is node:
            return None
        if node.wire is None and not self._move_forward(found):
            return None
        self.live.update(ancestors([found], self.live.__contains__))
        return self.spelling(found) or found

    def _move_forward(self, found: Node) -> bool:
        """What both passes need is computed in the first, unless it is a gradient."""
        parts = ancestors([found], self._forward.__contains__)
        kept = self.derivation.build.kept
        if any(part in kept or (part.sweep and part.sweep.is_reversed) for part in parts):
            return False
        for part in parts:
            part.wire = None
        return True


def speller(m: Match) -> Speller:
    assert isinstance(m.rewriter, Speller)
    return m.rewriter


def spelt(m: Match, code: str, *operands: Any) -> Node:
    """What matched, as a template over these operands. It must give an array of its own."""
    return m.rewriter.add("spelt", *operands, code=code, like=m.out.shape)
