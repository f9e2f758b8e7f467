"""Chooses what to measure, and gives each input's gradient its status."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gradcli.errors import GradError
from gradcli.language.graph import Node
from gradcli.point import name_seed
from gradcli.report import BEST_TO_WORST, Array, GradientCheck, Shape, Status
from gradcli.verify.precise import lift, mp
from gradcli.verify.references import LADDER, Direction, References, Truth

PASSES = 1e-10  # relative error
SAME_FORMULA = 1e-9  # leaves room for a constant typed to ten digits
FEW_DIGITS_LOST = 1e-6
BESIDE_OWN_TERMS = 1e-11
SMALLEST_NORMAL = float(np.finfo(float).tiny)

ALWAYS_BY_ENTRY = 200
# Budgets, in the operations that `Cost` counts.
_FEW_ENTRIES_IN_MPMATH, _MANY_ENTRIES_IN_MPMATH = 2e6, 6e5
_DIRECTIONS_IN_MPMATH, _SECOND_OPINION = 1e5, 3e6
_SECOND_OPINION_ON = {"undecided": 1.5e6, "fail": 5e5}
_MOST_GROUPS = 16


@dataclass
class Claim:
    """A gradient to judge."""

    floats: dict[Node, Array]
    exact: Callable[[Node], Array]  # what the same formula gives in mpmath
    own_terms: Callable[[Node], Array]
    spoiled: Callable[[], str]  # where float64 went astray
    slack: Callable[[Node], Array]  # how far a right formula may be off even in mpmath
    is_users: bool = False  # then a formula that has no value where the slope has one is wrong


class Finding(NamedTuple):
    status: Status
    error: float
    note: str
    truth: Truth

    def rank(self) -> tuple[int, float]:
        return BEST_TO_WORST.index(self.status), 0.0 if math.isnan(self.error) else self.error


def _along(direction: Direction, gradient: Callable[[Node], Any]) -> Any:
    """The sum of gradient times direction, over the entries that move."""
    parts = ((np.asarray(gradient(node))[v != 0], v[v != 0]) for node, v in direction.items())
    return sum(np.sum(entries * v) for entries, v in parts)


def _distance(claimed: float, truth: Truth) -> float:
    low, high = sorted((truth.left, truth.right))
    return max(low - claimed, claimed - high, 0.0) if math.isfinite(claimed) else math.inf


class Judge:
    def __init__(self, references: References, seed: int) -> None:
        self.references, self._seed = references, seed
        self._work = references.work(LADDER[0])
        self._truths: dict[tuple[Node, Shape, bool], Truth] = {}
        self._has_precise_value = False
        self._opinions = 0.0
        entries = sum(node.size for node in references.program.wrt)
        budget = _FEW_ENTRIES_IN_MPMATH if entries <= ALWAYS_BY_ENTRY else _MANY_ENTRIES_IN_MPMATH
        self._all_in_mpmath = entries * self._work <= budget
        self._few_entries = entries <= ALWAYS_BY_ENTRY
        self._is_precise = self._all_in_mpmath or self._work <= _DIRECTIONS_IN_MPMATH
        # One stage at a time, NumPy is no faster than mpmath.
        self._is_precise |= self._work <= 60 * len(references.nodes)

    def value(self) -> Array:
        """The true output. Raises if there is none."""
        if not self._is_precise:
            try:
                return self.references.value(precise=False)
            except GradError:
                if self._work > _SECOND_OPINION:
                    raise
                self._is_precise = True
        self._has_precise_value = True
        return self.references.value(precise=True)

    def checks(self, claim: Claim) -> dict[Node, GradientCheck]:
        wanted = list(claim.floats)
        by_entry = wanted if self._all_in_mpmath or self._few_entries else self._small(wanted)
        checks = {node: self._by_entry(claim, node) for node in by_entry}
        rest = [node for node in wanted if node not in checks]
        for group, finding in self._by_group(claim, rest):
            for node in group:
                checks[node] = GradientCheck(
                    finding.status,
                    claim.floats[node],
                    None,
                    None,
                    finding.error,
                    "directions",
                    finding.note,
                )
        return {node: checks[node] for node in wanted}

    def _small(self, wanted: Sequence[Node]) -> list[Node]:
        """The biases of a large network still get every entry compared."""
        ordered = (
            sorted(wanted, key=lambda node: node.size) if len(self.references.nodes) < 300 else []
        )
        totals = np.cumsum([node.size for node in ordered])
        return [
            node for node, total in zip(ordered, totals, strict=True) if total <= ALWAYS_BY_ENTRY
        ]

    def entry(self, claim: Claim, node: Node, index: Shape) -> Finding:
        unit = np.zeros(node.shape)
        unit[index] = 1.0

        def finding(precise: bool) -> Finding:
            if (node, index, precise) not in self._truths:
                measure = self.references.measure if precise else self.references.estimate
                self._truths[node, index, precise] = measure({node: unit})
            truth = self._truths[node, index, precise]
            if math.isinf(truth.left) or math.isinf(truth.right):
                raise GradError(f"the gradient of {node.name} is too large for float64", node.place)
            return self._judge(claim, {node: unit}, truth, precise, 0.0)

        plain = self._all_in_mpmath or self._work <= 60 * len(self.references.nodes)
        return self._surest(finding, plain and self._has_precise_value)

    def _surest(self, finding: Callable[[bool], Finding], precise: bool) -> Finding:
        found = finding(precise)
        budget = _SECOND_OPINION_ON.get(found.status, 0)
        if precise or self._work > budget or self._opinions > _SECOND_OPINION:
            return found
        # mpmath may settle what float64 could not.
        self._opinions += self._work
        if not self._has_precise_value:
            self._has_precise_value = True
            self.references.value(precise=True)
        return finding(True)

    def _by_entry(self, claim: Claim, node: Node) -> GradientCheck:
        findings = {index: self.entry(claim, node, index) for index in np.ndindex(*node.shape)}
        index = max(findings, key=lambda index: findings[index].rank())
        worst = findings[index]
        symbolic = np.reshape([found.truth.symbolic for found in findings.values()], node.shape)
        numeric = np.reshape([found.truth.numeric for found in findings.values()], node.shape)
        note = worst.note
        if note and node.shape:
            alike = sum(found.status == worst.status for found in findings.values())
            note = f"{alike} of {node.size} entries; at {list(index)}, {note}"
        return GradientCheck(
            worst.status, claim.floats[node], symbolic, numeric, worst.error, "entries", note, index
        )

    def _by_group(self, claim: Claim, nodes: list[Node]) -> Iterator[tuple[list[Node], Finding]]:
        """Many inputs share their directions, and are split only where those find trouble."""
        pending = [[node] for node in nodes] if len(nodes) <= 8 else [nodes]
        for tried, group in enumerate(pending):
            finding = max(self._directions(claim, group), key=Finding.rank)
            troubled = finding.status in ("undecided", "fail") and len(group) > 1
            if troubled and tried < _MOST_GROUPS and self._work * tried < _SECOND_OPINION:
                pending += [group[: len(group) // 2], group[len(group) // 2 :]]
                continue
            if len(group) > 1 and finding.note:
                shared = f"for {len(group)} inputs together, {finding.note}"
                finding = finding._replace(note=shared)
            yield group, finding

    def _directions(self, claim: Claim, group: list[Node]) -> Iterator[Finding]:
        generator = np.random.default_rng(name_seed(self._seed, group[0].name))
        sizes = {node: np.nan_to_num(np.abs(claim.floats[node]), posinf=0) for node in group}

        def noise(node: Node) -> Any:
            return generator.uniform(0.5, 1.5, node.shape) * generator.choice([-1, 1], node.shape)

        # One direction follows the inputs' sizes. In the other, each entry of the gradient counts
        # the same however small it is, so that none can hide behind the large ones.
        plain = {n: np.asarray(noise(n) * (np.abs(n.value).mean() or 1.0)) for n in group}
        floors = _floors(sizes, self.references.precise_bits() if self._is_precise else 0)
        even = {
            n: np.asarray(
                noise(n) / np.where(sizes[n] > 0, np.maximum(sizes[n], floors[n][0]), floors[n][1])
            )
            for n in group
        }
        for direction in (plain, even):
            size = float(sum(np.sum(sizes[node] * abs(v)) for node, v in direction.items()))

            def finding(
                precise: bool, direction: Direction = direction, size: float = size
            ) -> Finding:
                measure = self.references.measure if precise else self.references.estimate
                return self._judge(claim, direction, measure(direction, size), precise, size)

            yield self._surest(finding, self._is_precise)

    def _judge(
        self, claim: Claim, direction: Direction, truth: Truth, precise: bool, size: float
    ) -> Finding:
        if truth.trouble:
            return Finding("undecided", math.nan, truth.trouble, truth)
        with np.errstate(all="ignore"):
            claimed = float(_along(direction, claim.floats.__getitem__))
        is_direction = int(sum(map(np.count_nonzero, direction.values()))) > 1
        size = max(size, abs(truth.left), abs(truth.right))
        gap = _distance(claimed, truth)
        error = gap / max(size, abs(claimed)) if 0 < gap < math.inf else gap or 0.0
        slopes = ""
        if abs(truth.left - truth.right) > PASSES * size:
            sides = f"{truth.left + 0:.6g} (left) and {truth.right + 0:.6g} (right)"
            slopes = f"{truth.note}: slopes {sides}{' along a direction' * is_direction}"
        if gap <= PASSES * size:
            return Finding("kink" if slopes else "pass", error, slopes, truth)

        magnitudes = {node: abs(v) for node, v in direction.items()}
        with np.errstate(all="ignore"):
            terms = float(_along(magnitudes, claim.own_terms))
        underflows = gap <= SMALLEST_NORMAL * float(_along(magnitudes, lambda n: np.ones(n.shape)))
        harmless = gap <= BESIDE_OWN_TERMS * terms or underflows
        if precise:
            with mp.workprec(bits := self.references.precise_bits()):
                exact = float(
                    _along({n: np.asarray(lift(v)) for n, v in direction.items()}, claim.exact)
                )
            beyond = _distance(exact, truth) - SAME_FORMULA * size
            beyond -= math.ldexp(terms, -2 * bits // 3)
            wrong = 0 < beyond < math.inf and beyond > _along(magnitudes, claim.slack)
            wrong |= claim.is_users and not math.isfinite(exact) and not truth.note
            harmless |= gap <= FEW_DIGITS_LOST * size
        else:  # both references must contradict it
            wrong = not harmless and math.inf > gap > 1e-7 * size + 10 * truth.noise
            harmless |= gap <= 1e-7 * size
        if wrong and slopes and truth.kinks > 1:  # then no rule for ties need lie between them
            return Finding("undecided", error, f"several kinks meet here; {slopes}", truth)
        if wrong:
            ties = truth.note and f"{truth.note}, where the rule for ties gives the wrong slope"
            return Finding(
                "fail", error, f"outside the slopes; {slopes}" if slopes else ties, truth
            )
        if harmless:
            return Finding(
                "kink" if slopes else "rounded", error, slopes or f"float64 loses {gap:.1e}", truth
            )
        note = claim.spoiled() if precise else "float64 is too noisy here to tell"
        return Finding("undecided", error, note, truth)


def _floors(sizes: dict[Node, Array], bits: int) -> dict[Node, tuple[float, float]]:
    """The least size to weigh an entry by, and the size to give an entry that is zero."""
    if bits:
        found = np.concatenate([np.ravel(size) for size in sizes.values()])
        found = found[found > 0] if found.any() else np.ones(1)
        resolved = float(found.max()) * 2.0 ** (120 - 0.75 * bits)
        floor = max(1e-290, resolved)
        return dict.fromkeys(sizes, (floor, max(float(found.min()), floor)))
    means = {node: max(float(s.mean()), 1e-280) if s.any() else 1.0 for node, s in sizes.items()}
    return {node: (1e-3 * mean, mean) for node, mean in means.items()}
