"""Printed formulas and LaTeX mean what they mean on the page, and the advice about them holds."""

import json
import math
import random
import re

import numpy as np
import pytest
from click.testing import CliRunner
from numpy import cos, exp, log, sin, sqrt
from numpy.linalg import det, inv, norm

import gradcli
from gradcli.cli.check import check
from gradcli.cli.grad import grad
from gradcli.core.point import Point
from gradcli.read.inputs import load

x, y = 0.7, 1.5
u, v, b = np.array([1.0, -2.0]), np.array([0.3, 0.8]), np.array([1.0, 2.0, 3.0])
A, Q = np.array([[1.0, 2.0], [3.0, -1.0], [0.5, 0.2]]), np.array([[2.0, 1.0], [0.5, 3.0]])
VALUES = {"x": x, "y": y, "u": u, "v": v, "b": b, "A": A, "Q": Q}


def run(source, names):
    return gradcli.differentiate(source, at={name: VALUES[name] for name in names})


MEANINGS = [
    ("3x^2 y - x y", "xy", 3 * x * x * y - x * y),
    ("sin 2x cos y + ln x / y", "xy", sin(2 * x) * cos(y) + log(x) / y),
    ("sin^2(x) + 2cos²y + sin x^2", "xy", sin(x) ** 2 + 2 * cos(y) ** 2 + sin(x * x)),
    ("2|x| - |x||y| + ||x| - y|", "xy", 2 * x - x * y + y - x),
    ("√x/2 + √(x + y) + log_2 y", "xy", sqrt(x) / 2 + sqrt(x + y) + np.log2(y)),
    ("½x^2 + 1¼ y + x^⅓", "xy", x * x / 2 + 1.25 * y + x ** (1 / 3)),
    (r"\log \Gamma(x) + \ln \Gamma(x + y)", "xy", math.lgamma(x) + math.lgamma(x + y)),
    ("f(x) = x(1 - x)", "x", x * (1 - x)),
    ("1/2||Au - b||^2", "Aub", norm(A @ u - b) ** 2 / 2),
    ("‖u‖₁ + ‖u‖_∞ + ‖u‖ + ||u||^2_2", "u", 3 + 2 + sqrt(5) + 5),
    ("||A||_F + sum(|u|)", "Au", norm(A) + 3),
    ("uᵀQu + u^TQv", "uQv", u @ Q @ u + u @ Q @ v),
    ("-0.5*(u - v)^T Q^-1 (u - v)", "uvQ", -0.5 * (u - v) @ inv(Q) @ (u - v)),
    ("(A^T A)⁻¹ A^T(b + 1)", "Ab", inv(A.T @ A) @ A.T @ (b + 1)),
    ("A u + b", "Aub", A @ u + b),
    ("Q - x u v^T", "Qxuv", Q - x * np.outer(u, v)),
    ("$(v * Q) u$", "vQu", (v * Q) @ u),
    ("sum(u*((u > 0) | (v > 1) | ~(v > 0)))", "uv", 1),
    (r"$\frac{x + \sigma(y)}{1 + e^{-x}}$.", "xy", (x + 1 / (1 + exp(-y))) / (1 + exp(-x))),
    (r"\frac12 x^2y + \sqrt[4]{x}\sin^2 y", "xy", x * x * y / 2 + x**0.25 * sin(y) ** 2),
    (r"\mathbf{u}^\top Q^{-\top} v + u \cdot v", "uQv", u @ inv(Q).T @ v + u @ v),
    (r"\log\det Q - \operatorname{Tr}(A^TA)", "QA", log(det(Q)) - (A * A).sum()),
    (r"\left\| Au - b \right\|_2^2 + \langle u, u \rangle", "Aub", norm(A @ u - b) ** 2 + 5),
    (r"\frac{1}{2n}\sum_{i=1}^n (u_i - xv_i)^2 + x", "uvx", ((u - x * v) ** 2).mean() / 2 + x),
    (r"\sum_i |u_i| v_i + \sum_{i,j} Q_{ij}^2", "uvQ", abs(u) @ v + (Q * Q).sum()),
    ("\\begin{equation}\nL = \\exp\\{-xy\\}\n\\end{equation}", "xy", exp(-x * y)),
]


@pytest.mark.parametrize(("source", "names", "value"), MEANINGS)
def test_meaning_and_that_the_reading_shown_has_it_too(source, names, value):
    report = run(source, names)
    assert np.allclose(report.value, value)
    assert np.allclose(run("\n".join(report.reading) or source, names).value, value)


def test_greek_letters_and_scripts_make_names():
    source = r"\gamma(\theta_0 + \hat{y}) + \lambda \log W^{[1]} h_{t-1}"
    with pytest.raises(gradcli.GradError, match="two ways"):
        gradcli.differentiate(source)
    report = gradcli.differentiate(source.replace(r"\log", ""))
    assert list(report.gradients) == ["gamma", "theta_0", "y_hat", "lambda", "W_1", "h_tm1"]


@pytest.mark.parametrize(
    ("source", "names", "spellings"),
    [
        ("sin x y", "xy", {"sin(x*y)": sin(x * y), "sin(x)*y": sin(x) * y}),
        ("sin 2x/y", "xy", {"sin(2*x/y)": sin(2 * x / y), "sin(2*x)/y": sin(2 * x) / y}),
        ("√2x", "x", {"sqrt(2*x)": sqrt(2 * x), "sqrt(2)*x": sqrt(2) * x}),
        ("sin^-1 x", "x", {"asin(x)": np.arcsin(x), "1/sin(x)": 1 / sin(x)}),
        ("1/2x", "x", {"1/(2*x)": 1 / (2 * x), "(1/2)*x": x / 2}),
        ("e^2 x", "x", {"e^(2*x)": exp(2 * x), "(e^2)*x": exp(2) * x}),
        ("u v", "uv", {"u @ v": u @ v, "u * v": u * v}),
        ("|Q|", "Q", {"det(Q)": det(Q), "abs(Q)": abs(Q)}),
        ("sum(u/|u|)", "u", {"norm(u)": norm(u), "abs(u)": abs(u)}),
        ("|Qu - v|", "Quv", {"norm((Q @ u) - v)": norm(Q @ u - v)}),
        ("||A||^2", "A", {"||A||_F": norm(A), "norm(A, 2)": norm(A, 2)}),
        ("Q^2", "Q", {"Q**2": Q * Q, "Q @ Q": Q @ Q}),
    ],
)
def test_each_suggested_spelling_means_what_is_said(source, names, spellings):
    with pytest.raises(gradcli.GradError) as caught:
        run(source, names)
    for spelling, value in spellings.items():
        assert spelling in caught.value.message
        assert np.allclose(run(spelling, names).value, value)


@pytest.mark.parametrize(
    ("source", "names", "cause"),
    [
        ("ax^2 + bx + c", "", "a*x"),
        ("w^T x", "", "--shape"),
        ("x^TAx", "", "^T @ A @ x"),
        ("||Ax - b||^2", "", "A @ x"),
        ("Sin x", "", "brackets"),
        ("sum([x y])", "xy", "comma"),
        pytest.param("√" * 50_000 + "x", "", "limit", id="many roots"),
        ("v * Q u", "vQu", "brackets"),
        ("|x + y", "", "pair"),
        ("Q + x I", "Qx", "eye"),
        (r"\sum_i A_i u", "Au", "entries of A"),
        (r"\sum_i u_i v", "uv", "no index"),
        (r"\sum_i u_i + v_i", "uv", "all entries"),
        (r"\sum_{i=1}^{3} u_i", "u", "all 2 entries"),
        (r"\sum_{i=2}^n u_i", "u", "from 1"),
        (r"\sum_i i u_i", "u", "not one over entries"),
        (r"\frac{d}{dx} x^2", "", "derivative"),
        (r"\frac{loss}{2}", "", "mathrm"),
        (r"\sigma(1 - \sigma)", "", "two ways"),
        (r"\int x", "", r"\int"),
    ],
)
def test_refusal(source, names, cause):
    with pytest.raises(gradcli.GradError, match=re.escape(cause)) as caught:
        run(source, names)
    assert caught.value.place


def test_every_format_shows_the_reading_only_if_it_differs():
    def output(source, form):
        return CliRunner().invoke(grad, [source, "--format", form]).stdout

    assert json.loads(output("x^2 sin y", "json"))["reading"] == "x^2*sin(y)"
    assert "reading" not in json.loads(output("x^2 * sin(y)", "json"))
    for form in ("table", "markdown"):
        assert re.search(r"Read as\s+(```text\n)?x\^2\*sin\(y\)", output("x^2 sin y", form))


PARTS = (
    r"| || ‖ √ ^ _ { } ( ) [ ] $ \ \\ \frac \sum \sqrt \top \hat \text sin T ᵀ ² , = . - / 2 x Q"
)


def mutated(rng, source):
    parts = re.findall(r"\\[a-zA-Z]+|[\s\S]", source)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(parts) + 1)
        parts[at : at + rng.randint(0, 3)] = rng.choices([" ", *PARTS.split()], k=rng.randint(0, 2))
    return "".join(parts)


def fuzz(seed, count):
    """Yields each mutation that gave neither a program nor a located error."""
    rng = random.Random(seed)
    for _ in range(count):
        source, names, _ = rng.choice(MEANINGS)
        source = mutated(rng, source)
        try:
            load(source, Point(values={name: VALUES[name] for name in names})).find_reading()
        except gradcli.GradError as error:
            if not (error.place or re.search("input|empty|no expression", error.message)):
                yield source, error
        except Exception as error:
            yield source, error


def test_mutations_give_a_result_or_a_located_error():
    assert list(fuzz(0, 600)) == []


def test_check_says_how_a_file_was_read(tmp_path):
    path = tmp_path / "printed.grad"
    path.write_text("f = sin x\nbackward(f)\ndx = cos x\n")
    result = CliRunner().invoke(check, [str(path)])
    assert result.exit_code == 0
    assert "Read as f = sin(x); dx = cos(x)" in result.stdout


def test_a_module_is_no_product():
    assert gradcli.differentiate("np.exp(n*p)", at={"n": 1, "p": 0}).value == 1
