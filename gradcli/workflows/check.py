"""One target of any kind to its report: Python code, a source, or a formula with its answer."""

import logging
import os
import re
from pathlib import Path
from typing import Any

from gradcli.adapters import Subject
from gradcli.core import limits
from gradcli.core.errors import GradError
from gradcli.core.files import read_text
from gradcli.core.point import Point
from gradcli.core.processes import Lost
from gradcli.core.report import TargetReport
from gradcli.diagnose.attempt import attempt
from gradcli.verify.measured.gradients import Progress
from gradcli.workflows.jobs import Job
from gradcli.workflows.python_targets import check_handed_over, check_python

_log = logging.getLogger("gradcli")
_FILE_NAME = re.compile(
    r"[^\n#]*\.(grad|txt|tex)"
    r"|[\w./\\:~-]*\w\.(?!mT$)[a-zA-Z]{2,5}"  # any other ending, except a transpose
    r"|(~|\.\.?)?/.*|[a-zA-Z_]\w{2,}/?"
)


def subject_report(subject: Subject, dtype: str | None = None, against: Any = None) -> TargetReport:
    """The report on code that was handed over with its arguments."""
    report = check_handed_over(subject, dtype, against)
    _shorten_paths(report, Path.cwd())
    return report


def check_job(job: Job, progress: Progress | None = None) -> TargetReport:
    """The report on one target of the command. Bad input is reported there, and not raised."""
    folder = Path.cwd()  # before the target can move
    try:
        if job.is_python:
            report, job = check_python(job, progress)
        elif job.answer is None:
            report = _check_file(job)
        else:
            text, file = _formula_of(job.target)
            report = answer_report(text, job.answer, job.point, file, job.points)
    except GradError as error:
        report = error_report(job, error)
    except Exception as error:  # must neither stop the other targets nor exit as a failed check
        _log.debug("no check", exc_info=True)
        report = TargetReport(job.target, problem=f"gradcli could not check this: {error!r}")
    _shorten_paths(report, folder)
    report.replay = "" if report.status == "pass" else job.command()
    return report


def error_report(job: Job, error: GradError) -> TargetReport:
    report = TargetReport(job.target, problem=str(error))
    if error.raised_at:
        report.file, report.line = error.raised_at
    elif os.path.isfile(job.target) and error.origin in ("", job.target):
        report.file, report.line = job.target, error.place and error.place.line
    return report


def lost_report(job: Job, lost: Lost) -> TargetReport:
    problem = f"the process that ran this target {lost.cause} before the check was done"
    file = job.target.rpartition(":")[0]
    return TargetReport(
        job.target, problem=problem, file=file if os.path.isfile(file) else "", replay=job.command()
    )


def _check_file(job: Job) -> TargetReport:
    if os.path.isdir(job.target):
        raise GradError(f"{job.target} holds no .grad files; name Python code as file.py:name")
    if (
        not os.path.exists(job.target)
        and re.search(r"[(^+*]", job.target)
        and not _is_path(job.target)
    ):
        raise GradError("this is not a file; to check a formula, give its derivative with --grad")
    text = read_text(job.target, limits.SOURCE_BYTES)

    # These bring in SymPy, which a Python target does without.
    from gradcli.workflows.sources import check_source
    from gradcli.workflows.sources.diagnosis import diagnose_source

    found = check_source(text, job.point, job.target, job.points)
    report = TargetReport(job.target, found.checks, found.unchecked, found.notes, file=job.target)
    if report.status == "fail":
        report.wrong_line, report.hint = attempt(lambda: diagnose_source(found, text, job.target))
    return report


def _is_path(target: str) -> bool:
    folder = os.path.dirname(target) or target
    return bool(_FILE_NAME.fullmatch(target)) or (len(folder) > 1 and os.path.isdir(folder))


def _formula_of(target: str) -> tuple[str, str]:
    """The text, and its file if it has one. A mistyped name must not pass as a formula."""
    if os.path.isfile(target):
        return read_text(target, limits.SOURCE_BYTES), target
    if _is_path(target):
        raise GradError(f"{target} is not a file; if it is a formula, put it in brackets")
    return target, ""


def answer_report(
    formula: str, answer: str, point: Point, file: str = "", points: int = 0
) -> TargetReport:
    """The report on a derivative that is given as a formula. Bad input is raised."""
    from gradcli.workflows.answers.check import check_answer
    from gradcli.workflows.answers.diagnosis import diagnose_answer

    sheet, found = check_answer(formula, answer, point, file, points)
    report = TargetReport(file or formula, found.checks, found.unchecked, found.notes, file=file)
    if report.status == "fail":
        report.wrong_line, report.hint = attempt(lambda: diagnose_answer(sheet, found))
    if sheet.guessed_shapes and any(check.misshapen for check in found.checks.values()):
        raise GradError(
            "the answer has its input's shape for none of the shapes tried; say what is meant, as "
            f"in --shape {sheet.guessed_shapes}. {report.hint}".strip()
        )
    return report


def _shorten_paths(report: TargetReport, folder: Path) -> None:
    for place in (report, report.wrong_line):
        if place and Path(place.file).is_relative_to(folder):
            place.file = str(Path(place.file).relative_to(folder))
