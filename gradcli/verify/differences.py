"""Adaptive finite differences of a function of one float, with a bound on their error.

The function is sampled at ±h for a geometric ladder of steps h. Four neighbouring rungs make
a window, which gives a slope and a residual: what a polynomial cannot explain there, be it
noise, curvature or a kink. A smooth line is settled by a few rungs. Any other gets the whole
ladder, read from the finest window upwards for as long as the windows agree and improve.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from gradcli.core.report import Array

LineFunction = Callable[[float], float]

EPSILON = float(np.finfo(float).eps)
RATIO = 2.1731  # between rungs; far from a simple fraction, so no oscillation fits them all
WINDOW = 4
SAFETY = 5.0  # from the largest residual seen to a bound on the noise
SHARP = 1e-8  # the relative error at which a few rungs settle the matter


@dataclass(frozen=True)
class Slope:
    """A derivative at zero. Errors are absolute bounds, and inf where nothing was resolved."""

    value: float
    error: float  # at a kink, wide enough to cover both sides
    left: float  # NaN where that side is outside the domain, and ±inf where it is vertical
    right: float
    left_error: float
    right_error: float
    width: float = math.nan  # of the finest window that contradicts `expected`
    steepest: float = 0.0  # the largest secant within one step that stands out of the noise
    noise: float = 0.0  # in the line's values
    creeps: bool = False  # still under fine steps, unlike noise, and yet it moves within one step

    @property
    def is_kink(self) -> bool:
        return abs(self.left - self.right) > 2 * (self.left_error + self.right_error)

    @property
    def is_vertical(self) -> bool:
        return math.isinf(self.left) or math.isinf(self.right)


UNRESOLVED = Slope(math.nan, math.inf, math.nan, math.nan, math.inf, math.inf)


class Windows(NamedTuple):
    """One number per window, finest first."""

    slope: Array
    residual: Array  # in the function's units, never below its rounding
    gain: Array  # from noise in the function to error in the slope


class Estimate(NamedTuple):
    value: float
    error: float
    width: float
    is_final: bool = False  # wider steps would not improve it


def slope_at_zero(
    line: LineFunction,
    step: float,
    *,
    expected: float | None = None,
    tolerance: float | None = None,
    rounding: float = 0.0,
    grain: float | None = None,
    reach: float | None = None,
) -> Slope:
    """Differentiate `line`, which is NaN outside its domain, at zero.

    An easy line costs 13 evaluations, and a hard one about 140.

    step: the natural scale of the argument, such as |x| for t -> f(x + t).
    expected: the slope under test. It never moves the value, but an estimate that
        disagrees with it gets a closer look, so give it whenever a mismatch would be a failure.
    tolerance: an absolute error small enough to stop at; by default 1e-8 of the slope.
    rounding: a known absolute error of the line's values, if above that of their own size.
    grain: the spacing of the floats that t is added to. Every t is a multiple of it.
    reach: the largest |t| to try; by default 64 steps. Wider steps beat more noise, but
        miss any detail that is too shallow to rise above the noise at finer ones.
    """
    ladder = _Ladder(line, step, rounding, grain or 2 * math.ulp(step), reach or 64 * step)
    if not math.isfinite(ladder.centre):
        return UNRESOLVED
    with np.errstate(all="ignore"):
        quick = _quick_slope(ladder, tolerance)
        if quick and (expected is None or abs(quick.value - expected) <= quick.error):
            return quick
        return _thorough_slope(ladder, expected)


class _Ladder:
    def __init__(
        self, line: LineFunction, step: float, rounding: float, grain: float, reach: float
    ) -> None:
        self.line = cache(line)
        self.centre = float(self.line(0.0))
        self.step, self.grain, self.reach = step, grain, reach
        self.rounding = max(rounding, EPSILON / 2 * abs(self.centre), 5e-324)

    def steps(self, lowest: int, highest: int) -> Array:
        """The rungs in a range; rung 0 is a 64th of the step."""
        steps = self.step / 64 * RATIO ** np.arange(lowest, highest + 1.0)
        steps = np.unique(np.rint(steps / self.grain) * self.grain)
        usable: Array = steps[(steps > 0) & np.isfinite(steps)]
        return usable

    def rung(self, step: float) -> int:
        return math.ceil((math.log(step) - math.log(self.step) + math.log(64)) / math.log(RATIO))

    def rises(self, steps: Array) -> Array:
        rises = np.array([self.line(t) for t in steps.tolist()], dtype=float) - self.centre
        return np.where(np.isfinite(rises), rises, np.nan)

    def windows(self, steps: Array) -> tuple[Windows, Windows, Windows]:
        """The central, left and right windows over some rungs."""
        left, right = self.rises(-steps), self.rises(steps)
        size = np.fmax(abs(left), abs(right))
        floor = self.rounding + EPSILON / 2 * size
        odd = _extrapolate(steps, (right - left) / 2, floor, first=1, stride=2)
        even = _extrapolate(steps, (right + left) / 2, floor, first=2, stride=2)
        return (
            odd._replace(residual=np.maximum(odd.residual, even.residual)),
            _extrapolate(steps, -left, self.rounding + EPSILON / 2 * abs(left)),
            _extrapolate(steps, right, self.rounding + EPSILON / 2 * abs(right)),
        )


def _extrapolate(
    steps: Array, rises: Array, floor: Array, first: int = 1, stride: int = 1
) -> Windows:
    """Fit t**first * polynomial(t**stride) to each window, by Lagrange's weights."""
    rows = np.arange(len(steps) - WINDOW + 1)[:, None] + np.arange(WINDOW)
    finest = steps[rows[:, 0]]
    nodes = steps[rows] / finest[:, None]
    powers = nodes**stride
    gaps = (powers[:, None, :] - powers[:, :, None] + np.eye(WINDOW)).prod(axis=2)
    unexplained = 1 / (gaps * nodes**first)
    weights = unexplained * powers.prod(axis=1, keepdims=True) / powers
    residual = abs((unexplained * rises[rows]).sum(axis=1)) / np.linalg.norm(unexplained, axis=1)
    floor_here = (abs(weights) * floor[rows]).sum(axis=1) / abs(weights).sum(axis=1)
    return Windows(
        slope=(weights * rises[rows]).sum(axis=1) / finest,
        residual=np.maximum(residual, floor_here / 2),
        gain=SAFETY
        * (abs(weights).sum(axis=1) + (stride == 1) * abs(weights.sum(axis=1)))
        / finest,
    )


def _quick_slope(ladder: _Ladder, tolerance: float | None) -> Slope | None:
    """Try six rungs, then move them down while that helps, or up once if rounding is the limit."""
    top, last_error = 0, math.inf
    while top >= -9:
        steps = ladder.steps(top - 5, top)
        if len(steps) < 6:
            return None
        central = ladder.windows(steps)[0]
        value, noise = float(central.slope[-1]), float(central.residual.max())
        error = 2 * noise * float(central.gain[-1])  # doubled, as these are few samples of noise
        if error < (SHARP * abs(value) if tolerance is None else tolerance):
            return Slope(value, error, value, value, error, error, steepest=abs(value))
        if top > 0 or error > last_error / 2:
            return None
        top += 3 if top == 0 and noise < 16 * ladder.rounding else -3
        last_error = error
    return None


def _thorough_slope(ladder: _Ladder, expected: float | None) -> Slope:
    # Far steps can be slow, or never return, so they wait until the nearer ones prove too short.
    highest = ladder.rung(ladder.reach)
    for top in [*range(ladder.rung(ladder.step) - 1, highest, 3), highest]:
        steps = ladder.steps(ladder.rung(ladder.grain), top)
        if len(steps) < 2 * WINDOW:
            continue
        windows = ladder.windows(steps)
        # Rounding makes stairs on both sides of the point; a jump on one side only is real.
        stairs = (_stair_height(ladder, -steps), _stair_height(ladder, steps))
        hidden = max(stairs) / 2 if min(stairs) > max(stairs) / 64 else min(stairs) / 2
        central, left, right = (_best_window(steps, each, hidden, expected) for each in windows)
        if all(each.is_final for each in (central, left, right)):
            break
    if len(steps) < 2 * WINDOW:
        return UNRESOLVED
    floor = max(hidden, ladder.rounding)
    noise = max(floor, float(np.nan_to_num(windows[0].residual[:WINDOW]).max()))
    left = _vertical(ladder, -steps, floor) or left
    right = _vertical(ladder, steps, floor) or right

    sides = [side for side in (left, right) if not math.isnan(side.value)]
    if not sides or any(math.isinf(side.value) for side in sides):
        return Slope(math.nan, math.inf, left.value, right.value, left.error, right.error)
    low = min(side.value - side.error for side in sides)
    high = max(side.value + side.error for side in sides)
    best = Estimate((low + high) / 2, (high - low) / 2, max(side.width for side in sides))
    apart = abs(left.value - right.value) > 2 * (left.error + right.error)
    if central.error < best.error and not apart:
        best = _averaged(ladder, central, noise)
    if expected is not None and hidden > max(
        16 * ladder.rounding, 1e-11 * ladder.reach * abs(best.value)
    ):
        # Stairs this tall may be meant, as in floor(x), and then the slope between them is right.
        tread = _best_window(steps, windows[0], 0.0, None)
        if abs(tread.value - expected) <= tread.error < abs(best.value - expected) - best.error:
            return UNRESOLVED

    near = np.concatenate([-steps[steps <= ladder.step], steps[steps <= ladder.step]])
    rises = abs(ladder.rises(near))
    steepest = float(np.max(rises / abs(near), where=rises > 16 * noise, initial=0.0))
    return Slope(
        best.value,
        best.error,
        left.value,
        right.value,
        left.error,
        right.error,
        best.width,
        steepest,
        noise,
        creeps=bool(np.any(rises > 0) and not np.any(rises[abs(near) < 1e-4 * ladder.step] > 0)),
    )


def _noise(windows: Windows, hidden: float) -> Array:
    """Noise seen at a fine step is there at every coarser one too."""
    residual = np.maximum(windows.residual, hidden)
    residual[0] = np.fmax.reduce(residual[:WINDOW]) if np.isfinite(residual[0]) else np.nan
    return np.maximum.accumulate(residual)


def _best_window(steps: Array, windows: Windows, hidden: float, expected: float | None) -> Estimate:
    """Climb from the finest window until one contradicts those below, or the error turns up."""
    errors = _noise(windows, hidden) * windows.gain
    best = Estimate(math.nan, math.inf, math.nan)
    low, high, contradicted_at = -math.inf, math.inf, math.inf
    rows = zip(windows.slope.tolist(), errors.tolist(), steps[WINDOW - 1 :].tolist(), strict=True)
    for value, error, width in rows:
        low, high = max(low, value - 2 * error), min(high, value + 2 * error)
        if not error <= 10 * best.error or low > high:
            best = best._replace(is_final=True)
            break
        if expected is not None and abs(value - expected) > 4 * error:
            contradicted_at = min(contradicted_at, width)
        if error < best.error:
            best = Estimate(value, error, width)
    return best._replace(width=min(best.width, contradicted_at))


def _averaged(ladder: _Ladder, rough: Estimate, noise: float) -> Estimate:
    """Sharpen a noisy estimate by least squares on many points across its window."""
    best = rough
    for share, count, least, most in (
        (1, 40, 1e-5, 10),
        (0.5, 40, 1e-5, 10),
        (0.8, 240, 2e-4, 3e-3),
    ):
        if not least * abs(best.value) < best.error < most * abs(best.value):
            continue
        width = share * rough.width
        steps = np.rint(np.sin(np.linspace(-1.5, 1.5, count)) * width / ladder.grain) * ladder.grain
        rises, basis = (
            ladder.rises(steps),
            np.vander(steps / width, 7 if count < 100 else 9, increasing=True),
        )
        fit = np.linalg.pinv(basis)
        residuals, value = rises - basis @ fit @ rises, float(fit[1] @ rises) / width
        error = 1.5 * max(abs(residuals).max(), noise) * abs(fit[1]).sum()
        # Errors cancel only if they are independent, which the neighbours of many points show.
        if count > 100 and residuals[1:] @ residuals[:-1] < 0.15 * residuals @ residuals:
            error = SAFETY * residuals.std() * np.linalg.norm(fit[1]) + noise
        if error / width < best.error and abs(value - best.value) <= best.error:
            best = Estimate(value, float(error / width), width)
    return best


def _stair_height(ladder: _Ladder, steps: Array) -> float:
    """The highest jump near the point on one side.

    A value rounded inside the function stands still under fine steps, which then show neither
    its slope nor its noise. Its first jump gives it away.
    """
    steps = steps[abs(steps) < max(3e-3 * ladder.step, 3e-9 * ladder.reach)]
    rises = ladder.rises(steps)
    secants = rises / steps
    bends = np.diff(secants) / np.diff(steps)
    surprises = abs(np.diff(bends) * np.diff(steps)[1:] * steps[2:])  # to a parabola from below
    floor = 2 * ladder.rounding + 4 * EPSILON * abs(rises[2:])
    growth = surprises[1:] / np.maximum.accumulate(np.maximum(surprises, floor))[:-1]
    leaps = growth > 2
    leaps[1:] &= ~leaps[:-1] | (growth[1:] > 15)  # curvature alone grows tenfold at every rung
    intervals = (steps[rung + 2 : rung + 4].tolist() for rung in np.flatnonzero(leaps))
    return max((_jump(ladder, *interval) for interval in intervals), default=0.0)


def _jump(ladder: _Ladder, start: float, end: float) -> float:
    """Bisect towards the sharpest change in an interval. A jump keeps its height; a bend fades."""
    trend = (ladder.line(start) - ladder.centre) / start

    def change(a: float, b: float) -> float:
        return abs(ladder.line(b) - ladder.line(a) - trend * (b - a))

    whole = change(start, end)
    for _ in range(8):
        middle = round((start + end) / 2 / ladder.grain) * ladder.grain
        if change(start, middle) > change(middle, end):
            end = middle
        else:
            start = middle
        if not change(start, end) > whole / 10:
            return 0.0
    is_pole = change(end, 2 * end - start) > change(start, end) / 8
    return 0.0 if is_pole else change(start, end)


def _vertical(ladder: _Ladder, steps: Array, noise: float) -> Estimate | None:
    """An infinite slope, if the secants on one side grow steadily until they sink into noise."""
    rises = ladder.rises(steps)
    first = int(np.argmax(abs(rises) > 1e3 * noise))
    if not 1e3 * noise < abs(rises[first]) < (1e4 * noise if first else math.inf):
        return None
    finest = slice(first, first + 2 * WINDOW)
    secants = rises[finest] / steps[finest]
    growth = -np.diff(np.log(abs(secants))) / np.diff(np.log(abs(steps[finest])))
    if len(growth) > WINDOW and growth.min() > 0.005 and np.ptp(growth) < growth.min() / 4:
        return Estimate(math.copysign(math.inf, secants[0]), math.inf, math.nan)
    return None
