"""Find one wrong entry of a matrix, whose rows were judged together with weights."""

import numpy as np

from gradcli.adapters import Subject
from gradcli.core.report import GradientCheck
from gradcli.verify.measured.probes import Probe
from gradcli.verify.measured.rulings import Ruling, SlopeJudge
from gradcli.verify.measured.sites import Site

_STEP = 1e-5


def column_of(check: GradientCheck) -> int:
    return int(np.ravel_multi_index(check.worst, check.backprop.shape)) if check.worst else 0


def ruling_on(subject: Subject, name: str, rows: range, column: int) -> Ruling:
    """On a part of one column. A single row has no weight, so its numbers are the matrix's own."""
    weights = subject.upstream[0]
    chosen = np.zeros(weights.shape)
    places = np.asarray(rows, int)
    chosen.flat[places] = weights.flat[places] if len(rows) > 1 else 1
    site = Site(subject.reweighted([chosen]), subject.inputs)
    return SlopeJudge(site).judge(Probe.of_entry(site, name, column))


def wrong_entry(subject: Subject, name: str, check: GradientCheck) -> tuple[int, Ruling] | None:
    """Its row, found by halving, and the ruling on that entry alone."""
    if check.worst is None or check.misshapen:
        return None
    rows, column = range(subject.upstream[0].size), column_of(check)
    while len(rows) > 1:
        first, second = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        rows = first if ruling_on(subject, name, first, column).status == "fail" else second
    ruling = ruling_on(subject, name, rows, column)
    # A NaN spoils its whole column, whatever the weights, and so points to no row.
    is_found = ruling.status == "fail" and np.isfinite(ruling.probe.claimed)
    return (rows[0], ruling) if is_found else None


def is_transposed(subject: Subject, name: str, check: GradientCheck) -> bool:
    """Whether the transpose of a wrong Jacobian gives the outputs' change along a direction."""
    value, (output, *others) = subject.inputs[name], subject.outputs()
    if others or not value.ndim or not output.ndim:
        return False
    direction = np.random.default_rng(0).uniform(0.5, 1.5, value.shape) * value
    if check.backprop.shape == value.shape + output.shape:
        claimed = np.tensordot(direction, check.backprop, value.ndim)
    elif subject.returns_jacobians and value.shape == output.shape:
        claimed = subject.reweighted([direction]).gradients()[name]
    else:
        return False
    above, below = (subject.outputs({name: value + t * direction})[0] for t in (_STEP, -_STEP))
    measured = (above - below) / (2 * _STEP)
    return bool(abs(claimed - measured).max() < 1e-6 * abs(measured).max())
