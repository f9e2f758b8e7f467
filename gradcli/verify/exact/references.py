"""What the two references say about the slope of a program along a direction."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gradcli.core.errors import GradError
from gradcli.core.report import Array, Shape
from gradcli.gates.definitions import Direct
from gradcli.graph.nodes import Node, Program, sketch
from gradcli.verify.differences import slope_at_zero
from gradcli.verify.exact.arithmetic import Double, Precise
from gradcli.verify.exact.cost import Cost
from gradcli.verify.exact.domain import undefined_stage
from gradcli.verify.exact.evaluation import Evaluation, Values, options_of
from gradcli.verify.exact.lowering import Lowered
from gradcli.verify.exact.precise import mp
from gradcli.verify.exact.symbolic import Symbolic, Tangent

Direction = dict[Node, Array]

# Precisions in bits. A difference steps by 2**(-bits/4), which leaves three quarters for noise.
LADDER = (256, 768, 1536, 3072, 8192, 32768)
_BITS_TO_TRUST_ZERO = 1536  # noise is then below the smallest float64
_AGREEMENT = 1e-14
_CHEAP_PASS, _MOST_WORK_PER_PASS = 6e5, 2e6
_MOST_WORK_CLIMBING = 1.5e7


@dataclass
class Truth:
    """The slopes to the left and to the right, which differ only at a kink."""

    left: float
    right: float
    symbolic: float
    numeric: float
    noise: float = 0.0  # a bound on the numeric value's error; 0 where that is beneath notice
    trouble: str = ""  # why there is no slope to compare with
    note: str = ""
    kinks: int = 0  # how many meet along the direction


def unit_direction(node: Node, index: Shape) -> Direction:
    unit = np.zeros(node.shape)
    unit[index] = 1.0
    return {node: unit}


def stage_text(node: Node | None) -> str:
    typed = (node.origin or node) if node else None
    return f"`{sketch(typed, 2, own_name=False)}`" if typed else "a stage"


def _troubled(trouble: str, symbolic: Any = math.nan, numeric: Any = math.nan) -> Truth:
    return Truth(math.nan, math.nan, float(symbolic), float(numeric), trouble=trouble)


class References:
    def __init__(self, program: Program, lowered: Lowered) -> None:
        self.program, self.nodes = program, lowered.nodes
        self.output = lowered.of[program.output]
        self.work = Cost(self.nodes)
        self._levels: dict[int, tuple[Evaluation, Symbolic]] = {}
        self.first_bits = 0
        self._climbed = 0.0

    @contextmanager
    def at(self, bits: int) -> Iterator[tuple[Evaluation, Symbolic]]:
        """The program's values in mpmath, or for 0 bits in float64."""
        with mp.workprec(bits or 53), np.errstate(all="ignore"):
            if bits not in self._levels:
                evaluation = Evaluation(self.nodes, Precise() if bits else Double())
                self._levels[bits] = evaluation, Symbolic(evaluation)
            yield self._levels[bits]

    def _affordable(self, least: int) -> list[int]:
        return [least, *(b for b in LADDER if b > least and self.work(b) <= _MOST_WORK_PER_PASS)]

    def value(self, precise: bool) -> Array:
        """The output, as floats. Raises if the point is outside the domain."""
        levels = self._affordable(self._starting_bits()) if precise else [0]
        for bits in levels:
            with self.at(bits) as (evaluation, _):
                value = evaluation.values[self.output]
                if not np.any(value != value):
                    break
                error, on_edge = undefined_stage(evaluation, self.output)
            if bits == levels[-1] or not on_edge:
                raise error
        self.first_bits = bits or self.first_bits
        with np.errstate(all="ignore"):
            floats = np.asarray(value).astype(float)
        if not np.isfinite(floats).all():
            raise GradError("the result is too large for float64", self.program.output.place)
        return floats

    def _starting_bits(self) -> int:
        """Enough to keep the smallest value when it is added to the largest."""
        with self.at(LADDER[0]) as (evaluation, _):
            entries = (
                entry._mpf_ for value in evaluation.values.values() for entry in np.ravel(value)
            )
            sizes = [exponent + bits for _, mantissa, exponent, bits in entries if mantissa] or [0]
        levels = [bits for bits in self._affordable(LADDER[0]) if bits <= LADDER[3]]
        return next((b for b in levels if b >= 150 + max(sizes) - min(sizes)), levels[-1])

    def precise_bits(self) -> int:
        """The precision at which true zeros can be trusted, or as near as is cheap."""
        cheap = [b for b in LADDER if b <= _BITS_TO_TRUST_ZERO and self.work(b) <= _CHEAP_PASS]
        return max([LADDER[0], self.first_bits, *cheap])

    def _scalar(self, value: Any, evaluation: Evaluation) -> Any:
        """An output, or a change in it, weighted by the upstream gradient."""
        upstream = self.program.upstream
        if value is None:
            return evaluation.arithmetic.lift(0)
        return np.sum(value * evaluation.arithmetic.lift(upstream.value)) if upstream else value

    def _symbolic(self, direction: Direction, bits: int) -> tuple[Any, Any, Any, Tangent]:
        """The slopes to the left, to the right and with all branches held; and what was met."""
        with self.at(bits) as (evaluation, symbolic):

            def slope(sign: int, one_sided: bool) -> tuple[Any, Tangent]:
                lifted = {
                    node: evaluation.arithmetic.lift(sign * v) for node, v in direction.items()
                }
                tangent = symbolic.along(lifted, self.output, one_sided)
                return sign * self._scalar(tangent.change, evaluation), tangent

            right, met = slope(1, True)
            if met.tie is None:
                return right, right, right, met
            left, other = slope(-1, True)
            met.jumps |= other.jumps
            met.steep = met.steep or other.steep
            return left, right, slope(1, False)[0], met

    def with_branches_held(self, direction: Direction, bits: int) -> tuple[float, Values]:
        """The symbolic slope of the weighted output, and that of every stage."""
        with self.at(bits) as (evaluation, symbolic):
            lifted = {node: evaluation.arithmetic.lift(v) for node, v in direction.items()}
            tangent = symbolic.along(lifted, self.output, one_sided=False)
            return float(self._scalar(tangent.change, evaluation)), tangent.changes

    def _numeric(self, direction: Direction, bits: int, unit: Any) -> tuple[Any, Any]:
        with self.at(bits) as (evaluation, _):
            base, lift = evaluation.values[self.output], evaluation.arithmetic.lift
            slopes = []
            for step in (-mp.ldexp(unit, -bits // 4), mp.ldexp(unit, -bits // 4)):
                inputs = {}
                for node in direction.keys() & evaluation.values.keys():
                    moving = np.asarray(direction[node]) != 0
                    value = np.array(evaluation.values[node], dtype=object)
                    value[moving] += lift(np.asarray(direction[node])[moving]) * step
                    inputs[node] = value[()]
                change = evaluation.moved(inputs).get(self.output, base) - base
                slopes.append(self._scalar(change, evaluation) / step)
            return slopes[0], slopes[1]

    def measure(self, direction: Direction, size: float = 0.0) -> Truth:
        """In mpmath, raising the precision until the references agree or cannot.

        `size` is that of the terms that make up the slope, where the direction has several.
        """
        unit, earlier = unit_step(direction), (mp.nan, mp.nan)
        levels = self._affordable(self.first_bits)
        for bits in levels:
            left, right, held, met = self._symbolic(direction, bits)
            if met.jumps:
                return _troubled(f"the function jumps here, at {stage_text(met.tie)}")
            if mp.isinf(left) or mp.isinf(right):
                return _troubled(f"the slope of {stage_text(met.steep)} is infinite here", right)
            self._climbed += 3 * self.work(bits) * (bits > _BITS_TO_TRUST_ZERO)
            is_last = bits == levels[-1] or self._climbed > _MOST_WORK_CLIMBING
            if not is_last and self._hopeless(bits, unit, max(abs(right), size), met):
                continue
            numeric = self._numeric(direction, bits, unit)
            symbolic = [held if side != side and not met.steep else side for side in (left, right)]
            sure = bits >= _BITS_TO_TRUST_ZERO or is_last
            truth = _settle(symbolic, numeric, earlier, size, sure, met)
            if truth or is_last:
                break
            earlier = numeric
        if truth and size and met.tie:  # along many entries, kinks need not bracket the gradient
            truth.left, truth.right = _with_held(truth.left, truth.right, float(held), size)
        return truth or _unsettled(held, numeric, met, self._rough_stage)

    @cached_property
    def _rough_stage(self) -> str:
        """Says so if a stage knows that it is not smooth here, as at a repeated eigenvalue."""
        with self.at(self.first_bits) as (at, _):
            for node in self.nodes:
                if isinstance(definition := node.gate.definition, Direct):
                    operands = [at.values[operand] for operand in node.operands]
                    if found := definition.trouble(at.arithmetic, *operands, **options_of(node)):
                        return f"{stage_text(node)} has {found} here"
        return ""

    def _hopeless(self, bits: int, unit: Any, slope: Any, met: Tangent) -> bool:
        """Whether a difference at this precision would drown in the rounding of the output."""
        if not mp.isfinite(slope) or met.tie:
            return False
        if not slope:
            return bits < LADDER[1]
        size = max(np.ravel(abs(self._levels[bits][0].values[self.output])))
        expected = max(mp.mag(slope), -1100) + mp.mag(unit)
        return bool(size) and mp.mag(size) - expected > 0.75 * bits - 60

    def estimate(self, direction: Direction, size: float = 0.0) -> Truth:
        """In float64. The difference holds every branch, so that it never straddles a kink."""
        left, right, held, met = self._symbolic(direction, 0)
        if met.jumps:
            return _troubled(f"the function jumps here, at {stage_text(met.tie)}")
        if not np.isfinite([left, right, held]).all():
            return _troubled(f"the slope of {stage_text(met.steep)} is not finite in float64")
        with self.at(0) as (evaluation, _):
            base = evaluation.values[self.output]

            def line(t: float) -> float:
                inputs = {node: node.value + t * v for node, v in direction.items()}
                value = evaluation.moved(inputs, frozen=True).get(self.output, base)
                return float(self._scalar(value, evaluation))

            size = max(size, abs(held))
            slope = slope_at_zero(
                line,
                float(unit_step(direction, typical=True)),
                expected=held,
                tolerance=1e-6 * size or None,
            )
        if not abs(slope.value - held) <= 3 * slope.error + 1e-8 * size < math.inf:
            return _troubled(
                self._rough_stage or "float64 is too noisy here for the references to agree",
                held,
                slope.value,
            )
        if size > abs(held):
            left, right = _with_held(left, right, held, size)
        note = f"kink at {stage_text(met.tie)}" if met.tie else ""
        kinks = sum(met.ties.values())
        return Truth(left, right, (left + right) / 2, slope.value, slope.error, "", note, kinks)


def _with_held(left: float, right: float, held: float, size: float) -> tuple[float, float]:
    if abs(left - right) <= 1e-12 * size:
        return left, right
    return min(left, right, held), max(left, right, held)


def unit_step(direction: Direction, typical: bool = False) -> Any:
    """How far one can go along the direction before some entry changes by its own size."""
    steps = []
    for node, v in direction.items():
        sizes, moving = np.abs(np.asarray(node.value)), np.asarray(v) != 0
        usual = float(sizes.mean()) or 1.0
        sizes = (
            np.maximum(sizes, usual) if typical else np.where(sizes == 0, min(usual, 1.0), sizes)
        )
        if moving.any():
            steps.append(np.min(np.log2(sizes[moving]) - np.log2(np.abs(np.asarray(v)[moving]))))
    return mp.ldexp(1, math.floor(min(steps, default=0)))


def _settle(
    symbolic: list[Any],
    numeric: tuple[Any, Any],
    earlier: tuple[Any, Any],
    size: float,
    sure: bool,
    met: Tangent,
) -> Truth | None:
    """The truth, if on each side that lies in the domain the references agree.

    `earlier` holds the differences at the last precision. `sure` says that a zero can be believed.
    """
    peaks = numeric[0] * numeric[1] < 0
    exact, found = [], []
    for formula, slope, before in zip(symbolic, numeric, earlier, strict=True):
        if mp.isnan(slope):  # this side lies outside the domain
            continue
        if sure and not size and _vanishes(slope, before):
            slope = mp.zero
        # At the tip of a cone, such as a norm at 0, only the differences can tell the slopes.
        if mp.isnan(formula) or (met.steep and not formula):
            if not _has_converged(slope, before, sure):
                return None
            if peaks and slope:
                formula = slope
        if not _agree(formula, slope, size, sure):
            return None
        exact.append(formula)
        found.append(slope)
    if not exact:
        return None
    note = f"kink at {stage_text(met.tie or met.steep)}" if met.tie or met.steep else ""
    kinks = sum(met.ties.values())
    middle = [_middle(sides[0], sides[-1]) for sides in (exact, found)]
    return Truth(float(exact[0]), float(exact[-1]), middle[0], middle[1], note=note, kinks=kinks)


def _vanishes(slope: Any, before: Any) -> bool:
    """Whether all that is left of a difference shrinks with its step."""
    return bool(float(slope) == 0 or abs(slope) < 1e-3 * abs(before))


def _has_converged(slope: Any, before: Any, sure: bool) -> bool:
    return bool(abs(slope - before) <= _AGREEMENT * abs(slope) or (sure and not slope))


def _agree(formula: Any, slope: Any, size: float, sure: bool) -> bool:
    if not size and float(formula) == 0 and float(slope) == 0:
        return sure
    return bool(abs(formula - slope) <= _AGREEMENT * max(abs(formula), size))


def _middle(left: Any, right: Any) -> float:
    return float((left + right) / 2) if abs(left + right) > _AGREEMENT * abs(right) else 0.0


def _unsettled(held: Any, numeric: tuple[Any, Any], met: Tangent, rough: str) -> Truth:
    left, right = numeric
    if left != left and right != right:
        return _troubled("the function is not defined on either side of this point", held)
    if rough:
        trouble = rough
    elif not met.steep and math.isinf(float(abs(left) + abs(right))):
        trouble = "the function jumps here"
    elif met.steep:
        trouble = f"the slope of {stage_text(met.steep)} is infinite or undefined here"
    else:
        trouble = (
            f"the references disagree near {stage_text(met.tie)}"
            if met.tie
            else "the references disagree"
        )
    return _troubled(trouble, held, (left + right) / 2)
