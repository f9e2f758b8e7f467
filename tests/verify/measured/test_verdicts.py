"""Right gradients pass, wrong ones fail, and what floats cannot tell is undecided."""

import numpy as np
import pytest
import verdicts as benchmark

from gradcli.adapters import Subject, function_target, layer_target
from gradcli.verify.measured import check_subject

GRID = np.random.default_rng(0).normal(size=(40, 50))


def check(f, grad, x):
    (found,) = check_subject(Subject.of(function_target(f, grad), [x])).checks.values()
    return found


def check_layer(forward, backward, *args):
    return check_subject(Subject.of(layer_target(forward, backward), args))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def with_entry(index, change, grad):
    def wrong(x):
        gradient = grad(x)
        gradient[index] = change(gradient[index])
        return gradient

    return wrong


@pytest.mark.parametrize(
    ("f", "grad", "x", "status"),
    [
        (np.log, lambda x: 1 / x, 1e-9, "pass"),
        (lambda x: x**2, lambda x: 2 * x, 10**12, "pass"),
        (np.max, lambda x: [1, 0], [1, 0.9999999], "pass"),
        (lambda x: 1e12 + x**2, lambda x: 2 * x, 0.7, "pass"),
        (lambda x: x + 1e-9 * np.sin(1e9 * x), lambda x: 1 + np.cos(1e9 * x), 0.7, "pass"),
        (np.cos, lambda x: -np.sin(x), 0.0, "pass"),
        (lambda x: np.sin(x) ** 2 + np.cos(x) ** 2, lambda x: 0.0, 0.7, "pass"),
        (lambda x: x**1.5, lambda x: 1.5 * x**0.5, 0.0, "pass"),
        (np.floor, lambda x: 0.0, 3.5, "pass"),
        (lambda x: np.exp(x).sum(), np.exp, [-np.inf, 0.5], "pass"),
        (sigmoid, lambda x: sigmoid(x) * sigmoid(-x), 40.0, "rounded"),
        (lambda x: np.log1p(np.exp(x)), lambda x: 1 - sigmoid(-x), -40.0, "rounded"),
        (np.abs, np.sign, 0.0, "kink"),
        (np.max, lambda x: np.full(3, 1 / 3), np.ones(3), "kink"),
        (lambda x: 1e-8 * x**2, lambda x: -2e-8 * x, 3.0, "fail"),
        (lambda x: 1e-8 * x**2, lambda x: 0.0, 3.0, "fail"),
        (lambda x: 1e9 + 1e-8 * x**2, lambda x: 0.0, 3.0, "fail"),
        (lambda x: np.sin(x) + 1e-8 * x**2, np.cos, 1.2, "fail"),
        (lambda x: x + 1e-9 * np.sin(1e9 * x), lambda x: 1.0, 0.7, "fail"),
        (lambda x: np.sin(np.float32(x)), lambda x: 0.0, 0.7, "fail"),
        (sigmoid, lambda x: 2 * sigmoid(x) * sigmoid(-x), -40.0, "fail"),
        (np.abs, lambda x: 5.0, 0.0, "fail"),
        (np.abs, lambda x: 0.5, 1e-9, "fail"),
        (np.max, lambda x: np.ones(3), np.ones(3), "fail"),
        (np.sin, lambda x: np.nan, 1.0, "fail"),
        (np.sqrt, lambda x: 0.5 / np.sqrt(x), 0.0, "undecided"),
        (lambda x: 1e16 + np.sin(x), np.cos, 0.7, "undecided"),
        (sigmoid, lambda x: -sigmoid(x) * sigmoid(-x), 40.0, "undecided"),
        (np.floor, lambda x: 0.0, 5000.5, "undecided"),
    ],
)
def test_status(f, grad, x, status):
    assert check(f, grad, x).status == status


def test_a_kink_shows_both_slopes():
    assert "left slope -1, right slope 1" in check(np.abs, np.sign, 0.0).note


def test_each_entry_is_judged_on_its_own_scale():
    x = np.array([1e12, 1e-12])
    found = check(np.square, with_entry(1, lambda g: 1.01 * g, lambda x: 2 * x), x)
    assert (found.status, found.method, found.worst) == ("fail", "entries", (1,))
    assert found.numeric == pytest.approx(2 * x, rel=1e-9, abs=0)


def test_conventions_that_add_up_at_several_kinks_do_not_fail():
    w = GRID[:3, :6]
    report = check_layer(
        lambda x: (np.maximum(x @ w, 0), x), lambda d, x: d * (x @ w > 0) @ w.T, np.zeros((4, 3))
    )
    assert report.status == "undecided"


def test_a_gradient_that_is_zero_but_for_rounding_passes():
    def forward(bias):
        shifted = GRID[:5, :3] + bias
        return shifted - shifted.mean(0), None

    assert check_layer(forward, lambda d, _: (d - d.mean(0)).sum(0), GRID[6, :3]).status == "pass"


@pytest.mark.parametrize(
    ("f", "grad", "x", "status"),
    [
        (lambda x: np.sin(x).sum(), np.cos, np.resize(GRID, (300, 20)), "pass"),
        (lambda x: x**3, lambda x: 3 * x**2, GRID * 1e6 ** GRID.T.reshape(40, 50), "pass"),
        (lambda x: np.maximum(x, 0).sum(), lambda x: 1.0 * (x > 0), np.maximum(GRID, 0), "kink"),
        (np.sin, np.cos, GRID.astype(np.float32), "pass"),
    ],
)
@pytest.mark.parametrize("change", [lambda g: 1.01 * g, lambda g: 0.0, lambda g: np.nan])
def test_one_wrong_entry_in_a_large_input_is_named(f, grad, x, status, change):
    index = tuple(np.argwhere(x > 0)[317].tolist())
    right, wrong = check(f, grad, x), check(f, with_entry(index, change, grad), x)
    assert (right.status, right.method, right.numeric) == (status, "directions", None)
    assert (wrong.status, wrong.worst) == ("fail", index)


def test_one_wrong_entry_in_a_large_float32_sum_is_named():
    x = np.resize(GRID, (1000, 100)).astype(np.float32)
    found = check(lambda x: np.sin(x).sum(), with_entry((7, 7), lambda g: 1.01 * g, np.cos), x)
    assert (found.status, found.worst) == ("fail", (7, 7))
    assert check(lambda x: np.sin(x).sum(), np.cos, x).status == "pass"


def test_a_large_input_costs_few_calls():
    calls = []
    wrong = with_entry((7, 7), lambda g: 1.01 * g, np.cos)
    found = check(lambda x: calls.append(1) or np.sin(x).sum(), wrong, np.resize(GRID, (1000, 100)))
    assert found.status == "fail"
    assert len(calls) < 1000


@pytest.mark.parametrize(("shared", "status"), [(True, "kink"), (False, "fail")])
def test_pooling_over_many_ties(shared, status):
    def backward(dout, x):
        mask = x == x.max(1, keepdims=True)
        return dout[:, None] * mask / (mask.sum(1, keepdims=True) if shared else 1)

    x = np.maximum(GRID[:6], 0).reshape(-1, 3)
    assert check_layer(lambda x: (x.max(1), x), backward, x).checks["x"].status == status


def test_progress_counts_every_entry():
    seen = []
    subject = Subject.of(
        function_target(lambda a, b: a.sum() * b, lambda a, b: (0 * a + b, a.sum())), [GRID, 2.0]
    )
    check_subject(subject, progress=lambda done, total: seen.append((done, total)))
    assert seen == sorted(seen)
    assert seen[-1] == (2001, 2001)


def test_a_slice_of_the_benchmark():
    with np.errstate(all="ignore"):
        sets = benchmark.case_sets(seed=0).values()
        cases = [case for each in sets for case in each[::17]]
    outcomes = [benchmark.outcome(case, benchmark.gradcli_verdict(case)) for case in cases]
    assert len(cases) > 70
    assert set(outcomes) == {"right"}
