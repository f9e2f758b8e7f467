"""Which lines are cleared by the right gradients that they lead to, and which remain."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from gradcli.core.report import Array
from gradcli.diagnose.recognise import Match
from gradcli.diagnose.waypoints import BackwardLine, Waypoint

Recognise = Callable[[Array], Match]


class Suspects(NamedTuple):
    likeliest: BackwardLine
    others: Sequence[BackwardLine] = ()


class Alibis:
    """Evidence from what flows through the lines, whatever they call it."""

    def __init__(
        self, lines: Sequence[BackwardLine], waypoints: Sequence[Waypoint], recognise: Recognise
    ) -> None:
        self._lines = [line for line in lines if not line.is_forward]
        self._waypoints = {waypoint.history[-1]: waypoint for waypoint in waypoints}
        self._results = [line for line, waypoint in self._waypoints.items() if waypoint.is_result]
        self._match = cache(lambda line: recognise(line.value))

    def is_misnamed(self, line: BackwardLine) -> bool:
        """A true gradient, though not of what its name says, as `dh0` is while it is carried."""
        has_served = any(line in each.reads and self._is_right(each) for each in self._lines)
        if len(self._rounds_of(line)) == 1 and not has_served:
            return False
        while len(line.reads) == 1 and _is_idle(line) and line.reads[0].scope != line.scope:
            line = line.reads[0]
        return self._is_right(line)

    def suspects(self, named: BackwardLine) -> Suspects:
        """Look behind the line that the names point to, among the temporaries that feed it."""
        rounds = [each for each in self._rounds_of(named) if not self._is_right(each)]
        operands = [source for each in rounds for source in _operands(each)]
        behind = _behind(operands, self._is_settled)
        remaining = [each for each in self._lines if each in behind and each not in self._cleared]
        renames = [each for each in remaining if _renames(each) and self._explains_all(each)]
        remaining = [each for each in remaining if not _is_idle(each)]
        common = [each for each in remaining if self._explains_all(each)]
        forks = [each for each in [*common, *renames] if self._is_fork(each)]
        common = [each for each in self._lines if each in common or each in forks]
        takes_a_fork = any(fork in _operands(each) for each in rounds[:1] for fork in forks)
        is_doubted = (
            takes_a_fork
            or _is_idle(named)
            or self._has_worked(named)
            or not self._explains_all(named)
        )
        if not (common and is_doubted):
            likeliest = self._incomplete_operand(rounds[0]) if rounds and not remaining else None
            others = [each for each in common if not self._has_worked(each)]
            return Suspects(likeliest or named, [*others, *renames])
        first = next(filter(self._carries_gradient, common), common[-1])
        others = [each for each in common if not self._has_worked(each)]
        return Suspects(self._incomplete_operand(first) or first, [*others, *renames])

    def _incomplete_operand(self, line: BackwardLine) -> BackwardLine | None:
        """A sum that was whole in the first round of a loop, and lacks what is carried later."""
        if not self._has_worked(line):
            return None
        for operand in _operands(line):
            while _is_idle(operand) and operand.is_given and operand.reads:
                operand = operand.reads[0]
            first = self._rounds_of(operand)[0]
            if (self._match(first), self._match(operand)) == (Match.WHOLE, Match.SHARE):
                is_all_it_has = sum(map(self._carries_gradient, _operands(line))) == 1
                return operand if is_all_it_has else None
        return None

    def _is_fork(self, line: BackwardLine) -> bool:
        """A gradient that several statements take, all in vain, is likelier wrong than they are."""
        takers = {each.place for each in self._lines if line in _operands(each)}
        return len(takers) > 1 and not self._has_worked(line) and self._carries_gradient(line)

    def _rounds_of(self, line: BackwardLine) -> list[BackwardLine]:
        same = (each for each in self._lines if (each.place, each.name) == (line.place, line.name))
        return list(same) or [line]

    def _has_worked(self, line: BackwardLine) -> bool:
        """Whether this statement led to a right gradient, in any round of its loop."""
        return any(each in self._cleared and each.value.any() for each in self._rounds_of(line))

    def _explains_all(self, line: BackwardLine) -> bool:
        return all(line.place in places for places in self._places_behind_results)

    def _carries_gradient(self, line: BackwardLine) -> bool:
        return any(map(self._is_right, _behind([line], lambda each: each.is_forward)))

    def _is_settled(self, line: BackwardLine) -> bool:
        waypoint = self._waypoints.get(line)
        factor = waypoint.factor if waypoint and line.value.any() else None
        # A factor can be put off to a later line, but not to a later round.
        is_judged = factor == 1 or (factor is not None and len(self._rounds_of(line)) == 1)
        return line.is_forward or is_judged or self._is_right(line)

    def _is_right(self, line: BackwardLine) -> bool:
        if line.is_forward or line in self._results or line.allocates:
            return False
        is_copy = _is_idle(line) and any(not source.is_forward for source in line.reads)
        return not is_copy and self._match(line) is not Match.NONE

    @cached_property
    def _places_behind_results(self) -> list[set[tuple[str, int]]]:
        slices = (_behind([result], lambda line: line.is_forward) for result in self._results)
        return [{line.place for line in lines} for lines in slices]

    @cached_property
    def _cleared(self) -> set[BackwardLine]:
        return _behind(filter(self._is_right, self._lines), lambda line: line.is_forward)


def _is_idle(line: BackwardLine) -> bool:
    """Whether it computes nothing: it makes room for a sum, or hands a value on."""
    if line.is_given or line.allocates or line.value.dtype.kind != "f":
        return True
    return len(line.reads) == 1 and np.array_equal(line.value, line.reads[0].value)


def _renames(line: BackwardLine) -> bool:
    """`dz = dh` may have lost its factor, which `return dh` or unpacking a cache cannot."""
    if line.allocates or line.is_given or len(line.reads) != 1 or not _is_idle(line):
        return False
    return line.reads[0].scope == line.scope and not line.reads[0].is_forward


def _operands(line: BackwardLine) -> list[BackwardLine]:
    return [each for each in line.reads if (each.scope, each.name) != (line.scope, line.name)]


def _behind(
    starts: Iterable[BackwardLine], stops: Callable[[BackwardLine], bool]
) -> set[BackwardLine]:
    """These lines and all that they were computed from."""
    pending, found = list(starts), set()
    while pending:
        line = pending.pop()
        if line not in found and not stops(line):
            found.add(line)
            pending += line.reads
    return found
