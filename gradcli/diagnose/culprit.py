"""Of the lines that build one wrong gradient, the one to blame."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gradcli.diagnose.hints import factor_hint
from gradcli.diagnose.truth import Projection, VariableTruth
from gradcli.diagnose.waypoints import BackwardLine, Waypoint


class Culprit(NamedTuple):
    assignment: BackwardLine
    hint: str = ""  # about this line alone


class _Term(NamedTuple):
    """A line, and the gradient after it or else what it adds to the gradient."""

    assignment: BackwardLine
    amount: Projection


def culprit_of(
    waypoint: Waypoint, truth: VariableTruth, scale: float, sizes: Collection[int]
) -> Culprit:
    """The first explanation that fits, from the most particular to the most general."""
    lines = _since_last_right(waypoint, scale)
    if len(lines) == 1:
        return Culprit(lines[0])
    after = {line: truth.read(line.value / scale) for line in lines}
    if after[lines[-1]] is None:  # then the first line with the wrong shape is to blame
        return Culprit(next(line for line in lines if after[line] is None))
    states = [_Term(line, amount) for line, amount in after.items() if amount is not None]
    return (
        _overwriter(lines, truth, scale, missing=truth.projection - states[-1].amount)
        or _uneven_scaling(states, truth)
        or _wrong_term(_since_last_restart(states), truth, sizes)
    )


def _since_last_right(waypoint: Waypoint, scale: float) -> list[BackwardLine]:
    for index in range(len(waypoint.history) - 2, -1, -1):
        value = waypoint.history[index].value / scale
        if value.any() and any(truth.is_matched_by(value) for truth in waypoint.truths):
            return waypoint.history[index + 1 :]
    return waypoint.history


def _overwriter(
    lines: Sequence[BackwardLine], truth: VariableTruth, scale: float, missing: Projection
) -> Culprit | None:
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
    for line, amount in lost.values():
        if amount.shows(missing):
            return Culprit(line, f"This line overwrites {line.name}: it needs += in place of =.")
    return None


def _uneven_scaling(states: Sequence[_Term], truth: VariableTruth) -> Culprit | None:
    """A line that only scales the gradient, and yet takes it out of proportion with the truth."""
    for before, after in pairwise(states):
        was_in_proportion = _is_in_proportion(before, truth)
        if after.assignment.scales and was_in_proportion and not _is_in_proportion(after, truth):
            return Culprit(after.assignment)
    return None


def _since_last_restart(states: Sequence[_Term]) -> Sequence[_Term]:
    """A line that does not read the one before it starts the sum afresh."""
    for at in range(len(states) - 1, 0, -1):
        if states[at - 1].assignment not in states[at].assignment.reads:
            return states[at:]
    return states


def _wrong_term(states: Sequence[_Term], truth: VariableTruth, sizes: Collection[int]) -> Culprit:
    """In a sum: a wrong factor on the whole or on one term, or a term that no use sends back."""
    terms, scalings = _terms(states)
    total = states[-1]
    if not terms:
        return Culprit(total.assignment)
    if scalings and _is_in_proportion(total, truth):
        return Culprit(scalings[-1])
    if len(terms) == 1:
        return Culprit(terms[0].assignment)
    unexplained = [term for term in terms if not truth.shares_making(term.amount)]
    error = total.amount - truth.projection
    for line, amount in unexplained or terms:
        if hint := factor_hint("This line's term", amount, amount - error, sizes):
            return Culprit(line, hint)
    return Culprit((unexplained[0] if unexplained else terms[-1]).assignment)


def _is_in_proportion(state: _Term, truth: VariableTruth) -> bool:
    return state.amount.factor_over(truth.projection) is not None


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
