"""Python's operators on its objects: numbers, arrays, lists and settings such as None."""

import ast
import math
from functools import reduce
from typing import Any

import numpy as np

from gradcli.gates import CONSTANT
from gradcli.graph.formulas import OPERATORS
from gradcli.graph.nodes import Node, evaluate
from gradcli.read.operations import Operations
from gradcli.read.python import strings
from gradcli.read.python.memory import TYPED_AS_LIST, Cell, Heap, new_cell
from gradcli.read.python.settings import as_setting, refuse_unset, required_truth
from gradcli.read.python.values import (
    Builtin,
    Imported,
    Items,
    Table,
    all_whole,
    built,
    cells_in,
    library_of,
    node_of,
)


def on_nodes(ops: Operations, op: ast.AST, left: Node, right: Node) -> Node:
    gate = OPERATORS[type(op)]
    if gate == "power" and left is ops.graph.constant(math.e, "e"):
        return ops.apply("exp", right)
    return ops.apply(gate, left, right)


def _result(node: Node, operands: tuple[Any, ...], keeps_whole: bool = True) -> Cell:
    cells = cells_in(*operands)
    return new_cell(node, library_of(cells), keeps_whole and all_whole(cells))


def binary(heap: Heap, op: ast.AST, left: Any, right: Any) -> Any:
    if isinstance(op, ast.Is | ast.IsNot):
        same = _is_same(heap, left, right)
        return same if isinstance(op, ast.Is) else unary(heap, ast.Not(), same)
    if isinstance(op, ast.In | ast.NotIn):
        return _contains(heap, right, left) is isinstance(op, ast.In)
    is_equality = isinstance(op, ast.Eq | ast.NotEq)
    if is_equality and _is_shape(left) and _is_shape(right):
        same = _same_shape(heap, left, right)
        return same if isinstance(op, ast.Eq) else unary(heap, ast.Not(), same)
    if isinstance(left, str) and isinstance(op, ast.Add | ast.Mod):
        return strings.combined(heap, op, left, right)
    if isinstance(left, Table) and isinstance(right, Table) and isinstance(op, ast.BitOr):
        return Table({**left, **right})
    has_list = _is_list(left) or _is_list(right)
    if has_list and (joined := _on_lists(heap.ops, op, left, right)) is not None:
        return joined
    if is_equality and (_is_setting(left) or _is_setting(right)):
        return _same_setting(heap, left, right) is isinstance(op, ast.Eq)
    a, b = node_of(heap, left), node_of(heap, right)
    if heap.ops.is_python and isinstance(op, ast.Add | ast.Mult):
        a, b = _truth_beside_mask(heap.ops, left, a, b), _truth_beside_mask(heap.ops, right, b, a)
    if isinstance(op, ast.BitAnd | ast.BitOr):
        _refuse_bits(heap.ops, left)
        _refuse_bits(heap.ops, right)
    if isinstance(op, ast.Pow):
        _refuse_whole_power(heap.ops, cells_in(left, right))
    is_fraction = isinstance(op, ast.Pow) and b.gate is CONSTANT and b.value < 0
    keeps_whole = not (is_fraction or isinstance(op, ast.Div))
    return _result(on_nodes(heap.ops, op, a, b), (left, right), keeps_whole)


def _truth_beside_mask(ops: Operations, value: Any, node: Node, other: Node) -> Node:
    """Beside an array of truths, True is one more truth, and not the number 1."""
    is_beside_mask = bool(other.shape) and ops.is_boolean(other)
    return ops.condition(node) if isinstance(value, bool) and is_beside_mask else node


def _refuse_whole_power(ops: Operations, cells: list[Cell]) -> None:
    """PyTorch and JAX round a negative power of whole numbers. The last cell is the exponent."""
    if not all_whole(cells) or library_of(cells) == "numpy":
        return
    exponent = cells[-1].node
    is_known = exponent.fixed or exponent.kind == "integer"
    if not is_known or np.any(evaluate(exponent) < 0):
        raise ops.error("a negative power of whole numbers would be rounded; make the base real")


def _is_setting(value: Any) -> bool:
    return value is None or isinstance(value, str)


def _same_setting(heap: Heap, left: Any, right: Any) -> bool:
    for word, other in ((left, right), (right, left)):
        if isinstance(word, str):
            refuse_unset(heap, other, word)
    return bool(left == right)


def _is_same(heap: Heap, left: Any, right: Any) -> Any:
    """`left is right`"""
    for truth, other in ((left, right), (right, left)):
        if isinstance(truth, bool) and isinstance(other, Cell) and other.node in heap.ops.booleans:
            return not other.node.shape and binary(heap, ast.Eq(), left, right)
    if left is None or right is None or not (isinstance(left, Cell) or isinstance(right, Cell)):
        return left == right if isinstance(left, str | Imported | Builtin) else left is right
    raise heap.ops.error("`is` is for None, True and False; to compare numbers, write ==")


def _contains(heap: Heap, whole: Any, part: Any) -> bool:
    if isinstance(whole, str) and isinstance(part, str):
        return part in whole
    if isinstance(whole, Table):
        return as_setting(heap, part) in whole
    if isinstance(whole, Cell) and len(whole.node.shape) == 1:
        tests = heap.ops.apply("equal", heap.read(whole), node_of(heap, part))
        count = heap.ops.apply("sum", tests, axis=None, keepdims=False)
        return required_truth(heap, new_cell(count), "`in`")
    if not isinstance(whole, tuple | Items):
        raise heap.ops.error("`in` looks into a list, a tuple, a dict or a string")
    heap.ops.count_work(len(whole))
    return any(required_truth(heap, binary(heap, ast.Eq(), part, each), "`in`") for each in whole)


def _is_shape(value: Any) -> bool:
    return type(value) is tuple and all(map(_is_count, value))


def _same_shape(heap: Heap, left: tuple[Cell, ...], right: tuple[Cell, ...]) -> Any:
    if len(left) != len(right) or not left:
        return len(left) == len(right)
    tests = [binary(heap, ast.Eq(), *pair) for pair in zip(left, right, strict=True)]
    return reduce(lambda a, b: logical(heap, ast.And(), a, b), tests)


def _is_list(value: Any) -> bool:
    if isinstance(value, Cell):
        is_typed = value.memory.library == TYPED_AS_LIST and bool(value.node.shape)
        return is_typed or value.is_list
    return isinstance(value, tuple | Items)


def _is_count(value: Any) -> bool:
    return isinstance(value, Cell) and value.is_whole and not value.node.shape


def _on_lists(ops: Operations, op: ast.AST, left: Any, right: Any) -> Any:
    """Lists joined or repeated; None where the operands count as arrays."""
    if isinstance(op, ast.Mult) and _is_list(right):
        left, right = right, left
    if not _is_list(left):
        return None
    repeats = isinstance(op, ast.Mult) and _is_count(right)
    if not repeats and not (_is_list(right) and isinstance(op, ast.Add | ast.cmpop)):
        return None
    if isinstance(op, ast.cmpop):
        raise ops.error("Python compares lists as wholes; for their entries, write np.array([...])")
    if isinstance(left, Cell) or (isinstance(right, Cell) and not repeats):
        raise ops.error(
            "Python would repeat or join this list, but it is an input; "
            "for arithmetic on its entries, set it to np.array([...])"
        )
    kind = Items if isinstance(left, Items) else tuple
    if repeats:
        times = max(ops.held_whole(right.node), 0)
        ops.count_work(len(left) * times)
        return kind([*left] * times)
    if not isinstance(right, kind):
        raise ops.error("Python does not join a list and a tuple")
    ops.count_work(len(right))
    is_built = any(isinstance(part, Items) and part.is_built for part in (left, right))
    return built([*left, *right]) if is_built else kind([*left, *right])


def _refuse_bits(ops: Operations, operand: Any) -> None:
    if isinstance(operand, Cell) and operand.is_whole:
        node = operand.node
        if node.kind != "mask" and node not in ops.flags:
            raise ops.error("on whole numbers, &, | and ~ work bit by bit; compare them first")


def unary(heap: Heap, op: ast.AST, operand: Any) -> Any:
    if isinstance(op, ast.Not) and (truth := known_truth(heap, operand)) is not None:
        return not truth
    ops, node = heap.ops, node_of(heap, operand)
    if isinstance(op, ast.UAdd) and library_of(cells_in(operand)) == "torch":
        return operand  # where NumPy makes a copy
    if isinstance(op, ast.Invert):
        _refuse_bits(ops, operand)
    if isinstance(op, ast.Not | ast.Invert):
        node = ops.apply("logical_not", node)
        if isinstance(op, ast.Not) and not node.shape:
            return new_cell(node)  # Python's own bool, which += does not change in place
    elif isinstance(op, ast.USub):
        is_number = node.gate is CONSTANT and not node.options["symbol"]
        node = ops.node(-node.value) if is_number else ops.apply("negative", node)
    return _result(node, (operand,))


def known_truth(heap: Heap, value: Any) -> bool | None:
    """Whether a value counts as true, or None if that depends on the inputs or on the entry."""
    if not isinstance(value, Cell):
        return bool(value)
    heap.refuse_stacked(value)
    node = heap.read(value)
    return bool(evaluate(node)) if node.fixed and not node.shape else None


def logical(heap: Heap, op: ast.boolop, left: Any, right: Any) -> Cell:
    gate = "logical_and" if isinstance(op, ast.And) else "logical_or"
    return _result(heap.ops.apply(gate, node_of(heap, left), node_of(heap, right)), (left, right))


def either(heap: Heap, op: ast.boolop, left: Any, right: Any) -> Any:
    """`a or b` and `a and b`, which give one of their operands."""
    nodes = node_of(heap, left), node_of(heap, right)
    if all(map(heap.ops.is_boolean, nodes)):
        return logical(heap, op, left, right)
    test = new_cell(
        nodes[0] if nodes[0].kind == "mask" else heap.ops.apply("not_equal", nodes[0], 0)
    )
    branches = (left, right) if isinstance(op, ast.Or) else (right, left)
    return choose(heap, test, *branches)


def choose(heap: Heap, test: Any, first: Any, second: Any) -> Any:
    """`first if test else second`, where the inputs decide."""
    if type(first) is tuple and type(second) is tuple and len(first) == len(second):
        return tuple(choose(heap, test, *pair) for pair in zip(first, second, strict=True))
    condition, a, b = (node_of(heap, value) for value in (test, first, second))
    if not condition.shape and a.shape and b.shape and a.shape != b.shape:
        raise heap.ops.error(f"the branches have different shapes, {a.shape} and {b.shape}")
    chosen = _result(heap.ops.apply("where", condition, a, b), (first, second))
    return chosen if condition.shape else heap.doubtful(chosen, cells_in(first, second))
