"""All that statements can change, as it stands at one moment: to go back to, or to compare."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from gradcli.graph.nodes import Node
from gradcli.read.python.memory import Cell, Storage
from gradcli.read.python.values import Closure, Scope

Container = list[Any] | dict[Any, Any]


@dataclass
class State:
    variables: dict[str, Any] = field(default_factory=dict)  # of the scope at hand
    arrays: dict[Storage, Node] = field(default_factory=dict)
    containers: dict[int, tuple[Container, Container]] = field(default_factory=dict)  # and a copy
    holders: Counter[int] = field(default_factory=Counter)  # of each container

    def record(self, values: Iterable[Any]) -> None:
        """Note the contents of these values, and of all that they lead to."""
        pending, scopes = [*values], set()
        while pending:
            value = pending.pop()
            if isinstance(value, Cell):
                self.arrays.setdefault(value.memory, value.memory.node)
            elif isinstance(value, list | dict):
                self.holders[id(value)] += 1
                if id(value) not in self.containers:
                    self.containers[id(value)] = value, value.copy()
                    pending += value.values() if isinstance(value, dict) else value
            elif isinstance(value, tuple):
                pending += value
            elif isinstance(value, Closure):
                pending += [value.scope, *value.defaults.values()]
            elif isinstance(value, Scope) and value not in scopes:
                scopes.add(value)
                pending += [value.parent, *value.names.values()]

    def include(self, earlier: "State") -> None:
        """Note as they are now the things that an earlier state held, though no name does now."""
        for memory in earlier.arrays:
            self.arrays.setdefault(memory, memory.node)
        for key, (container, _) in earlier.containers.items():
            if key not in self.containers:
                self.containers[key] = container, container.copy()

    def restore_contents(self) -> None:
        for memory, node in self.arrays.items():
            memory.node = node
        for container, contents in self.containers.values():
            refill(container, contents)


def refill(container: Any, contents: Any) -> None:
    container.clear()
    if isinstance(container, dict):
        container.update(contents)
    else:
        container.extend(contents)


def is_unchanged(first: Container, second: Container) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return list(first) == list(second) and is_unchanged([*first.values()], [*second.values()])
    return len(first) == len(second) and all(a is b for a, b in zip(first, second, strict=True))


class States:
    """Takes and restores states. An input is made where it is first read, but was always there."""

    def __init__(self, file: Scope) -> None:
        self.file = file
        self.assigned: set[str] = set()  # the file's variables that statements have set
        self.open: list[State] = []  # from the start of each branch or round that is under way
        self._inputs = State()

    def notice(self, name: str) -> None:
        """Called once a name has been read, which may have made an input."""
        is_known = name in self.assigned or name in self._inputs.variables
        if not is_known and name in self.file.names:
            self._inputs.variables[name] = self.file.names[name]
            self._inputs.record([self.file.names[name]])

    def take(self, scope: Scope, *values: Any) -> State:
        state = State(scope.names.copy())
        state.record([scope, *values])
        for earlier in self.open:
            state.include(earlier)
        return state

    def completed(self, state: State, scope: Scope) -> State:
        """The state, with the inputs that have been made since."""
        inputs = self._inputs
        variables = inputs.variables | state.variables if scope is self.file else state.variables
        arrays, containers = inputs.arrays | state.arrays, inputs.containers | state.containers
        return State(variables, arrays, containers, state.holders)

    def restore(self, state: State, scope: Scope) -> None:
        state = self.completed(state, scope)
        state.restore_contents()
        for name in scope.names.keys() - state.variables.keys():
            if scope is not self.file:
                del scope.names[name]
            elif name in self.assigned:
                del scope.names[name]
                self.assigned.remove(name)
        scope.names.update(state.variables)
