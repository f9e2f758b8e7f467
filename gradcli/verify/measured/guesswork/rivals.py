"""Check a target where its shapes are guesses: `fail` only if no sensible guess clears it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, takewhile

from gradcli.adapters.subject import Subject
from gradcli.core.errors import GradError
from gradcli.core.report import TargetReport
from gradcli.verify.measured.gradients import Progress, check_subject
from gradcli.verify.measured.guesswork.guesses import DOUBTFUL, REACH, Guesses
from gradcli.verify.measured.guesswork.request import Guess, Request
from gradcli.verify.measured.guesswork.screen import discrepancy
from gradcli.verify.measured.guesswork.usual_forms import SCALAR, ArrayForm, EntryKind, role_of

MOST_RIVALS = 80
MOST_CHECKS = 6
PROMISING = 0.02  # a discrepancy under which a rival gets the whole check
LABEL_KINDS: tuple[EntryKind, ...] = ("one-hot", "signs")


@dataclass
class CheckedGuess:
    guess: Guess
    subject: Subject
    report: TargetReport

    @property
    def is_misfit(self) -> bool:
        """The backward pass did not suit the shapes, so it may have been written for others."""
        checks = self.report.checks.values()
        return bool(self.report.problem) or any(check.misshapen for check in checks)


def first_outcome(request: Request, progress: Progress | None) -> CheckedGuess:
    """The check at the likeliest guess, or at the one that the code is evidently written for."""
    guesses = Guesses(request)
    rest = iter(guesses)
    cost, square = next(rest, None) or (0.0, guesses.furthest())
    lead = _checked(request, guesses.sizer.spread(square), progress)
    if lead.report.status in ("pass", "undecided"):
        return lead
    for labelled in filter(partial(_is_promising, request), _relabelled(request, lead.guess)):
        if (outcome := _checked(request, labelled)).report.status == "pass":
            return outcome
    if not request.guessed:
        return lead
    within_reach = takewhile(lambda each: each[0] < cost + REACH, rest)
    rivals = [(extra - cost, each) for extra, each in islice(within_reach, MOST_RIVALS)]
    for doubt, guess in islice(_promising(request, guesses, lead, square, rivals), MOST_CHECKS):
        outcome = _checked(request, guess)
        if outcome.report.status == "pass":
            is_evident = doubt < DOUBTFUL and (lead.is_misfit or _is_truer_loss(outcome, lead))
            return outcome if is_evident else _question(request, lead, outcome)
    # Other shapes would settle which gradient is whose by chance, unless the rest are labels.
    has_labels = any(role_of(name) == "target" for name in request.guessed)
    if "--wrt" in lead.report.problem and not has_labels:
        return lead
    if lead.is_misfit:  # wrong values say more than wrong shapes do
        likely = [each for doubt, each in rivals if doubt < DOUBTFUL and _fits(request, each)]
        for guess in islice(filter(partial(_fits, request), [square, *likely]), 2):
            for each in (guesses.sizer.spread(guess), guess):
                outcome = _checked(request, each)
                if outcome.report.status == "fail" and not outcome.is_misfit:
                    return outcome
    return lead


def _promising(
    request: Request,
    guesses: Guesses,
    lead: CheckedGuess,
    square: Guess,
    rivals: list[tuple[float, Guess]],
) -> Iterator[tuple[float, Guess]]:
    """The other guesses at which the gradient looks right, and how doubtful each is."""
    exact = [_as_long_as_gradients(request, lead), *([square] if request.clues.squares else [])]
    yield from (
        (0.0, each) for each in exact if each != lead.guess and _is_promising(request, each)
    )
    for doubt, rival in rivals:
        yield from ((doubt, each) for each in _spread_if_promising(request, guesses, rival))
    for doubt, rival in [(0.0, square), *rivals[:MOST_CHECKS]]:
        if names := _with_scalar_gradients(request, rival):
            numbers = rival | dict.fromkeys(names, SCALAR)
            total = doubt + guesses.cost_as_numbers(names)
            if total < REACH and any(form.shape for form in numbers.values()):
                found = _spread_if_promising(request, guesses, numbers)
                yield from ((total, each) for each in found)


def _spread_if_promising(request: Request, guesses: Guesses, rival: Guess) -> Iterator[Guess]:
    for guess in (rival, *_relabelled(request, rival)):
        if _is_promising(request, guess, if_unclear=True):
            spread = guesses.sizer.spread(guess)
            if _is_promising(request, spread):
                yield spread
                return


def _with_scalar_gradients(request: Request, guess: Guess) -> list[str]:
    """The arguments that were guessed to be arrays, and that get a number for a gradient."""
    try:
        gradients = request.patience.call(request.in_domain(guess).gradients)
    except GradError:
        return []
    arrays = [name for name in request.guessed if guess[name].shape and name in gradients]
    return [name for name in arrays if not gradients[name].shape]


def _is_truer_loss(outcome: CheckedGuess, lead: CheckedGuess) -> bool:
    """Code that takes no upstream gradient is written for a value that is one number."""
    if lead.subject.target.takes_upstream:
        return False
    return outcome.subject.outputs()[0].size == 1 < lead.subject.outputs()[0].size


def _as_long_as_gradients(request: Request, lead: CheckedGuess) -> Guess:
    """Code that reads x[0] and x[1] runs on a longer x, but its gradient has two entries."""
    checks = {name: check for name, check in lead.report.checks.items() if name in request.guessed}
    shapes = {name: check.backprop.shape for name, check in checks.items() if check.misshapen}
    if len(request.guessed) > 1:
        shapes = {name: shape for name, shape in shapes.items() if len(shape) == 1}
    shapes = {name: shape for name, shape in shapes.items() if shape}
    return lead.guess | {name: ArrayForm(shape) for name, shape in shapes.items()}


def _relabelled(request: Request, guess: Guess) -> list[Guess]:
    """Drawn targets as labels: a loss may be right only for those."""
    labels = [n for n, form in guess.items() if role_of(n) == "target" and form.kind == "real"]
    if not labels or not any(form.shape for form in guess.values()):
        return []
    return [
        guess | {name: replace(guess[name], kind=kind) for name in labels} for kind in LABEL_KINDS
    ]


def _checked(request: Request, guess: Guess, progress: Progress | None = None) -> CheckedGuess:
    subject = request.in_domain(guess)
    report = check_subject(subject, request.seed, progress)
    # Labels have no gradient, so one that is checked must be right for any numbers.
    if any(guess[name].kind in LABEL_KINDS for name in guess.keys() & report.checks.keys()):
        report.problem = "a differentiated input was drawn as labels"
    return CheckedGuess(guess, subject, report)


def _is_promising(request: Request, guess: Guess, if_unclear: bool = False) -> bool:
    """`if_unclear` answers where axes of one length may hide which gradient is whose."""
    try:
        return discrepancy(request.in_domain(guess), request.patience) < PROMISING
    except GradError as error:
        return if_unclear and "--wrt" in error.message


def _fits(request: Request, guess: Guess) -> bool:
    try:
        return discrepancy(request.in_domain(guess), request.patience) != math.inf
    except GradError:
        return False


def _question(request: Request, lead: CheckedGuess, cleared: CheckedGuess) -> CheckedGuess:
    report = TargetReport(lead.report.target, file=lead.report.file, line=lead.report.line)
    report.problem = (
        f"the gradient is right with {shapes_text(request, cleared.guess)}, but not with "
        f"{shapes_text(request, lead.guess)}; say which is meant with --shape, "
        "or with --at for a number"
    )
    return replace(lead, report=report)


def shapes_text(request: Request, guess: Guess) -> str:
    """Such as `x=4x3, y=4, reg a number`, in the spelling of --shape."""
    sizes = {name: "x".join(map(str, guess[name].shape)) for name in request.guessed}
    return ", ".join(f"{n}={size}" if size else f"{n} a number" for n, size in sizes.items())
