"""One source at one point: its code, what the code gives, and the verdict on that."""

from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from gradcli.core.errors import GradError
from gradcli.core.report import Array, GradientCheck
from gradcli.emit.frameworks.run import FrameworkRunner
from gradcli.emit.module import write_module
from gradcli.emit.options import CodeOptions
from gradcli.emit.plan import Plan
from gradcli.emit.run import Runner, arguments, upstream
from gradcli.graph.nodes import Node, Program
from gradcli.verify.exact.claims import Claim
from gradcli.verify.exact.domain import draw_missing
from gradcli.verify.exact.lowering import Lowered
from gradcli.verify.exact.references import References
from gradcli.verify.exact.rounding import Rounding
from gradcli.verify.exact.value import wrong_value
from gradcli.verify.exact.verdicts import Judge

_NUDGE = 1e-10  # of an input's size: enough to part a tie, and too little to change a slope


class Compiled:
    """What does not depend on the point."""

    def __init__(self, program: Program, seed: int, options: CodeOptions | None = None) -> None:
        self.program, self.seed = program, seed
        self.lowered = Lowered(program.nodes, [program.output])
        draw_missing(program, self.lowered, seed)
        options = options or CodeOptions()
        self.plan = Plan(program, options)
        self.module = checked = write_module(self.plan)
        self.note = ""
        if self.plan.operands and not find_spec(options.to):
            title = self.plan.operands.dialect.title
            self.note = f"{title} is not installed, so the check ran the NumPy form of this code"
            self.plan = Plan(program, replace(options, to="numpy", style="layer"))
            checked = write_module(self.plan)
        self.runner = (FrameworkRunner if self.plan.operands else Runner)(self.plan, checked)


class Analysis:
    def __init__(self, compiled: Compiled) -> None:
        self.program, self.plan = compiled.program, compiled.plan
        self._runner = compiled.runner
        self.references = References(self.program, compiled.lowered)
        self.judge = Judge(self.references, compiled.seed)
        self.run = compiled.runner.run(arguments(self.plan), upstream(self.plan))
        self.value = np.asarray(self.run.value(self.plan.output), float)
        self.rounding = Rounding(compiled.runner, self.run, self.references.precise_bits)
        self.claim = Claim(
            {node: np.array(self.run.gradient(node), float) for node in self.program.wrt},
            self.rounding.exact_gradient,
            lambda node: self.rounding.own_terms[node],
            self.rounding.spoiled,
            self.rounding.slack,
        )
        self.beyond_reach = ""
        try:
            self.true_value = self.judge.value()
        except GradError as error:
            stages = (self.run.value(stage) for stage in self.plan.stages)
            if not all(np.isfinite(np.asarray(value, float)).all() for value in stages):
                raise
            # The code got through where the source, read literally, did not.
            self.true_value = self.value
            self.beyond_reach = f"the references cannot follow float64 here ({error.message})"

    @cached_property
    def checks(self) -> dict[Node, GradientCheck]:
        """The verdict on the generated code."""
        checks = self.judged(self.claim)
        broken = self.run.raised or not np.isfinite(self.value).all()
        if broken and not any(check.status in ("undecided", "fail") for check in checks.values()):
            for check in checks.values():
                check.status, check.note = "undecided", self.run.raised or self.rounding.spoiled()
        if self._wrong_value:
            if self.plan.operands:
                self.plan.operands.refuse_signs(self.program.nodes)
            for check in checks.values():
                check.status, check.note = "fail", self._wrong_value
        return checks

    @cached_property
    def _wrong_value(self) -> str:
        rounding = self.rounding if self.judge.has_precise_value else None
        return wrong_value(self.value, self.true_value, self.references, rounding)

    def judged(self, claim: Claim) -> dict[Node, GradientCheck]:
        if not self.beyond_reach:
            with np.errstate(all="ignore"):
                return self.judge.checks(claim)
        return {
            node: GradientCheck(
                "undecided", floats, None, None, np.nan, "entries", self.beyond_reach
            )
            for node, floats in claim.floats.items()
        }

    def gradients_nearby(self) -> dict[Node, Array]:
        """The generated gradients a hair away in four directions, stacked. They differ at ties."""
        generator, wanted = np.random.default_rng(0), self.program.wrt
        given = dict(zip(self.program.inputs, arguments(self.plan), strict=True))
        runs = []
        for lowest in (-1, 0.5):  # of both signs, and then of one
            steps = {node: generator.uniform(lowest, 1, node.shape)[()] for node in wanted}
            sizes = {node: _NUDGE * (np.abs(node.value).max() or 1.0) for node in wanted}
            for sign in (1, -1):
                moved = {node: given[node] + sign * sizes[node] * steps[node] for node in wanted}
                runs.append(self._runner.run(list((given | moved).values()), upstream(self.plan)))
        return {node: np.array([run.gradient(node) for run in runs], float) for node in wanted}

    def value_note(self) -> str:
        """Says so if the value, unlike its gradient, has lost its digits."""
        if self._wrong_value:
            return ""
        with np.errstate(all="ignore"):
            reach: Any = sum(np.abs(n.value * g).sum() for n, g in self.claim.floats.items())
            gap: Array = np.abs(self.value - self.true_value)
            if not reach or not np.any(gap > 1e-6 * np.maximum(np.abs(self.true_value), reach)):
                return ""
        worst = np.unravel_index(np.argmax(gap), gap.shape)
        return f"float64 spoils the value: it is really {self.true_value[worst]:.10g}"
