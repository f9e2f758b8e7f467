"""The record of a framework's spellings, and the pass that applies it to NumPy code."""

import ast
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from gradcli.gates.record import Use

_NUMBERS = ("np.pi", "np.e", "np.inf", "np.nan")
_MODULES = ("np", "special", "linalg")


class Inexpressible(Exception):
    """What a framework lacks. It completes "PyTorch has no ..."."""


@dataclass(frozen=True)
class Dialect:
    title: str
    # The variables that say what kind of array to make, named as an array's attributes.
    context: tuple[str, ...]
    # Templates that make an array of floats from a number or from another array, an array of
    # a number's own type, and a copy.
    from_number: str
    from_array: str
    as_array: str
    copy: str
    # By NumPy's name. Keywords after the new name are added to a call that lacks them.
    functions: Mapping[str, str]
    methods: Mapping[str, str]
    keywords: Mapping[str, str]
    makers: Collection[str]  # the functions that must be told the context
    helpers: Mapping[str, str]  # in the framework's own code
    # By gate: a template in place of the gate's own, or None where that one serves.
    forms: Mapping[str, Callable[[Use], str | None]]
    # Whether entries can be assigned to, and sizes can come from the entries of an array.
    is_eager: bool


def by_name(*sources: str) -> dict[str, str]:
    """Functions and classes, from texts that define several each."""
    parts = (part.strip("\n") for source in sources for part in source.split("\n\n\n"))
    return {getattr(ast.parse(part).body[0], "name", ""): part for part in parts}


def same_names(names: str, old: str, new: str) -> dict[str, str]:
    return {f"{old}.{name}": f"{new}.{name}" for name in names.split()}


def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


class Respeller(ast.NodeTransformer):
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        name = ast.unparse(node)
        if name in _NUMBERS:
            return _parsed(f"math.{node.attr}")
        if name == "np.float64":
            return _parsed("dtype")
        if _is_of_numpy(node):
            return _parsed(self._function(name))
        return self.generic_visit(node)

    def _function(self, name: str) -> str:
        if name not in self._dialect.functions:
            raise Inexpressible(f"counterpart of {name}")
        return self._dialect.functions[name]

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if ast.unparse(node.value) == "np.s_":
            parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            return ast.Tuple([self.visit(_as_object(part)) for part in parts])
        if isinstance(node.slice, ast.Tuple) and not node.slice.elts:
            return self.generic_visit(node).value  # type: ignore[attr-defined,no-any-return]
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name, dialect = ast.unparse(node.func), self._dialect
        if name.startswith(("np.random.", "np.tril_indices", "np.triu_indices")):
            return node  # they depend on sizes alone, and their gates convert the result
        node.args = [self.visit(each) for each in node.args]
        node.keywords = [self.visit(each) for each in node.keywords]
        if _is_of_numpy(node.func):
            new, *added = self._function(name).split()
            node.func = _parsed(new)
            added += [f"{x}={x}" for x in dialect.context if name in dialect.makers]
            return self._with_keywords(node, added) if "." in new else node
        if isinstance(node.func, ast.Attribute):
            node.func.value = self.visit(node.func.value)
            node.func.attr, *added = dialect.methods.get(node.func.attr, node.func.attr).split()
            return self._with_keywords(node, added)
        return node

    def _with_keywords(self, call: ast.Call, added: list[str]) -> ast.Call:
        if any(each.arg == "keepdims" for each in call.keywords) and self._dialect.keywords:
            added = [*added, f"{self._dialect.keywords['axis']}=None"]
        for each in call.keywords:
            each.arg = self._dialect.keywords.get(each.arg or "", each.arg)
        for key, value in (each.split("=") for each in added):
            if all(each.arg != key for each in call.keywords):
                call.keywords.append(ast.keyword(key, _parsed(value)))
        return call

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        return self._updated(node, node.targets[0], "set")

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        return self._updated(node, node.target, "add") if isinstance(node.op, ast.Add) else node

    def _updated(self, node: ast.Assign | ast.AugAssign, target: ast.expr, method: str) -> ast.AST:
        if self._dialect.is_eager or not isinstance(target, ast.Subscript):
            return node
        array, index, value = map(ast.unparse, (target.value, target, node.value))
        return ast.parse(f"{array} = {array}.at{index[len(array) :]}.{method}({value})").body[0]


def _is_of_numpy(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute) and isinstance(node.value, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in _MODULES


def _as_object(part: ast.expr) -> ast.expr:
    if not isinstance(part, ast.Slice):
        return part
    bounds = [bound or ast.Constant(None) for bound in (part.lower, part.upper, part.step)]
    return ast.Call(ast.Name("slice"), bounds if part.step else bounds[:2], [])
