"""Checks that need nothing but a gate's record."""

import re
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

import gradcli
from gradcli.core.point import Point
from gradcli.emit.options import CodeOptions
from gradcli.gates import INPUT
from gradcli.graph.nodes import Node, ancestors, computed
from gradcli.graph.sizes import Sizes
from gradcli.read.inputs import load
from gradcli.transform.reverse import reverse, varied_by
from gradcli.transform.simplify import Simplifier
from gradcli.workflows.analysis import Compiled

# The inputs that a record's examples may use. Any other name is a scalar.
SHAPES = {
    "A": (2, 3),
    "B": (2, 3),
    "C": (2, 1),
    "D": (2, 1),
    "M": (3, 3),
    "S": (2, 3, 3),
    "T": (2, 2, 3),
    "u": (3,),
    "v": (3,),
}


def examples(gate):
    if gate.examples or not (gate.elementwise and gate.spellings and gate.result == "real"):
        return list(gate.examples)
    return [f"{gate.spellings.split()[0]}({gate.signature.partition('=')[0]})"]


def shapes_in(text):
    return {name: SHAPES[name] for name in re.findall(r"(?<![.\w])\w+", text) if name in SHAPES}


def compiled(text, lines, at=None):
    point = Point(values=at or {}, shapes=shapes_in(text), seed=1)
    return Compiled(load(text, point, ""), 1, CodeOptions(lines=lines))


@contextmanager
def corrupted(gate, position):
    """The gate's rule for one operand is a thousandth too large."""
    right = replace(gate)

    def wrong(use, at):
        return [f"1.001 * ({rule})" if at == position else rule for rule in right.rules(use, at)]

    object.__setattr__(gate, "backward", wrong)
    try:
        yield
    finally:
        object.__setattr__(gate, "backward", right.backward)


def values_of(roots, inputs):
    values = dict(inputs)
    for node in ancestors(roots):
        if node not in values:
            value = node.value
            if value is None or (node.operands and node.gate.name != "size"):
                value = computed(node, [values[operand] for operand in node.operands])
            values[node] = np.broadcast_to(value, node.shape)
    return [values[root] for root in roots]


class SecondOrder:
    """The reverse pass, run on its own result: the Hessian times a direction."""

    def __init__(self, text, lines, at=None, direction=None):
        first = compiled(text, lines, at).plan.derivation
        self.inputs, self.gradients = list(first.gradients), list(first.gradients.values())
        generator = np.random.default_rng(2)
        self.direction = direction or [generator.standard_normal(x.shape) for x in self.inputs]
        seeds = {
            gradient: Node(INPUT, (), {}, gradient.shape, name="along", value=part)
            for gradient, part in zip(self.gradients, self.direction, strict=True)
        }
        nodes = ancestors([*self.inputs, *seeds.values(), *self.gradients])
        varied = varied_by(nodes, self.inputs)
        sizes = Sizes(nodes, varied, first.has_name)
        for gradient, seed in seeds.items():
            sizes.declare_same(seed, gradient)
        build = Simplifier(first.graph, sizes, first.has_name, lines == "compact")
        self.tape = reverse(build, nodes, {g: s for g, s in seeds.items() if g in varied}, varied)

    def product(self):
        totals = [self.tape.totals.get(node) for node in self.inputs]
        parts = [
            np.broadcast_to(values_of([total], {})[0] if total else 0.0, node.shape)
            for node, total in zip(self.inputs, totals, strict=True)
        ]
        return np.concatenate(parts, axis=None)

    def _gradient_at(self, step):
        pairs = zip(self.inputs, self.direction, strict=True)
        moved = {node: node.value + step * part for node, part in pairs}
        return np.concatenate(values_of(self.gradients, moved), axis=None)

    def agrees_with_differences(self, step=1e-6):
        near, far = (self._gradient_at(h) - self._gradient_at(-h) for h in (step, 2 * step))
        expected = (8 * near - far) / (12 * step)
        return np.abs(self.product() - expected).max() <= 1e-7 * np.abs(expected).max() + 1e-9


def curved(text):
    """A scalar of the same inputs, so bent that even a linear gate has a say in its Hessian."""
    *statements, last = text.split("; ")
    return "; ".join([*statements, f"sum(sin(0.3 * ({last}) + 1))"])


def carrying_positions(gate, shares):
    """The operands to which a gate of this kind sends a gradient that is not zero."""
    own = [(at, share) for (stage, at), share in shares.items() if stage.gate is gate]
    return {at for at, share in own if np.any(values_of([share], {})[0])}


def check_first_order(gate, text):
    def report():
        return gradcli.differentiate(text, shapes=shapes_in(text), seed=1, style="layer")

    right = report()
    assert right.status == "pass", right
    shares = compiled(text, "gates").plan.derivation.tape.shares
    for position in carrying_positions(gate, shares):
        with corrupted(gate, position):
            wrong = report()
        assert wrong.status == "fail", wrong
        for name, check in wrong.checks.items():
            assert np.array_equal(check.symbolic, right.checks[name].symbolic)
            assert np.array_equal(check.numeric, right.checks[name].numeric)


def check_second_order(gate, text):
    assert SecondOrder(curved(text), "compact").agrees_with_differences()
    right = SecondOrder(curved(text), "gates")
    assert right.agrees_with_differences()
    reached = {stage.gate for stage in right.tape.totals}
    assert gate in reached, "this example does not use the gate"
    for position in carrying_positions(gate, right.tape.shares):
        with corrupted(gate, position):
            wrong = SecondOrder(curved(text), "gates")
        assert not np.allclose(wrong.product(), right.product(), rtol=1e-9, atol=0)
