"""Run a target in a precision, and compare it with a reference or with itself in float64."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from gradcli.adapters.references import Reference, in_precision
from gradcli.adapters.subject import Subject
from gradcli.adapters.targets import Target, TargetRaised
from gradcli.core.arrays import joined, largest_finite
from gradcli.core.errors import GradError
from gradcli.core.precisions import FLOAT64, Precision
from gradcli.core.report import Array, GradientCheck, TargetReport
from gradcli.core.trees import kind, map_leaves
from gradcli.verify.against.bounds import (
    NEAR_MISS,
    Arrays,
    Truth,
    expectations,
    judged,
    unit_of,
    with_own_rounding,
)
from gradcli.verify.draws import around
from gradcli.verify.measured.guesswork.guesses import Guesses
from gradcli.verify.measured.guesswork.request import Guess, Request
from gradcli.verify.measured.guesswork.rivals import shapes_text
from gradcli.verify.measured.review import review

SCALES = (3.0, -3.0, 0.1, -0.1)  # of the further points
GAINS = (0.57, 0.66, 0.73, 0.87, 0.93)  # on the upstream gradient, to change how it all rounds


def check_narrowed(subject: Subject, wide: TargetReport, precision: Precision) -> TargetReport:
    """For code that is right in float64, whose gradient there is therefore the reference."""
    exact = _in_float64(subject, subject.target, precision)
    narrow = replace(subject, target=in_precision(subject.target, precision))

    def truth(point: Arrays, upstream: list[Array]) -> Arrays:
        return exact.reweighted(upstream).gradients(point)

    with np.errstate(all="ignore"):
        if not narrow.finite_outputs():
            raise GradError(
                f"{wide.target} is right in float64, but not finite in {precision.name}"
            )
        checks = _checks(narrow, exact, truth, {}, precision)
    note = f"right in float64; the table compares {precision.name} with that"
    checks = {name: check for name, check in checks.items() if name in wide.checks}
    return replace(wide, checks=checks, notes=[*wide.notes, note])


def _in_float64(subject: Subject, target: Target, precision: Precision) -> Subject:
    """At the numbers that a run in `precision` is given."""
    arguments = map_leaves(lambda _, leaf: _rounded(leaf, precision), subject.arguments)
    return replace(subject, target=target, arguments=arguments)


def _rounded(leaf: Any, precision: Precision) -> Any:
    return precision.rounded(leaf) if isinstance(leaf, np.ndarray) and kind(leaf) == "f" else leaf


def check_against(request: Request, name: str, code: Any, precision: Precision) -> TargetReport:
    """The worst of the points. `code` is the reference."""
    target = request.target
    request = replace(request, target=in_precision(target, precision))
    guesses = Guesses(request)
    _, square = next(iter(guesses), None) or (0.0, guesses.furthest())
    guess = guesses.sizer.spread(square)
    first = request.in_domain(guess)
    with np.errstate(all="ignore"):
        report, points = _report(Reference(name, code, first, precision), target), 1
        for subject in _further(request, guess, first) if report.status != "fail" else ():
            other, points = _report(Reference(name, code, subject, precision), target), points + 1
            # A point at which rounding swamps the gradient says nothing against the others.
            if other.status == "fail" or any(NEAR_MISS in c.note for c in other.checks.values()):
                report = other
            if report.status == "fail":
                break
    tried = "1 point" if points == 1 else f"{points} points"
    report.notes.insert(0, f"run in {precision.name} at {tried}; numeric is the gradient of {name}")
    if request.guessed:
        report.notes.append(f"gradcli chose the shapes: {shapes_text(request, guess)}")
    return report


def _further(request: Request, guess: Guess, first: Subject) -> Iterator[Subject]:
    dout = request.target.upstream_parameter
    if not set(request.drawn) - {dout}:
        return
    for attempt, scale in enumerate(SCALES, 100):
        subject = request.subject(guess, around(scale, False), attempt)
        if dout:
            subject.arguments[dout] = first.arguments[dout]
        with suppress(GradError):  # outside the domain
            if request.finite_outputs(subject):
                yield subject


def _report(reference: Reference, target: Target) -> TargetReport:
    subject, precision = reference.subject, reference.precision
    point, upstream = _rounded_point(subject, precision)
    narrow: Arrays = {}
    if reference.can_narrow:
        with suppress(TargetRaised):  # not every operation has a kernel for every type
            narrow = reference.results(point, upstream, precision)[1]

    def truth(point: Arrays, upstream: list[Array]) -> Arrays:
        return reference.results(point, upstream, FLOAT64)[1]

    checks = _checks(subject, _in_float64(subject, target, precision), truth, narrow, precision)
    report = TargetReport(subject.target.name, checks, subject.unchecked)
    if code := getattr(inspect.unwrap(subject.target.backward), "__code__", None):
        report.file, report.line = code.co_filename, code.co_firstlineno
    review(subject, report)
    theirs = joined(reference.results(point, upstream, FLOAT64)[0])
    gap = largest_finite(joined(subject.outputs(point)) - theirs)
    if gap > 16 * unit_of(precision) * largest_finite(theirs):
        report.notes.append(
            f"the output differs from the reference's by up to {gap:.2g}, which is right only if "
            "the gradient is a surrogate on purpose"
        )
    return report


def _rounded_point(subject: Subject, precision: Precision) -> tuple[Arrays, list[Array]]:
    point = {name: precision.rounded(x) for name, x in subject.inputs.items()}
    return point, [precision.rounded(each) for each in subject.upstream]


def _checks(
    subject: Subject, wide: Subject, truth: Truth, narrow: Arrays, precision: Precision
) -> dict[str, GradientCheck]:
    point, upstream = _rounded_point(subject, precision)
    subject = subject.reweighted(upstream)
    claims = subject.gradients(point)
    gains = GAINS if subject.target.is_fed_upstream else ()
    gained = {gain: subject.gradients(point, gain) for gain in gains}
    wide_claims: Arrays = {}
    with suppress(GradError):  # a kernel may take one type only
        wide_claims = wide.reweighted(upstream).gradients(point)
    checks = {}
    for name, expected in expectations(truth, point, upstream, precision, narrow).items():
        if point[name].size:
            equals = [claims[name], *(each[name] / gain for gain, each in gained.items())]
            widened = with_own_rounding(expected, equals, precision)
            checks[name] = judged(name, claims[name], wide_claims.get(name), widened, precision)
    return checks
