"""Why a gradient is wrong, said only when the numbers bear it out."""

import math
from collections.abc import Collection, Iterable, Iterator
from itertools import combinations

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.diagnose.truth import Projection, VariableTruth


def axis_sizes(shapes: Iterable[Shape]) -> set[int]:
    """Every count that a mean over these shapes could divide by."""
    return {math.prod(axes) for shape in set(shapes) for axes in _subsets(shape)} - {0, 1}


def is_near(factor: float, candidates: Iterable[float]) -> bool:
    return any(math.isclose(factor, candidate, rel_tol=1e-4) for candidate in candidates)


def hint_for(name: str, claimed: Array, truth: VariableTruth, sizes: Collection[int]) -> str:
    """One sentence on how a claimed gradient differs from the truth, or nothing."""
    projection = truth.read(claimed)
    if projection is not None and projection.agrees(truth.projection):
        return _shape_hint(name, claimed.shape, truth.shape)
    if claimed.ndim > 1 and _bears_out(np.swapaxes(claimed, -1, -2), truth):
        return f"{name} is the transpose of the true gradient."
    if projection is None:
        return _sum_hint(name, claimed, truth) or _shape_hint(name, claimed.shape, truth.shape)
    if not claimed.any():
        return f"{name} is zero, but the true gradient is not."
    if not np.isfinite(claimed).all():
        return ""
    return factor_hint(name, projection, truth.projection, sizes) or _share_hint(
        name, projection, truth
    )


def factor_hint(subject: str, claimed: Projection, true: Projection, sizes: Collection[int]) -> str:
    factor = claimed.factor_over(true)
    if factor is None or is_near(factor, [1]):
        return ""
    if is_near(factor, [-1]):
        return f"{subject} has the wrong sign."
    times, too = (factor, "large") if factor > 1 else (1 / factor, "small")
    if is_near(times, [2]):
        return f"{subject} is too {too} by a factor of 2."
    if is_near(times, sizes):
        count = round(times)
        cause = "is the division of a mean missing"
        if factor < 1:
            cause = f"is a sum taken as a mean, with a 1/{count} that the forward pass lacks"
        return f"{subject} is too {too} by a factor of {count}, the size of an axis: {cause}?"
    # Any one number is some multiple of another, so an odd factor needs more entries to show it.
    if true.clear_count > 1 and not is_near(np.max(true.values), [np.min(true.values)]):
        return f"{subject} is {factor:.6g} times its true value."
    return ""


def _subsets(items: Shape) -> Iterator[Shape]:
    for count in range(1, len(items) + 1):
        yield from combinations(items, count)


def _bears_out(repaired: Array, truth: VariableTruth) -> bool:
    projection = truth.read(repaired) if repaired.size == math.prod(truth.shape) else None
    return projection is not None and projection.shows(truth.projection)


def _sum_hint(name: str, claimed: Array, truth: VariableTruth) -> str:
    for axes in _subsets(tuple(range(claimed.ndim))):
        if _bears_out(np.asarray(claimed.sum(axis=axes)), truth):
            which = f"axis {axes[0]}" if len(axes) == 1 else f"axes {axes}"
            return f"{name} needs a sum over {which}, along which the forward pass broadcasts."
    return ""


def _shape_hint(name: str, claimed: Shape, true: Shape) -> str:
    return "" if claimed == true else f"{name} has shape {claimed} where {true} belongs."


def _share_hint(name: str, claimed: Projection, truth: VariableTruth) -> str:
    missing = truth.shares_making(truth.projection - claimed)
    if not missing:
        return ""
    lines = sorted({share.line for share in missing if share.line})
    if not lines:
        return f"{name} leaves out what one use in the forward pass sends back."
    where = f"line {lines[0]}" if len(lines) == 1 else f"lines {', '.join(map(str, lines))}"
    return f"{name} leaves out what the forward pass sends back from {where}."
