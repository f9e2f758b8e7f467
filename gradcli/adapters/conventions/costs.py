"""A forward pass, a separate cost, and a backward pass that takes what it needs by name."""

from collections.abc import Collection, Sequence
from inspect import Parameter
from typing import Any

from gradcli.adapters.conventions.passing import CACHE_NAMES, call, passed_on, required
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
from gradcli.core.gradient_names import target_names
from gradcli.core.trees import Path


def _prediction_parameter(names: Sequence[str], output: str, inputs: Collection[str]) -> str:
    """The cost's parameter for the output: that of its name, or the first that is not data."""
    if output in names:
        return output
    labels = target_names([*names, "pred"])
    others = [name for name in names if name not in labels] or names
    return next((name for name in others if name not in inputs), others[0])


def cost_target(forward: UserFunction, backward: UserFunction, cost: UserFunction) -> Target:
    """As in `A2, cache = forward(X, parameters)`, `cost(A2, Y)`, `backward(cache, X, Y)`.

    A cost that returns `(loss, dout)` hands `dout` to the backward pass.
    """
    own, of_cost, of_backward = map(parameters_of, (forward, cost, backward))
    inputs, results = [p.name for p in own], returned_names(forward) or [""]
    if not required(of_cost):
        raise GradError(f"{name_of(cost)} has no parameter for the output of {name_of(forward)}")
    prediction = _prediction_parameter(required(of_cost), results[0], inputs)
    computed = {prediction, *results, *CACHE_NAMES}
    starred = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    added = [p for p in of_cost if p.name not in {*inputs, *computed} and p.kind not in starred]
    parameters = _in_order([*own, *added])
    given = [p.name for p in parameters]
    # What the backward pass calls by other names: x for the forward pass's a, and then dout.
    unknown = [name for name in required(of_backward) if name not in {*given, *computed}]
    unclaimed = [name for name in required(parameters) if name not in required(of_backward)]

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
            spare = douts[:1] + list(items[1:])[-1:] if douts else [arguments[n] for n in unclaimed]
            if len(spare) < len(unknown) or (not douts and 0 < len(unknown) < len(spare)):
                raise _unknown_argument(backward, unknown[0], [*given, *known])
            if not douts and any(name.startswith(("d", "grad")) for name in unknown):
                raise GradError(
                    f"{name_of(backward)} takes {unknown[0]}, so {name_of(cost)} must return "
                    f"(loss, {unknown[0]}); or leave out --loss, and check each on its own"
                )
            named = passed_on(before, parameters, of_backward)
            return call(backward, of_backward, named | dict(zip(unknown, spare, strict=False)))

        return ForwardRun(loss, pull, returned_names(backward))

    return Target(name_of(forward), forward, backward, parameters, run, takes_upstream=False)


def _in_order(parameters: Sequence[Parameter]) -> list[Parameter]:
    """As a signature has them."""
    return sorted(parameters, key=lambda p: (p.kind, p.default is not p.empty))


def _unknown_argument(backward: UserFunction, name: str, known: Sequence[str]) -> GradError:
    return GradError(
        f"{name_of(backward)} takes {name}, which neither the forward pass nor the cost takes or "
        f"returns; give it one of their names: {', '.join(filter(None, dict.fromkeys(known)))}"
    )
