"""Finite differences: the value is sharp, and the error bound holds."""

import math

import numpy as np
import pytest

from gradcli.verify.differences import slope_at_zero


def slope_of(f, x, **options):
    with np.errstate(all="ignore"):
        return slope_at_zero(lambda t: float(f(np.float64(x) + t)), abs(x) or 1.0, **options)


def single(f):
    return lambda x: f(np.float32(x))


def test_an_easy_line_costs_few_evaluations():
    calls = []
    slope = slope_at_zero(lambda t: calls.append(t) or math.sin(1 + t), 1.0)
    assert len(calls) <= 16
    assert abs(slope.value - math.cos(1)) <= slope.error < 1e-10


@pytest.mark.parametrize(
    ("f", "derivative", "scale", "sharpness"),
    [
        (np.log, lambda x: 1 / x, 1e-9, 1e-8),
        (np.square, lambda x: 2 * x, 1e12, 1e-8),
        (lambda x: np.sin(1e6 * x), lambda x: 1e6 * np.cos(1e6 * x), 1, 1e-4),
        (lambda x: 1e9 + x * x, lambda x: 2 * x, 1, 1e-5),
        (lambda x: (x + 1e7) - 1e7 + x * x, lambda x: 1 + 2 * x, 1, 1e-6),
        (lambda x: np.log(1 + x), lambda x: 1 / (1 + x), 1e-9, 1e-5),
        (single(np.exp), np.exp, 1, 1e-4),
        (lambda x: single(np.exp)(x).item() + x * x, lambda x: np.exp(x) + 2 * x, 1, 1e-4),
    ],
)
def test_the_error_is_small_and_bounds_the_truth(f, derivative, scale, sharpness):
    for x in scale * np.random.default_rng(0).uniform(0.5, 2, 12):
        slope = slope_of(f, x)
        assert abs(slope.value - derivative(x)) <= slope.error <= sharpness * abs(derivative(x))
        assert not slope.is_kink


def test_a_kink_has_two_slopes_and_an_error_that_covers_both():
    slope = slope_of(lambda x: max(x, 1) + np.sin(x), 1)
    assert slope.is_kink
    assert (slope.left, slope.right) == pytest.approx((math.cos(1), 1 + math.cos(1)))
    assert slope.error >= 0.5


@pytest.mark.parametrize("gap", [1e-3, 1e-7, 1e-10])
def test_steps_stay_on_one_side_of_a_kink(gap):
    slope = slope_of(lambda x: abs(x - 1) + 3, 1 + gap)
    assert not slope.is_kink
    assert abs(slope.value - 1) <= slope.error < 1e-2


def test_at_the_edge_of_the_domain_one_side_is_enough():
    slope = slope_at_zero(lambda t: math.exp(t) if t >= 0 else math.nan, 1.0)
    assert math.isnan(slope.left)
    assert abs(slope.value - 1) <= slope.error < 1e-8


@pytest.mark.parametrize("f", [np.sqrt, np.cbrt, np.sign, lambda x: 1 + np.sqrt(x)])
def test_an_infinite_slope_is_unresolved(f):
    slope = slope_of(f, 0)
    assert slope.is_vertical
    assert slope.error == math.inf


@pytest.mark.parametrize("line", [lambda t: math.nan, lambda t: math.nan if t else 1.0])
def test_a_line_with_no_domain_is_unresolved(line):
    assert slope_at_zero(line, 1.0).error == math.inf
