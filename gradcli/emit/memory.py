"""Decides which lines reuse a variable, which work in place, and which results need a copy."""

from collections.abc import Collection

from gradcli.emit.saved import Saved
from gradcli.emit.schedule import Schedule, home_of
from gradcli.gates import CONSTANT, INPUT
from gradcli.gates.definitions import Smooth
from gradcli.gates.looping import COUNTER, ENTER, LEAVE
from gradcli.graph.loops import end_of
from gradcli.graph.nodes import Node

_LARGE = 2**14  # entries, from which a new array costs more than the arithmetic in it


def _gives_floats(node: Node) -> bool:
    gate = node.gate
    is_function = isinstance(gate.definition, Smooth) and len(node.operands) == 1
    return gate.floats or (is_function and not gate.keeps_whole)


def _variable(node: Node) -> str | Node:
    """What the user calls a value, or the state that it is part of."""
    node = node if node.name else node.leave or node
    while not node.name and node.gate is LEAVE:
        node = node.operands[0]
    return node.name or node


class Memory:
    def __init__(self, schedule: Schedule, returned: Collection[Node], held: Collection[Node]):
        """`returned` get memory of their own. `held` are other values that must last."""
        self._schedule = schedule
        self._floats: dict[Node, bool] = {}
        self._bases: dict[Node, Node] = {}
        self.copied: set[Node] = set()
        self.previous: dict[Node, Node] = {}  # the value that a line's variable held before it
        self.in_place: set[Node] = set()
        self.saved = Saved(schedule)
        self.owned: set[Node] = set()  # states whose memory nothing else sees
        self.set_aside: set[Node] = set()  # states that are read after their variable has moved on
        lines = [*schedule.forward, *schedule.backward]
        self._states = [line for line in lines if line.gate is ENTER]
        self._find_bases(returned)
        self._last_read: dict[Node, Node] = {}
        self._last_touch: dict[Node, Node] = {}
        for line in lines:
            for read in self._reads(line):
                self._last_read[read] = self._last_touch[self._bases[read]] = line
        ends = [end_of(state) for state in self._states]
        for node in (*returned, *held, *self.saved.nodes, *ends):
            self._last_read.pop(node, None)
            self._last_touch.pop(self._bases.get(node, node), None)
        for state in self._states:
            if state not in self.owned:
                self._last_touch.pop(self._bases[state.operands[0]], None)
        for line in lines:
            (self._start if line.gate is ENTER else self._reuse)(line)
        self._join_states(lines)
        # The values that no variable holds once the code has run.
        changed = {self._bases[self.previous[line]] for line in self.in_place if line.shape}
        self.lost = {n for n in schedule.variables if n.sweep or self._bases[n] in changed}
        self.lost |= set(self.previous.values())

    def _reads(self, line: Node) -> list[Node]:
        """A loop's state keeps its shape, so asking for that does not hold on to a value."""
        if not self._states:
            return self._schedule.reads_of[line]
        reads = self._schedule.variables_read(line, home_of(line), shapes=False)
        return reads + [read for read in self._schedule.reads_of[line] if read.wire]

    def _find_bases(self, returned: Collection[Node]) -> None:
        for node in self._schedule.nodes if self._states else ():
            base = self._bases[node] = node if node.gate is LEAVE else self._base(node)
            is_part_of_state = base.gate is ENTER or (base.sweep and base.gate.name == "put")
            is_kept = node in self.saved.nodes or "serial" in node.options
            if is_kept and is_part_of_state and node.size < base.size:
                self.copied.add(node)
                self._bases[node] = node
        shared = {self._bases[node] for node in self.saved.nodes}
        shared |= {
            self._bases[end] for end in map(end_of, self._states) if self._bases[end] is not end
        }
        for state in reversed(self._states):
            if self._can_own(state, shared):
                self.owned.add(state)
        claimed = set[Node]()
        for node in self._schedule.nodes:
            self.is_float(node)
            base = self._bases[node] = node if node in self.copied else self._base(node)
            if node in returned and node.shape:
                if base.wire is None or base in claimed:
                    self.copied.add(node)
                    self._bases[node] = node
                claimed.add(self._bases[node])

    def _can_own(self, state: Node, shared: set[Node]) -> bool:
        end, initial = end_of(state), state.operands[0]
        if self._bases[end] is not end or state in shared or end in shared:
            return False
        if end.gate is LEAVE and end.operands[1] not in self.owned:
            return False
        if not state.shape:  # a number from elsewhere may be a 0-d array
            return initial.gate in (CONSTANT, ENTER, LEAVE)
        return bool(state.wire) or end.gate is LEAVE or end.gate.name == "put"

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
        if node.gate is LEAVE and node.operands[1] not in self.owned:
            return node.operands[1].operands[1]  # the counter, for memory that is not ours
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
            if self._is_spent(old, line) and old.gate is not INPUT:
                overwrites = self._may_overwrite(old, line)
                owner = schedule.kept.get(old)
                is_same = self._continues(line, old)
                saves = overwrites and (code.is_statement or line.size >= _LARGE)
                if (is_same and (owner or saves)) or (saves and line.wire and schedule.is_compact):
                    self.previous[line] = old
                    if overwrites:
                        self.in_place.add(line)
                    return

    def _is_spent(self, old: Node, line: Node) -> bool:
        is_beside = old.sweep is home_of(line) and (old.wire is None) == (line.wire is None)
        return is_beside and self._last_read.get(old) is line

    def _continues(self, line: Node, old: Node) -> bool:
        """Whether two values are one variable to a reader."""
        owner, own = self._schedule.kept.get(old), self._schedule.kept.get(line)
        if not owner:
            return old.name in ("", _variable(line))
        return owner is own or bool(line.sweep and own and _variable(owner) == _variable(own))

    def _start(self, state: Node) -> None:
        """A state takes over the variable of its initial value, if it can."""
        initial = state.operands[0]
        if self._is_spent(initial, state) and self._continues(state, initial):
            is_ours = state not in self.owned or self._may_overwrite(initial, state)
            if is_ours and self.is_float(initial) and (initial.gate is not INPUT or not state.wire):
                self.previous[state] = initial

    def _join_states(self, lines: list[Node]) -> None:
        """A state, its end and its value after the loop are one variable."""
        turns = {line: turn for turn, line in enumerate(lines)} if self._states else {}
        for state in reversed(self._states):
            assert state.leave
            first = self.previous[state.leave] = end_of(state)
            while (old := self.previous.get(first)) and old is not state:
                if old.gate is ENTER and old.sweep is state.sweep:
                    break
                first = old
            if old is state:
                continue
            for line in [first, *(line for line, old in self.previous.items() if old is state)]:
                self.previous.pop(line, None)
                self.in_place.discard(line)
            self.previous[first] = state
            readers = [turns[line] for line in lines if state in self._schedule.reads_of[line]]
            takes_two = first.gate.name == "put" and first.operands[0] is not state
            if state in self.saved.nodes or max(readers, default=-1) + takes_two > turns[first]:
                self.set_aside.add(state)

    def _is_plain_write(self, base: Node, line: Node) -> bool:
        """A framework changes entries in place only, and not from an array that overlaps them."""
        if line.gate is ENTER:
            return bool(line.shape)
        spelling = self._schedule.spelling(line)
        others = (self._bases.get(each) for each in spelling.operands[1:])
        return spelling.code.is_statement and base not in others

    def _may_overwrite(self, old: Node, line: Node) -> bool:
        base = self._bases[old]
        if self._schedule.operands and not self._is_plain_write(base, line):
            return False
        if self._schedule.library == "math":  # a caller's number may be a 0-d array
            shown = base if self._schedule.is_leaf(base) else self._schedule.spelling(base).shown
            return base is old or base.gate is CONSTANT or isinstance(shown.gate.definition, Smooth)
        if base.gate is CONSTANT:
            return True
        if base.gate is ENTER and base not in self.owned:
            return False
        if base.sweep is not home_of(line) or base.gate is COUNTER:
            return False
        if base.gate is INPUT or (base.wire is None) != (line.wire is None):
            return False
        if base is not old and old.gate.read_only:
            return False
        if self._last_touch.get(base) is not line:
            return False
        has_room = self.is_float(old) or line.kind != "real"
        return has_room and self._schedule.derivation.sizes.same(old, line)
