"""A subject along one line through its point: one entry, or a direction over many."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gradcli.blackbox.subject import Point, Subject
from gradcli.errors import GradError
from gradcli.report import Array
from gradcli.verify.differences import EPSILON, Slope, slope_at_zero

SINGLE_EPSILON = float(np.finfo(np.float32).eps)


def epsilon_of(array: Array) -> float:
    return max(float(np.finfo(array.dtype).eps), EPSILON) if array.dtype.kind == "f" else EPSILON


class Site:
    """A subject's outputs and gradients at one point, and how precise they are."""

    def __init__(self, subject: Subject, point: Point) -> None:
        self.subject, self.point = subject, point
        self.outputs = subject.outputs(point)
        self.gradients = subject.gradients(point)
        self.weights = np.concatenate([each.ravel() for each in subject.upstream])
        self.centre = _flat(self.outputs)
        self._scales: dict[str, Array] = {}

    def flat_outputs(self, changes: Point) -> Array | None:
        """All outputs in one vector, or None outside the domain."""
        try:
            outputs = _flat(self.subject.outputs({**self.point, **changes}))
        except GradError:
            return None
        return outputs if outputs.shape == self.centre.shape else None

    def gradients_near(self, changes: Point, gain: float = 1.0) -> dict[str, Array]:
        """The claimed gradients, flat; NaN where they cannot be had."""
        try:
            found = self.subject.gradients({**self.point, **changes}, gain)
        except GradError:
            found = {}
        return {
            name: found[name].ravel().astype(float)
            if name in found and found[name].shape == value.shape
            else np.full(value.size, np.nan)
            for name, value in self.point.items()
        }

    def _stretched(self, factor: float) -> Point:
        return {name: np.asarray(x * factor, dtype=x.dtype) for name, x in self.point.items()}

    @cached_property
    def output_epsilon(self) -> float:
        """The outputs' precision, even where float32 results are handed back as float64."""
        declared = max(map(epsilon_of, self.outputs))
        nearby = [
            self.flat_outputs(self._stretched(1 + math.pi * shift)) for shift in (1e-3, -1e-2)
        ]
        moved = np.concatenate(
            [[], *(each[each != self.centre] for each in nearby if each is not None)]
        )
        # Round numbers such as 0 and 1 fit float32 without having come from it.
        mantissas = np.frexp(moved[np.isfinite(moved)])[0]
        is_single = np.all(mantissas * 2**24 % 1 == 0) and np.any(mantissas * 2**16 % 1)
        return max(declared, SINGLE_EPSILON) if is_single else declared

    @cached_property
    def epsilon(self) -> float:
        """The coarsest precision among the inputs, outputs and gradients."""
        arrays = [*self.point.values(), *self.gradients.values()]
        return max(self.output_epsilon, *map(epsilon_of, arrays))

    @cached_property
    def gradient_noise(self) -> dict[str, Array]:
        """How far each claimed entry wanders as the last digits of the point and upstream move."""
        spreads = []
        for side in (1, -1):  # apart, so that a kink at the point does not count as noise
            factors = [1 + side * ulps * self.epsilon for ulps in (2, 3, 5, 8)]
            runs = [self.gradients_near(self._stretched(factor), factor) for factor in factors]
            spreads.append(
                {name: np.ptp([run[name] for run in runs], axis=0) for name in self.point}
            )
        return {
            name: np.nan_to_num(np.fmax(*(spread[name] for spread in spreads)), posinf=0.0)
            for name in self.point
        }

    @property
    def nudge(self) -> float:
        """A relative step that floats register, but that changes no smooth slope much."""
        return math.sqrt(self.epsilon)

    @cached_property
    def gradients_all_round(self) -> list[dict[str, Array]]:
        """The claims at points a nudge away, in random directions."""
        random = np.random.default_rng(0)

        def nudged(name: str, x: Array) -> Array:
            steps = self.nudge * self.scales(name) * random.standard_normal(x.size)
            return np.asarray(x + steps.reshape(x.shape), dtype=x.dtype)

        points = ({name: nudged(name, x) for name, x in self.point.items()} for _ in range(24))
        return [self.gradients_near(point) for point in points]

    def scales(self, name: str) -> Array:
        """Each entry's natural step: its size, or for a zero that of its neighbours."""
        if name not in self._scales:
            sizes = abs(self.point[name]).ravel().astype(float)
            usable = (sizes > 1e-290) & np.isfinite(sizes)
            typical = float(np.median(sizes[usable])) if usable.any() else 1.0
            self._scales[name] = np.where(usable, sizes, typical)
        return self._scales[name]


def _flat(arrays: list[Array]) -> Array:
    return np.concatenate([each.ravel() for each in arrays], dtype=float)


@dataclass
class Probe:
    """The line t -> scalar(x + t * direction), where only the entries at `indices` move."""

    site: Site
    name: str
    indices: Array  # into the flattened input
    direction: Array
    step: float = 1.0  # the natural scale of t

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

    def halves(self) -> list["Probe"]:
        pairs = zip(np.array_split(self.indices, 2), np.array_split(self.direction, 2), strict=True)
        return [replace(self, indices=indices, direction=direction) for indices, direction in pairs]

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
        return largest and largest * float(np.linalg.norm(self.shares / largest))

    @property
    def claim_noise(self) -> float:
        return float(self.site.gradient_noise[self.name][self.indices] @ abs(self.direction))

    def along(self, gradients: dict[str, Array]) -> float:
        return float(gradients[self.name][self.indices] @ self.direction)

    def claimed_at(self, t: float) -> float:
        return self.along(self.site.gradients_near(self._moved(t)))

    def _moved(self, t: float) -> Point:
        moved = self.site.point[self.name].copy()
        moved.reshape(-1)[self.indices] = self._values + t * self.direction
        return {self.name: moved}

    @cached_property
    def _values(self) -> Array:
        values: Array = self.site.point[self.name].ravel()[self.indices]
        return values

    def _rise(self, t: float) -> float:
        outputs = self.site.flat_outputs(self._moved(t)) if t else self.site.centre
        if outputs is None:
            return math.nan
        # Subtracting first keeps a large output that stands still from drowning a small one.
        return float(self.site.weights @ (outputs - self.site.centre))

    def _rounding(self, reach: float) -> float:
        """The rounding error of the outputs that this line can move."""
        sizes = abs(self.site.weights * self.site.centre)
        if len(sizes) > 1:
            tried = [self.site.flat_outputs(self._moved(t)) for t in (math.nan, reach, -reach)]
            if all(each is not None for each in tried):
                sizes = sizes[np.any([each != self.site.centre for each in tried], axis=0)]
        return self.site.output_epsilon / 2 * math.hypot(*sizes.tolist())

    def slope(self, thorough: bool = True, tolerance: float | None = None) -> Slope:
        """The measured slope. If `thorough`, a mismatch with the claim gets every step size."""
        values, step = self._values, self.step
        if self.is_entry:
            finest = max(1e-30 * step, float(np.finfo(values.dtype).tiny))
            size = abs(values[0])
            grain = 2 * float(np.spacing(size)) if 0 < size < np.finfo(values.dtype).max else finest
        else:
            grain = 2 * epsilon_of(values)
        reach = min(1e6 * max(step, 1 / float(self.direction.max())), 1e300)
        rounding = self._rounding(reach)
        if not self.is_entry:  # no one t moves every entry by a whole number of its last digits
            rounding += epsilon_of(values) / 2 * self.size
        return slope_at_zero(
            self._rise,
            step,
            expected=self.claimed if thorough else None,
            tolerance=tolerance,
            rounding=rounding,
            grain=grain,
            reach=reach,
        )
