"""Operators from mathematics whose meaning depends on shapes: `^`, and products with no `*`."""

import ast
from typing import Any, Protocol

from gradcli.graph.nodes import Node, sketch
from gradcli.read.formulas import signatures
from gradcli.read.formulas.syntax import NOTATION, ROW_CARET
from gradcli.read.formulas.tokens import RUN_TOGETHER, SIDE_BY_SIDE
from gradcli.read.operations import Operations

OPERATORS = frozenset((*NOTATION.values(), ROW_CARET))


class Walker(Protocol):
    """What notation needs of the walker."""

    def value(self, tree: ast.expr) -> Any: ...
    def at(self, tree: ast.AST) -> Operations: ...
    def is_defined(self, name: str) -> bool: ...
    def binary(self, tree: ast.AST, op: ast.AST, left: Any, right: Any) -> Any: ...


def operate(walker: Walker, tree: ast.BinOp) -> Any:
    """The value of a tree whose operator is one of OPERATORS."""
    left = _operand(walker, tree, tree.left)
    if isinstance(tree.op, ast.Pow):
        return _caret(walker, tree, left)
    return _product(walker, tree, left, _operand(walker, tree, tree.right))


def _operand(walker: Walker, tree: ast.BinOp, side: ast.expr) -> Node:
    value = walker.value(side)
    return walker.at(tree).node(value)


def _text(node: Node) -> str:
    text = sketch(node)
    return f"({text})" if " " in text else text


def _caret(walker: Walker, tree: ast.BinOp, base: Node) -> Any:
    if base.shape and _mentions_free_t(walker, tree.right):
        return _transposed(walker, tree, base)
    exponent = _operand(walker, tree, tree.right)
    ops, name = walker.at(tree), _text(base)
    is_square = len(base.shape) == 2 and base.shape[0] == base.shape[1] > 1
    if len(base.shape) >= 2 and exponent.is_literal(-1):
        if len(base.shape) == 2 and base.shape[0] == base.shape[1]:
            return signatures.call(ops, "inv", [base], {})
        raise ops.error(
            f"^-1 inverts a square matrix, and {name} has shape {base.shape}; "
            f"for each entry's reciprocal, write {name}**-1"
        )
    if is_square and not exponent.shape:
        product = f"{name} @ {name}" if exponent.is_literal(2) else "the product out with @"
        raise ops.error(
            f"^ on a square matrix could be read two ways: write {name}**{_text(exponent)} for "
            f"the power of each entry, or {product} for the matrix power"
        )
    return walker.binary(tree, ast.Pow(), base, exponent)


def _mentions_free_t(walker: Walker, exponent: ast.expr) -> bool:
    """Whether the exponent starts with a T that has no value, as in ^T, ^-T and ^T(x)."""
    match exponent:
        case ast.Name(id="T"):
            if not walker.is_defined("T"):
                return True
            value = walker.value(exponent)
            return isinstance(value, Node) and value in walker.at(exponent).undrawn
        case ast.UnaryOp(ast.USub(), first) | ast.BinOp(first, ast.Pow()):
            return _mentions_free_t(walker, first)
        case ast.Call(ast.Name(id="T")):
            return True
    return False


def _transposed(walker: Walker, tree: ast.BinOp, base: Node) -> Any:
    ops, name = walker.at(tree), _text(base)
    if walker.is_defined("T"):
        raise ops.error(f"T is also an input: write {name}.T to transpose, or {name}**T")
    if len(base.shape) > 2:
        raise ops.error(f"^T transposes a matrix, and {name} has more axes: write {name}.mT")
    if len(base.shape) == 1 and tree.op is not ROW_CARET:
        raise ops.error(
            f"the vector {name} is neither a row nor a column: write {name}^T @ y for the dot "
            f"product, outer(y, {name}) for the outer product, or {name}**T for a power"
        )
    match tree.right:
        case ast.Name():
            return signatures.call(ops, "transpose", [base], {})
        case ast.UnaryOp(operand=ast.Name()):
            return signatures.call(ops, "transpose", [signatures.call(ops, "inv", [base], {})], {})
    raise ops.error(f"for a transpose, write ({name}^T), and then @ for a matrix product")


def _product(walker: Walker, tree: ast.BinOp, left: Node, right: Node) -> Any:
    if not (left.shape and right.shape):
        return walker.binary(tree, ast.Mult(), left, right)
    axes = max(len(left.shape), len(right.shape))
    if axes == 1 and tree.op is NOTATION[SIDE_BY_SIDE]:
        return walker.binary(tree, ast.Mult(), left, right)
    if axes == 2 and tree.op is NOTATION[RUN_TOGETHER] and _is_one_term(tree.left):
        return walker.binary(tree, ast.MatMult(), left, right)
    a, b = _text(left), _text(right)
    kind = "dot" if axes == 1 else "matrix"
    raise walker.at(tree).error(
        f"this product of arrays could be read two ways: write {a} @ {b} for the {kind} product, "
        f"or {a} * {b} to multiply entry by entry"
    )


def _is_one_term(tree: ast.expr) -> bool:
    """False for the `B*A` of `B*Ax^2`, which is not what stands before the `x`."""
    if isinstance(tree, ast.BinOp):
        return tree.op is NOTATION[RUN_TOGETHER] and _is_one_term(tree.left)
    return True
