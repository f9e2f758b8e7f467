"""What a `for` goes through. Ranges, zips and their like keep their parts until they are used."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gradcli.graph.nodes import Node
from gradcli.read import libraries
from gradcli.read.formulas import signatures
from gradcli.read.python import operators, subscripts
from gradcli.read.python.library_results import through_library
from gradcli.read.python.memory import Cell, Heap
from gradcli.read.python.settings import from_setting
from gradcli.read.python.values import Items, OneShot, Table, node_of

if TYPE_CHECKING:
    from gradcli.read.python.expression_walker import ExpressionWalker


@dataclass
class Range:
    start: Node
    stop: Node
    step: Node
    arguments: list[Any]  # as they were typed


@dataclass
class Zipped:
    parts: tuple[Any, ...]
    is_strict: bool


@dataclass
class Enumerated:
    part: Any
    start: Any


@dataclass
class Reversed:
    part: Any


Rounds = Range | Zipped | Enumerated | Reversed


def iterate(walker: "ExpressionWalker", value: Any) -> list[Any]:
    """The entries, written out. Emitted code would hold their number as it is now."""
    heap, ops = walker.heap, walker.ops
    match value:
        case Range(start, stop, step):
            bounds = [ops.held_whole(bound) for bound in (start, stop, step)]
            if not bounds[2]:
                raise ops.error("the step of a range cannot be 0")
            numbers = range(*bounds)
            ops.count_work(len(numbers))
            return [from_setting(heap, number) for number in numbers]
        case Zipped(parts, is_strict):
            columns = [iterate(walker, part) for part in parts]
            if is_strict and len(set(map(len, columns))) > 1:
                raise ops.error("these differ in length, which strict=True forbids")
            return list(zip(*columns, strict=False))
        case Enumerated(part, start):
            return [
                (_counted_from(heap, start, number), entry)
                for number, entry in enumerate(iterate(walker, part))
            ]
        case Reversed(part):
            return iterate(walker, part)[::-1]
        case Cell():
            return _rows(heap, value)
        case OneShot():
            value.spend(heap)
    if not isinstance(value, tuple | Items | Table | str):
        raise ops.error("only a list, a dict, a range or an array has entries to go through")
    ops.count_work(len(value))
    return [from_setting(heap, key) for key in value] if isinstance(value, Table) else [*value]


def _counted_from(heap: Heap, start: Any, number: int) -> Any:
    first = node_of(heap, start)
    if first.fixed:
        return from_setting(heap, heap.ops.settled(first) + number)
    return operators.binary(heap, ast.Add(), start, from_setting(heap, number))


def _rows(heap: Heap, array: Cell) -> list[Any]:
    ops, node = heap.ops, heap.read(array)
    if not node.shape:
        advice = f"; give it a shape, as in --shape {node.name}=3" if node in ops.undrawn else ""
        raise ops.error(f"a scalar has no entries to go through{advice}")
    ops.held(ops.apply("size", node, axis=0))
    ops.count_work(0, ahead=node.shape[0])
    return [subscripts.pick(heap, array, ops.node(row)) for row in range(node.shape[0])]


def as_value(walker: "ExpressionWalker", rounds: Rounds) -> Any:
    """What stands for these outside a loop. There, a range is an array."""
    if isinstance(rounds, Range):
        return _arange(walker, rounds.arguments, {})
    return OneShot(iterate(walker, rounds))


def _arange(walker: "ExpressionWalker", arguments: list[Any], keywords: dict[str, Any]) -> Any:
    def arange(values: list[Any], options: dict[str, Any]) -> Any:
        return libraries.call(walker.ops, "range", values, options)

    return through_library(walker, "range", arguments, keywords, arange)


def make(walker: "ExpressionWalker", tree: ast.Call, name: str) -> Any:
    """A call of one of the `MAKERS`."""
    arguments: list[Any] = []
    for each in tree.args:
        is_starred = isinstance(each, ast.Starred)
        arguments += walker.evaluate_all([each]) if is_starred else [walker.iterable(each)]
    keywords = {str(word.arg): walker.evaluate(word.value) for word in tree.keywords}
    ops = walker.at(tree.func)
    signature, maker = MAKERS[name]
    if name == "range" and (keywords or not 1 <= len(arguments) <= 3):
        return _arange(walker, arguments, keywords)
    given = signatures.bind(ops, name, signatures.parsed_signature(signature), arguments, keywords)
    return maker(walker.heap, *given.values())


def _range(heap: Heap, arguments: tuple[Any, ...]) -> Range:
    bounds = [node_of(heap, each) for each in arguments]
    if len(bounds) == 1:
        bounds.insert(0, heap.ops.node(0))
    start, stop, step = [*bounds, heap.ops.node(1)][:3]
    return Range(start, stop, step, list(arguments))


MAKERS: dict[str, tuple[str, Callable[..., Rounds]]] = {
    "range": ("*bounds", _range),
    "zip": ("*iterables, strict=False", lambda _, parts, strict: Zipped(parts, strict is True)),
    "enumerate": ("iterable, start=0", lambda _, part, start: Enumerated(part, start)),
    "reversed": ("sequence, /", lambda _, part: Reversed(part)),
}
