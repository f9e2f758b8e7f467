"""The lines of the two passes, with their loops."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gradcli.emit.memory import Memory
from gradcli.emit.naming import Names
from gradcli.emit.printer import Printer
from gradcli.emit.schedule import Schedule
from gradcli.gates.looping import COUNTER, ENTER, WRITTEN_FOR
from gradcli.graph.nodes import Node, Sweep

_INDENT = "    "


class Line(NamedTuple):
    node: Node
    target: str  # the variable that it sets or changes
    code: str
    number: int  # of the stage that it belongs to; 0 for none
    is_frame: bool = False  # it is part of a loop's frame, and needs no comment


class LineWriter:
    def __init__(
        self,
        schedule: Schedule,
        memory: Memory,
        names: Names,
        printer: Printer,
        number_of: Callable[[Node], int],
    ) -> None:
        self._schedule, self._memory, self._names = schedule, memory, names
        self._printer, self._number_of = printer, number_of
        saved = memory.saved
        self._stores = {sweep: self._store_name(sweep) for sweep in saved.by}
        items = schedule.held[None]
        self.forward = list(self._lines([each for each in items if not _is_backward(each)], ""))
        self.backward = list(self._lines([each for each in items if _is_backward(each)], ""))
        reads = {read for line in schedule.backward for read in schedule.reads_of[line]}
        reads |= set(saved.bounds)
        known = (*schedule.derivation.program.inputs, *schedule.forward)
        outer = (names.of[node] for node in known if node in reads and not node.sweep)
        # What the backward pass takes over from the forward pass.
        self.cached = list(dict.fromkeys([*outer, *self._stores.values()]))

    def _store_name(self, sweep: Sweep) -> str:
        others = list(self._memory.saved.by).index(sweep)
        return self._names.another(f"saved{others + 1}" if others else "saved", sweep)

    def _lines(self, items: Sequence[Node | Sweep], indent: str) -> Iterator[Line]:
        for item in items:
            if isinstance(item, Sweep):
                yield from self._loop(item, indent)
            elif item.gate is WRITTEN_FOR:
                yield Line(item, "", self._printer.spelt_out(item), 0, is_frame=True)
            elif item.gate is not ENTER and item.gate is not COUNTER:
                for code in self._printer.statements(item):
                    yield Line(item, self._names.of[item], indent + code, self._number_of(item))

    def _loop(self, sweep: Sweep, indent: str) -> Iterator[Line]:
        names, saved, inner = self._names, self._memory.saved, indent + _INDENT

        def frame(code: str) -> Line:
            return Line(sweep.counter, "", code, 0, is_frame=True)

        states = self._schedule.states(sweep)
        for state in states:
            yield from (frame(indent + code) for code in self._printer.statements(state))
        for each, store in self._stores.items():
            if each.chain[0] is sweep:
                yield frame(f"{store} = {'[]' if _is_listed(each) else '{}'}")
        with self._printer.within(sweep.parent):
            values = self._printer.spelt_out(sweep.counter)
        values = f"reversed({values})" if sweep.is_reversed else values
        yield frame(f"{indent}for {names.of[sweep.counter]} in {values}:")
        for source in saved.restored_in.get(sweep, ()):
            restored = ", ".join(map(names.restored, saved.by[source]))
            yield frame(f"{inner}{restored} = {self._stores[source]}[{self._key(sweep)}]")
        for state in states:
            if state in self._memory.set_aside:
                yield frame(f"{inner}{names.read(state)} = {names.of[state]}")
        yield from self._lines(self._schedule.held[sweep], inner)
        if sweep in saved.by:
            yield frame(inner + self._saving(sweep))

    def _saving(self, sweep: Sweep) -> str:
        nodes = self._memory.saved.by[sweep]
        values, store = ", ".join(map(self._names.read, nodes)), self._stores[sweep]
        if not _is_listed(sweep):
            return f"{store}[{self._key(sweep)}] = {values}"
        return f"{store}.append({values if len(nodes) == 1 else f'({values})'})"

    def _key(self, sweep: Sweep) -> str:
        return ", ".join(self._names.of[each.counter] for each in sweep.chain)


def _is_backward(item: Node | Sweep) -> bool:
    if isinstance(item, Sweep):
        return item is not item.counter.sweep or item.counter.wire is not None
    return item.wire is not None


def _is_listed(sweep: Sweep) -> bool:
    """Whether the rounds come in the order of a list's indices."""
    start, _, step = sweep.counter.operands
    return not sweep.parent and not sweep.is_reversed and start.is_literal(0) and step.is_literal(1)
