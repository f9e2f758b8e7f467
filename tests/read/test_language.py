import math

import numpy as np
import pytest
import sympy

import gradcli
from gradcli import GradError, differentiate

SIGMOID_1 = 1 / (1 + math.exp(-1))


@pytest.mark.parametrize(
    ("source", "value", "slope"),
    [
        ("x^2 + 1", 10, 6),
        ("-x^2", -9, -6),
        ("2^3^0*x", 6, 2),
        ("3x^2 + 2(x + 1)", 35, 20),
        ("(x + 1)(x - 1)", 8, 6),
        ("2x/3", 2, 2 / 3),
        ("1/3 + 2x", 19 / 3, 2),
        ("2e-1x + 2e", 0.6 + 2 * math.e, 0.2),
        ("σ(x − 2) − 2·x² × 1", SIGMOID_1 - 18, SIGMOID_1 * (1 - SIGMOID_1) - 12),
        ("x⁻¹ + x²x", 1 / 3 + 27, 27 - 1 / 9),
        ("e^x + π", math.exp(3) + math.pi, math.exp(3)),
        ("Max(Abs(-x), ln(x), 1)", 3, 1),
        ("math.log(x, 2)", math.log2(3), 1 / (3 * math.log(2))),
        ("u = x*x; u*u + u", 90, 114),
        ("a, b = x, 2*x; a, b = b, a; a - b/2", 4.5, 1.5),
        ("t = 0\nt += x\nt *= x\nt", 9, 6),
        (
            "import numpy as np\nfrom math import *\nprint(x)\n  y = np.square(x)  # pasted\n  y",
            9,
            6,
        ),
        (
            "def f(a: float, n=2) -> float:\n 'Doc.'\n b = a**n\n return b\nf(x) + f(x, n=1)",
            12,
            7,
        ),
        ("def f(x):\n    return x*x", 9, 6),
        ("f = lambda a: a*x; g(t) = f(f(t)); g(2)", 18, 12),
        ("y = (x +\n  1) * \\\n  x +\n  x", 15, 8),
        ("(x > 0).astype(int) * np.array([x], dtype=float)[np.array(0, dtype=int)]", 3, 1),
        ("x if x else 1", 3, 1),
        ("x = 1; x = 2; c = sqrt(4); h = zeros_like([x]); c*x + sum(h)", 6, 2),
        ("x if 0 < x < 2 else -x", -3, -1),
        ("(x > 0) + (x > 1) - (x > 2)*x", -1, -1),
        ("sum([x, 2*x]) + max([x, 1])", 12, 4),
        (" + ".join(["x*x/x"] * 3000), 9000, 3000),
        ("x" + "*x/x" * 1500 + " - x" * 100, -297, -99),
        ("(" * 150 + "x" + " + 1)" * 150, 153, 1),
    ],
    ids=lambda value: str(value)[:30],
)
def test_reads_as_written(source, value, slope):
    report = differentiate(source, {"x": 3})
    assert report.status == "pass"
    assert report.value == pytest.approx(value)
    assert report.gradients == {"x": pytest.approx(slope)}


@pytest.mark.parametrize(
    "name",
    "E I N S gamma lambda θ ϵ e pi dx x₁ in math np max sigmoid dout f t1 el __x len".split(),  # noqa: SIM905
)
@pytest.mark.parametrize("style", ["function", "layer", "gate"])
@pytest.mark.parametrize("x", [1.0, [1.0]])
def test_any_name_is_a_variable(name, style, x):
    report = differentiate(f"{name} * max(sigmoid(x), 0)", {name: 2, "x": x}, style=style)
    assert report.status == "pass"
    assert list(report.gradients) == [name, "x"]
    assert report.value == pytest.approx(2 * SIGMOID_1)


@pytest.mark.parametrize(
    ("source", "place", "words"),
    [
        ("1/2x", (1, 4), "ambiguous"),
        ("e^2x", (1, 4), "ambiguous"),
        ("1/-(x)(x)", (1, 7), "ambiguous"),
        ("x(x)", (1, 1), "x*("),
        ("y(y - 1)", (1, 1), "y*("),
        ("y = 1\n2*sigmod(x)", (2, 3), "did you mean sigmoid"),
        ("(x + 1", (1, 1), "not closed"),
        ("x + ", (1, 3), "missing after '+'"),
        ("x + * 2", (1, 5), "unexpected '*'"),
        ("x ? 2", (1, 3), "unexpected character"),
        ("x if x > 0", (1, 3), "else"),
        ("(x/2).astype(int)", (1, 7), "would round"),
        ("x > 0 & x < 5", (1, 7), "(a > 0) & (b > 0)"),
        ("y = x\n    + 1", (2, 5), "rest of the last"),
        ("x + 1\nx + 2", (1, 1), "not used"),
        ("for i in range(3):\nx += 1", (1, 1), "must be indented"),
        ("x + open('notes.txt')", (1, 5), "open"),
        ("x.__class__", (1, 3), "unknown attribute"),
        ("__import__('os').abort()", (1, 1), "__import__"),
        ("sin(x, x)", (1, 1), "sin(a)"),
        ("f = lambda t: f(t)\nf(x)", (1, 15), "calls itself"),
        ("x*9**9**9", (1, 4), "too large for float64"),
        ("x*1e400", (1, 3), "float64"),
        ("y = 1 - x\nz = log(y)", (2, 5), "z = log(y) needs a positive argument, but gets -2"),
        ("(x - 3)/(x - 3)", (1, 8), "zero"),
        ("relu(sqrt(-x))", (1, 6), "sqrt"),
        ("(-x)**0.5", (1, 5), "whole exponent"),
        ("exp(exp(exp(exp(x))))", (1, 1), "too large for float64"),
        (
            "W = randn(2, 3); h = W @ [x, x]",
            (1, 24),
            "(2, 3) and (2,) do not line up; with a transpose, W.T @",
        ),
        ("v = [1, 2]; x*v[2]", (1, 15), "out of bounds"),
        ("v = [1, 2]; x*v[v > 1]", (1, 15), "where("),
        ("v = [1, -2]; x*sum(log(v))", (1, 20), "-2 at entry [1]"),
        ("x*inv([[1, 2], [2, 4]])", (1, 3), "singular"),
        ("x*cross_entropy([[1, 2]], [2])", (1, 3), "labels run from 0 to 1"),
    ],
)
def test_errors_name_the_cause_and_the_place(source, place, words):
    with pytest.raises(GradError) as caught:
        differentiate(source, {"x": 3})
    assert words in caught.value.message
    assert caught.value.place == place


def _doubling(first, step, last):
    return "\n".join([first, *(step.format(i + 1, i) for i in range(60)), last])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x" + " " * 1_000_000, "1 MB"),
        ("x" + "+x" * 50_001, "50,000 stages"),
        ("(" * 151 + "x" + ")" * 151, "150 levels"),
        ("x**" * 5000 + "x", "nests too deeply"),
        ("x*randn(100000, 100000)", "array entries"),
        ("a = randn(9000, 9000); sum(a*x)", "array entries"),
        (_doubling("f0 = lambda t: sin(t)", "f{0} = lambda t: f{1}(f{1}(t))", "f60(x)"), "stages"),
        (_doubling("a0 = (x, 1)", "a{0} = (a{1}, a{1})", "sum(a60)"), "stages"),
    ],
    ids=lambda value: value[:20],
)
def test_limits(source, words):
    with pytest.raises(GradError, match=words):
        differentiate(source)


@pytest.mark.parametrize(
    ("at", "wrt", "words"),
    [
        ({"z": 1}, None, "no input z"),
        ({"h": 1}, None, "h is computed"),
        ({}, "h", "h is computed"),
        ({"x": "y"}, None, "must be a constant"),
        ({"x": "3,5"}, None, "decimal with a point"),
        ({"x": math.nan}, None, "not a finite number"),
        ({"x": [[1, 2], [3]]}, None, "differ"),
        ({"x": 1j}, None, "real number"),
    ],
)
def test_bad_points(at, wrt, words):
    with pytest.raises(GradError, match=words):
        differentiate("h = x*y; h + 1", at, wrt)


def test_literals_and_draws_are_inputs_with_defaults():
    source = "n = 3; W = 0.1*randn(2, n); b = zeros(2); y = randint(0, 2, 4); c = pi/4\n"
    report = differentiate(source + "c*sum((W[:, 0] + b)[y])", {"c": 2})
    assert [each.name for each in report.inputs] == ["W", "b", "y", "c"]
    assert list(report.gradients) == ["W", "b", "c"]
    assert report.gradients["b"].sum() == 8


def test_a_draw_inside_a_formula_does_not_cut_the_gradient():
    report = differentiate("mu = 1; z = mu + randn(3); sum(z)")
    assert report.gradients["mu"] == 3


@pytest.mark.parametrize("source", ["log(x - 5) + acos(y)", "sqrt(-x) + acosh(y)", "log(x - y)"])
def test_missing_values_are_drawn_inside_the_domain(source):
    first, again, other = (differentiate(source, seed=seed) for seed in (0, 0, 1))
    assert first.status == "pass" and all(each.drawn for each in first.inputs)
    assert str(first) == str(again) != str(other)


def test_numpy_max_reduces_and_bare_max_compares():
    at = {"x": [[1, -2], [3, -4]]}
    assert np.array_equal(differentiate("np.max(x, 0)", at).value, [3, -2])
    assert np.array_equal(differentiate("max(x, 0)", at).value, [[1, 0], [3, 0]])


def test_sympy_expressions_are_sources():
    x, y = sympy.symbols("x y")
    expression = sympy.Piecewise((sympy.E * x**y, sympy.Ne(x, 1) & (y > 0)), (x / 3, True))
    report = differentiate(expression + sympy.Rational(1, 2), {x: 2, y: 3}, [x])
    assert report.value == pytest.approx(8 * math.e + 0.5)
    assert report.gradients == {"x": pytest.approx(12 * math.e)}
    with pytest.raises(gradcli.GradError, match="not a real number"):
        differentiate(sympy.I * x)
