"""Check a target where its shapes are guesses: `fail` only if no sensible reading clears it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, takewhile

from gradcli.adapters.subject import Subject
from gradcli.core.errors import GradError
from gradcli.core.report import TargetReport
from gradcli.verify.measured.gradients import Progress, check_subject
from gradcli.verify.measured.guesswork.forms import SCALAR, Form, Kind, role_of
from gradcli.verify.measured.guesswork.readings import DOUBTFUL, REACH, Readings
from gradcli.verify.measured.guesswork.request import Reading, Request
from gradcli.verify.measured.guesswork.screen import discrepancy

MOST_RIVALS = 80
MOST_CHECKS = 6
PROMISING = 0.02  # a discrepancy under which a rival gets the whole check
LABEL_KINDS: tuple[Kind, ...] = ("one-hot", "signs")


@dataclass
class Outcome:
    reading: Reading
    subject: Subject
    report: TargetReport

    @property
    def is_misfit(self) -> bool:
        """The backward pass did not suit the shapes, so it may have been written for others."""
        checks = self.report.checks.values()
        return bool(self.report.problem) or any(check.misshapen for check in checks)


def first_outcome(request: Request, progress: Progress | None) -> Outcome:
    """The check at the likeliest reading, or at the one that the code is evidently written for."""
    readings = Readings(request)
    rest = iter(readings)
    cost, square = next(rest, None) or (0.0, readings.furthest())
    lead = _checked(request, readings.sizer.spread(square), progress)
    if lead.report.status in ("pass", "undecided"):
        return lead
    for labelled in filter(partial(_is_promising, request), _relabelled(request, lead.reading)):
        if (outcome := _checked(request, labelled)).report.status == "pass":
            return outcome
    if not request.guessed:
        return lead
    within_reach = takewhile(lambda each: each[0] < cost + REACH, rest)
    rivals = [(extra - cost, each) for extra, each in islice(within_reach, MOST_RIVALS)]
    for doubt, reading in islice(_promising(request, readings, lead, square, rivals), MOST_CHECKS):
        outcome = _checked(request, reading)
        if outcome.report.status == "pass":
            is_evident = doubt < DOUBTFUL and (lead.is_misfit or _is_truer_loss(outcome, lead))
            return outcome if is_evident else _question(request, lead, outcome)
    # Other shapes would settle which gradient is whose by chance, unless the rest are labels.
    has_labels = any(role_of(name) == "target" for name in request.guessed)
    if "--wrt" in lead.report.problem and not has_labels:
        return lead
    if lead.is_misfit:  # wrong values say more than wrong shapes do
        likely = [each for doubt, each in rivals if doubt < DOUBTFUL and _fits(request, each)]
        for reading in islice(filter(partial(_fits, request), [square, *likely]), 2):
            for each in (readings.sizer.spread(reading), reading):
                outcome = _checked(request, each)
                if outcome.report.status == "fail" and not outcome.is_misfit:
                    return outcome
    return lead


def _promising(
    request: Request,
    readings: Readings,
    lead: Outcome,
    square: Reading,
    rivals: list[tuple[float, Reading]],
) -> Iterator[tuple[float, Reading]]:
    """The other readings at which the gradient looks right, and how doubtful each is."""
    exact = [_as_long_as_gradients(request, lead), *([square] if request.clues.squares else [])]
    yield from (
        (0.0, each) for each in exact if each != lead.reading and _is_promising(request, each)
    )
    for doubt, rival in rivals:
        yield from ((doubt, each) for each in _spread_if_promising(request, readings, rival))
    for doubt, rival in [(0.0, square), *rivals[:MOST_CHECKS]]:
        if names := _with_scalar_gradients(request, rival):
            numbers = rival | dict.fromkeys(names, SCALAR)
            total = doubt + readings.cost_as_numbers(names)
            if total < REACH and any(form.shape for form in numbers.values()):
                found = _spread_if_promising(request, readings, numbers)
                yield from ((total, each) for each in found)


def _spread_if_promising(request: Request, readings: Readings, rival: Reading) -> Iterator[Reading]:
    for reading in (rival, *_relabelled(request, rival)):
        if _is_promising(request, reading, if_unclear=True):
            spread = readings.sizer.spread(reading)
            if _is_promising(request, spread):
                yield spread
                return


def _with_scalar_gradients(request: Request, reading: Reading) -> list[str]:
    """The arguments that were guessed to be arrays, and that get a number for a gradient."""
    try:
        gradients = request.patience.call(request.in_domain(reading).gradients)
    except GradError:
        return []
    arrays = [name for name in request.guessed if reading[name].shape and name in gradients]
    return [name for name in arrays if not gradients[name].shape]


def _is_truer_loss(outcome: Outcome, lead: Outcome) -> bool:
    """Code that takes no upstream gradient is written for a value that is one number."""
    if lead.subject.target.takes_upstream:
        return False
    return outcome.subject.outputs()[0].size == 1 < lead.subject.outputs()[0].size


def _as_long_as_gradients(request: Request, lead: Outcome) -> Reading:
    """Code that reads x[0] and x[1] runs on a longer x, but its gradient has two entries."""
    checks = {name: check for name, check in lead.report.checks.items() if name in request.guessed}
    shapes = {name: check.backprop.shape for name, check in checks.items() if check.misshapen}
    if len(request.guessed) > 1:
        shapes = {name: shape for name, shape in shapes.items() if len(shape) == 1}
    shapes = {name: shape for name, shape in shapes.items() if shape}
    return lead.reading | {name: Form(shape) for name, shape in shapes.items()}


def _relabelled(request: Request, reading: Reading) -> list[Reading]:
    """Drawn targets as labels: a loss may be right only for those."""
    labels = [n for n, form in reading.items() if role_of(n) == "target" and form.kind == "real"]
    if not labels or not any(form.shape for form in reading.values()):
        return []
    return [
        reading | {name: replace(reading[name], kind=kind) for name in labels}
        for kind in LABEL_KINDS
    ]


def _checked(request: Request, reading: Reading, progress: Progress | None = None) -> Outcome:
    subject = request.in_domain(reading)
    report = check_subject(subject, request.seed, progress)
    # Labels have no gradient, so one that is checked must be right for any numbers.
    if any(reading[name].kind in LABEL_KINDS for name in reading.keys() & report.checks.keys()):
        report.problem = "a differentiated input was drawn as labels"
    return Outcome(reading, subject, report)


def _is_promising(request: Request, reading: Reading, if_unclear: bool = False) -> bool:
    """`if_unclear` answers where axes of one length may hide which gradient is whose."""
    try:
        return discrepancy(request.in_domain(reading), request.patience) < PROMISING
    except GradError as error:
        return if_unclear and "--wrt" in error.message


def _fits(request: Request, reading: Reading) -> bool:
    try:
        return discrepancy(request.in_domain(reading), request.patience) != math.inf
    except GradError:
        return False


def _question(request: Request, lead: Outcome, cleared: Outcome) -> Outcome:
    report = TargetReport(lead.report.target, file=lead.report.file, line=lead.report.line)
    report.problem = (
        f"the gradient is right with {shapes_text(request, cleared.reading)}, but not with "
        f"{shapes_text(request, lead.reading)}; say which is meant with --shape, "
        "or with --at for a number"
    )
    return replace(lead, report=report)


def shapes_text(request: Request, reading: Reading) -> str:
    """Such as `x=4x3, y=4, reg a number`, in the spelling of --shape."""
    sizes = {name: "x".join(map(str, reading[name].shape)) for name in request.guessed}
    return ", ".join(f"{n}={size}" if size else f"{n} a number" for n, size in sizes.items())
