"""Check one gradient of any kind, and diagnose it if it fails."""

import ast
import logging
import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gradcli.adapters import Subject, function_target, load_target
from gradcli.adapters.loading import load_function
from gradcli.adapters.parameters.held import HELD
from gradcli.adapters.targets import name_of
from gradcli.core import limits
from gradcli.core.errors import GradError
from gradcli.core.files import read_text
from gradcli.core.point import Point
from gradcli.core.processes import Lost
from gradcli.core.ranking import badness
from gradcli.core.report import TargetReport
from gradcli.diagnose.blame import Diagnosis
from gradcli.diagnose.causes import cause_of
from gradcli.diagnose.subjects import PythonDiagnosis
from gradcli.diagnose.tape import TooLong
from gradcli.read.given import with_containers
from gradcli.verify.measured import check_at_points, check_subject
from gradcli.verify.measured.gradients import Progress
from gradcli.verify.measured.guesswork.request import Request
from gradcli.workflows.jobs import Job
from gradcli.workflows.precision import precision_report
from gradcli.workflows.second_order.check import with_matrices

_log = logging.getLogger("gradcli")
_FILE_NAME = re.compile(
    r"[^\n#]*\.(grad|txt|tex)"
    r"|[\w./\\:~-]*\w\.(?!mT$)[a-zA-Z]{2,5}"  # any other ending, except a transpose
    r"|(~|\.\.?)?/.*|[a-zA-Z_]\w{2,}/?"
)


def subject_report(subject: Subject, dtype: str | None = None, against: Any = None) -> TargetReport:
    """The report on code that was handed over with its arguments."""

    def as_usual() -> tuple[Subject, TargetReport]:
        return subject, with_matrices(
            subject, _diagnosed(subject, check_subject(subject, subject.seed))
        )

    if dtype or against:
        values = {name: value for name, value in subject.arguments.items() if name != HELD}
        request = Request(subject.target, values, {}, subject.wrt, subject.seed)
        reference = (name_of(against), against) if against else None
        report = precision_report(dtype, reference, request, as_usual)
    else:
        _, report = as_usual()
    _shorten_paths(report, Path.cwd())
    return report


def check_job(job: Job, progress: Progress | None = None) -> TargetReport:
    """The report on one target of the command. Bad input is reported there, and not raised."""
    folder = Path.cwd()  # before the target can move
    try:
        if job.is_python:
            report, job = _check_python(job, progress)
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
        report.wrong_line, report.hint = _attempt(lambda: diagnose_source(found, text, job.target))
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
        report.wrong_line, report.hint = _attempt(lambda: diagnose_answer(sheet, found))
    if sheet.guessed_shapes and any(check.misshapen for check in found.checks.values()):
        raise GradError(
            "the answer has its input's shape for none of the shapes tried; say what is meant, as "
            f"in --shape {sheet.guessed_shapes}. {report.hint}".strip()
        )
    return report


def _check_python(job: Job, progress: Progress | None) -> tuple[TargetReport, Job]:
    """The worst report over the seeds, and the job that gives just that one."""
    target, outcomes = None, []
    loaded = job.point.loaded_values()  # first, since importing the target may change directory
    for seed in range(job.point.seed, job.point.seed + job.points + 1):
        point = replace(job.point, seed=seed)
        values = _python_values(point, loaded)
        values, shapes = with_containers(values, point)
        target = target or load_target(
            job.target,
            job.grad,
            job.backward,
            values,
            shapes=shapes,
            order=job.order,
            loss=job.loss,
            hess=job.hess,
            hessp=job.hessp,
        )
        request = Request(target, values, shapes, point.wrt, seed)
        as_usual = partial(_check_as_usual, request, progress)
        report = precision_report(job.dtype, _reference(job), request, as_usual)
        if job.is_discovered and job.grad and report.status == "fail":
            _refuse_derivative_of_output(request)
        outcomes.append((report, replace(job, point=point, points=0)))
        if outcomes[-1][0].status in ("fail", "error"):
            break
    return max(outcomes, key=lambda outcome: badness(outcome[0].status))


def _reference(job: Job) -> tuple[str, Any] | None:
    if not job.against:
        return None
    file = job.target.rpartition(":")[0]
    return job.against, load_function(
        job.against if ":" in job.against else f"{file}:{job.against}"
    )


def _check_as_usual(request: Request, progress: Progress | None) -> tuple[Subject, TargetReport]:
    point = request.values, request.shapes, request.wrt, request.seed
    subject, report = check_at_points(request.target, *point, progress)
    return subject, with_matrices(subject, _diagnosed(subject, report), request.values)


def _refuse_derivative_of_output(request: Request) -> None:
    """`sigmoid_prime(s)` is often meant for s = sigmoid(x), and only its name paired it with x."""
    f, grad = request.target.forward, request.target.backward
    try:
        _, report = check_at_points(function_target(f, lambda x: grad(f(x))), {}, request.shapes)
    except GradError:
        return
    if report.status == "pass":
        own, other = name_of(f), name_of(grad)
        raise GradError(
            f"{other} is right if it is given the output of {own}, and wrong if it is given the "
            f"input; if the output is meant, name a function that returns {other}({own}(x)) "
            "with --grad"
        )


def _python_values(point: Point, loaded: dict[str, Any]) -> dict[str, Any]:
    """SymPy is loaded only for a value that is not a Python literal."""
    values = dict(loaded)
    for name, text in point.values.items():
        try:
            values[name] = ast.literal_eval(text) if isinstance(text, str) else text
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            from gradcli.read.inputs import constant_value

            values[name] = constant_value(name, text, point.seed)
    return values


def _diagnosed(subject: Subject, report: TargetReport) -> TargetReport:
    if report.status == "fail" and subject.target.order > 1:
        # No line's value is wrong where only its slope is, so tracing would blame an innocent one.
        report.hint = (
            "if it passes without --order 2, the backward pass uses a value that is cut from the "
            "graph: one that is detached, or that the forward pass computed and kept"
        )
    elif report.status == "fail":
        diagnosis = _attempt(lambda: PythonDiagnosis(subject, report.checks).by_line(report.file))
        if not diagnosis.wrong_line:
            diagnosis = _attempt(lambda: PythonDiagnosis(subject, report.checks).by_result())
        cause = _attempt(lambda: Diagnosis(hint=cause_of(subject, report)))
        report.wrong_line = diagnosis.wrong_line
        report.hint = "\n".join(filter(None, [cause.hint, diagnosis.hint]))
    return report


def _attempt(diagnose: Callable[[], Diagnosis]) -> Diagnosis:
    """The verdict stands whether or not its cause can be found."""
    try:
        with np.errstate(all="ignore"):
            return diagnose()
    except (Exception, TooLong):
        _log.debug("no diagnosis", exc_info=True)
        return Diagnosis()


def _shorten_paths(report: TargetReport, folder: Path) -> None:
    for place in (report, report.wrong_line):
        if place and Path(place.file).is_relative_to(folder):
            place.file = str(Path(place.file).relative_to(folder))
