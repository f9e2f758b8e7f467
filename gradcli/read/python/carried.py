"""What a loop's body hands from one round to the next."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from gradcli.graph.nodes import Node
from gradcli.read.python.memory import Cell, Storage, new_cell
from gradcli.read.python.values import Items


@dataclass
class Rebound:
    """A variable, or an entry of a list or a dict, that the body sets."""

    holder: Any
    key: Any
    initial: Any
    end: Any  # as the latest trial left it
    is_carried: bool = True
    entered: Any = None


@dataclass
class Growing:
    """A list that the body appends to once a round."""

    name: str
    items: Items
    initial: list[Any]
    last: Rebound | None = None  # what `name[-1]` reads
    appended: Any = None


@dataclass
class Reads:
    """How often the body has reached each list, by its id."""

    whole: Counter[int] = field(default_factory=Counter)
    last: Counter[int] = field(default_factory=Counter)  # of those, as in `hs[-1]`


def cell_like(model: Cell, node: Node) -> Cell:
    cell = new_cell(node, model.memory.library)
    cell.is_array |= model.is_array
    return cell


def traits_of(value: Any) -> list[Any]:
    return [(cell.node.shape, cell.memory.library, cell.is_array) for cell in cells_of(value)]


def cells_of(value: Any) -> list[Cell]:
    if type(value) is tuple:
        return [cell for part in value for cell in cells_of(part)]
    return [value] if isinstance(value, Cell) else []


def memories_of(cell: Cell) -> set[Storage]:
    return {cell.memory, *cell.memory.origins}
