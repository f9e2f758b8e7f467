"""A Jacobian or a Hessian to judge, and the status of one number taken from it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gradcli.core.report import Array, Status
from gradcli.graph.nodes import Node
from gradcli.verify.exact.claims import (
    BESIDE_OWN_TERMS,
    FEW_DIGITS_LOST,
    FLOAT64_RESOLVES,
    PASSES,
    SAME_FORMULA,
    SMALLEST_NORMAL,
)
from gradcli.verify.exact.matrix_references import Bracket
from gradcli.verify.exact.precise import lift, mp
from gradcli.verify.exact.rerun import JITTER, Rerun


class Weighing(NamedTuple):
    """Stands for the number `rows @ M @ columns`."""

    rows: Array
    columns: Array

    @property
    def is_entry(self) -> bool:
        return all(np.count_nonzero(side) == side.max() == 1 for side in self)


def weighed(weights: Array, entries: Array) -> Array:
    """`entries @ weights`, where a weight of 0 leaves out even a NaN."""
    counted = weights != 0
    return np.asarray(entries[..., counted] @ weights[counted])


class Reworked(NamedTuple):
    exact: float  # what the code's formula gives in mpmath; NaN where that is dear
    slack: float  # how far a right formula may be off even there
    noise: float  # how far poor rounding moves it
    is_extreme: bool = False  # so other code for the same formula may be spoilt where this is not


@dataclass
class ProductFormula:
    """Nodes whose entries are the matrix times the input `seed`, which weighs the rows.

    A Hessian is symmetric, so `hessp` is such a formula too.
    """

    roots: Sequence[Node]
    seed: Node | None  # None for the Jacobian of one number

    def reworked(self, weighing: Weighing, bits: int) -> Reworked:
        seed, weights = self.seed, weighing.columns
        if seed:
            usual, seed.value = seed.value, weighing.rows.reshape(seed.shape)
        else:
            weights = weights * weighing.rows[0]
        rerun = Rerun(self.roots, lambda: bits)

        def total(of: Callable[[Node], Array], by: Array) -> float:
            return float(weighed(by, np.concatenate([np.ravel(of(root)) for root in self.roots])))

        try:
            if not bits:
                return Reworked(math.nan, 0.0, total(rerun.scatter, abs(weights)))
            with mp.workprec(bits):
                exact = total(rerun.exact, lift(weights))
            slack, noise = (total(of, abs(weights)) for of in (rerun.slack, rerun.noise))
            return Reworked(exact, slack, noise, rerun.is_extreme)
        finally:
            if seed:
                seed.value = usual


@dataclass
class MatrixClaim:
    times: Callable[[Array], Array]  # the emitted code's matrix, times a vector
    formula: Callable[[], ProductFormula]


class Assessment(NamedTuple):
    status: Status
    error: float
    note: str


def assessed(
    claim: MatrixClaim, weighing: Weighing, true: Bracket, size: float, bits: int
) -> Assessment:
    """`size` is that of the terms that make up the weighing's number."""
    if true.trouble:
        return Assessment("undecided", math.nan, true.trouble)
    product = claim.times(weighing.columns)
    claimed = float(weighed(weighing.rows, product))
    gap, size = true.distance(claimed), max(size, abs(true.low), abs(true.high))
    error = gap / max(size, abs(claimed)) if 0 < gap < math.inf else gap
    kink = _kink_text(true) if true.is_kink else ""
    if not math.isfinite(claimed):
        return Assessment(
            "undecided",
            math.nan,
            "; ".join(filter(None, ["the code gives no finite number", kink])),
        )
    # What the number would be if every entry were the largest, or 1.
    largest = max(abs(weighing.columns).max(), np.nan_to_num(abs(product), posinf=0).max())
    ceiling = abs(weighing.rows).sum() * largest
    is_resolved = true.noise <= FEW_DIGITS_LOST * size or size + true.noise <= 1e-9 * ceiling
    tolerance = PASSES * size if bits else FLOAT64_RESOLVES * size + 10 * true.noise
    underflow = SMALLEST_NORMAL * max(abs(weighing.rows).sum() * abs(weighing.columns).sum(), 1)
    if gap <= tolerance + underflow:
        if not (bits or is_resolved):
            return Assessment("undecided", error, "float64 is too noisy here to tell")
        return Assessment("kink" if kink else "pass", error, kink)
    again = claim.formula().reworked(weighing, bits)
    gives = f"the code gives {claimed + 0:.10g}"
    if not _is_wrong(claimed, true, again, size, ceiling):
        terms = min(again.noise / JITTER, ceiling) if math.isfinite(again.noise) else 0.0
        if gap <= max(FEW_DIGITS_LOST * size, BESIDE_OWN_TERMS * terms):
            return Assessment(
                "kink" if kink else "rounded", error, kink or f"float64 loses {gap:.1e}"
            )
        return Assessment(
            "undecided", error, f"float64 spoils it: {gives}, not {true.low + 0:.10g}"
        )
    if kink or (true.tie and not bits):  # no rule for ties need lie between the sides
        return Assessment("undecided", error, f"{_kink_text(true)}; {gives}")
    blame = f"; the rule for ties misleads at {true.tie}" if true.tie else ""
    return Assessment("fail", error, f"{gives}, and the references {true.low + 0:.10g}{blame}")


def _is_wrong(claimed: float, true: Bracket, again: Reworked, size: float, ceiling: float) -> bool:
    """Whether the formula is wrong, or the code is further from it than rounding can take it."""
    doubt = 100 * true.noise + SMALLEST_NORMAL
    if math.isfinite(again.exact):
        allowed = SAME_FORMULA * size + again.slack + doubt
        if true.distance(again.exact) > allowed + 1e-20 * np.nan_to_num(again.noise):
            return True
    allowed = FLOAT64_RESOLVES * size + 10 * again.noise + again.slack + doubt
    allowed += 1e-14 * ceiling  # the matrix may be built in another order, and round otherwise
    return not again.is_extreme and true.distance(claimed) > allowed


def _kink_text(true: Bracket) -> str:
    if true.low == true.high:
        return f"kink at {true.tie}, so this holds only on a branch"
    return f"kink at {true.tie}: from {true.low + 0:.6g} to {true.high + 0:.6g}, by the side"
