"""A function that comes with second derivatives: a Hessian, a product, or boosting's diagonal."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from gradcli.adapters.conventions.functions import function_target
from gradcli.adapters.conventions.passing import call_around, passed_on, required
from gradcli.adapters.conventions.records import Convention, Named
from gradcli.adapters.conventions.results import HESSIAN, PREDICTIONS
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
from gradcli.core.gradient_names import variable_of
from gradcli.core.trees import Path

_OBJECTIVE = re.compile(r"obj|hess", re.I)
_FIRST_ORDER = re.compile(r"grad|back|jac|deriv|^d", re.I)


class Hessian(NamedTuple):
    name: str
    code: UserFunction
    give: Callable[..., Any]  # takes the arguments, and for a product the vector too
    is_product: bool = False
    may_be_diagonal: bool = False  # one number for each entry claims nothing off the diagonal


@dataclass(frozen=True)
class TargetWithHessians(Target):
    hessians: tuple[Hessian, ...] = ()


def _returns_hessian(named: Named) -> bool:
    """Whether the last result is one, as in (grad, hess) or (value, grad, hess)."""
    code = named.grad or named.code
    names = returned_names(code)
    if len(names) != (2 if named.grad else 3) or named.backward:
        return False
    inputs = [p.name for p in parameters_of(named.code)]
    if variable_of(names[-1], inputs) or names[-1] in inputs:
        return False
    if HESSIAN.fullmatch(names[-1]) or [name.lower() for name in names[-2:]] == ["g", "h"]:
        return True
    is_objective = _OBJECTIVE.search(name_of(code)) or not _FIRST_ORDER.search(name_of(code))
    return bool(named.grad and is_objective and PREDICTIONS.intersection(inputs))


def _caller(f: UserFunction, code: UserFunction, is_product: bool = False) -> Callable[..., Any]:
    """Passes `f`'s arguments by name where the names agree, and else in order."""
    own, parameters = parameters_of(f), parameters_of(code)
    extra = [name for name in required(parameters) if name not in {p.name for p in own}]
    if is_product and len(parameters) < 2:
        raise GradError(f"{name_of(code)} takes no vector; write it as {name_of(code)}(x, p)")

    def give(arguments: Arguments, *vector: Any) -> Any:
        if len(extra) == len(vector):
            shared = passed_on(arguments, own, parameters) | dict(zip(extra, vector, strict=True))
            return call_around(code, parameters, shared, [])
        first, *others = arguments.values()
        return code(first, *vector, *others)

    return give


def _named_hessians(named: Named) -> Iterator[Hessian]:
    for code, name, is_product in ((named.hess, "hess", False), (named.hessp, "hessp", True)):
        if code:
            yield Hessian(name, code, _caller(named.code, code, is_product), is_product)


def _first_order(named: Named) -> Target:
    """The target of a function whose last result is a Hessian, without that result."""
    if not named.grad:

        def value_and_gradient(arguments: Arguments, _: Collection[Path]) -> ForwardRun:
            value, gradient, _ = _caller(named.code, named.code)(arguments)
            return ForwardRun(value, lambda _: gradient)

        return replace(function_target(named.code), run=value_and_gradient)
    target = function_target(named.code, named.grad)
    names = [f"d{p.name}" for p in target.parameters if p.name in PREDICTIONS]

    def run(arguments: Arguments, constants: Collection[Path]) -> ForwardRun:
        both = target.run(arguments, constants)
        return both._replace(pull=lambda upstream: both.pull(upstream)[0], gradient_names=names)

    return replace(target, run=run)


def _target(named: Named) -> Target:
    if named.backward or named.loss or isinstance(named.code, type):
        raise GradError("--hess and --hessp go with a function and its --grad")
    hessians = list(_named_hessians(named))
    if _returns_hessian(named):
        target, code = _first_order(named), named.grad or named.code
        give = _caller(named.code, code)
        name = "returned hess" if named.hess else "hess"
        hessians.append(Hessian(name, code, lambda given: give(given)[-1], may_be_diagonal=True))
    else:
        target = function_target(named.code, named.grad)
    return TargetWithHessians(**vars(target), hessians=tuple(hessians))


WITH_HESSIANS = Convention(lambda it: bool(it.hess or it.hessp or _returns_hessian(it)), _target)
