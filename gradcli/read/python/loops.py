"""`for` and `while`. A loop whose rounds cannot be read as one is written out."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING, Any

from gradcli.core import limits
from gradcli.core.errors import GradError
from gradcli.gates import CONSTANT, INPUT
from gradcli.graph.nodes import Node, sketch
from gradcli.read.python import iteration
from gradcli.read.python.conditions import truth_of
from gradcli.read.python.memory import Cell
from gradcli.read.python.settings import sources_of
from gradcli.read.python.statements import For, Jump, While, flattened, names_set

if TYPE_CHECKING:
    from gradcli.read.python.statement_walker import StatementWalker


_SAMPLE = 20  # rounds, from which the length of all of them is told


class TooManyRounds(GradError):
    """A loop is too long to write out."""


class Loops:
    def __init__(self, walker: "StatementWalker") -> None:
        self.walker, self.ops = walker, walker.ops
        self._depth = 0
        self._numbers: list[int] = []  # of the rounds at hand, in loops that are written out

    @property
    def are_open(self) -> bool:
        return self._depth > 0

    @property
    def suffix(self) -> str:
        return "_".join(map(str, self._numbers))

    @contextmanager
    def opened(self) -> Iterator[None]:
        depth, numbers = self._depth, len(self._numbers)
        self._depth += 1
        try:
            yield
        finally:
            self._depth = depth
            del self._numbers[numbers:]

    def run_for(self, loop: For) -> None:
        source = self.walker.iterable(loop.source)
        self.ops.graph.place = loop.place
        self._write_out(loop, self._rounds_of(loop, source))

    def run_while(self, loop: While) -> None:
        _take_bounds_as_whole(self.walker, loop)
        self._write_out(loop, self._rounds_while(loop))

    def _write_out(self, loop: For | While, rounds: Iterable[int]) -> None:
        walker = self.walker

        def read_rounds() -> None:
            for number in rounds:
                self.ops.count_work()
                with self.opened():
                    self._numbers.append(number)
                    walker.branches.land("continue", lambda: walker.execute(loop.body))
            walker.execute(loop.orelse)

        walker.branches.land("break", read_rounds)

    def _rounds_of(self, loop: For, source: Any) -> Iterator[int]:
        """Binds the loop's variables for each round, and gives the number that its stages bear."""
        if isinstance(source, iteration.Range):
            start, stop, step = map(self.ops.held_whole, (source.start, source.stop, source.step))
            _refuse_many(loop, (stop - start) // (step or 1))
        entries = iteration.iterate(self.walker, source)
        stages = len(self.ops.graph.nodes)
        for at, entry in enumerate(entries):
            if at == _SAMPLE and not any(isinstance(s, Jump) for s in flattened(loop.body)):
                _refuse_long(loop, len(entries), len(self.ops.graph.nodes) - stages)
            with self.opened():  # an earlier round may have set a list's entry
                self.walker._bind(loop.target, source[at] if isinstance(source, list) else entry)
            yield _number_of(source, entry, at + 1)
            if isinstance(source, list | dict) and len(source) != len(entries):
                raise GradError("this loop changes the length of what it goes through", loop.place)

    def _rounds_while(self, loop: While) -> Iterator[int]:
        landings = self.walker.branches.landings
        waiting = sum(len(landing.exits) for landing in landings)
        for number in count(1):
            truth = truth_of(self.walker, loop.test)
            if truth is False:
                return
            if isinstance(truth, Node):
                raise _depends_on_data(loop, truth)
            if isinstance(loop.test, ast.Constant):  # `while True`, which only a jump can end
                for jump in [each for landing in landings for each in landing.exits][waiting:]:
                    raise _depends_on_data(loop, jump.condition)
            _refuse_many(loop, number)
            yield number


def _number_of(source: Any, entry: Any, position: int) -> int:
    """The counter's own value, so that layer `l` has `Z1` when `l` is 1."""
    counter = entry[0] if isinstance(source, iteration.Enumerated) else entry
    is_counter = isinstance(source, iteration.Rounds) and isinstance(counter, Cell)
    if is_counter and counter.is_whole and counter.node.gate is CONSTANT:
        return int(abs(counter.node.value))
    return position


def _depends_on_data(loop: While, test: Node | None) -> GradError:
    sources = ", ".join(sketch(node) for node in sources_of(test)[:3]) if test else ""
    return GradError(
        f"the number of rounds of this `while` depends on the data ({sources}); give it a "
        "count, as in `for _ in range(50):`, where a `break` may end it early",
        loop.place,
    )


def _refuse_many(loop: For | While, rounds: int) -> None:
    if rounds > limits.WRITTEN_ROUNDS:
        raise TooManyRounds(
            f"this loop is over the limit of {limits.WRITTEN_ROUNDS:,} rounds for a loop that has "
            "to be written out round by round",
            loop.place,
        )


def _refuse_long(loop: For, rounds: int, sampled: int) -> None:
    if sampled * rounds // _SAMPLE > 2 * limits.STAGES:
        raise TooManyRounds(
            f"the {rounds:,} rounds of this loop have to be written out, which is over the limit "
            f"of {limits.STAGES:,} stages",
            loop.place,
        )


def _take_bounds_as_whole(walker: "StatementWalker", loop: While) -> None:
    """The `n` of `while i < n` is a count, as it would be in `range(n)`, if `i` is whole."""
    match loop.test:
        case ast.Compare(left, [_], [right]):
            changed = names_set(loop.body)
            for moving, bound in ((left, right), (right, left)):
                names = {tree.id for tree in ast.walk(bound) if isinstance(tree, ast.Name)}
                if names & changed:
                    continue
                counter, limit = walker.evaluate(moving), walker.evaluate(bound)
                if isinstance(counter, Cell) and isinstance(limit, Cell):
                    is_count = counter.is_whole and counter.node.fixed
                    for node in sources_of(limit.node) if is_count else ():
                        if node.gate is INPUT and not node.shape:
                            walker.at(bound).whole(node)
