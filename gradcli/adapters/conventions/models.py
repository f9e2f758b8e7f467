"""The methods of a class: a whole model with its weights, a layer, an activation or a loss."""

import ast
import copy
import inspect
from collections.abc import Callable, Collection
from dataclasses import replace
from inspect import Parameter
from typing import Any

from gradcli.adapters.conventions.costs import cost_target
from gradcli.adapters.conventions.functions import function_target
from gradcli.adapters.conventions.layers import object_target
from gradcli.adapters.conventions.passing import call, labels_among, required
from gradcli.adapters.conventions.records import Named
from gradcli.adapters.function_text import nodes_of, returned_names
from gradcli.adapters.parameters.construction import constructed
from gradcli.adapters.parameters.held import HELD, Held
from gradcli.adapters.parameters.returned import attributes_of, with_returned_weights
from gradcli.adapters.targets import Arguments, ForwardRun, Target, name_of, parameters_of
from gradcli.core.errors import GradError
from gradcli.core.gradient_names import holds_gradients, is_weight_name, weight_of
from gradcli.core.trees import Path, copied

_PASSES = (
    ("forward", "backward"),
    ("forward_pass", "backward_pass"),
    ("forward_propagation", "backward_propagation"),
    ("feedforward", "backprop"),
    ("forward", "backprop"),
    ("__call__", "backward"),
)
_COSTS = ("loss", "cost", "compute_loss", "compute_cost")
_VALUES = ("loss", "cost", "__call__")
_GRADIENTS = ("gradient", "grad", "derivative", "prime")


def _has(owner: Any, method: str) -> bool:
    """Every class can be called, but only some have objects that can."""
    kind = owner if inspect.isclass(owner) else type(owner)
    return any(method in vars(each) for each in kind.__mro__) and callable(getattr(owner, method))


def _passes(owner: Any, first: str = "") -> tuple[str, str] | None:
    pairs = (pair for pair in _PASSES if first in ("", pair[0]))
    return next((pair for pair in pairs if all(_has(owner, each) for each in pair)), None)


def _first_of(owner: Any, methods: Collection[str]) -> str:
    return next((each for each in methods if _has(owner, each)), "")


def is_model(code: Any) -> bool:
    """Whether a class or an object has methods that give a value and its gradients."""
    has_pair = _first_of(code, _VALUES) and _first_of(code, _GRADIENTS)
    return bool(_passes(code) or has_pair or _has(code, "loss"))


def is_method(named: Named) -> bool:
    """Whether `Class.method` or `model.method` was named. A static method is just a function."""
    if named.owner is None or inspect.ismodule(named.owner):
        return False
    if inspect.ismethod(named.code):
        return named.code.__self__ is named.owner and not inspect.isclass(named.owner)
    return inspect.isfunction(named.code) and required(parameters_of(named.code))[:1] == ["self"]


def model_target(named: Named) -> Target:
    """A class or an object, by the usual names of its methods."""
    owner = named.code
    passes, value = _passes(owner), _first_of(owner, _VALUES)
    gives_both = value == "loss" and len(returned_names(owner.loss)) > 1
    is_whole = gives_both and any(map(_is_gradients, returned_names(owner.loss)[1:]))
    return _target(named, owner, passes[0] if passes and not is_whole else value)


def _is_gradients(name: str) -> bool:
    return name in ("grads", "gradients")


def method_target(named: Named) -> Target:
    return _target(named, named.owner, _name_in(named.owner, named.code))


def _name_in(owner: Any, function: Any) -> str:
    """The name under which a function is a method of the owner; empty if it is none."""
    plain = getattr(function, "__func__", function)
    return next((n for n in dir(owner) if inspect.getattr_static(owner, n, None) is plain), "")


def _target(named: Named, owner: Any, method: str) -> Target:
    def on(instance: Any, function: Any) -> Any:
        name = _name_in(owner, function)
        return getattr(instance, name) if name else function

    passes = _passes(owner, method)
    backward = _name_in(owner, named.backward) if named.backward else passes and passes[1]
    if named.backward and not backward:
        raise GradError(f"{name_of(named.backward)} is not a method of {name_of(owner)}")
    if backward and not named.grad:
        named = named._replace(loss=named.loss or _own_cost(owner, method, backward))
        if named.loss is None:
            return object_target(named, owner, method, backward)
        return _holding(
            named,
            owner,
            method,
            lambda it: cost_target(getattr(it, method), getattr(it, backward), on(it, named.loss)),
        )
    gradient = _first_of(owner, _GRADIENTS) if method in _VALUES else ""
    if not named.grad and len(returned_names(getattr(owner, method))) > 1:
        gradient = ""

    def adapt(instance: Any) -> Target:
        grad = on(instance, named.grad) if named.grad else getattr(instance, gradient, None)
        if grad is None and _stores_gradients(getattr(instance, method)):
            return _storing_target(instance, method)
        return function_target(getattr(instance, method), grad)

    return _holding(named, owner, method, adapt)


def _stores_gradients(method: Any) -> bool:
    attributes = (node.attr for node in nodes_of(method) if isinstance(node, ast.Attribute))
    return len(returned_names(method)) == 1 and any(map(holds_gradients, attributes))


def _storing_target(instance: Any, name: str) -> Target:
    """One method that returns the loss, and leaves the gradients in `self.grads`."""
    method = getattr(instance, name)
    parameters = parameters_of(method)

    def run(arguments: Arguments, _: Collection[Path]) -> ForwardRun:
        def pull(_: list[Any]) -> None:
            call(method, parameters, arguments)

        # On a copy, so that the gradients are written by the backward pass alone.
        loss = call(getattr(copy.deepcopy(instance), name), parameters, copied(arguments))
        if isinstance(loss, tuple):
            return function_target(method).run(arguments, ())
        return ForwardRun(loss, pull)

    return Target(name, method, method, parameters, run, takes_upstream=False)


def _own_cost(owner: Any, forward: str, backward: str) -> Any:
    """The method for the cost, if `backward(x, y)` takes labels that the forward pass does not."""
    inputs, taken = (required(parameters_of(getattr(owner, each))) for each in (forward, backward))
    if labels_among(inputs) or not labels_among(taken):
        return None
    if cost := _first_of(owner, _COSTS):
        return getattr(owner, cost)
    if backward == "backprop":
        raise GradError(
            f"{name_of(owner)}.{backward} takes labels; name the cost that it differentiates, "
            "a function of the output and the labels, with --loss"
        )
    return None


def _trains(target: Target, weights: Arguments) -> bool:
    """Whether the gradients are for what the object holds, and not for the inputs alone."""
    held, inputs = attributes_of(weights), required(target.parameters)
    if any(weight_of(name, held) for name in returned_names(target.backward)):
        return True
    has_many = any(is_weight_name(name) and "" not in own for name, own in held.items())
    has_labels = bool(labels_among([name.removesuffix("_batch") for name in inputs]))
    return has_many or (has_labels and not any(map(is_weight_name, inputs)))


def _with_labels_required(parameters: list[Parameter]) -> list[Parameter]:
    """Without its labels, `loss(X, y=None)` only predicts."""
    labels = labels_among([p.name for p in parameters])
    leading = len(required(parameters))
    return [
        p.replace(default=p.empty)
        if at == leading and p.name in labels and p.default is None
        else p
        for at, p in enumerate(parameters)
    ]


def _holding(named: Named, owner: Any, method: str, adapt: Callable[[Any], Target]) -> Target:
    """The target that `adapt` makes of an object, run each time on a copy with other weights."""
    names = [p.name for p in parameters_of(getattr(owner, method))]
    names += [p.name for p in parameters_of(named.loss)] if named.loss else []
    instance, settings = constructed(owner, named, names)
    target = adapt(instance)
    target = replace(target, parameters=_with_labels_required(target.parameters))
    held = Held(instance, names)
    trained = held.weights if named.loss or _trains(target, held.weights) else {}

    def run(arguments: Arguments, constants: Collection[Path]) -> ForwardRun:
        inputs = dict(arguments)
        weights = inputs.pop(HELD, held.weights)
        fresh = held.layer_with(weights)
        first = adapt(fresh).run(inputs, constants)

        def pull(upstream: list[Any]) -> Any:
            def backward(model: Any) -> Any:
                own = first if model is fresh else adapt(model).run(copied(inputs), constants)
                return own.pull(upstream)

            returned, stored = held.backward(fresh, weights, backward)
            return with_returned_weights(returned, stored, first.gradient_names, weights, inputs)

        return first._replace(pull=pull) if trained else first

    return replace(target, name=name_of(owner), run=run, held=trained, settings=settings)
