"""Reading and setting `base[key]`, for arrays and for lists."""

import textwrap
from typing import Any

import numpy as np

from gradcli.gates.record import map_option
from gradcli.graph.nodes import Node, evaluate
from gradcli.read.operations import Operations
from gradcli.read.python.memory import TYPED_AS_LIST, Cell, Heap, is_view_step, new_cell
from gradcli.read.python.settings import as_setting, refuse_unset
from gradcli.read.python.values import (
    Items,
    Listed,
    Table,
    all_whole,
    built,
    cells_in,
    node_of,
    plain,
)


def pick(heap: Heap, base: Any, key: Any) -> Any:
    if isinstance(base, Table):
        return entry(heap, base, key)
    _refuse_nested_list(heap.ops, base, key)
    ops, key = heap.ops, plain(heap, key)
    if isinstance(base, tuple | Items | str) and not isinstance(key, tuple):
        found = base[position(ops, base, key)]
        if not (isinstance(base, Items) and isinstance(key, slice)):
            return found
        return built(found) if base.is_built else Items(found)
    array = node_of(heap, base)
    if isinstance(key, str) and array in ops.undrawn:
        example = f"--shape {array.name}.{key}=4x3"
        raise ops.error(f"{array.name} is a dict here; give each of its entries, as in {example}")
    node = ops.apply("index", array, index=indices(ops, array, key))
    if not isinstance(base, Cell):
        return new_cell(node, is_whole=all_whole(cells_in(base)))
    library = base.memory.library
    copy = new_cell(node, library, base.is_whole)
    if library == TYPED_AS_LIST and isinstance(key, slice):  # a new list, of the same rows
        return heap.doubtful(copy, [base]) if len(node.shape) > 1 else copy
    copy.is_array |= Ellipsis in node.options["index"]
    if node.gate.name == "lookup" and node.gate.is_view(node.use) and copy.is_mutable:
        return heap.doubtful(copy, [base])  # a view of the row that the data pick
    return heap.share(base, node, "view") if copy.is_mutable and is_view_step(node) else copy


def entry(heap: Heap, table: Table, key: Any) -> Any:
    refuse_unset(heap, key, str(next(iter(table), "word")))
    name = as_setting(heap, key)
    if name not in table:
        keys = textwrap.shorten(", ".join(map(repr, table)), 80) or "none"
        raise heap.ops.error(f"this dict has no key {name!r}; its keys are {keys}")
    return table[name]


def set_entry(heap: Heap, table: Table, key: Any, value: Any) -> None:
    table[as_setting(heap, key)] = value
    heap.writes += 1


def _refuse_nested_list(ops: Operations, base: Any, key: Any) -> None:
    """PyTorch takes a list of lists or arrays as an index for each axis, but is changing that."""
    if not isinstance(base, Cell) or base.memory.library != "torch":
        return
    if isinstance(key, Cell):
        is_nested = key.memory.library == TYPED_AS_LIST and len(key.node.shape) > 1
    else:
        parts = key if isinstance(key, Items) else []
        is_nested = any(p.node.shape if isinstance(p, Cell) else type(p) is not bool for p in parts)
    if is_nested:
        raise ops.error("PyTorch reads this list two ways; write x[i, j] or x[torch.tensor(...)]")


def position(ops: Operations, entries: Any, key: Any) -> Any:
    """A list's index or slice, in plain numbers."""
    settled = map_option(key, lambda part: ops.held_whole(part) if isinstance(part, Node) else part)
    try:
        range(len(entries))[settled]
    except (IndexError, TypeError, ValueError):
        advice = "" if entries else "; give the input a shape, as in --shape x=4x3"
        raise ops.error(f"there is no such entry among these {len(entries)}{advice}") from None
    return settled


def is_condition(ops: Operations, key: Any) -> bool:
    """Whether a key is a mask that the inputs decide."""
    return isinstance(key, Node) and not key.fixed and (key.kind == "mask" or key in ops.flags)


def indices(ops: Operations, array: Node, key: Any) -> tuple[Any, ...]:
    """The parts of a subscript, with lists as arrays and every index marked as whole."""
    typed = key if isinstance(key, tuple) and not isinstance(key, Listed) else (key,)
    parts = [ops.node(part) if isinstance(part, tuple) else part for part in typed]
    spare = len(array.shape) - sum(map(_axes_taken, parts))
    found: list[Any] = []
    axis = 0
    for part in parts:
        if is_condition(ops, part):
            raise ops.error("to pick by a condition, write where(condition, a, 0)")
        if isinstance(part, Node) and part.kind == "mask":
            found += _positions(ops, part, array.shape[axis:])
        elif isinstance(part, Node):
            found.append(ops.whole(part, below=int(np.min(array.shape or 1))))
        elif part is None or part is Ellipsis or isinstance(part, slice):
            found.append(part)
        else:
            raise ops.error("an index is a whole number, an array of them, a slice, None or ...")
        axis += spare if part is Ellipsis else _axes_taken(part)
    return tuple(found)


def _axes_taken(part: Any) -> int:
    if isinstance(part, Node) and part.kind == "mask":
        return len(part.shape)
    return 0 if part is None or part is Ellipsis else 1


def _positions(ops: Operations, mask: Node, sizes: tuple[int, ...]) -> list[Node]:
    """A constant mask as an index array for each of its axes."""
    if not mask.shape or mask.shape != sizes[: len(mask.shape)]:
        raise ops.error(f"a mask of shape {mask.shape} does not fit axes of sizes {sizes}")
    entries = evaluate(mask)
    if not entries.any():
        raise ops.error("this mask picks no entries")
    return [
        ops.whole(ops.node(tuple(map(ops.node, along.tolist())))) for along in np.nonzero(entries)
    ]


def with_entries(heap: Heap, cell: Cell, key: Any, value: Any, add: bool = False) -> Node:
    """What an array holds after `cell[key] = value`, or with `add` after `np.add.at`."""
    ops, array = heap.ops, heap.read(cell)
    _refuse_nested_list(ops, cell, key)
    key, entries = plain(heap, key), node_of(heap, value)
    refuse_unfit(ops, cell, value)
    if add and _holds_truths(ops, cell):
        raise ops.error(_ONLY_TRUTHS)
    if not is_condition(ops, key):
        return heap.put(array, indices(ops, array, key), entries, add)
    if key.shape != array.shape or entries.shape or add:
        raise ops.error(BY_CONDITION)
    return ops.apply("where", key, entries, array)


BY_CONDITION = "to set entries by a condition, write where(condition, new, old)"
_ONLY_TRUTHS = "this array holds only true and false; make it with .astype(float)"


def _holds_truths(ops: Operations, cell: Cell) -> bool:
    first = cell.memory.first
    return first.kind == "mask" or (first in ops.flags and cell.is_whole)


def refuse_unfit(ops: Operations, cell: Cell, value: Any) -> None:
    """Refuse a value that the array could not hold as it is, or at all."""
    if cell.memory.library == "jax":
        raise ops.error("a JAX array never changes; write h = h.at[i].set(value)")
    sources = cells_in(value)
    if cell.memory.library == TYPED_AS_LIST and any(source.is_mutable for source in sources):
        raise ops.error("this list is an input, so it holds only numbers; make it an array")
    if _holds_truths(ops, cell):
        nodes = (source.node for source in sources)
        if not all(n.kind == "mask" or n.is_literal(0) or n.is_literal(1) for n in nodes):
            raise ops.error(_ONLY_TRUTHS)
    elif cell.is_whole and not all_whole(sources):
        raise ops.error(
            "this array holds whole numbers, so Python would round what is stored in it; "
            "make it real, as in 1.0*h or np.array([1.0, 2.0])"
        )
