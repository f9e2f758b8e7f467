"""The report of `gradcli grad` at a terminal."""

import keyword
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from gradcli.core.report import Array, GradReport, InputReport
from gradcli.read.from_sympy import SourcePrinter
from gradcli.views.console import GRADIENT, STATUS_STYLES, VALUE
from gradcli.views.numbers import number, shape_text, summary
from gradcli.views.table import CheckTable, plain_table

MOST_STAGES = 40
MOST_CODE_LINES = 110
_LONGEST_CLOSED_FORM = 200
_MOST_INPUTS = 12
_SYNTAX = re.compile(
    rf"(?P<dim>#.*)|\b(?P<magenta>{'|'.join(keyword.kwlist)})\b"
    r"|\b(?P<blue>\w+)(?=\()|\b(?P<cyan>\d[\d.]*(?:e[-+]?\d+)?)"
)
Item = TypeVar("Item")


def ends(items: Sequence[Item], most: int) -> tuple[Sequence[Item], int, Sequence[Item]]:
    """The first and last of too many items, and how many lie between."""
    if len(items) <= most:
        return items, 0, []
    kept = most // 4
    return items[:kept], len(items) - 2 * kept, items[-kept:]


def heading(title: str) -> Text:
    return Text(f"\n{title}", "bold")


def _input_text(each: InputReport) -> str:
    if each.value.ndim:
        return f"{each.name} ({shape_text(each.value.shape)}{', drawn' * each.drawn})"
    return f"{each.name} = {number(each.value, 10)}{' (drawn)' * each.drawn}"


def point_text(report: GradReport) -> str:
    parts = list(map(_input_text, report.inputs))
    more = f", and {len(parts) - _MOST_INPUTS:,} more" * (len(parts) > _MOST_INPUTS)
    weighted = "; gradients are for a drawn upstream dout" * (report.upstream is not None)
    return ", ".join(parts[:_MOST_INPUTS]) + more + weighted


def closing_line(report: GradReport) -> str:
    counts = Counter(check.status for check in report.checks.values())
    said = {
        "pass": "backprop agrees with both references",
        "fail": "backprop is wrong at this point",
        "undecided": "this point cannot settle it",
    }[report.status]
    others = ", ".join(
        f"{count:,} {status}" for status, count in counts.items() if status != "pass"
    )
    size = f"{report.parameters:,} parameter{'s' * (report.parameters > 1)}"
    return f"{report.status}: {said} ({'; '.join(filter(None, (size, others)))})"


def shown_closed_forms(report: GradReport) -> dict[str, str]:
    printer = SourcePrinter()
    texts = {n: printer.doprint(f).replace("math.", "") for n, f in report.closed_forms.items()}
    return {name: text for name, text in texts.items() if len(text) <= _LONGEST_CLOSED_FORM}


def _stages(report: GradReport) -> RenderableType:
    has_arrays = any(stage.value.ndim for stage in report.stages)
    columns = ("#", "stage", *["shape"] * has_arrays, "value", "gradient")
    table = plain_table(*columns, right=("#", "value", "gradient"))
    first, hidden, last = ends(report.stages, MOST_STAGES)
    for stage in (*first, *last):
        if hidden and stage is last[0]:
            table.add_row("", Text(f"... {hidden:,} more stages", "dim"))
        table.add_row(
            Text(str(stage.number), "dim"),
            Text(stage.code),
            *[Text(shape_text(stage.value.shape))] * has_arrays,
            Text(summary(stage.value, 5), VALUE),
            Text("" if stage.gradient is None else summary(stage.gradient, 5), GRADIENT),
        )
    return table


class _Code:
    def __init__(self, listing: str) -> None:
        first, hidden, last = ends(listing.split("\n"), MOST_CODE_LINES)
        gap = [f"    # ... {hidden:,} more lines; --emit writes them all"] * bool(hidden)
        self._lines = [*first, *gap, *last]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in self._lines:
            if len(line) > options.max_width:  # the comments' alignment is the first thing to go
                line = re.sub(r"(?<=\S) +#", "  #", line)
            text = Text(line, overflow="fold")
            text.highlight_regex(_SYNTAX.pattern)
            yield text


def _jacobian(name: str, matrix: Array) -> Iterator[RenderableType]:
    yield heading(f"Jacobian by {name} ({shape_text(matrix.shape)}: a row for each output entry)")
    cells = [[number(entry) for entry in row] for row in matrix]
    width = max(len(cell) for row in cells for cell in row)
    for row, values in zip(cells, matrix, strict=True):
        parts = (
            (f" {cell:>{width}}", "" if value else "dim")
            for cell, value in zip(row, values, strict=True)
        )
        yield Text.assemble(*parts)


def _small_gradients(report: GradReport) -> Iterator[RenderableType]:
    """The check shows one entry of an array; a small one is worth seeing whole."""
    arrays = {name: check.backprop for name, check in report.checks.items() if check.backprop.ndim}
    if arrays and sum(array.size for array in arrays.values()) <= 30:
        yield heading("Gradients")
        for name, array in arrays.items():
            start = f"d{name} = "
            entries = np.array2string(array + 0.0, precision=4, prefix=start, separator=", ")
            yield Text.assemble(start, (entries, GRADIENT))


def _parts(report: GradReport, explanation: Sequence[RenderableType]) -> Iterator[RenderableType]:
    yield Text.assemble(("Stages", "bold"), f" at {point_text(report)}")
    yield _stages(report)
    yield from explanation
    yield heading("Code")
    yield _Code(report.listing)
    if closed_forms := shown_closed_forms(report):
        yield heading("Closed form")
        output = report.stages[-1].name
        yield from (Text(f"d{output}/d{name} = {text}") for name, text in closed_forms.items())
    yield from _small_gradients(report)
    for name, matrix in report.jacobians.items():
        yield from _jacobian(name, matrix)
    yield heading("Check")
    yield CheckTable(report.checks)
    yield from (Text(note, "yellow") for note in report.notes)
    yield Text(closing_line(report), STATUS_STYLES[report.status])


def report_view(report: GradReport, *explanation: RenderableType) -> RenderableType:
    return Group(*_parts(report, explanation))
