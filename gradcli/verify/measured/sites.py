"""A subject at one point: what it returns there, and how precisely."""

import math
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from gradcli.adapters.subject import InputValues, Subject
from gradcli.core.arrays import joined
from gradcli.core.errors import GradError
from gradcli.core.precisions import epsilon_of
from gradcli.core.report import Array
from gradcli.verify.measured.noise import HALF, SINGLE, fits_single, hidden_rounding
from gradcli.verify.measured.patience import Patience, Stalled

T = TypeVar("T")


class Site:
    """A subject's outputs and gradients at one point, and how precise they are.

    `symmetric` names an input of which only the symmetric part moves, and is claimed for.
    """

    def __init__(self, subject: Subject, point: InputValues, symmetric: str = "") -> None:
        self.subject, self.point, self.symmetric = subject, point, symmetric
        self.weights = joined(subject.upstream)
        start = time.process_time()
        self.outputs = self._outputs_at(point)
        self.gradients = self._gradients_at(point)
        self.patience = Patience(time.process_time() - start)
        self.centre = joined(self.outputs)
        self.edges: dict[tuple[str, bool], float] = {}  # see `Probe.outputs_at`
        self._scales: dict[str, Array] = {}
        self._claim_noise: dict[str, Array] = {}

    def attempt(self, call: Callable[[], T], slowdown: float = 1.0) -> T | None:
        """The result of running the user's code, or None if it raises or does not return."""
        try:
            return self.patience.call(call, slowdown=slowdown)
        except GradError:
            return None

    def moved_to(self, point: InputValues, slowdown: float = 1.0) -> "Site | None":
        """The same code at another point, if that is inside its domain."""
        site = self.attempt(partial(Site, self.subject, point, self.symmetric), slowdown)
        if not site or site.centre.shape != self.centre.shape or not np.isfinite(site.centre).all():
            return None
        site.patience, site.edges = self.patience, self.edges
        return site if _shapes(site.gradients) == _shapes(self.gradients) else None

    @property
    def can_reweigh(self) -> bool:
        takes_weights = self.subject.target.is_fed_upstream
        return self.centre.size > 1 and (takes_weights or self.subject.returns_jacobians)

    def with_outputs(self, chosen: Array) -> "Site | None":
        """The same point, with no weight on any other output."""
        upstream = self.subject.upstream
        parts = np.split(self.weights * chosen, np.cumsum([each.size for each in upstream])[:-1])
        subject = self.subject.reweighted(
            [part.reshape(each.shape) for part, each in zip(parts, upstream, strict=True)]
        )
        site = self.attempt(partial(Site, subject, self.point, self.symmetric))
        if not site or _shapes(site.gradients) != _shapes(self.gradients):
            return None
        site.patience, site.edges, site._scales = self.patience, self.edges, self._scales
        site.output_epsilon, site.output_noise = self.output_epsilon, self.output_noise
        return site

    def _as_passed(self, point: InputValues) -> InputValues:
        if not self.symmetric:
            return point
        given, moved = self.subject.inputs[self.symmetric], point[self.symmetric]
        return {**point, self.symmetric: _symmetric_part(moved) + (given - _symmetric_part(given))}

    def _outputs_at(self, point: InputValues) -> list[Array]:
        return self.subject.outputs(self._as_passed(point))

    def _gradients_at(self, point: InputValues, gain: float = 1.0) -> dict[str, Array]:
        found = self.subject.gradients(self._as_passed(point), gain)
        if self.symmetric:
            found[self.symmetric] = _symmetric_part(found[self.symmetric])
        return found

    def flat_outputs(self, changes: InputValues, may_stall: bool = False) -> Array | None:
        """All outputs in one vector, or None outside the domain. `may_stall` lets `Stalled` out."""
        point = {**self.point, **changes}
        try:
            outputs = joined(self.patience.call(partial(self._outputs_at, point)))
        except GradError as error:
            if may_stall and isinstance(error, Stalled):
                raise
            return None
        return outputs if outputs.shape == self.centre.shape else None

    def gradients_near(self, changes: InputValues, gain: float = 1.0) -> dict[str, Array]:
        """The claimed gradients, flat; NaN where they cannot be had."""
        found = self.attempt(partial(self._gradients_at, {**self.point, **changes}, gain)) or {}
        return {
            name: found[name].ravel().astype(float)
            if name in found and found[name].shape == value.shape
            else np.full(value.size, np.nan)
            for name, value in self.point.items()
        }

    def stretched(self, factor: float) -> InputValues:
        return {name: np.asarray(x * factor, dtype=x.dtype) for name, x in self.point.items()}

    def _shifted(self, share: float) -> InputValues:
        """Stretched unevenly, so that a normalisation does not undo it. Ties stay ties."""
        return {
            name: np.asarray(x * (1 + share * rate), dtype=x.dtype)
            for (name, x), rate in zip(self.point.items(), self._rates, strict=True)
        }

    @cached_property
    def _rates(self) -> list[Array]:
        mantissas = (np.frexp(np.nan_to_num(x.astype(float)))[0] for x in self.point.values())
        return [1 + np.sin(1e3 * each) / 2 for each in mantissas]

    @cached_property
    def output_epsilon(self) -> float:
        """The outputs' precision, even where float32 results are handed back as float64."""
        declared = max(map(epsilon_of, self.outputs))
        nearby = [self.flat_outputs(self.stretched(1 + math.pi * shift)) for shift in (1e-3, -1e-2)]
        moved = np.concatenate(
            [[], *(each[each != self.centre] for each in nearby if each is not None)]
        )
        return max(declared, SINGLE) if fits_single(moved) else declared

    @cached_property
    def output_noise(self) -> Array:
        """Each output's rounding error from a coarser precision inside the code, if any."""
        coarser = [each for each in (SINGLE, HALF) if each > self.output_epsilon]

        def sample(share: float) -> Array:
            outputs = self.flat_outputs(self._shifted(share))
            return np.full(self.centre.shape, np.nan) if outputs is None else outputs

        return hidden_rounding(sample, self.centre, coarser)

    @cached_property
    def is_half(self) -> bool:
        """Whether the forward pass is as coarse as half precision."""
        is_coarse = self.output_noise > 0.02 * HALF * abs(self.centre)
        return self.output_epsilon >= HALF or bool(is_coarse.mean() > 0.2)

    @cached_property
    def epsilon(self) -> float:
        """The coarsest precision among the inputs, outputs and gradients."""
        arrays = [*self.point.values(), *self.gradients.values()]
        return max(self.output_epsilon, *map(epsilon_of, arrays))

    def claim_noise(self, name: str) -> Array:
        """The rounding error of each claimed entry."""
        if name not in self._claim_noise:
            claims = self.gradients[name].ravel().astype(float)

            def sample(share: float) -> Array:
                return self.gradients_near(self._shifted(share), 1 + share)[name]

            # Many small kinks make a gradient as rough as half precision does.
            may_be_half = self.output_noise.any() or self._stands_still(name)
            precisions = (SINGLE, HALF) if may_be_half else (SINGLE,)
            noise = hidden_rounding(sample, claims, (p for p in precisions if p > self.epsilon))
            if fits_single(claims):
                noise = np.fmax(noise, SINGLE / 2 * abs(claims))
            self._claim_noise[name] = np.fmax(noise, self._last_digits[name])
        return self._claim_noise[name]

    def _stands_still(self, name: str) -> bool:
        """Whether most of a claim ignores a slight change to the point, or to the upstream."""
        claims, factor = self.gradients[name].ravel(), 1 + 16 * self.epsilon
        runs = [self.gradients_near(self._shifted(factor - 1))]
        if self.subject.target.takes_upstream:
            runs.append(self.gradients_near({}, factor))
        return any(2 * np.sum(run[name] != claims) < np.count_nonzero(claims) for run in runs)

    @cached_property
    def _last_digits(self) -> dict[str, Array]:
        """How far each claimed entry wanders as the last digits of the point and upstream move."""
        spreads = []
        for side in (1, -1):  # apart, so that a kink at the point does not count as noise
            factors = [1 + side * ulps * self.epsilon for ulps in (2, 3, 5, 8)]
            runs = [self.gradients_near(self.stretched(factor), factor) for factor in factors]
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


def _shapes(arrays: dict[str, Array]) -> list[tuple[int, ...]]:
    return [each.shape for each in arrays.values()]


def _symmetric_part(matrix: Array) -> Array:
    part: Array = (matrix + matrix.swapaxes(-1, -2)) / 2
    return part
