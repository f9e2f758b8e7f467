"""Chooses the points at which a source is judged, and keeps the worst result."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from textwrap import shorten

import numpy as np

from gradcli.core.errors import GradError, located
from gradcli.core.gradient_names import variable_of
from gradcli.core.point import Point
from gradcli.core.report import BEST_TO_WORST, Array
from gradcli.emit.run import arguments, upstream
from gradcli.graph.nodes import Node, Program
from gradcli.read.inputs import load
from gradcli.verify.exact.claims import FEW_DIGITS_LOST, FLOAT64_RESOLVES
from gradcli.verify.exact.cost import Cost
from gradcli.verify.exact.domain import move_inputs
from gradcli.verify.exact.references import LADDER
from gradcli.workflows.analysis import Compiled
from gradcli.workflows.sources.missing import coverage_of
from gradcli.workflows.sources.shape_search import chosen_note, with_shapes
from gradcli.workflows.sources.survey import Inputs, Survey, Visit, place
from gradcli.workflows.sources.users import SourceCheck, check_here

_BUDGET = 5e5  # for further verdicts of one kind, in the operations that `Cost` counts
_FEWEST_SUSPECTS, _MOST_VERDICTS = 3, 24
_UNPROMPTED_SHARE = 4  # one verdict in so many goes to generated code on branches already taken
_MOST_ROWS = 64  # of an array output, that are tried one by one
_UNEVEN_ROWS = 1e3
_MOST_ENTRIES_SHOWN = 24
_NOISE = 1e-13  # of the largest entry of a gradient


def check_source(text: str, point: Point, origin: str = "", points: int = 0) -> SourceCheck:
    """The worst result: at the source's own point, at other drawn ones, and at `points` more."""
    program, shapes = with_shapes(text, point, origin)
    point = replace(point, shapes=point.shapes | shapes)
    with located(text, origin):
        _refuse_unmarked_backward(program)
        results, missing, unchecked = coverage_of(program)
        if program.backward and not results:
            return SourceCheck(missing, {}, unchecked)
        program.wrt = list(results) or program.wrt
        worst = _Points(Compiled(program, point.seed), results, point).worst(points)
    worst.checks |= missing
    worst.unchecked = unchecked
    if reading := program.find_reading():
        worst.notes.insert(0, f"Read as {shorten('; '.join(reading), 400, placeholder=' ...')}")
    if shapes:
        worst.notes.insert(0, chosen_note(shapes))
    return worst


def _refuse_unmarked_backward(program: Program) -> None:
    """Without `backward(f)`, a last `dx = ...` is the output, which would pass unjudged."""
    if program.backward or not program.variables:
        return
    last, node = program.variables[-1]
    needed = {*program.nodes, *program.inputs}
    unused = [name for name, value in program.variables if value not in needed and not value.fixed]
    unused = [name for name in unused if not name.startswith(("d", "grad"))]
    is_output = node is program.output or (node in program.inputs and node.name != last)
    if unused and is_output and variable_of(last, [n.name for n in program.inputs]):
        raise GradError(
            f"{last} looks like a backward line, but here it is the output; put "
            f"backward({unused[-1]}) before the backward lines, or give {last} another name"
        )


class _Points:
    def __init__(self, compiled: Compiled, results: dict[Node, str], point: Point) -> None:
        self._compiled, self._results, self._point = compiled, results, point
        self._program = program = compiled.program
        self._survey = Survey(program, point.seed)
        last = {line.name: line.node for line in program.backward}
        self._claimed = {
            node: self._survey.lowered.of[last[name]] for node, name in results.items()
        }
        entries = sum(node.size for node in program.wrt)
        verdict_cost = entries * Cost(compiled.lowered.nodes)(LADDER[0])
        self._verdicts = min(_MOST_VERDICTS, int(_BUDGET / verdict_cost))
        self._visited = 1

    def worst(self, seeded: int) -> SourceCheck:
        worst = check_here(self._compiled, self._results)
        if worst.status != "fail":
            worst = self._fault_in_a_row() or self._fault_elsewhere() or worst
            place(self._survey.home)
        home = [node.value for node in self._program.wrt]
        for number in range(1, seeded + 1):
            seed = [self._point.seed, number]
            if worst.status == "fail":
                break
            if move_inputs(self._program.wrt, home, self._compiled.lowered, seed):
                self._survey.visit({node: node.value for node in self._program.wrt})
                found = check_here(self._compiled, self._results)
                if BEST_TO_WORST.index(found.status) > BEST_TO_WORST.index(worst.status):
                    worst = _found_at(found, f"at seeded point {number}", self._program.wrt)
        if worst.status != "fail":
            if self._visited > 1:
                worst.notes.append(f"Drawn inputs were tried at {self._visited:,} points.")
            worst.notes += self._survey.branches.notes(self._survey.untaken())
        return worst

    def _fault(self, visit: Visit) -> SourceCheck | None:
        """At a point of our own choosing, float64's troubles say nothing of the gradient."""
        with suppress(GradError):
            found = check_here(self._compiled, self._results)
            errors = [check.error for check in found.checks.values() if check.status == "fail"]
            if any(np.isinf(value).any() for value in visit.values.values()):
                errors = list(filter(np.isfinite, errors))  # overflow leaves no number to judge
            # A constant typed to ten digits can lose two more far from the origin.
            if any(not 0 < error < FLOAT64_RESOLVES for error in errors):
                return found
        return None

    def _generated(self) -> dict[Node, Array]:
        plan = self._compiled.plan
        run = self._compiled.runner.run(arguments(plan), upstream(plan))
        return {node: np.asarray(run.gradient(node), float) for node in self._program.wrt}

    def _is_suspect(self, visit: Visit, usual_size: float = 0.0) -> bool:
        """Whether the user's lines differ from the generated code, which costs little to see."""
        generated = self._generated()
        noise = _NOISE * max(usual_size, _largest(generated))
        return not all(
            np.allclose(visit.values[self._claimed[node]], own, FEW_DIGITS_LOST, noise)
            for node, own in generated.items()
        )

    def _fault_elsewhere(self) -> SourceCheck | None:
        usual_size = _largest(self._generated())
        allowed = self._allowances()
        for visit in self._survey.visits(self._redrawn()):
            reason = "new branch" if visit.is_new else "unprompted"
            if allowed["suspect"] and self._is_suspect(visit, usual_size):
                reason = "suspect"
            self._visited += bool(self._claimed or allowed[reason])
            if allowed[reason]:
                allowed[reason] -= 1
                if found := self._fault(visit):
                    home = self._survey.home
                    moved = [node for node in home if visit.inputs[node] is not home[node]]
                    return _found_at(found, "at another drawn point", moved)
            if not any(allowed.values()):
                break
        return None

    def _allowances(self) -> dict[str, int]:
        """How many further points may get a verdict, by what speaks for them."""
        return {
            "suspect": max(self._verdicts, _FEWEST_SUSPECTS) if self._claimed else 0,
            "new branch": max(self._verdicts, 1) if self._survey.branches.forks else 0,
            "unprompted": 0 if self._claimed else self._verdicts // _UNPROMPTED_SHARE,
        }

    def _redrawn(self) -> Iterator[Inputs]:
        """The values that `randn` and its kind take under further seeds. Labels stay."""
        source, home = self._program.source, self._survey.home
        given = {node.name: node for node in home if node not in self._program.drawn}
        for seed in count(self._point.seed + 1) if given else ():
            try:
                again = load(source, replace(self._point, seed=seed))
            except GradError:
                return
            values = {given[node.name]: node.value for node in again.inputs if node.name in given}
            inputs = {n: value for n, value in values.items() if _is_redrawn(value, home[n])}
            if not inputs:
                return
            yield inputs

    def _fault_in_a_row(self) -> SourceCheck | None:
        """Under one upstream gradient, a small entry of the output hides behind a large one."""
        dout = self._program.upstream
        if dout is None:
            return None
        usual, allowed = dout.value, max(self._verdicts, _FEWEST_SUSPECTS)
        for words, weights in self._upstreams(dout):
            dout.value = weights
            visit = self._survey.visit({})
            if not visit or (self._claimed and not self._is_suspect(visit)):
                continue
            if found := self._fault(visit):
                return _found_at(found, words, [])
            if not (allowed := allowed - 1):
                break
        dout.value = usual
        return None

    def _upstreams(self, dout: Node) -> Iterator[tuple[str, Array]]:
        sizes = self._survey.row_sizes(self._program.wrt)
        if sizes.max() > _UNEVEN_ROWS * sizes.min():
            yield "with dout scaled to make the output's entries count alike", dout.value / sizes
        if self._claimed and dout.size <= min(_MOST_ROWS, self._survey.affordable):
            for index in np.ndindex(*dout.shape):
                unit = np.zeros(dout.shape)
                unit[index] = 1.0
                yield f"with dout 1 at {list(index)} and 0 elsewhere", unit


def _is_redrawn(value: Array, before: Array) -> bool:
    if np.shape(value) != np.shape(before):
        return False
    return bool(np.any(value != before) and np.any(value % 1))


def _largest(gradients: dict[Node, Array]) -> float:
    return max(float(np.max(abs(g), initial=0, where=np.isfinite(g))) for g in gradients.values())


def _found_at(found: SourceCheck, words: str, moved: list[Node]) -> SourceCheck:
    """Says where the result is from; with the values themselves, if they are few."""
    if 0 < sum(node.size for node in moved) <= _MOST_ENTRIES_SHOWN:
        pairs = (f"{node.name}={found.inputs[node.name].tolist()}" for node in moved)
        found.notes.append(f"To check that point alone: --at '{', '.join(pairs)}'")
    for check in found.checks.values():
        if check.status in ("fail", "undecided"):
            check.note = ": ".join(filter(None, (words, check.note)))
    return found
