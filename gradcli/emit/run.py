"""Runs the very text of an emitted module, and keeps the values of its variables."""

import ast
import math
import re
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from gradcli.emit.driver import SHARE
from gradcli.emit.module import Module
from gradcli.emit.plan import Plan
from gradcli.gates.templates import numpy_name
from gradcli.graph.nodes import Node

_FILE = "<gradcli module>"
_FAILURES = (ArithmeticError, ValueError, NameError)


@dataclass
class Run:
    plan: Plan
    variables: dict[str, Any]  # the module's names, and the locals of its passes
    raised: str = ""  # the line that stopped the code, and why

    def value(self, node: Node) -> Any:
        return self._read(self.plan.forward.text(node), node)

    def gradient(self, node: Node) -> Any:
        """The gradient at an input or a stage, in its shape; None where there is none."""
        found = self.plan.backward.gradients.get(node)
        return None if found is None else self._read(found.code, node)

    def share(self, stage: Node, position: int) -> Any:
        """What the stage sends back to one operand."""
        wire = self.plan.backward.wires.get((stage, position))
        if wire is None:
            return None
        total = {SHARE: np.zeros(stage.operands[position].shape)}
        try:
            with np.errstate(all="ignore"):
                exec("\n".join(wire.share), self.variables, total)
        except _FAILURES:
            return np.full(stage.operands[position].shape, np.nan)
        return total[SHARE]

    def evaluate(self, code: str) -> Any:
        """The value of one of our own expressions over the variables; NaN if it has none."""
        if code.isidentifier():  # one that was never set must not find a builtin, such as pow
            return self.variables.get(code, np.nan)
        try:
            with np.errstate(all="ignore"):
                return eval(code, self.variables)
        except _FAILURES:
            return np.nan

    def rerun(self, lines: ast.Module, variables: dict[str, Any]) -> "Run":
        """The variables after further lines of our own, as far as those get."""
        with suppress(*_FAILURES), np.errstate(all="ignore"):
            exec(compile(lines, _FILE, "exec"), variables)
        return Run(self.plan, variables)

    def _read(self, code: str, node: Node) -> Any:
        value = np.asarray(self.evaluate(code))
        return value if value.shape == node.shape else np.broadcast_to(value, node.shape)


class _IEEE:
    """Stands in for `math`, giving inf and NaN where that would raise."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, numpy_name(name), None) or getattr(math, name)


def load_module(code: str | ast.Module) -> dict[str, Any]:
    namespace: dict[str, Any] = {}
    exec(compile(code, _FILE, "exec"), namespace)
    return namespace


class Runner:
    def __init__(
        self, plan: Plan, module: Module, change: Callable[[ast.Module], ast.Module] | None = None
    ) -> None:
        self.plan = plan
        # The one difference from what is shown: each pass hands over its variables as it returns.
        start = module.code.rindex(module.listing)
        listing = re.sub(r"(?m)^( +)return ", r"\1__keep__(); return ", module.listing)
        self._text = module.code[:start] + listing
        self._namespace = load_module(change(ast.parse(self._text)) if change else self._text)

    def run(self, values: Sequence[Any], upstream: Any, stand_ins: Mapping[str, Any] = {}) -> Run:
        run = self._attempt(values, upstream, stand_ins)
        if run.raised and self.plan.forward.library == "math" and not stand_ins:
            # One stage's trouble should not hide the gradients that do not pass through it.
            floats = [np.float64(value) for value in values]
            run.variables = self._attempt(floats, upstream, {"math": _IEEE()}).variables
        return run

    def _attempt(self, values: Sequence[Any], upstream: Any, stand_ins: Mapping[str, Any]) -> Run:
        usual, kept = self._namespace.copy(), dict[str, Any]()
        self._namespace.update(stand_ins, __keep__=lambda: kept.update(sys._getframe(1).f_locals))
        raised = ""
        try:
            with np.errstate(all="ignore"):
                self._call(values, upstream)
        except _FAILURES as error:
            for frame, number in traceback.walk_tb(error.__traceback__):
                if frame.f_code.co_name in ("value_and_grad", "forward", "backward"):
                    kept.update(frame.f_locals)
                    line = self._text.split("\n")[number - 1].partition("  #")[0].strip()
                    raised = f"`{line}` raises {type(error).__name__}"
        run = Run(self.plan, self._namespace | kept, raised)
        self._namespace.update(usual)
        return run

    def _call(self, values: Sequence[Any], upstream: Any) -> None:
        module = SimpleNamespace(**self._namespace)
        if self.plan.style == "function":
            module.value_and_grad(*values, *[upstream] * self.plan.takes_upstream)
        elif self.plan.style == "layer":
            module.backward(upstream, module.forward(*values)[1])
        else:
            gate = module.Gate()
            gate.forward(*values)
            gate.backward(upstream)


def arguments(plan: Plan) -> list[Any]:
    """The inputs' values, as a caller would pass them."""
    return [
        node.value if node.shape else np.asarray(node.value).item() for node in plan.program.inputs
    ]


def upstream(plan: Plan) -> Any:
    return plan.program.upstream.value if plan.program.upstream else 1.0
