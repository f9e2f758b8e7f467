"""The statuses of generated code, and of a user's own lines in a .grad file."""

import math

import numpy as np
import pytest
from click.testing import CliRunner

from gradcli import GradError, differentiate
from gradcli.cli.main import main
from gradcli.core.point import Point
from gradcli.core.report import overall
from gradcli.workflows import analysis
from gradcli.workflows.sources import check_source


@pytest.mark.parametrize(
    ("source", "x", "status", "slope"),
    [
        ("x**2", 1e12, "pass", 2e12),
        ("log(x)", 1e-9, "pass", 1e9),
        ("max(1, x)", 0.9999999, "pass", 0),
        ("sin(1e200*x)", 0, "pass", 1e200),
        ("1e300 + x", 1e-300, "pass", 1),
        ("x**3 + cos(x)", 0, "pass", 0),
        ("x**1.5", 0, "pass", 0),
        ("x**0 + x**2", 0, "pass", 0),
        ("sum(x**arange(4)) + 0**(x + 1)", 0, "pass", 1),
        ("max(0, max(0, x) - max(0, -x)) - 3*max(0, max(0, x))", 0, "kink", -1),
        ("max(0, max(0, x)) - 1.1*max(0, x)", 0, "undecided", -0.05000000000000004),
        ("x/1e-170", 1e-170, "pass", 1e170),
        ("log(1 + exp(x))", 800, "pass", 1),
        ("1/(1 + exp(-x))", -800, "pass", 0),
        ("log(1 - 1/(1 + exp(-x)))", 2000, "pass", -1),
        ("log(exp(x) + exp(2*x))", 900, "pass", 2),
        ("x if logaddexp(x, 0) > 0 else 2*x", -500, "pass", 1),
        ("exp(x)/(exp(x) + exp(2000 - x))", 1000, "pass", 0.5),
        ("max(x, 0) + log(1 + exp(-abs(x)))", 0, "pass", 0.5),
        ("sin(x)/x if x != 0 else 1", 0, "pass", 0),
        ("sqrt(x) if x > 0 else 2*x", -9, "pass", 2),
        ("r = log(x); (r if x > 0 else x) + (1/r if x > 1 else x)", -1, "pass", 2),
        ("x if x > 0 and log(x) > 1 else exp(x) if x < 5 else 1/0", -1, "pass", math.exp(-1)),
        ("A = x*ones((2, 2)); sum(inv(A)) if det(A) != 0 else x", 2, "pass", 1),
        ("x if x > 700 else log(cosh(x))", 1000, "pass", 1),
        ("sigmoid(x)", 40, "rounded", 4.248354255291589e-18),
        ("sigmoid(x)", 300, "rounded", math.exp(-300)),
        ("tanh(x)", 300, "rounded", 4 * math.exp(-600)),
        ("(3*x - 0.3)**2", 0.1, "rounded", 1.6653345369377348e-16),
        ("abs(x)", 0, "kink", 0),
        ("relu(x)", 0, "kink", 0.5),
        ("hypot(x, 0)", 0, "kink", 0),
        ("abs(log(exp(x)) - 0.3)", 0.3, "kink", 0),
        ("std(max(2, x*ones(3))) + sigmoid(40*x)", 1, "rounded", 40 * math.exp(-40)),
        ("x*x**-1", 1.4479765806587874e-190, "undecided", 0),
        ("sqrt(x)", 0, "undecided", math.inf),
        ("sin(x)/x", 1e-9, "undecided", -1e-9 / 3),
        ("((x + 1e16) - 1e16)**2", 1.5, "undecided", 3),
        ("x*((x + 1e100) - 1e100 + 1)", 1, "undecided", 3),
        ("log(cosh(x))", 800, "undecided", 1),
        ("relu(x) - relu(-x)", 0, "fail", 1),
        ("x*(log(exp(3*x)/exp(3*x)) > 0) + x", 0.7, "pass", 1),
    ],
)
def test_status_and_true_slope(source, x, status, slope):
    check = differentiate(source, {"x": x}).checks["x"]
    assert check.status == status
    assert check.symbolic == pytest.approx(slope, rel=1e-12, abs=0)
    if status != "undecided":
        assert check.numeric == pytest.approx(slope, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("source", "x", "words"),
    [
        ("max(x, 2)", 2, "slopes 0 (left) and 1 (right)"),
        ("sqrt(x)", 0, "`sqrt(x)` is infinite"),
        ("x + sign(x)", 0, "jumps"),
        ("y = x + 1e16; z = y - 1e16; z**2", 1, "stage 2: z is 0, not 1"),
    ],
)
def test_notes_say_what_and_where(source, x, words):
    assert words in differentiate(source, {"x": x}).checks["x"].note


def test_code_that_mpmath_cannot_follow_either_does_not_fail():
    source = "atan(x)/log(1 - sigmoid(y))"
    check = differentiate(source, {"x": 1, "y": 30_000}, fuse=False).checks["x"]
    assert check.status == "undecided"
    assert check.symbolic == pytest.approx(-0.5 / 30_000)


def test_terms_that_cancel_inside_one_line_count_as_terms():
    report = differentiate("mean(exp(x)/exp(x).sum(axis=1))", {"x": [[1.41, 0.53, 0]]})
    assert report.status == "pass"


@pytest.mark.parametrize("source", ["3 + (0.5 - 0.5)**-1/x", "x + (-2)**(1/0)"])
def test_a_constant_outside_the_domain_is_an_error(source):
    with pytest.raises(GradError, match="outside the domain"):
        differentiate(source, {"x": 1})


def test_einsum_broadcasts_a_diagonal_of_one_entry():
    report = differentiate("einsum('ii,i->', A, b)", {"A": [[2]], "b": [1, 2, 3]})
    assert (report.status, report.value, report.gradients["A"]) == ("pass", 12, 6)


def test_the_spread_of_equal_entries_has_no_slope_however_their_mean_rounds():
    report = differentiate("std(x*ones(3))", {"x": 0.1})
    assert (report.status, report.gradients["x"]) == ("pass", 0)


@pytest.mark.parametrize("source", ["x*randn(True, 4)", "sum(x*ones((2, 2)), axis=True)"])
def test_true_is_no_size_or_axis(source):
    with pytest.raises(GradError, match="True"):
        differentiate(source)


@pytest.mark.parametrize("part", ["0*diag(A)", "0*(A @ A)", "(A @ A)**0"])
def test_a_factor_of_zero_leaves_a_gradient_its_shape(part):
    report = differentiate(f"sum(sin({part})) + sum(A)", shapes={"A": (2, 2)})
    assert report.status == "pass"
    assert np.array_equal(report.gradients["A"], np.ones((2, 2)))


@pytest.mark.parametrize("style", ["function", "layer", "gate"])
def test_a_branch_not_taken_keeps_the_other_shares(style):
    report = differentiate("(x if x > 5 else 2) + x", {"x": 1}, style=style)
    assert (report.status, report.gradients["x"]) == ("pass", 1)


@pytest.mark.parametrize(("p", "slope"), [([0.5, 0], [4, 0]), (-1, 0)])
def test_a_branch_not_taken_may_be_smaller_than_its_condition(p, slope):
    report = differentiate("sum(where(p*ones((2, 2)) > 0, log(p), 0))", {"p": p})
    assert np.array_equal(report.gradients["p"], slope)


def test_a_size_stays_a_size_in_a_closed_form():
    assert differentiate("x/B.size", wrt="x", shapes={"B": (2,)}).closed_forms == {"x": "1/len(B)"}


def test_chaos_is_undecided_however_small_each_rounding():
    assert differentiate("x = 3.9*x*(1 - x)\n" * 120, {"x": 0.3}).status == "undecided"


def test_one_infinite_slope_leaves_the_other_inputs_alone():
    checks = differentiate("sqrt(x) + y", {"x": 0, "y": 1}).checks
    assert [check.status for check in checks.values()] == ["undecided", "pass"]


def test_a_spoilt_value_is_pointed_out():
    assert "really 1" in differentiate("(x + 1e16) - 1e16", {"x": 1}).note


def test_a_gradient_too_large_for_float64_is_an_error():
    with pytest.raises(GradError, match="gradient of x is too large"):
        differentiate("1/x", {"x": 1e-200})


def test_a_deep_chain_with_an_input_for_each_layer():
    source = "h = 0.5\n" + "".join(f"h = tanh(h*x{i} + 1)\n" for i in range(300))
    report = differentiate(source)
    assert {check.status for check in report.checks.values()} == {"pass"}


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_relu_network_raises_no_false_alarm(seed):
    generator = np.random.default_rng(seed)
    x, w1 = generator.standard_normal((16, 50)), generator.standard_normal((50, 2000))
    b = -(x @ w1)[0] + generator.choice([0, 1e-15, 1e-9, 1], 2000) * generator.standard_normal(2000)
    source = "sum((relu(x @ w1 + b) @ w2 - 1)**2)"
    report = differentiate(source, {"x": x, "w1": w1, "b": b, "w2": "randn(2000, 3)"}, seed=seed)
    assert report.status == "pass", report


@pytest.mark.parametrize("rows", [4, 300, 20_000])
@pytest.mark.parametrize(
    "loss",
    [
        "bce(sigmoid(Z), Y)",
        "cross_entropy(Z, Y)",
        "P = exp(Z)/exp(Z).sum(axis=1, keepdims=True); -sum(Y*log(P))/len(Y)",
    ],
)
def test_saturated_losses_pass(loss, rows):
    generator = np.random.default_rng(0)
    at = {
        "Z": 60 * generator.standard_normal((rows, 3)),
        "Y": np.eye(3)[generator.integers(0, 3, rows)],
    }
    report = differentiate(loss, at, "Z")
    assert report.status == "pass", report
    assert np.isfinite(report.gradients["Z"]).all()


def test_the_determinant_of_a_singular_matrix_has_a_gradient():
    report = differentiate("det(X)", {"X": [[1, 2], [2, 4]]})
    assert report.status == "pass"
    assert np.allclose(report.gradients["X"], [[4, -2], [-2, 1]])


def test_a_true_zero_in_a_large_array_passes():
    source = "z = x @ W + b; sum(tanh((z - z.mean(axis=0))/z.std(axis=0)))"
    report = differentiate(source, shapes={"x": (200, 100), "W": (100, 300), "b": (300,)})
    assert report.status == "pass", report


def test_up_to_200_entries_are_all_compared_however_much_data_there_is():
    report = differentiate("mean(tanh(X @ w)**2)", wrt="w", shapes={"X": (5000, 30), "w": (30,)})
    check = report.checks["w"]
    assert (check.status, check.method) == ("pass", "entries")
    assert np.allclose(check.numeric, check.backprop, rtol=1e-6)


@pytest.mark.parametrize(
    ("forward", "backward", "status"),
    [
        ("x = 3; f = 1e-8*x**2", "dx = 2e-8*x", "pass"),
        ("x = 3; f = 1e-8*x**2", "dx = 0", "fail"),
        ("x = 3; f = x**2 + 1e-7*x", "dx = 2*x", "fail"),
        ("x = 3; f = 1e30 + x**2", "dx = 2.001*x", "fail"),
        ("x = 40; f = sigmoid(x)", "dx = f*(1 - f)", "rounded"),
        ("x = 40; f = sigmoid(x)", "dx = -f*(1 - f)", "fail"),
        ("x = 40; s = sigmoid(x); f = 0.1*s", "dx = -0.1*s*(1 - s)", "fail"),
        ("x = 200; f = sigmoid(x)", "dx = f*(1 - f)", "rounded"),
        ("x = 200; f = sigmoid(x)", "dx = -f*(1 - f)", "fail"),
        ("x = 1e8; f = 1e100*sigmoid(x)", "dx = 0.001", "fail"),
        ("x = 3; f = (0.1*x - 0.3)**2", "dx = 0.02*x - 0.06", "rounded"),
        ("x = 3; f = 0.1*x + 0.2*x - 0.3*x", "dx = 0", "rounded"),
        ("x = 0; f = abs(x)", "dx = 1", "kink"),
        ("x = 0; f = abs(x)", "dx = 2", "fail"),
        ("x = -1; f = x**2", "dx = 2*sqrt(x)**2", "fail"),
        ("x = [1, 2]; f = sum(x**2)", "grad_x = 2*x[None]", "fail"),
        ("x = [1, 2]; f = x**2", "dx = 2*x*dout", "pass"),
        ("x = [1, 2]; f = x**2", "dx = 2*x", "fail"),
        ("x = randn(3); i = [0, 0]; f = sum(x[i])", "dx = zeros_like(x); dx[i] += 1", "fail"),
        ("x = randn(3); i = [0, 0]; f = sum(x[i])", "dx = zeros(3); np.add.at(dx, i, 1)", "pass"),
        ("x = randn(4); f = sum(relu(x))", "dx = ones_like(x); dx[x <= 0] = 0", "pass"),
        ("x = randn(400, 250); f = sum(sin(x))", "dx = cos(x)", "pass"),
        ("x = randn(400, 250); f = sum(sin(x))", "dx = cos(x); dx[7, 9] *= 1.01", "fail"),
    ],
)
def test_users_own_backward_lines(forward, backward, status):
    check = check_source(f"{forward}\nbackward(f)\n{backward}", Point()).checks["x"]
    assert check.status == status
    assert "[7, 9]" not in backward or check.worst == (7, 9)


def test_seeded_points_catch_what_the_files_own_point_hides():
    text = "x = 2; f = x**2\nbackward(f)\ndx = x**2"
    assert check_source(text, Point()).checks["x"].status == "pass"
    assert check_source(text, Point(), points=1).checks["x"].status == "fail"


def checked(text, **point):
    return check_source(text.replace(" | ", "\nbackward(f)\n"), Point(**point))


def status_of(text, **point):
    return overall(check.status for check in checked(text, **point).checks.values())


def test_a_forgotten_gradient_is_undecided_until_wrt_settles_it():
    text = "x = 2; y = 1; f = x*y | dx = y"
    check = checked(text).checks["y"]
    assert (check.status, check.note[-7:]) == ("undecided", "--wrt x")
    assert [status_of(text, wrt=wrt) for wrt in (("x",), ("x", "y"), ("y",))] == [
        "pass",
        "fail",
        "fail",
    ]


def test_a_misspelt_gradient_is_pointed_out():
    found = checked("x = 2; bias = 1; f = x + bias | dx = 1; dbais = 1")
    assert "dbais" in found.checks["bias"].note


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("x = randn(3); y = [0, 1, 1]; f = sum((x - y)**2) | dx = 2*(x - y)", "pass"),
        ("x = randn(3); y = [0, 2]; f = sum(x[y]) | dx = [1, 0, 1]", "pass"),
        ("x = 2; y = 1; f = x*(y > 0) | dx = 1", "pass"),
        ("x = randn(3); y = zeros(3) + 0.5; f = sum((x - y)**2) | dx = 2*(x - y)", "undecided"),
        ("x = randn(2); w = [1, -1]; f = w @ x | dx = w", "undecided"),
    ],
)
def test_only_labels_indices_and_conditions_need_no_gradient(text, status):
    assert status_of(text) == status


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("x = [1, 1, 0.5]; f = max(x) | dx = 1.0*(x == f)", "fail"),
        ("x = [1, 1, 0.5]; f = max(x) | dx = 1.0*(x > f)", "fail"),
        ("x = [1, 1, 0.5]; f = max(x) | dx = [1, 0, 0]", "pass"),
        ("x = [1, 1, 1]; f = -min(x)**2 | dx = [-0.5, -0.5, -1]", "pass"),
        ("x = 2; y = 2; f = max(x, y) | dx = 1.0*(x >= y); dy = 1.0*(y >= x)", "fail"),
        ("x = 2; y = 2; f = max(x, y) | dx = 1.0*(x >= y); dy = 1.0*(y > x)", "pass"),
        ("x = 3; y = 1; f = abs(x - 3*y) | dx = 1; dy = 3", "fail"),
        ("x = 3; y = 1; f = abs(x - 3*y) | dx = 0.5; dy = -1.5", "pass"),
        ("x = [0, 0]; f = relu(x[0]) - relu(x[1]) | dx = [1, -1]", "pass"),
        ("x = [0, 0]; f = norm(x) | dx = [1, 1]", "fail"),
        ("x = [0, 0]; f = norm(x) | dx = [0.6, 0.8]", "pass"),
        (
            "x = randint(0, 50, (400, 20)); f = sum(x.max(0)) | dx = 1.0*(x == x.max(0))",
            "fail",
        ),
    ],
)
def test_a_gradient_at_a_tie_must_blend_the_branches(text, status):
    assert status_of(text) == status


@pytest.mark.parametrize(
    ("source", "shape", "right", "wrong"),
    [
        ("sin(x) + 1", (2,), "np.sin(x)", "(np.sin(x) + 1e-6)"),
        ("logdet(x @ x.T + eye(2))", (2, 2), "factors.logdet()", "2 * factors.logdet()"),
        ("sum(sin(x))", (300, 300), "np.sin(x)", "2 * np.sin(x)"),
    ],
)
def test_a_wrong_value_fails_though_its_gradient_is_right(source, shape, right, wrong, monkeypatch):
    def corrupted(plan, write=analysis.write_module):
        module = write(plan)
        return type(module)(*(text.replace(right, wrong) for text in module))

    monkeypatch.setattr(analysis, "write_module", corrupted)
    report = differentiate(source, shapes={"x": shape})
    assert report.status == "fail"
    assert "the code's value" in report.checks["x"].note


@pytest.mark.parametrize(
    "source", ["einsum(',->', x, y)", "einsum('i,i->', x*ones(2), y*ones(2))/2"]
)
@pytest.mark.parametrize("x", [3, 0.1, 2**31 + 1])
def test_einsum_of_numbers(source, x):
    report = differentiate(source, {"x": x, "y": 2**40 + 1})
    assert (report.status, report.gradients["y"]) == ("pass", x)


@pytest.mark.parametrize(
    ("backward", "status"),
    [
        ("dx = w*(x >= 0)", "pass"),
        ("dx = w*(x >= 0); dx[0, 0] *= 1.01", "fail"),
        ("dx = w*(x > 0) + 1.1*w*(x == 0)", "fail"),
    ],
)
def test_a_rule_for_ties_neither_fails_nor_hides_a_slip_in_a_large_array(backward, status):
    generator = np.random.default_rng(0)
    x, w = generator.integers(-3, 4, (200, 100)), generator.standard_normal((200, 100))
    x[0, 0] = 1
    text = f"f = sum(w*relu(x)) | {backward}"
    assert status_of(text, values={"x": x, "w": w}, wrt=("x",)) == status


@pytest.mark.parametrize(
    "options", [[], ["--format", "json"], ["--format", "markdown"], ["--emit", "-"]]
)
def test_grad_says_that_it_ignores_backward_lines(options):
    def output(source):
        return CliRunner().invoke(main, ["grad", source, *options]).output

    assert "were ignored" in output("f = x*x; backward(f); dx = 3")
    assert "were ignored" not in output("f = x*x; backward(f)")


@pytest.mark.parametrize("source", ["solve(B, B)", "inv(B) @ B - eye(3)", "trace(inv(B) @ B) - 3"])
def test_a_value_that_cancels_to_zero_is_not_wrong(source):
    assert differentiate(source, shapes={"B": (3, 3)}).status == "pass"


@pytest.mark.parametrize(
    "factor",
    ["(sigmoid(40 + B) < 1)", "sqrt(abs(sum(B - mean(B))))"],
)
def test_a_value_that_float64_spoils_does_not_fail(factor):
    report = differentiate(f"B*{factor}", {"B": "randn(3, 3)"}, seed=1)
    assert not any("code's value" in check.note for check in report.checks.values())
