"""Builds the report of `grad`, `draw` and `differentiate`."""

from collections.abc import Callable

import numpy as np

from gradcli.core import limits
from gradcli.core.point import Point
from gradcli.core.report import Array, GradReport, InputReport, MatrixCheck
from gradcli.emit.options import CodeOptions
from gradcli.graph.nodes import Program
from gradcli.workflows.analysis import Analysis, Compiled
from gradcli.workflows.closed_forms import closed_forms
from gradcli.workflows.matrices import MatrixRuns, refuse_unfit
from gradcli.workflows.reading import Readable, Reading
from gradcli.workflows.stages import Stages

_USUAL = CodeOptions()


def grad_report(
    source: Readable,
    point: Point,
    origin: str = "",
    options: CodeOptions = _USUAL,
    admit: Callable[[Program], None] = lambda program: None,
    wants_code: bool = False,
) -> GradReport:
    """`admit` may refuse the program, before any time is spent on it."""
    reading = Reading(source, point, origin)
    program = reading.program
    with reading.located():
        admit(program)
        refuse_unfit(program, options, wants_code)
        compiled = Compiled(program, point.seed, options)
        analysis = Analysis(compiled)
        reading.confirm(analysis)
        checks = {node.name: check for node, check in analysis.checks.items()}
        matrices = MatrixRuns(compiled, analysis)
    plan, run, value = compiled.plan, analysis.run, analysis.value
    drawn = set(program.drawn)
    inputs = [
        InputReport(node.name, plan.names.of[node], np.asarray(node.value), node in drawn)
        for node in program.inputs
    ]
    return GradReport(
        program.source,
        inputs,
        Stages(run).reports(),
        value if value.ndim else float(value),
        program.upstream.value if program.upstream else None,
        *compiled.module,
        checks,
        [*_notes(compiled, analysis), *matrices.notes],
        lambda: closed_forms(analysis),
        _jacobians(program, matrices.checks.get("jacobian")) if options.jacobian else {},
        matrices.checks,
        find_reading=program.find_reading,
    )


def _notes(compiled: Compiled, analysis: Analysis) -> list[str]:
    notes = [compiled.note, analysis.value_note()]
    if analysis.program.has_backward_lines:
        notes.append("the lines after backward(...) were ignored; `gradcli check` checks them")
    return list(filter(None, notes))


def _jacobians(program: Program, check: MatrixCheck | None) -> dict[str, Array]:
    """The emitted code's matrix, cut into the columns of each input."""
    if check is None or check.matrix is None or check.matrix.size > limits.SHOWN_ENTRIES:
        return {}
    ends = np.cumsum([node.size for node in program.wrt])
    parts = np.split(check.matrix + 0.0, ends[:-1], axis=1)
    return {node.name: part for node, part in zip(program.wrt, parts, strict=True)}
