"""The formula of a gradient under test, evaluated as it stands: in float64, and in mpmath."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gradcli.core.report import Array
from gradcli.gates import ordering
from gradcli.graph.nodes import Node, ancestors
from gradcli.verify.exact.arithmetic import Double, Precise
from gradcli.verify.exact.evaluation import Evaluation, Values
from gradcli.verify.exact.lowering import Lowered
from gradcli.verify.exact.precise import BLURRED_BITS, blurred, mp, spread

JITTER = 1e-11  # tens of thousands of roundings
_RUNS = 12  # each lands on either side of a comparison that rounding decides


class _Jittered(Evaluation):
    def __init__(self, nodes: Sequence[Node], seed: int) -> None:
        self._generator = np.random.default_rng(seed)
        super().__init__(nodes, Double())

    def compute(self, node: Node, operands: Sequence[Any]) -> Any:
        value = super().compute(node, operands)
        is_whole = node.fixed and not np.any(value % 1)  # it may be a negative number's exponent
        typed = node.origin or node
        if is_whole or "mask" in (node.kind, typed.kind) or typed.gate in ordering.GATES:
            return value
        return value * (1 + JITTER * self._generator.standard_normal(node.shape))


def poorly_rounded(nodes: Sequence[Node]) -> Iterator[Values]:
    """Runs of lowered stages in which each is rounded far worse than float64 rounds it."""
    return (_Jittered(nodes, seed).values for seed in range(_RUNS))


class Rerun:
    def __init__(self, roots: Sequence[Node], bits: Callable[[], int]) -> None:
        self._roots, self._bits = roots, bits

    @cached_property
    def _lowered(self) -> Lowered:
        return Lowered(ancestors(self._roots), self._roots, literal=True)

    @cached_property
    def _floats(self) -> Values:
        with np.errstate(all="ignore"):
            return Evaluation(self._lowered.nodes, Double()).values

    @cached_property
    def _exact(self) -> Values:
        with mp.workprec(self._bits()), np.errstate(all="ignore"):
            return Evaluation(self._lowered.nodes, Precise()).values

    @cached_property
    def _blurred(self) -> Values:
        with mp.workprec(self._bits() - BLURRED_BITS), np.errstate(all="ignore"):
            rough = Evaluation(self._lowered.nodes, Precise())
            literals = {n: blurred(n.value) for n in rough.nodes if n.fixed and not n.operands}
            return rough.values | rough.moved(literals)

    @cached_property
    def _rough(self) -> list[Values]:
        roots = [self._lowered.of[root] for root in self._roots]
        with np.errstate(all="ignore"):
            runs = poorly_rounded(self._lowered.nodes)
            return [self._floats, *({root: run[root] for root in roots} for run in runs)]

    def floats(self, root: Node) -> Array:
        return np.asarray(self._floats[self._lowered.of[root]])

    def exact(self, root: Node) -> Array:
        return np.asarray(self._exact[self._lowered.of[root]])

    def slack(self, root: Node) -> Array:
        """Folding 0.1 * 3 into 0.3 is right, though no two of those floats say so exactly."""
        own = self._lowered.of[root]
        return spread(self._exact[own], self._blurred[own])

    def noise(self, root: Node) -> Array:
        """How far poor rounding moves a value."""
        return self._furthest_from(self.exact(root).astype(float), root)

    @property
    def is_extreme(self) -> bool:
        """Whether the same products, taken in another order, might underflow or overflow."""
        sizes = (np.abs(np.asarray(value, float)) for value in self._floats.values())
        return any(np.any((a > 1e80) & (a < np.inf) | (a > 0) & (a < 1e-80)) for a in sizes)

    def scatter(self, root: Node) -> Array:
        """As `noise`, for a formula that is too dear to run in mpmath."""
        return self._furthest_from(self.floats(root), root)

    def _furthest_from(self, value: Array, root: Node) -> Array:
        own = self._lowered.of[root]
        with np.errstate(all="ignore"):
            return np.asarray(np.max([abs(run[own] - value) for run in self._rough], axis=0))
