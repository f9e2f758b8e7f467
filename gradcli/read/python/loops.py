"""`for` and `while`. A loop whose rounds cannot be read as one is written out."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from math import prod
from typing import TYPE_CHECKING, Any

from gradcli.core import limits
from gradcli.core.errors import GradError
from gradcli.gates import CONSTANT, INPUT
from gradcli.graph.loops import rounds
from gradcli.graph.nodes import Node, needed, sketch
from gradcli.read.python import iteration
from gradcli.read.python.attempts import CannotRoll, LoopChoices, TooManyRounds
from gradcli.read.python.branches import PathEnded
from gradcli.read.python.conditions import truth_of
from gradcli.read.python.counting import Counted, counted
from gradcli.read.python.memory import Cell
from gradcli.read.python.rolling import Rolling
from gradcli.read.python.round_checks import counters_behind, unlike_rounds
from gradcli.read.python.settings import sources_of
from gradcli.read.python.statements import (
    Block,
    Expression,
    For,
    If,
    Jump,
    While,
    flattened,
    names_set,
)

if TYPE_CHECKING:
    from gradcli.read.python.statement_walker import StatementWalker


_SAMPLE = 20  # rounds, from which the length of all of them is told


class Loops:
    def __init__(self, walker: "StatementWalker") -> None:
        self.walker, self.ops = walker, walker.ops
        self.plan = LoopChoices(may_roll=False)
        self._rolling: list[Rolling] = []  # those that are under way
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
        alike = counted(self.walker.heap, source) if self._may_roll(loop) else None
        if alike and alike.rounds > (2 if alike.start.fixed and alike.stop.fixed else 0):
            self._roll(loop, alike)
        else:
            self._write_out(loop, self._rounds_of(loop, source))

    def _may_roll(self, loop: For) -> bool:
        is_planned = self.plan.may_roll and loop.place not in self.plan.written_out
        if self.walker.branches.are_open:  # only written out is it guarded on a path not taken
            return False
        return is_planned and not loop.orelse and not _may_leave(loop.body)

    def _roll(self, loop: For, counted: Counted) -> None:
        graph = self.ops.graph
        for counter in counters_behind(counted.start) + counters_behind(counted.stop):
            raise CannotRoll(counter.place or loop.place)
        _refuse_vast(loop, counted.rounds)
        known = len(graph.nodes)
        self._rolling.append(Rolling(self.walker, loop, counted))
        try:
            with self.opened():
                self._rolling[-1].run()
        except TooManyRounds:
            raise
        except (GradError, PathEnded) as error:
            raise CannotRoll(loop.place, error if isinstance(error, GradError) else None) from None
        counter = self._rolling.pop().counter
        self.plan.rolled.append(loop.place)
        if self._rolling:
            return
        body = [n for n in graph.nodes[known:] if n.sweep and n.sweep.chain[0] is counter.sweep]
        live = needed(body, [node.leave for node in body if node.leave and not node.leave.sweep])
        sweeps = Counter(node.sweep for node in live if node.sweep)
        times = {sweep: prod(rounds(each.counter) for each in sweep.chain) for sweep in sweeps}
        _refuse_vast(loop, sum(times[sweep] * stages for sweep, stages in sweeps.items()))
        if unlike := unlike_rounds(live):
            raise CannotRoll(unlike.place or loop.place)

    def notice(self, tree: ast.expr, value: Any) -> None:
        """Count each time that a body reaches a list, and whether only for its last entry."""
        match tree:
            case _ if not self._rolling:
                return
            case ast.Subscript(ast.Name(name), ast.UnaryOp(ast.USub(), ast.Constant(1))):
                holder = self.walker.names.scope.holder(name)
                for rolling in self._rolling:
                    rolling.reads.last[id(holder and holder.names.get(name))] += 1
        if isinstance(value, list):
            for rolling in self._rolling:
                rolling.reads.whole[id(value)] += 1

    def run_while(self, loop: While) -> None:
        _take_bounds_as_whole(self.walker, loop)
        self._write_out(loop, self._rounds_while(loop))

    def _write_out(self, loop: For | While, numbers: Iterable[int]) -> None:
        walker = self.walker

        def read_rounds() -> None:
            for number in numbers:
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


def _may_leave(block: Block, in_inner_loop: bool = False) -> bool:
    """Whether a loop's body has a `return`, or a `break` of its own."""
    for statement in block:
        match statement:
            case Expression(is_returned=True):
                return True
            case Jump(word="break") if not in_inner_loop:
                return True
            case If() | For() | While():
                is_inner = in_inner_loop or not isinstance(statement, If)
                if _may_leave(statement.body, is_inner) or _may_leave(
                    statement.orelse, in_inner_loop
                ):
                    return True
    return False


def _refuse_vast(loop: For, stages: int) -> None:
    """Half of the limit is left for the backward pass."""
    if stages > limits.UNROLLED_STAGES // 2:
        raise TooManyRounds(
            f"the rounds of this loop are over the limit of {limits.UNROLLED_STAGES // 2:,} stages "
            "in all; use fewer rounds, since the code that is emitted is right for any number",
            loop.place,
        )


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
                            walker.at(bound).held_whole(node)
