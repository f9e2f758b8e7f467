"""True gradients of Python values, measured by nudging them and running the forward pass again."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from gradcli.core.arrays import index_of
from gradcli.core.report import Array, Shape
from gradcli.diagnose.truth import Projection, Share, VariableTruth
from gradcli.verify.differences import slope_at_zero
from gradcli.verify.narrowing import wrong_entry

Nudge = Callable[[Array], float]  # the output, with this offset added to one value

MOST_ENTRIES = 12  # larger values are read along directions
DIRECTIONS = 5
MOST_SHARE_SLOPES = 200


class MeasuredTruth(VariableTruth):
    """Nothing is measured until it is asked for, so variables far from the slip cost nothing."""

    def __init__(
        self,
        value: Array,
        nudge: Nudge,
        uses: Sequence[tuple[Nudge, int]] = (),
        suspect: Shape | None = None,
    ) -> None:
        self.shape = value.shape
        self._nudge = nudge
        self._uses = uses
        self._suspect = suspect  # an entry known to be wrong, which directions might drown
        sizes = np.abs(np.nan_to_num(value.astype(float).ravel(), posinf=0.0, neginf=0.0))
        # Steps in proportion to each entry keep its sign, and so the domain and the branch.
        self._scales = np.where(sizes > 0, sizes, sizes.mean() or 1.0)

    @property
    def _is_whole(self) -> bool:
        return self._scales.size <= MOST_ENTRIES

    @cached_property
    def _probes(self) -> Array:
        if self._is_whole:
            return np.diag(self._scales)
        directions = self._directions(DIRECTIONS)
        if self._suspect is not None:
            directions[0] = self._unit(self._suspect) * self._scales
        return directions

    def _directions(self, count: int) -> Array:
        random = np.random.default_rng(0)
        return np.asarray(random.uniform(-1, 1, (count, self._scales.size)) * self._scales)

    def _unit(self, index: Shape) -> Array:
        unit = np.zeros(self.shape)
        unit[index] = 1
        return unit.ravel()

    def _slope(self, nudge: Nudge, direction: Array) -> tuple[float, float]:
        slope = slope_at_zero(
            lambda t: nudge((t * direction).reshape(self.shape)), 1.0, reach=100.0
        )
        if not math.isfinite(slope.value + slope.error):
            return 0.0, math.inf
        return slope.value, (1.01 if slope.is_kink else 4) * slope.error

    def _measure(self, nudge: Nudge) -> Projection:
        return Projection(*np.array([self._slope(nudge, probe) for probe in self._probes]).T)

    @cached_property
    def projection(self) -> Projection:
        return self._measure(self._nudge)

    @cached_property
    def shares(self) -> Sequence[Share]:
        if len(self._uses) * len(self._probes) > MOST_SHARE_SLOPES:
            return ()
        return [Share(self._measure(nudge), line) for nudge, line in self._uses]

    def project(self, entries: Array) -> tuple[Array, Array]:
        return self._probes @ entries, np.hypot.reduce(self._probes * entries, axis=1, initial=0.0)

    def telling_index(self, claimed: Array) -> Shape | None:
        if self._is_whole:
            return None
        if self._suspect is not None:
            return self._suspect
        entries, direction = claimed.astype(float).ravel(), self._directions(1)[0]

        def mismatch_in(part: slice, _: float = 0.0) -> float:
            along = np.zeros_like(direction)
            along[part] = direction[part]
            return float(entries[part] @ along[part] - self._slope(self._nudge, along)[0])

        return index_of(
            wrong_entry(entries.size, mismatch_in(slice(None)), mismatch_in), self.shape
        )

    def at(self, index: Shape | None) -> Array:
        if index is not None:
            scale = self._scales.reshape(self.shape)[index]
            return np.asarray(self._slope(self._nudge, self._unit(index) * scale)[0] / scale)
        if self._is_whole:
            return np.asarray(self.projection.values / self._scales).reshape(self.shape)
        return np.broadcast_to(np.nan, self.shape)
