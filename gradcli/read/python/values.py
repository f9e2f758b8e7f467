"""What a name can hold while a source is read, and the scopes that hold the names.

Numbers and arrays are cells. Tuples, strings, slices, None, True and False are Python's own.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from gradcli.graph.nodes import Node
from gradcli.read import libraries
from gradcli.read.python.memory import Cell, Heap, new_cell
from gradcli.read.python.statements import FunctionDef


class Items(list[Any]):
    """A value in square brackets."""

    is_named = False  # a variable of the file has held it
    is_built = False  # by a comprehension or a call, and not typed entry by entry


def built(entries: Iterable[Any]) -> Items:
    """A list that stays a list, where a typed one may become an input."""
    items = Items(entries)
    items.is_named = items.is_built = True
    return items


class Table(dict[Any, Any]):
    """A dict. Its keys are Python's own strings, numbers and tuples; see `settings.as_setting`."""


class OneShot(tuple[Any, ...]):
    """What a generator, `zip` or `map` gives: entries that can be gone through only once."""

    is_spent = False
    is_outdated: Callable[[], bool] | None = None  # whether Python would now compute other entries

    def spend(self, heap: Heap) -> None:
        if self.is_spent:
            raise heap.ops.error("Python goes through this only once; keep it with list(...)")
        if self.is_outdated and self.is_outdated():
            raise heap.ops.error("a change since this generator was made may reach it; use a list")
        self.is_spent = True


class Listed(tuple[Any, ...]):
    """The nodes of a list: one index, where a bare tuple is an index for each axis."""


@dataclass(frozen=True)
class Imported:
    """A module, or something in one, by its full dotted name."""

    path: str


@dataclass(frozen=True)
class Builtin:
    """A function of the language, by its bare name."""

    name: str


@dataclass(eq=False)
class Scope:
    parent: "Scope | None" = None
    own: Collection[str] = ()  # the names that its helper sets, before or after this point
    names: dict[str, Any] = field(default_factory=dict)

    def holder(self, name: str) -> "Scope | None":
        """The scope that a name belongs to, by Python's rule."""
        scope: Scope | None = self
        while scope and name not in scope.names and name not in scope.own:
            scope = scope.parent
        return scope


@dataclass(eq=False)
class Closure:
    """A helper, with the scope and the defaults that it had where it was defined."""

    helper: FunctionDef
    scope: Scope
    defaults: dict[str, Any]
    least_work: int  # the operations of one call, so that a vast one is refused untried


Function = Closure | Builtin | Imported


def cells_in(*values: Any) -> list[Cell]:
    cells, seen, pending = [], set(), [*reversed(values)]
    while pending:
        if isinstance(value := pending.pop(), Cell):
            cells.append(value)
        elif isinstance(value, tuple | Items | Table) and id(value) not in seen:
            seen.add(id(value))
            pending += reversed(value.values() if isinstance(value, Table) else value)
    return cells


def library_of(cells: Collection[Cell]) -> str:
    """Whose array an operation on these gives: NumPy gives way to the others."""
    for cell in cells:
        if cell.memory.library in ("torch", "jax"):
            return cell.memory.library
    return "numpy"


def all_whole(cells: Iterable[Cell]) -> bool:
    return all(cell.is_whole for cell in cells)


def plain(heap: Heap, value: Any, seen: set[int] | None = None) -> Any:
    """A value as functions take it: the nodes that its cells hold now."""
    if isinstance(value, Cell):
        return heap.read(value)
    if isinstance(value, tuple | Items):
        if isinstance(value, OneShot):
            value.spend(heap)
            value = tuple(value)
        seen = seen or set()
        if id(value) in seen:  # lists of lists can double in size with each line
            heap.ops.count_work(len(value))
        seen.add(id(value))
        kind = Listed if isinstance(value, Items) else type(value)
        return kind([plain(heap, part, seen) for part in value])
    if isinstance(value, Table):
        raise heap.ops.error("this is a dict: pick one of its entries, as in params['W']")
    if isinstance(value, Closure):
        name = value.helper.name
        raise heap.ops.error(f"{name} is a helper: call it, as in {name}(x)")
    if isinstance(value, Builtin):
        raise heap.ops.error(f"{value.name} is a function: call it")
    if isinstance(value, Imported):
        if libraries.is_module(value.path):
            raise heap.ops.error(f"this is the module {value.path}, and not a value")
        return libraries.constant(heap.ops, value.path)  # float is a type as well as a function
    return value


def node_of(heap: Heap, value: Any) -> Node:
    return heap.ops.node(plain(heap, value))


def as_object(result: Any, hold: Callable[[Node], Cell] = new_cell) -> Any:
    """The reverse of `plain`: a function's result, with a cell for each node."""
    if isinstance(result, Node):
        return hold(result)
    if isinstance(result, tuple):
        return type(result)([as_object(part, hold) for part in result])
    return result
