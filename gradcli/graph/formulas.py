"""Formulas in gates, as records and patterns write them, compiled to functions that add nodes.

A formula is a Python expression. A call names a gate, and its keywords are the gate's options.
Operators, `.T`, subscripts, `.shape` and `.size` mean what they mean in NumPy.
"""

import ast
import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

from gradcli.gates import GATES

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.MatMult: "matmul",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_CONSTANTS = {"pi": (math.pi, "pi"), "inf": (math.inf, "")}


class Maker(NamedTuple):
    """What a formula makes its nodes with."""

    add: Callable[..., Any]
    constant: Callable[..., Any]
    size: Callable[[Any, int | None], Any]  # of one axis, or for None of them all


class Call(NamedTuple):
    gate: str
    operands: list[ast.expr]
    options: dict[str, ast.expr]


Compiled = Callable[[Mapping[str, Any], Maker], Any]


def as_call(tree: ast.expr) -> Call | None:
    """The gate at the top of a formula, with the options that it leaves out filled in."""
    match tree:
        case ast.UnaryOp(ast.USub(), operand):
            return Call("negative", [operand], {})
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return Call(OPERATORS[type(op)], [left, right], {})
        case ast.Attribute(owner, "T"):
            return Call("transpose", [owner], {"axes": ast.Constant(None)})
        case ast.Subscript(owner, key):
            index = key if isinstance(key, ast.Tuple) else ast.Tuple([key])
            return Call("index", [owner], {"index": index})
        case ast.Call(ast.Name(id=gate), operands, keywords):
            defaults = {key: ast.Constant(value) for key, value in GATES[gate].defaults.items()}
            return Call(gate, operands, defaults | {str(w.arg): w.value for w in keywords})
    return None


@cache
def compiled(text: str) -> Compiled:
    return _node(ast.parse(text, mode="eval").body)


def _node(tree: ast.expr) -> Compiled:
    match tree:
        case ast.Name(id=name) if name in _CONSTANTS:
            return lambda names, make: make.constant(*_CONSTANTS[name])
        case ast.Name(id=name):
            return lambda names, make: names[name]
        case ast.Constant(value=number):
            return lambda names, make: make.constant(number, as_float=type(number) is float)
        case ast.Attribute(owner, "size"):
            return _size(_node(owner), None)
        case ast.Subscript(ast.Attribute(owner, "shape"), axis):
            return _size(_node(owner), ast.literal_eval(axis))
    call = as_call(tree)
    assert call, ast.unparse(tree)
    gate, operands = call.gate, list(map(_node, call.operands))
    options = {key: _option(option) for key, option in call.options.items()}
    if not options:
        return lambda names, make: make.add(gate, *[each(names, make) for each in operands])
    return lambda names, make: make.add(
        gate,
        *[each(names, make) for each in operands],
        **{key: each(names, make) for key, each in options.items()},
    )


def _size(owner: Compiled, axis: int | None) -> Compiled:
    return lambda names, make: make.size(owner(names, make), axis)


def _option(tree: ast.expr | None) -> Compiled:
    """As `_node`, but numbers stay numbers, and tuples and slices are allowed."""
    match tree:
        case None:
            return lambda names, make: None
        case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
            value = ast.literal_eval(tree)
            return lambda names, make: value
        case ast.Tuple(elements):
            parts = list(map(_option, elements))
            return lambda names, make: tuple(part(names, make) for part in parts)
        case ast.Slice(lower, upper, step):
            bounds = list(map(_option, (lower, upper, step)))
            return lambda names, make: slice(*(bound(names, make) for bound in bounds))
        case ast.Attribute(owner, "shape"):
            array = _node(owner)
            return lambda names, make: _shape(array(names, make), make)
    return _node(tree)


def _shape(array: Any, make: Maker) -> tuple[Any, ...]:
    return tuple(make.size(array, axis) for axis in range(len(array.shape)))
