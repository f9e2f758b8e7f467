"""A subject along one line through its point: one entry, or a direction over many."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gradcli.adapters.subject import InputValues
from gradcli.core.precisions import epsilon_of
from gradcli.core.report import Array
from gradcli.verify.differences import Slope, slope_at_zero
from gradcli.verify.measured.patience import Stalled
from gradcli.verify.measured.sites import Site


@dataclass
class Probe:
    """The line t -> scalar(x + t * direction), where only the entries at `indices` move."""

    site: Site
    name: str
    indices: Array  # into the flattened input
    direction: Array
    step: float = 1.0  # the natural scale of t
    on_stair: bool = False  # take coarse steps in the outputs as meant, and not as rounding

    def __post_init__(self) -> None:
        self._values: Array = self.site.point[self.name].ravel()[self.indices]
        self._edges = {False: math.inf, True: math.inf}  # on each side, the nearest stalling |t|

    @classmethod
    def of_entry(cls, site: Site, name: str, index: int) -> "Probe":
        return cls(site, name, np.array([index]), np.ones(1), float(site.scales(name)[index]))

    @classmethod
    def keeping_ties(
        cls, site: Site, name: str, indices: Array, random: np.random.Generator
    ) -> "Probe":
        """A direction in which equal entries stay equal, so that a tie is no kink."""
        distinct, places = np.unique(site.point[name].ravel()[indices], return_inverse=True)
        weights = random.uniform(0.5, 1.5, len(distinct))[places]
        return cls(site, name, indices, weights * site.scales(name)[indices])

    def at(self, site: Site) -> "Probe":
        if self.is_entry:
            return Probe.of_entry(site, self.name, int(self.indices[0]))
        stretch = site.scales(self.name)[self.indices] / self.site.scales(self.name)[self.indices]
        return replace(self, site=site, step=min(float(np.median(stretch)), 1.0))

    def through(self, entries: slice) -> "Probe":
        return replace(self, indices=self.indices[entries], direction=self.direction[entries])

    @property
    def is_entry(self) -> bool:
        return len(self.indices) == 1 and self.direction[0] == 1

    @cached_property
    def shares(self) -> Array:
        """What each moving entry adds to the claimed slope."""
        shares: Array = self.site.gradients[self.name].ravel()[self.indices] * self.direction
        return shares

    @property
    def claimed(self) -> float:
        return float(self.shares.sum())

    @property
    def size(self) -> float:
        """The scale to judge the slope on. Unlike the sum of the shares, it cannot cancel."""
        largest = float(abs(self.shares).max())
        return largest * float(np.linalg.norm(self.shares / largest)) if largest else 0.0

    @property
    def typical_size(self) -> float:
        """The size that this slope would have with the input's average gradient."""
        claims = np.nan_to_num(abs(self.site.gradients[self.name]), posinf=0.0)
        return float(claims.mean() * np.linalg.norm(self.direction))

    @property
    def claim_noise(self) -> float:
        return float(self.site.claim_noise(self.name)[self.indices] @ abs(self.direction))

    def along(self, gradients: dict[str, Array]) -> float:
        return float(gradients[self.name][self.indices] @ self.direction)

    def claimed_at(self, t: float) -> float:
        return self.along(self.site.gradients_near(self._moved(t)))

    def _moved(self, t: float) -> InputValues:
        moved = self.site.point[self.name].copy()
        moved.reshape(-1)[self.indices] = self._values + t * self.direction
        return {self.name: moved}

    def outputs_at(self, t: float) -> Array | None:
        """None outside the domain, which ends where the code first fails to return.

        An edge that is far off, or across zero, is taken to hold for the input's other lines too.
        """
        side = (self.name, (t > 0) == bool(self._values[0] > 0))
        steps = abs(t) / self.step
        if abs(t) >= self._edges[t > 0] or steps >= self.site.edges.get(side, math.inf):
            return None
        try:
            return self.site.flat_outputs(self._moved(t), may_stall=True)
        except Stalled:
            self._edges[t > 0] = abs(t)
            if steps > 0.5:
                self.site.edges[side] = 0.99 * steps
            return None

    def rise(self, t: float) -> float:
        outputs = self.outputs_at(t) if t else self.site.centre
        if outputs is None:
            return math.nan
        # Subtracting first keeps a large output that stands still from drowning a small one.
        return float(self.site.weights @ (outputs - self.site.centre))

    def _rounding(self, reach: float) -> float:
        """The rounding error of the outputs that this line can move."""
        site = self.site
        errors = site.output_epsilon / 2 * abs(site.centre)
        if not self.on_stair:
            errors = np.fmax(errors, site.output_noise)
        errors *= abs(site.weights)
        if len(errors) > 1:
            errors = errors[self._movable(reach)]
        return math.hypot(*errors.tolist())

    def _movable(self, reach: float) -> Array:
        """Far probes come last, and only for outputs that saturation may have kept still."""
        moved = np.zeros(self.site.centre.shape, bool)
        is_complete = True
        for t in (0.6 * self.step, -0.6 * self.step, reach, -reach):
            outputs = self.outputs_at(t)
            if outputs is None:
                is_complete = False
            else:
                moved |= outputs != self.site.centre
            if moved[self.site.weights != 0].all():
                break
        return moved if is_complete or moved.any() else ~moved

    def slope(self, thorough: bool = True, tolerance: float | None = None) -> Slope:
        """The measured slope. If `thorough`, a mismatch with the claim gets every step size."""
        values, step = self._values, self.step
        if self.is_entry:
            finest = max(1e-30 * step, float(np.finfo(values.dtype).tiny))
            size = abs(values[0])
            grain = 2 * float(np.spacing(size)) if 0 < size < np.finfo(values.dtype).max else finest
        else:
            grain = 2 * epsilon_of(values)
        # Half precision is too noisy to show that far steps have stepped over a whole layer.
        farthest = 1.0 if self.site.is_half else 1e6
        reach = min(farthest * max(step, 1 / float(self.direction.max())), 1e300)
        rounding = self._rounding(reach)
        if not self.is_entry:  # no one t moves every entry by a whole number of its last digits
            rounding += epsilon_of(values) / 2 * self.size
        return slope_at_zero(
            self.rise,
            step,
            expected=self.claimed if thorough else None,
            tolerance=tolerance,
            rounding=rounding,
            grain=grain,
            reach=reach,
        )
