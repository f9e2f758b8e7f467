"""Arrays as Python has them: memory that names and views share, over a graph that never changes.

Storage holds the node for its entries as they are now, and a change in place swaps that node. A
view remembers the step that cut it from its parent: it repeats the step to read, and undoes it to
write.
"""

from collections.abc import Iterable
from typing import Any

from gradcli.gates import INPUT
from gradcli.gates.record import Slot, map_option
from gradcli.graph.nodes import Node, ancestors
from gradcli.read.operations import Operations

_RESHAPES = frozenset(("reshape", "squeeze", "expand_dims"))
VIEW_STEPS = _RESHAPES | {"index", "transpose"}
TYPED_AS_LIST = "list"  # the library of an input that Python would hold as a list
# PyTorch leaves the results of LAPACK column by column.
_REORDER = frozenset(("transpose", "einsum", "solve", "inv", "cholesky", "enter", "leave"))
_MAKE_FLOATS = frozenset(("zeros", "ones", "eye", "put", "to_float", "divide", "randn", "rand"))


class Storage:
    __slots__ = ("first", "heirs", "is_whole", "library", "names", "node", "origins", "refusal")

    def __init__(self, node: Node, library: str, is_whole: bool) -> None:
        self.node = node
        self.first = node  # which decides the order of the entries in memory
        self.library = library  # numpy, torch, jax or TYPED_AS_LIST
        self.is_whole = is_whole  # Python would keep it in an integer type
        self.names: dict[str, None] = {}  # the file's variables that have referred to it
        # Where sharing is in doubt: the memory that this may be, and that which may be this.
        self.origins: tuple[Storage, ...] = ()
        self.heirs: list[Storage] = []
        self.refusal = ""  # why it cannot be read, if so


class Cell:
    """A number or an array, as a name refers to it: some memory, or a view of it."""

    __slots__ = ("cut_from", "is_array", "is_list", "is_packed", "memory", "node", "parent")

    def __init__(self, memory: Storage, parent: "Cell | None" = None, step: Node | None = None):
        self.memory, self.parent = memory, parent
        self.node = step or memory.node  # its entries while the memory holds `cut_from`
        self.cut_from = memory.node
        self.is_array = bool(parent or self.node.shape)  # one with no axes can change too
        # The rows that a loop has appended to a list, or a slice of them.
        self.is_list: bool = bool(
            parent and parent.is_list and len(parent.node.shape) == len(self.node.shape)
        )
        self.is_packed: bool = not parent or (parent.is_packed and _keeps_packed(self.node))

    @property
    def is_whole(self) -> bool:
        """An input that has served as an index holds whole numbers too."""
        first = self.memory.first
        return self.memory.is_whole or (first.gate is INPUT and first.kind == "integer")

    @property
    def is_mutable(self) -> bool:
        library = self.memory.library
        return library == "torch" or (library != "jax" and self.is_array)


def new_cell(node: Node, library: str = "numpy", is_whole: bool = False) -> Cell:
    return Cell(Storage(node, library, is_whole or node.kind == "mask"))


def unusable(ops: Operations, reason: str) -> Cell:
    """What a name holds where no one node stands for its value."""
    cell = new_cell(Node(INPUT, (), {}, (), ops.graph.place))
    cell.memory.refusal = reason
    return cell


class Heap:
    """Reads, cuts and changes cells."""

    def __init__(self, ops: Operations) -> None:
        self.ops = ops
        self.writes = 0  # changes in place so far, those to lists included
        self._row_major: dict[Node, bool] = {}

    def read(self, cell: Cell) -> Node:
        memory = cell.memory
        if memory.refusal:
            raise self.ops.error(memory.refusal)
        stale = []
        outer: Cell | None = cell
        while outer and outer.cut_from is not memory.node:
            stale.append(outer)
            outer = outer.parent
        for each in reversed(stale):
            each.node = self._repeat(each.node, each.parent.node) if each.parent else memory.node
            each.cut_from = memory.node
        return cell.node

    def _repeat(self, step: Node, source: Node) -> Node:
        return self.ops.apply(step.gate.name, source, **_options(step))

    def share(self, source: Cell, node: Node, sharing: str) -> Cell:
        """The cell for a node that a function made from `source`: a view, or maybe one."""
        memory = source.memory
        steps = _steps(self.read(source), node)
        is_sure = sharing != "maybe" or (source.is_packed and self._is_row_major(memory.first))
        if steps is None or not is_sure:
            cell = new_cell(node, memory.library, source.is_whole)
            is_larger = sharing == "maybe" and node.size > source.node.size  # as diag of a vector
            return cell if is_larger or not cell.is_mutable else self.doubtful(cell, [source])
        for step in steps:
            source = Cell(memory, source, step)
        return source

    def doubtful(self, cell: Cell, sources: Iterable[Cell]) -> Cell:
        """Note that a new cell may share its memory with any of the sources."""
        memories = [source.memory for source in sources if source.is_mutable]
        origins = {origin: None for each in memories for origin in each.origins or (each,)}
        self.ops.count_work(len(origins) // 100)
        cell.memory.origins = tuple(origins)
        for origin in origins:
            origin.heirs.append(cell.memory)
        return cell

    def write(self, cell: Cell, node: Node) -> None:
        """Give a cell new entries of its own shape."""
        self.read(cell)
        memory = cell.memory
        while cell.parent:
            node, cell = self._undo(cell.node, node), cell.parent
        self.refuse_stacked(cell)
        cell.node = cell.cut_from = memory.node = node
        self.writes += 1
        for origin in memory.origins or (memory,):
            for other in (origin, *origin.heirs):
                if other is not memory:
                    other.refusal = _in_doubt(self.ops)
            origin.heirs = [memory] if origin is not memory else []

    def refuse_stacked(self, value: Any) -> None:
        """A loop's list, held as an array, does not do all that a list does; see attempts.py."""
        if isinstance(value, Cell) and value.is_list:
            raise self.ops.error("a loop has filled this list; make it an array with np.array")

    def _undo(self, step: Node, entries: Node) -> Node:
        """The operand of a view's step, with these entries in the view's place."""
        ops, source = self.ops, step.operands[0]
        if step.gate.name == "index":
            return self.put(source, _options(step)["index"], entries)
        rank = len(source.shape)
        if step.gate.name in _RESHAPES:
            sizes = tuple(ops.apply("size", source, axis=axis) for axis in range(rank))
            return ops.apply("reshape", entries, shape=sizes)
        order = [axis % rank for axis in step.options["axes"] or ()]
        return ops.apply("transpose", entries, axes=tuple(map(order.index, sorted(order))) or None)

    def put(self, array: Node, index: tuple[Any, ...], entries: Node, add: bool = False) -> Node:
        return self.ops.apply("put", self.as_floats(array), entries, index=index, add=add)

    def as_floats(self, array: Node) -> Node:
        """An array that emitted code can store into without rounding."""
        return array if _holds_floats(array) else self.ops.apply("to_float", array)

    def _is_row_major(self, root: Node) -> bool:
        """Whether a new array surely lies row by row. Most results lie as their operands do."""
        known = self._row_major
        for node in ancestors([root], known.__contains__):
            name, rank = node.gate.name, len(node.shape)
            if node in known:
                continue
            if (rank < 2 and name != "size") or (name == "matmul" and rank == 2):
                known[node] = True
            elif node.default:
                known[node] = self._is_row_major(node.default)
            else:
                reorders = name in _REORDER or (name == "index" and _gathers(node))
                known[node] = not reorders and all(known[part] for part in node.operands)
        return known[root]


def _in_doubt(ops: Operations) -> str:
    line = f" on line {ops.graph.place.line}" if ops.graph.place else ""
    return (
        f"the change in place{line} may or may not reach this array, since sharing memory "
        "depends on its layout or on a condition; use .copy()"
    )


def _options(step: Node) -> dict[str, Any]:
    """A stage's options as `Operations.apply` takes them, with nodes in place of slots."""

    def unslot(leaf: Any) -> Any:
        return step.operands[leaf.position] if isinstance(leaf, Slot) else leaf

    return {key: map_option(option, unslot) for key, option in step.options.items()}


def _gathers(node: Node) -> bool:
    return any(operand.shape for operand in node.operands[1:])


def is_view_step(node: Node) -> bool:
    return node.gate.name in VIEW_STEPS and not _gathers(node)


def _steps(source: Node, node: Node) -> list[Node] | None:
    """The stages that lead from `source` to `node`, if each of them gives a view."""
    steps = []
    while node is not source:
        if not is_view_step(node):
            return None
        steps.append(node)
        node = node.operands[0]
    return steps[::-1]


def _keeps_packed(step: Node) -> bool:
    """Whether a step leaves the entries in their order, with no gaps."""
    if step.gate.name != "index":
        return step.gate.name in _RESHAPES
    parts = [part for part in step.options["index"] if part is not None]
    while parts and parts[-1] in (Ellipsis, slice(None)):
        parts.pop()
    if parts and isinstance(parts[-1], slice) and parts[-1].step in (None, 1):
        parts.pop()
    return all(isinstance(part, int | Slot) for part in parts)


def _holds_floats(root: Node) -> bool:
    pending, seen = [root], set()
    while pending:
        node = pending.pop()
        if node.kind == "real" and node not in seen:
            if node.gate is INPUT or node.gate.name in _MAKE_FLOATS:
                return True
            seen.add(node)
            pending += node.operands
    return False
