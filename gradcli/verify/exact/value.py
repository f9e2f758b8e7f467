"""Tells a wrong value of the emitted code from one that float64 has spoilt."""

from itertools import chain
from typing import Any

import numpy as np

from gradcli.core.report import Array
from gradcli.verify.exact.arithmetic import Double
from gradcli.verify.exact.claims import SAME_FORMULA, SMALLEST_NORMAL
from gradcli.verify.exact.evaluation import Evaluation
from gradcli.verify.exact.lowering import Lowered
from gradcli.verify.exact.precise import mp
from gradcli.verify.exact.references import References
from gradcli.verify.exact.rerun import poorly_rounded
from gradcli.verify.exact.rounding import Rounding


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
    output = references.program.output
    typed = Lowered(references.program.nodes, [output], literal=True)
    runs = chain([Evaluation(typed.nodes, Double()).values], poorly_rounded(typed.nodes))
    noise = np.max([abs(run[typed.of[output]] - true) for run in runs], axis=0)
    return abs(value - true) > allowed + 10 * noise
