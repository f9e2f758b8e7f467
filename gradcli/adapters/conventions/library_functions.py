"""Plain functions in PyTorch or JAX, with a gradient of their own or with the library's."""

import ast
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from gradcli.adapters.conventions.engines import as_plain
from gradcli.adapters.conventions.jax_rules import jax_arrays, jax_settings, jax_target
from gradcli.adapters.conventions.reach import library_of, rules_of, words_of, wrappers
from gradcli.adapters.conventions.tensors import tensors, torch_settings
from gradcli.adapters.conventions.torch_graphs import autograd_target
from gradcli.adapters.function_text import syntax_of
from gradcli.adapters.targets import (
    Arguments,
    ForwardRun,
    Target,
    UserFunction,
    name_of,
    parameters_of,
)
from gradcli.core.errors import GradError
from gradcli.core.gradient_names import variable_of
from gradcli.core.trees import Path, children

_ARRAYS = {"torch": (tensors, torch_settings), "jax": (jax_arrays, jax_settings)}
_ENGINES = {"torch": autograd_target, "jax": jax_target}
_AUX = re.compile(r"(\w*_)?(aux|acc|accuracy|info|logits|metrics?|preds?|state|stats)", re.I)
_GRADIENT = re.compile(r"[dg]_|\w*grad", re.I)


def _results(function: UserFunction) -> list[ast.expr]:
    """The items of the tuple in its last statement, if it returns one."""
    match syntax_of(function).body:
        case [ast.FunctionDef(body=[*_, ast.Return(value=ast.Tuple(elts=items))])]:
            return items
    return []


def _has_aux(function: UserFunction) -> bool:
    """Whether its second result is named as extras are, with nothing named as a gradient."""
    results = _results(function)
    if len(results) != 2:
        return False
    match results[1]:
        case ast.Dict(keys=keys, values=values):
            items = [*keys, *values]
        case ast.Tuple(elts=parts):
            items = [*parts]
        case other:
            items = [other]
    names = [item.id for item in items if isinstance(item, ast.Name)]
    names += [str(item.value) for item in items if isinstance(item, ast.Constant)]
    inputs = [p.name for p in parameters_of(function)]
    if any(name in inputs or _GRADIENT.match(name) or variable_of(name, inputs) for name in names):
        return False
    return any(map(_AUX.fullmatch, names))


def leaves_gradient_to_library(function: Any) -> bool:
    """Whether it is written in PyTorch or JAX, and returns no gradient beside its value."""
    if not callable(function) or hasattr(function, "forward") or not library_of(function):
        return False
    names = [each.__code__.co_name for each in wrappers(function) if hasattr(each, "__code__")]
    if any("value_and_grad" in word for word in [*names, *words_of(function)]):
        return False
    return _has_aux(function) or not _results(function)


def library_target(function: UserFunction, order: int) -> Target:
    """The gradient that the library gives, through whatever rules the function uses."""
    has_aux, has_rules = _has_aux(function), bool(rules_of(function))

    def value(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if has_aux:
            return result[0]
        if children(result) and not has_rules:  # a gradient must not pass as an output
            raise GradError(
                f"{name_of(function)} returns several results; end it with "
                "`return value, gradients`, or with `return value, aux` to check the library's own"
            )
        return result

    return _ENGINES[library_of(function)](function, value, order)


def with_own_arrays(target: Target) -> Target:
    """A hand-written gradient in PyTorch or JAX is given that library's arrays."""
    library = "" if target.has_engine or target.held else library_of(target.forward)
    if not library or (library == "torch" and "from_numpy" in words_of(target.backward)):
        return target
    convert, settings = _ARRAYS[library]
    unannotated = [p for p in target.parameters if p.annotation not in (float, "float")]
    arrays = {p.name for p in unannotated if p.default is p.empty}

    def run(arguments: Arguments, constants: Collection[Path]) -> ForwardRun:
        numbers = {n: x for n, x in arguments.items() if n in arrays and isinstance(x, float)}
        given = convert(arguments | {name: np.asarray(x) for name, x in numbers.items()})
        with settings(given):
            first = target.run(given, constants)

        def pull(upstream: list[Any]) -> Any:
            douts = [np.asarray(x) if isinstance(x, np.floating) else x for x in upstream]
            with settings(given):
                return as_plain(first.pull(convert(douts)))

        return first._replace(output=as_plain(first.output), pull=pull)

    return replace(target, run=run)
