"""Directions may spare the probes of a middle-sized input, but never its verdict."""

import numpy as np
import pytest

from gradcli.adapters import Subject, function_target, layer_target
from gradcli.verify.measured import check_subject

X = np.random.default_rng(5).standard_normal(150)


def checked(f, grad, x=X):
    return check_subject(Subject.of(function_target(f, grad), [x])).checks["x"]


def test_a_right_gradient_takes_few_calls():
    calls = []
    found = checked(lambda x: calls.append(1) or np.sin(x).sum(), lambda x: np.cos(x))
    assert (found.status, found.method) == ("pass", "directions")
    assert len(calls) < 3 * X.size


@pytest.mark.parametrize("pick", [np.argmin, np.argmax])
def test_a_slight_slip_in_one_entry_is_named(pick):
    at = int(pick(abs(X * np.cos(X))))
    factors = np.where(np.arange(X.size) == at, 1 + 1e-6, 1)
    found = checked(lambda x: np.sin(x).sum(), lambda x: np.cos(x) * factors)
    assert (found.status, found.worst, found.method) == ("fail", (at,), "entries")


def test_a_zero_for_a_tiny_entry_fails():
    x = np.append(-abs(X[:70]), 1e-12)
    found = checked(lambda x: 1e6 + np.maximum(x, -1e-3).sum(), lambda x: np.zeros(x.shape), x)
    assert found.status == "fail"


def test_one_kink_is_still_reported():
    found = checked(lambda x: abs(x).sum(), lambda x: np.sign(x), np.append(X, 0.0))
    assert (found.status, found.worst) == ("kink", (X.size,))


def test_a_faint_path_that_is_left_out_fails():
    target = layer_target(lambda x: (x + 1e-13 * np.roll(x, 1), None), lambda dout, cache: dout)
    scaled = np.where(np.arange(X.size) % 2, 1e-9, 1e3) * X
    assert check_subject(Subject.of(target, [scaled[:70]])).status == "fail"
