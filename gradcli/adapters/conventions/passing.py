"""Pass arguments and upstream gradients to the user's functions."""

from collections.abc import Sequence
from inspect import Parameter
from typing import Any

from gradcli.adapters.targets import Arguments, UserFunction
from gradcli.core.gradient_names import target_names

UPSTREAM_NAMES = ("dout", "grad_output", "grad_out", "upstream")
CACHE_NAMES = ("cache", "caches")


def required(parameters: Sequence[Parameter]) -> list[str]:
    starred = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    return [p.name for p in parameters if p.default is p.empty and p.kind not in starred]


def labels_among(names: Sequence[str]) -> list[str]:
    """Those that name what a model's prediction is compared with, such as `y` or `targets`."""
    labels = target_names([*names, "prediction"])
    return [name for name in names if name in labels]


def call(function: UserFunction, parameters: Sequence[Parameter], arguments: Arguments) -> Any:
    """Pass arguments by position up to the first that is left out, and by name after it."""
    return call_around(function, parameters, arguments, [])


def call_around(
    function: UserFunction,
    parameters: Sequence[Parameter],
    named: Arguments,
    unnamed: Sequence[Any],
) -> Any:
    """The same, with `unnamed` values in the places that the named ones leave."""
    rest, waiting = dict(named), list(unnamed)
    positional: list[Any] = []
    for parameter in parameters:
        if parameter.kind is Parameter.KEYWORD_ONLY:
            break
        if parameter.name in rest:
            value = rest.pop(parameter.name)
            positional += value if parameter.kind is Parameter.VAR_POSITIONAL else [value]
        elif waiting:
            positional.append(waiting.pop(0))
        else:
            break
    return function(*positional, *waiting, **rest)


def is_default(parameter: Parameter, value: Any) -> bool:
    is_plain = type(value) is type(parameter.default) and isinstance(value, int | float | str)
    return value is parameter.default or (is_plain and value == parameter.default)


def overridden(parameters: Sequence[Parameter], arguments: Arguments) -> list[str]:
    """The settings that were given another value than their default."""
    optional = [p for p in parameters if p.default is not p.empty and p.name in arguments]
    return [p.name for p in optional if not is_default(p, arguments[p.name])]


def passed_on(
    arguments: Arguments, forward: Sequence[Parameter], backward: Sequence[Parameter]
) -> Arguments:
    """The forward pass's arguments that a caller would give to the backward pass too.

    A default is not passed on to another default, which would hide that the two differ.
    """
    values = {p.name: p.default for p in forward if p.default is not p.empty} | arguments
    given = {p.name for p in forward if p.name in arguments and not is_default(p, values[p.name])}
    names = {p.name for p in backward} & given | set(required(backward))
    if any(p.kind is Parameter.VAR_KEYWORD for p in backward):
        names.update(overridden(forward, arguments))
    return {name: value for name, value in values.items() if name in names}


def one_or_all(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)


def spread(upstream: list[Any], slots: int) -> list[Any]:
    """Upstream gradients as the arguments of a backward pass that takes `slots` of them."""
    return [one_or_all(upstream)] if slots == 1 else upstream if slots else []
