"""A SymPy expression has the value that SymPy gives it, or is refused."""

import inspect
import random

import numpy as np
import pytest
import sympy as sp

import gradcli
from gradcli.core.point import Point
from gradcli.graph.nodes import evaluate
from gradcli.read.from_sympy import as_source
from gradcli.read.inputs import load

x, y, z = sp.symbols("x y z")
A, B = sp.MatrixSymbol("A", 2, 2), sp.MatrixSymbol("B", 2, 2)
u = sp.MatrixSymbol("u", 2, 1)
MATRICES = {A: [[2, 1], [4, 5]], B: [[1, -3], [7, 2]], u: [[3], [-2]]}
POINTS = [(0.4, 0.7, -1.1), (-1.6, 2.0, 0.3), (1.5, -0.2, 0.9)]


def _ours(expression, scalars=POINTS[0]):
    given = {**MATRICES, **dict(zip((x, y, z), scalars, strict=True))}
    point = Point({str(symbol): given[symbol] for symbol in expression.free_symbols})
    with np.errstate(all="ignore"):
        return evaluate(load(as_source(expression, point), point).output)


def _sympys(expression, scalars=POINTS[0]):
    given = {symbol: sp.ImmutableMatrix(rows) for symbol, rows in MATRICES.items()}
    value = expression.subs(given | dict(zip((x, y, z), scalars, strict=True))).doit()
    return np.array(sp.Matrix(value) if value.is_Matrix else value, complex)


def _agrees(expression, scalars):
    """Where SymPy's value is complex, ours must have none."""
    ours, theirs = _ours(expression, scalars), _sympys(expression, scalars)
    if theirs.imag.any():
        return np.isnan(ours).any()
    return np.shape(ours) == theirs.shape and np.allclose(ours, theirs.real, rtol=1e-9)


def _choice(test):
    return sp.Piecewise((x * y, test), (z, True))


@pytest.mark.parametrize(
    "expression",
    [
        A * B,
        (x + y) * A * B * u - u,
        -A * (A + B) / x,
        A**3,
        (A + B) ** -2,
        (A * B).T * u,
        sp.Transpose(A * B),
        sp.Adjoint(A) + sp.Identity(2) + sp.OneMatrix(2, 2),
        sp.Inverse(A * B),
        sp.Trace(A**2 * B) ** 2 / sp.Determinant(A - B),
        sp.Trace(A) * B,
        sp.HadamardProduct(A, A * B) * u,
        sp.HadamardPower(A + B, 2),
        sp.MatPow(A, 0) * B,
        u.T * A * u,
        A[0, 1] * sp.sin(B[1, 0]),
        sp.Matrix([[x, 2], [y * z, 1]]) * A,
        sp.Matrix([x * y, z]),
        _choice(sp.Xor(x > 0, y > 0)),
        _choice(sp.Xor(x > 0, y > 0, z > 0)),
        _choice(sp.Implies(x > 0, y > 0)),
        _choice(sp.ITE(x > 0, y > 0, z < 0)),
        _choice(~((x > 0) & (y > 0)) | sp.Eq(y, 2.0)),
    ],
    ids=str,
)
def test_value(expression):
    assert all(_agrees(expression, point) for point in POINTS)


def test_every_function_of_sympys_agrees_or_is_refused():
    read = set()
    for name, function in vars(sp.functions).items():
        if not (inspect.isclass(function) and issubclass(function, sp.core.function.Application)):
            continue
        for arguments in ((x,), (x, y)):
            try:
                expression = function(*arguments)
                _ours(expression)
            except (gradcli.GradError, TypeError, ValueError, AttributeError, IndexError):
                continue
            read.add(name)
            assert all(_agrees(expression, point) for point in POINTS), expression
    assert read >= {"sin", "sech", "acot", "atan2", "Max", "Heaviside", "log"}


def _unevaluated(rng, depth):
    if not depth:
        return rng.choice([x, y, z, sp.Integer(-2), sp.Rational(-2, 3), sp.Float(-1.5), sp.pi])
    left, right = _unevaluated(rng, depth - 1), _unevaluated(rng, rng.randrange(depth))
    kind = rng.choice([sp.Add, sp.Mul, sp.Mul, sp.Pow])
    if kind is sp.Pow:
        right = sp.Integer(rng.choice([-2, -1, 2, 3]))
    return kind(left, right, evaluate=rng.random() < 0.3)


def test_brackets_survive_in_unevaluated_trees():
    rng = random.Random(0)
    for _ in range(150):
        expression = sp.Add(x, _unevaluated(rng, 3), evaluate=False)
        if np.isfinite(_sympys(expression)):
            assert _agrees(expression, POINTS[0]), sp.srepr(expression)


@pytest.mark.parametrize(
    ("expression", "at", "words"),
    [
        (sp.exp(A), {}, "exp of a matrix"),
        (A ** sp.Rational(1, 2), {}, "whole number"),
        (sp.KroneckerProduct(A, B), {}, "KroneckerProduct"),
        (sp.Derivative(x**2, x), {}, "doit"),
        (sp.Function("relu")(x), {}, "relu"),
        (x + sp.Symbol("x", positive=True), {}, "both called x"),
        (sp.Symbol("P", commutative=False) * x, {}, "MatrixSymbol"),
        (sp.Symbol("xy") + x + y, {"x": 1, "y": 2}, "needs a value"),
        (A * u, {"u": [1, 2]}, "shape"),
    ],
    ids=str,
)
def test_refusal(expression, at, words):
    with pytest.raises(gradcli.GradError, match=words):
        gradcli.differentiate(expression, at=at)


def test_a_matrix_with_no_value_is_drawn_in_its_shape():
    report = gradcli.differentiate(sp.Trace(u * u.T * A))
    assert report.status == "pass" and report.gradients["u"].shape == (2, 1)
