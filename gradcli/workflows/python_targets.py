"""Check the gradient of Python code, and diagnose it if it fails."""

import ast
from dataclasses import replace
from functools import partial
from typing import Any

from gradcli.adapters import Subject, function_target, load_target
from gradcli.adapters.loading import load_function
from gradcli.adapters.parameters.held import HELD
from gradcli.adapters.targets import Target, name_of
from gradcli.core.data.spare_names import refuse_misspelt
from gradcli.core.errors import GradError
from gradcli.core.point import Point
from gradcli.core.ranking import badness
from gradcli.core.report import Shape, TargetReport
from gradcli.diagnose.attempt import attempt
from gradcli.diagnose.blame import Diagnosis
from gradcli.diagnose.causes import cause_of
from gradcli.diagnose.subjects import PythonDiagnosis
from gradcli.read.given import with_containers
from gradcli.verify.measured import check_at_points, check_subject
from gradcli.verify.measured.gradients import Progress
from gradcli.verify.measured.guesswork.request import Request, accepted_names
from gradcli.workflows.jobs import Job
from gradcli.workflows.precision import precision_report
from gradcli.workflows.second_order.check import with_matrices


def check_handed_over(subject: Subject, dtype: str | None, against: Any) -> TargetReport:
    """Code that comes with its arguments, so that nothing is guessed."""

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
    return report


def check_python(job: Job, progress: Progress | None) -> tuple[TargetReport, Job]:
    """The worst report over the seeds, and the job that gives just that one."""
    target, outcomes = None, []
    loaded = job.point.loaded_values()  # first, since importing the target may change directory
    offered = job.point.offered()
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
        request = _request(target, values, shapes, point, offered)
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


def _request(
    target: Target,
    values: dict[str, Any],
    shapes: dict[str, Shape],
    point: Point,
    offered: dict[str, str],
) -> Request:
    """Leaves out what the data files hold and the target lacks."""
    names = accepted_names(target)
    spare = {name: path for name, path in offered.items() if name in values and name not in names}
    used = {name: value for name, value in values.items() if name not in spare}
    for value in used.values():
        if isinstance(value, GradError):  # a column that could not be read
            raise value
    request = Request(target, used, shapes, point.wrt, point.seed)
    lacking = [name for name in names if name not in used and name != target.upstream_parameter]
    refuse_misspelt(spare, {name: name in request.drawn for name in lacking})
    return request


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
        diagnosis = attempt(lambda: PythonDiagnosis(subject, report.checks).by_line(report.file))
        if not diagnosis.wrong_line:
            diagnosis = attempt(lambda: PythonDiagnosis(subject, report.checks).by_result())
        cause = attempt(lambda: Diagnosis(hint=cause_of(subject, report)))
        report.wrong_line = diagnosis.wrong_line
        report.hint = "\n".join(filter(None, [cause.hint, diagnosis.hint]))
    return report
