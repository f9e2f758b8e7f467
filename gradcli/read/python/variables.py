"""Follows the file's variables: through the forward pass, and through the user's backward lines."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from gradcli.core.errors import GradError, Place
from gradcli.core.gradient_names import variable_of
from gradcli.gates import CONSTANT
from gradcli.graph.nodes import Assignment, Node
from gradcli.read.python.declarations import Formula
from gradcli.read.python.memory import TYPED_AS_LIST, Cell, Heap, Storage, new_cell
from gradcli.read.python.namespace import Namespace
from gradcli.read.python.values import Items, node_of


class Pass(ABC):
    def __init__(self, names: Namespace, heap: Heap) -> None:
        self.names, self.heap = names, heap
        self.suffix = ""  # the round of a loop that is written out, as in Z1
        self._changed: dict[Storage, None] = {}  # by the statement at hand

    @abstractmethod
    def bind(self, name: str, value: Any) -> Any:
        """What a variable of the file holds once it is set to this value."""

    @abstractmethod
    def label(self, name: str, cell: Cell) -> None:
        """Offer a name for the stage that a cell holds."""

    @abstractmethod
    def end_statement(self, place: Place) -> None: ...

    def changed(self, cell: Cell) -> None:
        self._changed[cell.memory] = None

    def _reached(self) -> dict[str, Cell]:
        """The variables whose memory has changed since this was last asked."""
        reached = {}
        for memory in self._changed:
            for name in memory.names:
                cell = self.names.file.names.get(name)
                if isinstance(cell, Cell) and cell.memory is memory and not memory.refusal:
                    reached[name] = cell
        self._changed = {}
        return reached


class ForwardPass(Pass):
    """Makes inputs of literals and draws, and names the stages."""

    def bind(self, name: str, value: Any) -> Any:
        if isinstance(value, Items):
            if value.is_named or name in self.names.grown or not _is_literal(value, set()):
                value.is_named = True
                return value
            library = TYPED_AS_LIST if self.heap.ops.is_python else "numpy"
            value = new_cell(node_of(self.heap, value), library)
        if not isinstance(value, Cell):
            return value
        declarations = self.names.declarations
        formula = declarations.formula(self.heap.read(value))
        is_second_name = value.is_mutable and value.memory.names and name not in declarations.named
        if not is_second_name and declarations.is_default(name, formula):
            value = self._as_input(name, value)
        else:
            self.label(name, value)
            self.adopt_draws(formula)
        value.memory.names[name] = None
        declarations.note(name, value.node)
        return value

    def _as_input(self, name: str, default: Cell) -> Cell:
        memory, declarations = default.memory, self.names.declarations
        node = declarations.make_input(name, default.node)
        if default.is_mutable and not default.parent and not memory.names:
            cell = default  # a list may hold this array too
            cell.node = cell.cut_from = memory.node = memory.first = node
        else:
            cell = new_cell(node, memory.library, memory.is_whole)
        cell.is_array |= bool(node.shape)  # the user's value may have more axes
        if node.shape and name in declarations.named and node not in self.heap.ops.flags:
            cell.memory.is_whole = False
        return cell

    def label(self, name: str, cell: Cell) -> None:
        node = self.heap.read(cell)
        if node.gate is not CONSTANT and not node.name:
            gap = "_" if self.suffix and name[-1].isdigit() else ""
            node.name = name + gap + self.suffix

    def adopt_draws(self, formula: Formula) -> None:
        if formula.draws:
            variables = self.names.file.names
            for name, node in self.names.declarations.adopt_draws(formula, variables).items():
                variables[name] = new_cell(node)

    def end_statement(self, place: Place) -> None:
        declarations = self.names.declarations
        for memory in self._changed:
            self.adopt_draws(declarations.formula(memory.node))
            declarations.keep(memory.node)
        for name, cell in self._reached().items():
            if not cell.parent:  # a view gets its stage only if it is read again
                self.label(name, cell)
                declarations.note(name, cell.node)


def _is_literal(value: Any, seen: set[int]) -> bool:
    """Whether a list holds only constants, such as 2 and pi/4, and shares no part."""
    if isinstance(value, bool):
        return True
    if isinstance(value, Cell) and not value.node.shape:
        return value.node.fixed
    if id(value) in seen:
        return False
    seen.add(id(value))
    if isinstance(value, Cell):
        return value.node.fixed and not value.memory.names
    is_list = isinstance(value, tuple | Items) and bool(value)
    return is_list and all(_is_literal(part, seen) for part in value)


class BackwardPass(Pass):
    """Records each value that a variable takes, through its own name or through another."""

    def __init__(self, names: Namespace, heap: Heap) -> None:
        super().__init__(names, heap)
        self.assignments: list[Assignment] = []
        self._latest: dict[str, Node] = {}
        self._set: dict[str, None] = {}  # by the statement at hand
        self._lists: dict[str, None] = {}

    def bind(self, name: str, value: Any) -> Any:
        if isinstance(value, Items) and not self.heap.ops.is_python and _is_literal(value, set()):
            value = new_cell(node_of(self.heap, value))
        if isinstance(value, Cell):
            value.memory.names[name] = None
        elif isinstance(value, Items):
            self._lists[name] = None
        self._set[name] = None
        return value

    def label(self, name: str, cell: Cell) -> None:
        """Backward lines leave the forward stages' names alone."""

    def end_statement(self, place: Place) -> None:
        reads = frozenset(self.names.mentioned)
        reached = sorted(self._reached(), key=lambda name: name not in reads)
        for name in dict.fromkeys([*self._set, *reached, *self._lists]):
            node = self._entries(name)
            if node and (name in self._set or node is not self._latest.get(name)):
                own = reads if name in self._set else reads | {name}
                self.assignments.append(Assignment(place.line, name, node, own))
                self._latest[name] = node
        self._set = {}

    def _entries(self, name: str) -> Node | None:
        value = self.names.file.names.get(name)
        if isinstance(value, Cell) and not (name in self._set and value.memory.refusal):
            return self.heap.read(value)
        if isinstance(value, Items | bool):
            with suppress(GradError):  # a list of unlike arrays is no gradient
                return node_of(self.heap, value)
        return None

    def close(self, variables: Collection[str]) -> None:
        """Refuse a gradient whose last recorded value may not be the one that it ends with."""
        for name, recorded in self._latest.items():
            if variable_of(name, variables) and self._entries(name) is not recorded:
                raise self.heap.ops.error(f"{name} must end as a number or an array")
