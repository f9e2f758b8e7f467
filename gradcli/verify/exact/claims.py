"""A gradient to judge, and how it misses the true slope along one direction."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gradcli.core.report import Array
from gradcli.graph.nodes import Node
from gradcli.verify.exact.precise import lift, mp
from gradcli.verify.exact.references import Direction, Truth

PASSES = 1e-10  # relative error
SAME_FORMULA = 1e-9  # leaves room for a constant typed to ten digits
FEW_DIGITS_LOST = 1e-6
FLOAT64_RESOLVES = 1e-7  # where the references too work in float64
BESIDE_OWN_TERMS = 1e-11
SMALLEST_NORMAL = float(np.finfo(float).tiny)


@dataclass
class Claim:
    """A gradient to judge."""

    floats: dict[Node, Array]
    exact: Callable[[Node], Array]  # what the same formula gives in mpmath
    own_terms: Callable[[Node], Array]
    spoiled: Callable[[], str]  # where float64 went astray
    slack: Callable[[Node], Array]  # how far a right formula may be off even in mpmath
    is_users: bool = False  # then a formula that has no value where the slope has one is wrong


def _along(direction: Direction, gradient: Callable[[Node], Any]) -> Any:
    """The sum of gradient times direction, over the entries that move."""
    parts = ((np.asarray(gradient(node))[v != 0], v[v != 0]) for node, v in direction.items())
    return sum(np.sum(entries * v) for entries, v in parts)


def _distance(claimed: float, truth: Truth) -> float:
    low, high = sorted((truth.left, truth.right))
    return max(low - claimed, claimed - high, 0.0) if math.isfinite(claimed) else math.inf


class Miss:
    """`bits` is the precision in which to run the claim's formula again; 0 where that is dear."""

    def __init__(
        self, claim: Claim, direction: Direction, truth: Truth, size: float, bits: int
    ) -> None:
        self._claim, self._direction, self._truth, self._bits = claim, direction, truth, bits
        self._magnitudes = {node: abs(v) for node, v in direction.items()}
        self._size = max(size, abs(truth.left), abs(truth.right))
        with np.errstate(all="ignore"):
            claimed = float(_along(direction, claim.floats.__getitem__))
        self.error = self.gap = _distance(claimed, truth)
        if 0 < self.gap < math.inf:
            self.error /= max(self._size, abs(claimed))
        self.is_negligible = self.gap <= PASSES * self._size

    def slopes(self) -> str:
        """The two slopes in words, if they differ."""
        truth = self._truth
        if abs(truth.left - truth.right) <= PASSES * self._size:
            return ""
        entries = sum(map(np.count_nonzero, self._direction.values()))
        along = " along a direction" if entries > 1 else ""
        sides = f"{truth.left + 0:.6g} (left) and {truth.right + 0:.6g} (right)"
        return f"{truth.note}: slopes {sides}{along}"

    @cached_property
    def _terms(self) -> float:
        with np.errstate(all="ignore"):
            return float(_along(self._magnitudes, self._claim.own_terms))

    @cached_property
    def _is_dwarfed(self) -> bool:
        """By the terms that the gradient is made of, or by the smallest normal float."""
        length = float(_along(self._magnitudes, lambda node: np.ones(node.shape)))
        return self.gap <= BESIDE_OWN_TERMS * self._terms or self.gap <= SMALLEST_NORMAL * length

    @property
    def is_harmless(self) -> bool:
        tolerance = FEW_DIGITS_LOST if self._bits else FLOAT64_RESOLVES
        return self._is_dwarfed or self.gap <= tolerance * self._size

    @cached_property
    def is_wrong(self) -> bool:
        """Whether the formula is to blame, and not float64."""
        if not self._bits:  # both references must contradict it
            least = FLOAT64_RESOLVES * self._size + 10 * self._truth.noise
            return not self._is_dwarfed and least < self.gap < math.inf
        with mp.workprec(self._bits):
            lifted = {node: np.asarray(lift(v)) for node, v in self._direction.items()}
            exact = float(_along(lifted, self._claim.exact))
        if not math.isfinite(exact):
            return self._claim.is_users and not self._truth.note
        beyond = _distance(exact, self._truth) - SAME_FORMULA * self._size
        beyond -= math.ldexp(self._terms, -2 * self._bits // 3)
        return bool(beyond > 0 and beyond > _along(self._magnitudes, self._claim.slack))
