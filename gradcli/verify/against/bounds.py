"""How far rounding may take a right gradient from the true one, and the verdict that follows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gradcli.core.arrays import index_of, largest_finite
from gradcli.core.precisions import Precision
from gradcli.core.report import Array, GradientCheck

Arrays = Mapping[str, Array]
Truth = Callable[[Arrays, list[Array]], Arrays]  # float64 gradients, from a point and an upstream

# Code that is given float64 often works in float32, and adds up long sums in it.
LEAST_UNIT = 1e-6
ENTRY_BOUND, MEAN_BOUND = 10.0, 0.8  # in spreads: for any entry, and for their root mean square
SLACK = 4.0  # a formula may magnify its rounding this much more than the reference shows
FEW = 16  # entries; too few to average over
BLIND = 0.25  # a spread of this share of the gradient would hide a slip
NEAR_MISS = "a near miss, which only code that also runs in float64 could settle"


class Expected(NamedTuple):
    value: Array
    spread: Array  # of each entry
    is_zero: bool  # it cancels to nothing, so no spread is large beside it


def unit_of(precision: Precision) -> float:
    """The relative error of one rounding."""
    return max(precision.epsilon / 2, LEAST_UNIT)


def expectations(
    truth: Truth, point: Arrays, upstream: list[Array], precision: Precision, narrow: Arrays
) -> dict[str, Expected]:
    """`narrow` holds the reference's own gradients in that precision, if it has any."""
    unit, centre = unit_of(precision), truth(point, upstream)
    moved = _after_roundings(truth, point, upstream, unit)
    sizes = {name: _typical(each) for name, each in centre.items()}
    largest = max(*sizes.values(), *map(_typical, upstream))
    found = {}
    for name, value in centre.items():
        size, is_zero = sizes[name], sizes[name] < 1e-12 * largest
        if is_zero:
            size = max(sizes.values()) if len(sizes) > 1 else largest
        elif value.size < FEW:  # all may be saturated, where 1 - y keeps the rounding of y
            inner = truth({key: x / 4 for key, x in point.items()}, upstream)[name]
            size = max(size, min(_typical(inner), _typical(upstream[0])))
        spread = np.fmax.reduce([abs(each[name] - value) for each in moved])
        if name in narrow:
            own = abs(narrow[name] - value)
            spread = np.fmax(spread, own) + _typical(own)
        spread = spread + unit * (abs(value) + size) + precision.smallest
        found[name] = Expected(value, spread, is_zero)
    return found


def _after_roundings(
    truth: Truth, point: Arrays, upstream: list[Array], unit: float
) -> list[Arrays]:
    """With each number off by about one rounding, both ways, so that a kink nearby is crossed."""
    random, found = np.random.default_rng(0), []
    for _ in range(8):
        shifts = {name: unit * random.uniform(-1.5, 1.5, x.shape) for name, x in point.items()}
        for side in (1, -1):
            douts = [each * (1 + unit * random.choice([-1, 1], each.shape)) for each in upstream]
            moved = {name: np.asarray(x * (1 + side * shifts[name])) for name, x in point.items()}
            found.append(truth(moved, douts))
    return found


def with_own_rounding(expected: Expected, claims: list[Array], precision: Precision) -> Expected:
    """Widened where `claims` that should be equal are not, as when large terms cancel.

    The limit keeps a claim that is merely erratic from excusing itself.
    """
    if any(each.shape != expected.value.shape for each in claims):
        return expected
    limit = unit_of(precision) * largest_finite(expected.value)
    own = np.fmin(np.ptp(claims, axis=0), limit)
    return expected._replace(spread=np.fmax(expected.spread, own))


def _typical(array: Array) -> float:
    finite = abs(array[np.isfinite(array)])
    return float(finite.mean(dtype=float)) if finite.size else 0.0


def judged(
    name: str, claim: Array, wide_claim: Array | None, expected: Expected, precision: Precision
) -> GradientCheck:
    """A near miss is settled by `wide_claim`, which the same code gives in float64, if it can."""
    check = compared(name, claim, expected, precision)
    if check.status != "fail" or precision.epsilon < LEAST_UNIT:
        return check
    loose = expected._replace(spread=SLACK * expected.spread)
    if compared(name, claim, loose, precision).status == "fail":
        return check
    if wide_claim is None or np.array_equal(wide_claim, precision.rounded(wide_claim)):
        note = f"{check.note}; {NEAR_MISS}"
        return replace(check, status="undecided", note=note)
    strict = expected._replace(spread=expected.spread / SLACK)
    if compared(name, wide_claim, strict, precision).status == "fail":
        return check
    note = f"right in float64, but it loses more in {precision.name} than it has to"
    return replace(check, status="rounded", note=note)


def compared(name: str, claim: Array, expected: Expected, precision: Precision) -> GradientCheck:
    value, spread, is_zero = expected
    if claim.shape != value.shape:
        note = f"wrong shape: the gradient is {claim.shape}, but {name} is {value.shape}"
        return GradientCheck("fail", claim, None, value, np.nan, "entries", note, misshapen=True)
    is_known = np.isfinite(precision.rounded(abs(value) + spread))
    errors = np.nan_to_num(abs(claim - value), nan=np.inf, posinf=np.inf)
    ratios = np.where(is_known, errors / spread, 0.0)
    worst = index_of(int(np.argmax(ratios)), value.shape)
    error = errors[worst] / (max(abs(claim[worst]), abs(value[worst])) or 1.0)
    check = GradientCheck("pass", claim, None, value, float(error), "entries", worst=worst)
    mean, beyond = float(np.sqrt(np.mean(ratios**2))), int(np.sum(ratios > ENTRY_BOUND))
    if beyond:
        check.status = "fail"
        check.note = (
            f"off by {errors[worst]:.3g}, where rounding in {precision.name} explains "
            f"{ENTRY_BOUND * spread[worst]:.3g} ({beyond} of {value.size} entries)"
        )
    elif mean > MEAN_BOUND * (1 + FEW / value.size):
        check.status = "fail"
        check.note = (
            f"the entries together are further off than rounding in {precision.name} explains"
        )
    elif not is_known.all():
        check.status = "undecided"
        check.note = f"the reference's gradient is not finite in {precision.name}"
    elif not is_zero and np.mean(spread > BLIND * (abs(value) + _typical(value))) > 0.5:
        check.status = "undecided"
        check.note = f"rounding in {precision.name} is too large here to tell right from wrong"
    return check
