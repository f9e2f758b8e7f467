"""Values that are known while the source is read: keys, counts, words and None."""

from typing import Any

from gradcli.gates import INPUT
from gradcli.graph.nodes import Node, ancestors, evaluate
from gradcli.read.python.memory import Cell, Heap, new_cell
from gradcli.read.python.values import Items


def as_setting(heap: Heap, value: Any) -> Any:
    """A value as Python's own string, number or tuple, fit to be a key."""
    if isinstance(value, tuple):
        heap.ops.count_work(len(value))
        return tuple(as_setting(heap, part) for part in value)
    if isinstance(value, Cell):
        node = heap.read(value)
        if node.fixed and not node.shape and node.kind == "mask":
            return bool(evaluate(node))
        if node.fixed and not node.shape and not value.is_whole:
            return float(evaluate(node))
        return heap.ops.held_whole(node)
    if value is None or isinstance(value, str | bool):
        return value
    kind = "a list" if isinstance(value, Items) else "this"
    raise heap.ops.error(f"a string or a whole number is needed here, and {kind} is neither")


def sources_of(node: Node) -> list[Node]:
    """The inputs and draws whose entries, and not just whose sizes, a value depends on."""
    parts = ancestors([node], lambda part: part.fixed or part.gate.name == "size")
    return [part for part in parts if part.gate is INPUT or "seed" in part.options]


def is_settled(heap: Heap, node: Node) -> bool:
    """Whether sizes and settings decide a scalar, and data does not."""
    return not node.shape and all(
        not each.shape and (each.kind == "integer" or each in heap.ops.booleans)
        for each in sources_of(node)
    )


def required_truth(heap: Heap, value: Any, subject: str) -> bool:
    """The truth of a test that data may not decide. Whole inputs in it become settings."""
    ops = heap.ops
    if not isinstance(value, Cell):
        return bool(value)
    node = heap.read(value)
    if is_settled(heap, node):
        return bool(ops.held(node))
    sources = sources_of(node)
    if node.shape or any(s.shape or s in ops.undrawn or evaluate(s) % 1 for s in sources):
        raise ops.error(f"{subject} may depend on sizes and settings, but not on data; use where")
    ops.settled(tuple(each for each in sources if each.kind != "integer"))
    return bool(ops.held(node))


def refuse_unset(heap: Heap, value: Any, word: str) -> None:
    """A name that is compared with a word is a setting, and a random number will not do."""
    if isinstance(value, Cell) and value.node in heap.ops.undrawn and not value.node.shape:
        name = value.node.name
        raise heap.ops.error(f"{name} is a setting: give it a value, as in --at {name}={word}")


def from_setting(heap: Heap, setting: Any) -> Any:
    """The reverse of `as_setting`."""
    if isinstance(setting, tuple):
        return tuple(from_setting(heap, part) for part in setting)
    if type(setting) in (int, float):
        return new_cell(heap.ops.node(setting), is_whole=type(setting) is int)
    return setting
