"""Values that are known while the source is read: keys, counts, words and None."""

from typing import Any

from gradcli.graph.nodes import evaluate
from gradcli.read.python.memory import Cell, Heap, new_cell
from gradcli.read.python.values import Items


def as_setting(heap: Heap, value: Any) -> Any:
    """A value as Python's own string, number or tuple, fit to be a key."""
    if isinstance(value, tuple):
        return tuple(as_setting(heap, part) for part in value)
    if isinstance(value, Cell):
        node = heap.read(value)
        if node.fixed and not node.shape and node.kind == "mask":
            return bool(evaluate(node))
        if node.fixed and not node.shape and not value.is_whole:
            return float(evaluate(node))
        return int(heap.ops.settled(node))
    if value is None or isinstance(value, str | bool):
        return value
    kind = "a list" if isinstance(value, Items) else "this"
    raise heap.ops.error(f"a string or a whole number is needed here, and {kind} is neither")


def from_setting(heap: Heap, setting: Any) -> Any:
    """The reverse of `as_setting`."""
    if isinstance(setting, tuple):
        return tuple(from_setting(heap, part) for part in setting)
    if type(setting) in (int, float):
        return new_cell(heap.ops.node(setting), is_whole=type(setting) is int)
    return setting
