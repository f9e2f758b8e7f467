import numpy as np
import pytest

from gradcli import check_layer

X = np.array([0.7, -1.2, 0.4, -0.3])


def relu(x):
    return np.maximum(x, 0), x < 0


def masking(dout, off):
    dout[off] = 0
    return dout


def through_a_helper(dout, off):
    dx = masking(dout, off)
    return dx


def through_a_view(dout, off):
    dx = dout.reshape(-1)
    np.multiply(dx, off, out=dx)
    return dx


def relu_in_place(x):
    off = x < 0
    x *= ~off
    return x, off


@pytest.mark.parametrize(
    ("forward", "backward", "text", "verdict"),
    [
        (relu, masking, "dout[off] = 0", "is right"),
        (relu, through_a_helper, "dout[off] = 0", "is right"),
        (relu, through_a_view, "np.multiply(dx, off, out=dx)", "is wrong too"),
        (relu_in_place, lambda dout, off: dout * ~off, "x *= ~off", "is right"),
    ],
)
def test_a_write_has_its_line_beside_the_verdict(forward, backward, text, verdict):
    report = check_layer(forward, backward, X)
    assert (report.status, report.wrong_line.text) == ("error", text)
    assert f"the gradient {verdict}" in report.problem
    assert list(report.checks) == ["x"]
