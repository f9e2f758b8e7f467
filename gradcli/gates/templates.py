"""Turns a gate's template into Python for `math`, NumPy, PyTorch or JAX."""

import ast
import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from gradcli.gates import GATES, helpers
from gradcli.gates.frameworks import DIALECTS
from gradcli.gates.frameworks.common import PORTABLE_HELPERS
from gradcli.gates.frameworks.dialect import Respeller

Library = Literal["math", "np", "torch", "jax"]


def _helpers(library: Library, defined: bool) -> dict[str, str]:
    """By name: the helpers' source if `defined`, or else the dotted names that stand for them."""
    known = [*helpers.SHARED, *(helper for gate in GATES.values() for helper in gate.helpers)]
    texts = {helper.name: getattr(helper, library) for helper in known}
    return {name: text for name, text in texts.items() if text and ("def " in text) == defined}


_HELPERS = {"math": _helpers("math", defined=True), "np": _helpers("np", defined=True)}
_DOTTED = {"math": _helpers("math", defined=False), "np": _helpers("np", defined=False)}
# A framework's helpers are NumPy's, translated when they are needed, unless it has its own.
_HELPERS |= {
    name: {**_HELPERS["np"], **PORTABLE_HELPERS, **dialect.helpers}
    for name, dialect in DIALECTS.items()
}

_PLACEHOLDER = re.compile(r"[abc]|a\d+")
_BUILTINS = {"maximum": "max", "minimum": "min", "abs": "abs"}
_AS_THEY_ARE = ("len", "int", "float", "range", "dtype", "device")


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
        self.library = "np" if library in DIALECTS else library
        self._helpers = _HELPERS[library]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not _PLACEHOLDER.fullmatch(node.id):
            node.id = self._spelt(node.id)
        return node

    def _spelt(self, name: str) -> str:
        if name in _DOTTED[self.library]:
            return _DOTTED[self.library][name]
        if name in self._helpers or name in helpers.IMPORTS or name in _AS_THEY_ARE:
            return name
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
    module = _ForLibrary(library).visit(ast.parse(template))
    if library in DIALECTS:
        module = Respeller(DIALECTS[library]).visit(ast.parse(ast.unparse(module)))
    statement = module.body[0]
    needs: set[str] = set()
    holes: list[tuple[int, int]] = []
    for parent in ast.walk(statement):
        for tree in ast.iter_child_nodes(parent):
            if isinstance(tree, ast.Name) and _PLACEHOLDER.fullmatch(tree.id):
                position = int(tree.id[1:] or "abc".index(tree.id))
                holes.append((position, _least_binding(tree, parent)))
                tree.id = f"{{{len(holes) - 1}}}"
            elif isinstance(tree, ast.Name):
                needs.add(tree.id.partition(".")[0])
    text = ast.unparse(statement).replace(" ** ", "**").replace("'", '"')
    is_statement = not isinstance(statement, ast.Expr) or template.startswith("np.add.at(")
    return Code(text, tuple(holes), _binding(statement.value), frozenset(needs), is_statement)


@cache
def _source(name: str, library: Library) -> str:
    """Of a helper; nothing for any other name."""
    source, dialect = _HELPERS[library].get(name, ""), DIALECTS.get(library)
    if not dialect or name in dialect.helpers:
        return source
    module = Respeller(dialect).visit(ast.parse(source))
    if (translated := ast.unparse(module)) == ast.unparse(ast.parse(source)):
        return source
    function = module.body[0]
    first = function.args.args[0].arg
    for word in (word for word in dialect.context if word in _named_in(translated)):
        setting = ast.parse(f"{word} = {first}.{word}").body[0]
        function.body.insert(bool(ast.get_docstring(function)), setting)
    return ast.unparse(module)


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
            used = _named_in(_source(name, library))
            pending += [
                each for each in used if each in _HELPERS[library] or each in helpers.IMPORTS
            ]
    return found


def preamble(needs: set[str], library: Library) -> tuple[list[str], list[str]]:
    """The imports and the helpers' source for code that names `needs`."""
    imports = [line for name, line in helpers.IMPORTS.items() if name in needs]
    return imports, [_source(name, library) for name in _HELPERS[library] if name in needs]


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
