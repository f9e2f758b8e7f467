"""The circuit in a terminal."""

from collections import defaultdict
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from gradcli.core.errors import GradError
from gradcli.core.report import GradReport
from gradcli.views.circuit.layout import Band, Measure, PlacedPart, PlacedWire, lay_out
from gradcli.views.circuit.parts import (
    LEGEND,
    LONGEST_SYMBOL,
    Circuit,
    Part,
    Wire,
    circuit_of,
    clipped,
)
from gradcli.views.console import GRADIENT, STATUS_STYLES, VALUE
from gradcli.views.grad.shown import closing_line

_NARROWEST = 40
_WIRE = "dim"
_ASCII = str.maketrans("─│╮╯╭╰┤├●▶┄×−·σ…≥≤≠", "-|++++++o>~x-.s~><#")


class _Canvas:
    def __init__(self, longest: int) -> None:
        self._longest = longest
        self._cells: dict[int, dict[int, tuple[str, str]]] = defaultdict(dict)

    def write(self, row: int, x: int, text: str, style: str) -> None:
        # A letter may be two cells wide, or none: the first cell holds all, and the rest nothing.
        for offset in range(cell_len(text)):
            self._cells[row][x + offset] = ("" if offset else text, style)

    def line(self, placed: PlacedWire, width: int) -> None:
        wire, row, source, target, (left, right) = placed
        start = source.x if source else 0 if wire.source else (left + right) // 2
        for x in range(start, target.x if target else width):
            self.write(row, x, "─", _WIRE)
        if wire.source and not source:
            self.write(row, 0, "┄", _WIRE)
        if not target:
            self.write(row, width - 1, "┄" if wire.target else "▶", _WIRE)

    def labels(self, placed: PlacedWire) -> None:
        value, name, gradient = _labels(placed.wire, self._longest)
        for offset, text, style in ((-1, value, VALUE), (0, name, ""), (1, gradient, GRADIENT)):
            if text:
                x = (sum(placed.stretch) - cell_len(text)) // 2
                self.write(placed.row + offset, x - 1, f" {text} ", style)

    def part(self, placed: PlacedPart, joined: list[int]) -> None:
        top, between, bottom = "╭├╰" if placed.part.is_fork else "╮┤╯"
        for row in range(placed.top, placed.bottom + 1):
            joint = {placed.top: top, placed.bottom: bottom}.get(row, between)
            if row not in placed.crossings:
                self.write(row, placed.x, joint if row in joined else "│", _WIRE)
        body = _body(placed.part)
        style = f"bold {GRADIENT}" if placed.part.is_fork else "bold"
        self.write(placed.row, placed.x - cell_len(body) // 2, body, style)

    def lines(self) -> Iterator[Text]:
        for row in range(min(self._cells), max(self._cells) + 1):
            cells = self._cells[row]
            line = Text.assemble(*(cells.get(x, " ") for x in range(max(cells, default=-1) + 1)))
            line.rstrip()
            yield line


def _body(part: Part) -> str:
    return "●" if part.is_fork else f"({clipped(part.symbol, LONGEST_SYMBOL)})"


def _labels(wire: Wire, longest: int) -> list[str]:
    return [wire.value, clipped(wire.name, longest), wire.gradient]


def _longest_name(width: int) -> int:
    """One gate must fit between two stretches of labels."""
    return (max(width, _NARROWEST) - LONGEST_SYMBOL - 3) // 2 - 3


def text_bands(circuit: Circuit, width: int) -> list[Band]:
    def labels(wire: Wire) -> int:
        value, name, gradient = map(cell_len, _labels(wire, _longest_name(width)))
        return max(value + 2, min(name + 4, _longest_name(width) + 3), gradient + 2)

    measure = Measure(lambda part: max(cell_len(_body(part)), 2), labels, end=1)
    return lay_out(circuit, measure, width)


def _band_lines(band: Band, width: int) -> Iterator[Text]:
    canvas = _Canvas(_longest_name(width))
    for wire in band.wires:
        canvas.line(wire, band.width)
        canvas.labels(wire)
    for part in band.parts:
        canvas.part(part, [w.row for w in band.wires if part in (w.source, w.target)])
    return canvas.lines()


class _Drawing:
    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit

    def _lines(self, width: int) -> Iterator[Text]:
        bands = text_bands(self._circuit, width)
        if any(band.width > width for band in bands):
            raise GradError(
                f"{width} columns are too few for this circuit; "
                "widen the terminal, or use --output FILE.svg"
            )
        yield Text.assemble(
            ("Circuit", "bold"), ": ", (LEGEND[0], VALUE), ", ", (LEGEND[1], GRADIENT)
        )
        for number, band in enumerate(bands, 1):
            yield Text()
            if number > 1:
                yield Text(f"continued ({number} of {len(bands)})\n", "dim")
            yield from _band_lines(band, width)
        yield Text()
        yield from map(Text, self._circuit.notes)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in self._lines(options.max_width):
            if options.ascii_only:
                line.plain = line.plain.translate(_ASCII)
            yield line


def circuit_view(report: GradReport) -> RenderableType:
    verdict = Text(closing_line(report), STATUS_STYLES[report.status])
    return Group(_Drawing(circuit_of(report)), verdict)
