"""Builds the report of `grad`, `draw` and `differentiate`."""

from collections.abc import Callable

import numpy as np

from gradcli.core import limits
from gradcli.core.errors import GradError
from gradcli.core.point import Point
from gradcli.core.report import Array, GradReport, InputReport
from gradcli.emit.options import CodeOptions
from gradcli.emit.run import arguments
from gradcli.graph.nodes import Program
from gradcli.workflows.analysis import Analysis, Compiled
from gradcli.workflows.closed_forms import closed_forms
from gradcli.workflows.reading import Readable, Reading
from gradcli.workflows.stages import Stages

_USUAL = CodeOptions()


def grad_report(
    source: Readable,
    point: Point,
    origin: str = "",
    options: CodeOptions = _USUAL,
    admit: Callable[[Program], None] = lambda program: None,
) -> GradReport:
    """`admit` may refuse the program, before any time is spent on it."""
    reading = Reading(source, point, origin)
    program = reading.program
    with reading.located():
        admit(program)
        if options.jacobian:
            _refuse_huge_jacobian(program)
        if options.hessian and program.output.shape:
            raise GradError(
                f"a Hessian needs one number as the output, not shape {program.output.shape}; "
                "end with sum(...), or ask for --jacobian",
                program.output.place,
            )
        compiled = Compiled(program, point.seed, options)
        analysis = Analysis(compiled)
        reading.confirm(analysis)
        checks = {node.name: check for node, check in analysis.checks.items()}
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
        _notes(analysis),
        lambda: closed_forms(analysis),
        _jacobians(compiled) if options.jacobian else {},
        find_reading=program.find_reading,
    )


def _notes(analysis: Analysis) -> list[str]:
    notes = [analysis.value_note()]
    if analysis.program.has_backward_lines:
        notes.append("the lines after backward(...) were ignored; `gradcli check` checks them")
    return list(filter(None, notes))


def _refuse_huge_jacobian(program: Program) -> None:
    rows, columns = program.output.size, sum(node.size for node in program.wrt)
    if rows * columns > limits.JACOBIAN_ENTRIES:
        raise GradError(
            f"the Jacobian would be {rows} x {columns}, {rows * columns:,} entries, and the limit "
            f"is {limits.JACOBIAN_ENTRIES:,}; use smaller shapes, or fewer inputs in --wrt"
        )


def _jacobians(compiled: Compiled) -> dict[str, Array]:
    """Row by row, from the emitted code: each row is the gradient of one entry of the output."""
    program, values = compiled.program, arguments(compiled.plan)
    units = np.eye(program.output.size).reshape(-1, *program.output.shape)
    runs = [compiled.runner.run(values, unit[()]) for unit in units]
    return {
        node.name: np.array([np.ravel(run.gradient(node)) for run in runs], float)
        for node in program.wrt
    }
