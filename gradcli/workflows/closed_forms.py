"""The closed forms that have been checked."""

import re
from typing import Any

import numpy as np

from gradcli.core.errors import GradError
from gradcli.core.point import Point
from gradcli.core.report import GradientCheck
from gradcli.graph.nodes import Program, evaluate
from gradcli.read.inputs import load
from gradcli.transform.forms.gradients import proposed_forms
from gradcli.workflows.analysis import Analysis

_AGREES = 1e-9  # relative error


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
    truth = check.backprop
    return value.shape == truth.shape and np.allclose(value, truth, _AGREES, 1e-13)


def _value(text: str, program: Program) -> Any:
    inputs = filter(None, [*program.inputs, program.upstream])
    used = (node for node in inputs if re.search(rf"(?<![\w.]){re.escape(node.name)}(?!\w)", text))
    return evaluate(load(text, Point({node.name: node.value for node in used})).output)
