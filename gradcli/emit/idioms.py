"""Faster ways to print a node, chosen once it is known what else the code computes."""

from collections import Counter
from collections.abc import Sequence
from string import ascii_lowercase

from gradcli.graph.nodes import Node
from gradcli.graph.patterns import Match, Pattern, Rewriter, Table
from gradcli.transform.derivation import Derivation


class Speller(Rewriter):
    """An idiom's result is only printed, so it may use gates that have no rules."""

    def __init__(self, derivation: Derivation, live: Sequence[Node]) -> None:
        super().__init__(derivation.graph, Table())
        self.derivation, self.sizes, self.live = derivation, derivation.sizes, set(live)
        self.uses = Counter(operand for node in live for operand in node.operands)

    def is_opaque(self, node: Node) -> bool:
        """Looking inside a value that is computed anyway would do its work twice."""
        is_shared = self.uses[node] > 1 and not node.gate.moves
        return is_shared or self.derivation.build.is_opaque(node)

    def spelling(self, node: Node) -> Node | None:
        self.graph.wire = node.wire
        found = self.replacement(node, IDIOMS)
        self.graph.wire = None
        return found


def _are_alike(m: Match) -> bool:
    sizes = m.rewriter.sizes  # type: ignore[attr-defined]
    return bool(sizes.same(m.a, m.b) and m.a.kind == m.b.kind == "real")


def _contraction(m: Match) -> Node:
    letters = ascii_lowercase[8 : 8 + len(m.a.shape)]
    return m.build("einsum(a, b, subscripts=s)", s=f"{letters},{letters}->{letters[:-1]}")


IDIOMS = Table(
    Pattern(
        "sum(a * b, axis=axis)",
        _contraction,
        lambda m: _are_alike(m) and m.a.size > 2000 and m.axis in (-1, len(m.a.shape) - 1),
    ),
)
