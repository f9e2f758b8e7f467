"""Second derivatives: differences of the symbolic slope, and second differences of the value."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from gradcli.core.report import Array
from gradcli.graph.nodes import Node, Program
from gradcli.verify.differences import Slope, slope_at_zero
from gradcli.verify.exact.evaluation import COMPARISONS, Evaluation, Values, differs
from gradcli.verify.exact.lowering import Lowered
from gradcli.verify.exact.matrix_references import Bracket, MatrixReferences
from gradcli.verify.exact.precise import mp
from gradcli.verify.exact.references import Direction, stage_text, unit_step
from gradcli.verify.exact.symbolic import Symbolic

_AGREEMENT = 1e-12


class _Moved(Evaluation):
    """The program at another point. `frozen` keeps every branch as it was."""

    def __init__(self, base: Evaluation, inputs: Values, frozen: bool = False) -> None:
        vars(self).update(vars(base))
        self._held = base if frozen else None
        self.values = base.values | base.moved(inputs, frozen)

    def winners(self, node: Node, a: Any) -> Any:
        if self._held:
            return self._held.winners(node, self._held.values[node.operands[0]])
        return super().winners(node, a)


def _stepped(at: Evaluation, direction: Direction, step: Any) -> Values:
    present = (node for node in direction if node in at.values)
    return {node: at.values[node] + at.arithmetic.lift(direction[node]) * step for node in present}


class _Stop(NamedTuple):
    """A point on the way in to the one that is checked."""

    step: Any
    evaluation: Evaluation
    symbolic: Symbolic


class _Side(NamedTuple):
    stops: list[_Stop]
    slopes: list[Any]  # at each stop


def _stay_apart(sides: list[_Side]) -> bool:
    """Whether the slope itself differs by the side, as at the tip of a cone."""
    far, near = ([side.slopes[at] for side in sides] for at in (0, -1))
    gap = max(near) - min(near)
    return bool(gap > max(0.5 * (max(far) - min(far)), 1e-10 * max(map(abs, near)), 1e-40))


class _Limit(NamedTuple):
    value: Any  # NaN where the quotients settle on nothing
    noise: Any


def _limit(side: _Side, size: float, floor: Any) -> _Limit:
    """Of the slope's difference quotients. Beneath `floor` they may be mere rounding."""
    stops, slopes = side
    coarse, fine = (
        (slopes[at] - slopes[at + 1]) / (stops[at].step - stops[at + 1].step) for at in (0, 1)
    )
    if abs(coarse - fine) <= _AGREEMENT * max(abs(fine), size):
        return _Limit(fine, abs(coarse - fine) if fine else floor)
    if abs(fine) < max(0.1 * abs(coarse), floor):
        return _Limit(mp.zero, max(abs(fine), floor))
    return _Limit(mp.nan, mp.inf)


class HessianReferences(MatrixReferences):
    is_symmetric = True

    def __init__(self, program: Program, lowered: Lowered) -> None:
        super().__init__(program, lowered)
        self._approaches: dict[tuple[bytes, int], list[list[_Stop]]] = {}

    def bracket(self, rows: Array, columns: Array, size: float, bits: int) -> Bracket:
        tie, has_corner = None, False
        for flat in (rows, columns):
            left, right, _, met = self._symbolic(self.direction(flat), bits)
            if met.jumps:
                return Bracket(trouble=f"the function jumps here, at {stage_text(met.tie)}")
            tie = tie or met.tie or met.steep
            has_corner |= bool(
                abs(left - right) > 1e-10 * max(abs(left), abs(right)) + 1e-14 * size
            )
        with self.at(bits):
            if bits:
                found = self._measured(self.direction(rows), columns, size, bits, has_corner)
            else:
                found = self._estimated(self.direction(rows), columns, size, tie is not None)
        found.tie = stage_text(tie) if tie else found.tie
        found.is_kink |= has_corner
        if found.trouble and (found.tie or self._rough_stage):
            found.trouble = self._rough_stage or f"{found.trouble}, at {found.tie}"
        return found

    def _slope(self, stop: _Stop, along: Direction, sign: int = 0) -> tuple[Any, Node | None]:
        """To the side of `sign`, or for 0 with all branches held; and the tie that it meets."""
        lift = stop.evaluation.arithmetic.lift
        lifted = {node: lift((sign or 1) * v) for node, v in along.items()}
        tangent = stop.symbolic.along(lifted, self.output, one_sided=bool(sign))
        value = stop.evaluation.values[self.output]
        slope = (sign or 1) * self._scalar(tangent.change, stop.evaluation)
        return slope if value == value else value, tangent.tie

    def _stops(self, direction: Direction, bits: int, sign: int, frozen: bool) -> list[_Stop]:
        base, unit = self._levels[bits][0], sign * unit_step(direction)
        steps = [mp.ldexp(unit, -bits // 5 - k * (bits // 12)) for k in range(3)]
        points = {step: _Moved(base, _stepped(base, direction, step), frozen) for step in steps}
        return [_Stop(step, at, Symbolic(at)) for step, at in points.items()]

    def _approach(self, columns: Array, bits: int) -> list[list[_Stop]]:
        """From each side. A column's entries come one after another, so one column is kept."""
        key = columns.tobytes(), bits
        if key not in self._approaches:
            direction = self.direction(columns)
            self._approaches = {key: [self._stops(direction, bits, s, False) for s in (1, -1)]}
        return self._approaches[key]

    def _sides(self, along: Direction, columns: Array, bits: int) -> tuple[list[_Side], str]:
        """Those that lie in the domain, and a tie that is met on the way."""
        sides, named = [], ""
        for stops in self._approach(columns, bits):
            named = named or self._parted(stops[-1].evaluation, self._levels[bits][0])
            for sign in (1, -1):
                slopes, ties = zip(*(self._slope(stop, along, sign) for stop in stops), strict=True)
                if not any(map(mp.isnan, slopes)):
                    sides.append(_Side(stops, list(slopes)))
                if not ties[0]:
                    break
                named = stage_text(ties[0])
        return sides, named

    def _parted(self, moved: Evaluation, base: Evaluation) -> str:
        """A tie that the move has parted, if only at second order, as in max(1, 1 + x**2) at 0."""
        for node in self.nodes:
            if node.gate.name in COMPARISONS and differs(moved.values[node], base.values[node]):
                return stage_text(node)
        return ""

    def _measured(
        self, along: Direction, columns: Array, size: float, bits: int, has_corner: bool
    ) -> Bracket:
        direction, value = self.direction(columns), self._levels[bits][0].values[self.output]
        floor = mp.ldexp(max(1, abs(value)) / unit_step(along) / unit_step(direction), -bits // 2)
        sides, tie = self._sides(along, columns, bits)
        limits = [_limit(side, size, floor) for side in sides]
        if not limits or any(mp.isnan(limit.value) for limit in limits):
            return Bracket(tie=tie, trouble="the second derivative is infinite or undefined here")
        values, noise = [limit.value for limit in limits], max(limit.noise for limit in limits)
        slack = 100 * _AGREEMENT * max(size, *map(abs, values)) + 100 * noise
        if not tie and values[0]:
            second = self._second_difference(sides[0].stops, along, bits)
            if abs(second - values[0]) > slack + floor:
                return Bracket(trouble="the references disagree")
        is_kink = has_corner or _stay_apart(sides) or bool(max(values) - min(values) > slack)
        if is_kink:  # code that shares a tie out gives what lies on neither side
            stops = self._stops(direction, bits, 1, frozen=True)
            held = _limit(_Side(stops, [self._slope(s, along)[0] for s in stops]), size, floor)
            values += [] if mp.isnan(held.value) else [held.value]
        low, high = float(min(values)), float(max(values))
        if not math.isfinite(high - low):
            return Bracket(trouble="the second derivative is too large for float64")
        return Bracket(low, high, float(noise), tie, is_kink)

    def _second_difference(self, stops: list[_Stop], along: Direction, bits: int) -> Any:
        step, rises = mp.ldexp(unit_step(along), -2 * bits // 5), []
        for stop in stops[1:]:
            at, before = stop.evaluation, stop.evaluation.values[self.output]
            rises.append(at.moved(_stepped(at, along, step)).get(self.output, before) - before)
        return (rises[0] - rises[1]) / step / (stops[1].step - stops[2].step)

    def _estimated(self, along: Direction, columns: Array, size: float, tied: bool) -> Bracket:
        """In float64. The difference holds every branch, so that it never straddles a kink."""
        direction, base = self.direction(columns), self._levels[0][0]

        def line(frozen: bool) -> Callable[[float], float]:
            def slope(step: float) -> float:
                at = _Moved(base, _stepped(base, direction, step), frozen)
                return float(self._slope(_Stop(step, at, Symbolic(at)), along)[0])

            return slope

        def curvature(frozen: bool) -> Slope:
            unit = float(unit_step(direction, typical=True))
            return slope_at_zero(line(frozen), unit, tolerance=1e-9 * size or None)

        held = curvature(frozen=True)
        if not math.isfinite(held.value + held.error):
            return Bracket(trouble="the second derivative is not finite in float64")
        is_kink = tied and not abs(curvature(frozen=False).value - held.value) <= 1e-6 * size
        return Bracket(held.value, held.value, held.error, is_kink=is_kink)
