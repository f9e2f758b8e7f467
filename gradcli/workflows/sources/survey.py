"""Tries drawn inputs at many points in float64, to find those that deserve a verdict."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from gradcli.core.report import Array
from gradcli.graph.nodes import Node, Program, ancestors
from gradcli.verify.draws import SOURCE_SCALES, typable, up_to
from gradcli.verify.exact.arithmetic import Double
from gradcli.verify.exact.evaluation import Evaluation, Values
from gradcli.verify.exact.lowering import Lowered
from gradcli.verify.exact.symbolic import Symbolic
from gradcli.workflows.sources.branches import Branch, Branches, Margins

Inputs = dict[Node, Array]

_SIGNS = ((1,), (-1,), (-1, 1))
# In the units of `_pass_cost`; a unit is about 30 ns.
_BUDGET, _BUDGET_WITH_BRANCHES = 5e5, 6e6
_MOST_SCATTERED, _MOST_POINTS = 54, 1000
_FLAT = 1e-100
_ROUNDS = 40  # of the search for one branch
_PAST_THRESHOLD = 1e-3  # of the last step: near enough to expose a threshold that is a little off


class Visit(NamedTuple):
    """A point inside the domain."""

    inputs: Inputs
    values: Values  # of every lowered stage
    margins: Margins
    is_new: bool  # it takes a branch that no earlier point took


def _pass_cost(nodes: Sequence[Node]) -> float:
    return sum(600 + node.size for node in nodes)


class Survey:
    """Visiting a point gives the program's inputs its values."""

    def __init__(self, program: Program, seed: int) -> None:
        roots = [program.output, *(line.node for line in program.backward)]
        self.lowered = Lowered(ancestors(roots), roots, literal=True)
        self.branches = Branches(self.lowered, roots)
        self._output = self.lowered.of[program.output]
        self._drawn = [node for node in program.drawn if node in self.lowered.of]
        self._generator = np.random.default_rng([seed, len(self._drawn)])
        budget = _BUDGET_WITH_BRANCHES if self.branches.forks else _BUDGET
        self.affordable = min(_MOST_POINTS, int(budget / _pass_cost(self.lowered.nodes)))
        if self.branches.forks:
            self.affordable = max(self.affordable, len(_SIGNS))
        self._tried = 0
        self._taken: set[Branch] = set()
        self._nearest: dict[Branch, Visit] = {}  # of the points that do not take it
        self.home = {node: node.value for node in program.inputs}
        self.visit({})

    def visit(self, inputs: Inputs) -> Visit | None:
        """None outside the domain."""
        self._tried += 1
        inputs = self.home | inputs
        place(inputs)
        with np.errstate(all="ignore"):
            values = Evaluation(self.lowered.nodes, Double()).values
        if not np.isfinite(values[self._output]).all():
            return None
        margins = self.branches.margins(values)
        taken = {branch for branch, margin in margins.items() if margin > 0}
        visit = Visit(inputs, values, margins, not taken <= self._taken)
        self._taken |= taken
        for branch in margins.keys() - taken:
            nearest = self._nearest.get(branch)
            if nearest is None or margins[branch] > nearest.margins[branch]:
                self._nearest[branch] = visit._replace(values={})
        return visit

    def row_sizes(self, wanted: Sequence[Node]) -> Array:
        """About how steeply each entry of the output changes; the largest for one that does not."""
        with np.errstate(all="ignore"):
            symbolic = Symbolic(Evaluation(self.lowered.nodes, Double()))
            sizes = np.zeros(self._output.shape)
            for _ in range(2):
                line = {node: self._heading(node.value) for node in wanted}
                change = symbolic.along(line, self._output, one_sided=False).change
                sizes += 0 if change is None else abs(change)
        usable = np.isfinite(sizes) & (sizes > _FLAT)
        return np.where(usable, sizes, sizes[usable].max() if usable.any() else 1.0)

    def untaken(self) -> list[Branch]:
        """Of the forward pass."""
        forward = {node: at for at, node in enumerate(ancestors([self._output]))}
        found = [b for b in self._nearest if b not in self._taken and b.node in forward]
        return sorted(found, key=lambda branch: (forward[branch.node], branch.outcome))

    def visits(self, redrawn: Iterator[Inputs]) -> Iterator[Visit]:
        """`redrawn` gives further values to the inputs that the source itself draws."""
        for inputs in islice(redrawn, min(self.affordable, _MOST_SCATTERED) // len(_SIGNS)):
            yield from filter(None, [self.visit(inputs)])
        if not self._drawn:
            return
        for inputs in islice(self._scattered(), min(self.affordable, _MOST_SCATTERED)):
            yield from filter(None, [self.visit(inputs)])
        order = {node: at for at, node in enumerate(self.branches.forks)}
        wanted = [branch for branch in self._nearest if not branch.is_tie]
        wanted.sort(key=lambda branch: (branch in self._taken, order[branch.node], branch.outcome))
        for branch in wanted:
            yield from self._seek(branch)

    def _scattered(self) -> Iterator[Inputs]:
        """All inputs of one sign and scale at first; then each with its own."""
        for scale in SOURCE_SCALES:
            for signs in _SIGNS:
                yield {node: self._draw(node, scale, signs) for node in self._drawn}
        while True:
            scales = self._generator.choice(SOURCE_SCALES, len(self._drawn))
            kinds = self._generator.integers(len(_SIGNS), size=len(self._drawn))
            yield {
                node: self._draw(node, scale, _SIGNS[kind])
                for node, scale, kind in zip(self._drawn, scales, kinds, strict=True)
            }

    def _draw(self, node: Node, scale: float, signs: Sequence[int]) -> Array:
        return typable(up_to(scale, signs)(self._generator, node.shape), 6)

    def _seek(self, branch: Branch) -> Iterator[Visit]:
        """Secant steps from the nearest point, which end just past the branch's threshold."""
        groups = [self._drawn, *([node] for node in self._drawn)]
        for group in islice(cycle(groups), _ROUNDS):
            if self._tried >= self.affordable:
                return
            start = self._nearest[branch]
            line = {node: self._heading(start.inputs[node]) for node in group}
            for visit in self._towards(branch, start, line):
                yield visit
                if visit.margins[branch] > 0:
                    return

    def _heading(self, value: Array) -> Any:
        return self._generator.standard_normal(value.shape) * (abs(value) + 0.1)

    def _towards(self, branch: Branch, start: Visit, line: Inputs) -> Iterator[Visit]:
        def visit(distance: float) -> Visit | None:
            moved = {node: start.inputs[node] + distance * v for node, v in line.items()}
            return self.visit(start.inputs | {n: typable(v, 12) for n, v in moved.items()})

        margin, distance = start.margins[branch], 0.01
        if not (probe := visit(distance)):
            return
        yield probe
        gain = probe.margins[branch] - margin
        if not 0 < abs(gain) < np.inf:
            return
        distance *= -margin / gain * (1 + _PAST_THRESHOLD)
        for shrink in (1, 0.3, 0.03, 1e-4):
            if found := visit(distance * shrink):
                yield found
                if found.margins[branch] > margin:
                    return


def place(inputs: Inputs) -> None:
    for node, value in inputs.items():
        node.value = value
