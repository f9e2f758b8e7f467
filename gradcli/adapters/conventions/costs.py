"""A forward pass, a separate cost, and a backward pass that takes what it needs by name."""

from collections.abc import Collection, Sequence
from inspect import Parameter
from typing import Any

from gradcli.adapters.conventions.passing import (
    CACHE_NAMES,
    call,
    labels_among,
    passed_on,
    required,
)
from gradcli.adapters.function_text import returned_names
from gradcli.adapters.targets import (
    Arguments,
    ForwardRun,
    Target,
    UserFunction,
    name_of,
    parameters_of,
)
from gradcli.core.errors import GradError
from gradcli.core.trees import Path

_DATA_NAMES = ("x", "X", "inputs")


def _prediction_parameter(forward: UserFunction, cost: UserFunction, output: str) -> str:
    """The cost's parameter for the output; empty for a cost that gets it from the model itself."""
    names, inputs = required(parameters_of(cost)), [p.name for p in parameters_of(forward)]
    labels = labels_among(names)
    is_method = getattr(cost, "__self__", cost) is getattr(forward, "__self__", None)
    if name_of(forward) in getattr(getattr(cost, "__code__", None), "co_names", ()):
        return ""
    if output in names:
        return output
    if not names or (is_method and len(labels) < 2 and set(names) <= {*inputs, *labels}):
        return ""
    others = [name for name in names if name not in labels] or names
    return next((name for name in others if name not in inputs), others[0])


def _renamed(unknown: Sequence[str], unclaimed: Sequence[str]) -> dict[str, str]:
    """The inputs that the backward pass has another name for: x for a, or Y for y."""
    labels = labels_among(unclaimed)
    others = [name for name in unclaimed if name not in labels]
    options = {name: others for name in unknown if name in _DATA_NAMES}
    options |= dict.fromkeys(labels_among(unknown), labels)
    return {name: found[0] for name, found in options.items() if len(found) == 1}


def cost_target(forward: UserFunction, backward: UserFunction, cost: UserFunction) -> Target:
    """As in `A2, cache = forward(X, parameters)`, `cost(A2, Y)`, `backward(cache, X, Y)`.

    A cost that returns `(loss, dout)` hands `dout` to the backward pass.
    """
    own, of_cost, of_backward = map(parameters_of, (forward, cost, backward))
    inputs, results = [p.name for p in own], returned_names(forward) or [""]
    prediction = _prediction_parameter(forward, cost, results[0])
    computed = {prediction, *results, *CACHE_NAMES}
    starred = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    added = [p for p in of_cost if p.name not in {*inputs, *computed} and p.kind not in starred]
    parameters = _in_order([*own, *added])
    given = [p.name for p in parameters]
    taken = required(of_backward)
    unknown = [name for name in taken if name not in {*given, *computed}]
    renamed = _renamed(unknown, [name for name in required(parameters) if name not in taken])
    unknown = [name for name in unknown if name not in renamed]

    def run(arguments: Arguments, _: Collection[Path]) -> ForwardRun:
        result = call(forward, own, {n: x for n, x in arguments.items() if n in inputs})
        items = result if isinstance(result, tuple) else (result,)
        known = dict(zip(results, items, strict=False)) if len(results) == len(items) else {}
        if len(items) > 1:
            known |= dict.fromkeys(CACHE_NAMES, items[-1])
        before = {prediction: items[0]} | known | arguments
        value = call(cost, of_cost, passed_on(before | {prediction: items[0]}, parameters, of_cost))
        loss, *douts = value if isinstance(value, tuple) else (value,)

        def pull(_: list[Any]) -> Any:
            spare = [*douts[:1], *items[1:][-1:]] if douts else []  # dout, and then the cache
            if len(spare) < len(unknown):
                raise _unknown_argument(backward, unknown[0], [*given, *known])
            named = passed_on(before, parameters, of_backward)
            named |= {name: arguments[own_name] for name, own_name in renamed.items()}
            return call(backward, of_backward, named | dict(zip(unknown, spare, strict=False)))

        return ForwardRun(loss, pull, returned_names(backward))

    return Target(name_of(forward), forward, backward, parameters, run, takes_upstream=False)


def _in_order(parameters: Sequence[Parameter]) -> list[Parameter]:
    """As a signature has them."""
    return sorted(parameters, key=lambda p: (p.kind, p.default is not p.empty))


def _unknown_argument(backward: UserFunction, name: str, known: Sequence[str]) -> GradError:
    return GradError(
        f"{name_of(backward)} takes {name}, which neither the forward pass nor the cost takes or "
        f"returns; give it one of their names ({', '.join(filter(None, dict.fromkeys(known)))}), "
        f"or if it is the upstream gradient, let the cost return (loss, {name})"
    )
