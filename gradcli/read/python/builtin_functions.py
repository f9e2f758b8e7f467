"""Python's builtins that work on lists, dicts, strings and sizes, and not just on arrays."""

import ast
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

from gradcli.read import libraries
from gradcli.read.python import containers, operators
from gradcli.read.python.iteration import iterate
from gradcli.read.python.library_results import through_library
from gradcli.read.python.memory import TYPED_AS_LIST, Cell, new_cell
from gradcli.read.python.settings import as_setting, from_setting
from gradcli.read.python.values import Items, OneShot, Table, built, node_of, plain
from gradcli.read.python.whole_parts import is_of_size, whole_part

if TYPE_CHECKING:
    from gradcli.read.python.expression_walker import ExpressionWalker

_LARGEST_FACTORIAL = 170  # that float64 holds
# It gives NotImplemented for a call that is the business of the language's function of its name.
Handler = Callable[["ExpressionWalker", list[Any], dict[str, Any]], Any]


def _always(name: str, function: Callable[..., Any]) -> Handler:
    return lambda walker, *given: containers.invoke(walker, name, function, *given)


def _len(walker: "ExpressionWalker", arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if len(arguments) != 1 or keywords or not isinstance(arguments[0], tuple | Items | Table | str):
        return NotImplemented
    return from_setting(walker.heap, len(arguments[0]))


def _sum(walker: "ExpressionWalker", arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Python adds a list's entries to each other; the language's sum adds all their numbers."""
    parts = arguments[0] if arguments else None
    is_pythons = isinstance(parts, OneShot) or (isinstance(parts, Items) and parts.is_built)
    is_code = walker.ops.is_python or not walker.names.called.isdisjoint(("zip", "enumerate"))
    is_pythons |= is_code and isinstance(parts, tuple | Items)
    if isinstance(parts, Cell) and parts.is_list and len(parts.node.shape) > 1:
        if not is_code or arguments[1:] or keywords:
            raise walker.ops.error("add this list's entries with np.sum(..., axis=0)")
        total = walker.ops.expand("sum(a, axis=0)", a=walker.heap.read(parts))
        return new_cell(total, parts.memory.library)
    if not is_pythons or len(arguments) + len(keywords) > 2 or keywords.keys() - {"start"}:
        return NotImplemented
    terms = [*arguments[1:], *keywords.values(), *iterate(walker, parts)]
    zero = from_setting(walker.heap, 0)
    if len(terms) < 2 or (isinstance(terms[0], Cell) and terms[0].node.kind == "mask"):
        terms.insert(0, zero)  # one array is copied, and truths are counted
    return reduce(partial(operators.binary, walker.heap, ast.Add()), terms)


def _all_or_any(op: ast.boolop) -> Handler:
    def handler(walker: "ExpressionWalker", arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if len(arguments) != 1 or keywords or not isinstance(arguments[0], tuple | Items):
            return NotImplemented
        neutral = isinstance(op, ast.And)
        result: Any = neutral
        for entry in iterate(walker, arguments[0]):
            truth = operators.known_truth(walker.heap, entry)
            if truth is None and entry.node.shape:
                raise walker.ops.error("an array is neither true nor false; use np.all or np.any")
            if truth is None:
                result = operators.logical(walker.heap, op, result, entry)
            elif truth is not neutral:
                return truth
        return result

    return handler


def _dict(walker: "ExpressionWalker", pairs: Any = (), /, **entries: Any) -> Table:
    table = Table()
    containers.update(walker, table, pairs, **entries)
    return table


def _sorted(walker: "ExpressionWalker", entries: Any, /, *, reverse: Any = False) -> Items:
    def key(entry: Any) -> Any:
        first = entry[0] if type(entry) is tuple and entry else entry
        if not isinstance(first, str) and not (isinstance(first, Cell) and first.node.fixed):
            raise walker.ops.error("sorted takes keys and constants; for data, use np.sort")
        return as_setting(walker.heap, first)

    parts = iterate(walker, entries)
    keys = list(map(key, parts))
    has_ties = len(set(keys)) < len(keys) and any(type(part) is tuple for part in parts)
    if has_ties or len({isinstance(each, str) for each in keys}) > 1:
        raise walker.ops.error("these entries have no order that is read here")
    return built(sorted(parts, key=key, reverse=bool(as_setting(walker.heap, reverse))))


def _int(walker: "ExpressionWalker", value: Any, /) -> Any:
    if isinstance(value, str) and value.isdecimal() and len(value) < 16:
        return from_setting(walker.heap, int(value))
    if isinstance(value, Cell) and (node := whole_part(walker.ops, walker.heap.read(value))):
        return new_cell(node, is_whole=True)
    return _from_table(walker, "builtins.int", value)


def _rounding(name: str) -> Handler:
    """Python's own roundings give whole numbers, so those of sizes can be sizes."""

    def handler(walker: "ExpressionWalker", arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if len(arguments) != 1 or keywords or not isinstance(arguments[0], Cell):
            return NotImplemented
        node = walker.heap.read(arguments[0])
        if node.shape or not (node.fixed or is_of_size(node)):
            return NotImplemented
        return _int(walker, _from_table(walker, f"numpy.{name}", arguments[0]))

    return handler


def _factorial(walker: "ExpressionWalker", value: Any, /) -> Any:
    number = walker.ops.held_whole(node_of(walker.heap, value))
    if not 0 <= number <= _LARGEST_FACTORIAL:
        raise walker.ops.error(f"a factorial is of a number from 0 to {_LARGEST_FACTORIAL}")
    return from_setting(walker.heap, math.factorial(number))


def _product(walker: "ExpressionWalker", entries: Any, /, *, start: Any = None) -> Any:
    first = from_setting(walker.heap, 1) if start is None else start
    return reduce(
        partial(operators.binary, walker.heap, ast.Mult()), iterate(walker, entries), first
    )


def _divmod(walker: "ExpressionWalker", a: Any, b: Any, /) -> tuple[Any, ...]:
    return tuple(operators.binary(walker.heap, op, a, b) for op in (ast.FloorDiv(), ast.Mod()))


def _slice(walker: "ExpressionWalker", a: Any, b: Any = ..., step: Any = None, /) -> slice:
    return slice(*plain(walker.heap, (None, a) if b is ... else (a, b, step)))


def _bool(walker: "ExpressionWalker", value: Any, /) -> Any:
    walker.heap.refuse_stacked(value)
    return _from_table(walker, "builtins.bool", value) if isinstance(value, Cell) else bool(value)


def _from_table(walker: "ExpressionWalker", path: str, value: Any) -> Any:
    return through_library(
        walker, path, [value], {}, lambda a, k: libraries.call(walker.ops, path, a, k)
    )


def is_instance(walker: "ExpressionWalker", tree: ast.Call) -> bool:
    if len(tree.args) != 2 or tree.keywords:
        raise walker.at(tree).error("write isinstance(value, type)")
    value, types = walker.evaluate(tree.args[0]), tree.args[1]
    parts = types.elts if isinstance(types, ast.Tuple) else [types]
    asked = {ast.unparse(part).rpartition(".")[2] for part in parts}
    walker.heap.refuse_stacked(value)
    possible = _possible_types(value)
    if possible <= asked or (asked <= _KNOWN_TYPES and not possible & asked):
        return possible <= asked
    raise walker.at(tree).error("the type that this value has in Python is not known here")


_OWN_TYPES = {Items: "list", Table: "dict", tuple: "tuple", str: "str", type(None): "NoneType"}
_ARRAY_TYPES = {"numpy": "ndarray", "torch": "Tensor", TYPED_AS_LIST: "list"}
_KNOWN_TYPES = {*_OWN_TYPES.values(), *_ARRAY_TYPES.values(), "int", "float"}


def _possible_types(value: Any) -> set[str]:
    if not isinstance(value, Cell):
        return {_OWN_TYPES[type(value)]} if type(value) in _OWN_TYPES else {"int", "other"}
    library = value.memory.library
    if library == "jax":
        return {"ndarray", "other"}
    if value.is_array or library != "numpy":
        return {_ARRAY_TYPES[library]}
    return {"int"} if value.is_whole else {"int", "float"}


BUILTINS: dict[str, Handler] = {
    "len": _len,
    "sum": _sum,
    "all": _all_or_any(ast.And()),
    "any": _all_or_any(ast.Or()),
    "list": _always("list", lambda walker, entries=(), /: built(iterate(walker, entries))),
    "tuple": _always("tuple", lambda walker, entries=(), /: tuple(iterate(walker, entries))),
    "str": _always("str", lambda walker, value, /: str(as_setting(walker.heap, value))),
    "dict": _always("dict", _dict),
    "sorted": _always("sorted", _sorted),
    "int": _always("int", _int),
    "divmod": _always("divmod", _divmod),
    "slice": _always("slice", _slice),
    "round": _rounding("round"),
    "math.floor": _rounding("floor"),
    "math.ceil": _rounding("ceil"),
    "math.factorial": _always("factorial", _factorial),
    "math.prod": _always("prod", _product),
    "bool": _always("bool", _bool),
}
READ_AS_WRITTEN = ("isinstance", "map")  # one argument of each is a name, and not a value
