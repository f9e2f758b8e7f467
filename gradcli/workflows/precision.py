"""What `--dtype` and `--against` make of the check of a Python target."""

from collections.abc import Callable
from typing import Any

from gradcli.adapters import Subject
from gradcli.adapters.conventions.reach import library_of
from gradcli.core.errors import GradError
from gradcli.core.precisions import BFLOAT16, FLOAT64, precision_named
from gradcli.core.report import TargetReport
from gradcli.verify.against.checks import check_against, check_narrowed
from gradcli.verify.measured.guesswork.request import Request


def precision_report(
    dtype: str | None,
    against: tuple[str, Any] | None,
    request: Request,
    check_as_usual: Callable[[], tuple[Subject, TargetReport]],
) -> TargetReport:
    """`against` is the name and the code of a reference."""
    precision = precision_named(dtype or FLOAT64.name)
    target = request.target
    if precision.dtype is BFLOAT16 and not (target.has_engine or library_of(target.forward)):
        raise GradError("this target is given NumPy arrays, and NumPy has no bfloat16; try float16")
    if against:
        return check_against(request, *against, precision)
    if precision is FLOAT64:
        return check_as_usual()[1]
    first = f"without --against, float64 is the reference for {precision.name}, so it is run first"
    try:
        subject, report = check_as_usual()
    except GradError as error:
        raise GradError(f"{error.message}; {first}", raised_at=error.raised_at) from error
    if report.status == "pass":
        return check_narrowed(subject, report, precision)
    report.notes.append(f"this is in float64: {first}")
    return report
