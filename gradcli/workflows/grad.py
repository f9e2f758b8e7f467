"""Builds the report of `grad`, `draw` and `differentiate`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gradcli.core import limits
from gradcli.core.errors import GradError, located
from gradcli.core.point import Point
from gradcli.core.report import Array, GradReport, InputReport, Operand, StageReport
from gradcli.emit.plan import Style
from gradcli.emit.run import Run, arguments
from gradcli.graph.nodes import Node, Program
from gradcli.read.inputs import load
from gradcli.transform.derivation import Lines
from gradcli.verify.exact.closed_forms import closed_forms
from gradcli.workflows.analysis import Analysis, Compiled


def grad_report(
    text: str,
    point: Point,
    origin: str = "",
    *,
    style: Style = "function",
    fuse: bool = True,
    lines: Lines | None = None,
    jacobian: bool = False,
    admit: Callable[[Program], None] = lambda program: None,
) -> GradReport:
    """`admit` may refuse the program, before any time is spent on it."""
    program = load(text, point, origin)
    with located(text, origin):
        admit(program)
        if jacobian:
            _refuse_huge_jacobian(program)
        compiled = Compiled(program, point.seed, style, fuse, lines)
        analysis = Analysis(compiled)
        checks = {node.name: check for node, check in analysis.checks.items()}
    plan, run, value = compiled.plan, analysis.run, analysis.value
    stages = [
        StageReport(
            number,
            plan.names.of[stage],
            "; ".join(plan.printer.statements(stage)),
            stage.gate.name,
            np.asarray(run.value(stage)),
            run.gradient(stage),
            plan.names.gradient(stage),
            partial(_operands, run, stage),
        )
        for stage, number in plan.numbers.items()
    ]
    drawn = set(program.drawn)
    inputs = [
        InputReport(node.name, plan.names.of[node], np.asarray(node.value), node in drawn)
        for node in program.inputs
    ]
    return GradReport(
        text,
        inputs,
        stages,
        value if value.ndim else float(value),
        program.upstream.value if program.upstream else None,
        *compiled.module,
        checks,
        _notes(analysis),
        lambda: closed_forms(program, compiled.lowered),
        _jacobians(compiled) if jacobian else {},
    )


def _notes(analysis: Analysis) -> list[str]:
    notes = [analysis.value_note()]
    if analysis.program.has_backward_lines:
        notes.append("the lines after backward(...) were ignored; `gradcli check` checks them")
    return list(filter(None, notes))


def _operands(run: Run, stage: Node) -> list[Operand]:
    plan, operands = run.plan, []
    for position, node in enumerate(stage.operands):
        is_constant = node in plan.derivation.constants
        operand = Operand(plan.printer.text(node), np.asarray(run.value(node)), is_constant)
        if (stage, position) in plan.derivation.tape.shares:
            own = (line.code for line in plan.backward if line.node.wire == (stage, position))
            operand.backward_code = "\n".join(own)
            operand.gradient_name = plan.names.gradient(node)
            operand.gradient = run.share(stage, position)
            if stage.gate.elementwise:
                slope = plan.derivation.local_gradient(stage, position)
                operand.local_code = plan.printer.text(slope)
                operand.local_gradient = np.asarray(run.value(slope), float)
        operands.append(operand)
    return operands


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
