"""Emitted Jacobians and Hessians, against one reverse pass for each row."""

from random import Random

import numpy as np
import pytest
from support.array_programs import draw_point, numpy_value, random_program
from support.gate_checks import curved, shapes_in
from support.matrices import assert_matrix, emitted

from gradcli import GradError
from gradcli.core.point import Point
from gradcli.emit.run import load_module
from gradcli.gates import GATES
from gradcli.read.inputs import load
from gradcli.verify.exact.domain import draw_missing
from gradcli.verify.exact.lowering import Lowered

EXAMPLES = sorted({text for gate in GATES.values() for text in gate.examples})

# Each has a source, the axes of its inputs, and what is wanted.
SOURCES = [
    ("f = a * np.exp(-k * t) + c - y", "a: k: c: t:n y:n", "a k c"),
    ("f = p[0] * np.exp(-p[1] * t) + p[-1] * p[1]", "p:m t:n", "p"),
    ("f = np.tanh(X @ w + b) - y", "X:nm w:m b: y:n", "b w"),
    ("f = np.stack([x[0] * a, np.sum(x**3)])", "x:n a:", "x a"),
    ("f = np.sin(x) / (2 + x**2) + x - np.exp(x) * np.sum(x**2)", "x:n", "x"),
    ("f = A @ (np.exp(x) * x) + y", "A:mn x:n y:m", "x y"),
    ("h = x\nfor i in range(5):\n    h = np.tanh(W @ h + a)\nf = h", "x:n W:nn a:", "x a"),
    ("h = x\nfor i in range(len(U)):\n    h = tanh(W @ h + U[i])\nf = h", "x:n W:nn U:mn", "W U"),
    ("h = x\nfor i in range(4):\n    h = expm(0.1 * h) * x\nf = h", "x:nn", "x"),
    ("f = np.zeros(len(t))\ns = a\nfor i in range(len(t)):\n    s = np.sin(s * t[i])\n    f[i] = s",
     "t:n a:", "t a"),
    ("f = np.zeros(A.shape)\nfor i in range(len(A)):\n    for j in range(len(x)):\n"
     "        f[i, j] = np.sum(A[i] * x) * x[j]", "A:nm x:m", "x A"),
]  # fmt: skip


def variants(text):
    """Sources that take the reverse mode, the forward mode, and both passes."""
    *statements, last = text.split("; ")
    outputs = [f"reshape({last}, -1)[:1]", f"np.tile(reshape({last}, -1), 40)"]
    sources = ["; ".join([*statements, output]) for output in outputs]
    return [(sources[0], False), (sources[1], False), (curved(text), True)]


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_gate_is_batched_in_both_modes_and_at_second_order(example):
    for text, hessian in variants(example):
        program = load(text, Point(shapes=shapes_in(text)))
        draw_missing(program, Lowered(program.nodes, [program.output]), 1)
        point = {node.name: node.value for node in program.inputs}
        code, names = emitted(text, point, hessian=hessian)
        assert_matrix(code, [point[name] for name in names], program.output.shape)


@pytest.mark.parametrize("hessian", [False, True])
@pytest.mark.parametrize(("source", "inputs", "wanted"), SOURCES)
def test_code_is_right_at_other_sizes(source, inputs, wanted, hessian):
    axes, generator = dict(each.split(":") for each in inputs.split()), np.random.default_rng(0)
    text = f"{source}\nloss = np.sum(np.sin(f))" if hessian else f"{source}\nout = 2 * f"
    points = [draw_point(generator, axes, {"n": n, "m": m}) for n, m in [(5, 3), (2, 6), (1, 2)]]
    points = [{name: point[name] for name in axes} for point in points]
    for written_at in points[:2]:
        code, names = emitted(text, written_at, wanted.split(), hessian)
        for point in points:
            shape = load(text, Point(point)).output.shape
            assert_matrix(code, [point[name] for name in names], shape)


@pytest.mark.parametrize("seed", range(30))
def test_random_programs_at_two_sizes(seed):
    random, generator = Random(seed), np.random.default_rng(seed)
    lines, axes, sizes, point = random_program(random, generator)
    text = "\n".join(lines)
    given = [name for name in "ABCD" if name in text] + ["i"] * ("i]" in text or ", i)" in text)
    shape = numpy_value(lines, point).shape
    try:
        code, names = emitted(text, {name: point[name] for name in given}, hessian=not shape)
    except GradError as error:
        assert "needs an array" in error.message
        return
    assert_matrix(code, [point[name] for name in names], shape)
    other = draw_point(generator, axes, sizes | {x: random.choice([1, 2, 4]) for x in "nmk"})
    values = [other[name] for name in names]
    try:
        shape = numpy_value(lines, other).shape
        load_module(code)["value_and_grad"](*values, *([np.ones(shape)] if shape else []))
    except (ValueError, IndexError):  # sizes that the source, or its gradient, does not take
        return
    assert_matrix(code, values, shape)


@pytest.mark.parametrize(("source", "inputs", "wanted"), SOURCES[:3])
def test_a_fit_needs_no_identity_and_no_loop(source, inputs, wanted):
    axes = dict(each.split(":") for each in inputs.split())
    point = draw_point(np.random.default_rng(0), axes, {"n": 5, "m": 3})
    code, _ = emitted(source, {name: point[name] for name in axes}, wanted.split())
    function = code.partition("def jacobian")[2]
    assert "eye" not in function and "range" not in function


@pytest.mark.parametrize(
    ("text", "hessian"),
    [("4 * a**2", True), ("3 * a", False), ("a * np.arange(3)", False), ("[a, 2 * a]", False)],
)
def test_whole_slopes_are_floats(text, hessian):
    code, _ = emitted(text, {"a": 2.0}, hessian=hessian)
    assert_matrix(code, [2.0], load(text, Point({"a": 2.0})).output.shape)
