"""Dicts and lists whose entries are inputs: those that the point gives, and those of the source."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from gradcli.core.errors import GradError, Place
from gradcli.core.trees import Path, children, item_at, leaves, path_name, plain
from gradcli.gates import INPUT
from gradcli.graph.nodes import Assignment, Node
from gradcli.read.given import Given
from gradcli.read.operations import Operations
from gradcli.read.python.memory import Cell, Heap, new_cell
from gradcli.read.python.namespace import Namespace
from gradcli.read.python.values import Items, Table, built
from gradcli.read.python.variables import BackwardPass, ForwardPass


def as_walked(tree: Any, leaf: Callable[[Any], Any]) -> Any:
    """Python's dicts, lists and tuples as the walker holds them."""
    if isinstance(tree, dict):
        return Table({key: as_walked(item, leaf) for key, item in tree.items()})
    if not isinstance(tree, list | tuple):
        return leaf(tree)
    items = built(as_walked(item, leaf) for item in tree)
    return items if isinstance(tree, list) else tuple(items)


def form_of(value: Any) -> Any:
    """What a caller passes: an input's node, a setting, or `...` for what is not read."""
    items = children(value)
    if items is not None:
        forms = {key: form_of(item) for key, item in items}
        if isinstance(value, dict):
            return forms
        return list(forms.values()) if isinstance(value, list) else tuple(forms.values())
    if isinstance(value, Cell) and value.memory.first.gate is INPUT:
        return value.memory.first
    return value if value is None or isinstance(value, str) else ...


def given_value(names: Namespace, given: Given, forms: dict[str, Any], root: str) -> Any:
    """The container or the setting that the point gives for a name."""

    def leaf(name: str) -> Any:
        names.declarations.read.add(name)
        if name in given.settings:
            return given.settings[name]
        cell = new_cell(names.declarations.make_input(name, None), names.dialect)
        cell.memory.names[name] = None
        return cell

    value = as_walked(given.form(root), leaf)
    forms[root] = form_of(value)
    return value


def supply_constants(names: Namespace, constants: Mapping[str, Any]) -> None:
    """Offer the walker the globals of a Python file."""
    ops = names.ops
    ops.is_python = True

    def leaf(name: str, value: Any) -> Any:
        if value is None or isinstance(value, str | bool | slice):
            return value
        numbers = np.asarray(plain(value))
        if numbers.dtype.kind not in "biuf" or not numbers.size:
            raise ops.error(f"{name} is a {type(value).__name__}, which gradcli cannot read")
        node = ops.node(_as_tuples(numbers.tolist(), ops))
        if numbers.ndim:
            node.name = node.name or name
        library = names.dialect if numbers.ndim else "numpy"
        return new_cell(node, library, is_whole=numbers.dtype.kind != "f")

    for name, value in constants.items():
        names.supplied[name] = partial(as_walked, value, partial(leaf, name))


def _as_tuples(entries: Any, ops: Operations) -> Any:
    if isinstance(entries, list):
        return tuple(_as_tuples(entry, ops) for entry in entries)
    return entries if isinstance(entries, bool) else ops.node(entries)


class DeclaringPass(ForwardPass):
    """Also makes inputs of the entries of a container that holds draws, or that the user names."""

    def __init__(
        self,
        names: Namespace,
        heap: Heap,
        given: Given,
        forms: dict[str, Any],
        named: Collection[str],
    ) -> None:
        super().__init__(names, heap)
        self._given, self._forms, self._named = given, forms, named
        self._bound: list[str] = []  # by the statement at hand
        self._nodes_seen = 0
        self.unpacked_as: dict[Node, str] = {}  # the first variable that held each input

    def label(self, name: str, cell: Cell) -> None:
        super().label(name, cell)
        if cell.node.gate is INPUT:
            self.unpacked_as.setdefault(cell.node, name)

    def bind(self, name: str, value: Any) -> Any:
        self._bound.append(name)
        is_default = name in self._given.roots and name not in self.names.declarations.read
        if is_default and (value is None or isinstance(value, str)):
            self.names.file.names.pop(name, None)
            return self.names.lookup(name)
        if isinstance(value, Items) and self._is_taken_apart(name):
            value.is_named = True
        return super().bind(name, value)

    def _is_taken_apart(self, name: str) -> bool:
        return any(each.startswith(f"{name}[") for each in self.names.declarations.named)

    def end_statement(self, place: Place) -> None:
        nodes = self.heap.ops.graph.nodes
        has_drawn = any("seed" in node.options for node in nodes[self._nodes_seen :])
        self._nodes_seen = len(nodes)
        for name in dict.fromkeys([*self._bound, *sorted(self.names.mentioned)]):
            value = self.names.file.names.get(name)
            is_declared = name in self._named or name in self._forms
            if isinstance(value, Table | Items) and (has_drawn or is_declared):
                self._declare(name, value, is_declared)
        self._bound = []
        super().end_statement(place)

    def _set_entry(self, container: Any, path: Path) -> None:
        """A setting of the point replaces the source's own."""
        name, owner = path_name(path), item_at(container, path[1:-1])
        if not isinstance(owner, tuple):
            owner[path[-1]] = self._given.settings[name]
            self.names.declarations.read.add(name)
            self._forms[path[0]] = form_of(container)

    def _declare(self, root: str, container: Any, is_declared: bool) -> None:
        declarations = self.names.declarations
        declarations.is_paused = False  # a loop sets a variable again, but each entry just once
        defaults = {}
        for path, cell in leaves(container, (root,)):
            name = path_name(path)
            if name in self._given.settings and name not in declarations.read:
                self._set_entry(container, path)
            if not isinstance(cell, Cell) or cell.parent or cell.memory.names:
                continue
            is_count = cell.is_whole and not cell.node.shape and name not in declarations.named
            formula = declarations.formula(cell.node)
            if not is_count and declarations.is_default(name, formula):
                defaults[name] = cell
                is_declared |= bool(formula.draws)
        if not (defaults and is_declared):
            return
        for name, cell in defaults.items():
            memory, node = cell.memory, declarations.make_input(name, cell.node)
            cell.node = cell.cut_from = memory.node = memory.first = node
            cell.is_array |= bool(node.shape)
            memory.names[name] = None
            declarations.read.add(name)
            declarations.note(name, node)
        self._forms[root] = form_of(container)


class GradientsPass(BackwardPass):
    """Also records the entries of containers, under names such as `grads['W1']`."""

    def __init__(self, names: Namespace, heap: Heap, forms: Mapping[str, Any]) -> None:
        super().__init__(names, heap)
        self._inputs = set(forms)
        self._kinds = (Table, Items, tuple) if forms else (Table,)
        self._held = self._contents()
        self._recorded: set[str] = set()

    def _contents(self) -> dict[str, Node]:
        contents = {}
        for root, value in self.names.file.names.items():
            if isinstance(value, self._kinds) and root not in self._inputs:
                for path, cell in leaves(value):
                    if isinstance(cell, Cell):
                        name = root + "".join(f"[{key!r}]" for key in path)
                        with suppress(GradError):  # what cannot be read is no gradient
                            contents[name] = self.heap.read(cell)
        self.heap.ops.count_work(len(contents) // 100)
        return contents

    def end_statement(self, place: Place) -> None:
        super().end_statement(place)
        reads, contents = frozenset(self.names.mentioned), self._contents()
        for name, node in contents.items():
            if node is not self._held.get(name):
                self.assignments.append(Assignment(place.line, name, node, reads))
                self._recorded.add(name)
        self._held = contents

    def close(self, variables: Collection[str]) -> None:
        super().close(variables)
        gone = self._recorded - self._held.keys()
        self.assignments = [each for each in self.assignments if each.name not in gone]
