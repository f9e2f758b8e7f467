"""Find the first wrong line of a backward pass, whether it was written in .grad or in Python."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gradcli.core.report import WrongLine
from gradcli.diagnose.alibis import Alibis, Recognise, Suspects
from gradcli.diagnose.culprit import culprit_of
from gradcli.diagnose.excuses import is_convention
from gradcli.diagnose.hints import hint_for
from gradcli.diagnose.tape import TooLong
from gradcli.diagnose.truth import VariableTruth
from gradcli.diagnose.waypoints import BackwardLine, Waypoint, waypoints_of


class Diagnosis(NamedTuple):
    wrong_line: WrongLine | None = None
    hint: str = ""


def blame(
    assignments: Sequence[BackwardLine],
    wrong_results: Mapping[BackwardLine, VariableTruth],
    sizes: Collection[int],
    recognise: Recognise | None = None,
) -> Diagnosis:
    """Walk back from the wrong results as far as the gradients are wrong, then take the first."""
    waypoints = waypoints_of(assignments, wrong_results)
    suspects = {waypoint for waypoint in waypoints if waypoint.is_result}
    for waypoint in reversed(waypoints):
        if waypoint in suspects:
            suspects.update(source for source in waypoint.sources if not source.is_right)
    excused: set[Waypoint] = set()
    alibis = Alibis(assignments, waypoints, recognise) if recognise else None
    for waypoint in (waypoint for waypoint in waypoints if waypoint in suspects):
        is_misnamed = alibis and not waypoint.is_result and alibis.is_misnamed(waypoint.history[-1])
        if not (is_misnamed or is_convention(waypoint, excused, sizes)):
            return _explain(waypoint, sizes, alibis)
        excused.add(waypoint)
    return Diagnosis()


def _other_suspects(culprit: BackwardLine, others: Sequence[BackwardLine]) -> str:
    places = sorted({line.place for line in others} - {culprit.place})
    numbers = [str(line) if file == culprit.file else f"{file}:{line}" for file, line in places]
    if not numbers:
        return ""
    lines = "line" if len(numbers) == 1 else "lines"
    return f"The numbers do not rule out {lines} {', '.join(numbers)}."


def _explain(waypoint: Waypoint, sizes: Collection[int], alibis: Alibis | None) -> Diagnosis:
    truth, scale = _intent(waypoint)
    last = waypoint.history[-1]
    claimed = waypoint.value if scale == 1 else waypoint.value / scale
    culprit, line_hint = culprit_of(waypoint, truth, scale, sizes)
    if culprit.is_given:  # a parameter that is changed in place was right when it arrived
        culprit = last
    likeliest, others = alibis.suspects(culprit) if alibis else Suspects(culprit)
    if likeliest.place != culprit.place:
        culprit, line_hint = likeliest, ""
    if culprit.shared_with:
        line_hint = f"This line also changes {last.name}, the same array as {culprit.shared_with}."
    if culprit.allocates:
        return Diagnosis()  # the slip is a line that should have filled it
    fitted = truth.fitted(claimed)
    index = None if fitted is None else truth.telling_index(fitted)
    name, got = last.name, waypoint.value
    if fitted is not None and index is not None:
        name, got = f"{name}{list(index)}", np.asarray(fitted[index] * scale)
    expected = np.asarray(truth.at(index) * scale)
    wrong_line = WrongLine(culprit.file, culprit.line, culprit.text, name, got, expected)
    with suppress(TooLong):  # the line is worth having without its hint
        line_hint = line_hint or hint_for(last.name, claimed, truth, sizes)
    hints = [line_hint, _other_suspects(culprit, others)]
    return Diagnosis(wrong_line, "\n".join(filter(None, hints)))


def _intent(waypoint: Waypoint) -> tuple[VariableTruth, float]:
    """The truth that a waypoint was meant to be, and the factor by which convention scales it."""
    # The sources are right or excused, so a factor in them is a convention that may still hold.
    scales = {1.0, *(source.factor or 1.0 for source in waypoint.sources if not waypoint.is_result)}

    def misfit(truth: VariableTruth) -> tuple[bool, ...]:
        earlier = (line.value / scale for line in waypoint.history[:-1] for scale in scales)
        is_dealt_with = any(value.any() and truth.is_matched_by(value) for value in earlier)
        projection = truth.read(waypoint.value)
        is_unlike = projection is None or projection.factor_over(truth.projection) is None
        return projection is None, is_dealt_with, is_unlike, truth.is_unnamed

    # Of the values that a name held, the backward pass meets the last one first.
    truth = min(reversed(waypoint.truths), key=misfit)
    projection = truth.read(waypoint.value)
    if projection is None:
        return truth, 1.0
    ratio = np.linalg.norm(projection.values) / np.linalg.norm(truth.projection.values)
    return truth, min(sorted(scales), key=lambda scale: abs(np.log(ratio / abs(scale))))
