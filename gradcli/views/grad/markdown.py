"""`gradcli grad --format markdown`, for lecture notes, a pull request or a job summary."""

import re
from collections.abc import Iterator

import numpy as np

from gradcli.core.report import Array, GradReport
from gradcli.views.explain.markdown import explanation_blocks
from gradcli.views.grad import shown
from gradcli.views.grad.matrices import hessian_rows, matrix_lines
from gradcli.views.grad.textbook import Textbook
from gradcli.views.latex import name_latex, partial, statement_latex
from gradcli.views.markdown import checks_markdown, escape, fenced, table
from gradcli.views.numbers import number, shape_text


def _line(code: str) -> str:
    """A table drops leading spaces, but not wide ones."""
    return escape(code).replace("    ", "&emsp;")


def _stages(report: GradReport) -> str:
    headings, rows = shown.stage_table(report, lambda stage: f"${statement_latex(stage)}$", _line)
    for row in rows:
        row.update(value=escape(row["value"]), gradient=escape(row["gradient"]))
    cells = ([row[column] for column in headings] for row in rows)
    return table(headings, cells, shown.RIGHT_ALIGNED)


def _closed_forms(report: GradReport) -> Iterator[str]:
    if not report.closed_forms:
        return
    variables = {each.name: each.variable for each in report.inputs}
    listed = "|".join(map(re.escape, sorted(variables, key=len, reverse=True)))
    names = re.compile(rf"(?<![\w.])(?:{listed})(?![\w(])")  # with its bracket, it is a call
    ranks = {each.variable: each.value.ndim for each in report.inputs}
    textbook = Textbook(ranks | {"dout": np.ndim(report.value)})
    output = name_latex(shown.differentiated(report))
    for name, text in report.closed_forms.items():
        # A name such as `lambda` is not Python until it is spelt as in the code.
        code = names.sub(lambda match: variables[match[0]], text)
        yield f"$$\n{partial(output, name_latex(variables[name]))} = {textbook.of(code)}\n$$"


def _matrix(title: str, array: Array) -> Iterator[str]:
    yield escape(title)
    entries = np.array2string(
        array, formatter={"all": number}, separator=", ", threshold=array.size, max_line_width=100
    )
    yield fenced(entries, "text")


def _blocks(report: GradReport, explain: bool) -> Iterator[str]:
    if reading := shown.reading_lines(report):
        yield from ("### Read as", fenced("\n".join(reading), "text"))
    yield from ("### Stages", escape(f"At {shown.point_text(report)}."), _stages(report))
    if explain:
        yield from ("### Chain rule", *explanation_blocks(report))
    yield from ("### Code", fenced("\n".join(shown.code_lines(report)), "python"))
    if closed_forms := list(_closed_forms(report)):
        yield from ("### Closed form", *closed_forms)
    if gradients := shown.small_gradients(report):
        yield "### Gradients"
        for name, array in gradients.items():
            yield from _matrix(f"By {name} ({shape_text(array.shape)}):", array)
    if report.jacobians:
        yield "### Jacobians"
        for name, matrix in report.jacobians.items():
            yield from _matrix(f"By {name}, with a row for each entry of the output:", matrix)
    if rows := hessian_rows(report):
        headings, *cells = ([escape(cell) for cell in row] for row in rows)
        yield from ("### Hessian", table(headings, cells, tuple(headings[1:])))
    yield from ("### Check", checks_markdown(report.checks))
    yield from (escape(line) for line, _ in matrix_lines(report))
    yield from map(escape, report.notes)
    yield f"**{escape(shown.closing_line(report))}**"


def report_markdown(report: GradReport, explain: bool = False) -> str:
    return "\n\n".join(filter(None, _blocks(report, explain)))
