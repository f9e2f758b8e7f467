"""Closed forms: how they read, that they hold away from their point, and when there are none."""

import json
import re
from random import Random

import pytest
from benchmarks.cookbook import IDENTITIES, outcome
from support.formulas_at_other_sizes import try_array_forms, try_scalar_forms

import gradcli
from gradcli.views.grad.json import report_json
from gradcli.workflows import closed_forms

SHAPES = {"A": (3, 3), "X": (4, 3), "v": (3,), "w": (3,), "y": (4,), "c": (3, 1)}


def report_of(source, **options):
    shapes = {name: shape for name, shape in SHAPES.items() if re.search(rf"\b{name}\b", source)}
    return gradcli.differentiate(source, shapes=shapes, **options)


@pytest.mark.parametrize(
    ("source", "name", "form"),
    [
        ("v.T @ A @ v", "v", "(A + A.T) @ v"),
        ("v.T @ A @ v", "A", "outer(v, v)"),
        ("sum((X @ w - y)**2) + lam * w @ w", "w", "2*X.T @ (X @ w - y) + 2*lam*w"),
        ("mean((X @ w - y)**2)", "y", "2*(y - X @ w)/len(X)"),
        ("log(det(A))", "A", "inv(A).T"),
        (
            "p = sigmoid(X @ w)\nf = -sum(y*log(p) + (1 - y)*log(1 - p))",
            "w",
            "X.T @ (sigmoid(X @ w) - y)",
        ),
        ("sum(y*tanh(X @ w))", "w", "X.T @ (y*(1 - tanh(X @ w)**2))"),
        ("mean(X)", "X", "ones(X.shape)/X.size"),
        ("sum(sign(c)*A)", "A", "sign(c)*ones((len(c), A.shape[1]))"),
        ("X[0] @ w", "X", "outer(eye(len(X))[0], w)"),
        ("X @ w", "w", "X.T @ dout"),
        ("log(x)/x", "x", "(1 - log(x))/x**2"),
        ("(x + 1)/(x - 1)", "x", "-2/(x - 1)**2"),
        ("x**3 - 2*x**2 + x", "x", "3*x**2 - 4*x + 1"),
        ("3*x + 2", "x", "3"),
        ("x**n", "x", "n*x**(n - 1)"),
        ("0.3*x**2", "x", "0.6*x"),
        ("abs(x)**3", "x", "3*x*abs(x)"),
        ("atan(z/x)", "z", "x/(x**2 + z**2)"),
        ("sum(diag(A)**2)", "A", "2*diag(diag(A))"),
        ("sum(maximum(0, X @ w))", "w", "X.T @ (X @ w > 0)"),
        ("log(abs(x))", "x", "1/x"),
        ("where(x > 0, log(x), x**2)", "x", "where(x > 0, 1/x, 2*x)"),
        ("where(x < 1, x**3, 0)", "x", "where(x < 1, 3*x**2, 0)"),
        ("sum(relu(v) + relu(v - 1))", "v", "1*(v - 1 > 0) + (v > 0)"),
    ],
)
def test_forms_read_as_in_a_textbook(source, name, form):
    assert report_of(source).closed_forms[name] == form


def test_the_cookbook():
    outcomes = [outcome(*identity[1:]) for identity in IDENTITIES]
    assert all(each.is_right for each in outcomes)
    assert sum(each.is_short for each in outcomes) >= 46


@pytest.mark.parametrize("attempt", [try_scalar_forms, try_array_forms])
def test_random_forms_hold_at_other_points_and_sizes(attempt):
    outcomes = [found for seed in range(30) for found in attempt(Random(seed))]
    assert set(outcomes) <= {"right", "absent"}
    assert outcomes.count("right") > len(outcomes) / 2


@pytest.mark.parametrize("wrong", ["2*A @ v", "(A + A.T) @ v + 1e-6", "A + A.T", "v +", "v/0"])
def test_a_form_that_disagrees_is_not_shown(monkeypatch, wrong):
    proposed = {"v": wrong, "A": "outer(v, v)"}
    monkeypatch.setattr(closed_forms, "proposed_forms", lambda program: proposed)
    assert report_of("v @ A @ v").closed_forms == {"A": "outer(v, v)"}


@pytest.mark.parametrize(
    "source",
    [
        "f = 0\nfor i in range(len(v)):\n    f = sin(f) + v[i]",
        "h = x\n" + "h = sin(h)*h + cos(h)\n" * 12,
        "h = x\n" + "h = sin(h)\n" * 200,
    ],
)
def test_loops_and_long_formulas_have_none(source):
    assert report_of(source).closed_forms == {}


def test_every_format_has_them():
    report = report_of("v @ inv(A) @ v / 2 + log(v @ w)", wrt=["A", "w"])
    assert json.loads(report_json(report))["closed_forms"] == report.closed_forms
    assert "df/dw = v/(v @ w)" in str(report)
    assert r"= \frac{v}{v^{\top}\ w}" in report.markdown()
    assert r"A^{-\top}\ v" in report.markdown()
