"""Calls: of helpers, of the language's functions, and of a library's functions and methods."""

import ast
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

from gradcli.core.errors import GradError
from gradcli.read import libraries
from gradcli.read.formulas.python_words import CALL
from gradcli.read.formulas.syntax import place_of
from gradcli.read.python import containers, iteration, subscripts
from gradcli.read.python.builtin_functions import BUILTINS, is_instance
from gradcli.read.python.jax_transforms import TRANSFORMS, Mapped, call_mapped
from gradcli.read.python.library_results import through_library
from gradcli.read.python.memory import Cell, new_cell
from gradcli.read.python.statements import Assign, Expression, FunctionDef, Update
from gradcli.read.python.values import (
    Builtin,
    Closure,
    Function,
    Imported,
    OneShot,
    Scope,
    Table,
)

if TYPE_CHECKING:
    from gradcli.read.python.expression_walker import ExpressionWalker

_TAKE_RANGES = (Builtin("list"), Builtin("tuple"), Builtin("sorted"))  # even empty ones
_REENTRIES = 20  # a helper may come round again, as in twice(twice), but not for ever


def call(walker: "ExpressionWalker", tree: ast.Call) -> Any:
    callee = tree.func
    if isinstance(callee, ast.Attribute):
        return _call_member(walker, tree, callee)
    if isinstance(callee, ast.Name):
        function = walker.names.function(callee.id)
        if function is None:
            walker.at(callee)
            inside = (part for each in tree.args for part in ast.walk(each))
            is_variable = any(isinstance(n, ast.Name) and n.id == callee.id for n in inside)
            raise walker.names.unknown_function(callee.id, is_variable)
    else:
        function = walker.evaluate(callee)
    return _call_function(walker, tree, function)


def _call_function(walker: "ExpressionWalker", tree: ast.Call, function: Any) -> Any:
    if not isinstance(function, Function):
        raise GradError("only a function can be called; for a product, write *", place_of(tree))
    if function == Builtin("isinstance"):
        return is_instance(walker, tree)
    if function == Builtin("map"):
        return _map(walker, tree)
    if isinstance(function, Builtin) and function.name in iteration.MAKERS:
        return iteration.make(walker, tree, function.name)
    parameters = list(function.helper.parameters) if isinstance(function, Closure) else []
    arguments, keywords = _arguments(walker, tree, parameters, function)
    walker.at(tree.func)
    return _apply(walker, function, arguments, keywords)


def _map(walker: "ExpressionWalker", tree: ast.Call) -> OneShot:
    if len(tree.args) < 2 or tree.keywords:
        raise walker.at(tree).error("write map(function, entries)")
    first, *rest = tree.args
    function = walker.names.function(first.id) if isinstance(first, ast.Name) else None
    function = function or walker.evaluate(first)
    if not isinstance(function, Function):
        raise walker.at(first).error("map starts with a function")
    rounds = iteration.Zipped(tuple(map(walker.iterable, rest)), False)
    rows = iteration.iterate(walker, rounds)
    return OneShot([_apply(walker, function, list(row), {}) for row in rows])


def _reduce(walker: "ExpressionWalker", arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if len(arguments) not in (2, 3) or keywords or not isinstance(arguments[0], Function):
        raise walker.ops.error(
            "write reduce(function, entries) or reduce(function, entries, first)"
        )
    function, entries, *first = arguments
    if not (values := [*first, *iteration.iterate(walker, entries)]):
        raise walker.ops.error("there are no entries to reduce")
    return reduce(lambda a, b: _apply(walker, function, [a, b], {}), values)


def _apply(
    walker: "ExpressionWalker", function: Function, arguments: list[Any], keywords: dict[str, Any]
) -> Any:
    ops = walker.ops
    if isinstance(function, Closure):
        return _call_helper(walker, function, arguments, keywords)
    if isinstance(function, Mapped):
        given = [partial(_apply_value, walker), function, *arguments]
        return containers.invoke(walker, "vmap", call_mapped, given, keywords)
    path = function.name if isinstance(function, Builtin) else function.path
    if path in BUILTINS:
        result = BUILTINS[path](walker, arguments, keywords)
        if result is not NotImplemented:
            return result
    if path in TRANSFORMS:
        given = [partial(_apply_value, walker), *arguments]
        return containers.invoke(walker, path, TRANSFORMS[path], given, keywords)
    if path == "functools.reduce":
        return _reduce(walker, arguments, keywords)
    if path == "numpy.add.at":
        return _add_at(walker, arguments, keywords)
    return through_library(
        walker, path, arguments, keywords, lambda a, k: libraries.call(ops, path, a, k)
    )


def _apply_value(walker: "ExpressionWalker", function: Any, arguments: list[Any]) -> Any:
    if not isinstance(function, Function):
        raise walker.ops.error("the first argument here must be a function")
    return _apply(walker, function, arguments, {})


def _call_member(walker: "ExpressionWalker", tree: ast.Call, callee: ast.Attribute) -> Any:
    match callee:
        case ast.Attribute(ast.Subscript(ast.Attribute(base, "at"), key), "set" | "add"):
            return _changed_copy(walker, tree, base, key, add=callee.attr == "add")
    if callee.attr == CALL:
        return _call_function(walker, tree, walker.evaluate(callee.value))
    owner = walker.owner(callee.value)
    if isinstance(owner, Table) and isinstance(owner.get(callee.attr), Function):
        return _call_function(walker, tree, owner[callee.attr])
    if isinstance(owner, Imported):
        return _call_function(walker, tree, Imported(f"{owner.path}.{callee.attr}"))
    arguments, keywords = _arguments(walker, tree, [])
    ops, dialect, name = walker.at(callee), walker.names.dialect, callee.attr
    walker.heap.refuse_stacked(owner)
    if containers.has_method(owner, name):
        return containers.call_method(walker, owner, name, arguments, keywords)
    given = [*arguments, *keywords.values()]
    if name == "type_as" and len(given) == 1 and (dtype := _whole_dtype(given[0])):
        name, arguments, keywords = "to", [dtype], {}

    def method(values: list[Any], options: dict[str, Any]) -> Any:
        return libraries.method(ops, dialect, values[0], name, values[1:], options)

    try:
        return through_library(walker, f".{name}", [owner, *arguments], keywords, method)
    except GradError:
        if isinstance(owner, Cell) and owner.node in ops.undrawn and not owner.node.shape:
            unknown = owner.node.name
            raise GradError(
                f"{unknown} has no value, and a scalar's .{name} does not fit this call; if "
                f"{unknown} is a module, import it, and if it is an array, give it a shape",
                place_of(callee.value),
            ) from None
        raise


def attribute(walker: "ExpressionWalker", tree: ast.Attribute, owner: Any) -> Any:
    ops, dialect = walker.at(tree), walker.names.dialect
    if isinstance(owner, Table):
        return subscripts.entry(walker.heap, owner, tree.attr)
    if tree.attr == "dtype" and (dtype := _whole_dtype(owner)):
        return dtype

    def member(values: list[Any], _: dict[str, Any]) -> Any:
        return libraries.attribute(ops, dialect, values[0], tree.attr)

    return through_library(walker, f".{tree.attr}", [owner], {}, member)


def _whole_dtype(value: Any) -> libraries.Dtype | None:
    """The type of an array that Python holds as integers, though its node is real."""
    if isinstance(value, Cell) and value.is_whole and value.node.kind == "real":
        return libraries.Dtype("integer")
    return None


def argument(walker: "ExpressionWalker", tree: ast.expr, name: str) -> Any:
    """The value for a name. If the source calls that name, a bare `tanh` is the function."""
    names = walker.names
    if name in names.called and isinstance(tree, ast.Name):
        is_variable = names.is_defined(tree.id) and not names.imported(tree.id)
        if not is_variable and (function := names.function(tree.id)):
            return function
    return walker.evaluate(tree)


def _arguments(
    walker: "ExpressionWalker", tree: ast.Call, parameters: list[str], function: Any = None
) -> tuple[list[Any], dict[str, Any]]:
    arguments: list[Any] = []
    for each in tree.args:
        if len(arguments) < len(parameters) and not isinstance(each, ast.Starred):
            arguments.append(argument(walker, each, parameters[len(arguments)]))
        elif function in _TAKE_RANGES and not isinstance(each, ast.Starred):
            arguments.append(walker.iterable(each))
        else:
            arguments += walker.evaluate_all([each])
    keywords: dict[str, Any] = {}
    for word in tree.keywords:
        if word.arg is None:
            more: dict[str, Any] = walker.unpacked(word.value)
        else:
            more = {word.arg: argument(walker, word.value, word.arg if parameters else "")}
        if any(key in keywords or not isinstance(key, str) for key in more):
            raise GradError("give each keyword once, by name", place_of(word))
        keywords |= more
    return arguments, keywords


def define(walker: "ExpressionWalker", helper: FunctionDef) -> Closure:
    defaults = {
        name: argument(walker, tree, name) for name, tree in helper.parameters.items() if tree
    }
    values = (s.value for s in helper.body if isinstance(s, Expression | Assign | Update))
    work = 0
    for tree in (tree for value in values for tree in ast.walk(value)):
        work += isinstance(tree, ast.Call | ast.BinOp)
        if isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name):
            inner = walker.names.function(tree.func.id)
            work += inner.least_work if isinstance(inner, Closure) else 0
    return Closure(helper, walker.names.scope, defaults, work)


def _call_helper(
    walker: "ExpressionWalker", closure: Closure, arguments: list[Any], keywords: dict[str, Any]
) -> Any:
    ops, helper, names = walker.ops, closure.helper, walker.names
    ops.count_work(len(helper.body), ahead=closure.least_work)
    if walker.calling.count(helper) > _REENTRIES:
        raise ops.error(f"the helper {helper.name} calls itself, which would never end")
    given = _given(walker, closure, arguments, keywords)
    outer, names.scope = names.scope, Scope(closure.scope, helper.own_names, given)
    walker.calling.append(helper)
    result = walker.run(helper.body)
    walker.calling.pop()
    names.scope = outer
    return result


def _given(
    walker: "ExpressionWalker", closure: Closure, arguments: list[Any], keywords: dict[str, Any]
) -> dict[str, Any]:
    """The value of each of a helper's parameters."""
    helper = closure.helper
    by_position = [name for name in helper.parameters if name not in helper.keyword_only]
    positional = dict(zip(by_position, arguments, strict=False))
    rest = tuple(arguments[len(positional) :])
    extra = Table({name: keywords[name] for name in keywords if name not in helper.parameters})
    given = closure.defaults | positional | keywords
    is_surplus = (rest and not helper.rest) or (extra and not helper.extra)
    if is_surplus or positional.keys() & keywords or helper.parameters.keys() - given.keys():
        listed = ", ".join(helper.parameters)
        raise walker.ops.error(f"this call does not fit {helper.name}({listed})")
    gathered = {name: value for name, value in ((helper.rest, rest), (helper.extra, extra)) if name}
    return {name: given[name] for name in helper.parameters} | gathered


def _add_at(walker: "ExpressionWalker", arguments: list[Any], keywords: dict[str, Any]) -> Cell:
    if len(arguments) != 3 or keywords or not isinstance(arguments[0], Cell):
        raise walker.ops.error("write np.add.at(array, indices, values)")
    array, key, value = arguments
    walker.change(array, subscripts.with_entries(walker.heap, array, key, value, add=True))
    return array  # type: ignore[no-any-return]


def _changed_copy(
    walker: "ExpressionWalker", tree: ast.Call, base: ast.expr, key: ast.expr, add: bool
) -> Cell:
    """JAX's `base.at[key].set(value)`."""
    array, index = walker.evaluate(base), walker.evaluate(key)
    arguments, keywords = _arguments(walker, tree, [])
    ops = walker.at(tree.func)
    if len(arguments) != 1 or keywords or not isinstance(array, Cell):
        raise ops.error("write array.at[i].set(value) or array.at[i].add(value)")
    is_whole = array.is_whole
    copy = new_cell(walker.heap.read(array), is_whole=is_whole)
    node = subscripts.with_entries(walker.heap, copy, index, arguments[0], add)
    return new_cell(node, "jax", is_whole)
