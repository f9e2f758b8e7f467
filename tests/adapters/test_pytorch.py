"""A `torch.autograd.Function` is held to PyTorch's contract, no more and no less."""

import numpy as np
import pytest

from gradcli import check_layer

torch = pytest.importorskip("torch")

random = np.random.default_rng(2)
X, B = random.normal(size=(2, 3)), random.normal(size=3)


def function(forward, backward, name="backward"):
    methods = {"forward": staticmethod(forward), name: staticmethod(backward)}
    return type("Custom", (torch.autograd.Function,), methods)


def add(ctx, x, b):
    return x + b


def double(ctx, x, gain=2.0):
    return gain * x


def double_in_place(ctx, x):
    ctx.mark_dirty(x)
    return x.mul_(2)


def with_extras(ctx, x):
    size = x.norm()
    ctx.mark_non_differentiable(size)
    return size, 2 * x, x.argmax(), 3.5, "text"


def as_needed(ctx, dy):
    return tuple(dy if is_needed else None for is_needed in ctx.needs_input_grad)


RIGHT = [
    (function(add, lambda ctx, dy: (dy, dy)), (X, B)),
    (function(add, as_needed), (X, B)),
    (function(double, lambda ctx, dy: 2 * dy), (X,)),
    (function(double, lambda ctx, dy: (3 * dy, None)), (X, 3.0)),
    (function(double, lambda ctx, dy: 2 * dy, "vjp"), (X.T,)),
    (function(double_in_place, lambda ctx, dy: 2 * dy), (X,)),
    (function(with_extras, lambda ctx, _, dy, *rest: 2 * dy), (X,)),
    (function(lambda ctx, *xs: sum(xs), lambda ctx, dy: (dy, dy)), (X, X)),
]


@pytest.mark.parametrize(("custom", "args"), RIGHT)
def test_what_pytorch_allows_passes(custom, args):
    report = check_layer(custom, None, *args)
    assert report.status == "pass", report.problem


def saves_slope(ctx, x):
    ctx.slope = 2 * x
    return x**2


def wrong_flag(ctx, dy):
    return (dy, dy) if ctx.needs_input_grad[0] else (None, None)


@pytest.mark.parametrize(
    ("custom", "args", "status"),
    [
        (function(add, lambda ctx, dy: dy), (X, B), "error"),
        (function(add, lambda ctx, dy: (dy, dy, dy)), (X, B), "error"),
        (function(double, lambda ctx, dy: 2 * dy.numpy()), (X,), "error"),
        (function(lambda ctx, x: x.mul_(2) + 0, lambda ctx, dy: 2 * dy), (X,), "error"),
        (function(lambda ctx, x: [2 * x], lambda ctx, dy: 2 * dy), (X,), "error"),
        (function(double, lambda ctx, dy: 2 * dy.view(-1).view(2, 3)), (X,), "error"),
        (function(add, lambda ctx, dy: (dy.T, dy)), (X, B), "fail"),
        (function(double_in_place, lambda ctx, dy: dy), (X,), "fail"),
        (function(saves_slope, lambda ctx, dy: ctx.slope.mul_(dy)), (X,), "fail"),
        (function(add, wrong_flag), (X, B), "fail"),
    ],
)
def test_what_pytorch_rejects_or_gets_wrong_does_not_pass(custom, args, status):
    report = check_layer(custom, None, *args)
    assert report.status == status, report.problem


@pytest.mark.parametrize(
    ("flags", "status"),
    [((True, True), "fail"), ((True, False), "pass"), ((False, False), "undecided")],
)
def test_requires_grad_says_which_gradients_are_wanted(flags, status):
    args = [torch.tensor(x, requires_grad=flag) for x, flag in zip((X, B), flags, strict=True)]
    assert check_layer(function(add, lambda ctx, dy: (dy, None)), None, *args).status == status
