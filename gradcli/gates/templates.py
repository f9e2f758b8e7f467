"""Turns a gate's template into Python for `math` or for NumPy."""

import ast
import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from gradcli.gates import GATES, helpers

Library = Literal["math", "np"]


def _helpers(library: Library, defined: bool) -> dict[str, str]:
    """By name: the helpers' source if `defined`, or else the dotted names that stand for them."""
    known = [*helpers.SHARED, *(helper for gate in GATES.values() for helper in gate.helpers)]
    texts = {helper.name: getattr(helper, library) for helper in known}
    return {name: text for name, text in texts.items() if text and ("def " in text) == defined}


HELPERS = {library: _helpers(library, defined=True) for library in get_args(Library)}
_DOTTED = {library: _helpers(library, defined=False) for library in get_args(Library)}

_PLACEHOLDER = re.compile(r"[abc]|a\d+")
_BUILTINS = {"maximum": "max", "minimum": "min", "abs": "abs"}
_AS_THEY_ARE = ("len", "int", "float", "range")


class Binding(IntEnum):
    """How tightly an expression holds together, as in Python's grammar."""

    CHOICE, NOT, COMPARISON, OR, AND, SUM, PRODUCT, SIGN, POWER, ATOM = range(10)


_BINDINGS: dict[type, Binding] = {
    ast.IfExp: Binding.CHOICE,
    ast.Not: Binding.NOT,
    ast.Compare: Binding.COMPARISON,
    ast.BitOr: Binding.OR,
    ast.BitAnd: Binding.AND,
    **dict.fromkeys((ast.Add, ast.Sub), Binding.SUM),
    **dict.fromkeys((ast.Mult, ast.Div, ast.MatMult, ast.FloorDiv, ast.Mod), Binding.PRODUCT),
    **dict.fromkeys((ast.USub, ast.Invert), Binding.SIGN),
    ast.Pow: Binding.POWER,
}


class Code(NamedTuple):
    text: str  # a format string
    holes: tuple[tuple[int, int], ...]  # each one's operand, and the binding that needs no brackets
    binding: Binding
    needs: frozenset[str]  # the modules, helpers and builtins that it names
    is_statement: bool


def numpy_name(name: str) -> str:
    """What NumPy calls a function of `math`."""
    return "power" if name == "pow" else re.sub("^a(?=sin|cos|tan)", "arc", name)


def _binding(tree: ast.AST) -> Binding:
    return _BINDINGS.get(type(getattr(tree, "op", tree)), Binding.ATOM)


def _least_binding(tree: ast.AST, parent: ast.AST) -> int:
    own = _binding(parent)
    match parent:
        case ast.BinOp(left, op, _):
            return own + ((tree is left) == isinstance(op, ast.Pow))
        case ast.IfExp():
            return own + (tree is not parent.orelse)
        case ast.Compare():
            return own + 1
        case ast.UnaryOp():
            return own
        case ast.Attribute(value=owner) | ast.Subscript(value=owner) if owner is tree:
            return own
    return Binding.CHOICE


class _ForLibrary(ast.NodeTransformer):
    def __init__(self, library: Library) -> None:
        self.library = library
        self.needs: set[str] = set()

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not _PLACEHOLDER.fullmatch(node.id):
            node.id = self._spelt(node.id)
            self.needs.add(node.id.partition(".")[0])
        return node

    def _spelt(self, name: str) -> str:
        if name in HELPERS[self.library] or name in helpers.IMPORTS or name in _AS_THEY_ARE:
            return name
        if name in _DOTTED[self.library]:
            return _DOTTED[self.library][name]
        if self.library == "math":
            return _BUILTINS.get(name, f"math.{name.replace('power', 'pow')}")
        return f"np.{numpy_name(name)}"

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match getattr(node.func, "id", ""), self.library:
            case "power", "np":
                return self.generic_visit(ast.BinOp(node.args[0], ast.Pow(), node.args[1]))
            case "where", "math":
                return self.generic_visit(ast.IfExp(*node.args))
            case "logical_not", "math":
                return self.generic_visit(ast.UnaryOp(ast.Not(), node.args[0]))
        return self.generic_visit(node)


@lru_cache(maxsize=4096)
def code_of(template: str, library: Library) -> Code:
    writer = _ForLibrary(library)
    statement = writer.visit(ast.parse(template)).body[0]
    holes: list[tuple[int, int]] = []
    for parent in ast.walk(statement):
        for tree in ast.iter_child_nodes(parent):
            if isinstance(tree, ast.Name) and _PLACEHOLDER.fullmatch(tree.id):
                position = int(tree.id[1:] or "abc".index(tree.id))
                holes.append((position, _least_binding(tree, parent)))
                tree.id = f"{{{len(holes) - 1}}}"
    text = ast.unparse(statement).replace(" ** ", "**").replace("'", '"')
    is_statement = not isinstance(statement, ast.Expr) or template.startswith("np.add.at(")
    return Code(
        text, tuple(holes), _binding(statement.value), frozenset(writer.needs), is_statement
    )


@cache
def _named_in(source: str) -> set[str]:
    return {tree.id for tree in ast.walk(ast.parse(source)) if isinstance(tree, ast.Name)}


def with_their_needs(names: Iterable[str], library: Library) -> set[str]:
    """The names, and the helpers, modules and builtins that the helpers among them use."""
    found, pending = set[str](), list(names)
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            used = _named_in(HELPERS[library].get(name, ""))
            pending += [
                each for each in used if each in HELPERS[library] or each in helpers.IMPORTS
            ]
    return found


def preamble(needs: set[str], library: Library) -> tuple[list[str], list[str]]:
    """The imports and the helpers' source for code that names `needs`."""
    imports = [line for name, line in helpers.IMPORTS.items() if name in needs]
    return imports, [source for name, source in HELPERS[library].items() if name in needs]


@lru_cache(maxsize=4096)
def _function(template: str, count: int) -> Any:
    code = code_of(template, "np")
    parameters = ", ".join(f"x{position}" for position in range(count))
    text = code.text.format(*(f"x{position}" for position, _ in code.holes))
    body = f"x0 = x0.copy(); {text}; return x0" if code.is_statement else f"return {text}"
    imports, sources = preamble(with_their_needs(code.needs, "np"), "np")
    namespace: dict[str, Any] = {}
    exec("\n".join([*imports, *sources, f"def gate({parameters}): {body}"]), namespace)
    return namespace["gate"]


def compute(template: str, operands: Sequence[Any]) -> Any:
    """The float64 value of a forward template. Only the gate's own text runs, never a user's."""
    with np.errstate(all="ignore"):
        return _function(template, len(operands))(*operands)
