"""`for` and `while`. A loop whose rounds cannot be read as one is written out."""

import ast
from collections.abc import Iterable, Iterator
from itertools import count
from typing import TYPE_CHECKING, Any

from gradcli.core import limits
from gradcli.core.errors import GradError
from gradcli.gates import INPUT
from gradcli.graph.nodes import sketch
from gradcli.read.python import iteration
from gradcli.read.python.conditions import fixing_sizes, sources_of, truth_of
from gradcli.read.python.memory import Cell
from gradcli.read.python.statements import For, While, names_set

if TYPE_CHECKING:
    from gradcli.read.python.statement_walker import StatementWalker


class TooManyRounds(GradError):
    pass


def run_for(walker: "StatementWalker", loop: For) -> None:
    with fixing_sizes(walker):
        source = walker.iterable(loop.source)
    walker.ops.graph.place = loop.place
    _write_out(walker, loop, _rounds_of(walker, loop, source))


def _rounds_of(walker: "StatementWalker", loop: For, source: Any) -> Iterator[int]:
    """Binds the loop's variables for each round, and gives the number that its stages bear."""
    with fixing_sizes(walker):
        if isinstance(source, iteration.Range):
            start, stop, step = walker.ops.settled((source.start, source.stop, source.step))
            _refuse_many(loop, (stop - start) // (step or 1))
        entries = iteration.iterate(walker, source)
    length = len(source) if isinstance(source, list | dict) else None
    stages = len(walker.ops.graph.nodes)
    for at, entry in enumerate(entries):
        if at == _SAMPLE:
            _refuse_long(loop, len(entries), len(walker.ops.graph.nodes) - stages)
        if isinstance(source, list):
            entry = source[at]  # an earlier round may have set it
        walker.bind_target(loop.target, entry)
        first = entry[0] if isinstance(source, iteration.Enumerated) else entry
        is_count = isinstance(first, Cell) and first.is_whole and first.node.gate.name == "constant"
        is_counted = is_count and isinstance(source, iteration.Rounds) and first.node.value >= 0
        yield first.node.value if is_counted else at + 1
        if length is not None and len(source) != length:
            raise GradError("this loop changes the length of what it goes through", loop.place)


_SAMPLE = 20  # rounds, from which the length of all of them is told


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


def _write_out(walker: "StatementWalker", loop: For | While, rounds: Iterable[int]) -> None:
    def read_rounds() -> None:
        for number in rounds:
            walker.ops.count_work()
            walker.rounds.append(number)
            try:
                walker.branches.land("continue", lambda: walker.execute(loop.body))
            finally:
                walker.rounds.pop()
        walker.execute(loop.orelse)

    walker.loops_open += 1
    try:
        walker.branches.land("break", read_rounds)
    finally:
        walker.loops_open -= 1


def run_while(walker: "StatementWalker", loop: While) -> None:
    _write_out(walker, loop, _rounds_while(walker, loop))


def _rounds_while(walker: "StatementWalker", loop: While) -> Iterator[int]:
    _take_bounds_as_whole(walker, loop)
    landings = walker.branches.landings
    waiting = sum(len(landing.exits) for landing in landings)
    for number in count(1):
        truth = truth_of(walker, loop.test)
        is_endless = isinstance(loop.test, ast.Constant)
        if truth is False:
            return
        exits = [each.condition for landing in landings for each in landing.exits][waiting:]
        decider = exits[0] if is_endless and exits else truth
        if decider is not True and decider is not None:
            sources = ", ".join(sketch(node) for node in sources_of(decider)[:3])
            raise GradError(
                f"the number of rounds of this `while` depends on the data ({sources}), so it has "
                "no fixed graph; write `for _ in range(n)`, with a `break` if you like",
                loop.place,
            )
        _refuse_many(loop, number)
        yield number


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
