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
from gradcli.core.report import GradientCheck, TargetReport
from gradcli.verify.measured import check_at_points, check_subject
from gradcli.verify.measured.rulings import Ruling
from gradcli.workflows.second_order.entries import column_of, is_transposed, ruling_on, wrong_entry
from gradcli.workflows.second_order.slopes import Absent, GradientAsOutput, Misshapen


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
        if subject.returns_jacobians and (found := wrong_entry(subject, name, check)):
            report.checks[name] = _jacobian_row(subject, name, check, *found)
        if is_transposed(subject, name, check):
            report.wrong_line = None  # it was sought for a gradient, which this is not
            if check.misshapen:
                shape = subject.outputs()[0].shape + subject.inputs[name].shape
                check.note = f"wrong shape: the Jacobian is {check.backprop.shape}, not {shape}"
            report.hint = (
                f"The Jacobian for {name} is transposed: "
                f"it needs a row for each output, and a column for each entry of {name}."
            )


def _jacobian_row(
    subject: Subject, name: str, check: GradientCheck, row: int, ruling: Ruling
) -> GradientCheck:
    """The wrong row as the code gave it, in place of the weighted sum of all the rows."""
    column = check.worst or ()
    numeric = np.full(check.backprop.shape, np.nan)
    numeric[column] = ruling.slope.value
    index = index_of(row, subject.upstream[0].shape) + column
    return replace(
        check,
        backprop=ruling.probe.site.gradients[name],
        numeric=numeric,
        error=ruling.relative_error,
        note=f"Jacobian{list(index)}: {ruling.note}",
    )


def _are_all_gradients(subject: Subject) -> bool:
    """Whether every result has been checked as a gradient, or would pass as one."""
    if len(subject.inputs) > 1 or subject.wrt is None:
        return True
    return check_subject(replace(subject, wrt=None), subject.seed).status == "pass"


def _add_hessian(
    subject: Subject, report: TargetReport, hessian: Hessian, given: Collection[str] | None
) -> None:
    if hessian.may_be_gradient and _are_all_gradients(subject):
        return
    try:
        slopes = GradientAsOutput(subject, hessian)
        if any(
            report.checks[name].status == "fail" for name in report.checks.keys() & subject.inputs
        ):
            report.unchecked[hessian.name] = "it is measured on the gradient, which is wrong"
        else:
            report.checks[hessian.name] = _check_hessian(subject, report, slopes, given)
    except Absent:
        return
    except Misshapen as error:
        report.checks[hessian.name] = GradientCheck(
            "fail", error.given, None, None, math.nan, "directions", error.note, misshapen=True
        )
    except GradError as error:
        report.problem = error.message
        report.file, report.line = error.raised_at or (report.file, report.line)


def _check_hessian(
    subject: Subject, report: TargetReport, slopes: GradientAsOutput, given: Collection[str] | None
) -> GradientCheck:
    hessian = slopes.hessian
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
    entry = None
    if check.status == "fail":
        report.file, report.line = found.file, found.line
        report.notes += [f"{hessian.name}: {note}" for note in found.notes if "drawn point" in note]
        entry = wrong_entry(second, name, check)
    column = slopes.place_of(name, column_of(check))
    if not entry and check.status == "fail":  # as when a product is not linear in its vector
        return replace(check, method="directions")
    if not entry:
        ruling = ruling_on(second, name, range(column, column + 1), column_of(check))
        return _one_entry(replace(check, method="directions"), ruling)
    row, ruling = entry
    note = f"{hessian.name}{slopes.index_of(row, column)}: {ruling.note}"
    return _one_entry(
        replace(check, note=note, error=ruling.relative_error, method="entries"), ruling
    )


def _one_entry(check: GradientCheck, ruling: Ruling) -> GradientCheck:
    """Shows an entry of the Hessian itself, and not the weighted sum that was judged."""
    claimed, measured = np.array(ruling.probe.claimed), np.array(ruling.slope.value)
    return replace(check, backprop=claimed, numeric=measured, worst=None)
