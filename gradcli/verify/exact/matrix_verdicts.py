"""Chooses what to measure of a Jacobian or a Hessian, and gives it its status."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np

from gradcli.core.ranking import badness
from gradcli.core.report import Array, MatrixCheck, entry_label
from gradcli.verify.exact.matrix_claims import Assessment, MatrixClaim, Weighing, assessed, weighed
from gradcli.verify.exact.matrix_references import Bracket, MatrixReferences
from gradcli.verify.exact.references import LADDER
from gradcli.verify.narrowing import wrong_entry

# Budgets, in the operations that `Cost` counts, for one pass over the program at each weighing.
_ALL_WEIGHINGS, _ONE_WEIGHING, _SECOND_OPINION = 3e5, 5e4, 1.5e5
_MOST_COLUMNS = 8
_MOST_DOUBTS = 3


def _unit(size: int, at: int) -> Array:
    return np.eye(1, size, at).ravel()


def _only(vector: Array, part: slice) -> Array:
    kept = np.zeros_like(vector)
    kept[part] = vector[part]
    return kept


class MatrixJudge:
    """Claims about one matrix share their weighings, so each is measured once."""

    def __init__(self, references: MatrixReferences, seed: int) -> None:
        self._references, self._seed = references, seed
        program = references.program
        self._sides = program.wrt if references.is_symmetric else [program.output], program.wrt
        self._height, self._width = (sum(node.size for node in side) for side in self._sides)
        self._work = references.work(LADDER[0])
        # One stage at a time, NumPy is no faster than mpmath.
        self._is_precise = self._work <= max(_ONE_WEIGHING, 60 * len(references.nodes))
        self._brackets: dict[tuple[bytes, bytes, int], Bracket] = {}
        self._directions: list[Weighing] = []

    @cached_property
    def _bits(self) -> int:
        self._references.value(precise=True)
        bits = self._references.first_bits
        # Where sizes range widely, those of second derivatives range twice as widely.
        return bits if bits == LADDER[0] else self._references.precise_bits()

    def check(self, claim: MatrixClaim) -> MatrixCheck:
        by_entry = self._height * self._width * (self._work + 300) <= _ALL_WEIGHINGS
        method: Literal["entries", "directions"] = "entries" if by_entry else "directions"
        found: list[tuple[Assessment, Weighing]] = []
        with np.errstate(all="ignore"):
            for weighing in self._weighings(claim, by_entry, found):
                doubts = sum(each.status == "undecided" for each, _ in found)
                if doubts >= _MOST_DOUBTS and not by_entry:
                    break
                found.append((self._surest(claim, weighing, doubts < _MOST_DOUBTS), weighing))
                if found[-1][0].status == "fail":
                    found.append(self._narrowed(claim, *found.pop()))
                    break
        worst, weighing = max(found, key=lambda pair: badness(pair[0].status, pair[0].error))
        note = f"{self._place(weighing)}, {worst.note}" if worst.note else ""
        return MatrixCheck(worst.status, worst.error, method, note)

    def _weighings(
        self, claim: MatrixClaim, by_entry: bool, found: list[tuple[Assessment, Weighing]]
    ) -> Iterator[Weighing]:
        self._directions = self._directions or list(self._random_weighings(claim))
        if not by_entry:
            yield from self._directions
            return
        for column, row in np.ndindex(self._width, self._height):
            yield Weighing(_unit(self._height, row), _unit(self._width, column))
        # A product could be right for each unit vector alone.
        if all(each.status in ("pass", "rounded") for each, _ in found):
            yield self._directions[0]

    def _random_weighings(self, claim: MatrixClaim) -> Iterator[Weighing]:
        generator = np.random.default_rng(self._seed % 2**32)

        def noise(size: int) -> Array:
            return np.copysign(generator.uniform(0.5, 1.5, size), generator.normal(size=size))

        def evened(columns: Array) -> Weighing:
            """Each row counts the same, so that small ones cannot hide behind the large."""
            sizes = np.nan_to_num(abs(claim.times(columns)), posinf=0)
            sizes = np.maximum(sizes / sizes.max(), 1e-4) if sizes.any() else 1.0
            return Weighing(noise(self._height) / sizes, columns)

        wanted = self._sides[1]
        scales = np.concatenate([np.full(n.size, np.abs(n.value).mean() or 1.0) for n in wanted])
        yield Weighing(noise(self._height), noise(self._width) * scales)
        yield evened(noise(self._width))
        affordable = int(_ALL_WEIGHINGS / self._work) if self._is_precise else 2
        for column in generator.permutation(self._width)[: min(affordable, _MOST_COLUMNS)]:
            yield evened(_unit(self._width, column))

    def _bracket(self, claim: MatrixClaim, weighing: Weighing, bits: int) -> tuple[Bracket, float]:
        terms = np.nan_to_num(abs(claim.times(weighing.columns)), posinf=0)
        size = 0.0 if weighing.is_entry and bits else float(abs(weighing.rows) @ terms)
        sides = [weighing.rows.tobytes(), weighing.columns.tobytes()]
        rows, columns = sorted(sides) if self._references.is_symmetric else sides
        if (rows, columns, bits) not in self._brackets:
            self._brackets[rows, columns, bits] = self._references.bracket(*weighing, size, bits)
        return self._brackets[rows, columns, bits], size

    def _surest(
        self, claim: MatrixClaim, weighing: Weighing, settles_doubts: bool = True
    ) -> Assessment:
        """A failure, or a doubt, stands only once more precision has not lifted it."""

        def at(bits: int) -> Assessment:
            return assessed(claim, weighing, *self._bracket(claim, weighing, bits), bits)

        bits = self._bits if self._is_precise else 0
        found = at(bits)
        true, size = self._bracket(claim, weighing, bits)
        is_vague = bits and true.noise > 1e-12 * max(size, abs(true.low), 1e-6)
        if found.status == "fail" or ((found.status == "undecided" or is_vague) and settles_doubts):
            work = self._references.work
            higher = [b for b in LADDER[:5] if b > bits and work(b) <= _SECOND_OPINION]
            if higher:
                return at(max(higher[-1], self._bits))
        return found

    def _narrowed(
        self, claim: MatrixClaim, found: Assessment, weighing: Weighing
    ) -> tuple[Assessment, Weighing]:
        """One entry that is wrong, if one can be found along the weighing."""
        bits = self._bits if self._is_precise else 0

        def mismatch(rows: Array, columns: Array) -> float:
            if not rows.any() or not columns.any():
                return 0.0
            true, _ = self._bracket(claim, Weighing(rows, columns), bits)
            return float(weighed(rows, claim.times(columns))) - true.low

        if weighing.is_entry:
            return found, weighing
        rows, columns = weighing
        at = wrong_entry(
            self._width, mismatch(*weighing), lambda part, _: mismatch(rows, _only(columns, part))
        )
        column = _unit(self._width, at)
        at = wrong_entry(
            self._height,
            mismatch(rows, column),
            lambda part, _: mismatch(_only(rows, part), column),
        )
        entry = Weighing(_unit(self._height, at), column)
        there = self._surest(claim, entry)
        return (there, entry) if there.status == "fail" else (found, weighing)

    def _place(self, weighing: Weighing) -> str:
        if not weighing.is_entry:
            return "along a random direction"
        row, column = (
            entry_label([(node.name or "out", node.shape) for node in side], int(np.argmax(unit)))
            for side, unit in zip(self._sides, map(abs, weighing), strict=True)
        )
        return f"at row {row}, column {column}"
