"""The shapes and points that `check` chooses for a .grad file."""

import re

import pytest

from gradcli import GradError
from gradcli.core.point import Point, parse_pairs
from gradcli.workflows.sources import check_source


def checked(text, **point):
    return check_source(text.replace(" | ", "\nbackward(f)\n"), Point(**point))


@pytest.mark.parametrize(
    ("forward", "right", "wrong"),
    [
        ("abs(x)", "dx = sign(x)", "dx = -1"),
        ("abs(x)", "dx = sign(x)", "dx = 1"),
        ("hypot(x, 0)", "dx = x/f", "dx = -1"),
        ("clip(x, -500, 500)", "dx = 1.0*(abs(x) < 500)", "dx = 1"),
        ("clip(x, -500, 500)", "dx = 1.0*(abs(x) < 500)", "dx = 1.0*(abs(x) < 501)"),
        ("x", "dx = 1", "dx = 1.0*(x < 1e6)"),
        ("where((x > 900) & (x < 901), 2*x, x)", "dx = f/x", "dx = 1"),
        ("x if x > 2000 else softplus(x)", "dx = sigmoid(x)", "dx = sigmoid(x)*(x < 2000)"),
        ("log(max(abs(x), 1e-9))", "dx = (abs(x) > 1e-9)/x", "dx = 1/x"),
        ("relu(x*y - 1e5)", "dx = y*(f > 0); dy = x*(f > 0)", "dx = 0; dy = 0"),
        (
            "where(x > 300, where(y < -700, y, 0), 0)",
            "dx = 0; dy = 1.0*(f != 0)",
            "dx = 0; dy = 0",
        ),
        ("x.max()", "dx = 1.0*(x == f)", "dx = ones_like(x)"),
        (
            "mean(x.sum(axis=1)**2)",
            "dx = 2*x.sum(1)[:, None]/len(x) + 0*x",
            "dx = x.sum(1)[:, None] + 0*x",
        ),
        ("mean(x**2)", "dx = 2*x/len(x)", "dx = 2*x"),
        ("softmax(x)", "dx = f*(dout - sum(dout*f))", "dx = dout*f*(1 - f)"),
        ("x @ w", "dx = dout @ w.T; dw = x.T @ dout", "dx = dout @ w; dw = x @ dout"),
        ("sum(x.T*y)", "dx = y.T; dy = x.T", "dx = y; dy = x"),
        ("x.T @ A @ x; wrt(x)", "dx = (A + A.T) @ x", "dx = 2*A @ x"),
        ("sum(x**2)*c; wrt(x)", "dx = 2*x*c", "dx = x*c"),
    ],
)
def test_drawn_inputs_expose_a_slip_and_pass_its_correction(forward, right, wrong):
    assert checked(f"f = {forward} | {right}").status == "pass"
    assert checked(f"f = {forward} | {wrong}").status == "fail"


@pytest.mark.parametrize(
    "text",
    [
        "f = log(x) | dx = 1/abs(x)",
        "f = tanh(exp(exp(x))) | dx = exp(x + exp(x))/cosh(exp(exp(x)))**2",
        "f = 1/(1 + exp(-x)) | dx = exp(-x)/(1 + exp(-x))**2",
        "f = erf(x*0.7071067812) | dx = sqrt(2/pi)*exp(-x**2/2)",
        "f = x*w | dx = w; dw = sum(x)",
        "x = 3; f = abs(x) | dx = 1",
        "x = rand(3); f = sum(abs(x)) | dx = ones(3)",
    ],
)
def test_right_within_the_domain_or_at_the_given_point_passes(text):
    assert checked(text).status == "pass"


@pytest.mark.parametrize("seed", range(4))
def test_the_sources_own_draws_are_repeated(seed):
    assert checked("x = randn(1); f = sum(abs(x)) | dx = ones(1)", seed=seed).status == "fail"


def test_the_failing_point_can_be_given_again():
    text = "f = sum(minimum(x, 4000)) + y | dx = ones_like(x); dy = 1"
    found = checked(text)
    at = parse_pairs(re.findall("--at '(.*)'", found.notes[-1]), "--at")
    again = checked(text, values=at)
    assert again.status == "fail"
    assert (again.inputs["x"] == found.inputs["x"]).all()


def test_a_branch_that_no_point_took_is_named():
    [note] = checked("x = 3\nf = relu(x) | dx = 1").notes
    assert "`x > 0` false in `relu(x)` (line 2)" in note
    assert not checked("x = [3, -1]; f = sum(relu(x)) | dx = 1.0*(x > 0)").notes


def test_chosen_axes_differ_wherever_they_can():
    found = checked("import numpy as np\nnp.sum(np.tanh(X @ W + b))*pi")
    assert found.notes[0].startswith("No shapes were given")
    sizes = {*found.inputs["X"].shape, *found.inputs["W"].shape}
    assert len(sizes) == 3
    assert min(sizes) > 1


def test_chosen_shapes_fit_those_that_are_given():
    found = checked("X = randn(5, 4); f = sum((X @ w - y)**2); wrt(w) | dw = 2*X.T @ (X @ w - y)")
    assert (found.status, found.inputs["w"].shape, found.inputs["y"].shape) == ("pass", (4,), (5,))


def test_lines_that_fit_only_a_single_number_raise_a_question():
    with pytest.raises(GradError, match="--shape x=3"):
        checked("f = mean(x) | dx = 1")


@pytest.mark.parametrize(
    ("forward", "right", "wrong"),
    [
        ("x = [1.5, 2.5]; f = x[0]*[1e8, 1e-6]", "[sum(dout*[1e8, 1e-6]), 0]", "[1e8*dout[0], 0]"),
        ("x = [1.5, 2.5]; f = 1e6*x + 1e-6*x[::-1]", "1e6*dout + 1e-6*dout[::-1]", "1e6*dout"),
        ("x = 2; s = 1.6**arange(99); f = x*s", "sum(dout*s)", "sum((dout*s)[1:])"),
    ],
)
def test_a_small_part_of_the_jacobian_does_not_hide(forward, right, wrong):
    assert checked(f"{forward} | dx = {right}", wrt=("x",)).status == "pass"
    assert checked(f"{forward} | dx = {wrong}", wrt=("x",)).status == "fail"


@pytest.mark.parametrize("lines", ["dx = x", "dy = x; dx = 2*y"])
def test_backward_lines_with_no_marker_do_not_pass(lines):
    with pytest.raises(GradError, match=r"backward\(f\)"):
        check_source(f"x = 3; y = 2\nf = x*y\n{lines}", Point())


def test_an_output_may_be_named_as_a_gradient_is():
    assert check_source("x = 3; y = 2\ngap = y - x\ndx = 10*gap", Point()).status == "pass"
