"""Places a circuit in columns, and cuts one that is too wide into bands, like lines of music.

Columns of parts alternate with stretches that hold nothing but wires and their labels. Widths
are in the units of the view, and heights in rows of text.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from gradcli.views.circuit.parts import Circuit, Part, Wire
from gradcli.views.circuit.rows import bar, choose_rows

_MOST_LANES = 6  # a column with more forks than this may be cut in two


class Measure(NamedTuple):
    """The widths that a view needs."""

    part: Callable[[Part], int]
    labels: Callable[[Wire], int]
    end: int  # for the mark at the right end of a wire that leaves the band


class PlacedPart(NamedTuple):
    part: Part
    x: int  # of its centre
    row: int
    top: int  # the rows of its bar
    bottom: int
    crossings: Sequence[int]


class PlacedWire(NamedTuple):
    wire: Wire
    row: int
    source: PlacedPart | None  # None where it starts at the left edge
    target: PlacedPart | None  # None where it ends at the right edge
    stretch: tuple[int, int]  # where its labels go


class Band(NamedTuple):
    parts: list[PlacedPart]
    wires: list[PlacedWire]
    width: int
    last_row: int


def _columns(parts: Sequence[Part]) -> dict[Part, int]:
    """Each part as far right as it goes, counting from 1. Forks and gates never share a column."""
    depths: dict[Part | None, int] = {}
    for part in reversed(parts):
        depth = 1 + max(depths.get(wire.target, 0) for wire in part.outputs)
        depths[part] = depth + (depth % 2 != part.is_fork)
    used = sorted(set(depths.values()), reverse=True)
    numbers = {depth: number for number, depth in enumerate(used, 1)}
    return {part: numbers[depths[part]] for part in parts}


class _Draft:
    """Some parts in their columns, with every wire that touches them."""

    def __init__(self, parts: Sequence[Part], measure: Measure) -> None:
        self._measure = measure
        self._columns = _columns(parts)
        self._edge = max(self._columns.values()) + 1
        columns: dict[Part | None, int] = dict(self._columns.items())
        self._spans = {
            wire: (columns.get(wire.source, 0), columns.get(wire.target, self._edge))
            for part in parts
            for wire in (*part.inputs, *part.outputs)
        }

    def _stretches(self, lanes: dict[Part, int]) -> list[tuple[int, int]]:
        """Where the stretch that follows each column starts and ends."""
        parts, labels = [0] * self._edge, [0] * self._edge
        for part, column in self._columns.items():
            width = self._measure.part(part) * (1 + lanes.get(part, 0))
            parts[column] = max(parts[column], width)
        for wire, (column, _) in self._spans.items():
            labels[column] = max(labels[column], self._measure.labels(wire))
        stretches, x = [], 0
        for part_width, label_width in zip(parts, labels, strict=True):
            stretches.append((x + part_width, x := x + part_width + label_width))
        return stretches

    def most_width(self) -> int:
        """The width if no two forks can share a lane."""
        forks, lanes = defaultdict[int, int](int), {}
        for part, column in self._columns.items():
            if part.is_fork:
                lanes[part] = forks[column]
                forks[column] += 1
        return self._stretches(lanes)[-1][1] + self._measure.end

    def band(self) -> Band:
        rows = choose_rows(self._columns, self._spans)
        stretches = self._stretches(rows.lanes)
        parts: dict[Part | None, PlacedPart] = {}
        for part, column in self._columns.items():
            left, right = stretches[column - 1][1], stretches[column][0]
            if part.is_fork:
                left += rows.lanes[part] * self._measure.part(part)
                right = left + self._measure.part(part)
            row = rows.of[part.inputs[0] if part.is_fork else part.outputs[0]]
            crossings = rows.crossings.get(part, ())
            parts[part] = PlacedPart(part, (left + right) // 2, row, *bar(part, rows.of), crossings)
        wires = [
            PlacedWire(w, rows.of[w], parts.get(w.source), parts.get(w.target), stretches[start])
            for w, (start, _) in self._spans.items()
        ]
        width = stretches[-1][1] + self._measure.end
        return Band(list(parts.values()), wires, width, max(rows.of.values()))


def _pieces(circuit: Circuit) -> Iterable[list[Part]]:
    """The runs of parts between which a band may end."""
    columns = _columns(circuit.parts)
    for _, group in groupby(sorted(columns, key=columns.__getitem__), columns.__getitem__):
        parts = list(group)
        size = _MOST_LANES if parts[0].is_fork else len(parts)
        yield from (parts[start : start + size] for start in range(0, len(parts), size))


def _cut(pieces: Sequence[list[Part]], measure: Measure, room: int) -> list[list[Part]]:
    def fits(parts: list[Part]) -> bool:
        return _Draft(parts, measure).most_width() <= room

    bands: list[list[Part]] = []
    for piece, following in zip(pieces, [*pieces[1:], []], strict=True):
        # A fork is best seen with the gates that it feeds.
        together = piece + following if piece[0].is_fork else piece
        if bands and fits(bands[-1] + together):
            bands[-1] += piece
        else:
            bands.append(piece.copy())
    return bands


def lay_out(circuit: Circuit, measure: Measure, room: int) -> list[Band]:
    """As few bands as fit the room, and of much the same width."""
    pieces = list(_pieces(circuit))
    cuts = _cut(pieces, measure, room)
    if len(cuts) > 1:
        rooms = range(room // 2, room, max(room // 32, 1))
        least = bisect_left(rooms, True, key=lambda r: len(_cut(pieces, measure, r)) <= len(cuts))
        cuts = _cut(pieces, measure, rooms[least]) if least < len(rooms) else cuts
    return [_Draft(parts, measure).band() for parts in cuts]
