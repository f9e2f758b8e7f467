"""The verdict on a source at one point, with what a diagnosis needs if the user's lines fail."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gradcli.core.report import BEST_TO_WORST, Array, GradientCheck, Verdict, overall
from gradcli.emit.options import CodeOptions
from gradcli.emit.run import arguments, upstream
from gradcli.graph.nodes import Node
from gradcli.verify.exact.claims import FEW_DIGITS_LOST, PASSES, Claim
from gradcli.verify.exact.rerun import Rerun
from gradcli.verify.exact.verdicts import blame_tie
from gradcli.workflows.analysis import Analysis, Compiled
from gradcli.workflows.sources.entries import short_names

_SUSPECTS = 3  # entries of a large gradient that get a verdict of their own
_MOST_NAMED = 32  # failed inputs in which a wrong entry is looked for


class UserLine(NamedTuple):
    """A statement of the user's backward pass."""

    line: int
    name: str
    value: Array  # after the statement
    reads: frozenset[str]  # the variables that it mentions, its own for `+=`


class TrueGradient(NamedTuple):
    """The gradient of one value that a forward variable held."""

    gradient: Array
    shares: list[tuple[int | None, Array]]  # from each use: its line, and what it sends back


@dataclass
class SourceCheck:
    checks: dict[str, GradientCheck]
    inputs: dict[str, Array]  # the point of these verdicts, with `dout` for an array output
    unchecked: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what was chosen, and what was not reached
    # Only where the user's own lines fail:
    assignments: list[UserLine] = field(default_factory=list)
    truths: dict[str, list[TrueGradient]] = field(default_factory=dict)
    results: dict[str, str] = field(default_factory=dict)  # input -> its gradient's variable

    @property
    def status(self) -> Verdict:
        return overall(check.status for check in self.checks.values())


def check_here(compiled: Compiled, results: dict[Node, str]) -> SourceCheck:
    """At the values that the inputs have now. With no `results`, of the generated code."""
    program, analysis = compiled.program, Analysis(compiled)
    users = _UsersPass(analysis, results) if results else None
    checks = users.checks() if users else analysis.checks
    inputs = {n.name: np.asarray(n.value) for n in (*program.inputs, program.upstream) if n}
    found = SourceCheck({node.name: check for node, check in checks.items()}, inputs)
    if users and any(check.status == "fail" for check in checks.values()):
        found.assignments = [
            UserLine(line.line, line.name, users.value(line.node), line.reads)
            for line in program.backward
        ]
        found.truths = _truths(compiled)
        found.results = {node.name: name for node, name in results.items()}
    return found


class _UsersPass:
    def __init__(self, analysis: Analysis, results: dict[Node, str]) -> None:
        self._analysis, self._lines = analysis, analysis.program.backward
        last = {line.name: line.node for line in self._lines}
        self._results = {node: last[name] for node, name in results.items()}
        self._rerun = Rerun([line.node for line in self._lines], analysis.references.precise_bits)
        self.value, self._exact_value = self._rerun.floats, self._rerun.exact

    def _slack(self, node: Node) -> Array:
        return np.asarray(self._rerun.slack(self._results[node]) + self._analysis.claim.slack(node))

    def _spoiled(self) -> str:
        for line in self._lines:
            exact = self._exact_value(line.node).astype(float)
            if not np.allclose(self.value(line.node), exact, rtol=1e-6, atol=0):
                return f"float64 spoils {line.name} on line {line.line}"
        return "the formula has no value here"

    def checks(self) -> dict[Node, GradientCheck]:
        claimed = {node: self.value(result) for node, result in self._results.items()}
        shaped = {node: value for node, value in claimed.items() if value.shape == node.shape}
        claim = Claim(
            shaped,
            lambda node: self._exact_value(self._results[node]),
            self._analysis.claim.own_terms,
            self._spoiled,
            self._slack,
            is_users=True,
        )
        checks = self._analysis.judged(claim)
        checks |= self._bystanders(claim, checks)
        untied = claim
        large = [node for node, check in checks.items() if check.method == "directions"]
        if any(checks[node].status in ("kink", "undecided") for node in large):
            untied = self._with_ties_as_generated(claim, large)
            again = self._analysis.judged(untied)
            checks |= {node: replace(again[node], backprop=shaped[node]) for node in large}
        # Naming a wrong entry costs a pass for each input, and changes no verdict.
        unnamed = set([node for node in large if checks[node].status == "fail"][_MOST_NAMED:])
        for node, check in checks.items():
            if check.method == "directions" and node not in unnamed:
                self._narrow(untied, node, check)
            if check.status != "fail" and (check.status == "kink" or check.method == "directions"):
                self._check_together(claim, node, check)
        for node in claimed.keys() - shaped.keys():
            note = f"the gradient has shape {claimed[node].shape}, but the input has {node.shape}"
            checks[node] = GradientCheck(
                "fail", claimed[node], None, None, np.nan, "entries", note, misshapen=True
            )
        return {node: checks[node] for node in claimed}

    def _bystanders(
        self, claim: Claim, checks: dict[Node, GradientCheck]
    ) -> dict[Node, GradientCheck]:
        """Right inputs that failed by sharing a direction with wrong ones, judged without those."""
        own = self._analysis.claim.floats
        failed = [n for n, c in checks.items() if (c.status, c.method) == ("fail", "directions")]
        agreeing = {
            node: claim.floats[node]
            for node in failed
            if np.allclose(claim.floats[node], own[node], rtol=PASSES, atol=0)
        }
        if not 0 < len(agreeing) < len(failed):
            return {}
        return self._analysis.judged(replace(claim, floats=agreeing))

    def _with_ties_as_generated(self, claim: Claim, nodes: list[Node]) -> Claim:
        """Another rule for ties is no fault, and must not drown one in the other entries."""
        generated, nearby = self._analysis.claim, self._analysis.gradients_nearby()
        tied = {node: _between_sides(claim.floats[node], nearby[node]) for node in nodes}

        def blend(node: Node, own: Callable[[Node], Array], users: Array) -> Array:
            return np.where(tied[node], own(node), users) if node in tied else users

        floats = {n: blend(n, generated.floats.__getitem__, v) for n, v in claim.floats.items()}
        return replace(
            claim, floats=floats, exact=lambda n: blend(n, generated.exact, claim.exact(n))
        )

    def _check_together(self, claim: Claim, node: Node, check: GradientCheck) -> None:
        """Along all that the claim adds to the generated gradient, where a tie's excess adds up."""
        own = self._analysis.claim.floats[node]
        with np.errstate(all="ignore"):
            excess = claim.floats[node] - own
            excess = np.where(abs(excess) > FEW_DIGITS_LOST * abs(own).max(), excess, 0)
        if np.count_nonzero(excess) < 2 or not np.isfinite(excess).all():
            return
        found = self._analysis.judge.along(claim, {node: excess / abs(excess).max()})
        if found.status == "fail" and found.truth.kinks <= 1:
            blame_tie(check, found, excess)

    def _narrow(self, claim: Claim, node: Node, check: GradientCheck) -> None:
        """The generated code points out entries to suspect; the references then judge those."""
        own = self._analysis.claim.floats[node]
        with np.errstate(all="ignore"):
            gaps = np.nan_to_num(abs(claim.floats[node] - own), nan=np.inf)
            suspect = gaps > PASSES * abs(own)
            if not suspect.any():
                return
            excess = np.where(suspect, gaps / (abs(own) + 1e-4 * claim.own_terms(node) + 1e-300), 0)
        for flat in np.argsort(excess, axis=None)[::-1][: min(_SUSPECTS, suspect.sum())]:
            index = tuple(map(int, np.unravel_index(flat, node.shape)))
            found = self._analysis.judge.entry(claim, node, index)
            if found.status == "fail" or BEST_TO_WORST.index(found.status) > BEST_TO_WORST.index(
                check.status
            ):
                true = f"at {list(index)}, the slope is {found.truth.symbolic:.10g}"
                check.status, check.error, check.worst = found.status, found.error, index
                check.note = "; ".join(filter(None, (true, found.note)))
            if found.status == "fail":
                return


def _between_sides(gradient: Array, nearby: Array) -> Array:
    """The entries that are at a kink, and within the slopes around it."""
    with np.errstate(all="ignore"):
        low, high = nearby.min(axis=0), nearby.max(axis=0)
        slack = FEW_DIGITS_LOST * abs(nearby).max(axis=0)
        is_kink = high - low > 10 * slack
        return np.asarray(is_kink & (low - slack <= gradient) & (gradient <= high + slack))


def _truths(compiled: Compiled) -> dict[str, list[TrueGradient]]:
    """From generated code with every stage as typed, and every real input wanted."""
    real = [node for node in compiled.program.inputs if node.kind == "real"]
    plain = Compiled(replace(compiled.program, wrt=real), compiled.seed, CodeOptions(fuse=False))
    plan = plain.plan
    run = plain.runner.run(arguments(plan), upstream(plan))
    uses: dict[Node, list[tuple[Node, int]]] = {}
    for stage, position in plan.derivation.tape.shares:
        uses.setdefault(stage.operands[position], []).append((stage, position))
    truths: dict[str, list[TrueGradient]] = {}
    for name, typed in dict.fromkeys([*plan.program.variables, *short_names(plan.program).items()]):
        node = plan.derivation.counterpart(typed)
        if (gradient := run.gradient(node)) is not None:
            shares = [
                (stage.place and stage.place.line, run.share(stage, position))
                for stage, position in uses.get(node, [])
            ]
            truths.setdefault(name, []).append(TrueGradient(np.array(gradient, float), shares))
    return truths
