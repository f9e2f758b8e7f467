"""Gives each wire a row, so that wires are straight and few of them cross.

A wire is a horizontal line, and a part is a vertical bar that joins the rows of its wires. With
all but one branch of each fork cut, a circuit is a tree, and its subtrees stack without touching.
So the only crossings are where the bar of a fork reaches across other wires to a cut branch.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gradcli.views.circuit.parts import Part, Wire

PITCH = 4  # rows between wires: one for each of three labels, and a blank one
_CROSSING_COST = 12  # in rows of bar
_MOST_ROUNDS = 4


class Rows(NamedTuple):
    of: dict[Wire, int]
    lanes: dict[Part, int]  # forks in one column stand side by side where their bars would meet
    crossings: dict[Part, list[int]]  # the rows of the wires that each fork's bar passes over
    cost: int


class _Subtree(NamedTuple):
    """Rows count from that of the subtree's last wire."""

    rows: dict[Wire, int]
    top: dict[int, int]  # the first and last rows in use, by column
    bottom: dict[int, int]


def bar(part: Part, rows: Mapping[Wire, int]) -> tuple[int, int]:
    joined = [rows[wire] for wire in (*part.inputs, *part.outputs)]
    return min(joined), max(joined)


class _Tree:
    def __init__(self, columns: Mapping[Part, int], spans: Mapping[Wire, tuple[int, int]]) -> None:
        self._columns, self._spans = columns, spans
        self._forks = [part for part in columns if part.is_fork]
        # The wires into each part from the top down; under None, those that leave the drawing.
        self.order: dict[Part | None, list[Wire]] = {part: part.inputs for part in columns}
        self.order[None] = [wire for wire in spans if wire.target not in columns]
        self.kept = {part: part.outputs[0] for part in columns}  # the branch that is not cut

    def changes(self) -> Iterator[tuple[dict[Any, Any], Part | None, Any]]:
        """Other choices that would draw the same circuit."""
        for fork in self._forks:
            yield from ((self.kept, fork, branch) for branch in fork.outputs)
        for part in self.order:
            if part is None or part.commutes:
                for at in range(len(self.order[part]) - 1):
                    wires = self.order[part].copy()
                    wires[at : at + 2] = wires[at + 1], wires[at]
                    yield self.order, part, wires

    def rows(self) -> Rows:
        found = self._stacked(self.order[None]).rows
        first = min(found.values())
        rows = {wire: row - first for wire, row in found.items()}
        lanes = self._lanes(rows)
        crossings = {fork: self._crossed(fork, rows, lanes) for fork in self._forks}
        bars = sum(high - low for low, high in (bar(part, rows) for part in self._columns))
        cost = _CROSSING_COST * sum(map(len, crossings.values())) + bars + max(rows.values())
        return Rows(rows, lanes, crossings, cost)

    def _subtree(self, wire: Wire) -> _Subtree:
        is_kept = wire.source in self.kept and self.kept[wire.source] is wire
        tree = self._stacked(self.order[wire.source] if is_kept else [])
        tree.rows[wire] = 0
        start, end = self._spans[wire]
        for column in range(start, end + 1):
            tree.top.setdefault(column, 0)
            tree.bottom.setdefault(column, 0)
        return tree

    def _stacked(self, wires: Sequence[Wire]) -> _Subtree:
        """The wires' subtrees, each as close under the last as it goes, about their middle."""
        if len(wires) == 1:
            return self._subtree(wires[0])
        stack, shifts = _Subtree({}, {}, {}), []
        for tree in map(self._subtree, wires):
            shared = tree.top.keys() & stack.bottom.keys()
            shift = max((stack.bottom[c] + PITCH - tree.top[c] for c in shared), default=0)
            shifts.append(shift)
            stack.rows.update(_moved(tree.rows, shift))
            stack.top.update(_moved(tree.top, shift) | stack.top)
            stack.bottom.update(_moved(tree.bottom, shift))
        middle = (shifts[len(wires) // 2] + shifts[(len(wires) - 1) // 2]) // 2 if wires else 0
        return _Subtree(*(_moved(each, -middle) for each in stack))

    def _lanes(self, rows: Mapping[Wire, int]) -> dict[Part, int]:
        """Long bars stand on the left, where they miss the branches of short ones."""
        bars = {fork: bar(fork, rows) for fork in self._forks}
        lanes: dict[Part, int] = {}
        for fork in sorted(bars, key=lambda fork: bars[fork][0] - bars[fork][1]):
            low, high = bars[fork]
            lanes[fork] = max(
                (
                    lane + 1
                    for other, lane in lanes.items()
                    if self._columns[other] == self._columns[fork]
                    and bars[other][0] <= high
                    and low <= bars[other][1]
                ),
                default=0,
            )
        return lanes

    def _crossed(self, fork: Part, rows: Mapping[Wire, int], lanes: Mapping[Any, int]) -> list[int]:
        place, (low, high) = (self._columns[fork], lanes[fork]), bar(fork, rows)
        return sorted(
            rows[wire]
            for wire, (start, end) in self._spans.items()
            if low < rows[wire] < high
            and (start, lanes.get(wire.source, 0)) < place < (end, lanes.get(wire.target, 0))
        )


def _moved(rows: Mapping[Any, int], shift: int) -> dict[Any, int]:
    return {key: row + shift for key, row in rows.items()}


def choose_rows(columns: Mapping[Part, int], spans: Mapping[Wire, tuple[int, int]]) -> Rows:
    """`spans` gives the columns at which each wire starts and ends."""
    tree = _Tree(columns, spans)
    best = tree.rows()
    for _ in range(_MOST_ROUNDS if best.lanes else 0):  # without forks, nothing crosses
        before = best
        for choices, part, choice in tree.changes():
            choices[part], previous = choice, choices[part]
            if choice is not previous and (tried := tree.rows()).cost < best.cost:
                best = tried
            else:
                choices[part] = previous
        if best is before:
            break
    return best
