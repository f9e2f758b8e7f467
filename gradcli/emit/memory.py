"""Decides which lines reuse a variable, which work in place, and which results need a copy."""

from collections.abc import Collection

from gradcli.emit.schedule import Schedule
from gradcli.gates import CONSTANT, INPUT
from gradcli.gates.definitions import Smooth
from gradcli.graph.nodes import Node

_LARGE = 2**14  # entries, from which a new array costs more than the arithmetic in it


def _gives_floats(node: Node) -> bool:
    gate = node.gate
    is_function = isinstance(gate.definition, Smooth) and len(node.operands) == 1
    return gate.floats or (is_function and not gate.keeps_whole)


class Memory:
    def __init__(self, schedule: Schedule, returned: Collection[Node], held: Collection[Node]):
        """`returned` get memory of their own. `held` are other values that must last."""
        self._schedule = schedule
        self._floats: dict[Node, bool] = {}
        self._bases: dict[Node, Node] = {}
        self.copied: set[Node] = set()
        self.previous: dict[Node, Node] = {}  # the value that a line's variable held before it
        self.in_place: set[Node] = set()
        claimed = set[Node]()
        for node in schedule.nodes:
            self.is_float(node)
            base = self._bases[node] = self._base(node)
            if node in returned and node.shape:
                if base.wire is None or base in claimed:
                    self.copied.add(node)
                    self._bases[node] = node
                claimed.add(self._bases[node])
        lines = [*schedule.forward, *schedule.backward]
        self._last_read = {read: line for line in lines for read in schedule.reads_of[line]}
        self._last_touch = {
            self._bases[read]: line for line in lines for read in schedule.reads_of[line]
        }
        for node in (*returned, *held):
            self._last_read.pop(node, None)
            self._last_touch.pop(self._bases.get(node, node), None)
        for line in lines:
            self._reuse(line)
        # The values that no variable holds once the code has run.
        changed = {self._bases[self.previous[line]] for line in self.in_place if line.shape}
        self.lost = {node for node in schedule.variables if self._bases[node] in changed}
        self.lost |= set(self.previous.values())

    def is_float(self, node: Node) -> bool:
        """Sizes and literals are whole numbers in Python, and so is arithmetic on those alone."""
        if node not in self._floats:
            if node.gate is CONSTANT:
                found = isinstance(node.value, float)
            elif node.kind != "real" or node.gate is INPUT:
                found = node.kind == "real"
            else:
                found = _gives_floats(node) or any(map(self.is_float, node.arguments))
            self._floats[node] = found
        return self._floats[node]

    def is_fresh(self, node: Node) -> bool:
        """Whether an expression gives an array that nothing else can see."""
        return self._bases[node] not in self._schedule.variables and node is self._bases[node]

    def _base(self, node: Node) -> Node:
        """The node whose memory this one may share."""
        if self._schedule.is_leaf(node):
            return node
        shown, use, _, operands, _ = self._schedule.spelling(node)
        return self._bases[operands[0]] if shown.gate.is_view(use) else node

    def _reuse(self, line: Node) -> None:
        schedule = self._schedule
        if schedule.is_leaf(line):
            return
        shown, _use, code, operands, _ = schedule.spelling(line)
        if not shown.gate.update:
            return
        for old in operands[: 2 if shown.gate.commutes else 1]:
            is_free = self._last_read.get(old) is line and old.gate is not INPUT
            if is_free and (old.wire is None) == (line.wire is None):
                overwrites = self._may_overwrite(old, line)
                owner = schedule.kept.get(old)
                is_same = owner is schedule.kept.get(line) if owner else old.name in ("", line.name)
                saves = overwrites and (code.is_statement or line.size >= _LARGE)
                if (is_same and (owner or saves)) or (saves and line.wire and schedule.is_compact):
                    self.previous[line] = old
                    if overwrites:
                        self.in_place.add(line)
                    return

    def _may_overwrite(self, old: Node, line: Node) -> bool:
        base = self._bases[old]
        if self._schedule.library == "math":  # a caller's number may be a 0-d array
            shown = base if self._schedule.is_leaf(base) else self._schedule.spelling(base).shown
            return base is old or base.gate is CONSTANT or isinstance(shown.gate.definition, Smooth)
        if base.gate is CONSTANT:
            return True
        if base.gate is INPUT or (base.wire is None) != (line.wire is None):
            return False
        if base is not old and old.gate.read_only:
            return False
        if self._last_touch.get(base) is not line:
            return False
        has_room = self.is_float(old) or line.kind != "real"
        return has_room and self._schedule.derivation.sizes.same(old, line)
