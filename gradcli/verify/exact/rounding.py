"""Tells rounding from a wrong formula, and rounding that matters from rounding that does not."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from gradcli.core.report import Array
from gradcli.emit.run import Run, Runner, arguments, upstream
from gradcli.gates.definitions import Linear, Product
from gradcli.gates.looping import LEAVE
from gradcli.graph.nodes import Node, ancestors, computed
from gradcli.verify.exact import precise
from gradcli.verify.exact.claims import FEW_DIGITS_LOST, SMALLEST_NORMAL
from gradcli.verify.exact.precise import lift, mp
from gradcli.verify.exact.rerun import Rerun

_JITTER = 1e-3
# The operands through which an elementwise gate passes terms on.
_TERMS = {"add": (0, 1), "multiply": (0, 1), "divide": (0,), "copy": (0,), "where": (1, 2)}


class Rounding:
    def __init__(self, runner: Runner, run: Run, bits: Callable[[], int]) -> None:
        self._runner, self._run, self._plan = runner, run, run.plan
        self._gradients = run.plan.derivation.gradients
        # An idiom's own lines have no definition, and are judged by the lines that read them.
        own = set(ancestors([run.plan.output, *self._gradients.values()]))
        lines = (*run.plan.stages, *run.plan.schedule.backward)
        self._lines = [node for node in lines if node in own and not node.sweep]
        self._rerun = Rerun(self._lines, bits)

    def slack(self, node: Node) -> Array:
        return self._rerun.slack(self._gradients[node])

    @cached_property
    def _is_spoiled_in_mpmath(self) -> bool:
        """As log(1 - sigmoid(z)) is, unfused, once z is in the thousands."""
        stages = (node for node in self._lines if node.wire is None)
        return any(np.any(self._rerun.exact(node) != self._rerun.exact(node)) for node in stages)

    def exact_value(self) -> tuple[Array, Array]:
        """The output in mpmath, and how far a right formula may be off even there."""
        output = self._plan.output
        return self._exact(output).astype(float), self._rerun.slack(output)

    def _exact(self, node: Node) -> Array:
        if self._is_spoiled_in_mpmath:
            return np.full(node.shape, precise.NAN)
        return self._rerun.exact(node)

    def exact_gradient(self, node: Node) -> Array:
        return self._as_printed[self._gradients[node]]

    @cached_property
    def _as_printed(self) -> dict[Node, Array]:
        """Each gradient in mpmath, but the code's own number where no rounding explains that."""
        found = {}
        for node, gradient in self._gradients.items():
            exact, got = self._exact(gradient), np.asarray(self._run.value(gradient), float)
            with np.errstate(all="ignore"):
                true = exact.astype(float)
                gap = abs(got - true) - FEW_DIGITS_LOST * abs(true) - SMALLEST_NORMAL
                is_misprinted = np.isfinite(got) & (gap > 1e-9 * self.own_terms[node])
                if is_misprinted.any():
                    is_misprinted &= gap > 10 * self._rerun.noise(gradient)
            found[gradient] = np.where(is_misprinted, lift(got), exact)
        return found

    @cached_property
    def own_terms(self) -> dict[Node, Array]:
        """For each entry of each gradient, a size beside which to judge its rounding."""
        plan, run = self._plan, self._run
        with np.errstate(all="ignore"):
            terms = self._without_cancelling()
            # Terms compound along a deep program, so they count only up to the function's own.
            stages = (node for node in plan.derivation.nodes if not node.sweep)
            pairs = ((run.value(stage), run.gradient(stage)) for stage in stages)
            largest = max([1.0, *(_finite(v * g).max() for v, g in pairs if g is not None)])
            # Near a minimum every term is small, but the gradient a little way off is not.
            nearby = [self._jittered(sign) for sign in (1, -1)]
            return {
                node: np.maximum(
                    np.minimum(_finite(terms[gradient]), largest),
                    100 * np.minimum(*(_finite(other.gradient(node)) for other in nearby)),
                )
                for node, gradient in self._gradients.items()
            }

    def _without_cancelling(self) -> dict[Node, Any]:
        """The backward pass with every term counted as positive."""
        sizes: dict[Node, Any] = {}
        for node in ancestors(self._gradients.values(), lambda n: not n.wire or n.gate is LEAVE):
            name, passed = node.gate.name, _TERMS.get(node.gate.name, ())
            if isinstance(node.gate.definition, Linear | Product) and node.kind == "real":
                passed = tuple(range(len(node.arguments)))
            elif not node.gate.elementwise and node.kind == "real":
                passed = tuple(at for at, each in enumerate(node.arguments) if each.wire)
            if node.wire and name in ("subtract", "negative"):
                sizes[node] = sum(sizes[operand] for operand in node.operands)
            elif node.wire and passed:
                operands = [
                    sizes[operand] if position in passed else self._run.value(operand)
                    for position, operand in enumerate(node.operands)
                ]
                sizes[node] = abs(1.0 * computed(node, operands))
            else:
                sizes[node] = abs(1.0 * self._run.value(node))
        return sizes

    def _jittered(self, sign: int) -> Run:
        generator = np.random.default_rng(0)
        inputs = zip(self._plan.program.inputs, arguments(self._plan), strict=True)
        values = [
            value * (1 + sign * _JITTER * generator.uniform(0.5, 1.5, node.shape)[()])
            if node in self._gradients
            else value
            for node, value in inputs
        ]
        return self._runner.run(values, upstream(self._plan))

    def spoiled(self) -> str:
        """Names the first line whose float64 value is far from its exact one."""
        plan = self._plan
        for node in (node for node in self._lines if node not in plan.memory.lost):
            got, true = np.asarray(self._run.value(node), float), self._rerun.exact(node)
            number = plan.number_of(node)
            if not precise.is_finite(true).all():
                return self._run.raised or f"stage {number} has an infinite slope here"
            with np.errstate(all="ignore"):
                floats = true.astype(float)
                lost = (floats == 0) & (true != 0) | ~(abs(got - floats) <= 1e-6 * abs(floats))
                lost |= np.isinf(floats)
            if lost.any():
                at = np.unravel_index(np.argmax(lost), lost.shape)
                change = f"is {float(got[at]) + 0:.6g}, not {_short(lift(true[at]))}"
                return f"float64 spoils stage {number}: {plan.names.of[node]} {change}"
        return self._run.raised or "float64 loses too many digits here"


def _short(number: Any) -> str:
    if number and abs(mp.mag(number)) > 1e6:
        return "a huge number" if abs(number) > 1 else "a tiny number"
    return str(mp.nstr(number, 6)).removesuffix(".0")


def _finite(value: Any) -> Array:
    return np.asarray(np.nan_to_num(np.abs(np.asarray(value, float)), nan=0.0, posinf=0.0))
