"""The closed forms that have been checked."""

import re
from typing import Any

import numpy as np

from gradcli.core.errors import GradError
from gradcli.core.point import Point
from gradcli.core.report import GradientCheck
from gradcli.graph.nodes import Program, evaluate
from gradcli.read.inputs import constant_value, load
from gradcli.transform.forms.gradients import proposed_forms
from gradcli.workflows.analysis import Analysis

_AGREES = 1e-9  # of the largest entry
_BESIDE_ZERO = 1e-13  # where the whole gradient is zero


def closed_forms(analysis: Analysis) -> dict[str, str]:
    """The gradient by each wanted input as text in the language, where there is a short one."""
    checks = {node.name: check for node, check in analysis.checks.items()}
    forms = proposed_forms(analysis.program).items()
    return {name: text for name, text in forms if _holds(text, analysis.program, checks[name])}


def _holds(text: str, program: Program, check: GradientCheck) -> bool:
    if check.status in ("fail", "undecided"):
        return False
    try:
        with np.errstate(all="ignore"):
            value = np.asarray(_value(text, program), float)
    except (GradError, ArithmeticError, ValueError):  # the language lacks it, or it has no value
        return False
    # At a kink, or where only directions were measured, backprop is what the references accepted.
    truth = check.backprop if check.symbolic is None or check.status == "kink" else check.symbolic
    allowed = _AGREES * np.max(np.abs(truth)) or _BESIDE_ZERO
    return value.shape == truth.shape and bool(np.all(np.abs(value - truth) <= allowed))


def _value(text: str, program: Program) -> Any:
    values = {
        node.name: node.value
        for node in filter(None, [*program.inputs, program.upstream])
        if re.search(rf"(?<![\w.]){re.escape(node.name)}(?!\w)", text)
    }
    if not values:
        return constant_value("the gradient", text, 0)
    return evaluate(load(text, Point(values)).output)
