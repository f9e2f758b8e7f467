"""A loop whose rounds are alike, as a loop in the graph.

The body is read on trial until all that it changes is known and carried from round to round.
Whatever cannot be carried becomes unusable, so that only a source which uses it is read again.
"""

from collections import Counter
from typing import TYPE_CHECKING, Any

from gradcli.graph.loops import carry, close_loop, open_loop
from gradcli.graph.nodes import Node
from gradcli.read.python.attempts import CannotRoll
from gradcli.read.python.carried import (
    Growing,
    Reads,
    Rebound,
    cell_like,
    cells_of,
    memories_of,
    traits_of,
)
from gradcli.read.python.counting import Counted, plus
from gradcli.read.python.memory import Cell, Storage, unusable
from gradcli.read.python.round_checks import (
    counters_behind,
    grows_unseen,
    in_first_round,
    sizes_before,
)
from gradcli.read.python.statements import For, names_set
from gradcli.read.python.states import is_unchanged
from gradcli.read.python.values import Items

if TYPE_CHECKING:
    from gradcli.read.python.statement_walker import StatementWalker

_TRIALS = 8


class Rolling:
    def __init__(self, walker: "StatementWalker", loop: For, counted: Counted) -> None:
        self.walker, self.loop, self.counted = walker, loop, counted
        self.ops, self.heap, self.graph = walker.ops, walker.heap, walker.ops.graph
        self.scope, self.plan = walker.names.scope, walker.loops.plan
        self.before = walker.states.take(self.scope)
        self.bindings: dict[tuple[int, Any], Rebound] = {}
        self.arrays: dict[Storage, Node] = {}  # changed in place, each with its state
        self.lists: dict[int, Growing] = {}
        self.reads = Reads()
        self._shapes: dict[Node, tuple[Any, ...]] = {}  # of ends, in sizes from before the loop
        self._grown: list[Node] = []

    def require(self, condition: object) -> None:
        if not condition:
            raise CannotRoll(self.loop.place)

    def run(self) -> None:
        ops, states = self.ops, self.walker.states
        history, outer = self.walker.names.declarations.history, self.graph.sweep
        known, frozen, held, draws = len(history), len(ops.frozen), {**ops.fixed_sizes}, ops.draws
        states.open.append(self.before)
        for _ in range(_TRIALS):
            self._read_body()
            del history[known:]
            self.require(ops.draws == draws)
            for node, _place in ops.frozen[frozen:]:
                self.require(self.counter not in counters_behind(node))
            self.before = states.completed(self.before, self.scope)
            if not self._finds_more():
                break
            self._note_shapes()
            self.graph.sweep, ops.fixed_sizes = outer, held.copy()
            del ops.frozen[frozen:]
            states.restore(self.before, self.scope)
        else:
            self.require(False)
        states.open.pop()
        self._hold_outside(frozen)
        self._close()

    def _read_body(self) -> None:
        walker, counted, ops = self.walker, self.counted, self.ops
        self.graph.place = self.loop.place
        self.counter = open_loop(self.graph, counted.start, counted.stop, ops.node(counted.step))
        self._grown, self.reads = [], Reads()
        for memory in self.arrays:
            memory.node = self.arrays[memory] = carry(self.graph, self.heap.as_floats(memory.node))
        for binding in self.bindings.values():
            binding.holder[binding.key] = binding.entered = self._entered(binding)
        for growing in self.lists.values():
            # An entry at the end tells `append` from `insert(0, ...)`.
            last = self._entered(growing.last) if growing.last else self._unusable(growing.name)
            growing.items[-1:] = [last]
            if growing.last:
                growing.last.entered = last
        self._at_start = walker.states.take(self.scope)
        walker._bind(self.loop.target, counted.entry(self.counter))
        walker.branches.land("continue", lambda: walker.execute(self.loop.body))
        self.graph.place = self.loop.place

    def _entered(self, binding: Rebound) -> Any:
        if not binding.is_carried:
            return self._unusable(binding.key)
        return self._carried(binding.initial, binding.end)

    def _carried(self, initial: Any, end: Any) -> Any:
        if type(end) is tuple:
            return tuple(map(self._carried, initial, end))
        node = self.heap.read(initial)
        grows = node.shape != end.node.shape
        if grows:
            zeros = self.ops.apply("zeros", shape=self._shapes[end.node])
            node = zeros if node.is_literal(0) else self.ops.apply("add", node, zeros)
        state = carry(self.graph, node)
        self._grown += [state] if grows else []
        return cell_like(end, state)

    def _unusable(self, key: Any) -> Cell:
        reason = f"{key} cannot be carried through the loop on line {self.loop.place.line}"
        self.plan.left_behind[reason] = self.loop.place
        return unusable(self.ops, reason)

    def _finds_more(self) -> bool:
        """Whether the trial changed anything that it did not carry, or not as it was carried."""
        found = len(self.arrays), len(self.bindings), len(self.lists)
        is_amended = False
        for memory, node in self.before.arrays.items():
            if memory.node is not node and memory not in self.arrays:
                self.require(node.kind == "real" and not memory.is_whole)
                self.arrays[memory] = node
        self._note_changes(self.scope.names, self.before.variables)
        for container, contents in self.before.containers.values():
            if isinstance(container, Items) and id(container) in self.lists:
                is_amended |= self._check_growth(self.lists[id(container)])
            elif isinstance(container, Items) and len(container) == len(contents) + 1:
                self._note_growth(container, list(contents))
            elif not is_unchanged(container, contents):
                self.require(len(container) == len(contents))
                self.require(isinstance(container, list) or list(container) == list(contents))
                self._note_changes(container, contents)
        for binding in self.bindings.values():
            end, binding.end = binding.end, binding.holder[binding.key]
            if binding.is_carried and not self._can_carry(binding.initial, binding.end):
                binding.is_carried, is_amended = False, True
            is_amended |= binding.is_carried and traits_of(end) != traits_of(binding.end)
        return is_amended or found != (len(self.arrays), len(self.bindings), len(self.lists))

    def _note_changes(self, holder: Any, contents: Any) -> None:
        for key in contents if isinstance(contents, dict) else range(len(contents)):
            if holder[key] is not contents[key] and (id(holder), key) not in self.bindings:
                self.bindings[id(holder), key] = Rebound(holder, key, contents[key], holder[key])

    def _note_growth(self, items: Items, initial: list[Any]) -> None:
        """Only a list that one variable holds can be swapped for an array afterwards."""
        names = [name for name, value in self.before.variables.items() if value is items]
        self.require(names and self.before.holders[id(items)] == 1)
        helpers = self.walker.calling[-1:]
        self.require(all(names[0] not in helper.parameters for helper in helpers))
        growing = self.lists[id(items)] = Growing(names[0], items, initial, appended=items[-1])
        if initial and self.reads.last[id(items)]:
            growing.last = Rebound(items, names[0], initial[-1], items[-1])
            self.require(self._can_carry(initial[-1], items[-1]))

    def _check_growth(self, growing: Growing) -> bool:
        items, reads = growing.items, self.reads
        self.require(reads.whole[id(items)] - reads.last[id(items)] == 1)
        self.require(is_unchanged(items[:-1], self._at_start.containers[id(items)][1]))
        self.require(self.scope.names[growing.name] is items)
        earlier, growing.appended = growing.appended, items[-1]
        if growing.last:
            growing.last.end = items[-1]
            self.require(self._can_carry(growing.last.initial, items[-1]))
        return traits_of(earlier) != traits_of(items[-1])

    def _can_carry(self, initial: Any, end: Any) -> bool:
        if type(initial) is tuple and type(end) is tuple and len(initial) == len(end):
            return all(map(self._can_carry, initial, end))
        if not (self._is_plain(initial) and self._is_plain(end)) or end.is_whole:
            return False
        return not initial.node.shape or initial.node.shape == end.node.shape

    def _is_plain(self, value: Any) -> bool:
        """Whether a value is numbers alone, which no later round changes in place."""
        if not isinstance(value, Cell) or value.memory.refusal or value.is_list:
            return False
        return value.node.kind != "mask" and self.arrays.keys().isdisjoint(memories_of(value))

    def _carried_bindings(self) -> list[Rebound]:
        lasts = [growing.last for growing in self.lists.values() if growing.last]
        return [binding for binding in [*self.bindings.values(), *lasts] if binding.is_carried]

    def _note_shapes(self) -> None:
        for binding in self._carried_bindings():
            for initial, end in zip(cells_of(binding.initial), cells_of(binding.end), strict=True):
                if initial.node.shape != end.node.shape:
                    self._shapes[end.node] = self._shape_of(end.node, {})

    def _shape_of(self, node: Node, ends: dict[Node, Node]) -> tuple[Any, ...]:
        twin = next((state for state, end in ends.items() if node in (end, state)), node)
        shape = sizes_before(self.graph, twin, self.counter)
        self.require(shape is not None)
        return shape or ()

    def _hold_outside(self, known: int) -> None:
        """Emitted code checks a size that the body relies on before the loop."""
        ops = self.ops
        for at, (node, place) in enumerate(ops.frozen[known:], known):
            if node.sweep is self.counter.sweep:
                twin = in_first_round(self.graph, node, self.counter)
                self.require(twin)
                ops.frozen[at] = (twin or node, place)
                if node in ops.fixed_sizes:
                    ops.fixed_sizes[twin or node] = ops.fixed_sizes[node]
        ops.fixed_sizes = {
            node: value
            for node, value in ops.fixed_sizes.items()
            if node.sweep is not self.counter.sweep
        }

    def _close(self) -> None:
        walker, bindings = self.walker, self._carried_bindings()
        self._refuse_shared(bindings)
        ends = {state: memory.node for memory, state in self.arrays.items()}
        states: dict[Cell, Node] = {}
        for binding in bindings:
            for entered, end in zip(cells_of(binding.entered), cells_of(binding.end), strict=True):
                states[entered] = entered.memory.first
                ends[entered.memory.first] = self.heap.read(end)
        kept = self._kept_variables(ends)
        stacks = {key: self._stack(growing, ends) for key, growing in self.lists.items()}
        self.require(all(grows_unseen(state, ends.values()) for state in self._grown))
        finals = close_loop(self.graph, ends)
        for memory, state in self.arrays.items():
            memory.node = finals[state]
            walker.current.changed(Cell(memory))

        def final(entered: Any, end: Any) -> Any:
            if type(end) is tuple:
                return tuple(map(final, entered, end))
            return self._after(end, finals[states[entered]])

        for binding in self.bindings.values():
            value = (
                final(binding.entered, binding.end)
                if binding.is_carried
                else self._unusable(binding.key)
            )
            binding.holder[binding.key] = value
        for name, value in [*self.scope.names.items()]:
            if name in kept:
                value = self._after(value, finals[kept[name]])
            elif stack := stacks.get(id(value)):
                entries = [*self.lists[id(value)].initial, value[-1]]
                value = cell_like(value[-1], finals[stack])
                self.heap.doubtful(value, entries)
                value.is_list = value.is_array = True
            elif self._is_own(name) or id(value) in stacks:
                value = self._unusable(name)
            if value is not self.before.variables.get(name, value) or self._is_own(name):
                walker.merge_name(name, value)

    def _is_own(self, name: str) -> bool:
        """Whether the body sets a variable and takes no value for it from the round before."""
        binding = self.bindings.get((id(self.scope.names), name))
        if binding:
            return not binding.is_carried
        return name not in self.before.variables and name in names_set([self.loop])

    def _after(self, end: Cell, node: Node) -> Cell:
        cell = cell_like(end, node)
        return self.heap.doubtful(cell, [end])

    def _kept_variables(self, ends: dict[Node, Node]) -> dict[str, Node]:
        """A state for each variable that starts in the body, to be read after the loop."""
        kept = {}
        for name, value in self.scope.names.items() if self.loop.place in self.plan.keeping else ():
            if self._is_own(name) and self._is_plain(value) and not value.is_whole:
                node = self.heap.read(value)
                shape = self._shape_of(node, ends)
                start = self.ops.apply("zeros", shape=shape) if shape else self.ops.node(0)
                kept[name] = carry(self.graph, start)
                ends[kept[name]] = node
        return kept

    def _stack(self, growing: Growing, ends: dict[Node, Node]) -> Node | None:
        """A state that has a row for each entry of the list, if they are like arrays."""
        ops, entries = self.ops, [*growing.initial, growing.appended]
        if not all(map(self._is_plain, entries)) or growing.appended.is_whole:
            return None
        *earlier, appended = map(self.heap.read, entries)
        self.require(all(node.shape == appended.shape for node in earlier))
        length = plus(ops, self.counted.count(ops), len(earlier))
        rows = ops.apply("zeros", shape=(length, *self._shape_of(appended, ends)))
        for at, node in enumerate(earlier):
            rows = self.heap.put(rows, (at,), node)
        state = carry(self.graph, rows)
        position = plus(ops, self.counted.position(ops, self.counter), len(earlier))
        ends[state] = self.heap.put(state, (position,), appended)
        ends[state].name = growing.name
        return state

    def _refuse_shared(self, bindings: list[Rebound]) -> None:
        """A carried value may change in place only if nothing else could see that."""
        ends = [cell for binding in bindings for cell in cells_of(binding.end)]
        ends += cells_of(tuple(growing.appended for growing in self.lists.values()))
        sharers = Counter(memory for cell in ends for memory in memories_of(cell))
        for binding in bindings:
            for initial, entered, end in zip(
                *map(cells_of, (binding.initial, binding.entered, binding.end)), strict=True
            ):
                if entered.memory.node is not entered.memory.first:
                    self.require(not initial.is_mutable)
                    self.require(sharers[entered.memory] <= (entered.memory is end.memory))
                    for memory in memories_of(end):
                        self.require(sharers[memory] == 1 and memory not in self.before.arrays)
