"""Operators from mathematics whose meaning depends on shapes: `^`, and products with no `*`."""

import ast
from typing import Any, Protocol

from gradcli.graph.nodes import Node
from gradcli.read.formulas import products, signatures
from gradcli.read.formulas.products import Multiplicand
from gradcli.read.formulas.requirements import IDENTITY, RULES, operand_text
from gradcli.read.formulas.syntax import CARET, NOTATION, ROW_CARET, is_bracketed, place_of
from gradcli.read.formulas.tokens import OUTER, PRODUCTS, RUN_TOGETHER
from gradcli.read.operations import Operations

OPERATORS = frozenset((*NOTATION.values(), ROW_CARET))
_SIGNS: dict[ast.operator, str] = {NOTATION[sign]: sign for sign in PRODUCTS}


class Walker(Protocol):
    """What notation needs of the walker."""

    def value(self, tree: ast.expr) -> Any: ...
    def at(self, tree: ast.AST) -> Operations: ...
    def is_defined(self, name: str) -> bool: ...
    def binary(self, tree: ast.AST, op: ast.AST, left: Any, right: Any) -> Any: ...


def operate(walker: Walker, tree: ast.BinOp) -> Any:
    """The value of a tree whose operator is one of OPERATORS."""
    if tree.op in _SIGNS:
        return _product(walker, tree).node
    left = _operand(walker, tree, tree.left)
    if isinstance(tree.op, ast.Pow):
        return _caret(walker, tree, left)
    rule, *lists = walker.value(tree.right)
    RULES[rule](walker.at(tree), left, *lists)
    return left


def _operand(walker: Walker, tree: ast.BinOp, side: ast.expr) -> Node:
    value = walker.value(side)
    return walker.at(tree).node(value)


def _caret(walker: Walker, tree: ast.BinOp, base: Node) -> Any:
    if base.shape and _mentions_free_t(walker, tree.right):
        return _transposed(walker, tree, base)
    exponent = _operand(walker, tree, tree.right)
    ops, name = walker.at(tree), operand_text(base)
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
            "^ on a square matrix could be read two ways: "
            f"write {name}**{operand_text(exponent)} for "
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
    ops, name = walker.at(tree), operand_text(base)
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


def _factor(walker: Walker, parent: ast.BinOp, tree: ast.expr) -> Multiplicand:
    """A side of a product. A transposed vector is a row, and stays one when it is scaled."""
    match tree:
        case ast.BinOp(op=ast.Mult() as op) if op in _SIGNS:
            return _product(walker, tree)
        case ast.UnaryOp(ast.USub(), ast.BinOp() | ast.Attribute() as operand):
            inner = _factor(walker, parent, operand)
            return inner._replace(node=walker.at(tree).apply("negative", inner.node))
        case ast.BinOp(left, ast.Pow() as op, ast.Name(id="T") as power) if op is CARET:
            base = _operand(walker, tree, left)
            if len(base.shape) == 1 and not walker.is_defined("T"):
                return Multiplicand(base, is_row=True)
            is_printed = parent.op is NOTATION[RUN_TOGETHER] and tree is parent.left
            if is_printed and not base.shape and _mentions_free_t(walker, power):
                raise walker.at(tree).error(
                    f"{operand_text(base)} is a scalar: for a transpose give it a shape with "
                    f"--shape; for a power write {operand_text(base)}**T"
                )
            return Multiplicand(_caret(walker, tree, base))
        case ast.BinOp(left, ast.Mult() as op, right) if op not in OPERATORS:
            a, b = _factor(walker, tree, left), _factor(walker, tree, right)
            is_loose = bool(a.node.shape and b.node.shape) or a.is_loose
            is_row = (a.is_row and not b.node.shape) or (b.is_row and not a.node.shape)
            return Multiplicand(walker.binary(tree, op, a.node, b.node), is_row, is_loose)
    node = _operand(walker, parent, tree)
    return Multiplicand(
        node, len(node.shape) == 1 and isinstance(tree, ast.Attribute) and tree.attr == "T"
    )


def _product(walker: Walker, tree: ast.BinOp) -> Multiplicand:
    left, right = _factor(walker, tree, tree.left), _factor(walker, tree, tree.right)
    if is_bracketed(tree.left):
        left = left._replace(is_loose=False)
    ops, a, b = walker.at(tree), left.node, right.node
    sign = products.sign_between(_SIGNS[tree.op], left, right, tree)
    if _SIGNS[tree.op] == RUN_TOGETHER and b.name == "I" and b in ops.undrawn and not b.shape:
        raise ops.error(IDENTITY)
    if not sign:
        raise ops.error(products.refusal(operand_text(a), operand_text(b), left, right))
    ops.signs[place_of(tree)] = sign
    if sign == OUTER:
        return Multiplicand(signatures.call(ops, "outer", [a, b], {}))
    node = walker.binary(tree, ast.MatMult() if sign == "@" else ast.Mult(), a, b)
    is_row = left.is_row or (right.is_row and not a.shape)
    is_loose = left.is_loose or (sign == "*" and bool(a.shape and b.shape))
    return Multiplicand(node, is_row and len(node.shape) == 1, is_loose)
