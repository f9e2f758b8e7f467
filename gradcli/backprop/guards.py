"""Keeps a branch that is not taken from spoiling the result.

A gate that could leave its domain, and that only some branches need, gets a harmless stand-in
for its operand wherever those branches are not taken. Its gradient there is zero.
"""

from collections.abc import Sequence
from functools import reduce

from gradcli.backprop.rewrite import Rewrite
from gradcli.gates import CONSTANT
from gradcli.gates.record import Slot
from gradcli.language.graph import Node, ancestors

Test = tuple[Node, bool]  # a condition, and how it must come out
Need = frozenset[frozenset[Test]]  # needed when all the tests of any one set hold

_ALWAYS: Need = frozenset([frozenset()])
# Past these sizes a need is widened, which is always right and only guards less.
_MOST_TESTS, _MOST_CASES, _DEEPEST_HOIST = 8, 8, 20
_BRANCHES = {("where", 1): True, ("where", 2): False, ("logical_and", 1): True}
_BRANCHES["logical_or", 1] = False


def _stand_ins(node: Node) -> tuple[float | None, ...]:
    if not node.operands:
        return ()
    last = node.operands[-1]
    if last.gate is CONSTANT and node.gate.name in ("divide", "power"):
        harmless = last.value != 0 if node.gate.name == "divide" else last.value in range(5)
        if harmless:
            return ()
    return node.gate.domain.safe if node.gate.domain else (0.0,) * node.gate.overflows


def _simplified(cases: set[frozenset[Test]]) -> Need:
    cases = cases | {
        case - {(condition, outcome)}
        for case in cases
        for condition, outcome in case
        if case - {(condition, outcome)} | {(condition, not outcome)} in cases
    }
    kept = frozenset(case for case in cases if not any(other < case for other in cases))
    return kept if len(kept) <= _MOST_CASES else frozenset([frozenset.intersection(*kept)])


def _is_within(condition: Node, stage: Node) -> bool:
    """Whether a condition speaks of single entries of a stage, and not of copies of them."""
    pairs = zip(condition.shape[::-1], stage.shape[::-1], strict=False)
    return len(condition.shape) <= len(stage.shape) and all(a in (1, b) for a, b in pairs)


def _needs(nodes: Sequence[Node]) -> dict[Node, Need]:
    needs = {nodes[-1]: _ALWAYS}
    for user in reversed(nodes):
        for position, operand in enumerate(user.operands):
            if needs.get(operand) == _ALWAYS:
                continue
            outcome = _BRANCHES.get((user.gate.name, position))
            cases = set(needs.get(operand, ()))
            for case in needs[user]:
                if outcome is not None:
                    case = (case if len(case) < _MOST_TESTS else frozenset()) | {
                        (user.operands[0], outcome)
                    }
                cases.add(frozenset(t for t in case if user.gate.elementwise or not t[0].shape))
            needs[operand] = _simplified(cases)
    return needs


class Guard(Rewrite):
    def __init__(self, nodes: Sequence[Node]) -> None:
        super().__init__()
        self._needs = _needs(nodes)
        self._order = {node: position for position, node in enumerate(nodes)}
        self._waiting: list[Node] = []

    def replacement(self, node: Node, operands: list[Node]) -> Node | None:
        stand_ins = _stand_ins(node)
        if self._needs[node] == _ALWAYS or all(value is None for value in stand_ins):
            return None
        self._waiting.append(node)
        ordered = sorted(sorted((self._order[c], o, c) for c, o in s) for s in self._needs[node])
        usable = [[t for t in case if node.gate.elementwise or not t[2].shape] for case in ordered]
        cases = [[(c, o) for _, o, c in case if self._compute_now(c)] for case in usable]
        self._waiting.pop()
        if not all(cases):
            return None
        add = self.graph.add
        for position, value in enumerate(stand_ins):
            if value is not None:
                taken, outcome = self._taken(cases, node, operands[position])
                choice = [operands[position], self._stand_in(node, operands[position], value)]
                operands[position] = add("where", taken, *choice[:: 1 if outcome else -1])
                operands[position].options = {"guard": node.operands[position].name}
        return add(node.gate.name, *operands)

    def _stand_in(self, node: Node, operand: Node, value: float) -> Node:
        if node.gate.elementwise:
            return self.graph.constant(value)
        size = Slot(0, operand.shape[-1])
        return self.graph.add("eye", self.graph.add("size", operand, axis=-1), shape=(size, size))

    def _compute_now(self, condition: Node) -> bool:
        """Bring a condition ahead of the stage that it guards, unless it depends on that stage."""
        ahead = [n for n in ancestors([condition], self.new.__contains__) if n not in self.new]
        if ahead and (set(ahead) & set(self._waiting) or len(self._waiting) > _DEEPEST_HOIST):
            return False
        for node in ahead:
            if node not in self.new:
                self.visit(node)
        return True

    def _taken(self, cases: list[list[Test]], stage: Node, operand: Node) -> Test:
        """Where the stage needs its operand."""
        add = self.graph.add
        condition, outcome = cases[0][0]
        if sum(map(len, cases)) == 1 and _is_within(condition, stage):
            return self.new[condition], outcome

        def all_of(case: list[Test]) -> Node:
            tests = [self.new[c] if o else add("logical_not", self.new[c]) for c, o in case]
            mask = reduce(lambda a, b: add("logical_and", a, b), tests)
            return mask if _is_within(mask, stage) else add("anywhere", mask, operand)

        return reduce(lambda a, b: add("logical_or", a, b), map(all_of, cases)), True


def has_branches(nodes: Sequence[Node]) -> bool:
    return any((node.gate.name, 1) in _BRANCHES for node in nodes)
