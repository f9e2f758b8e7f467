"""Arguments that are parameter objects, in whose `.grad` the backward pass leaves its result."""

from collections.abc import Collection
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from gradcli.adapters.parameters.held import HELD, Held
from gradcli.adapters.targets import Arguments, ForwardRun, Target
from gradcli.core.trees import Path, copied, leaves


def with_parameter_objects(target: Target, arguments: Arguments) -> tuple[Target, Arguments]:
    """The target holding those arguments as a layer holds its weights, and the other arguments."""
    names = {path[0] for path, leaf in leaves(arguments) if hasattr(leaf, "grad")}
    boxes = {name: value for name, value in arguments.items() if name in names}
    held = Held(SimpleNamespace(**boxes), ())
    if target.held or not held.weights:
        return target, arguments

    def run(arguments: Arguments, constants: Collection[Path]) -> ForwardRun:
        inputs = dict(arguments)
        weights = inputs.pop(HELD)
        fresh = held.layer_with(weights)
        first = target.run(inputs | vars(fresh), constants)

        def pull(upstream: list[Any]) -> Any:
            def backward(holder: Any) -> Any:
                if holder is fresh:
                    return first.pull(upstream)
                # The cache leads to the objects of its own forward pass.
                return target.run(copied(inputs) | vars(holder), constants).pull(upstream)

            return held.backward(fresh, weights, backward)

        return first._replace(pull=pull)

    others = {name: value for name, value in arguments.items() if name not in names}
    return replace(target, run=run, held=held.weights), others
