"""Complete a report on gradients with what concerns matrices."""

import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gradcli.adapters import Subject
from gradcli.adapters.conventions.hessians import Hessian, TargetWithHessians
from gradcli.core.arrays import index_of
from gradcli.core.errors import GradError
from gradcli.core.ranking import badness
from gradcli.core.report import GradientCheck, Shape, TargetReport
from gradcli.verify.measured import check_at_points
from gradcli.verify.measured.rulings import Ruling
from gradcli.workflows.second_order.entries import is_transposed, wrong_entry
from gradcli.workflows.second_order.slopes import GradientAsOutput, Misshapen


def with_matrices(
    subject: Subject, report: TargetReport, given: Collection[str] | None = None
) -> TargetReport:
    """Adds the Hessians' verdicts, and names a Jacobian's wrong entries.

    Inputs that are not among those `given` are drawn afresh; by default none is.
    """
    with np.errstate(all="ignore"):
        if report.status == "fail":
            with suppress(GradError):  # the verdict stands without an entry
                _explain_jacobians(subject, report)
        if isinstance(subject.target, TargetWithHessians) and not report.problem:
            for hessian in subject.target.hessians:
                _add_hessian(subject, report, hessian, given)
    return report


def _explain_jacobians(subject: Subject, report: TargetReport) -> None:
    if subject.target.takes_upstream:
        return
    for name, check in report.checks.items():
        if check.status != "fail" or name in subject.missing:
            continue
        if subject.returns_jacobians:
            # These were worked out for weighted rows, and hold numbers that the user never had.
            report.wrong_line = None
            if found := wrong_entry(subject, name, check):
                row, ruling = found
                shape = subject.upstream[0].shape + check.backprop.shape
                index = index_of(row, subject.upstream[0].shape) + (check.worst or ())
                report.checks[name] = _at_entry(check, "Jacobian", shape, index, ruling)
        if is_transposed(subject, name, check):
            report.wrong_line = None
            report.hint = (
                f"The Jacobian for {name} is transposed: "
                f"it needs a row for each output, and a column for each entry of {name}."
            )


def _at_entry(
    check: GradientCheck, label: str, shape: Shape, index: Shape, ruling: Ruling
) -> GradientCheck:
    """The check about one entry. Its arrays are views that hold that entry's numbers alone."""
    return replace(
        check,
        backprop=np.broadcast_to(ruling.probe.claimed, shape),
        numeric=np.broadcast_to(ruling.slope.value, shape),
        error=ruling.relative_error,
        note=f"{label}{list(index)}: {ruling.note}",
        worst=index,
    )


def _add_hessian(
    subject: Subject, report: TargetReport, hessian: Hessian, given: Collection[str] | None
) -> None:
    if report.status == "fail" and any(
        report.checks[name].status == "fail" for name in subject.inputs if name in report.checks
    ):
        report.unchecked[hessian.name] = "it is measured on the gradient, which is wrong"
        return
    try:
        report.checks[hessian.name] = _check_hessian(subject, report, hessian, given)
    except Misshapen as error:
        report.checks[hessian.name] = GradientCheck(
            "fail", error.given, None, None, math.nan, "directions", error.note, misshapen=True
        )
    except GradError as error:
        report.problem = error.message
        report.file, report.line = error.raised_at or (report.file, report.line)


def _check_hessian(
    subject: Subject, report: TargetReport, hessian: Hessian, given: Collection[str] | None
) -> GradientCheck:
    if subject.target.takes_upstream or subject.returns_jacobians:
        raise GradError("a Hessian is of one number; return the sum if that is meant")
    if not set(subject.inputs) <= set(subject.arguments):
        raise GradError("a Hessian is for inputs that are numbers or arrays, not for containers")
    slopes = GradientAsOutput(subject, hessian)
    drawn = {
        name: value.shape
        for name, value in subject.inputs.items()
        if given is not None and name not in given
    }
    values = {name: value for name, value in subject.arguments.items() if name not in drawn}
    second, found = check_at_points(
        slopes.target(), values, drawn, list(subject.inputs), subject.seed
    )
    if found.problem:
        raise GradError(f"checking {hessian.name}: {found.problem}")
    name, check = max(found.checks.items(), key=lambda item: badness(item[1].status))
    if slopes.is_diagonal:
        report.notes.append(f"{hessian.name} is read as the Hessian's diagonal")
    if check.status == "fail":
        report.file, report.line = found.file, found.line
        report.notes += [f"{hessian.name}: {note}" for note in found.notes]
        if entry := wrong_entry(second, name, check):
            return _hessian_entry(second, slopes, hessian, name, check, *entry)
    return check


def _hessian_entry(
    second: Subject,
    slopes: GradientAsOutput,
    hessian: Hessian,
    name: str,
    check: GradientCheck,
    row: int,
    ruling: Ruling,
) -> GradientCheck:
    size, names = second.upstream[0].size, list(second.inputs)
    before = sum(second.inputs[each].size for each in names[: names.index(name)])
    column = before + int(ruling.probe.indices[0])
    if slopes.is_diagonal:
        return _at_entry(check, hessian.name, check.backprop.shape, check.worst or (), ruling)
    index = (column, row) if slopes.is_transposed else (row, column)
    return _at_entry(check, hessian.name, (size, size), index, ruling)
