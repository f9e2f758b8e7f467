"""Which lines are cleared by the right gradients that they lead to, and which remain."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from gradcli.core.report import Array
from gradcli.diagnose.recognise import Likeness
from gradcli.diagnose.waypoints import BackwardLine, Waypoint

Recognise = Callable[[Array], Likeness]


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
        rounds = [each for each in self._rounds_of(named) if not self._is_right(each)] or [named]
        behind = _behind((e for each in rounds for e in _operands(each)), self._is_settled)
        remaining = [each for each in self._lines if each in behind and each not in self._cleared]
        common = [each for each in remaining if self._explains_all(each)]
        others = [e for e in common if _renames(e) or not (_is_idle(e) or self._has_worked(e))]
        causes = [e for e in common if not _is_idle(e) or (_renames(e) and self._is_fork(e))]
        if causes and self._is_doubted(rounds[0], causes):
            first = next(filter(self._is_on_main_path, causes), causes[-1])
            others += filter(_renames, [named])
            return Suspects(self._incomplete_operand(first) or first, others)
        if all(map(_is_idle, remaining)) and (operand := self._incomplete_operand(rounds[0])):
            return Suspects(operand, others)
        return Suspects(named, others or self._shared_operands(named))

    def _is_doubted(self, line: BackwardLine, causes: Sequence[BackwardLine]) -> bool:
        if _is_idle(line) or self._has_worked(line) or not self._explains_all(line):
            return True
        return any(each in causes and self._is_fork(each) for each in _operands(line))

    def _is_on_main_path(self, line: BackwardLine) -> bool:
        """It carries a gradient, and is no side calculation that its reader goes around."""
        carriers = set(filter(self._carries_gradient, _operands(line)))
        readers = (each for each in self._lines if line in _operands(each))
        return bool(carriers) and not any(carriers <= set(each.reads) for each in readers)

    def _shared_operands(self, line: BackwardLine) -> list[BackwardLine]:
        """If other results are wrong too, a temporary may be the gradient of the wrong value."""
        if self._explains_all(line):
            return []
        unnamed = [e for e in _operands(line) if not (e.is_forward or e in self._waypoints)]
        return [each for each in unnamed if not _is_idle(each) and self._explains_all(each)]

    def _incomplete_operand(self, line: BackwardLine) -> BackwardLine | None:
        """A sum that was whole in the first round of a loop, and lacks what is carried later."""
        if not self._has_worked(line):
            return None
        for operand in _operands(line):
            while _is_idle(operand) and operand.is_given and operand.reads:
                operand = operand.reads[0]
            first = self._rounds_of(operand)[0]
            if (self._match(first), self._match(operand)) == (Likeness.WHOLE, Likeness.SHARE):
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
        return not is_copy and self._match(line) is not Likeness.NONE

    @cached_property
    def _places_behind_results(self) -> list[set[tuple[str, int]]]:
        slices = (_behind([result], lambda line: line.is_forward) for result in self._results)
        return [{line.place for line in lines} for lines in slices]

    @cached_property
    def _cleared(self) -> set[BackwardLine]:
        # The first term of a sum, added to zeros, says nothing new.
        computed = (
            line
            for line in self._lines
            if not any(np.array_equal(line.value, e.value) for e in line.reads if not e.is_forward)
        )
        return _behind(filter(self._is_right, computed), lambda line: line.is_forward)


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
