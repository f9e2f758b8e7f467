"""Chooses what to measure of a Jacobian or a Hessian, and gives it its status."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np

from gradcli.core.ranking import badness
from gradcli.core.report import Array, MatrixCheck, entry_label
from gradcli.verify.exact.matrix_claims import MatrixClaim, Outcome, Probe, outcome, weighed
from gradcli.verify.exact.matrix_references import Bracket, MatrixReferences
from gradcli.verify.exact.references import LADDER
from gradcli.verify.narrowing import wrong_entry

# Budgets, in the operations that `Cost` counts, for one pass over the program at each probe.
_ALL_PROBES, _ONE_PROBE, _SECOND_OPINION = 3e5, 5e4, 1.5e5
_MOST_COLUMNS = 8
_MOST_DOUBTS = 3


def _unit(size: int, at: int) -> Array:
    return np.eye(1, size, at)[0]


def _only(vector: Array, part: slice) -> Array:
    kept = np.zeros_like(vector)
    kept[part] = vector[part]
    return kept


class MatrixJudge:
    """Claims about one matrix share their probes, so each is measured once."""

    def __init__(self, references: MatrixReferences, seed: int) -> None:
        self._references, self._seed = references, seed
        program = references.program
        self._sides = program.wrt if references.is_symmetric else [program.output], program.wrt
        self._height, self._width = (sum(node.size for node in side) for side in self._sides)
        self._work = references.work(LADDER[0])
        # One stage at a time, NumPy is no faster than mpmath.
        self._is_precise = self._work <= max(_ONE_PROBE, 60 * len(references.nodes))
        self._brackets: dict[tuple[bytes, bytes, int], Bracket] = {}
        self._directions: list[Probe] = []

    @cached_property
    def _bits(self) -> int:
        self._references.value(precise=True)
        return self._references.first_bits

    def check(self, claim: MatrixClaim) -> MatrixCheck:
        by_entry = self._height * self._width * (self._work + 300) <= _ALL_PROBES
        method: Literal["entries", "directions"] = "entries" if by_entry else "directions"
        found: list[tuple[Outcome, Probe]] = []
        with np.errstate(all="ignore"):
            for probe in self._probes(claim, by_entry, found):
                doubts = sum(each.status == "undecided" for each, _ in found)
                if doubts >= _MOST_DOUBTS and not by_entry:
                    break
                found.append((self._surest(claim, probe, doubts < _MOST_DOUBTS), probe))
                if found[-1][0].status == "fail":
                    found.append(self._narrowed(claim, *found.pop()))
                    break
        worst, probe = max(found, key=lambda pair: badness(pair[0].status, pair[0].error))
        note = f"{self._place(probe)}, {worst.note}" if worst.note else ""
        return MatrixCheck(worst.status, worst.error, method, note)

    def _probes(
        self, claim: MatrixClaim, by_entry: bool, found: list[tuple[Outcome, Probe]]
    ) -> Iterator[Probe]:
        self._directions = self._directions or list(self._random_probes(claim))
        if not by_entry:
            yield from self._directions
            return
        for column, row in np.ndindex(self._width, self._height):
            yield Probe(_unit(self._height, row), _unit(self._width, column))
        # A product could be right for each unit vector alone.
        if all(each.status in ("pass", "rounded") for each, _ in found):
            yield self._directions[0]

    def _random_probes(self, claim: MatrixClaim) -> Iterator[Probe]:
        generator = np.random.default_rng(self._seed % 2**32)

        def noise(size: int) -> Array:
            return generator.uniform(0.5, 1.5, size) * generator.choice([-1, 1], size)

        def evened(columns: Array) -> Probe:
            """Each row counts the same, so that small ones cannot hide behind the large."""
            sizes = np.nan_to_num(abs(claim.times(columns)), posinf=0)
            sizes = np.maximum(sizes / sizes.max(), 1e-4) if sizes.any() else 1.0
            return Probe(noise(self._height) / sizes, columns)

        wanted = self._sides[1]
        scales = np.concatenate([np.full(n.size, np.abs(n.value).mean() or 1.0) for n in wanted])
        yield Probe(noise(self._height), noise(self._width) * scales)
        yield evened(noise(self._width))
        affordable = int(_ALL_PROBES / self._work) if self._is_precise else 2
        for column in generator.permutation(self._width)[: min(affordable, _MOST_COLUMNS)]:
            yield evened(_unit(self._width, column))

    def _bracket(self, claim: MatrixClaim, probe: Probe, bits: int) -> tuple[Bracket, float]:
        terms = np.nan_to_num(abs(claim.times(probe.columns)), posinf=0)
        size = 0.0 if probe.is_entry and bits else float(abs(probe.rows) @ terms)
        sides = [probe.rows.tobytes(), probe.columns.tobytes()]
        rows, columns = sorted(sides) if self._references.is_symmetric else sides
        if (rows, columns, bits) not in self._brackets:
            self._brackets[rows, columns, bits] = self._references.bracket(*probe, size, bits)
        return self._brackets[rows, columns, bits], size

    def _surest(self, claim: MatrixClaim, probe: Probe, settles_doubts: bool = True) -> Outcome:
        """A failure, or a doubt, stands only once more precision has not lifted it."""

        def at(bits: int) -> Outcome:
            return outcome(claim, probe, *self._bracket(claim, probe, bits), bits)

        bits = self._bits if self._is_precise else 0
        found = at(bits)
        if found.status == "fail" or (found.status == "undecided" and settles_doubts):
            work = self._references.work
            higher = [b for b in LADDER[:5] if b > bits and work(b) <= _SECOND_OPINION]
            if higher:
                return at(max(higher[-1], self._bits))
        return found

    def _narrowed(self, claim: MatrixClaim, found: Outcome, probe: Probe) -> tuple[Outcome, Probe]:
        """One entry that is wrong, if one can be found along the probe."""
        bits = self._bits if self._is_precise else 0

        def mismatch(rows: Array, columns: Array) -> float:
            if not rows.any() or not columns.any():
                return 0.0
            true, _ = self._bracket(claim, Probe(rows, columns), bits)
            return float(weighed(rows, claim.times(columns))) - true.low

        if probe.is_entry:
            return found, probe
        rows, columns = probe
        at = wrong_entry(
            self._width, mismatch(*probe), lambda part, _: mismatch(rows, _only(columns, part))
        )
        column = _unit(self._width, at)
        at = wrong_entry(
            self._height,
            mismatch(rows, column),
            lambda part, _: mismatch(_only(rows, part), column),
        )
        entry = Probe(_unit(self._height, at), column)
        there = self._surest(claim, entry)
        return (there, entry) if there.status == "fail" else (found, probe)

    def _place(self, probe: Probe) -> str:
        if not probe.is_entry:
            return "along a random direction"
        row, column = (
            entry_label([(node.name or "out", node.shape) for node in side], int(np.argmax(unit)))
            for side, unit in zip(self._sides, map(abs, probe), strict=True)
        )
        return f"at row {row}, column {column}"
