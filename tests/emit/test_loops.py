"""Loops come out as loops, and are right for any number of rounds."""

import numpy as np
import pytest

from gradcli import differentiate

SOURCES = {
    "recurrence": "h = h0\nfor t in range(len(x)):\n    h = np.tanh(x[t] + W @ h)\nf = h @ h",
    "swap": "a, c = h0, W[0]\nfor t in range(len(x)):\n    a, c = c, a*x[t] + c\nf = a @ c",
    "read and written": (
        "hs = np.zeros((len(x) + 1, len(h0))); hs[0] = h0\n"
        "for t in range(len(x)):\n    hs[t + 1] = np.tanh(W @ hs[t] + x[t])\nf = np.sum(hs**2)"
    ),
    "windows": (
        "f = 0.0\nfor t in range(len(x) - 1):\n    for j in range(len(h0)):\n"
        "        f += np.sum(x[t:t + 2, j] * W[j, :2]) * h0[j]\nf = f + h0[0]"
    ),
    "one name in two loops": (
        "h, e = h0, W[0]\nfor t in range(len(x)):\n    e = e*x[t]\n    for j in range(3):\n"
        "        e = np.sin(e*W[1]) + j\n        h = h*W[2] + e\nf = np.sum(h)"
    ),
    "sizes of the result": (
        "out = np.zeros((len(x), 3))\nfor t in range(out.shape[0]):\n"
        "    for j in range(out.shape[1]):\n        out[t, j] = x[t] @ W[j]\n"
        "f = np.mean((out - h0)**2)"
    ),
    "last value only": (
        "h = h0\nfor t in range(len(x)):\n    for j in range(3):\n        h = np.sin(W[j] * x[t])\n"
        "f = np.sum(h)"
    ),
}


def point(steps):
    draw = np.random.default_rng(steps).standard_normal
    return {"x": draw((steps, 3)), "h0": draw(3), "W": draw((3, 3))}


def in_python(source, at):
    names = {"np": np, **{name: value.copy() for name, value in at.items()}}
    exec(source, names)
    return names["f"]


@pytest.mark.parametrize("steps", [1, 2, 11])
@pytest.mark.parametrize("name", SOURCES)
def test_a_loop_is_right_for_any_number_of_rounds(name, steps):
    source, at, module = SOURCES[name], point(steps), {}
    report = differentiate(source, point(5), list(at))
    assert report.status == "pass" and "in reversed(range(" in report.listing
    exec(report.code, module)
    value, *gradients = module["value_and_grad"](**at)
    assert value == pytest.approx(in_python(source, at))
    for (input_name, given), gradient in zip(at.items(), gradients, strict=True):
        assert np.array_equal(given, point(steps)[input_name])
        along = 1e-6 * np.random.default_rng(0).standard_normal(given.shape)
        up, down = (in_python(source, at | {input_name: given + s * along}) for s in (1, -1))
        assert np.sum(gradient * along) == pytest.approx((up - down) / 2, rel=1e-5, abs=1e-13)


def test_no_round_copies_the_array_that_the_loop_fills():
    listing = differentiate(SOURCES["read and written"], point(5)).listing
    assert "hs.copy()" not in listing and "dhs[t] +=" in listing
