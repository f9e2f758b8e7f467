"""Weights that code reads from its module's globals, made into inputs of its own."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from inspect import Parameter
from typing import Any

import numpy as np

from gradcli.adapters.function_text import local_names, returned_names
from gradcli.adapters.targets import Arguments, ForwardRun, Target
from gradcli.core.gradient_names import holds_gradients, is_weight_name, variable_of
from gradcli.core.trees import Path, children, copied, kind, leaves


def _read_globals(function: Any) -> set[str]:
    """The names that a function reads, and that the functions of its module read for it."""
    module, names, waiting = function.__globals__, set[str](), [function]
    while waiting:
        assigned, read = local_names(each := waiting.pop())
        new = read - assigned - set(each.__code__.co_varnames) - names
        names |= new
        found = (module.get(name) for name in new)
        waiting += [other for other in found if getattr(other, "__globals__", None) is module]
    return names


def _is_real(value: Any) -> bool:
    kinds = {kind(leaf) for _, leaf in leaves(value)}
    return kinds == {"f"}


def _weights(target: Target) -> list[str]:
    """The globals that a returned gradient is named for, in that order, then other weights."""
    module, inputs = target.forward.__globals__, [p.name for p in target.parameters]
    if any(map(is_weight_name, inputs)):
        return []
    read = sorted(_read_globals(target.forward) - set(inputs))
    reals = [name for name in read if name in module and _is_real(module[name])]
    returned = [name for name in returned_names(target.backward) if not variable_of(name, inputs)]
    named = [found for name in returned if (found := variable_of(name, reals))]
    weights = [
        n for n in reals if is_weight_name(n) and (children(module[n]) or np.ndim(module[n]))
    ]
    if len(named) > 1 or any(map(is_weight_name, named)):
        return list(dict.fromkeys(named + weights))
    if not any(map(holds_gradients, returned)):
        return []
    return [name for name in weights if isinstance(module[name], dict)]


@contextmanager
def _swapped(module: dict[str, Any], values: Arguments) -> Iterator[None]:
    kept = {name: module[name] for name in values}
    module.update(values)
    try:
        yield
    finally:
        module.update(kept)


def with_global_weights(target: Target) -> Target:
    """The target, with those globals as further parameters that default to their values."""
    is_open = any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in target.parameters)
    if is_open or target.held or not hasattr(target.forward, "__globals__"):
        return target
    if not (names := _weights(target)):
        return target
    module = target.forward.__globals__
    added = [Parameter(name, Parameter.KEYWORD_ONLY, default=module[name]) for name in names]
    variables = [p.name for p in target.parameters] + names

    def run(arguments: Arguments, constants: Collection[Path]) -> ForwardRun:
        weights = {p.name: arguments.get(p.name, copied(p.default)) for p in added}
        inputs = {name: value for name, value in arguments.items() if name not in weights}
        with _swapped(module, weights):
            first = target.run(inputs, constants)
        results = first.gradient_names

        def pull(upstream: list[Any]) -> Any:
            with _swapped(module, weights):
                returned = first.pull(upstream)
            if not isinstance(returned, tuple) or len(returned) != len(results):
                return returned
            # By name, since the last state of a recurrent network may come after the gradients.
            owners = (variable_of(name, variables) for name in results)
            return {owner: item for owner, item in zip(owners, returned, strict=True) if owner}

        return first._replace(pull=pull)

    return replace(target, parameters=target.parameters + added, run=run)
