"""Strings, which serve as settings and as keys."""

import ast
import re
from collections.abc import Callable
from string import Formatter
from typing import Any

from gradcli.read.python.memory import Heap
from gradcli.read.python.settings import as_setting, from_setting
from gradcli.read.python.values import built

METHODS = frozenset(
    ("format", "join", "split", "lower", "upper", "strip", "replace", "startswith", "endswith")
)
_LONGEST = 1000
_WIDE_FIELD = re.compile(r"\d{4}|\*")


def combined(heap: Heap, op: ast.AST, text: str, other: Any) -> Any:
    """`text + other` or `text % other`"""
    if isinstance(op, ast.Mod):
        if any(map(_WIDE_FIELD.search, re.findall(r"%[^a-zA-Z%]*", text))):
            raise heap.ops.error("a field of this string is too wide")
        return _checked(heap, lambda: text % as_setting(heap, other))
    if not isinstance(other, str):
        raise heap.ops.error("only a string can be joined to a string; write str(...)")
    return _checked(heap, lambda: text + other)


def call_method(
    heap: Heap, text: str, name: str, arguments: list[Any], keywords: dict[str, Any]
) -> Any:
    settings = [as_setting(heap, each) for each in arguments]
    options = {key: as_setting(heap, each) for key, each in keywords.items()}

    def result() -> Any:
        for _, field, spec, _ in Formatter().parse(text) if name == "format" else ():
            # A field such as {0.real} would reach into Python's own objects.
            if not re.fullmatch(r"\w*", field or "") or re.search(r"\d{4}|\{", spec or ""):
                raise ValueError("a field holds only a name or a number, and a short format")
        return getattr(text, name)(*settings, **options)

    found = _checked(heap, result)
    return built(found) if isinstance(found, list) else from_setting(heap, found)


def _checked(heap: Heap, compute: Callable[[], Any]) -> Any:
    try:
        result = compute()
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise heap.ops.error(f"this string cannot be made: {error}") from None
    if isinstance(result, str) and len(result) > _LONGEST:
        raise heap.ops.error(f"this string is over the limit of {_LONGEST:,} characters")
    return result
