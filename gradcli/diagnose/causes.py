"""Causes that one gradient's numbers cannot show, found by trying the code in other ways."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gradcli.adapters.subject import InputValues, Subject
from gradcli.core.errors import GradError
from gradcli.core.gradient_names import bare_name
from gradcli.core.report import Array, TargetReport
from gradcli.diagnose.carries import idle_carry
from gradcli.diagnose.guards import lone_guard
from gradcli.diagnose.nudged_truth import MeasuredTruth


class _Reparametrisation(NamedTuple):
    factor: Callable[[Array], Array]  # the claim over the truth, from the input
    hint: str


_REPARAMETRISATIONS = (
    _Reparametrisation(lambda x: x, "is the gradient for log({0}), not for {0}: divide it by {0}."),
    _Reparametrisation(
        lambda x: np.exp(-x), "is the gradient for exp({0}), not for {0}: multiply it by exp({0})."
    ),
)


def cause_of(subject: Subject, report: TargetReport) -> str:
    """One sentence on why a check of Python code failed, or nothing."""
    wrong = [
        name
        for name, check in report.checks.items()
        if check.status == "fail" and not check.misshapen and name not in subject.missing
    ]
    return next(filter(None, _causes(subject, wrong)), "") if wrong else ""


def _causes(subject: Subject, wrong: list[str]) -> Iterator[str]:
    yield _ignored_upstream(subject, wrong)
    yield idle_carry(subject.target.backward)
    yield _other_parameter(subject, wrong[0])
    yield lone_guard(subject, wrong)


def _ignored_upstream(subject: Subject, wrong: list[str]) -> str:
    if not subject.target.is_fed_upstream:
        return ""
    usual = subject.gradients()
    # Other signs, sizes and proportions, since a backward pass may read just one of them.
    weights = [np.asarray(-3 * each * abs(each)) for each in subject.upstream]
    other = subject.reweighted(weights).gradients()
    for name in wrong:
        if usual[name].any() and np.array_equal(usual[name], other[name]):
            return (
                f"d{bare_name(name)} is the same whatever the upstream gradient is: "
                "the backward pass ignores it, where the chain rule multiplies by it."
            )
    return ""


def _other_parameter(subject: Subject, name: str) -> str:
    """At one point an input may happen to equal a slip's factor, so a second must agree."""
    value = subject.inputs[name].astype(float)
    kinds = list(_REPARAMETRISATIONS)
    for point in (value, np.asarray(0.83 * value)):
        claimed, truth = subject.gradients({name: point})[name], _truth(subject, name, point)
        readings = [(kind, truth.read(np.asarray(claimed / kind.factor(point)))) for kind in kinds]
        kinds = [kind for kind, read in readings if read and read.shows(truth.projection)]
        if not kinds or truth.is_matched_by(claimed):
            return ""
    return f"d{bare_name(name)} {kinds[0].hint.format(name)}"


def _truth(subject: Subject, name: str, point: Array) -> MeasuredTruth:
    return MeasuredTruth(point, lambda offset: _output_at(subject, {name: point + offset}))


def _output_at(subject: Subject, point: InputValues) -> float:
    """NaN outside the domain."""
    try:
        return subject.scalar(point)
    except GradError:
        return math.nan
