import numpy as np
import pytest

from gradcli import assert_gradient, assert_layer, check_gradient, check_layer, differentiate

X = np.array([0.3, -1.2, 2.0])


def cubes(x, scale):
    return scale * np.sum(x**3)


def cubes_grad(x, scale):
    return 3 * scale * x**2, np.sum(x**3)


def wrong_cubes_grad(x, scale):
    dx = -3 * scale * x**2
    return dx, np.sum(x**3)


class Square:
    def forward(self, x):
        self.x = x
        return x * x

    def backward(self, dout):
        return 2 * self.x * dout


def test_checks_a_function_and_its_gradient():
    assert check_gradient(cubes, cubes_grad, X, 2.0).status == "pass"
    report = check_gradient(cubes, wrong_cubes_grad, X, 2.0)
    assert {name: check.status for name, check in report.checks.items()} == {
        "x": "fail",
        "scale": "pass",
    }


def test_wrt_leaves_the_rest_unchecked():
    report = check_gradient(cubes, wrong_cubes_grad, X, 2.0, wrt=["scale"])
    assert (report.status, list(report.unchecked)) == ("pass", ["x"])


def test_checks_layers_and_classes():
    assert check_layer(lambda x: (x * x, x), lambda dout, x: dout * x, X).status == "fail"
    assert check_layer(Square, None, X).status == "pass"


def test_assert_gradient_raises_with_the_report():
    assert assert_gradient(cubes, cubes_grad, X, 2.0).status == "pass"
    with pytest.raises(AssertionError, match=r"(?s)dx = -3 \* scale.*wrong sign"):
        assert_gradient(cubes, wrong_cubes_grad, X, 2.0)


def test_assert_gradient_raises_when_nothing_could_be_checked():
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        assert_gradient(lambda x: 1 // 0, lambda x: x, 1.0)


def test_a_report_prints_as_the_command_shows_it():
    report = check_gradient(cubes, wrong_cubes_grad, X, 2.0)
    assert "First wrong line" in repr(report)
    assert "\x1b" not in str(report)


def test_a_wrong_shape_is_shown_as_that():
    report = check_gradient(lambda x: np.sum(x * x), lambda x: 2 * x[None], np.ones(3))
    assert report.status == "fail"
    assert "shape 1×3" in str(report) and "every entry" not in str(report)


def test_a_list_of_gradients_matches_a_nested_list():
    def grad(Ws):
        return [2 * W for W in Ws]

    nested = [[[1.0, 2.0]], [[3.0, 4.0]], [[5.0, 6.0]]]
    report = check_gradient(lambda Ws: sum(np.sum(W * W) for W in Ws), grad, nested)
    assert report.status == "pass"


def test_a_report_is_true_only_if_it_passes():
    assert check_gradient(cubes, cubes_grad, X, 2.0)
    assert not check_gradient(cubes, wrong_cubes_grad, X, 2.0)
    assert not check_layer(lambda x: 1 // 0, lambda dout, cache: dout, X)
    assert differentiate("sqrt(x)", {"x": 1})
    assert not differentiate("sqrt(x)", {"x": 0})


def test_assert_layer():
    assert assert_layer(Square, None, X).status == "pass"
    with pytest.raises(AssertionError, match="gradient check: fail"):
        assert_layer(lambda x: (x * x, x), lambda dout, x: dout * x, X)
