"""Which of a function's results is its value, and which are its gradients."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gradcli.adapters.function_text import returned_groups
from gradcli.adapters.targets import Arguments, UserFunction, name_of
from gradcli.core.errors import GradError
from gradcli.core.gradient_names import variable_of
from gradcli.core.trees import Path, children, kind, leaves, plain

_VALUE = re.compile(
    r"(\w*_)?(loss|losses|cost|val|value|obj|objective|nll|energy|err|error)|[fjl]|fx", re.I
)
_GRADIENT = re.compile(r"(\w*_)?(grads?|gradients?)(_\w*)?", re.I)
HESSIAN = re.compile(r"(\w*_)?hess(ians?)?(_\w*)?", re.I)
_ASIDE = re.compile(r"acc|accuracy|aux|cache|info|logits|metrics?|preds?|probs|scores|stats", re.I)
_PREDICTIONS = {"y_pred", "preds", "predt"}  # as boosting libraries call them


class Roles(NamedTuple):
    value: Path  # its place in the result
    gradients: Sequence[int]
    question: str = ""  # set where this is a guess


def _is_scalar(item: Any) -> bool:
    return children(item) is None and np.ndim(plain(item)) == 0


class ResultReader:
    """Goes by the names in the return statement, and then by what the results hold."""

    def __init__(self, f: UserFunction, inputs: Sequence[str], takes_upstream: bool) -> None:
        self._name = name_of(f)
        self._inputs = inputs
        self._takes_upstream = takes_upstream
        self._groups = returned_groups(f)
        self._names = [group[0] if len(group) == 1 else "" for group in self._groups]
        self._asides = [i for i, name in enumerate(self._names) if self._is(_ASIDE, name)]

    def gradient_names(self, roles: Roles, count: int) -> Sequence[str]:
        if len(self._groups) != count:
            return ()
        if len(roles.gradients) == 1:
            return self._groups[roles.gradients[0]]
        return [self._names[place] for place in roles.gradients]

    def roles(self, result: Any, arguments: Arguments) -> Roles:
        if not isinstance(result, tuple | list) or len(result) < 2:
            raise GradError(
                f"{self._name} does not return (value, gradients); "
                "name its gradient with --grad, or its backward pass with --backward"
            )
        is_named = len(self._names) == len(result)
        names = self._names if is_named else [""] * len(result)
        later = range(1, len(result))
        rest = [i for i in later if not (is_named and i in self._asides)] or list(later)
        first, last = result[0], result[-1]
        self._refuse_hessian(result, names)
        if self._is(_VALUE, names[-1]) and self._is_gradient(names[0], first) and _is_scalar(last):
            return Roles((len(result) - 1,), range(len(result) - 1))
        if self._takes_upstream or _is_scalar(first):
            is_plain = not self._is_gradient(names[0], first) or self._is_gradient(names[-1], last)
            return Roles((0,), rest, "" if is_plain else self._ask("(value, gradients)"))
        if isinstance(first, tuple) and first and _is_scalar(first[0]):
            is_clear = is_named and self._is(_VALUE, self._groups[0][0])
            return Roles(
                (0, 0), rest, "" if is_clear else self._ask("((value, extras), gradients)")
            )
        if not _is_scalar(last) or self._is(_VALUE, names[0]):
            return Roles((0,), rest)
        has_scalar = any(kind(x) in "fi" and _is_scalar(x) for _, x in leaves(arguments))
        if self._is_gradient(names[0], first) or children(first) or not has_scalar:
            return Roles(
                (len(result) - 1,), range(len(result) - 1), self._ask("(gradients, value)")
            )
        return Roles((0,), rest, self._ask("(value, gradients)"))

    def _is(self, role: re.Pattern[str], name: str) -> bool:
        return bool(role.fullmatch(name)) and name not in self._inputs

    def _is_gradient(self, name: str, item: Any) -> bool:
        is_named_so = self._is(_GRADIENT, name) or variable_of(name, self._inputs)
        return bool(is_named_so) or isinstance(item, Mapping | tuple)

    def _refuse_hessian(self, result: Sequence[Any], names: Sequence[str]) -> None:
        """A Hessian is the slope of a wrong gradient as well as of the right one."""
        is_pair = len(result) == 2 and not self._is(_VALUE, names[0])
        is_objective = bool(_PREDICTIONS.intersection(self._inputs)) and not _is_scalar(result[0])
        has_hessian = any(self._is(HESSIAN, name) for name in names)
        looks_so = has_hessian or names == ["g", "h"] or is_objective
        if is_pair and looks_so and not self._is_gradient(names[1], result[1]):
            raise GradError(
                f"{self._name} seems to return (gradient, Hessian), with no value to compare the "
                "gradient with; check the loss, and name this function with "
                "--grad. If the first result is the value, return it in a variable called loss"
            )
        if has_hessian:
            raise GradError(
                f"{self._name} returns a Hessian among its results; return (value, grad, hess) in "
                "that order, or name a function that returns the Hessian alone with --hess"
            )

    def _ask(self, reading: str) -> str:
        return (
            f"does {self._name} return {reading}? Read so, they disagree. Return "
            "(value, gradients), or call the variables that hold them loss and grads"
        )
