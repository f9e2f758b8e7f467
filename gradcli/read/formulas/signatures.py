"""Binds the arguments of calls and subscripts."""

import ast
import difflib
import inspect
from functools import cache
from inspect import Parameter
from typing import Any

from gradcli.gates import SPELLINGS
from gradcli.gates.record import Macro
from gradcli.read.formulas.forms import FORMS, apply_settled
from gradcli.read.operations import Operations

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
