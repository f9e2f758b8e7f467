"""What a `for` goes through, as a range and the entry for each of its numbers."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from gradcli.graph.nodes import Node, evaluate
from gradcli.read.operations import Operations
from gradcli.read.python import operators, subscripts
from gradcli.read.python.iteration import Enumerated, Range, Reversed, Zipped
from gradcli.read.python.memory import Cell, Heap, new_cell


@dataclass
class Counted:
    start: Node
    stop: Node
    step: int
    entry: Callable[[Node], Any]

    @property
    def rounds(self) -> int:
        return len(range(int(evaluate(self.start)), int(evaluate(self.stop)), self.step))

    def count(self, ops: Operations) -> Node:
        if abs(self.step) == 1:
            return self.position(ops, self.stop)
        return self.position(ops, plus(ops, self.stop, self.step - (1 if self.step > 0 else -1)))

    def position(self, ops: Operations, number: Node) -> Node:
        """Which round has this number, from 0."""
        ends = (number, self.start) if self.step > 0 else (self.start, number)
        distance = ends[0] if ends[1].is_literal(0) else ops.whole(ops.apply("subtract", *ends))
        if abs(self.step) == 1:
            return distance
        return ops.whole(ops.apply("floor_divide", distance, abs(self.step)))

    def entry_at(self, ops: Operations, position: Node) -> Any:
        number = position if self.step == 1 else ops.apply("multiply", self.step, position)
        if not self.start.is_literal(0):
            number = ops.apply("add", self.start, number)
        return self.entry(ops.whole(number))


def plus(ops: Operations, number: Node, offset: int) -> Node:
    if number.fixed:
        return ops.node(int(evaluate(number)) + offset)
    if not offset:
        return number
    return ops.whole(ops.apply("add" if offset > 0 else "subtract", number, abs(offset)))


def counted(heap: Heap, source: Any) -> Counted | None:
    """None for a list or a dict, whose entries are not alike."""
    ops = heap.ops
    zero = ops.node(0)
    match source:
        case Range(start, stop, step):
            whole = partial(new_cell, is_whole=True)
            by = ops.held_whole(step)
            return Counted(ops.whole(start), ops.whole(stop), by, whole) if by else None
        case Cell() if heap.read(source).shape:
            rows = ops.apply("size", source.node, axis=0)
            return Counted(zero, rows, 1, lambda at: subscripts.pick(heap, source, at))
        case Reversed(part) if inner := counted(heap, part):
            if inner.step == 1:
                last, before = plus(ops, inner.stop, -1), plus(ops, inner.start, -1)
                return Counted(last, before, -1, inner.entry)
            last = plus(ops, inner.count(ops), -1)
            return Counted(last, ops.node(-1), -1, partial(inner.entry_at, ops))
        case Enumerated(part, first) if inner := counted(heap, part):

            def pair(at: Node) -> tuple[Any, Any]:
                number = new_cell(at, is_whole=True)
                if first != 0:
                    number = operators.binary(heap, ast.Add(), number, first)
                return number, inner.entry_at(ops, at)

            return Counted(zero, inner.count(ops), 1, pair)
        case Zipped(parts, False) if parts:
            columns = [column for part in parts if (column := counted(heap, part))]
            if len(columns) == len(parts):
                counts = dict.fromkeys(column.count(ops) for column in columns)
                shortest = ops.whole(reduce(partial(ops.apply, "minimum"), counts))
                return Counted(
                    zero, shortest, 1, lambda at: tuple(each.entry_at(ops, at) for each in columns)
                )
    return None
