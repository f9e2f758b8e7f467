"""Keeps a branch that is not taken from spoiling the result.

A gate that could leave its domain, and that only some branches need, gets a harmless stand-in
for its operand wherever those branches are not taken. Its gradient there is zero.
"""

from collections.abc import Sequence
from functools import reduce

from gradcli.gates import CONSTANT
from gradcli.gates.definitions import Linear, Product
from gradcli.gates.looping import LEAVE
from gradcli.gates.record import Dim, Slot
from gradcli.gates.shapes import axes_of
from gradcli.graph.loops import sees
from gradcli.graph.nodes import Graph, Node, ancestors
from gradcli.transform.rewrite import Rewrite

Test = tuple[Node, bool]  # a condition, and how it must come out
Need = frozenset[frozenset[Test]]  # needed when all the tests of any one set hold

_ALWAYS: Need = frozenset([frozenset()])
# Past these sizes a need is widened, which is always right and only guards less.
_MOST_TESTS, _MOST_CASES, _DEEPEST_HOIST = 8, 8, 20


def _stand_ins(node: Node) -> tuple[float | None, ...]:
    domain = node.gate.domain
    if domain is None:
        return (0.0,) if node.gate.overflows else ()
    last = node.operands[-1]
    if node.gate.name in ("sqrt", "divide") and _is_size_or_root(last):
        return ()
    return () if last.gate is CONSTANT and domain.harmless(last.value) else domain.safe


def _is_size_or_root(node: Node) -> bool:
    """These are positive whatever the inputs, as is the scale of attention."""
    return (node.operands[0] if node.gate.name == "sqrt" else node).gate.name == "size"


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


def _carried_axes(stage: Node, position: int) -> dict[int, int]:
    """The operand's axis behind each axis of the result along which entries do not mix."""
    dims = [tuple(map(Dim, operand.shape)) for operand in stage.operands]
    own = dims[position]
    if "axis" in stage.options and not stage.gate.adds_axis:
        mixed = axes_of(stage.options["axis"], len(own)) if own else ()
    elif isinstance(stage.gate.definition, Linear | Product):
        mixed = ()
    else:
        mixed = (len(own) - 2, len(own) - 1)
    assert stage.gate.shape
    result = list(map(id, stage.gate.shape(dims, **stage.options)))
    carried = (axis for axis, dim in enumerate(own) if id(dim) in result and axis not in mixed)
    return {result.index(id(own[axis])) - len(result): axis for axis in carried}


def _carried(test: Test, stage: Node, position: int, graph: Graph) -> Test | None:
    """A test on the entries of a stage's result, as one on those of an operand."""
    mask, outcome = test
    if stage.gate.elementwise or not mask.shape:
        return test
    behind, rank = _carried_axes(stage, position), len(mask.shape)
    kept = [behind[axis] for axis in range(-rank, 0) if axis in behind]
    if not kept:
        return None
    if lost := tuple(axis + rank for axis in range(-rank, 0) if axis not in behind):
        mask = graph.add("any", mask if outcome else graph.add("logical_not", mask), axis=lost)
        outcome = True
    if kept != sorted(kept):
        mask = graph.add("transpose", mask, axes=tuple(map(kept.index, sorted(kept))))
    axes = range(min(kept), len(stage.operands[position].shape))
    if len(axes) > len(kept):
        mask = graph.add(
            "index", mask, index=tuple(slice(None) if i in kept else None for i in axes)
        )
    return mask, outcome


def _needs(nodes: Sequence[Node]) -> dict[Node, Need]:
    needs, masks = dict[Node, Need](), Graph()
    for user in reversed(nodes):
        needs.setdefault(user, _ALWAYS)
        for position, operand in enumerate(user.operands):
            if needs.get(operand) == _ALWAYS:
                continue
            outcome = user.gate.branches.get(position)
            cases = set(needs.get(operand, ()))
            for case in needs[user]:
                if outcome is not None:
                    case = (case if len(case) < _MOST_TESTS else frozenset()) | {
                        (user.operands[0], outcome)
                    }
                carried = (_carried(test, user, position, masks) for test in case)
                known = (test for test in carried if test and sees(operand.sweep, test[0]))
                cases.add(frozenset(() if user.gate is LEAVE else known))
            needs[operand] = _simplified(cases)
    return needs


class Guard(Rewrite):
    def __init__(self, nodes: Sequence[Node]) -> None:
        super().__init__()
        self._needs = _needs(nodes)
        self._positions = {node: position for position, node in enumerate(nodes)}
        self._waiting: list[Node] = []

    def _order(self, mask: Node) -> tuple[int, str]:
        """Sets have no order, and the same source must give the same code."""
        if mask in self._positions:
            return self._positions[mask], ""
        position, steps = self._order(mask.operands[0])
        return position, f"{steps} {mask.gate.name}{mask.options}"

    def replacement(self, node: Node, operands: list[Node]) -> Node | None:
        stand_ins = _stand_ins(node)
        if all(value is None for value in stand_ins) or self._needs.get(node, _ALWAYS) == _ALWAYS:
            return None
        self._waiting.append(node)
        ordered = sorted(sorted((self._order(c), o, c) for c, o in s) for s in self._needs[node])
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
        return add(node.gate.name, *operands, **node.options)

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
            return mask if _is_within(mask, stage) else self._anywhere(mask, operand)

        return reduce(lambda a, b: add("logical_or", a, b), map(all_of, cases)), True

    def _anywhere(self, mask: Node, operand: Node) -> Node:
        return self.graph.expand("copies(a, b) > 0", {"a": mask, "b": operand})


def has_branches(nodes: Sequence[Node]) -> bool:
    return any(node.gate.branches for node in nodes)
