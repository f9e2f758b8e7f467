"""Runs the very text of an emitted module, and keeps the values of its variables."""

import math
import re
import sys
import traceback
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from gradcli.emit.module import Module
from gradcli.emit.plan import Plan
from gradcli.gates import CONSTANT
from gradcli.gates.looping import COUNTER, LEAVE
from gradcli.gates.templates import numpy_name
from gradcli.graph.nodes import Node, ancestors, computed, evaluate
from gradcli.graph.unrolling import Unrolled

_FILE = "<gradcli module>"
_FAILURES = (ArithmeticError, ValueError, NameError)
_PASSES = ("value_and_grad", "forward", "backward")


class Run:
    def __init__(self, plan: Plan, variables: Mapping[str, Any], raised: str) -> None:
        self.plan = plan
        self.raised = raised  # the line that stopped the code, and why
        self._values = {
            node: variables.get(name, np.nan)
            for node, name in plan.names.of.items()
            if node not in plan.memory.lost
        }

    def value(self, node: Node) -> Any:
        """Any node's value: that of its variable, or else one worked out from the variables."""
        if node not in self._values:
            for each in ancestors([node], self._values.__contains__):
                if each not in self._values:
                    self._values[each] = self._worked_out(each)
        return _shaped(self._values[node], node)

    def gradient(self, node: Node) -> Any:
        """The gradient at an input or a stage, in its shape; None where there is none."""
        total = self.plan.derivation.tape.totals.get(node)
        return total and _shaped(self.value(total), node)

    def share(self, stage: Node, position: int) -> Any:
        """What a stage sends back to one operand."""
        share = self.plan.derivation.tape.shares.get((stage, position))
        return share and _shaped(self.value(share), stage.operands[position])

    def _worked_out(self, node: Node) -> Any:
        if node.gate is LEAVE:
            return evaluate(Unrolled([node]).of[node])
        if node.gate in (CONSTANT, COUNTER) or not node.operands or node.gate.name == "size":
            return node.value if node.value is not None else computed(node, [])
        try:
            return computed(node, [_shaped(self._values[each], each) for each in node.operands])
        except _FAILURES:
            return np.nan


def _shaped(value: Any, node: Node) -> Any:
    value = np.asarray(value)
    return value if value.shape == node.shape else np.broadcast_to(value, node.shape)


class _IEEE:
    """Stands in for `math`, giving inf and NaN where that would raise."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, numpy_name(name), None) or getattr(math, name)


def load_module(code: str) -> dict[str, Any]:
    namespace: dict[str, Any] = {}
    exec(compile(code, _FILE, "exec"), namespace)
    return namespace


class Runner:
    def __init__(self, plan: Plan, module: Module) -> None:
        self.plan, self._code = plan, module.code
        # The one difference from what is shown: each pass hands over its variables as it returns.
        listing = re.sub(r"(?m)^( +)return ", r"\1__keep__(); return ", module.listing)
        self._namespace = load_module(module.code[: module.code.rindex(module.listing)] + listing)

    def run(self, values: Sequence[Any], upstream: Any) -> Run:
        variables, raised = self._attempt(values, upstream)
        if raised and self.plan.library == "math":
            # One stage's trouble should not hide the gradients that do not pass through it.
            usual = self._namespace.get("math")
            self._namespace["math"] = _IEEE()
            variables = self._attempt([np.float64(value) for value in values], upstream)[0]
            self._namespace["math"] = usual
        return Run(self.plan, variables, raised)

    def _attempt(self, values: Sequence[Any], upstream: Any) -> tuple[dict[str, Any], str]:
        kept, raised = dict[str, Any](), ""
        self._namespace["__keep__"] = lambda: self._keep(kept)
        try:
            with np.errstate(all="ignore"):
                self._call(values, upstream)
        except _FAILURES as error:
            for frame, number in traceback.walk_tb(error.__traceback__):
                if frame.f_code.co_name in _PASSES:
                    kept.update(frame.f_locals)
                    line = self._code.split("\n")[number - 1].partition("  #")[0].strip()
                    raised = f"`{line}` raises {type(error).__name__}"
        return kept, raised

    def _keep(self, kept: dict[str, Any]) -> None:
        kept.update(sys._getframe(2).f_locals)

    def _call(self, values: Sequence[Any], upstream: Any) -> None:
        module, values = SimpleNamespace(**self._namespace), self.plan.containers.packed(values)
        if self.plan.style == "function":
            module.value_and_grad(*values, *([upstream] if self.plan.upstream else []))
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
    return plan.upstream.value if plan.upstream else 1.0
