"""A forward and a backward pass: two functions and a cache, or the methods of an object."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from inspect import Parameter
from typing import Any

from gradcli.adapters.conventions.passing import (
    call,
    call_around,
    one_or_all,
    passed_on,
    required,
    spread,
)
from gradcli.adapters.function_text import returned_names
from gradcli.adapters.parameters.held import HELD, Held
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
from gradcli.core.trees import Path


class _Caller:
    """How a backward pass takes upstream gradients, the cache, and the forward pass's arguments."""

    def __init__(
        self, forward: UserFunction, backward: UserFunction, name: str, has_cache: bool
    ) -> None:
        self.inputs = parameters_of(forward)
        self.gradient_names = returned_names(backward)
        self._name, self._has_cache = name, has_cache
        self._parameters = parameters_of(backward)
        self._shared = self._shared_parameters()
        own = [p for p in self._parameters if p not in self._shared]
        self._cache_leads = len(own) > 1 and own[0].name == "cache"
        self.slots = _upstream_slots(own, has_cache)

    def _shared_parameters(self) -> list[Parameter]:
        """Those that are the forward pass's own again, and not a name reused for cache or dout."""
        inputs = {p.name for p in self.inputs if p.kind is not p.VAR_POSITIONAL}
        needed = required(self._parameters)
        again = [name for name in needed if name in inputs and name != "cache"]
        if self._has_cache and "cache" not in needed:
            again = again[1:]
        elif len(again) == len(needed):
            again = []
        optional = [p.name for p in self._parameters[1:] if p.default is not p.empty]
        return [
            p
            for p in self._parameters
            if p.kind is p.VAR_KEYWORD or p.name in again or p.name in inputs.intersection(optional)
        ]

    def output(self, result: Any) -> Any:
        if not self._has_cache:
            return result
        if not isinstance(result, tuple | list) or len(result) < 2:
            raise GradError(f"{self._name} does not return (out, cache)")
        return one_or_all(result[:-1])

    def pull(
        self, backward: UserFunction, arguments: Arguments, result: Any, upstream: list[Any]
    ) -> Any:
        douts, cache = spread(upstream, self.slots), [result[-1]] if self._has_cache else []
        unnamed = cache + douts if self._cache_leads else douts + cache
        named = passed_on(arguments, self.inputs, self._shared)
        return call_around(backward, self._parameters, named, unnamed)


def _upstream_slots(parameters: Sequence[Parameter], has_cache: bool) -> int:
    caches = 1 if has_cache else 0
    if any(p.kind is Parameter.VAR_POSITIONAL for p in parameters):
        return 2 - caches
    return max(len(required(parameters)) - caches, 1) if len(parameters) > caches else 0


def layer_target(forward: UserFunction, backward: UserFunction) -> Target:
    """`forward(...) -> (out, ..., cache)` with `backward(dout, ..., cache)`."""
    caller = _Caller(forward, backward, name_of(forward), has_cache=True)

    def run(arguments: Arguments, _: Collection[Path]) -> ForwardRun:
        result = call(forward, caller.inputs, arguments)
        return ForwardRun(
            caller.output(result),
            lambda upstream: caller.pull(backward, arguments, result, upstream),
            caller.gradient_names,
        )

    return Target(name_of(forward), forward, backward, caller.inputs, run, caller.slots > 0)


def object_target(layer: Any, values: Mapping[str, Any]) -> Target:
    """A class or object with `forward` and `backward`. A constructor takes the values it names."""
    name, settings = name_of(layer), {}
    if not (hasattr(layer, "forward") and hasattr(layer, "backward")):
        raise GradError(f"{name} needs both a forward and a backward method")
    if inspect.isclass(layer):
        settings = {p.name: values[p.name] for p in parameters_of(layer) if p.name in values}
        if missing := [each for each in required(parameters_of(layer)) if each not in settings]:
            raise GradError(f"{name}() needs {missing[0]}; give it with --at {missing[0]}=VALUE")
        with user_code(name):
            layer = layer(**settings)
    has_cache = any(p.name == "cache" for p in parameters_of(layer.backward))
    caller = _Caller(layer.forward, layer.backward, f"{name}.forward", has_cache)
    held = Held(layer, [p.name for p in caller.inputs])

    def run(arguments: Arguments, _: Collection[Path]) -> ForwardRun:
        inputs = dict(arguments)
        weights = inputs.pop(HELD, {})
        fresh = held.layer_with(weights)
        result = call(fresh.forward, caller.inputs, inputs)

        def pull(upstream: list[Any]) -> Any:
            def backward(layer: Any) -> Any:
                return caller.pull(layer.backward, inputs, result, upstream)

            returned, stored = held.backward(fresh, weights, backward)
            return (returned, stored) if weights else returned

        return ForwardRun(caller.output(result), pull, caller.gradient_names)

    return Target(
        name,
        layer.forward,
        layer.backward,
        caller.inputs,
        run,
        caller.slots > 0,
        held=held.weights,
        settings=tuple(settings),
    )
