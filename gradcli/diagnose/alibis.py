"""Which lines are cleared by the right gradients that they lead to, and which remain."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from gradcli.core.report import Array
from gradcli.diagnose.waypoints import BackwardLine, Waypoint


class Alibis:
    def __init__(
        self, waypoints: Sequence[Waypoint], is_gradient: Callable[[Array], bool] | None
    ) -> None:
        self._waypoints = {waypoint.history[-1]: waypoint for waypoint in waypoints}
        self._is_gradient = is_gradient

    def is_recognised(self, line: BackwardLine) -> bool:
        """Whether it computes the true gradient of something, or a true share of one."""
        if self._is_gradient is None or line.is_forward or is_idle(line):
            return False
        return self._is_gradient(line.value)

    def is_carried(self, line: BackwardLine) -> bool:
        """Whether its statement runs again, or the value has led to a right gradient."""
        rounds = sum(each.place == line.place and each.name == line.name for each in self._lines)
        return rounds > 1 or any(
            line in each.reads and self._is_right(each) for each in self._lines
        )

    def remaining(self, last: BackwardLine) -> list[BackwardLine]:
        """The lines between the right gradients and this wrong one that nothing clears."""
        if self._is_gradient is None:
            return []
        found = _behind(_operands(last), self._is_settled)
        lines = [line for line in found if not is_idle(line)]
        lines = [line for line in lines if line not in self._cleared] if lines else []
        if lines and last in self._cleared_rounds:
            return lines
        return [line for line in lines if line not in self._cleared_rounds]

    def has_worked(self, line: BackwardLine) -> bool:
        """Whether this statement led to a right gradient, in any round of its loop."""
        return line in self._cleared_rounds

    def _is_settled(self, line: BackwardLine) -> bool:
        return line.is_forward or line in self._waypoints or self.is_recognised(line)

    @cached_property
    def _lines(self) -> list[BackwardLine]:
        return _behind(self._waypoints, lambda line: line.is_forward)

    @cached_property
    def _cleared(self) -> set[BackwardLine]:
        return set(_behind(filter(self._is_right, self._lines), lambda line: line.is_forward))

    @cached_property
    def _cleared_rounds(self) -> set[BackwardLine]:
        places = {line.place for line in self._cleared if line.value.any()}
        return {line for line in self._lines if line.place in places}

    def _is_right(self, line: BackwardLine) -> bool:
        waypoint = self._waypoints.get(line)
        return not (waypoint and waypoint.is_result) and self.is_recognised(line)


def is_idle(line: BackwardLine) -> bool:
    """Whether it computes nothing: it makes room for a sum, or hands a value on."""
    if line.is_given or line.allocates or line.value.dtype.kind != "f":
        return True
    return any(np.array_equal(line.value, source.value) for source in line.reads)


def _operands(line: BackwardLine) -> list[BackwardLine]:
    return [each for each in line.reads if (each.scope, each.name) != (line.scope, line.name)]


def _behind(
    starts: Iterable[BackwardLine], stops: Callable[[BackwardLine], bool]
) -> list[BackwardLine]:
    """These lines and all that they were computed from, nearest first."""
    pending = list(dict.fromkeys(starts))
    seen, found = set(pending), []
    for line in pending:
        if not stops(line):
            found.append(line)
            fresh = [source for source in dict.fromkeys(line.reads) if source not in seen]
            seen.update(fresh)
            pending += fresh
    return found
