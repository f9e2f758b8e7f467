"""The methods of lists, dicts and strings."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gradcli.read.python import strings, subscripts
from gradcli.read.python.iteration import iterate
from gradcli.read.python.settings import as_setting, from_setting
from gradcli.read.python.values import Items, Table, built, node_of

if TYPE_CHECKING:
    from gradcli.read.python.expression_walker import ExpressionWalker

_CHANGING = frozenset(("append", "extend", "insert", "pop", "reverse", "update", "setdefault"))


def has_method(owner: Any, name: str) -> bool:
    if isinstance(owner, str):
        return name in strings.METHODS
    return (type(owner), name) in _METHODS


def call_method(
    walker: "ExpressionWalker",
    owner: Any,
    name: str,
    arguments: list[Any],
    keywords: dict[str, Any],
) -> Any:
    if isinstance(owner, str):
        if name == "join":
            arguments = [tuple(iterate(walker, each)) for each in arguments]
        return strings.call_method(walker.heap, owner, name, arguments, keywords)
    if name in _CHANGING:
        walker.heap.writes += 1
        if isinstance(owner, Items):
            owner.is_named = owner.is_built = True
    return invoke(walker, name, _METHODS[type(owner), name], [owner, *arguments], keywords)


def invoke(
    walker: "ExpressionWalker",
    name: str,
    function: Callable[..., Any],
    arguments: list[Any],
    keywords: dict[str, Any],
) -> Any:
    """Call one of our functions, which takes the walker first, if the user's arguments fit it."""
    try:
        inspect.signature(function).bind(walker, *arguments, **keywords)
    except TypeError as error:
        raise walker.ops.error(f"this call does not fit {name}: {error}") from None
    return function(walker, *arguments, **keywords)


def _insert(walker: "ExpressionWalker", items: Items, index: Any, value: Any, /) -> None:
    items.insert(walker.ops.held_whole(node_of(walker.heap, index)), value)


def _pop(walker: "ExpressionWalker", items: Items, index: Any = -1, /) -> Any:
    if not items:
        raise walker.ops.error("this list is empty, so there is nothing to pop")
    return items.pop(subscripts.position(walker.ops, items, node_of(walker.heap, index)))


def _index(walker: "ExpressionWalker", items: Any, value: Any, /) -> Any:
    keys, key = as_setting(walker.heap, tuple(items)), as_setting(walker.heap, value)
    if key not in keys:
        raise walker.ops.error(f"{key!r} is not among these entries")
    return from_setting(walker.heap, keys.index(key))


def update(walker: "ExpressionWalker", table: Table, other: Any = (), /, **more: Any) -> None:
    for pair in iterate(walker, _items(walker, other) if isinstance(other, Table) else other):
        parts = iterate(walker, pair)
        if len(parts) != 2:
            raise walker.ops.error("a dict is made of pairs, each a key and its value")
        table[as_setting(walker.heap, parts[0])] = parts[1]
    table.update(more)


def _items(walker: "ExpressionWalker", table: Table, /) -> Items:
    return built(zip(iterate(walker, table), table.values(), strict=True))


def _get(walker: "ExpressionWalker", table: Table, key: Any, default: Any = None, /) -> Any:
    return table.get(as_setting(walker.heap, key), default)


def _set_default(walker: "ExpressionWalker", table: Table, key: Any, value: Any = None, /) -> Any:
    return table.setdefault(as_setting(walker.heap, key), value)


def _pop_key(walker: "ExpressionWalker", table: Table, key: Any, default: Any = ..., /) -> Any:
    if default is ...:
        default = subscripts.entry(walker.heap, table, key)
    return table.pop(as_setting(walker.heap, key), default)


_METHODS: dict[tuple[type, str], Callable[..., Any]] = {
    (Items, "append"): lambda _, items, value, /: items.append(value),
    (Items, "extend"): lambda walker, items, more, /: items.extend(iterate(walker, more)),
    (Items, "insert"): _insert,
    (Items, "index"): _index,
    (tuple, "index"): _index,
    (Items, "pop"): _pop,
    (Items, "reverse"): lambda _, items, /: items.reverse(),
    (Items, "copy"): lambda walker, items, /: built(iterate(walker, items)),
    (Table, "get"): _get,
    (Table, "keys"): lambda walker, table, /: built(iterate(walker, table)),
    (Table, "values"): lambda _, table, /: built(table.values()),
    (Table, "items"): _items,
    (Table, "update"): update,
    (Table, "setdefault"): _set_default,
    (Table, "pop"): _pop_key,
    (Table, "copy"): lambda _, table, /: Table(table),
}
