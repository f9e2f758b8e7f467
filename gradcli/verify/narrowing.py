"""Narrow a mismatch along a direction through many entries down to one of them."""

import math
from collections.abc import Callable

# The mismatch over some entries. It gets that of the stretch around them, to know how hard to look.
PartMismatch = Callable[[slice, float], float]


def wrong_entry(count: int, mismatch: float, mismatch_in: PartMismatch) -> int:
    """Follow the half with more of the mismatch. Slopes add up, so only one half is measured."""
    start, stop = 0, count
    while stop - start > 1 and not math.isnan(mismatch):
        middle = (start + stop + 1) // 2
        first = mismatch_in(slice(start, middle), mismatch)
        if abs(mismatch - first) > abs(first):
            start, mismatch = middle, mismatch - first
        else:
            stop, mismatch = middle, first
    return start
