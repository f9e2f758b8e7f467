"""The report of `gradcli grad` at a terminal."""

import keyword
import re
from collections.abc import Iterator, Sequence

import numpy as np
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from gradcli.core.report import Array, GradReport
from gradcli.views.console import GRADIENT, STATUS_STYLES, VALUE
from gradcli.views.grad.shown import (
    MOST_CODE_LINES,
    MOST_STAGES,
    closing_line,
    point_text,
    shown_closed_forms,
)
from gradcli.views.numbers import number, shape_text, summary
from gradcli.views.table import CheckTable, plain_table
from gradcli.views.words import ends

_SYNTAX = re.compile(
    rf"(?P<dim>#.*)|\b(?P<magenta>{'|'.join(keyword.kwlist)})\b"
    r"|\b(?P<blue>\w+)(?=\()|\b(?P<cyan>\d[\d.]*(?:e[-+]?\d+)?)"
)


def heading(title: str) -> Text:
    return Text(f"\n{title}", "bold")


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
