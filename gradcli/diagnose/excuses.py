"""Differences from the true gradient that are a way of writing, and no fault."""

from collections.abc import Collection

import numpy as np

from gradcli.core.report import Array
from gradcli.diagnose.hints import is_near
from gradcli.diagnose.waypoints import Waypoint


def is_convention(
    waypoint: Waypoint, excused: Collection[Waypoint], sizes: Collection[int]
) -> bool:
    """Whether a waypoint that differs from its truth should pass the blame on to later lines."""
    if waypoint.is_result:
        return False
    if waypoint.history[-1].allocates:
        return True
    starts_a_sum = not waypoint.value.any() and (waypoint.is_continued or len(waypoint.truths) > 1)
    if not waypoint.sources and (starts_a_sum or _is_local_derivative(waypoint)):
        return True
    if waypoint.factor is not None and _is_deferred_factor(
        waypoint, waypoint.factor, excused, sizes
    ):
        return True
    if any(_sets_right(reader) for reader in waypoint.readers) and _was_right_before(waypoint):
        return True  # the name moved on to the next gradient, as in `dh[z < 0] = 0`
    return _is_partial_sum(waypoint)


def _sets_right(reader: Waypoint) -> bool:
    """A reader with other sources can be right by accident, as when this one is multiplied by 0."""
    return len(reader.sources) == 1 and bool(reader.value.any()) and reader.is_right


def _is_deferred_factor(
    waypoint: Waypoint, factor: float, excused: Collection[Waypoint], sizes: Collection[int]
) -> bool:
    """A backward pass is linear, so a factor travels on until some line takes it out."""
    if any(source in excused and source.is_scaled_by(factor) for source in waypoint.sources):
        return True
    carriers = [waypoint]
    exits: list[Waypoint] = []
    for carrier in carriers:
        for reader in carrier.readers:
            if reader not in carriers and reader not in exits:
                (carriers if reader.is_scaled_by(factor) else exits).append(reader)
    fed_by_carriers = [end for end in exits if all(source in carriers for source in end.sources)]
    if any(end.is_right and end.value.any() for end in fed_by_carriers):
        return True
    if not (is_near(factor, sizes) or is_near(2 * factor, sizes)):
        return False
    survives = any(carrier.is_result for carrier in carriers) or any(
        _has_scaled_share(end, factor) for end in exits
    )
    # Two lines that both fail to take the factor out are better explained by one slip here.
    return not survives and len(fed_by_carriers) < 2


def _has_scaled_share(waypoint: Waypoint, factor: float) -> bool:
    excesses = ((truth, claim - truth.projection) for truth, claim in waypoint.comparisons())
    return any(truth.shares_making(excess * (1 / (factor - 1))) for truth, excess in excesses)


def _was_right_before(waypoint: Waypoint) -> bool:
    earlier = waypoint.history[:-1]
    return any(truth.is_matched_by(line.value) for line in earlier for truth in waypoint.truths)


def _is_partial_sum(waypoint: Waypoint) -> bool:
    """Some of the shares, where the rest come later or, in a loop, are added by the reader."""
    carried = len(waypoint.truths) > 1 and any(
        reader.is_right or len(reader.sources) > 1 for reader in waypoint.readers
    )
    if not (waypoint.is_continued or carried):
        return False
    return any(truth.shares_making(claim) for truth, claim in waypoint.comparisons())


def _is_local_derivative(waypoint: Waypoint) -> bool:
    """`dsig = sig * (1 - sig)`: times the gradient of sig, it gives that of a reader."""
    for own in waypoint.truths:
        local = own.fitted(waypoint.value)
        if local is None:
            continue
        others = (truth for reader in waypoint.readers for truth in reader.truths)
        for other in (truth for truth in others if truth.shape == own.shape):
            index = own.telling_index(local)
            upstream, goal = own.at(index), other.at(index)
            scaled = upstream * (local if index is None else local[index])
            # Where both gradients are the same, a bare mask or 1 has just lost its upstream.
            if _is_close(scaled, goal) and not _is_close(upstream, goal):
                return True
    return False


def _is_close(first: Array, second: Array) -> bool:
    return bool(np.allclose(first, second, rtol=1e-4, atol=0))
