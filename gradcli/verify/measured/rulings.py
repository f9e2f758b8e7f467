"""Judge a claimed slope against a measured one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gradcli.adapters.subject import InputValues
from gradcli.core.precisions import epsilon_of
from gradcli.core.ranking import badness
from gradcli.core.report import Status
from gradcli.verify.differences import EPSILON, Slope
from gradcli.verify.measured.iteration import iterates, slope_tolerance
from gradcli.verify.measured.probes import Probe
from gradcli.verify.measured.sites import Site

PROMISE = 3e-4  # a pass puts the true slope within this share of the claim, error bound included
SLACK = 1e-9  # a difference below this share is never held against a gradient
USUAL_TOLERANCE = 1e-5  # code that iterates passes with a difference up to this share
MOST_TOLERANCE = 0.1  # a larger share is never put down to an iteration's tolerance
MARGIN = 3  # a fail is this many error bounds away


@dataclass(frozen=True)
class Ruling:
    status: Status
    probe: Probe
    slope: Slope
    note: str = ""

    @property
    def gap(self) -> float:
        """From the claim to the measured slope, or to the range between the two at a kink."""
        claimed, slope = self.probe.claimed, self.slope
        if not slope.is_kink:
            return abs(claimed - slope.value)
        return max(
            min(slope.left, slope.right) - claimed, claimed - max(slope.left, slope.right), 0
        )

    @property
    def bound(self) -> float:
        """The error of the measurement that `gap` starts from."""
        slope = self.slope
        return max(slope.left_error, slope.right_error) if slope.is_kink else slope.error

    @property
    def allowance(self) -> float:
        """The gap that measuring and rounding may leave with a right gradient."""
        return MARGIN * self.bound + max(SLACK, 16 * self.probe.site.epsilon) * self.probe.size

    @property
    def relative_error(self) -> float:
        scale = max(self.probe.size, abs(self.slope.value))
        if self.status == "pass" and self.gap > PROMISE * scale:  # a zero has no scale of its own
            scale = self.slope.steepest or math.inf
        return self.gap / (scale or math.nan) if self.gap else 0.0

    def rank(self) -> tuple[int, float]:
        """An entry with no error to give, such as a NaN, is the one to show."""
        error = self.relative_error
        return badness(self.status, math.inf if math.isnan(error) else error)


def compare(probe: Probe, slope: Slope) -> Ruling:
    """What the differences at this point alone say: anything but `rounded`."""

    def found(status: Status, note: str = "") -> Ruling:
        return Ruling(status, probe, slope, note)

    claimed = probe.claimed
    if slope.is_vertical:
        return found("undecided", "the slope is infinite, or the function jumps")
    if not math.isfinite(slope.error):
        return found("undecided", "the function is undefined or in steps on both sides")
    sides = f"left slope {slope.left:.6g}, right slope {slope.right:.6g}"
    if not math.isfinite(claimed):
        return found(
            "fail",
            f"the gradient is {claimed}; {sides}"
            if slope.is_kink
            else f"the gradient is {claimed}, but the slope is {slope.value:.6g}",
        )

    passing = found("pass")
    gap, bound, allowed = passing.gap, passing.bound, passing.allowance
    if (
        gap > allowed
        and gap > allowed + 4 * probe.claim_noise
        and not _is_too_fine(probe, slope, gap)
    ):
        if slope.is_kink and _is_between_conventions(probe, slope):
            return found("undecided", f"several kinks meet here: got {claimed:.6g}, {sides}")
        measured = sides if slope.is_kink else f"expected {slope.value:.9g}"
        return found("fail", f"got {claimed:.9g}, {measured}")
    if slope.is_kink:
        if gap + bound <= 10 * PROMISE * max(abs(slope.left), abs(slope.right)):
            return found("kink", f"no derivative: {sides}")
    elif _keeps_promise(probe, slope) or _is_true_zero(probe, slope):
        return passing
    return found(
        "undecided",
        f"too much noise: got {claimed:.6g}, measured {slope.value:.6g} ± {slope.error:.1g}",
    )


def _estimates(slope: Slope) -> list[tuple[float, float]]:
    """One side will do for a pass: beside a kink or an edge, the other has no room for a step."""
    sides = [(slope.left, slope.left_error), (slope.right, slope.right_error)]
    return [(slope.value, slope.error), *(side for side in sides if math.isfinite(side[1]))]


def _keeps_promise(probe: Probe, slope: Slope) -> bool:
    doubt = min(abs(probe.claimed - value) + error for value, error in _estimates(slope))
    return doubt <= PROMISE * probe.size


def _is_true_zero(probe: Probe, slope: Slope) -> bool:
    """Both are zero, on a line that is flat throughout or else far steeper nearby."""
    if abs(slope.value) > MARGIN * slope.error or probe.size > 4 * probe.claim_noise:
        return False
    doubt = probe.size + min(abs(value) + error for value, error in _estimates(slope))
    if slope.steepest:
        return doubt <= min(8 * math.sqrt(probe.site.epsilon), 0.01) * slope.steepest
    return not _may_hide_a_slope(probe, slope) and probe.size * probe.step <= 64 * slope.noise


def _may_hide_a_slope(probe: Probe, slope: Slope) -> bool:
    """Whether a flat line has values so large that an ordinary slope is lost in their rounding."""
    if slope.creeps:
        return slope.noise > 1e4 * probe.site.output_epsilon * probe.step
    return slope.noise > 0.1 * max(probe.step, 1.0)


def _claims_around(probe: Probe, slope: Slope, width: float) -> tuple[float, float]:
    """How far the claim is from the curve through its neighbours, and how far they spread."""
    nodes = np.array([-0.93, -0.41, -0.17, 0.13, 0.37, 0.89])
    claims = np.array([probe.claimed_at(node * width) for node in nodes.tolist()])
    usable = np.isfinite(claims + np.where(nodes < 0, slope.left, slope.right))
    if usable.sum() < 3:
        return 0.0, math.nan
    at_zero = np.linalg.solve(np.vander(nodes[usable]), claims[usable])[-1]
    return abs(at_zero - probe.claimed), float(np.ptp(claims[usable]))


def _is_too_fine(probe: Probe, slope: Slope, gap: float) -> bool:
    """Whether the claim has detail of the gap's size that the measuring steps would blur."""
    if slope.is_kink or not math.isfinite(slope.width):
        return False
    detail, spread = _claims_around(probe, slope, slope.width)
    # A claim that is odd only at the point itself, with steady values close by, is just wrong.
    return detail > gap / 4 and (spread > gap / 100 or slope.width > probe.step)


def _is_between_conventions(probe: Probe, slope: Slope) -> bool:
    """Whether the claim is right on both sides of a point where more than two pieces meet.

    There the usual conventions, such as slope 0 for each ReLU, can add up to any number.
    """
    step, close = probe.site.nudge * probe.step, abs(slope.left - slope.right) / 100
    sides = np.array([slope.left, slope.right])
    if not np.all(abs(sides - [probe.claimed_at(-step), probe.claimed_at(step)]) < close):
        return False
    around = (probe.along(gradients) for gradients in probe.site.gradients_all_round)
    return any(abs(sides - claim).min() > close for claim in around)


def _may_be_rounding(ruling: Ruling) -> bool:
    """Whether a mismatch has rounding's mark: the function or the claim is stuck on a stair."""
    probe, slope = ruling.probe, ruling.slope
    if ruling.gap <= ruling.bound + 4 * probe.claim_noise or abs(slope.value) <= slope.error:
        return True
    around = (_claims_around(probe, slope, share * probe.step) for share in (1e-6, 1e-4, 1e-3))
    return any(spread == 0 or detail > ruling.gap / 4 for detail, spread in around)


def _is_right_on_its_stair(probe: Probe) -> bool:
    """What looks like half precision may be meant, as in floor(x)."""
    if not probe.site.output_noise.any():
        return False
    stair = replace(probe, on_stair=True)
    return compare(stair, stair.slope()).status != "fail"


class SlopeJudge:
    """Settles what one point leaves open by trying the same formula where floats resolve it."""

    def __init__(self, site: Site) -> None:
        self.site = site

    def judge(self, probe: Probe, tolerance: float | None = None, thorough: bool = True) -> Ruling:
        ruling = compare(probe, probe.slope(thorough, tolerance))
        if ruling.status in ("pass", "kink") or not math.isfinite(ruling.gap + ruling.bound):
            return ruling
        if ruling.status == "fail" and self._is_within_tolerance(ruling):
            return self._beside_tolerance(ruling)
        if ruling.status == "fail" and _is_right_on_its_stair(probe):
            note = f"right between the function's steps, but across them {ruling.note}"
            return replace(ruling, status="undecided", note=note)
        if self.in_float64:
            there = probe.at(self.in_float64)
            precise = compare(there, there.slope())
            if precise.status != "undecided":
                return self._beside_float64(ruling, precise)
        return self._beside_other_points(ruling)

    def _is_within_tolerance(self, ruling: Ruling) -> bool:
        probe, slope = ruling.probe, ruling.slope.value
        if ruling.gap > MOST_TOLERANCE * max(abs(slope), probe.size, probe.typical_size):
            return False
        return self._iterates and ruling.gap <= PROMISE * probe.size + slope_tolerance(probe)

    @cached_property
    def _iterates(self) -> bool:
        return iterates(self.site)

    def _beside_tolerance(self, ruling: Ruling) -> Ruling:
        if ruling.gap + ruling.bound <= USUAL_TOLERANCE * ruling.probe.size:
            return Ruling("pass", ruling.probe, ruling.slope)
        note = f"{ruling.note}; the code's own tolerance may explain that, so tighten it"
        return Ruling("undecided", ruling.probe, ruling.slope, note)

    def _beside_float64(self, ruling: Ruling, precise: Ruling) -> Ruling:
        probe = ruling.probe
        sharper = Ruling("pass", probe, precise.slope)
        if precise.status == "fail":
            return Ruling("fail", probe, precise.slope, precise.note)
        if sharper.gap <= PROMISE * probe.size:
            return Ruling(precise.status, probe, precise.slope, precise.note)
        if sharper.gap <= 64 * self.site.epsilon * self._terms(probe) + 4 * probe.claim_noise:
            return Ruling(
                "rounded", probe, precise.slope, "right in float64; rounding loses digits"
            )
        note = f"right in float64, but {precise.slope.value:.6g} comes out as {probe.claimed:.6g}"
        return Ruling("undecided", probe, precise.slope, note)

    def _beside_other_points(self, ruling: Ruling) -> Ruling:
        probe, slope = ruling.probe, ruling.slope
        epsilon = self.site.epsilon
        negligible = 64 * epsilon if ruling.status == "fail" else max(1e-4, 1e4 * epsilon)
        negligible = min(negligible, 1e-2)  # half precision excuses no more than this
        if ruling.gap + ruling.bound > negligible * self._terms(probe):
            return ruling
        if not _may_be_rounding(ruling):
            return ruling
        for site in self._elsewhere:
            there = probe.at(site)
            if not 0 < there.size < math.inf:
                continue
            other = compare(there, there.slope())
            if other.status == "fail" and other.gap > 64 * site.epsilon * self._terms(probe):
                if ruling.status == "fail":
                    return ruling
                value = site.point[probe.name].flat[probe.indices[0]]
                note = f"too small to measure here, and wrong where it is {value:.6g}: {other.note}"
                return Ruling("undecided", probe, slope, note)
            if other.status == "pass":
                note = "lost in rounding here; right where it can be measured"
                return Ruling("rounded", probe, slope, note)
        return ruling

    def _terms(self, probe: Probe) -> float:
        """The size that this slope has away from saturation, and so that of its terms."""
        sizes = [probe.at(site).size for site in (self.site, *self._elsewhere)]
        return max((size for size in sizes if math.isfinite(size)), default=0.0)

    @cached_property
    def in_float64(self) -> Site | None:
        """The same point in float64, if it is not already and the code keeps that precision."""
        if all(epsilon_of(value) == EPSILON for value in self.site.point.values()):
            return None
        point = {name: value.astype(float) for name, value in self.site.point.items()}
        site = self.site.moved_to(point, slowdown=1000)  # a new dtype may be compiled anew
        return site if site and site.epsilon == EPSILON else None

    @cached_property
    def _elsewhere(self) -> list[Site]:
        return [site for site in map(self.site.moved_to, self._milder_points()) if site]

    def _milder_points(self) -> Iterator[InputValues]:
        """Points with the same signs, and sizes that are smaller or nearer to 1."""
        for factor, power in ((0.47, 1), (0.11, 1), (0.83, 0.1), (0.013, 1), (0.21, 0.02)):
            yield {
                name: np.asarray(
                    factor * np.where(x, np.sign(x) * abs(x) ** power, power < 1), x.dtype
                )
                for name, x in self.site.point.items()
            }
