"""Code that rounds inside, iterates to a tolerance, reads one triangle or hides a small output."""

import math

import numpy as np
import pytest

from gradcli.adapters import Subject, function_target, layer_target
from gradcli.verify.measured import check_subject

RANDOM = np.random.default_rng(5)
X, W = RANDOM.normal(size=(3, 6)), RANDOM.normal(size=6)
S = np.array([[5.0, 1.2, -0.4], [1.2, 2.0, 0.3], [-0.4, 0.3, 3.0]])


def report(f, grad, *args):
    return check_subject(Subject.of(function_target(f, grad), args))


def rms_norm(forward_type, backward_type, mean_term):
    def forward(x, w):
        low = x.astype(forward_type)
        scale = 1 / np.sqrt((low * low).mean(-1, keepdims=True))
        return w * (low * scale).astype(float), (x, w, scale)

    def backward(dout, cache):
        x, w, scale = (each.astype(backward_type) for each in cache)
        dout = dout.astype(backward_type)
        unit, g = x * scale, dout * w
        dx = scale * (g - mean_term * unit * (g * unit).mean(-1, keepdims=True))
        return dx.astype(float), (dout * unit).sum(0).astype(float)

    return check_subject(Subject.of(layer_target(forward, backward), [X, W])).status


@pytest.mark.parametrize("types", ["ff", "fd", "df"])
def test_float32_inside(types):
    assert rms_norm(*types, 1.0) == "pass"
    assert rms_norm(*types, 1.01) == "fail"


@pytest.mark.parametrize("types", ["ee", "ed", "de"])
def test_half_inside(types):
    assert rms_norm(*types, 1.0) in ("pass", "undecided")
    assert rms_norm(*types, 0.0) == "fail"


def test_a_forgotten_branch_in_half_precision_is_not_passed():
    def f(x):
        return x + 0.3 * np.tanh(x.astype(np.float16)).astype(float)

    assert report(f, lambda x: 1.0, np.array(0.6)).status != "pass"


def test_a_zero_is_not_passed_for_a_slope_that_rounding_hides():
    assert report(lambda x: 1e15 + np.sin(x), lambda x: 0.0, 0.7).status == "undecided"
    assert report(lambda x: 0.3 * float(np.float16(x)), lambda x: 0.0, 0.7).status != "pass"


def test_one_small_entry_of_a_large_float32_sum_is_not_passed():
    x = np.random.default_rng(1).normal(size=3000)
    index = np.argsort(abs(np.cos(x)))[40]

    def grad(x):
        return np.cos(x) * np.where(np.arange(x.size) == index, 2, 1)

    assert report(lambda x: float(np.sin(x.astype("f")).sum()), grad, x).status != "pass"


def newton_root(x):
    assert not np.isnan(x)
    root = 1.0
    while abs(root * root - x) > 1e-12:
        root = (root + x / root) / 2
    return root


@pytest.mark.parametrize(("factor", "status"), [(1, "pass"), (1.001, "fail"), (2, "fail")])
def test_an_iteration_that_hangs_across_zero(factor, status):
    def roots(x):
        return np.array([newton_root(each) for each in x])

    x = np.array([2.0, 0.3, 7.0])
    assert report(roots, lambda x: np.diag(factor / 2 / roots(x)), x).status == status


@pytest.mark.parametrize("tolerance", [1e-3, 1e-8])
def test_a_fixed_point_is_allowed_its_tolerance(tolerance):
    def solve(a):
        y = 0.5
        for _ in range(200):
            if abs(y - a * math.cos(y)) < tolerance:
                break
            y = a * math.cos(y)
        return y

    def slope(a):
        return math.cos(solve(a)) / (1 + a * math.sin(solve(a)))

    assert report(solve, slope, 0.8).status in ("pass", "undecided")
    assert report(solve, lambda a: math.cos(solve(a)), 0.8).status == "fail"


@pytest.mark.parametrize("method", ["RK45", "RK23", "LSODA"])
def test_an_ode_solver_is_allowed_its_tolerance(method):
    integrate = pytest.importorskip("scipy.integrate")

    def decay(k):
        return integrate.solve_ivp(lambda t, y: -k * y, (0, 2), [1.0], method).y[0, -1]

    assert report(decay, lambda k: -2 * np.exp(-2 * k), 0.9).status in ("pass", "undecided")
    assert report(decay, lambda k: -np.exp(-2 * k), 0.9).status == "fail"


def log_determinant(s):
    return 2 * np.log(np.diag(np.linalg.cholesky(s))).sum()


def top_projector(s):
    vector = np.linalg.eigh(s)[1][:, -1]
    return np.outer(vector, vector)


@pytest.mark.parametrize(
    ("f", "grad", "status"),
    [
        (log_determinant, np.linalg.inv, "pass"),
        (lambda s: np.linalg.eigvalsh(s)[-1], top_projector, "pass"),
        (lambda s: log_determinant(s) + (s * s).sum(), lambda s: np.linalg.inv(s) + 2 * s, "pass"),
        (log_determinant, lambda s: np.tril(np.linalg.inv(s)), "fail"),
        (log_determinant, lambda s: np.linalg.inv(s) * (2 - np.eye(3)), "fail"),
        (lambda s: W[:3] @ s @ W[3:], lambda s: np.outer(W[3:], W[:3]), "fail"),
    ],
)
def test_a_symmetric_input(f, grad, status):
    assert report(f, grad, S).status == status


@pytest.mark.parametrize(
    ("row", "status"), [([1e-6, 0.0], "pass"), ([2e-6, 0.0], "fail"), ([1e-6, 1e-6], "fail")]
)
def test_a_small_row_of_a_jacobian(row, status):
    def f(x):
        return np.array([1e6 * x[0] * x[1], 1e-6 * x[0]])

    found = report(f, lambda x: np.array([1e6 * x[::-1], row]), np.array([0.4, 1.7]))
    assert found.status == status
    assert ("output[1]" in found.checks["x"].note) == (status == "fail")


@pytest.mark.parametrize("size", [4, 300])
@pytest.mark.parametrize(("factor", "status"), [(1, "pass"), (0, "fail")])
def test_a_small_second_output(size, factor, status):
    def forward(x):
        return 1e7 * np.sin(x), 1e-7 * x**2, x

    def backward(dlarge, dsmall, x):
        return 1e7 * np.cos(x) * dlarge + factor * 2e-7 * x * dsmall

    subject = Subject.of(layer_target(forward, backward), [np.linspace(0.2, 1.2, size)])
    assert check_subject(subject).status == status
