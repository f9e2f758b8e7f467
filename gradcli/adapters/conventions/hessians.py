"""A function that comes with second derivatives: a Hessian, a product, or boosting's diagonal."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from inspect import isroutine
from typing import Any, NamedTuple

from gradcli.adapters.conventions.functions import function_target
from gradcli.adapters.conventions.passing import UPSTREAM_NAMES, call_around, passed_on, required
from gradcli.adapters.conventions.records import Convention, Named
from gradcli.adapters.conventions.results import HESSIAN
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

_PREDICTION = re.compile(r"(\w*_)?pred(s|t|ictions?)?|y_?hat|raw(_\w+)?|margins?", re.I)
_FIRST_ORDER = re.compile(r"grad|back|jac|vjp|deriv|prime|^d(_|f|l)", re.I)


class Hessian(NamedTuple):
    name: str
    code: UserFunction
    give: Callable[..., Any]  # takes the arguments, and for a product the vector too
    is_product: bool = False
    is_returned: bool = False  # beside the gradient; it may then be the diagonal alone, or absent
    may_be_gradient: bool = False  # of a second input, as nothing in the text tells the two apart


@dataclass(frozen=True)
class TargetWithHessians(Target):
    hessians: tuple[Hessian, ...] = ()


def _needs_object(code: UserFunction) -> bool:
    return [p.name for p in parameters_of(code)[:1]] == ["self"]


def _returns_hessian(named: Named) -> bool:
    """Whether the last result may be one, as in (grad, hess) or (value, grad, hess)."""
    code = named.grad or named.code
    if named.backward or named.loss or not isroutine(named.code):
        return False
    names, parameters = returned_names(code), parameters_of(named.code)
    inputs, last = [p.name for p in parameters], names[-1] if names else ""
    if last and (variable_of(last, inputs) or last in inputs):
        return False
    is_h = last.lower() in ("h", "d2")
    if not named.grad:
        return len(names) == 3 and bool(HESSIAN.fullmatch(last) or (is_h and len(inputs) == 1))
    if len(names) > 2 or any(p.name in UPSTREAM_NAMES for p in parameters_of(code)):
        return False
    if HESSIAN.fullmatch(last) or "hess" in name_of(code).lower():
        return True
    if _needs_object(named.code):
        return False
    is_first_order = bool(_FIRST_ORDER.search(name_of(code)))
    if any(map(_PREDICTION.fullmatch, inputs)):
        return is_h or not is_first_order
    return (is_h and len(required(parameters)) == 1) or (
        "obj" in name_of(code).lower() and not is_first_order
    )


def _may_return_hessian(named: Named) -> bool:
    """As `gradient(y_pred, y_true)` may, where it returns a pair with no names."""
    if not (named.grad and isroutine(named.code)) or named.backward or named.loss:
        return False
    if _needs_object(named.code):
        return False
    names, inputs = returned_names(named.grad), [p.name for p in parameters_of(named.code)]
    is_open = len(names) <= 2 and not (names and variable_of(names[-1], inputs))
    return is_open and any(map(_PREDICTION.fullmatch, inputs))


def _split(result: Any) -> tuple[Any, Any]:
    """The gradient and the Hessian, which is None unless the result is a pair."""
    is_pair = isinstance(result, tuple | list) and len(result) == 2
    return (result[0], result[1]) if is_pair else (result, None)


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
    names = [f"d{p.name}" for p in target.parameters if _PREDICTION.fullmatch(p.name)]

    def run(arguments: Arguments, constants: Collection[Path]) -> ForwardRun:
        both = target.run(arguments, constants)
        return both._replace(pull=lambda dout: _split(both.pull(dout))[0], gradient_names=names)

    return replace(target, run=run)


def _target(named: Named) -> Target:
    if named.backward or named.loss or isinstance(named.code, type):
        raise GradError("--hess and --hessp go with a function and its --grad")
    if _needs_object(named.code):
        raise GradError("for a Hessian, name the methods of an object, not those of its class")
    hessians = list(_named_hessians(named))
    is_sure = _returns_hessian(named)
    target = _first_order(named) if is_sure else function_target(named.code, named.grad)
    if is_sure or (_may_return_hessian(named) and not target.takes_upstream):
        code = named.grad or named.code
        give = _caller(named.code, code)

        def last_result(arguments: Arguments) -> Any:
            return _split(give(arguments))[1] if named.grad else give(arguments)[-1]

        name = "returned hess" if named.hess else "hess"
        hessians.append(
            Hessian(name, code, last_result, is_returned=True, may_be_gradient=not is_sure)
        )
    return TargetWithHessians(**vars(target), hessians=tuple(hessians))


WITH_HESSIANS = Convention(
    lambda it: bool(it.hess or it.hessp or _returns_hessian(it) or _may_return_hessian(it)), _target
)
