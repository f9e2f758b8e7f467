"""The report of `gradcli grad` at a terminal."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from gradcli.core.report import Array, GradReport
from gradcli.views.console import GRADIENT, STATUS_STYLES, VALUE
from gradcli.views.grad import shown
from gradcli.views.grad.listing import Listing
from gradcli.views.grad.matrices import hessian_rows, matrix_lines
from gradcli.views.numbers import number, shape_text
from gradcli.views.table import CheckTable, LabelledMatrix, plain_table

_STYLES = {"#": "dim", "value": VALUE, "gradient": GRADIENT}


def heading(title: str) -> Text:
    return Text(f"\n{title}", "bold")


def _stages(report: GradReport) -> RenderableType:
    headings, rows = shown.stage_table(report, lambda stage: stage.code)
    table = plain_table(*headings, right=shown.RIGHT_ALIGNED)
    for row in rows:
        cells = (Text(row[column], _STYLES.get(column, "")) for column in headings)
        table.add_row(*cells, style="" if row["#"] or row["value"] else "dim")
    return table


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


def _gradient(name: str, array: Array) -> Text:
    start = f"d{name} = "
    entries = np.array2string(array + 0.0, precision=4, prefix=start, separator=", ")
    return Text.assemble(start, (entries, GRADIENT))


def _parts(report: GradReport, explanation: Sequence[RenderableType]) -> Iterator[RenderableType]:
    if reading := shown.reading_lines(report):
        yield Text.assemble(("Read as ", "bold"), "\n        ".join(reading), "\n")
    yield Text.assemble(("Stages", "bold"), f" at {shown.point_text(report)}")
    yield _stages(report)
    yield from explanation
    yield heading("Code")
    yield Listing(shown.code_lines(report))
    if closed_forms := report.closed_forms:
        yield heading("Closed form")
        output = shown.differentiated(report)
        yield from (Text(f"d{output}/d{name} = {text}") for name, text in closed_forms.items())
    if gradients := shown.small_gradients(report):
        yield heading("Gradients")
        yield from (_gradient(name, array) for name, array in gradients.items())
    for name, matrix in report.jacobians.items():
        yield from _jacobian(name, matrix)
    if rows := hessian_rows(report):
        yield from (heading("Hessian"), LabelledMatrix(rows))
    yield heading("Check")
    yield CheckTable(report.checks)
    for line, status in matrix_lines(report):
        yield Text(line, "dim" if status == "pass" else STATUS_STYLES[status])
    yield from (Text(note, "yellow") for note in report.notes)
    yield Text(shown.closing_line(report), STATUS_STYLES[report.status])


def report_view(report: GradReport, *explanation: RenderableType) -> RenderableType:
    return Group(*_parts(report, explanation))
