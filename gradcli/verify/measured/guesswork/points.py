"""Check a target at the point that was given, or at several that are drawn."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from gradcli.adapters.parameters.arguments import Wrt
from gradcli.adapters.subject import Subject
from gradcli.adapters.targets import Target, name_of
from gradcli.core.errors import GradError
from gradcli.core.report import Shape, TargetReport
from gradcli.verify.draws import PYTHON_SCALES, around
from gradcli.verify.measured.gradients import Progress, check_subject
from gradcli.verify.measured.guesswork.request import Request
from gradcli.verify.measured.guesswork.rivals import CheckedGuess, first_outcome, shapes_text
from gradcli.verify.measured.guesswork.screen import STEPS, WIDE_STEPS, discrepancy
from gradcli.verify.measured.guesswork.untaken import BranchWatch
from gradcli.verify.measured.guesswork.usual_forms import ArrayForm
from gradcli.verify.measured.patience import Stalled

# Far out, log(p + 1e-12) is not the log(p) that is meant, and a sigmoid of X @ w rounds to 1.
MODEST_SCALES: tuple[float, ...] = (0.7, 0.3)
ORDINARY = 4.0  # beyond this scale, a formula may overflow without being wrong
SUSPICIOUS, GUARDED_SUSPICIOUS = 1e-6, 1e-3
GROSS = 0.25
# Up to this many entries: the further points, and how many of them may get the whole check.
EFFORTS = ((8, 30, 4), (2000, 10, 3), (math.inf, 4, 1))
_KINDS = {"index": "indices", "one-hot": "one-hot labels", "signs": "labels of -1 and 1"}


def check_at_points(
    target: Target,
    values: Mapping[str, Any],
    shapes: Mapping[str, Shape] | None = None,
    wrt: Wrt = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> tuple[Subject, TargetReport]:
    """The report, and the subject that it is about. The same seed gives the same points.

    Parameters with no value keep their defaults, or are drawn. Raises `GradError` for a name
    that the target lacks, and when no draw can be run.
    """
    request = Request(target, values, shapes or {}, wrt, seed)
    if request.drawn:
        first = first_outcome(request, progress)
    else:
        subject = request.subject({})
        first = CheckedGuess({}, subject, check_subject(subject, seed, progress))
    subject, report, notes = first.subject, first.report, _choices(request, first)
    if report.status in ("pass", "undecided"):
        subject, report, reached = _further(request, first)
        notes += reached
    report.notes += notes
    return subject, report


def _choices(request: Request, first: CheckedGuess) -> list[str]:
    notes = []
    if request.guessed:
        notes.append(f"gradcli chose the shapes: {shapes_text(request, first.guess)}")
    for name, form in first.guess.items():
        if form.kind in _KINDS:
            notes.append(f"{name} was drawn as {_KINDS[form.kind]}")
    return notes


def _further(request: Request, first: CheckedGuess) -> tuple[Subject, TargetReport, list[str]]:
    """The first further point that fails, or else the first point; and what was reached."""
    branches = BranchWatch(request.target)
    with suppress(GradError):
        branches.watch(first.subject)
    varied = [name for name in request.drawn if name != request.target.upstream_parameter]
    if not varied:
        return first.subject, first.report, branches.notes()
    entries = sum(value.size for value in first.subject.inputs.values())
    count, checks_left = next(effort[1:] for effort in EFFORTS if entries <= effort[0])
    bar, points = GUARDED_SUSPICIOUS if request.clues.guards else SUSPICIOUS, 1
    with suppress(GradError):
        bar = min(max(bar, 30 * discrepancy(first.subject, request.patience)), 0.01)
    for scale, subject in _points(request, first, count):
        # Far out, rounding turns log(1 - p) into stairs, whose slope is not the one meant.
        has_stairs = scale > 1 and request.clues.logarithms
        try:
            error = discrepancy(subject, request.patience, WIDE_STEPS if has_stairs else STEPS)
            branches.watch(subject)
        except Stalled:
            continue
        except GradError:
            error = math.nan
        if math.isnan(error) and scale > ORDINARY:
            continue
        points += 1
        if not error < (GROSS if has_stairs else bar) and checks_left:
            checks_left -= 1
            report = check_subject(subject, request.seed)
            if (
                report.status == "fail"
                or f"{name_of(subject.target.backward)} raised" in report.problem
            ):
                return subject, report, [_described(subject, varied, scale, points)]
    tried = "1 point" if points == 1 else f"{points} points of several signs and sizes"
    return (
        first.subject,
        first.report,
        [f"{', '.join(varied)}: drawn at {tried}", *branches.notes()],
    )


def _points(request: Request, first: CheckedGuess, count: int) -> Iterator[tuple[float, Subject]]:
    """Pairs of mirror images, scale by scale. One of a single sign stands in outside the domain."""
    saturates = request.clues.logarithms and (request.clues.guards or request.clues.products)
    scales = MODEST_SCALES if saturates else PYTHON_SCALES
    if count < 2 * len(PYTHON_SCALES) and not saturates:
        scales = scales[1:]  # the first point had the first scale
    dout, guess = request.target.upstream_parameter, first.guess
    if dout in request.drawn:
        guess = guess | {dout: ArrayForm(np.shape(first.subject.arguments[dout]))}
    for number in range(count):
        scale, attempt = scales[number // 2 % len(scales)], 100 + 4 * (number // 2)
        factor = -scale if number % 2 else scale
        for is_one_sided in (False, True):
            subject = request.subject(guess, around(factor, is_one_sided), attempt)
            if _is_in_domain(request, subject):
                yield scale, subject
                break


def _is_in_domain(request: Request, subject: Subject) -> bool:
    try:
        return bool(request.finite_outputs(subject))
    except GradError:
        return False


def _described(subject: Subject, varied: list[str], scale: float, number: int) -> str:
    values = {name: subject.arguments[name] for name in varied}
    if any(np.ndim(value) for value in values.values()):
        return f"this is drawn point {number}, with entries of about {scale:g} in size"
    return f"this is drawn point {number}: " + ", ".join(f"{k}={v!r}" for k, v in values.items())
