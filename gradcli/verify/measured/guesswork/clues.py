"""What the text of a target says about the arrays that it is written for."""

import ast
import inspect
from collections import Counter
from dataclasses import dataclass
from types import CodeType
from typing import Any

from gradcli.adapters.conventions.hessians import TargetWithHessians
from gradcli.adapters.function_text import nodes_of
from gradcli.adapters.targets import Target

_WORDS = {
    "arrays": "sum mean average var std max min amax amin prod norm len size shape reshape cumsum",
    "vectors": "outer diag diagflat inner vdot cross convolve",
    "matrices": "T transpose",
    "batches": "swapaxes",
    "squares": "trace eye identity diag diagonal fill_diagonal triu tril zip",
    "products": "dot matmul einsum",
    "logarithms": "log log2 log10",
}
_REDUCTIONS = ("sum", "mean", "var", "std", "max", "min")
_TINY = 1e-4


@dataclass(frozen=True)
class Clues:
    arrays: bool  # it reduces, multiplies or measures arrays
    vectors: bool  # it does what is only done to vectors
    matrices: bool  # it transposes or names the first axis, as code for vectors also may
    batches: bool  # it names a second axis
    squares: bool  # it does what is only done to axes of one length
    products: bool
    logarithms: bool
    packs: bool  # it makes an array of its own arguments, so these are numbers
    keeps_axes: bool  # the backward pass sums with keepdims
    guards: bool  # it holds a tiny constant, as in log(p + 1e-12)
    lengths: dict[str, int]  # of the arguments that are only ever read as x[0], x[1] and so on


def clues_of(target: Target) -> Clues:
    nodes = [node for function in own_functions(target) for node in nodes_of(function)]
    words = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    words |= {node.id for node in nodes if isinstance(node, ast.Name)} & {"len", "zip"}
    found = {clue: bool(words & set(text.split())) for clue, text in _WORDS.items()}
    axes = {axis for node in nodes for axis in _axes(node)}
    found["batches"] |= bool(axes - {0})
    found["matrices"] |= bool(axes)
    found["products"] |= any(isinstance(node, ast.MatMult) for node in nodes)
    found["arrays"] = any(found[clue] for clue in _WORDS if clue != "logarithms")
    numbers = [node.value for node in nodes if isinstance(node, ast.Constant)]
    names = {parameter.name for parameter in target.parameters}
    found["vectors"] |= any(_takes_entries(node, names) for node in nodes_of(target.forward))
    if isinstance(target, TargetWithHessians):  # optimisers take a Hessian of a vector
        found |= {"vectors": True, "matrices": False}
    return Clues(
        **found,
        lengths=_lengths(nodes_of(target.forward), names),
        packs=any(_packs(node, names) for node in nodes_of(target.forward)),
        keeps_axes=any(
            getattr(node, "arg", "") == "keepdims" for node in nodes_of(target.backward)
        ),
        guards=any(isinstance(number, float) and 0 < number < _TINY for number in numbers),
    )


def own_functions(target: Target) -> list[Any]:
    """The two passes, and the functions and methods in their files that they call by name."""
    found: dict[CodeType, Any] = {}
    waiting = [
        (each, getattr(each, "__self__", None)) for each in (target.backward, target.forward)
    ]
    while waiting:
        function, owner = waiting.pop()
        function = inspect.unwrap(function)
        code = getattr(function, "__code__", None)
        if not isinstance(code, CodeType) or code in found:
            continue
        found[code] = function
        for name in code.co_names:
            for other in (function.__globals__.get(name), getattr(type(owner), name, None)):
                if inspect.isfunction(other) and other.__code__.co_filename == code.co_filename:
                    waiting.append((other, owner))
    return list(found.values())


def _axes(node: ast.AST) -> list[int]:
    """The axes that one piece of syntax names."""
    named: ast.AST | None = None
    match node:
        case ast.keyword(arg="axis" | "dim"):
            named = node.value
        case ast.Call(func=ast.Attribute(attr=method), args=[first]) if method in _REDUCTIONS:
            named = first
        case ast.Subscript(value=ast.Attribute(attr="shape")):
            named = node.slice
        case ast.Assign(targets=[ast.Tuple(elts=sizes)], value=ast.Attribute(attr="shape")):
            return list(range(len(sizes)))
    parts = named.elts if isinstance(named, ast.Tuple) else [named]
    texts = [ast.unparse(part) for part in parts if part]
    return [int(text) for text in texts if text.removeprefix("-").isdecimal()]


def _lengths(nodes: list[ast.AST], arguments: set[str]) -> dict[str, int]:
    indices: dict[str, list[int]] = {name: [] for name in arguments}
    for node in nodes:
        match node:
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=int(index))):
                indices.get(name, []).append(index)
    uses = Counter(node.id for node in nodes if isinstance(node, ast.Name))
    return {name: max(at) + 1 for name, at in indices.items() if at and len(at) == uses[name]}


def _takes_entries(node: ast.AST, arguments: set[str]) -> bool:
    """As in x[0], x[1:], `for each in x` and `a, b = x`."""
    match node:
        case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant() | ast.Slice()):
            return name in arguments
        case ast.For(iter=ast.Name(id=name)) | ast.comprehension(iter=ast.Name(id=name)):
            return name in arguments
        case ast.Assign(targets=[ast.Tuple()], value=ast.Name(id=name)):
            return name in arguments
    return False


def _packs(node: ast.AST, arguments: set[str]) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(attr=function), args=[ast.List(elts=items), *_]):
            joins = function.endswith(("stack", "cat", "concatenate"))
            used = {getattr(each, "id", "") for item in items for each in ast.walk(item)}
            indexes = any(isinstance(each, ast.Subscript) for each in ast.walk(node))
            return bool(used & arguments) and not joins and not indexes
    return False
