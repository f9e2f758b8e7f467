"""Makes one gate of each sigmoid, softmax and logarithm of those, however it is spelt."""

from gradcli.graph.nodes import Node
from gradcli.graph.patterns import PatternTable, Rewriter
from gradcli.transform.patterns import FUSING, SIGNS
from gradcli.transform.rewrite import Rewrite

_IN_RESULTS = PatternTable(*FUSING.patterns, *SIGNS.patterns)
TRIGGERS = frozenset(
    ("exp", "log", "log1p", "softmax", "log_softmax", "logsumexp", "log_sigmoid", "norm", "abs")
)


class Fuser(Rewrite):
    def __init__(self) -> None:
        super().__init__()
        self._rewriter = Rewriter(self.graph, _IN_RESULTS)
        # Minus signs that patterns made. Each moves outward until it meets one of the user's.
        self._loose: set[Node] = set()

    def replacement(self, node: Node, operands: list[Node]) -> Node | None:
        if node.kind != "real" or node.fixed:
            return None
        typed = self.graph.add(node.gate.name, *operands, **node.options)
        table = FUSING if self._loose.isdisjoint(operands) else _IN_RESULTS
        fused = self._rewriter.replacement(typed, table)
        if fused and fused.gate.name == "negative":
            self._loose.add(fused)
        return fused
