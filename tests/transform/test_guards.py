"""Entries that the result does not need, and flat stretches, never spoil a gradient."""

import numpy as np
import pytest

from gradcli import differentiate

X = np.array([[1.0, 2.0, 4.0], [-1.0, 0.0, 3.0]])
ROW = np.array([[1.0, 0.5, 0.25], [0, 0, 0]])


@pytest.mark.parametrize(
    ("source", "x", "slope"),
    [
        ("sqrt(max(0, x))", -1, 0),
        ("sqrt(max(0, x))", 4, 0.25),
        ("relu(x)**0.5 + x", -1, 1),
        ("relu(x)**(1/3) + x", -1, 1),
        ("cbrt(min(0, x)) + x", 1, 1),
        ("sqrt(1 - clip(x, -1, 1)**2) + x", 2, 1),
        ("asin(clip(x, -1, 1)) + acosh(max(-x, 1))", 1.5, 0),
        ("sqrt(x*(x > 0))", -2, 0),
        ("max(1, sqrt(x)) + x", 0, 1),
        ("sum(sqrt(relu(x)))", [-1, 4], [0, 0.25]),
        ("sqrt(sum(relu(x)**2))", [-1, -4], [0, 0]),
        ("sum(sqrt((x[:, None] - x)**2))", [1, 4], [-2, 2]),
    ],
)
def test_a_flat_stretch_cancels_an_infinite_slope(source, x, slope):
    report = differentiate(source, {"x": x})
    assert report.status == "pass", report
    assert report.gradients["x"] == pytest.approx(slope)


def test_a_root_that_is_never_zero_keeps_its_plain_rule():
    report = differentiate("sqrt(mean(relu(x)**2) + 1e-5)", shapes={"x": (3,)})
    assert "inf_at_zero" not in report.code


@pytest.mark.parametrize(
    "source",
    [
        "where(c, log(X).sum(axis=1), 0)",
        "where(~c, 0, (X*log(X)/X).sum(axis=1))",
        "where(c, log(X) @ ones(3), 0)",
        "where(c, ones(3) @ log(X).T, 0)",
        "where(c[:, None], log(X) @ eye(3), 0)",
        "where(c, einsum('ij->i', log(X)), 0)",
        "where(c, 3*mean(log(X.T), axis=0), 0)",
        "where(c, logsumexp(log(log(X).sum(axis=1, keepdims=True)), axis=1), 0)*log(8)",
    ],
)
def test_rows_that_are_not_chosen_get_no_gradient(source):
    report = differentiate(f"sum({source})", {"X": X, "c": [True, False]})
    assert report.status == "pass", report
    assert report.gradients["X"] == pytest.approx(ROW)
