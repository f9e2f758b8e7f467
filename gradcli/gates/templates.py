"""Turns a gate's template into Python for `math` or for NumPy, tidied as a person would."""

import ast
import math
import operator
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from gradcli.gates import helpers
from gradcli.gates.record import placeholder

Library = Literal["math", "np"]
HELPERS = {"math": helpers.MATH, "np": helpers.NUMPY}

_PLACEHOLDER = re.compile(r"[abcd]|out|grad|a\d+")
_BUILTINS = {"maximum": "max", "minimum": "min", "abs": "abs"}
_VIEWS = frozenset(("reshape", "transpose", "swapaxes", "squeeze", "expand_dims", "diag"))
_VIEWS |= {"unbroadcast"}
_EXACT: dict[type, Callable[[Any, Any], Any]] = {ast.Add: operator.add, ast.Sub: operator.sub}


class Pattern(NamedTuple):
    text: str  # a format string over the placeholders
    placeholders: frozenset[str]
    is_view: bool  # its value may share memory with an array that it mentions


def numpy_name(name: str) -> str:
    """What NumPy calls a function of `math`."""
    return "power" if name == "pow" else re.sub("^a(?=sin|cos|tan)", "arc", name)


def _number(node: ast.expr) -> float | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        inner = _number(node.operand)
        return None if inner is None else -inner
    value = node.value if isinstance(node, ast.Constant) else None
    return value if isinstance(value, int | float) else None


def _literal(value: float) -> ast.expr:
    return ast.UnaryOp(ast.USub(), ast.Constant(-value)) if value < 0 else ast.Constant(value)


def _unsigned(node: ast.expr) -> ast.expr | None:
    """The expression without its leading minus, if it has one."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return node.operand
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        left = _unsigned(node.left)
        return left and ast.BinOp(left, node.op, node.right)
    return None


def _negated(node: ast.expr) -> ast.expr:
    if unsigned := _unsigned(node):
        return unsigned
    match node:
        case ast.BinOp(left, ast.Mult() | ast.Div(), right) if not isinstance(left, ast.Compare):
            return ast.BinOp(_negated(left), node.op, right)
    return ast.UnaryOp(ast.USub(), node)


class _Writer(ast.NodeTransformer):
    def __init__(self, library: Library, fixed: dict[str, str], tidy: bool) -> None:
        self.library, self.fixed, self.tidy = library, fixed, tidy

    def visit_Name(self, node: ast.Name) -> ast.expr:
        name = node.id
        if name in self.fixed:
            return ast.parse(self.fixed[name], mode="eval").body
        if _PLACEHOLDER.fullmatch(name):
            return ast.Name(f"{{{name}}}")
        if name in HELPERS[self.library] or name in ("np", "len"):
            return node
        if self.library == "math":
            return ast.Name(_BUILTINS.get(name, f"math.{name}"))
        return ast.Name(f"np.{numpy_name(name)}")

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        self.generic_visit(node)
        if ast.unparse(node.func) == "np.full":
            return self._filled(node)
        if name == "power":
            return self._power(*node.args)
        if name == "where" and None not in (numbers := list(map(_number, node.args[1:]))):
            node.args[1:] = [_literal(float(number or 0)) for number in numbers]
        if name == "where" and self.library == "math":
            return ast.IfExp(*node.args)
        if name == "logical_not" and self.library == "math":
            return ast.UnaryOp(ast.Not(), node.args[0])
        return node

    def _filled(self, node: ast.Call) -> ast.expr:
        number = _number(node.args[1])
        if number == 1:
            return ast.Call(ast.Name("np.ones"), node.args[:1], [])
        if number is not None:
            node.args[1] = _literal(float(number))
        elif not any(isinstance(part, ast.Div) for part in ast.walk(node.args[1])):
            node.keywords = [ast.keyword("dtype", ast.Name("np.float64"))]
        return node

    def _power(self, base: ast.expr, exponent: ast.expr) -> ast.expr:
        number = _number(exponent)
        if self.tidy and number == 1:
            return base
        if self.library == "np" or isinstance(number, int):
            return ast.BinOp(base, ast.Pow(), exponent)
        # `**` would answer a negative base with a complex number.
        return ast.Call(ast.Name("math.pow"), [base, exponent], [])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _negated(node.operand) if isinstance(node.op, ast.USub) else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not self.tidy:
            return node
        if isinstance(node.op, ast.Mult):
            return self._product(node.left, node.right)
        left, right, fold = _number(node.left), _number(node.right), _EXACT.get(type(node.op))
        if fold is None or left is None or right is None:
            return node
        is_exact = fold(Fraction(left), Fraction(right)) == fold(left, right)
        return _literal(fold(left, right)) if is_exact else node

    def _product(self, left: ast.expr, right: ast.expr) -> ast.expr:
        if _number(left) == 0:
            return ast.Constant(0.0)
        if isinstance(left, ast.Compare):  # the product is what makes a number of it
            return ast.BinOp(left, ast.Mult(), ast.Constant(1.0) if _number(right) == 1 else right)
        if unsigned := _unsigned(right):
            return self._product(_negated(left), unsigned)
        if _number(left) == 1 or _number(right) == 1:
            return right if _number(left) == 1 else left
        match right:
            case ast.BinOp(ast.Constant(1), ast.Div(), divisor):
                return ast.BinOp(left, ast.Div(), divisor)
        return ast.BinOp(left, ast.Mult(), right)


@lru_cache(maxsize=4096)
def pattern(
    template: str, library: Library, fixed: tuple[tuple[str, str], ...] = (), tidy: bool = False
) -> Pattern:
    """`fixed` gives the code for placeholders that are more than a name."""
    writer = _Writer(library, dict(fixed), tidy)
    statement = writer.visit(ast.parse(template)).body[0]
    text = ast.unparse(statement).replace(" ** ", "**").replace("'", '"')
    return Pattern(text, frozenset(re.findall(r"{(\w+)}", text)), _is_view(statement.value))


def _is_view(node: ast.expr) -> bool:
    if isinstance(node, ast.Attribute | ast.Subscript):
        return _is_view(node.value)
    if isinstance(node, ast.IfExp):
        return _is_view(node.body) or _is_view(node.orelse)
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.Name)
    owner, _, name = ast.unparse(node.func).rpartition(".")
    if name == "einsum":
        return len(node.args) == 2
    return name in _VIEWS and _is_view(node.func if owner not in ("", "np") else node.args[0])


@cache
def _numpy_namespace() -> dict[str, Any]:
    namespace = {"np": np, "math": math}
    exec("\n".join(helpers.NUMPY.values()), namespace)
    return namespace


def compute(template: str, operands: Sequence[Any]) -> Any:
    """The float64 value of a forward template. Only the gate's own text runs, never a user's."""
    values = {placeholder(position): value for position, value in enumerate(operands)}
    code = pattern(template, "np").text.replace("{", "").replace("}", "")
    with np.errstate(all="ignore"):
        return eval(code, _numpy_namespace(), values)
