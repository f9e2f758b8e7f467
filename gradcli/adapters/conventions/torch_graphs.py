"""PyTorch code that autograd differentiates: modules, `torch.library` ops and plain functions."""

import copy
import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from inspect import Parameter
from typing import Any

import numpy as np

from gradcli.adapters.conventions.engines import as_plain, per_argument, with_steady_constants
from gradcli.adapters.conventions.passing import call
from gradcli.adapters.conventions.pytorch import backward_of
from gradcli.adapters.conventions.reach import is_custom_op, is_torch_function, rules_of
from gradcli.adapters.conventions.records import Named
from gradcli.adapters.conventions.tensors import (
    differentiable,
    float_type,
    gradients_of,
    real_tensors,
    sources_of,
    tensors,
    to_order,
    torch_settings,
)
from gradcli.adapters.parameters.construction import constructed
from gradcli.adapters.parameters.held import HELD, Stored
from gradcli.adapters.targets import (
    Arguments,
    ForwardRun,
    Target,
    UserFunction,
    name_of,
    parameters_of,
    user_code,
)
from gradcli.core.errors import GradError
from gradcli.core.trees import Path, plain

# From the weights and a float type: what to call, and the weights as it holds them.
Maker = Callable[[Arguments, Any], tuple[UserFunction, Arguments]]


def _graph_target(
    code: Any, forward: UserFunction, parameters: list[Parameter], make: Maker, order: int
) -> Target:
    def run(arguments: Arguments, constants: Collection[Path]) -> ForwardRun:
        given = tensors(arguments)
        weights = given.pop(HELD, {})
        with torch_settings([given, weights]):
            function, held = make(weights, float_type([given, weights]))
            sources = sources_of(given, constants) | {(HELD, n): each for n, each in held.items()}
            result = call(function, parameters, given)
            outputs = to_order(order, differentiable(result, name_of(code)), sources)

        def pull(upstream: list[Any]) -> Any:
            with torch_settings([given, weights]):
                found = gradients_of(outputs, sources, upstream)
            returned = per_argument(parameters, given, found)
            stored = Stored({name: plain(found[HELD, name]) for name in held}, {}, {})
            return (returned or None, stored) if held else returned

        # The engine tracks writes, such as those of ReLU(inplace=True).
        return ForwardRun(as_plain(tuple(outputs)), pull, overwritten=real_tensors(given))

    rules = [backward_of(rule) for rule in rules_of(code) if is_torch_function(rule)]
    rules += [op._backward_fn for op in rules_of(code) if is_custom_op(op) and op._backward_fn]
    backward = rules[0] if rules else forward
    target = Target(name_of(code), forward, backward, parameters, run, True, has_engine=True)
    return with_steady_constants(target)


def autograd_target(code: UserFunction, function: UserFunction, order: int) -> Target:
    """`function` calls the user's `code`, and returns what is to be differentiated."""
    return _graph_target(code, code, parameters_of(code), lambda *_: (function, {}), order)


def op_target(op: Any, order: int) -> Target:
    """A `torch.library.custom_op`, or an operator of `torch.ops`."""
    if is_custom_op(op):
        forward, parameters = op._init_fn, parameters_of(op._init_fn)
    else:
        forward, parameters = op, _schema_parameters(getattr(op, "default", op)._schema.arguments)
    target = _graph_target(op, forward, parameters, lambda *_: (op, {}), order)
    return replace(target, name=name_of(forward))


def _schema_parameters(arguments: Sequence[Any]) -> list[Parameter]:
    return [
        Parameter(
            "input" if each.name == HELD else each.name,
            Parameter.KEYWORD_ONLY if each.kwarg_only else Parameter.POSITIONAL_OR_KEYWORD,
            default=each.default_value if each.has_default_value() else Parameter.empty,
        )
        for each in arguments
    ]


def module_target(named: Named) -> Target:
    """An `nn.Module` or its class, by its inputs and the parameters that are not frozen."""
    name, inputs = name_of(named.code), [p.name for p in parameters_of(named.code.forward)]
    if named.loss is not None:
        raise GradError(f"{name} is checked for any upstream gradient, so leave out --loss")
    with torch_settings(()):
        module, settings = constructed(
            named.code, named._replace(values=tensors(named.values)), inputs
        )
    with user_code(name):
        trained = {key: each for key, each in module.named_parameters() if each.requires_grad}
        weights = {key: plain(each.double()).copy() for key, each in trained.items()}
    if inspect.isclass(named.code):
        _unsettle(weights)

    def make(weights: Arguments, dtype: Any) -> tuple[UserFunction, Arguments]:
        """A copy for each call, so that running means and other state start afresh."""
        import torch

        state = [[vars(part) for part in module.modules()]]
        new = {id(x): x.detach().to(dtype, copy=True) for x in real_tensors(state).values()}
        held = {key: torch.nn.Parameter(x.to(dtype, copy=True)) for key, x in weights.items()}
        new |= {id(trained[key]): each for key, each in held.items()}
        return copy.deepcopy(module, new), held

    target = _graph_target(module, module.forward, parameters_of(module.forward), make, named.order)
    return replace(target, held=weights, settings=settings)


def _unsettle(weights: Arguments) -> None:
    """Weights that start as all ones or all zeros would hide a factor or a term that is missing."""
    random = np.random.default_rng(0)
    for value in weights.values():
        if value.size and np.ptp(value) == 0:
            value += random.uniform(0.1, 0.4, value.shape) * (value.flat[0] or 1)
