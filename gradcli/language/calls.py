"""Binds the arguments of calls and subscripts."""

import ast
import difflib
import inspect
from functools import cache
from inspect import Parameter
from typing import Any

import numpy as np

from gradcli.gates import SPELLINGS
from gradcli.gates.record import Macro
from gradcli.language.forms import FORMS, apply_settled
from gradcli.language.graph import Node
from gradcli.language.operations import Operations

_OTHER_KEYWORDS = {
    "dim": "axis",
    "keepdim": "keepdims",
    "newshape": "shape",
    "alpha": "b",
    "negative_slope": "b",
    "a_min": "low",
    "a_max": "high",
    "min": "low",
    "max": "high",
}


class Listed(tuple[Any, ...]):
    """A value in square brackets: one index, where a bare tuple is an index for each axis."""


def is_literal(value: Any) -> bool:
    """Whether a list holds only numbers, or constants such as pi/4."""
    if isinstance(value, tuple):
        return bool(value) and all(map(is_literal, value))
    return isinstance(value, bool) or (isinstance(value, Node) and value.fixed)


def is_whole_literal(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(is_whole_literal, value))
    return isinstance(value.value if isinstance(value, Node) and value.fixed else value, int)


def call(ops: Operations, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    keywords = renamed(ops, keywords, _OTHER_KEYWORDS)
    given = bind(ops, name, signature_of(name), arguments, keywords)
    if name in FORMS:
        return FORMS[name](ops, *arguments, **keywords)
    record = SPELLINGS[name]
    if isinstance(record, Macro):
        return ops.expand(record.text, **given)
    operands = [given.pop(key) for key in "abc" if key in given]
    return apply_settled(ops, record.name, *operands, **given)


def nearest_function(name: str, helpers: list[str]) -> str | None:
    matches = difflib.get_close_matches(
        name.lower(), [*sorted({*SPELLINGS, *FORMS}), *helpers], 1, 0.72
    )
    return matches[0] if matches else None


@cache
def signature_of(name: str) -> inspect.Signature:
    if name not in FORMS:
        return parsed_signature(SPELLINGS[name].signature)
    parameters = list(inspect.signature(FORMS[name]).parameters.values())[1:]
    return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])


@cache
def parsed_signature(text: str) -> inspect.Signature:
    """A Python parameter list, whose defaults are literals."""
    parameters: list[Parameter] = []
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    for part in filter(None, text.split(", ")):
        name, _, default = part.partition("=")
        if name == "/":
            parameters = [p.replace(kind=Parameter.POSITIONAL_ONLY) for p in parameters]
        elif name.startswith("*"):
            if name != "*":
                parameters.append(Parameter(name[1:], Parameter.VAR_POSITIONAL))
            kind = Parameter.KEYWORD_ONLY
        else:
            value = ast.literal_eval(default) if default else Parameter.empty
            parameters.append(Parameter(name, kind, default=value))
    return inspect.Signature(parameters)


def bind(
    ops: Operations,
    name: str,
    signature: inspect.Signature,
    arguments: list[Any],
    keywords: dict[str, Any],
) -> dict[str, Any]:
    try:
        bound = signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise ops.error(f"{error}: it is {name}{signature}") from None
    bound.apply_defaults()
    return dict(bound.arguments)


def renamed(ops: Operations, keywords: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """Keywords under their main names."""
    result = {names.get(key, key): value for key, value in keywords.items()}
    if len(result) < len(keywords):
        raise ops.error("this call gives one argument under both its names")
    return result


def indices(ops: Operations, array: Node, key: Any) -> tuple[Any, ...]:
    """The parts of a subscript, with lists as arrays and every index marked as whole."""
    parts = key if type(key) is tuple else (key,)
    if any(isinstance(part, str | bool) for part in parts):
        raise ops.error("an index is a whole number, an array of them, a slice, None or ...")
    nodes = [ops.node(part) if isinstance(part, tuple) else part for part in parts]
    for part in nodes:
        if isinstance(part, Node):
            if part in ops.flags:
                raise ops.error("to pick by a condition, write where(condition, a, 0)")
            ops.whole(part, below=int(np.min(array.shape or 1)))
    return tuple(nodes)
