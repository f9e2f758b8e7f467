"""Find the first wrong line of a backward pass, whether it was written in .grad or in Python."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gradcli.core.report import WrongLine
from gradcli.diagnose.excuses import is_convention
from gradcli.diagnose.hints import factor_hint, hint_for
from gradcli.diagnose.links import BackwardLine, Link, chain_of
from gradcli.diagnose.truth import Projection, VariableTruth


class Diagnosis(NamedTuple):
    wrong_line: WrongLine | None = None
    hint: str = ""


class _Term(NamedTuple):
    """What one line adds to a gradient, after any scaling by later lines."""

    assignment: BackwardLine
    amount: Projection


def blame(
    assignments: Sequence[BackwardLine],
    wrong_results: Mapping[BackwardLine, VariableTruth],
    sizes: Collection[int],
) -> Diagnosis:
    """Walk back from the wrong results as far as the gradients are wrong, then take the first."""
    links = chain_of(assignments, wrong_results)
    suspects = {link for link in links if link.is_result}
    for link in reversed(links):
        if link in suspects:
            suspects.update(source for source in link.sources if not source.is_right)
    excused: set[Link] = set()
    for link in (link for link in links if link in suspects):
        if not is_convention(link, excused, sizes):
            return _explain(link, sizes)
        excused.add(link)
    return Diagnosis()


def _explain(link: Link, sizes: Collection[int]) -> Diagnosis:
    truth, scale = _intent(link)
    last = link.history[-1]
    claimed = link.value if scale == 1 else link.value / scale
    culprit, line_hint = _culprit(link, truth, scale, sizes)
    if culprit.is_given:  # a parameter that is changed in place was right when it arrived
        culprit = last
    if culprit.shared_with:
        line_hint = f"This line also changes {last.name}, the same array as {culprit.shared_with}."
    whole_hint = hint_for(last.name, claimed, truth, sizes)
    fitted = truth.fitted(claimed)
    index = None if fitted is None else truth.telling_index(fitted)
    name, got = last.name, link.value
    if fitted is not None and index is not None:
        name, got = f"{name}{list(index)}", np.asarray(fitted[index] * scale)
    expected = np.asarray(truth.at(index) * scale)
    wrong_line = WrongLine(culprit.file, culprit.line, culprit.text, name, got, expected)
    return Diagnosis(wrong_line, line_hint or whole_hint)


def _intent(link: Link) -> tuple[VariableTruth, float]:
    """The truth that a link was meant to be, and the factor by which convention scales it."""
    # The sources are right or excused, so a factor in them is a convention that may still hold.
    scales = {1.0, *(source.factor or 1.0 for source in link.sources if not link.is_result)}

    def misfit(truth: VariableTruth) -> tuple[bool, ...]:
        earlier = (line.value / scale for line in link.history[:-1] for scale in scales)
        is_dealt_with = any(value.any() and truth.is_matched_by(value) for value in earlier)
        projection = truth.read(link.value)
        is_unlike = projection is None or projection.factor_over(truth.projection) is None
        return projection is None, is_dealt_with, is_unlike, truth.is_unnamed

    # Of the values that a name held, the backward pass meets the last one first.
    truth = min(reversed(link.truths), key=misfit)
    projection = truth.read(link.value)
    if projection is None:
        return truth, 1.0
    ratio = np.linalg.norm(projection.values) / np.linalg.norm(truth.projection.values)
    return truth, min(sorted(scales), key=lambda scale: abs(np.log(ratio / abs(scale))))


def _culprit(
    link: Link, truth: VariableTruth, scale: float, sizes: Collection[int]
) -> tuple[BackwardLine, str]:
    """The wrong one among the lines that build a gradient, and a hint about that line alone."""
    lines = _since_last_right(link, scale)
    if len(lines) == 1:
        return lines[0], ""
    projections = [truth.read(line.value / scale) for line in lines]
    if (total := projections[-1]) is None:
        return next(line for line, r in zip(lines, projections, strict=True) if r is None), ""
    states = [_Term(line, r) for line, r in zip(lines, projections, strict=True) if r is not None]
    if overwriter := _overwriter(lines, truth, scale, truth.projection - total):
        return overwriter, f"This line overwrites {overwriter.name}: it needs += in place of =."
    for before, after in pairwise(states):
        was_in_proportion = before.amount.factor_over(truth.projection) is not None
        is_in_proportion = after.amount.factor_over(truth.projection) is not None
        if after.assignment.scales and was_in_proportion and not is_in_proportion:
            return after.assignment, ""
    pairs = enumerate(pairwise(state.assignment for state in states), 1)
    restart = max((at for at, (before, after) in pairs if before not in after.reads), default=0)
    terms, scalings = _terms(states[restart:])
    if not terms:
        return lines[-1], ""
    if scalings and total.factor_over(truth.projection) is not None:
        return scalings[-1], ""
    doubtful = [term for term in terms if not truth.shares_making(term.amount)]
    error = total - truth.projection
    for term in doubtful or terms if len(terms) > 1 else ():
        if hint := factor_hint("This line's term", term.amount, term.amount - error, sizes):
            return term.assignment, hint
    return (doubtful[0] if doubtful else terms[-1]).assignment, ""


def _since_last_right(link: Link, scale: float) -> list[BackwardLine]:
    for index in range(len(link.history) - 2, -1, -1):
        value = link.history[index].value / scale
        if value.any() and any(truth.is_matched_by(value) for truth in link.truths):
            return link.history[index + 1 :]
    return link.history


def _overwriter(
    lines: Sequence[BackwardLine], truth: VariableTruth, scale: float, missing: Projection
) -> BackwardLine | None:
    """The line that threw away exactly what is missing, over however many rounds of a loop."""
    lost: dict[int, _Term] = {}
    for before, after in pairwise(lines):
        if after.is_piece and after.value.shape == before.value.shape:
            dropped = np.where(after.value == before.value, 0, before.value)
        elif before not in after.reads:
            dropped = before.value
        else:
            continue
        if (amount := truth.read(dropped / scale)) is not None:
            _add_to_line(lost, _Term(after, amount))
    return next((term.assignment for term in lost.values() if term.amount.shows(missing)), None)


def _terms(states: Sequence[_Term]) -> tuple[list[_Term], list[BackwardLine]]:
    """What each line adds in all, and the lines that only scale what is there."""
    terms = {states[0].assignment.line: states[0]}
    scalings = []
    for before, after in pairwise(states):
        factor = after.amount.factor_over(before.amount) if after.assignment.scales else None
        if factor is None:
            _add_to_line(terms, _Term(after.assignment, after.amount - before.amount))
        else:
            terms = {line: _Term(t.assignment, t.amount * factor) for line, t in terms.items()}
            scalings.append(after.assignment)
    return [term for term in terms.values() if not _is_nothing(term.amount)], scalings


def _add_to_line(terms: dict[int, _Term], term: _Term) -> None:
    line = term.assignment.line
    earlier = terms.get(line)
    terms[line] = term if earlier is None else _Term(term.assignment, earlier.amount + term.amount)


def _is_nothing(amount: Projection) -> bool:
    return amount.agrees(amount * 0)
