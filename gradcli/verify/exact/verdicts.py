"""Chooses what to measure, and gives each input's gradient its status."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from gradcli.core.arrays import index_of
from gradcli.core.errors import GradError
from gradcli.core.point import name_seed
from gradcli.core.ranking import badness
from gradcli.core.report import Array, GradientCheck, Shape, Status, overall
from gradcli.graph.nodes import Node
from gradcli.verify.exact.claims import Claim, Miss
from gradcli.verify.exact.references import LADDER, Direction, References, Truth, unit_direction
from gradcli.verify.exact.ties import Entry, tie_keeping_direction

ALWAYS_BY_ENTRY = 200
# Budgets, in the operations that `Cost` counts.
_FEW_ENTRIES_IN_MPMATH, _MANY_ENTRIES_IN_MPMATH = 2e6, 6e5
_DIRECTIONS_IN_MPMATH, _SECOND_OPINION = 1e5, 3e6
_SECOND_OPINION_ON = {"undecided": 1.5e6, "fail": 5e5}
_LONG = 20_000  # stages, from which two directions for all inputs are all that is affordable
_MOST_GROUPS = 16


class Finding(NamedTuple):
    status: Status
    error: float
    note: str
    truth: Truth

    def rank(self) -> tuple[int, float]:
        return badness(self.status, self.error)


class Judge:
    def __init__(self, references: References, seed: int) -> None:
        self.references, self._seed = references, seed
        self._work = references.work(LADDER[0])
        self._truths: dict[tuple[Node, Shape, bool], Truth] = {}
        self.has_precise_value = False
        self._opinions = 0.0
        entries = sum(node.size for node in references.program.wrt)
        budget = _FEW_ENTRIES_IN_MPMATH if entries <= ALWAYS_BY_ENTRY else _MANY_ENTRIES_IN_MPMATH
        self._all_in_mpmath = entries * self._work <= budget
        self._is_long = len(references.nodes) > _LONG
        self._few_entries = entries <= (2 if self._is_long else ALWAYS_BY_ENTRY)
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
        self.has_precise_value = True
        return self.references.value(precise=True)

    def checks(self, claim: Claim) -> dict[Node, GradientCheck]:
        wanted = list(claim.floats)
        by_entry = wanted if self._all_in_mpmath or self._few_entries else self._small(wanted)
        checks = {node: self._by_entry(claim, node) for node in by_entry}
        self._check_ties(claim, checks)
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

    def _check_ties(self, claim: Claim, checks: dict[Node, GradientCheck]) -> None:
        """Entries that share a tie must be right together, and not only one by one."""
        tied: dict[Entry, bool] = {
            (node, index): precise
            for (node, index, precise), truth in self._truths.items()
            if truth.kinks and node in checks and overall([checks[node].status]) == "pass"
        }
        if len(tied) < 2:
            return
        bits = self.references.first_bits if all(tied.values()) else 0
        direction = tie_keeping_direction(self.references, list(tied), claim.floats, bits)
        if direction and (found := self.along(claim, direction)).status == "fail":
            for node in direction:
                blame_tie(checks[node], found, direction[node])

    def along(self, claim: Claim, direction: Direction, size: float | None = None) -> Finding:
        """`size` is that of the terms that make up the slope."""
        if size is None:
            size = float(sum(np.sum(abs(claim.floats[n] * v)) for n, v in direction.items()))

        def finding(precise: bool) -> Finding:
            measure = self.references.measure if precise else self.references.estimate
            return self._judge(claim, direction, measure(direction, size), precise, size)

        return self._surest(finding, self._is_precise)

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
        unit = unit_direction(node, index)

        def finding(precise: bool) -> Finding:
            if (node, index, precise) not in self._truths:
                measure = self.references.measure if precise else self.references.estimate
                self._truths[node, index, precise] = measure(unit)
            truth = self._truths[node, index, precise]
            if math.isinf(truth.left) or math.isinf(truth.right):
                raise GradError(f"the gradient of {node.name} is too large for float64", node.place)
            return self._judge(claim, unit, truth, precise, 0.0)

        plain = self._all_in_mpmath or self._work <= 60 * len(self.references.nodes)
        return self._surest(finding, plain and self.has_precise_value)

    def _surest(self, finding: Callable[[bool], Finding], precise: bool) -> Finding:
        found = finding(precise)
        budget = _SECOND_OPINION_ON.get(found.status, 0)
        if precise or self._work > budget or self._opinions > _SECOND_OPINION:
            return found
        # mpmath may settle what float64 could not.
        self._opinions += self._work
        if not self.has_precise_value:
            self.has_precise_value = True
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
        pending = [[node] for node in nodes] if len(nodes) <= 8 and not self._is_long else [nodes]
        for tried, group in enumerate(pending if nodes else ()):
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
            signed = generator.uniform(-1, 1, node.shape)
            return signed + np.copysign(0.5, signed)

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
            found = self.along(claim, direction, size)
            yield found
            if found.status == "fail":
                return

    def _judge(
        self, claim: Claim, direction: Direction, truth: Truth, precise: bool, size: float
    ) -> Finding:
        if truth.trouble:
            return Finding("undecided", math.nan, truth.trouble, truth)
        bits = self.references.precise_bits() if precise else 0
        miss = Miss(claim, direction, truth, size, bits)
        status, note = _decide(miss, truth, claim, precise)
        return Finding(status, miss.error, note, truth)


def _decide(miss: Miss, truth: Truth, claim: Claim, precise: bool) -> tuple[Status, str]:
    """The status and its note: by how the claim misses, and by whether there are two slopes."""
    slopes = miss.slopes()
    match _extent(miss), "kink" if slopes else "smooth":
        case "negligible", "smooth":
            return "pass", ""
        case "harmless", "smooth":
            return "rounded", f"float64 loses {miss.gap:.1e}"
        case "negligible" | "harmless", "kink":
            return "kink", slopes
        case "wrong", "kink" if truth.kinks > 1:  # no rule for ties need lie between them
            return "undecided", f"several kinks meet here; {slopes}"
        case "wrong", "kink":
            return "fail", f"outside the slopes; {slopes}"
        case "wrong", "smooth" if truth.note:
            return "fail", f"{truth.note}, where the rule for ties gives the wrong slope"
        case "wrong", "smooth":
            return "fail", ""
        case _:
            return "undecided", claim.spoiled() if precise else "float64 is too noisy here to tell"


def _extent(miss: Miss) -> Literal["negligible", "wrong", "harmless", "spoilt"]:
    """A wrong formula is wrong however little it misses by; past that, float64 is the cause."""
    if miss.is_negligible:
        return "negligible"
    if miss.is_wrong:
        return "wrong"
    return "harmless" if miss.is_harmless else "spoilt"


def blame_tie(check: GradientCheck, found: Finding, steps: Array) -> None:
    """Fail a check whose entries are wrong together, along `steps`."""
    check.status, check.error = "fail", found.error
    check.worst = index_of(np.argmax(abs(steps)), steps.shape)
    check.note = (
        "at a tie, the entries together are no blend of the branches' gradients: "
        "the shares of a tie must add up to one"
    )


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
