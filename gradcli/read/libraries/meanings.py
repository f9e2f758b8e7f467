"""Binds a call to its row, and adds the row's meaning to the graph."""

import ast
import inspect
import math
from typing import Any

from gradcli.gates import CONSTANT
from gradcli.graph.formulas import OPERATORS
from gradcli.graph.nodes import Node
from gradcli.read.formulas import signatures
from gradcli.read.libraries.dtypes import kept_as_mask, typed
from gradcli.read.libraries.rows import FUNCTIONS, STEPS, Row
from gradcli.read.operations import Operations

# These say where or how fast a result is computed. No value of theirs changes it.
_WITHOUT_EFFECT = {"device", "optimize", "precision", "check_finite", "non_blocking"}
_WITHOUT_EFFECT |= {"stable"}  # every sort here is
# Draws follow --seed, and gradients follow --wrt.
_WITHOUT_EFFECT |= {"seed", "requires_grad"}
_TORCH_ALSO = {"axis": "dim", "keepdims": "keepdim"}
_CONSTANTS = {"pi": math.pi, "e": math.e}


def call_row(ops: Operations, row: Row, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    signature = signatures.parsed_signature(row.parameters)
    if row.path.startswith("torch."):
        keywords = signatures.renamed(ops, keywords, _TORCH_ALSO)
    for key in keywords:
        if key not in signature.parameters:
            raise ops.error(f"{row.path} cannot be read with {key}=; it takes {signature}")
    given = signatures.bind(ops, row.path, signature, arguments, keywords)
    dtype = None if "dtype" in row.mentioned else given.pop("dtype", None)
    for key, value in given.items():
        default = signature.parameters[key].default
        if key not in row.mentioned | _WITHOUT_EFFECT and not _is_default(value, default):
            raise ops.error(f"{row.path} can be read only with {key}={default!r}")
    result = kept_as_mask(ops, row.name, meaning_of(ops, row, given), list(given.values()))
    return typed(ops, row.name, result, dtype)


def _is_default(value: Any, default: Any) -> bool:
    if isinstance(value, Node) and value.gate is CONSTANT:
        value = value.value
    return default is not inspect.Parameter.empty and bool(value == default)


def meaning_of(ops: Operations, row: Row, given: dict[str, Any]) -> Any:
    def value(tree: ast.expr) -> Any:
        match tree:
            case ast.Name(id=name):
                return given[name] if name in given else ops.graph.constant(_CONSTANTS[name], name)
            case ast.Constant(value=constant):
                return constant
            case ast.UnaryOp(ast.USub(), ast.Constant(value=int(number) | float(number))):
                return -number
            case ast.UnaryOp(ast.USub(), operand):
                return ops.apply("negative", value(operand))
            case ast.Compare(left, [ast.Is()], [ast.Constant(value=None)]):
                return value(left) is None
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return ops.apply(OPERATORS[type(op)], value(left), value(right))
            case ast.IfExp(test, body, orelse):
                return value(body if ops.settled(value(test)) else orelse)
            case ast.Tuple(parts):
                return tuple(values(parts))
            case ast.Call(callee, parts, words):
                keywords = {str(word.arg): value(word.value) for word in words}
                return called(ast.unparse(callee), values(parts), keywords)
        raise AssertionError(row)

    def values(trees: list[ast.expr]) -> list[Any]:
        found: list[Any] = []
        for tree in trees:
            found += value(tree.value) if isinstance(tree, ast.Starred) else [value(tree)]
        return found

    def called(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if name in STEPS:
            return STEPS[name](ops, *arguments, **keywords)
        if name in FUNCTIONS:
            return call_row(ops, FUNCTIONS[name], arguments, keywords)
        return signatures.call(ops, row.name if name == "_" else name, arguments, keywords)

    return value(row.tree)
