"""Tells a wrong value of the emitted code from one that float64 has spoilt."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gradcli.core.report import Array
from gradcli.graph.nodes import Node
from gradcli.verify.exact.arithmetic import Double
from gradcli.verify.exact.claims import SAME_FORMULA, SMALLEST_NORMAL
from gradcli.verify.exact.evaluation import Evaluation
from gradcli.verify.exact.precise import mp
from gradcli.verify.exact.references import References
from gradcli.verify.exact.rounding import Rounding

_JITTER = 1e-11  # tens of thousands of roundings
_RUNS = 12  # each lands on either side of a comparison that rounding decides


class _Jittered(Evaluation):
    """The stages as typed, each rounded far worse than float64 rounds it."""

    def __init__(self, nodes: Sequence[Node], seed: int) -> None:
        self._generator = np.random.default_rng(seed)
        super().__init__(nodes, Double())

    def compute(self, node: Node, operands: Sequence[Any]) -> Any:
        value = super().compute(node, operands)
        is_whole = node.fixed and not np.any(value % 1)  # it may be a negative number's exponent
        if is_whole or "mask" in (node.kind, (node.origin or node).kind):
            return value
        return value * (1 + _JITTER * self._generator.standard_normal(node.shape))


def wrong_value(
    value: Array, true: Array, references: References, rounding: Rounding | None
) -> str:
    """Says so if no rounding explains `value`. `rounding` is given where mpmath is affordable."""
    with np.errstate(all="ignore"):
        allowed = SAME_FORMULA * abs(true) + SMALLEST_NORMAL
        off = np.isfinite(value) & (abs(value - true) > allowed)
        if not off.any():
            return ""
        allowed += _noise_of_mpmath(references) if rounding else 0
        wrong = _beyond_rounding(value, true, allowed, references)
        if rounding:
            exact, slack = rounding.exact_value()
            is_alike = abs(exact - value) < abs(value - true) / 2
            wrong |= is_alike & (abs(exact - true) > allowed + slack)
        wrong &= off
    if not wrong.any():
        return ""
    index = np.unravel_index(np.argmax(wrong), true.shape)
    entry = f" at {list(map(int, index))}" if index else ""
    return f"the code's value{entry} is {value[index]:.10g}, but should be {true[index]:.10g}"


def _noise_of_mpmath(references: References) -> float:
    """What terms that cancel can leave of a true zero, as in inv(B) @ B."""
    with references.at(references.first_bits) as (evaluation, _):
        entries = (entry for value in evaluation.values.values() for entry in np.ravel(value))
        largest = max(map(abs, filter(mp.isfinite, entries)))
        return float(mp.ldexp(largest, -references.first_bits // 2))


def _beyond_rounding(value: Array, true: Array, allowed: Array, references: References) -> Any:
    """The entries that are further off than any poor rounding of the stages moves them."""
    with references.at(0) as (as_typed, _):
        noise = abs(as_typed.values[references.output] - true)
    for seed in range(_RUNS):
        rough = _Jittered(references.nodes, seed).values[references.output]
        noise = np.maximum(noise, abs(rough - true))
    return abs(value - true) > allowed + 10 * noise
