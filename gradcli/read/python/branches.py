"""Branches that the data decide: each is read, and what they leave behind is merged by `where`.

A `return`, `break` or `continue` in such a branch waits, with its condition and its state, until
the reading reaches the place that it jumps to.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

from gradcli.core.errors import GradError
from gradcli.graph.nodes import Node, evaluate
from gradcli.read.operations import Operations
from gradcli.read.python import operators
from gradcli.read.python.memory import Cell, new_cell, unusable
from gradcli.read.python.settings import sources_of
from gradcli.read.python.statements import Block
from gradcli.read.python.states import State, is_unchanged, refill
from gradcli.read.python.values import node_of

if TYPE_CHECKING:
    from gradcli.read.python.statement_walker import StatementWalker

_UNSET = object()


class PathEnded(Exception):
    """The statements that follow are not run on the path at hand."""


@dataclass
class Exit:
    condition: Node | None  # None: no other path is left
    state: State | None  # None: as things stand
    value: Any = None


@dataclass
class Landing:
    """Where jumps of one kind arrive: the end of a helper, of a loop or of a round."""

    word: str
    depth: int  # the number of tests that were open at its start
    exits: list[Exit] = field(default_factory=list)


class Forks:
    def __init__(self, walker: "StatementWalker") -> None:
        self.walker, self.ops, self.heap = walker, walker.ops, walker.heap
        self.tests: list[Node] = []  # which hold on the path at hand
        self.landings: list[Landing] = []

    @property
    def are_open(self) -> bool:
        """Whether the data decide if the statement at hand is run."""
        return bool(self.tests) or any(landing.exits for landing in self.landings)

    def condition(self, depth: int = 0, first_landing: int = 0) -> Node | None:
        """When the path at hand is taken, counted from a landing's start."""
        landings = self.landings[first_landing:]
        taken = [each.condition for landing in landings for each in landing.exits]
        parts = [*self.tests[depth:], *(self.ops.apply("logical_not", each) for each in taken)]
        return reduce(partial(self.ops.apply, "logical_and"), parts) if parts else None

    def jump(self, word: str, value: Any = None) -> None:
        at = max(at for at, landing in enumerate(self.landings) if landing.word == word)
        condition = self.condition(self.landings[at].depth, at + 1)
        state = self._take(value) if condition else None
        self.landings[at].exits.append(Exit(condition, state, value))
        raise PathEnded

    def land(self, word: str, action: Callable[[], Any]) -> Any:
        """Do something, and gather the paths that jump to its end. Gives their merged value."""
        landing = Landing(word, len(self.tests))
        self.landings.append(landing)
        with suppress(PathEnded):
            landing.exits.append(Exit(None, None, action()))
        self.landings.pop()
        if not landing.exits:
            raise PathEnded
        *earlier, last = landing.exits
        if last.state:
            self.walker.states.restore(last.state, self.walker.names.scope)
        value = last.value
        for each in reversed(earlier):
            assert each.condition and each.state
            self._merge(each.condition, each.state, word != "return" or not self.walker.calling)
            value = self._merged(each.condition, each.value, value, "the value that is returned")
        return value

    def fork(self, test: Node, body: Block, orelse: Block) -> None:
        states, scope = self.walker.states, self.walker.names.scope
        before = self._take()
        states.open.append(before)
        first = self._take() if self._goes_on(test, body) else None
        states.restore(before, scope)
        second_goes_on = self._goes_on(self.ops.apply("logical_not", test), orelse)
        if first and second_goes_on:
            self._merge(test, first, with_variables=True)
        elif first:
            states.restore(first, scope)
        states.open.pop()
        if not first and not second_goes_on:
            raise PathEnded

    def _goes_on(self, test: Node, block: Block) -> bool:
        place = self.ops.graph.place
        self.tests.append(test)
        try:
            self.walker.execute(block)
        except PathEnded:
            return False
        finally:
            self.tests.pop()
        self.ops.graph.place = place
        return True

    def _take(self, *values: Any) -> State:
        state = self.walker.states.take(self.walker.names.scope, *values)
        self.ops.count_work(len(state.arrays) // 50)
        return state

    def _merge(self, test: Node, other: State, with_variables: bool) -> None:
        """Leave things as `other` has them if the test holds, and as they are if not."""
        walker, scope = self.walker, self.walker.names.scope
        other = walker.states.completed(other, scope)
        for memory, node in other.arrays.items():
            if node is not memory.node:
                memory.node = self.ops.apply("where", test, node, memory.node)
                walker.current.changed(Cell(memory))
        for container, contents in other.containers.values():
            if not is_unchanged(contents, container):
                refill(container, self._merged_entries(test, contents, container))
        if not with_variables:
            return
        for name in [*(other.variables | scope.names)]:
            first, second = other.variables.get(name, _UNSET), scope.names.get(name, _UNSET)
            is_input = scope is walker.names.file and name not in walker.states.assigned
            if first is not second and not (is_input and first is _UNSET):
                walker.merge_name(name, self._merged(test, first, second, name))

    def _merged_entries(self, test: Node, first: Any, second: Any) -> Any:
        if isinstance(first, dict):
            return {
                key: self._merged(test, first.get(key, _UNSET), second.get(key, _UNSET), repr(key))
                for key in first | second
            }
        if len(first) != len(second):
            raise self.ops.error(
                "the length of a list would depend on the data here; give it an entry on both "
                "paths, or keep a running total"
            )
        return [self._merged(test, a, b, "an entry") for a, b in zip(first, second, strict=True)]

    def _merged(self, test: Node, first: Any, second: Any, what: str) -> Any:
        """One value for two. Where there is none, only using it is an error."""
        if first is second or (isinstance(first, str) and first == second):
            return first
        if isinstance(first, bool) and isinstance(second, bool):
            return new_cell(test if first else self.ops.apply("logical_not", test))
        problem = "has no value on one of the paths"
        if isinstance(first, Cell | bool) and isinstance(second, Cell | bool):
            try:
                a, b = node_of(self.heap, first), node_of(self.heap, second)
            except GradError as error:
                return unusable(self.ops, error.message)
            if a.shape == b.shape or a.is_literal(0) or b.is_literal(0):
                return operators.choose(self.heap, new_cell(test), first, second)
            problem = f"has the shape {a.shape} or {b.shape}"
        elif isinstance(first, tuple | list | dict) and type(first) is type(second):
            if len(first) == len(second):
                return type(first)(self._merged_entries(test, first, second))
            problem = f"has {len(first)} or {len(second)} entries"
        elif not any(each is _UNSET or each is None for each in (first, second)):
            problem = "is no number or array"
        line = f" on line {test.place.line}" if test.place else ""
        reason = f"{what} {problem}, and the data decide the test{line}"
        plan = self.walker.loops.plan
        if test.place not in plan.settled and is_of_whole_inputs(self.ops, test):
            plan.unmerged[reason] = test.place
        return unusable(self.ops, reason)


def is_of_whole_inputs(ops: Operations, test: Node) -> bool:
    return test.sweep is None and all(
        not (each.shape or each in ops.undrawn or evaluate(each) % 1) for each in sources_of(test)
    )
