"""A small guard, such as `+ 1e-7`, that the two passes do not share."""

import ast
import inspect
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from types import FunctionType
from typing import Any

from gradcli.adapters.parameters.held import HELD
from gradcli.adapters.subject import Subject
from gradcli.adapters.targets import UserFunction
from gradcli.core.trees import leaves, map_leaves, path_name
from gradcli.diagnose.definitions import definition_of
from gradcli.verify.measured.gradients import check_subject

LARGEST_GUARD = 1e-3
MOST_GUARDS = 3  # each costs a check


def lone_guard(subject: Subject, wrong: list[str]) -> str:
    """Said only if the gradients are right once the guard is zero."""
    target = subject.target
    forward, backward = _terms(target.forward), _terms(target.backward)
    values = _guards(subject, target.backward) | _guards(subject, target.forward)
    for text, value in list(values.items())[:MOST_GUARDS]:
        if not _is_right_without(value, subject, wrong):
            continue
        if subject.target.forward is subject.target.backward:
            where = "does not enter the value and the gradient alike"
        elif text not in backward:
            where = "is in the forward pass only"
        elif text not in forward:
            where = "is in the backward pass only"
        else:
            where = "does not enter both passes alike"
        return f"The guard + {text} {where}: with 0 in its place, the gradient is right."
    return ""


def _terms(function: UserFunction) -> list[str]:
    """The text of each term that is added to something."""
    sums = (node for node in ast.walk(definition_of(function)) if isinstance(node, ast.BinOp))
    terms = (term for s in sums if isinstance(s.op, ast.Add) for term in (s.left, s.right))
    return [ast.unparse(term) for term in terms]


def _guards(subject: Subject, function: UserFunction) -> dict[str, float]:
    plain = _plain(function)
    if plain is None:
        return {}
    defaults = {name: each.default for name, each in inspect.signature(plain).parameters.items()}
    given = {path_name(path): leaf for path, leaf in leaves(subject.arguments)}
    known = plain.__globals__ | defaults | given | dict(_literals(plain))
    return {text: known[text] for text in _terms(plain) if _is_tiny(known.get(text))}


def _is_tiny(value: Any) -> bool:
    return isinstance(value, float) and 0 < value <= LARGEST_GUARD


def _literals(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Each constant, by its own text and by any name that it is given."""
    for node in ast.walk(definition_of(function)):
        if isinstance(node, ast.Constant):
            yield ast.unparse(node), node.value
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
            yield ast.unparse(node.targets[0]), node.value.value


def _plain(function: UserFunction) -> FunctionType | None:
    found = inspect.unwrap(getattr(function, "__func__", function))
    return found if isinstance(found, FunctionType) else None


def _is_right_without(guard: float, subject: Subject, wrong: list[str]) -> bool:
    def is_guard(value: Any) -> bool:
        return isinstance(value, float) and value == guard

    def without(value: Any) -> Any:
        return 0.0 if is_guard(value) else value

    passes = subject.target.forward, subject.target.backward
    with ExitStack() as undo:
        for function in filter(None, map(_plain, passes)):
            code, defaults, names = function.__code__, function.__defaults__, function.__globals__
            undo.callback(setattr, function, "__code__", code)
            undo.callback(setattr, function, "__defaults__", defaults)
            function.__code__ = code.replace(co_consts=tuple(map(without, code.co_consts)))
            function.__defaults__ = defaults and tuple(map(without, defaults))
            for name in (name for name in code.co_names if is_guard(names.get(name))):
                undo.callback(names.__setitem__, name, names[name])
                names[name] = 0.0
        arguments = map_leaves(lambda _, leaf: without(leaf), subject.arguments)
        target = replace(subject.target, held=arguments.get(HELD, {}))
        unguarded = replace(subject, target=target, arguments=arguments)
        checks = check_subject(unguarded, subject.seed).checks
    return all(name in checks and checks[name].status == "pass" for name in wrong)
