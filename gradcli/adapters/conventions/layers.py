"""A forward and a backward pass: two functions and a cache, or the methods of an object."""

from collections.abc import Collection, Sequence
from inspect import Parameter
from operator import attrgetter
from typing import Any

from gradcli.adapters.conventions.passing import (
    CACHE_NAMES,
    call,
    call_around,
    labels_among,
    one_or_all,
    passed_on,
    required,
    spread,
)
from gradcli.adapters.conventions.records import Named
from gradcli.adapters.function_text import returned_names
from gradcli.adapters.parameters.construction import constructed
from gradcli.adapters.parameters.held import HELD, Held
from gradcli.adapters.parameters.returned import with_returned_weights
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
        self._cache_leads = len(own) > 1 and own[0].name in CACHE_NAMES
        self.slots = _upstream_slots(own, has_cache)
        douts = [name for name in required(own) if name not in CACHE_NAMES][: self.slots]
        outputs = returned_names(forward)
        self._outputs = _with_gradients(outputs[:-1] if has_cache else outputs, douts)
        self.question = ""
        if labels := labels_among(douts):
            self.question = (
                f"does {name_of(backward)} take labels in {labels[0]}? Read as the upstream "
                "gradient, they disagree. Name the cost that it differentiates with --loss"
            )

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
        if self._outputs and isinstance(result, tuple | list):
            return one_or_all([result[place] for place in self._outputs])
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


def _with_gradients(outputs: Sequence[str], douts: Sequence[str]) -> list[int]:
    """The places of the outputs that the upstream gradients are named for, if that is not all."""
    owners = [variable_of(name, outputs) for name in douts]
    places = [outputs.index(owner) for owner in owners if owner]
    return places if len(set(places)) == len(douts) < len(outputs) else []


def _upstream_slots(parameters: Sequence[Parameter], has_cache: bool) -> int:
    caches = 1 if has_cache else 0
    if any(p.kind is Parameter.VAR_POSITIONAL for p in parameters):
        return 2 - caches
    return max(len(required(parameters)) - caches, 1) if len(parameters) > caches else 0


def layer_target(forward: UserFunction, backward: UserFunction) -> Target:
    """`forward(...) -> (out, ..., cache)` with `backward(dout, ..., cache)`."""
    caller = _Caller(forward, backward, name_of(forward), has_cache=True)
    # As in `out = forward(x)` with `backward(dout, x)`.
    rest = required(parameters_of(backward))[1:]
    needs_no_cache = bool(rest) and set(rest) <= {p.name for p in caller.inputs} - {*CACHE_NAMES}
    bare = _Caller(forward, backward, name_of(forward), has_cache=False)

    def run(arguments: Arguments, _: Collection[Path]) -> ForwardRun:
        result = call(forward, caller.inputs, arguments)
        used = bare if needs_no_cache and not isinstance(result, tuple | list) else caller
        return ForwardRun(
            used.output(result),
            lambda upstream: used.pull(backward, arguments, result, upstream),
            caller.gradient_names,
            caller.question,
        )

    return Target(name_of(forward), forward, backward, caller.inputs, run, caller.slots > 0)


def object_target(
    named: Named, owner: Any, forward_name: str = "forward", backward_name: str = "backward"
) -> Target:
    """A class or object with a method for each pass."""
    name = name_of(owner)
    if not (hasattr(owner, forward_name) and hasattr(owner, backward_name)):
        raise GradError(f"{name} needs both a forward and a backward method")
    forward_of, backward_of = attrgetter(forward_name), attrgetter(backward_name)
    layer, settings = constructed(owner, named, [p.name for p in parameters_of(forward_of(owner))])
    has_cache = any(p.name == "cache" for p in parameters_of(backward_of(layer)))
    caller = _Caller(forward_of(layer), backward_of(layer), f"{name}.{forward_name}", has_cache)
    held = Held(layer, [p.name for p in caller.inputs])

    def run(arguments: Arguments, _: Collection[Path]) -> ForwardRun:
        inputs = dict(arguments)
        weights = inputs.pop(HELD, {})
        fresh = held.layer_with(weights)
        result = call(forward_of(fresh), caller.inputs, inputs)

        def pull(upstream: list[Any]) -> Any:
            def backward(layer: Any) -> Any:
                return caller.pull(backward_of(layer), inputs, result, upstream)

            returned, stored = held.backward(fresh, weights, backward)
            if not weights:
                return returned
            if _has_lists(returned):
                names = caller.gradient_names
                return with_returned_weights(returned, stored, names, weights, inputs)
            return returned, stored

        return ForwardRun(caller.output(result), pull, caller.gradient_names, caller.question)

    return Target(
        name,
        forward_of(layer),
        backward_of(layer),
        caller.inputs,
        run,
        caller.slots > 0,
        held=held.weights,
        settings=settings,
    )


def _has_lists(returned: Any) -> bool:
    items = returned if isinstance(returned, tuple) else [returned]
    return any(isinstance(each, list) for each in items)
