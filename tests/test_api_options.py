"""The options of `gradcli check`, as keywords."""

import numpy as np
import pytest

from gradcli import check_gradient, check_layer

X = np.array([0.3, -1.2, 0.8])


def cubes(x):
    return np.sum(x**3)


def slopes(x):
    return 3 * x**2


@pytest.mark.parametrize(("factor", "status"), [(6, "pass"), (5, "fail")])
def test_second_derivatives(factor, status):
    assert check_gradient(cubes, slopes, X, hess=lambda x: np.diag(factor * x)).status == status
    assert check_gradient(cubes, slopes, X, hessp=lambda x, p: factor * x * p).status == status


@pytest.mark.parametrize(("factor", "status"), [(3, "pass"), (2, "fail")])
def test_a_reference_in_low_precision(factor, status):
    report = check_gradient(cubes, lambda x: factor * x**2, X, dtype="float16", against=cubes)
    assert report.status == status
    assert "float16" in report.notes[0]


@pytest.mark.parametrize(("factor", "status"), [(2, "pass"), (1, "fail")])
def test_a_separate_loss(factor, status):
    def forward(w):
        return np.tanh(w), np.tanh(w)

    def backward(cache):
        return factor * cache * (1 - cache**2)

    assert check_layer(forward, backward, X, loss=lambda out: np.sum(out**2)).status == status


@pytest.mark.parametrize(("order", "status"), [(1, "pass"), (2, "fail")])
def test_double_backward(order, status):
    torch = pytest.importorskip("torch")

    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.slope = 2 * x
            return x * x

        @staticmethod
        def backward(ctx, dy):
            return dy * ctx.slope

    assert check_layer(Square, None, X, order=order).status == status
