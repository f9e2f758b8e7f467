"""Emitted Hessians, their products and Jacobians are run, judged and shown."""

import json
from collections import Counter
from random import Random

import numpy as np
import pytest
from support.gate_checks import corrupted
from support.matrix_programs import try_array_matrices, try_scalar_hessian
from support.viewing import run

import gradcli
from gradcli.gates import GATES
from gradcli.workflows import matrices

ROSENBROCK = "sum(100*(x[1:] - x[:-1]**2)**2 + (1 - x[:-1])**2)"
LOOP = "h = x\nfor t in range(30):\n    h = tanh(a*h + x)\nf = sum(h**2)"


def statuses(report):
    return {name: check.status for name, check in report.matrices.items()}


def grad(*words):
    return run("grad", *words)


def spoil(monkeypatch, name, change):
    """The emitted function's result passes through `change`."""
    load = matrices.load_module

    def spoilt(code):
        module = load(code)
        right = module[name]
        return module | {name: lambda *values: change(np.array(right(*values)))}

    monkeypatch.setattr(matrices, "load_module", spoilt)


def test_hessian_of_a_power():
    report = gradcli.differentiate("x**y", {"x": 2, "y": 0}, hessian=True)
    assert statuses(report) == {"hessian": "pass", "hessp": "pass"}
    assert np.allclose(report.hessian, [[0, 0.5], [0.5, np.log(2) ** 2]])


def test_hessian_through_a_loop():
    report = gradcli.differentiate(LOOP, {"a": 0.5}, shapes={"x": (2,)}, hessian=True)
    assert statuses(report) == {"hessian": "pass", "hessp": "pass"}


def test_rule_that_is_wrong_only_at_second_order_fails():
    with corrupted(GATES["cos"], 0):  # only the backward pass of sin has a cosine
        report = gradcli.differentiate("y*sin(x)", {"x": 1, "y": 2}, ["x", "y"], hessian=True)
    assert {check.status for check in report.checks.values()} == {"pass"}
    assert (report.status, statuses(report)) == ("fail", {"hessian": "fail", "hessp": "fail"})
    assert "row x, column x" in report.matrices["hessian"].note


def test_wrong_rule_fails_the_jacobian():
    with corrupted(GATES["tanh"], 0):
        report = gradcli.differentiate("tanh(x)", shapes={"x": (3,)}, jacobian=True)
    assert statuses(report) == {"jacobian": "fail"}


@pytest.mark.parametrize(("size", "rows"), [(3, 2), (25, 2), (25, 3000)])
@pytest.mark.parametrize("name", ["hessian", "jacobian"])
def test_one_wrong_entry_is_named(name, size, rows, monkeypatch):
    def change(matrix):
        matrix[1, 2] *= 1.01
        return matrix

    spoil(monkeypatch, name, change)
    text = "sum(sin(A @ x))" if name == "hessian" else "sin(A @ x)[:20]"
    report = gradcli.differentiate(
        text, wrt="x", shapes={"x": (size,), "A": (rows, size)}, **{name: True}
    )
    assert report.status == "fail"
    assert "[1], column x[2]" in report.matrices[name].note


def test_large_input_gets_a_checked_product(monkeypatch):
    report = gradcli.differentiate(ROSENBROCK, shapes={"x": (20_000,)}, hessian=True)
    assert statuses(report) == {"hessp": "pass"} and "20000 x 20000" in report.note
    spoil(monkeypatch, "hessp", lambda product: product * 1.001)
    assert gradcli.differentiate(ROSENBROCK, shapes={"x": (20_000,)}, hessian=True).status == "fail"


def test_wrong_wrapper_fails(monkeypatch):
    options = {"shapes": {"x": (3,)}, "style": "scipy", "hessian": True}
    assert gradcli.differentiate(ROSENBROCK, **options).status == "pass"
    spoil(monkeypatch, "hess", lambda matrix: matrix / 2)
    assert gradcli.differentiate(ROSENBROCK, **options).status == "fail"


@pytest.mark.parametrize(
    ("text", "at", "status"),
    [
        ("relu(x)**2", {"x": 0}, "kink"),
        ("abs(x)*y", {"x": 0, "y": 1}, "kink"),
        ("relu(x*y)", {"x": 0, "y": 0}, "kink"),
        ("relu(x)**3", {"x": 0}, "pass"),
        ("x**3", {"x": 0}, "pass"),
        ("norm(x)**2", {"x": [0, 0]}, "pass"),
        ("abs(x)**2", {"x": 0}, "pass"),
        ("logsumexp(x)", {"x": [0, 0, 0]}, "pass"),
        ("x**1.5", {"x": 0}, "undecided"),
        ("max(x)**2", {"x": [1, 1]}, "kink"),
        ("norm(x)", {"x": [0, 0]}, "undecided"),
        ("(a + 0.1)*x*x - a*x*x", {"x": 0.7, "a": 1e13}, "undecided"),
        ("(a + 0.1)*x*x - a*x*x", {"x": 0.7, "a": 1e8}, "rounded"),
    ],
)
def test_status_at_an_awkward_point(text, at, status):
    assert statuses(gradcli.differentiate(text, at, hessian=True))["hessp"] == status


@pytest.mark.parametrize(
    ("text", "at"), [("sigmoid(atan(z))", {"z": -1.2e128}), ("z/y", {"y": 1e192, "z": 1e-109})]
)
def test_underflow_is_no_failure(text, at):
    assert gradcli.differentiate(text, at, hessian=True, jacobian=True).status != "fail"


def test_input_that_the_output_ignores_has_a_hessian_of_zeros():
    report = gradcli.differentiate(
        "t = -x\nf = sum(y)", wrt="x", shapes={"x": (2,), "y": (3,)}, hessian=True
    )
    assert report.status == "pass" and not report.hessian.any()


def test_tie_that_halves_a_second_derivative_is_blamed():
    check = gradcli.differentiate("max(1, 1 + x**2)", {"x": 0}, hessian=True).matrices["hessian"]
    assert check.status == "fail" and "rule for ties" in check.note


def test_entry_lost_beside_larger_ones_is_no_failure():
    report = gradcli.differentiate("abs(log(exp(z) + exp(x)))", {"x": -1.4, "z": 40}, hessian=True)
    assert report.status != "fail"


def test_each_format_labels_the_entries():
    words = ["b*sum(w**2)", "--at", "w=[1,2],b=3", "--wrt", "w,b", "--hessian"]
    report = json.loads(grad(*words, "--format", "json").output)
    assert report["hessian"] == [[6, 0, 2], [0, 6, 4], [2, 4, 0]]
    assert (report["hessian_labels"], report["hessian_status"]) == (["w[0]", "w[1]", "b"], "pass")
    assert ["w[1]", "0", "6", "4"] in map(str.split, grad(*words).output.splitlines())
    assert "| b | 2 | 4 | 0 |" in grad(*words, "--format", "markdown").output


@pytest.mark.parametrize(
    ("text", "message"), [("sum(x**2)", "5000 x 5000"), ("x**2", "needs one number")]
)
def test_refusals(text, message):
    result = grad(text, "--shape", "x=5000", "--hessian", "--format", "json")
    assert result.exit_code == 2 and message in result.output


@pytest.mark.parametrize(("attempt", "count"), [(try_scalar_hessian, 25), (try_array_matrices, 15)])
def test_random_programs(attempt, count):
    found = Counter(status for seed in range(count) for status in attempt(Random(seed)))
    assert found["pass"] >= count
