import numpy as np
import pytest

from gradcli import check_gradient, check_layer

X = np.random.default_rng(0).uniform(0.2, 0.9, (4, 3))
W = np.random.default_rng(1).standard_normal((3, 3))
EPS = 1e-4


def test_an_ignored_upstream_gradient():
    assert "ignores it" in check_layer(lambda x: (x**2, x), lambda dout, x: 2 * x, X).hint
    assert "ignores" not in check_layer(lambda x: (x**2, x), lambda dout, x: dout * x, X).hint


def test_the_gradient_for_another_parameter():
    assert "for log(s)" in check_gradient(lambda s: np.sum(s**3), lambda s: 3 * s**3, X).hint
    report = check_gradient(lambda s: np.sum(np.exp(2 * s)), lambda s: 2 * np.exp(s), X)
    assert "for exp(s)" in report.hint


def test_an_input_that_equals_the_factor_is_no_logarithm():
    assert "factor of 2" in check_gradient(lambda s: s**2, lambda s: 4 * s, 2.0).hint


def test_a_division_that_the_forward_pass_lacks():
    def forward(x, w):
        out = x @ w
        return out, (x, w)

    def backward(dout, cache):
        x, w = cache
        dw = x.T @ dout / len(x)
        return dout @ w.T, dw

    report = check_layer(forward, backward, X, W)
    assert "a 1/4 that the forward pass lacks" in report.hint


def literal(p):
    return np.sum(np.log(p + 1e-7))


def by_default(p, eps=1e-5):
    return np.sum(np.log(p + eps))


def by_global(p):
    return np.sum(np.log(p + EPS))


def unguarded(p):
    return np.sum(np.log(p))


def slope(p):
    return 1 / p


def guarded_slope(p):
    tiny = 1e-5
    return 1 / (p + tiny)


@pytest.mark.parametrize(
    ("f", "grad", "words"),
    [
        (literal, slope, "+ 1e-07 is in the forward pass only"),
        (by_default, slope, "+ eps is in the forward pass only"),
        (by_global, slope, "+ EPS is in the forward pass only"),
        (unguarded, guarded_slope, "+ tiny is in the backward pass only"),
    ],
)
def test_a_guard_in_one_pass(f, grad, words):
    before = f(X), grad(X).sum()
    assert words in check_gradient(f, grad, X).hint
    assert (f(X), grad(X).sum()) == before


def test_a_guard_is_not_blamed_for_another_slip():
    assert "guard" not in check_gradient(literal, lambda p: 1 / p**2, X).hint


def scan(x):
    h = np.zeros_like(x)
    for t in range(len(x)):
        h[t] = np.tanh(x[t] + h[t - 1])
    return h, h


def never_carried(dout, h):
    dx, carried = np.zeros_like(h), np.zeros(3)
    for t in reversed(range(len(h))):
        dx[t] = (dout[t] + carried) * (1 - h[t] ** 2)
    return dx


def wrongly_carried(dout, h):
    dx, carried = np.zeros_like(h), np.zeros(3)
    for t in reversed(range(len(h))):
        dx[t] = (dout[t] + carried) * (1 - h[t] ** 2)
        carried[:] = -dx[t]
    return dx


def test_a_carried_gradient_that_is_never_updated():
    assert "carried is added in each round" in check_layer(scan, never_carried, X).hint
    assert "never updates" not in check_layer(scan, wrongly_carried, X).hint


def test_a_note_has_no_upstream_factor():
    def note(forward, backward, x):
        return check_layer(forward, backward, x).checks["x"].note

    assert "got 9, expected 6," in note(lambda x: (x**2, x), lambda d, x: 3 * x * d, 3.0)
    at_kink = note(lambda x: (abs(x), x), lambda d, x: d * np.sign(x), np.array([2.0, 0.0]))
    assert "left slope -1, right slope 1, for output[1] alone" in at_kink
    ignoring = note(lambda x: (x**2, x), lambda d, x: 2 * x, X)
    assert "with a random upstream gradient" in ignoring
