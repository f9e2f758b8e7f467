"""The circuit as a picture that stands alone."""

import textwrap
from collections.abc import Iterator
from html import escape
from math import ceil

from rich.cells import cell_len

from gradcli.views.circuit.layout import Band, Measure, PlacedPart, PlacedWire, lay_out
from gradcli.views.circuit.parts import COLOURS, LEGEND, Circuit, Part, Wire, clipped
from gradcli.views.words import printable

_WIDEST = 1280
_MARGIN = 24
_ROW = 19
_FONT, _LETTER = 14, 8.45  # a monospace font, so that widths are known without measuring it
_NOTE_FONT, _NOTE_LETTER = 12, 7.25
_GATE, _DOT, _BEND, _HOP, _ARROW = 17, 4, 8, 5, 7
_LONGEST = 32
_FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
# The picture brings its own paper, so it reads on any page; this only tones it down in the dark.
_DARK = """\
<style>@media (prefers-color-scheme: dark) {
  .paper { fill: #0d1117 } .ink { fill: #e6edf3 } .note { fill: #9ea7b3 }
  .value { fill: #56d364 } .gradient { fill: #ff8078 }
  .wires { stroke: #9ea7b3 } .gates { fill: #212a36; stroke: #e6edf3 }
}</style>"""


def _width(text: str) -> int:
    return ceil(cell_len(clipped(text, _LONGEST)) * _LETTER)


def _radius(part: Part) -> int:
    """Half its width: a gate is a circle, drawn out if its symbol is long."""
    if part.is_fork:
        return _DOT
    return _GATE if cell_len(part.symbol) <= 3 else _width(part.symbol) // 2 + 9


def _part_width(part: Part) -> int:
    return 2 * _radius(part) + (14 if part.is_fork else 0)


def _labels_width(wire: Wire) -> int:
    numbers = max(_width(wire.value), _width(wire.gradient), 44) + 24
    return max(numbers, _width(wire.name) + 48) if wire.source else numbers + _width(wire.name) + 16


def _text(x: float, y: float, text: str, kind: str, more: str = "") -> str:
    """`y` is the middle of the line."""
    slant = ' font-style="italic"' if kind == "gradient" else ""
    paint = f'class="{kind}" fill="{COLOURS[kind]}"{slant}{more}'
    return f'<text x="{x:g}" y="{y + 5:g}" {paint}>{escape(text)}</text>'


def _arrow(x: int, y: int, across: int, down: int) -> str:
    """A head with its tip at (x, y), which points across or down by 1 or -1."""
    back_x, back_y = x - _ARROW * across, y - _ARROW * down
    corners = (f"L{back_x + side * down} {back_y + side * across}" for side in (3.5, -3.5))
    return f'<path class="note" fill="{COLOURS["note"]}" d="M{x} {y}{"".join(corners)}Z"/>'


class _Picture:
    def __init__(self) -> None:
        self.wires: list[str] = []
        self.gates: list[str] = []
        self.marks: list[str] = []
        self._top = 0

    def add(self, band: Band, top: int) -> None:
        self._top = top
        inputs = [each.wire for each in band.wires if not each.wire.source]
        # The inputs' wires start level, as far as their numbers leave room.
        names = max((_width(wire.name) for wire in inputs), default=0)
        for placed in band.wires:
            self._wire(placed, band.width, names)
        for part in band.parts:
            self._part(part)

    def _y(self, row: int) -> int:
        return self._top + row * _ROW

    def _wire(self, placed: PlacedWire, band_width: int, names: int) -> None:
        wire, y, (left, right) = placed.wire, self._y(placed.row), placed.stretch
        name, half = clipped(wire.name, _LONGEST), _width(wire.name) // 2 + 4
        if wire.source:
            middle = (left + right) // 2
            path = f"{self._start(placed)}H{middle - half}M{middle + half} {y}"
            self.marks.append(_text(middle, y, name, "ink"))
            reach = 18
        else:
            start = min(names, right - _labels_width(wire) + _width(wire.name)) + 8
            middle, path, reach = (start + right) // 2, f"M{start} {y}", 12
            self.marks.append(_text(start - 8, y, name, "ink", ' text-anchor="end"'))
        self.marks.append(_text(middle, y - reach, wire.value, "value"))
        if wire.gradient:
            self.marks.append(_text(middle, y + reach, wire.gradient, "gradient"))
        self.wires.append(path + self._end(placed, band_width))

    def _dashes(self, x: int, y: int) -> None:
        self.wires.append("".join(f"M{x + step} {y}H{x + step + 2}" for step in (0, 5, 10)))

    def _start(self, placed: PlacedWire) -> str:
        source, y = placed.source, self._y(placed.row)
        if not source:
            self._dashes(-14, y)
            return f"M0 {y}"
        if source.row == placed.row:
            return f"M{source.x + _radius(source.part)} {y}"
        down = 1 if placed.row > source.row else -1
        path = f"M{source.x} {self._y(source.row)}"
        for row in source.crossings[::down]:
            if min(source.row, placed.row) < row < max(source.row, placed.row):
                path += f"V{self._y(row) - down * _HOP}"
                path += (
                    f"A{_HOP} {_HOP} 0 0 {int(down > 0)} {source.x} {self._y(row) + down * _HOP}"
                )
        return f"{path}V{y - down * _BEND}Q{source.x} {y} {source.x + _BEND} {y}"

    def _end(self, placed: PlacedWire, band_width: int) -> str:
        target, y = placed.target, self._y(placed.row)
        if not target and placed.wire.target:
            self._dashes(band_width - 10, y)
            return f"H{band_width - 12}"
        if target and target.part.is_fork:
            return f"H{target.x}"
        if not target or target.row == placed.row:
            tip = target.x - _radius(target.part) if target else band_width
            self.marks.append(_arrow(tip, y, 1, 0))
            return f"H{tip - _ARROW}"
        down = 1 if target.row > placed.row else -1
        tip = self._y(target.row) - down * _GATE
        self.marks.append(_arrow(target.x, tip, 0, down))
        bend = f"H{target.x - _BEND}Q{target.x} {y} {target.x} {y + down * _BEND}"
        return f"{bend}V{tip - down * _ARROW}"

    def _part(self, placed: PlacedPart) -> None:
        part, x, y, radius = placed.part, placed.x, self._y(placed.row), _radius(placed.part)
        if part.is_fork:
            paint = f'class="ink" fill="{COLOURS["ink"]}"'
            self.marks.append(f'<circle cx="{x}" cy="{y}" r="{radius}" {paint}/>')
            return
        box = f'x="{x - radius}" y="{y - _GATE}" width="{2 * radius}" height="{2 * _GATE}"'
        title = f"<title>{escape(part.statement)}</title>"
        self.gates.append(f'<rect {box} rx="{_GATE}">{title}</rect>')
        is_sign = cell_len(part.symbol) == 1
        size = {1: ' font-size="19"', 3: ' font-size="13"'}.get(cell_len(part.symbol), "")
        self.marks.append(_text(x, y + is_sign, clipped(part.symbol, _LONGEST), "ink", size))


def _caption(circuit: Circuit, top: int, width: int) -> Iterator[str]:
    small = f' font-size="{_NOTE_FONT}" text-anchor="start"'
    yield _text(0, top, f"→ {LEGEND[0]}", "value", small)
    yield _text(
        round(_NOTE_LETTER * (len(LEGEND[0]) + 5)), top, f"← {LEGEND[1]}", "gradient", small
    )
    for note in circuit.notes:
        # Room for the note's widest letters, which take two cells each.
        letters = int(width / _NOTE_LETTER * len(note) / cell_len(note))
        for line in textwrap.wrap(note, letters):
            yield _text(0, top := top + _ROW, line, "note", small)


def circuit_svg(circuit: Circuit, source: str) -> str:
    bands = lay_out(circuit, Measure(_part_width, _labels_width, end=16), _WIDEST)
    picture, top = _Picture(), _ROW
    width = max(320, *(band.width for band in bands))
    for band in bands:
        if band is not bands[0]:
            rule = f'y="{top - 5 * _ROW // 2}" width="{width}" height="1" opacity="0.25"'
            picture.marks.append(f'<rect class="note" fill="{COLOURS["note"]}" {rule}/>')
        picture.add(band, top)
        top += (band.last_row + 5) * _ROW
    top -= 2 * _ROW
    caption = list(_caption(circuit, top, width))
    width, height = width + 2 * _MARGIN, top + (len(caption) - 2) * _ROW + 2 * _MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img">',
        "<title>A circuit, with values going forward and gradients coming back</title>",
        f"<desc>{escape(printable(source))}</desc>",
        _DARK,
        f'<rect class="paper" width="{width}" height="{height}" rx="8" fill="#fff"/>',
        f'<g transform="translate({_MARGIN} {_MARGIN})" font-family="{_FONTS}" '
        f'font-size="{_FONT}" text-anchor="middle" stroke-width="1.4">',
        # As one path, so that wires are no darker where they run together.
        f'<path class="wires" fill="none" stroke="{COLOURS["note"]}" d="',
        *picture.wires,
        '"/>',
        f'<g class="gates" fill="{COLOURS["gate"]}" stroke="{COLOURS["ink"]}">',
        *picture.gates,
        "</g>",
        *picture.marks,
        *caption,
        "</g>",
        "</svg>",
    ]
    return "\n".join(lines) + "\n"
