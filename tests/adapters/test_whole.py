"""Nothing that should have a gradient goes unchecked, and code is called as it was meant."""

from dataclasses import dataclass

import numpy as np
import pytest

from gradcli import check_gradient, check_layer
from gradcli.core.trees import copied

random = np.random.default_rng(1)
X, W, B = random.normal(size=(4, 3)), random.normal(size=(3, 2)), random.normal(size=2)
V, T = np.array([0.4, -1.3, 2.1]), random.normal(size=4)


def statuses(report):
    assert not report.problem
    return {name: found.status for name, found in report.checks.items()}


def affine(x, w, b):
    return x @ w + b, (x, w)


def bias_is_none(dout, cache):
    return dout @ cache[1].T, cache[0].T @ dout, None


def bias_is_forgotten(dout, cache):
    x, w = cache
    dx, dw = dout @ w.T, x.T @ dout
    return dx, dw


def bias_is_misspelt(dout, cache):
    return {"x": dout @ cache[1].T, "w": cache[0].T @ dout, "bais": dout.sum(0)}


@pytest.mark.parametrize("backward", [bias_is_none, bias_is_forgotten, bias_is_misspelt])
def test_a_missing_gradient_is_open_until_wrt_settles_it(backward):
    report = check_layer(affine, backward, X, W, B)
    assert statuses(report) == {"x": "pass", "w": "pass", "b": "undecided"}
    assert "--wrt x,w" in report.checks["b"].note
    assert check_layer(affine, backward, X, W, B, wrt="x,w").status == "pass"
    assert statuses(check_layer(affine, backward, X, W, B, wrt="x,w,b"))["b"] == "fail"
    assert statuses(check_layer(affine, backward, X, W, B, wrt="b")) == {"b": "fail"}


def test_none_is_right_for_a_setting_and_for_an_input_that_does_not_matter():
    def both(x, unused, gain=2.0):
        return gain * x @ x, 2 * gain * x, None, None

    assert check_gradient(both, None, V, V, 3.0).status == "pass"


def test_a_parameter_left_out_of_a_dict():
    def loss(params, x):
        out = x @ params["proj"] + params["shift"]
        return np.sum(out**2), {"proj": 2 * x.T @ out}

    report = check_gradient(loss, None, {"proj": W, "shift": B}, X)
    assert statuses(report) == {"params.proj": "pass", "params.shift": "undecided"}
    assert list(report.unchecked) == ["x"]


def test_a_gradient_that_is_computed_and_dropped():
    def both(p, q):
        dp, dq = q, p  # noqa: F841
        return p @ q, dp

    assert statuses(check_gradient(both, None, V, V + 1)) == {"p": "pass", "q": "undecided"}


def test_data_has_no_slot():
    def least_squares(w, A, b, weights):
        db = weights * (A @ w - b)
        dw = A.T @ db
        return db @ (A @ w - b) / 2, dw

    report = check_gradient(least_squares, None, V, X, T, T**2)
    assert statuses(report) == {"w": "pass"}
    assert list(report.unchecked) == ["A", "b", "weights"]


class Plain:
    def __init__(self, slip, weight=W):
        self.W, self.dW, self.slip = weight.copy(), None, slip

    def weight(self):
        return self.W

    def store(self, gradient):
        self.dW = gradient

    def forward(self, x):
        self.x = x
        return np.tanh(x) @ self.weight()

    def backward(self, dout):
        self.store(self.slip * np.tanh(self.x).T @ dout)
        return dout @ self.weight().T / np.cosh(self.x) ** 2


@dataclass(slots=True)
class Parameter:
    data: np.ndarray
    grad: np.ndarray | None = None


class Boxed(Plain):
    def __init__(self, slip, weight=W):
        self.kernel, self.slip = Parameter(weight.copy()), slip

    def weight(self):
        return self.kernel.data

    def store(self, gradient):
        self.kernel.grad = gradient


class Listed(Plain):
    def __init__(self, slip, weight=W):
        self.params, self.grads, self.slip = [weight.copy()], [np.zeros_like(weight)], slip

    def weight(self):
        return self.params[0]

    def store(self, gradient):
        self.grads[0] += gradient


class Chain:
    def __init__(self, *layers):
        self.layers = layers
        for layer in layers:
            layer.parent = self
        self.params = [each for layer in layers for each in getattr(layer, "params", [])]
        self.grads = [each for layer in layers for each in getattr(layer, "grads", [])]

    def forward(self, x):
        for layer in self.layers:
            x = layer.forward(x)
        return x

    def backward(self, dout):
        for layer in reversed(self.layers):
            dout = layer.backward(dout)
        return dout


@pytest.mark.parametrize(
    ("kind", "name"),
    [(Plain, "layers[{}].W"), (Boxed, "layers[{}].kernel"), (Listed, "params[{}]")],
)
@pytest.mark.parametrize(("slip", "status"), [(1, "pass"), (2, "fail"), (0, "fail")])
def test_weights_in_sublayers(kind, name, slip, status):
    report = check_layer(Chain(kind(slip), kind(1, W.T)), None, X)
    first, second = (f"self.{name.format(i)}" for i in range(2))
    assert statuses(report) == {"x": "pass", first: status, second: "pass"}


def test_layers_that_share_a_weight_add_up():
    first, second = Plain(1, W @ W.T), Plain(1)
    second.W = first.W
    assert check_layer(Chain(first, second), None, X).status == "pass"


def test_a_sublayer_is_blamed_for_the_unnamed_gradient_that_it_returns():
    class Squash:
        def forward(self, z):
            self.out = np.tanh(z)
            return self.out

        def backward(self, grad):
            return grad * (1 - self.out)

    report = check_layer(Chain(Plain(1), Squash(), Plain(1, W.T)), None, X)
    assert report.wrong_line.text == "return grad * (1 - self.out)"
    assert report.wrong_line.name == "dz"


def test_a_block_is_blamed_and_not_the_layer_inside_it():
    class Residual(Chain):
        def forward(self, x):
            return x + self.layers[0].forward(x)

        def backward(self, dout):
            return self.layers[0].backward(dout)

    report = check_layer(Chain(Plain(1, W @ W.T), Residual(Plain(1, W @ W.T))), None, X)
    assert report.wrong_line.text == "return self.layers[0].backward(dout)"


def test_the_wrong_sublayer_is_blamed():
    class Slipped(Plain):
        def backward(self, dout):
            self.dW = self.x.T @ dout
            return dout @ self.W.T / np.cosh(self.x) ** 2

    report = check_layer(Chain(Slipped(1), Plain(1, W.T)), None, X)
    assert report.wrong_line.text == "self.dW = self.x.T @ dout"


@pytest.mark.parametrize(("kind", "status"), [(Plain, "fail"), (Boxed, "fail"), (Listed, "fail")])
def test_a_stored_gradient_that_is_never_written(kind, status):
    idle = type("Idle", (kind,), {"store": lambda self, gradient: None})
    assert check_layer(idle(1), None, X).status == status


def test_a_weight_that_is_updated_with_no_gradient_kept():
    class Learns:
        def __init__(self):
            self.mix = W.copy()

        def forward(self, x):
            self.x = x
            return x @ self.mix

        def backward(self, dout):
            dx, dmix = dout @ self.mix.T, self.x.T @ dout
            self.mix -= 0.1 * dmix
            return dx

    assert statuses(check_layer(Learns, None, X)) == {"x": "pass", "self.mix": "undecided"}


def test_a_returned_gradient_counts_before_what_sublayers_keep():
    class Model(Chain):
        def backward(self, dout):
            super().backward(dout)
            return {"W": 2 * self.layers[0].dW}

    assert statuses(check_layer(Model(Plain(1)), None, X)) == {"self.layers[0].W": "fail"}


def test_stored_gradients_of_inputs_and_under_short_names():
    class Dense:
        def __init__(self):
            self.weights = W.copy()

        def forward(self, inputs):
            self.inputs = inputs
            return inputs @ self.weights

        def backward(self, dout):
            self.dW, self.dinputs = self.inputs.T @ dout, 2 * dout @ self.weights.T

    assert statuses(check_layer(Dense, None, X)) == {"inputs": "fail", "self.weights": "pass"}


def test_a_weight_that_the_forward_pass_makes_is_not_passed_over():
    class Lazy(Plain):
        def __init__(self):
            self.slip = 2

        def forward(self, x):
            self.W = W
            return super().forward(x)

    assert "W is made in the forward pass" in check_layer(Lazy, None, X).problem


@pytest.mark.parametrize(("slip", "status"), [(1, "pass"), (2, "fail")])
def test_a_parameter_object_as_an_argument(slip, status):
    def backward(dout, cache):
        x, w = cache
        w.grad += slip * x.T @ dout
        return dout @ w.data.T

    given = Parameter(W, np.zeros_like(W))
    report = check_layer(lambda x, w: (x @ w.data, (x, w)), backward, X, given)
    assert statuses(report) == {"x": "pass", "self.w": status}
    assert not given.grad.any()


def cost_last(w, gain):
    cost, grads = w @ w, {"dw": gain * w}
    return grads, cost


def with_metric(w, gain):
    loss, grad = w @ w, gain * w
    return (loss, w.max()), grad


def with_accuracy(w, gain):
    loss, accuracy, dw = w @ w, w.max(), gain * w
    return loss, accuracy, dw


@pytest.mark.parametrize("both", [cost_last, with_metric, with_accuracy])
def test_names_tell_which_result_is_which(both):
    assert check_gradient(both, None, V, 2.0).status == "pass"
    assert check_gradient(both, None, V, 3.0).status == "fail"


@pytest.mark.parametrize(
    "shaped", [lambda value, slope: (slope, value), lambda value, slope: ((value, 1.5), slope)]
)
def test_a_mismatch_after_a_guess_is_a_question(shaped):
    assert check_gradient(lambda w: shaped(w @ w, 2 * w), None, V).status == "pass"
    report = check_gradient(lambda w: shaped(w @ w, 3 * w), None, V)
    assert "does <lambda> return" in report.problem
    assert not report.checks


def test_a_gradient_with_its_hessian_is_no_value_with_its_gradient():
    def named(z):
        grad, hess = z**2 + 7, 2 * z
        return grad, hess

    assert "Hessian" in check_gradient(named, None, V).problem
    unnamed = check_gradient(lambda y_pred: (y_pred**2, 2 * y_pred), None, V)
    assert "Hessian" in unnamed.problem


def power_forward(x, power=2):
    return x**power, x


@pytest.mark.parametrize(
    "backward",
    [
        lambda dout, x, power=2: dout * power * x ** (power - 1),
        lambda dout, x, power: dout * power * x ** (power - 1),
        lambda cache, dout, *, power=2: dout * power * cache ** (power - 1),
        lambda dout, x, **more: dout * more["power"] * x ** (more["power"] - 1),
    ],
)
def test_a_setting_reaches_both_passes(backward):
    assert check_layer(power_forward, backward, V, 3).status == "pass"


def test_defaults_that_differ_are_not_made_to_agree():
    def backward(dout, x, power=3):
        return dout * power * x ** (power - 1)

    assert check_layer(power_forward, backward, V, 2).status == "fail"


def test_a_setting_that_the_gradient_cannot_take_is_a_question():
    report = check_gradient(lambda x, gain=1.0: gain * x @ x, lambda x: 2 * x, V, 3.0, wrt="x")
    assert "was given gain" in report.problem


@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (lambda x: x / x.sum(), lambda x: 0 * x),
        (lambda x: (x - x.mean())[:, None], lambda x: 0 * x),
        (lambda x: x[::-1], lambda x: 1 + 0 * x),
    ],
)
def test_a_sum_that_hides_the_gradient_is_refused(f, slope):
    assert "return the Jacobian" in check_gradient(f, slope, V).problem


def test_a_sum_that_hides_nothing():
    assert check_gradient(np.sin, lambda x: np.cos(x), V).status == "pass"
    assert check_gradient(np.sin, lambda x: -np.cos(x), V).status == "fail"
    assert check_gradient(lambda w: X @ w, lambda w: X.sum(0), V).status == "pass"
    both = check_gradient(lambda x, a: (a * x**2, 2 * a * x, x**2), None, V, 1.5)
    assert statuses(both) == {"x": "pass", "a": "pass"}


@pytest.mark.parametrize("view", [X.T, X[::2], X[::-1, 1:], X[:, 0], X[None].swapaxes(0, 2)])
def test_strides_are_kept(view):
    seen = set()

    def both(x):
        seen.add(x.strides[0])
        return np.sum(x**2), 2 * x

    assert np.array_equal(copied(view), view)
    assert check_gradient(both, None, view).status == "pass"
    assert seen == {view.strides[0]}


def test_broadcast_entries_move_one_by_one():
    view = np.broadcast_to(V, (2, 3))
    assert check_gradient(lambda x: np.sum(x**2), lambda x: 2 * x, view).status == "pass"


def test_a_backward_pass_that_assumes_contiguous_memory():
    report = check_layer(
        lambda x: (x.reshape(2, 6), x), lambda dout, x: dout.ravel("K").reshape(x.shape), X
    )
    assert report.status == "fail"
    assert "not contiguous" in report.checks["x"].note
