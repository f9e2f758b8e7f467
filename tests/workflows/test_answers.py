import json
import shlex

import pytest
from click.testing import CliRunner

from gradcli import GradError, check_answer
from gradcli.cli.check import check


def run(*words):
    result = CliRunner().invoke(check, [*words, "--format", "json"])
    return result.exit_code, json.loads(result.stdout)["results"][0]


@pytest.mark.parametrize(
    ("formula", "answer"),
    [
        ("x^3 ln x", "3x^2 ln x + x^2"),
        ("f(x) = x(1 - x)", "f'(x) = 1 - 2x"),
        ("f(x) = 1/(1 + exp(-x))", "f(x)*(1 - f(x))"),
        ("x^2*y + y^3", "∂f/∂x = 2xy, ∂f/∂y = x^2 + 3y^2"),
        ("f(x, y) = x^2 sin(y)", "f_x = 2x sin(y); f_y = x^2 cos(y)"),
        (r"\theta^2 x", r"$\frac{\partial L}{\partial \theta} = 2\theta x$"),
        ("x*y", r"\begin{align} \nabla_x f &= y \\ \nabla_{y} f &= x \end{align}"),
        ("||A @ x - b||^2", r"\nabla_x f = 2A^T(Ax - b)"),
        ("sigmoid(x)", "s = sigmoid(x)\r\ns*(1 - s)"),
        ("max(x, 0)", "x >= 0"),
    ],
)
def test_right_answers_pass(formula, answer):
    assert check_answer(formula, answer)


@pytest.mark.parametrize(
    ("formula", "answer", "slip"),
    [
        ("cos(x)", "sin(x)", "dx has the wrong sign."),
        ("x^2*sin(x)", "2*x*sin(x)", "dx leaves out the term x**2*cos(x)."),
        ("sin(x^2)", "cos(x^2)", "chain-rule factor: the derivative of x**2."),
        ("2^x", "2^x", "dx leaves out the factor log(2)."),
        ("sin(x)/x", "(x cos(x) + sin(x))/x^2", "the wrong sign on the term"),
        ("sum((X @ w - y)**2)", "dw = X.T @ (X @ w - y)", "too small by a factor of 2."),
        ("sum(w**3) + lambda*w @ w", "dw = 3*w**2", "the term 2*lambda*w."),
        ("x^T A x", "dx = 2Ax", "dx is right only if A is symmetric."),
        ("trace(A @ X)", "dX = A", "dX is the transpose"),
        ("u = x^2; f = sin(u)", "du = -cos(u); dx = du*2*x", "du has the wrong sign."),
    ],
)
def test_a_wrong_answer_gets_its_slip_and_an_answer_that_passes(formula, answer, slip):
    report = check_answer(formula, answer)
    said, _, right = report.hint.partition("The right answer: ")
    assert report.status == "fail"
    assert slip in said
    assert check_answer(formula, right)


def test_no_slip_is_made_up():
    assert check_answer("log(x)", "cos(x)").hint == "The right answer: dx = 1/x"


@pytest.mark.parametrize(
    ("formula", "answer", "message"),
    [
        ("x^2", "2*z", "--grad: line 1, column 3: z is not in the formula"),
        ("x*y", "df/dx = y; df/dy = x^^2", "--grad: line 1, column 22: unexpected"),
        ("x^2 + foo(x)", "2x", "line 1, column 7: there is no function foo"),
        ("a*x^2", "2*a*x", "say whose derivative"),
        ("x^2", "dx = 2x + 3\n-3", "line 2, column 1: say whose derivative"),
        ("x*y", "dx = y; dz = x", "column 9: dz is the gradient of no input"),
        ("u = x^2; f = sin(u)", "du/dx = 2x", "u is not the formula's result"),
        ("x = randn(3); tanh(x)", "1 - tanh(x)**2", "put sum"),
        ("x^2", " ", "the answer is empty"),
    ],
)
def test_bad_input_is_located_in_its_own_text(formula, answer, message):
    with pytest.raises(GradError, match=message):
        check_answer(formula, answer)


@pytest.mark.parametrize("name", ["model", "model.grad", "model.grd", "./m", "maths/m"])
def test_a_mistyped_file_is_no_formula(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "maths").mkdir()
    code, result = run(name, "--grad", "1")
    assert code == 2
    assert "is not a file" in result["message"]


def test_a_formula_is_no_pattern_option_or_python_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x_max").write_text("")
    assert run("x*x", "--grad", "2x")[0] == 0
    assert run("sum(x[:]**2)", "--grad", "2x")[0] == 0
    code, result = run("-x^2", "--grad", "-x")
    again = CliRunner().invoke(check, shlex.split(result["replay"])[2:])
    assert code == again.exit_code == 1


def test_an_answer_replaces_the_backward_lines_of_a_file(tmp_path):
    file = tmp_path / "f.grad"
    file.write_text("h = x*y\nf = h**2\nbackward(f)\ndx = 0\ndy = 0\n")
    assert run(str(file), "--grad", "dx = 2*h*y")[0] == 0
    code, result = run(str(file), "--grad", "dx = 2*h*y\ndy = h*x")
    assert code == 1
    assert (result["line"], result["wrong_line"]["text"]) == (2, "dy = h*x")
