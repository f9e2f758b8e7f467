"""Tell from its numbers alone, whatever its name, that a value is a true gradient."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from itertools import combinations

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.diagnose.nudged_truth import Nudge

STEP = 1e-5
TOLERANCE = 1e-6
MOST_COMBINED_USES = 6


class Likeness(IntEnum):
    NONE = 0
    SHARE = 1  # what some of a value's uses send back
    WHOLE = 2


class Fingerprint:
    """The slopes along one direction of a forward value's gradient, and of its partial sums."""

    def __init__(self, value: Array, whole: Nudge, uses: Sequence[Nudge]) -> None:
        self.shape = value.squeeze().shape
        self.nudges = [whole, *uses] if len(uses) > 1 else [whole]
        self._value = value

    @cached_property
    def _direction(self) -> Array:
        sizes = np.abs(np.nan_to_num(self._value, posinf=0.0, neginf=0.0))
        scales = np.where(sizes > 0, sizes, sizes.mean() or 1.0)
        return np.asarray(np.random.default_rng(0).uniform(-1, 1, sizes.shape) * scales)

    @cached_property
    def _slopes(self) -> Array:
        step = STEP * self._direction
        whole, *shares = [(nudge(step) - nudge(-step)) / (2 * STEP) for nudge in self.nudges]
        if len(shares) <= MOST_COMBINED_USES:
            groups = [g for count in range(1, len(shares)) for g in combinations(shares, count)]
            return np.array([whole, *map(sum, groups)])
        return np.array([whole, *shares, *np.cumsum(shares), *np.cumsum(shares[::-1])])

    def match(self, claimed: Array) -> Likeness:
        slope = float(claimed.ravel() @ self._direction.ravel())
        fits = np.abs(self._slopes - slope) < TOLERANCE * abs(slope)
        if fits[0]:
            return Likeness.WHOLE
        return Likeness.SHARE if fits.any() else Likeness.NONE


class Recogniser:
    """Takes fingerprints in the order given, until it has spent its allowance of nudges."""

    def __init__(self, fingerprints: Sequence[Fingerprint], allowance: int) -> None:
        self._by_shape: dict[Shape, list[Fingerprint]] = {}
        for fingerprint in fingerprints:
            allowance -= len(fingerprint.nudges)
            if allowance < 0:
                break
            self._by_shape.setdefault(fingerprint.shape, []).append(fingerprint)

    def match(self, claimed: Array) -> Likeness:
        alike = self._by_shape.get(claimed.squeeze().shape, ())
        return max((each.match(claimed) for each in alike), default=Likeness.NONE)
