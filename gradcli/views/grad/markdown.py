"""`gradcli grad --format markdown`, for lecture notes, a pull request or a job summary."""

import re
from collections.abc import Iterator

import numpy as np

from gradcli.core.report import Array, GradReport
from gradcli.views.explain.markdown import explanation_blocks
from gradcli.views.grad.shown import (
    MOST_CODE_LINES,
    MOST_STAGES,
    closing_line,
    point_text,
    shown_closed_forms,
)
from gradcli.views.latex import Latex, name_latex, partial, statement_latex
from gradcli.views.markdown import checks_markdown, escape, fenced, table
from gradcli.views.numbers import number, shape_text, summary
from gradcli.views.words import ends

_MOST_ENTRIES = 30  # of array gradients that are written out
_VARIABLE = re.compile(r"[^\s()*/+\-,<>=!&|~]+\(?")  # with its bracket, a call matches no input


def _stages(report: GradReport) -> str:
    has_arrays = any(stage.value.ndim for stage in report.stages)
    headings = ("\\#", "stage", *["shape"] * has_arrays, "value", "gradient")
    first, hidden, last = ends(report.stages, MOST_STAGES)
    rows = [
        [
            str(stage.number),
            f"${statement_latex(stage)}$",
            *[shape_text(stage.value.shape)] * has_arrays,
            escape(summary(stage.value, 5)),
            "" if stage.gradient is None else escape(summary(stage.gradient, 5)),
        ]
        for stage in (*first, *last)
    ]
    if hidden:
        rows.insert(len(first), ["", f"... {hidden:,} more stages", *[""] * (len(headings) - 2)])
    return table(headings, rows, ("\\#", "value", "gradient"))


def _code(listing: str) -> str:
    first, hidden, last = ends(listing.split("\n"), MOST_CODE_LINES)
    gap = [f"    # ... {hidden:,} more lines"] * bool(hidden)
    return fenced("\n".join([*first, *gap, *last]), "python")


def _closed_forms(report: GradReport) -> Iterator[str]:
    variables = {each.name: each.variable for each in report.inputs}
    output = name_latex(report.stages[-1].name)
    for name, text in shown_closed_forms(report).items():
        # A name such as `lambda` is not Python until it is spelt as in the code.
        code = _VARIABLE.sub(lambda m: variables.get(m[0], m[0]), text)
        yield f"$$\n{partial(output, name_latex(variables[name]))} = {Latex().of(code)}\n$$"


def _matrix(title: str, array: Array) -> Iterator[str]:
    yield escape(title)
    entries = np.array2string(
        array, formatter={"all": number}, separator=", ", threshold=array.size, max_line_width=100
    )
    yield fenced(entries, "text")


def _blocks(report: GradReport, explain: bool) -> Iterator[str]:
    yield from ("### Stages", escape(f"At {point_text(report)}."), _stages(report))
    if explain:
        yield from ("### Chain rule", *explanation_blocks(report))
    yield from ("### Code", _code(report.listing))
    if closed_forms := list(_closed_forms(report)):
        yield from ("### Closed form", *closed_forms)
    arrays = {name: check.backprop for name, check in report.checks.items() if check.backprop.ndim}
    if 0 < sum(array.size for array in arrays.values()) <= _MOST_ENTRIES:
        yield "### Gradients"
        for name, array in arrays.items():
            yield from _matrix(f"By {name} ({shape_text(array.shape)}):", array)
    if report.jacobians:
        yield "### Jacobians"
        for name, matrix in report.jacobians.items():
            yield from _matrix(f"By {name}, with a row for each entry of the output:", matrix)
    yield from ("### Check", checks_markdown(report.checks), *map(escape, report.notes))
    yield f"**{escape(closing_line(report))}**"


def report_markdown(report: GradReport, explain: bool = False) -> str:
    return "\n\n".join(filter(None, _blocks(report, explain)))
