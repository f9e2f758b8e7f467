"""The calling conventions of hand-written gradients, each reduced to one `Target`."""

import inspect
import io
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any

import numpy as np

from gradcli.blackbox.held import HELD, Held
from gradcli.blackbox.trees import kind, map_leaves, plain
from gradcli.errors import GradError

Function = Callable[..., Any]
Arguments = dict[str, Any]
Pullback = Callable[[list[Any]], Any]  # an upstream gradient per output -> gradients as returned

UPSTREAM_NAMES = ("dout", "grad_output", "grad_out", "upstream")


@dataclass(frozen=True)
class Target:
    """Code to check, without a point to check it at."""

    name: str
    forward: Function  # the user's own callables; for a class, its methods
    backward: Function  # the same as `forward` where one function returns both
    parameters: list[Parameter]  # the forward pass's inputs, without self or ctx
    run: Callable[[Arguments], tuple[Any, Pullback]]  # the output, and the backward pass after it
    takes_upstream: bool
    upstream_parameter: str = ""  # the input that is the upstream gradient, if one is
    by_position: bool = False  # a gradient per input, in order, whatever their names
    # An object's weights. If it has any, its pullback gives (as returned, as stored by name).
    held: Arguments = field(default_factory=dict)
    settings: tuple[str, ...] = ()  # the named values that a constructor took


class TargetRaised(GradError):
    """The user's code raised; the message says what and where."""


@contextmanager
def user_code(name: str) -> Iterator[None]:
    """Silence the user's code, and turn whatever it raises into a `TargetRaised`."""
    with redirect_stdout(io.StringIO()), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            yield
        except GradError:
            raise
        except (Exception, SystemExit) as error:
            raise TargetRaised(f"{name} raised {_describe(error)}") from error


def _describe(error: BaseException) -> str:
    text = type(error).__name__ + (f": {error}" if str(error) else "")
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(_LIBRARIES)
    ]
    return text + (" ({}, line {})".format(*frames[-1]) if frames else "")


_LIBRARIES = ("gradcli.", "numpy.", "torch.", "importlib", "_frozen_importlib", "contextlib")


def name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def parameters_of(function: Function) -> list[Parameter]:
    if not callable(function):
        raise GradError(f"expected a function, but got {type(function).__name__}")
    if isinstance(function, np.ufunc):
        return [Parameter(name, Parameter.POSITIONAL_ONLY) for name in "xyz"[: function.nin]]
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have no signature
        return [Parameter("args", Parameter.VAR_POSITIONAL)]


def _required(parameters: list[Parameter]) -> list[str]:
    starred = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    return [p.name for p in parameters if p.default is p.empty and p.kind not in starred]


def _call(function: Function, parameters: list[Parameter], arguments: Arguments) -> Any:
    """Pass arguments by position up to the first that is left out, and by name after it."""
    rest = dict(arguments)
    positional: list[Any] = []
    for parameter in parameters:
        if parameter.name not in rest or parameter.kind is Parameter.KEYWORD_ONLY:
            break
        value = rest.pop(parameter.name)
        positional += value if parameter.kind is Parameter.VAR_POSITIONAL else [value]
    return function(*positional, **rest)


def _one_or_all(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)


def _spread(upstream: list[Any], slots: int) -> list[Any]:
    """Upstream gradients as the arguments of a backward pass that takes `slots` of them."""
    return [_one_or_all(upstream)] if slots == 1 else upstream if slots else []


def _upstream_slots(parameters: list[Parameter]) -> int:
    if any(p.kind is Parameter.VAR_POSITIONAL for p in parameters):
        return 2
    return len(_required(parameters)) or min(len(parameters), 1)


def function_target(f: Function, grad: Function | None = None) -> Target:
    """`f` with its gradient function, or alone when it returns (value, gradients)."""
    if grad is None:
        return _combined_target(f)
    parameters, grad_parameters = parameters_of(f), parameters_of(grad)
    names, grad_names = [p.name for p in parameters], [p.name for p in grad_parameters]
    extra = [name for name in grad_names if name in UPSTREAM_NAMES and name not in names]
    by_name = set(names) & set(grad_names) and set(_required(grad_parameters)) <= {*names, *extra}

    def run(arguments: Arguments) -> tuple[Any, Pullback]:
        def pull(upstream: list[Any]) -> Any:
            if by_name:
                shared = {name: arguments[name] for name in grad_names if name in arguments}
                douts = dict.fromkeys(extra, _one_or_all(upstream))
                return _call(grad, grad_parameters, shared | douts)

            def with_upstream(*args: Any, **kwargs: Any) -> Any:
                at = grad_names.index(extra[0]) if extra else 0
                return grad(*args[:at], *_spread(upstream, len(extra)), *args[at:], **kwargs)

            return _call(with_upstream, parameters, arguments)

        return _call(f, parameters, arguments), pull

    return Target(name_of(f), f, grad, parameters, run, takes_upstream=bool(extra))


def _combined_target(f: Function) -> Target:
    parameters = parameters_of(f)
    dout = parameters[-1].name if parameters and parameters[-1].name in UPSTREAM_NAMES else ""

    def run(arguments: Arguments) -> tuple[Any, Pullback]:
        result = _call(f, parameters, arguments)
        if not isinstance(result, tuple | list) or len(result) < 2:
            raise GradError(
                f"{name_of(f)} does not return (value, gradients); "
                "name its gradient with --grad, or its backward pass with --backward"
            )
        return result[0], lambda _: _one_or_all(list(result[1:]))

    return Target(name_of(f), f, f, parameters, run, bool(dout), upstream_parameter=dout)


def _backward_through_cache(result: Any, backward: Function, name: str) -> tuple[Any, Pullback]:
    if not isinstance(result, tuple | list) or len(result) < 2:
        raise GradError(f"{name} does not return (out, cache)")
    *outputs, cache = result

    def pull(upstream: list[Any]) -> Any:
        parameters = parameters_of(backward)
        names = [p.name for p in parameters]
        if len(names) > 1 and names[0] == "cache":
            return backward(cache, *_spread(upstream, _upstream_slots(parameters[1:])))
        slots = max(_upstream_slots(parameters) - 1, len(names) > 1)
        return backward(*_spread(upstream, slots), cache)

    return _one_or_all(outputs), pull


def layer_target(forward: Function, backward: Function) -> Target:
    """`forward(...) -> (out, ..., cache)` with `backward(dout, ..., cache)`."""
    parameters = parameters_of(forward)

    def run(arguments: Arguments) -> tuple[Any, Pullback]:
        result = _call(forward, parameters, arguments)
        return _backward_through_cache(result, backward, name_of(forward))

    takes_upstream = [p.kind for p in parameters_of(backward)] != [Parameter.POSITIONAL_OR_KEYWORD]
    return Target(name_of(forward), forward, backward, parameters, run, takes_upstream)


def class_target(layer: Any, settings: Mapping[str, Any] | None = None) -> Target:
    """A class or object with `forward` and `backward`; `settings` go to the constructor."""
    name = name_of(layer)
    if not (hasattr(layer, "forward") and hasattr(layer, "backward")):
        raise GradError(f"{name} needs both a forward and a backward method")
    if any(base.__module__ == "torch.autograd.function" for base in getattr(layer, "__mro__", ())):
        return torch_target(layer)
    if inspect.isclass(layer):
        missing = [each for each in _required(parameters_of(layer)) if each not in (settings or {})]
        if missing:
            raise GradError(f"{name}() needs {missing[0]}; give it with --at {missing[0]}=VALUE")
        with user_code(name):
            layer = layer(**(settings or {}))
    parameters, backward_parameters = parameters_of(layer.forward), parameters_of(layer.backward)
    has_cache = any(p.name == "cache" for p in backward_parameters)
    slots = _upstream_slots(backward_parameters) - has_cache
    held = Held(layer, [p.name for p in parameters])

    def run(arguments: Arguments) -> tuple[Any, Pullback]:
        inputs = dict(arguments)
        weights = inputs.pop(HELD, {})
        fresh = held.layer_with(weights)
        result = _call(fresh.forward, parameters, inputs)

        def passes(layer: Any) -> tuple[Any, Pullback]:
            if has_cache:
                return _backward_through_cache(result, layer.backward, f"{name}.forward")
            return result, lambda upstream: layer.backward(*_spread(upstream, slots))

        def pull(upstream: list[Any]) -> Any:
            return held.backward(fresh, weights, lambda layer: passes(layer)[1](upstream))

        return (passes(fresh)[0], pull) if weights else passes(fresh)

    forward, backward = layer.forward, layer.backward
    return Target(name, forward, backward, parameters, run, slots > 0, held=held.weights)


def torch_target(function: Any) -> Target:
    """A `torch.autograd.Function`. Arrays reach it as tensors, and scalars as they are."""
    import torch

    parameters = parameters_of(function.forward)
    if function.setup_context is torch.autograd.Function.setup_context:
        parameters = parameters[1:]

    def tensor(_: Any, leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray):
            return leaf
        return torch.from_numpy(leaf).requires_grad_(kind(leaf) == "f")

    def run(arguments: Arguments) -> tuple[Any, Pullback]:
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        output = _call(function.apply, parameters, map_leaves(tensor, defaults | arguments))
        outputs = output if isinstance(output, tuple) else (output,)

        def pull(upstream: list[Any]) -> Any:
            # Called directly: the engine would sum a wrong shape away, or raise on it.
            context = next(out.grad_fn for out in outputs if out.grad_fn is not None)
            pairs = zip(upstream, outputs, strict=True)
            with torch.no_grad():
                douts = [torch.as_tensor(0 if d is None else d, dtype=o.dtype) for d, o in pairs]
                return function.backward(context, *douts)

        return map_leaves(lambda _, leaf: plain(leaf), output), pull

    return Target(
        function.__name__,
        function.forward,
        function.backward,
        parameters,
        run,
        True,
        by_position=True,
    )
