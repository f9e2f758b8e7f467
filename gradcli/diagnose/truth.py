"""The true gradient of a forward variable, and how a claimed gradient is compared with it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gradcli.core.arrays import largest_finite
from gradcli.core.report import Array, Shape

MOST_COMBINED_SHARES = 10


@dataclass(frozen=True)
class Projection:
    """A gradient as numbers to compare: its entries, or its slopes along a few directions."""

    values: Array
    errors: Array

    def __add__(self, other: "Projection") -> "Projection":
        return Projection(self.values + other.values, self.errors + other.errors)

    def __sub__(self, other: "Projection") -> "Projection":
        return Projection(self.values - other.values, self.errors + other.errors)

    def __mul__(self, factor: float) -> "Projection":
        return Projection(self.values * factor, self.errors * abs(factor))

    @property
    def clear_count(self) -> int:
        """How many of the values stand well clear of their errors."""
        return int(np.count_nonzero(np.abs(self.values) > 10 * self.errors))

    def agrees(self, other: "Projection") -> bool:
        """True also where the errors hide a difference: nothing speaks against it."""
        gap = self - other
        return bool(np.isfinite(gap.values).all() and (np.abs(gap.values) <= gap.errors).all())

    def shows(self, other: "Projection") -> bool:
        """Agreement that counts as evidence, which zero against zero does not."""
        return self.clear_count > 0 and self.agrees(other)

    def factor_over(self, other: "Projection") -> float | None:
        """The constant c for which this is c times the other, if there is one."""
        if not (self.clear_count and other.clear_count):
            return None
        clearest = np.nanargmax(np.abs(other.values) - 1000 * other.errors)
        factor = float(self.values[clearest] / other.values[clearest])
        return factor if self.shows(other * factor) else None


class Share(NamedTuple):
    """What one use of a variable sends back to it."""

    projection: Projection
    line: int | None  # of the use, in the forward pass


class VariableTruth(ABC):
    """The true gradient of one forward variable, as it stood after one assignment."""

    shape: Shape
    is_unnamed = False  # of a value inside the variable's statement, which may borrow its name

    @property
    @abstractmethod
    def projection(self) -> Projection: ...

    @property
    @abstractmethod
    def shares(self) -> Sequence[Share]: ...

    @abstractmethod
    def project(self, entries: Array) -> tuple[Array, Array]:
        """Flat entries as this truth reads them, and the size of the terms behind each value."""

    @abstractmethod
    def telling_index(self, claimed: Array) -> Shape | None:
        """An entry where the claim is wrong, or None if the whole truth is there to be shown."""

    @abstractmethod
    def at(self, index: Shape | None) -> Array:
        """One entry, or all of them: NaN where they are too many to measure."""

    def fitted(self, claimed: Array) -> Array | None:
        """The claim in this shape, allowing for keepdims and a scalar that stands for an array."""
        if claimed.squeeze().shape == tuple(n for n in self.shape if n != 1):
            return claimed.reshape(self.shape)
        try:
            return np.broadcast_to(claimed, self.shape)
        except ValueError:
            return None

    def read(self, claimed: Array) -> Projection | None:
        fitted = self.fitted(claimed)
        if fitted is None:
            return None
        precision = np.finfo(claimed.dtype if claimed.dtype.kind == "f" else float).eps
        values, sizes = self.project(fitted.astype(float).ravel())
        largest = largest_finite(sizes)
        return Projection(values, max(1e-7, 16 * precision) * sizes + 16 * precision * largest)

    def is_matched_by(self, claimed: Array) -> bool:
        projection = self.read(claimed)
        return projection is not None and projection.agrees(self.projection)

    def shares_making(self, amount: Projection) -> Sequence[Share]:
        """The uses whose shares add up to an amount; none if no set of them does."""
        shares = [share for share in self.shares if share.projection.clear_count]
        for count in range(1, len(shares) + 1):
            if len(shares) <= MOST_COMBINED_SHARES:
                groups = list(combinations(shares, count))
            elif count == 1:
                groups = [(share,) for share in shares]
            else:
                groups = [tuple(shares[:count]), tuple(shares[-count:])]
            for group in groups:
                if amount.shows(
                    sum((share.projection for share in group[1:]), group[0].projection)
                ):
                    return group
        return ()


class KnownTruth(VariableTruth):
    """A gradient that is known in full. `noise` is what rounding may leave of a true zero."""

    def __init__(
        self, gradient: Array, shares: Sequence[tuple[int | None, Array]] = (), noise: float = 0.0
    ) -> None:
        self.shape = gradient.shape
        self._gradient = gradient
        self._shares = shares
        self._noise = noise

    def _exactly(self, gradient: Array) -> Projection:
        values = np.broadcast_to(gradient, self.shape).astype(float).ravel()
        return Projection(values, np.full(values.shape, self._noise))

    @property
    def projection(self) -> Projection:
        return self._exactly(self._gradient)

    @property
    def shares(self) -> Sequence[Share]:
        return [Share(self._exactly(share), line) for line, share in self._shares]

    def project(self, entries: Array) -> tuple[Array, Array]:
        return entries, np.abs(entries)

    def telling_index(self, claimed: Array) -> Shape | None:
        return None

    def at(self, index: Shape | None) -> Array:
        return self._gradient if index is None else np.asarray(self._gradient[index])
