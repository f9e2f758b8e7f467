"""Every way of handing over a gradient, and every way for that code to misbehave."""

import itertools
import sys

import numpy as np
import pytest

from gradcli.adapters import Subject, function_target, layer_target
from gradcli.adapters.conventions import CLASS_CONVENTIONS, target_for
from gradcli.adapters.conventions.records import Named
from gradcli.verify.measured import check_subject

random = np.random.default_rng(0)
X, W, B = random.normal(size=(2, 3)), random.normal(size=(3, 2)), random.normal(size=2)
V = np.array([0.4, -1.3, 2.1])


def check(f, grad, *args, wrt=None):
    return check_subject(Subject.of(function_target(f, grad), args, wrt))


def check_layer(forward, backward, *args):
    return check_subject(Subject.of(layer_target(forward, backward), args))


def statuses(report):
    assert not report.problem
    return {name: found.status for name, found in report.checks.items()}


def passing(*names):
    return dict.fromkeys(names, "pass")


def affine_forward(x, w, b):
    return x @ w + b, (x, w)


def affine_backward(dout, cache):
    x, w = cache
    return dout @ w.T, x.T @ dout, dout.sum(axis=0)


@pytest.mark.parametrize(
    "both",
    [
        lambda x, y: (x * y**2, y**2, 2 * x * y),
        lambda x, y: (x * y**2, (y**2, 2 * x * y)),
        lambda x, y: (x * y**2, [y**2, 2 * x * y]),
        lambda x, y: (x * y**2, np.array([y**2, 2 * x * y])),
        lambda x, y: (x * y**2, {"y": 2 * x * y, "x": y**2}),
        lambda x, y: (x * y**2, {"dy": 2 * x * y, "grad_x": y**2}),
    ],
)
@pytest.mark.parametrize("point", [(1.5, 2.5), (3, 2), (3, 2.5)])
def test_value_with_gradients(both, point):
    assert statuses(check(both, None, *point)) == passing("x", "y")


def test_names_in_the_return_statement_pick_the_inputs():
    def value_and_grad(x, y, z):
        dz, dx = x * y, y * z
        return x * y * z, dz, dx

    report = check(value_and_grad, None, 1.5, 2.5, 3.5)
    assert statuses(report) == passing("z", "x")
    assert report.unchecked == {"y": "no gradient is returned for it"}


def test_gradients_returned_out_of_order_pass_only_when_that_is_meant():
    def value_and_grad(x, y):
        dx, dy = y, x
        return x * y, dy, dx

    assert "--wrt y,x" in check(value_and_grad, None, 1.5, 2.5).problem
    assert statuses(check(value_and_grad, None, 1.5, 2.5, wrt="y,x")) == passing("x", "y")


def test_an_ambiguous_gradient_asks_for_wrt():
    f, grad = (lambda a, b: a @ b**2), (lambda a, b: 2 * a * b)
    assert "--wrt" in check(f, grad, V, V + 1).problem
    assert statuses(check(f, grad, V, V + 1, wrt=["b"])) == passing("b")
    assert statuses(check(f, grad, V, V + 1, wrt=1)) == passing("b")
    assert "c is not one of the inputs" in check(f, grad, V, V, wrt="c").problem


@pytest.mark.parametrize(("gain", "status"), [(2, "pass"), (3, "fail")])
def test_a_loss_gives_no_gradient_for_its_target(gain, status):
    def first(pred, target):
        return np.sum((pred - target) ** 2), gain * (pred - target)

    def second(y, y_hat):
        return np.sum((y_hat - y) ** 2), gain * (y_hat - y)

    assert statuses(check(first, None, V, V**2)) == {"pred": status}
    assert statuses(check(second, None, V, V**2)) == {"y_hat": status}


def test_an_input_that_is_returned_as_a_gradient_names_nothing():
    def product(x, y):
        return x * y, y, x

    assert statuses(check(product, None, 1.5, 2.5)) == passing("x", "y")


def test_a_unique_shape_picks_the_input():
    report = check(lambda x, w: np.sum((x @ w) ** 2), lambda x, w: 2 * x.T @ x @ w, X, V)
    assert statuses(report) == passing("w")


def test_wrt_selects_among_all_gradients():
    report = check(lambda x, y: x * y, lambda x, y: (y, x), 2.0, 3.0, wrt=["y"])
    assert statuses(report) == passing("y")
    assert report.unchecked == {"x": "not in wrt"}


def test_a_list_is_a_vector():
    report = check(lambda v: v[0] * v[1] ** 2, lambda v: [v[1] ** 2, 2 * v[0] * v[1]], [3, 2])
    assert statuses(report) == passing("v")


def test_labels_and_settings_in_any_position():
    def loss(labels, mode, scores, power, settings):
        picked = scores[np.arange(2), labels]
        gradient = np.zeros_like(scores)
        gradient[np.arange(2), labels] = settings["gain"] * power * picked ** (power - 1)
        return settings["gain"] * np.sum(picked**power), gradient

    report = check(loss, None, np.array([2, 0]), "train", X, 3, {"gain": 0.5})
    assert statuses(report) == passing("scores")
    assert set(report.unchecked) == {"labels", "mode", "power", "settings.gain"}


@pytest.mark.parametrize("prefix", ["", "d"])
def test_parameters_in_a_dict(prefix):
    def loss(params, x):
        out = x @ params["W1"] + params["b1"]
        return np.sum(out**2), {prefix + "W1": 2 * x.T @ out, prefix + "b1": out.sum(0)}

    report = check(loss, None, {"W1": W, "b1": B}, X)
    assert statuses(report) == {"params.W1": "pass", "params.b1": "fail"}
    assert statuses(check(loss, None, {"W1": W, "b1": B}, X, wrt=["W1"])) == passing("params.W1")


def test_parameters_in_nested_lists():
    def grad(layers, x):
        return [(x.T @ np.ones((2, 2)), np.full(2, 2.0))]

    report = check(lambda layers, x: np.sum(x @ layers[0][0] + layers[0][1]), grad, [(W, B)], X)
    assert statuses(report) == passing("layers[0][0]", "layers[0][1]")


def test_star_args_and_other_parameter_names():
    assert statuses(check(lambda *a: a[0] * a[1], lambda p, q: (q, p), 2.0, 3.0)) == passing(
        "a[0]", "a[1]"
    )


def test_a_jacobian_is_a_gradient_too():
    assert statuses(check(lambda v: X @ v, lambda v: X, V)) == passing("v")
    assert statuses(check(lambda v: X @ v, lambda v: X[::-1], V)) == {"v": "fail"}


def test_a_gradient_function_may_take_dout():
    assert statuses(check(np.sin, lambda x, dout: dout * np.cos(x), V)) == passing("x")
    assert statuses(check(np.sin, lambda v, dout: np.cos(v), V)) == {"x": "fail"}


def test_layer():
    assert statuses(check_layer(affine_forward, affine_backward, X, W, B)) == passing(*"xwb")


@pytest.mark.parametrize("slip", [np.ones_like, np.abs])
def test_a_layer_must_use_its_upstream_gradient(slip):
    assert check_layer(lambda x: (2 * x, None), lambda dout, _: 2 * slip(dout), V).status == "fail"


@pytest.mark.parametrize(
    ("forward", "backward"),
    [
        (lambda x: (x**2, x.sum(), x), lambda da, db, x: 2 * x * da + db),
        (lambda x: ((x**2, x.sum()), x), lambda douts, x: 2 * x * douts[0] + douts[1]),
        (lambda x: (x**2, x.argsort(), x), lambda dout, _, x: 2 * x * dout),
        (lambda x: (np.sum(x**2), x), lambda cache: 2 * cache),
        (lambda x: (x**2, x), lambda cache, dout: 2 * cache * dout),
    ],
)
def test_other_layer_signatures(forward, backward):
    assert statuses(check_layer(forward, backward, V)) == passing("x")


class Scale:
    def __init__(self):
        self.gain = np.array([1.0, 2.0, 3.0])
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return self.gain * x * self.calls

    def backward(self, dout):
        return self.gain * dout


@pytest.mark.parametrize("layer", [Scale, Scale()])
def test_a_class_starts_afresh_for_each_call(layer):
    report = check_subject(Subject.of(target_for(Named(layer), CLASS_CONVENTIONS), [V]))
    assert statuses(report) == passing("x")
    assert list(report.unchecked) == ["self.gain"]


class Stores:
    def __init__(self, slip):
        self.W, self.b, self.slip = W.copy(), B.copy(), slip

    def forward(self, x):
        self.x = x
        return x @ self.W + self.b

    def backward(self, dout):
        self.dW, self.db = self.slip * self.x.T @ dout, dout.sum(axis=0)
        self.dx = dout @ self.W.T
        return self.dx


class AddsUpAndLearns(Stores):
    def __init__(self, slip):
        super().__init__(slip)
        self.params = {"weight": self.W}
        self.grads = {"W": np.ones((3, 2)), "b": np.ones(2)}

    def forward(self, x):
        self.x = x
        return x @ self.params["weight"] + self.b

    def backward(self, dout):
        dx = dout @ self.W.T
        self.grads["W"] += self.slip * self.x.T @ dout
        self.grads["b"] += dout.sum(axis=0)
        self.W -= 0.1 * self.grads["W"]
        return dx


class Returns(Stores):
    def backward(self, dout):
        return dout @ self.W.T, self.slip * self.x.T @ dout, dout.sum(axis=0)


@pytest.mark.parametrize("kind", [Stores, AddsUpAndLearns, Returns])
@pytest.mark.parametrize(("slip", "status"), [(1, "pass"), (2, "fail")])
def test_the_weights_that_a_layer_holds_are_checked(kind, slip, status):
    layer = kind(slip)
    report = check_subject(Subject.of(target_for(Named(layer), CLASS_CONVENTIONS), [X]))
    assert statuses(report) == passing("x", "self.b") | {"self.W": status}
    assert np.array_equal(layer.W, W)
    assert statuses(
        check_subject(Subject.of(target_for(Named(layer), CLASS_CONVENTIONS), [X], "b"))
    ) == passing("self.b")


def test_what_an_earlier_call_left_behind_is_no_weight():
    layer = Stores(1)
    layer.backward(layer.forward(X))
    report = check_subject(Subject.of(target_for(Named(layer), CLASS_CONVENTIONS), [X]))
    assert statuses(report) == passing("x", "self.W", "self.b")


def test_a_spacing_called_dx_is_no_gradient():
    class Integral:
        def __init__(self):
            self.x, self.dx, self.gain = np.linspace(0, 1, 3), 0.5, 1.5

        def forward(self, u):
            self.area = np.sum(u * self.x) * self.dx
            return self.gain * self.area

        def backward(self, dout):
            self.dgain = self.area * dout
            return self.gain * self.x * self.dx * dout

    report = check_subject(Subject.of(target_for(Named(Integral), CLASS_CONVENTIONS), [V]))
    assert statuses(report) == passing("u", "self.gain")


@pytest.mark.parametrize(("factor", "status"), [(3, "pass"), (2, "fail")])
@pytest.mark.parametrize("x", [V, 1.5, 2])
def test_torch_function(factor, status, x):
    torch = pytest.importorskip("torch")

    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, gain):
            ctx.save_for_backward(x)
            ctx.gain = gain
            return gain * x**3

        @staticmethod
        def backward(ctx, dout):
            return ctx.gain * factor * ctx.saved_tensors[0] ** 2 * dout, None

    assert statuses(
        check_subject(Subject.of(target_for(Named(Cube), CLASS_CONVENTIONS), [x, 0.5]))
    ) == {"x": status}


def test_scalar_and_gradients_belong_together():
    subject = Subject.of(layer_target(affine_forward, affine_backward), [X, W, B])
    rise = subject.scalar({"b": B + 1}) - subject.scalar()
    assert rise == pytest.approx(subject.gradients()["b"].sum())


def test_printing_is_silenced(capsys):
    assert check(lambda x: print("noise") or x * x, lambda x: 2 * x, 1.0).status == "pass"
    assert capsys.readouterr().out == ""


def test_a_changed_argument_is_reported_and_the_original_is_safe():
    def square(x):
        x *= x
        return x.sum()

    x = V.copy()
    assert "writes to x" in check(square, lambda x: 2 * x, x).problem
    assert np.array_equal(x, V)


def test_a_changed_upstream_gradient_is_reported():
    def backward(dout, cache):
        dout *= 2
        return dout

    assert "upstream" in check_layer(lambda x: (2 * x, None), backward, V).problem


def test_running_statistics_may_be_kept_in_the_settings():
    def forward(x, settings):
        settings["mean"] = x.mean()
        return 2 * x, None

    assert check_layer(forward, lambda dout, _: 2 * dout, V, {"mean": 0.0}).status == "pass"


def test_different_answers_are_reported():
    calls = itertools.count()
    assert "different answers" in check(lambda x: x + next(calls), lambda x: 1.0, 1.0).problem
    assert "different answers" in check(lambda x: x, lambda x: next(calls), 1.0).problem


@pytest.mark.parametrize(
    ("f", "grad", "problem"),
    [
        (lambda x: {}["key"], lambda x: x, "raised KeyError: 'key' (" + __file__),
        (lambda x: x, lambda x: sys.exit(4), "raised SystemExit: 4"),
        (lambda x: x, lambda x: None, "returns no gradient"),
        (lambda x: x, lambda x: "text", "is str, not real numbers"),
        (lambda x: None, lambda x: x, "returns NoneType, not real numbers"),
        (lambda x: np.zeros(0), lambda x: x, "nothing to check"),
        (lambda x: 10**400, lambda x: x, "too large"),
        (lambda x: x * 1j, lambda x: x, "complex"),
        (lambda x: np.log(-x), lambda x: x, "outside its domain"),
        (lambda x: x, None, "does not return (value, gradients)"),
        (lambda x: x, lambda x: (x, x, x), "returns 3 gradients"),
        (lambda x, y: x, lambda x, y: x, "missing 1 required"),
    ],
)
def test_code_that_cannot_be_judged(f, grad, problem):
    report = check(f, grad, 1.0)
    assert report.status == "error"
    assert problem in report.problem


def test_a_wrong_shape_fails():
    def backward(dout, cache):
        dx, dw, db = affine_backward(dout, cache)
        return dx, dw, db[None, :]

    report = check_layer(affine_forward, backward, X, W, B)
    assert statuses(report) == {"x": "pass", "w": "pass", "b": "fail"}
    assert "(1, 2), but b is (2,)" in report.checks["b"].note
