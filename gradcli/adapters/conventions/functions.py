"""A function with its gradient function, or one that returns both."""

from collections.abc import Collection
from typing import Any

from gradcli.adapters.conventions.passing import (
    UPSTREAM_NAMES,
    call,
    one_or_all,
    overridden,
    passed_on,
    required,
    spread,
)
from gradcli.adapters.conventions.results import ResultReader
from gradcli.adapters.function_text import returned_names
from gradcli.adapters.targets import (
    Arguments,
    ForwardRun,
    Target,
    UserFunction,
    name_of,
    parameters_of,
)
from gradcli.core.trees import Path, item_at


def function_target(f: UserFunction, grad: UserFunction | None = None) -> Target:
    """`f` with its gradient function, or alone when it returns its value and gradients."""
    if grad is None:
        return _combined_target(f)
    parameters, grad_parameters = parameters_of(f), parameters_of(grad)
    names, grad_names = [p.name for p in parameters], [p.name for p in grad_parameters]
    extra = [name for name in grad_names if name in UPSTREAM_NAMES and name not in names]
    by_name = set(names) & set(grad_names) and set(required(grad_parameters)) <= {*names, *extra}
    gradient_names = returned_names(grad)

    def run(arguments: Arguments, _: Collection[Path]) -> ForwardRun:
        shared = passed_on(arguments, parameters, grad_parameters) if by_name else arguments

        def pull(upstream: list[Any]) -> Any:
            if by_name:
                douts = dict.fromkeys(extra, one_or_all(upstream))
                return call(grad, grad_parameters, shared | douts)

            def with_upstream(*args: Any, **kwargs: Any) -> Any:
                at = grad_names.index(extra[0]) if extra else 0
                return grad(*args[:at], *spread(upstream, len(extra)), *args[at:], **kwargs)

            return call(with_upstream, parameters, arguments)

        question = ""
        if lost := [name for name in overridden(parameters, arguments) if name not in shared]:
            question = (
                f"{name_of(f)} was given {lost[0]}, which {name_of(grad)} does not take, and they "
                f"disagree; leave {lost[0]} at its default, or give both a parameter of that name"
            )
        return ForwardRun(call(f, parameters, arguments), pull, gradient_names, question)

    return Target(name_of(f), f, grad, parameters, run, takes_upstream=bool(extra))


def _combined_target(f: UserFunction) -> Target:
    parameters = parameters_of(f)
    dout = parameters[-1].name if parameters and parameters[-1].name in UPSTREAM_NAMES else ""
    reader = ResultReader(f, [p.name for p in parameters], takes_upstream=bool(dout))

    def run(arguments: Arguments, _: Collection[Path]) -> ForwardRun:
        result = call(f, parameters, arguments)
        roles = reader.roles(result, arguments)
        gradients = one_or_all([result[place] for place in roles.gradients])
        names = reader.gradient_names(roles, len(result))
        return ForwardRun(item_at(result, roles.value), lambda _: gradients, names, roles.question)

    return Target(name_of(f), f, f, parameters, run, bool(dout), upstream_parameter=dout)
