"""Walks an expression's tree against an allow-list, adding a stage for each operation."""

import ast
import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import reduce
from typing import Any

from gradcli.errors import GradError
from gradcli.gates import CONSTANT, SPELLINGS
from gradcli.language import calls, notation
from gradcli.language.expressions import CHAIN, SO_FAR, place_of
from gradcli.language.forms import FORMS
from gradcli.language.graph import OPERATORS, Node
from gradcli.language.operations import Operations

MODULES = frozenset(("np", "numpy", "math", "jnp", "sp", "sympy", "scipy"))
CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e}
_SUBMODULES = frozenset(("linalg", "random", "special"))
_NUMPY_REDUCES = {"max": "amax", "min": "amin"}


class Walker(ABC):
    def __init__(self, ops: Operations) -> None:
        self.ops = ops
        self._so_far: list[Any] = []

    @abstractmethod
    def lookup(self, name: str) -> Any:
        """The value of a variable."""

    @abstractmethod
    def is_defined(self, name: str) -> bool: ...

    @abstractmethod
    def helper_names(self) -> Collection[str]: ...

    @abstractmethod
    def call_helper(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any: ...

    def at(self, tree: ast.AST) -> Operations:
        self.ops.graph.place = place_of(tree)
        return self.ops

    def value(self, tree: ast.expr) -> Any:
        match tree:
            case ast.Name(id=name):
                self.at(tree)
                return self._so_far[-1] if name == SO_FAR else self._counted(self.lookup(name))
            case ast.Constant(value=constant):
                return self.ops.node(constant) if type(constant) in (int, float) else constant
            case ast.BinOp(op=op) if op in notation.OPERATORS:
                return notation.operate(self, tree)
            case ast.BinOp(left, op, right):
                return self.binary(tree, op, self.value(left), self.value(right))
            case ast.UnaryOp(op, operand):
                return self._unary(tree, op, self.value(operand))
            case ast.Call():
                return self._call(tree)
            case ast.Tuple(parts):
                return tuple(self._values(parts))
            case ast.List(parts):
                return calls.Listed(self._values(parts))
            case ast.Compare(left, signs, others):
                _refuse_unbracketed_logic([left, *others])
                sides = [self.value(side) for side in (left, *others)]
                tests = [self.binary(tree, op, *sides[i : i + 2]) for i, op in enumerate(signs)]
                return reduce(lambda a, b: self.ops.apply("logical_and", a, b), tests)
            case ast.BoolOp(op, parts):
                gate = "logical_and" if isinstance(op, ast.And) else "logical_or"
                return reduce(lambda a, b: self.at(tree).apply(gate, a, b), self._values(parts))
            case ast.IfExp(test, body, orelse):
                choice = self._values([test, body, orelse])
                return self.at(tree).apply("where", *choice)
            case ast.Attribute():
                return self._attribute(tree)
            case ast.Subscript(base, key):
                return self._subscript(tree, self.value(base), self.value(key))
            case ast.Slice(lower, upper, step):
                return slice(*(bound and self.value(bound) for bound in (lower, upper, step)))
        raise GradError("this is not part of the language", place_of(tree))

    def _counted(self, value: Any) -> Any:
        """Lists of lists can double in size with each line, so their entries count as work."""
        pending = [value]
        while pending:
            if isinstance(parts := pending.pop(), tuple):
                self.ops.count_work(len(parts))
                pending += parts
        return value

    def _values(self, trees: list[ast.expr]) -> list[Any]:
        values = []
        for tree in trees:
            if not isinstance(tree, ast.Starred):
                values.append(self.value(tree))
            elif isinstance(parts := self.value(tree.value), tuple):
                values += parts
            else:
                raise GradError("* unpacks only a list or a shape", place_of(tree))
        return values

    def binary(self, tree: ast.AST, op: ast.AST, left: Any, right: Any) -> Node:
        ops = self.at(tree)
        gate = OPERATORS[type(op)]
        if gate == "power" and left is ops.graph.constant(math.e, "e"):
            return ops.apply("exp", right)
        if isinstance(left, tuple) and isinstance(right, tuple) and gate == "add":
            raise ops.error("Python would join these lists; to add them, write np.array([...])")
        return ops.apply(gate, left, right)

    def _unary(self, tree: ast.AST, op: ast.AST, operand: Any) -> Node:
        ops = self.at(tree)
        node = ops.node(operand)
        if isinstance(op, ast.UAdd):
            return node
        if not isinstance(op, ast.USub):
            return ops.apply("logical_not", node)
        if node.gate is CONSTANT and not node.options["symbol"]:
            return ops.node(-node.value)
        return ops.apply("negative", node)

    def _is_module(self, tree: ast.expr) -> bool:
        if isinstance(tree, ast.Attribute):
            return tree.attr in _SUBMODULES and self._is_module(tree.value)
        return isinstance(tree, ast.Name) and tree.id in MODULES and not self.is_defined(tree.id)

    def _attribute(self, tree: ast.Attribute) -> Any:
        name = tree.attr
        if self._is_module(tree.value):
            if name in CONSTANTS:
                return self.ops.graph.constant(CONSTANTS[name], name.replace("π", "pi"))
            if name in ("inf", "newaxis"):
                return self.ops.node(math.inf) if name == "inf" else None
        elif name in ("T", "mT", "shape", "size"):
            owner = self.value(tree.value)
            if name == "mT":
                return calls.call(self.at(tree), "swapaxes", [owner, -1, -2], {})
            return calls.call(self.at(tree), name.replace("T", "transpose"), [owner], {})
        raise GradError(f".{name} is not part of the language", place_of(tree))

    def _subscript(self, tree: ast.AST, base: Any, key: Any) -> Any:
        ops = self.at(tree)
        if not isinstance(base, tuple) or isinstance(key, tuple):
            array = ops.node(base)
            return ops.apply("index", array, index=calls.indices(ops, array, key))
        try:
            return base[ops.settled(key)]
        except (IndexError, TypeError, ValueError):
            advice = "" if base else "; give the input a shape, as in --shape x=4x3"
            raise ops.error(f"there is no such entry among these {len(base)}{advice}") from None

    def _chain(self, links: list[ast.expr]) -> Any:
        self._so_far.append(self.value(links[0]))
        for link in links[1:]:
            self._so_far[-1] = self.value(link)
        return self._so_far.pop()

    def _call(self, tree: ast.Call) -> Any:
        callee, arguments = tree.func, []
        if isinstance(callee, ast.Name):
            name = callee.id
            if name == CHAIN:
                return self._chain(tree.args)
        elif isinstance(callee, ast.Attribute):
            name = _NUMPY_REDUCES.get(callee.attr, callee.attr)
            if not self._is_module(callee.value):
                arguments.append(self.value(callee.value))
                if name == "astype" and len(tree.args) == 1:
                    _refuse_truncation(tree.args[0], arguments[0])
                    return calls.call(self.at(callee), "float", arguments, {})
        else:
            raise GradError("only a function can be called", place_of(tree))

        is_helper = isinstance(callee, ast.Name) and name in self.helper_names()
        if not is_helper and name not in SPELLINGS and name not in FORMS:
            raise self._unknown_function(callee, name)
        arguments += self._values(tree.args)
        keywords = {}
        for word in tree.keywords:
            if word.arg is None or word.arg in keywords:
                raise GradError("give each keyword once, by name", place_of(word))
            if word.arg == "dtype":
                _refuse_truncation(
                    word.value, arguments[0] if "array" in name and arguments else None
                )
            else:
                keywords[word.arg] = self.value(word.value)
        ops = self.at(callee)
        if is_helper:
            return self.call_helper(name, arguments, keywords)
        return calls.call(ops, name, arguments, keywords)

    def _unknown_function(self, callee: ast.expr, name: str) -> GradError:
        nearest = calls.nearest_function(name, list(self.helper_names()))
        is_variable = self.is_defined(name) or len(name) < 3
        if nearest and not is_variable:
            advice = f"; did you mean {nearest}?"
        else:
            advice = f"; if it is a variable, write {name}*(...)" * isinstance(callee, ast.Name)
        return GradError(f"there is no function {name}{advice}", place_of(callee))


def _refuse_unbracketed_logic(sides: list[ast.expr]) -> None:
    for side in sides:
        if isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr):
            message = "& and | bind tighter than a comparison: write (a > 0) & (b > 0)"
            raise GradError(message, place_of(side))


def _refuse_truncation(dtype: ast.expr, value: Any) -> None:
    """Types mean nothing here, so allow only those that would change no number."""
    is_whole = value is None or (isinstance(value, Node) and value.kind != "real")
    if not (is_whole or calls.is_whole_literal(value) or "float" in ast.unparse(dtype)):
        raise GradError(
            "all values are real; there is no rounding to whole numbers", place_of(dtype)
        )
