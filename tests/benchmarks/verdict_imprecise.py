"""Code that rounds inside, iterates to a tolerance, or reads one triangle of a matrix.

Some of it cannot be measured well enough to pass, so `undecided` is a fair answer here.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import brentq
from verdict_cases import Case
from verdict_layers import LAYERS


def rounded(function, dtype):
    """Its argument and result pass through `dtype`, and a factor then hides their last digits."""
    return lambda x: 0.3 * np.asarray(function(x.astype(dtype)), dtype).astype(float)


def rounding_cases(random):
    for layer in LAYERS:
        for types in ("ff", "fd", "df", "ee", "ed", "de"):  # forward, backward
            f, grad, _ = layer(random)
            name = f"{layer.__name__} in {' and '.join(np.dtype(each).name for each in types)}"
            yield name, rounded(f, types[0]), rounded(grad, types[1]), random.normal(size=5)


def logistic(x, **options):
    return solve_ivp(lambda t, y: x[0] * y * (1 - y), (0, 3), x[1:], **options).y[0, -1]


def logistic_slopes(x):
    end = 1 / (1 + (1 / x[1] - 1) * np.exp(-3 * x[0]))
    return end * (1 - end) * np.array([3, 1 / (x[1] * (1 - x[1]))])


def kepler(x, tolerance):
    angle = x[0]
    while abs(x[0] + x[1] * np.sin(angle) - angle) > tolerance:
        angle = x[0] + x[1] * np.sin(angle)
    return angle


def bracketed(x, tolerance):
    return brentq(lambda angle: x[0] + x[1] * np.sin(angle) - angle, -9, 9, xtol=tolerance)


def kepler_slopes(x, solve):
    angle = solve(x)
    return np.array([1, np.sin(angle)]) / (1 - x[1] * np.cos(angle))


def solver_cases(random):
    for rtol in (1e-3, 1e-6):
        for method in ("RK45", "DOP853", "LSODA"):
            f = partial(logistic, method=method, rtol=rtol)
            yield f"{method} to {rtol:g}", f, logistic_slopes, random.uniform(0.2, 0.8, 2)
    for tolerance in (1e-4, 1e-8, 1e-12):
        for solver in (kepler, bracketed):
            f = partial(solver, tolerance=tolerance)
            name = f"{solver.__name__} to {tolerance:g}"
            yield name, f, partial(kepler_slopes, solve=f), random.uniform(0.3, 0.8, 2)


def symmetric_cases(random):
    for size in (3, 16):
        root, y = random.normal(size=(size, size)), random.normal(size=size)
        matrix = root @ root.T + np.eye(size)

        def likelihood(s, y=y):
            return 2 * np.log(np.diag(np.linalg.cholesky(s))).sum() + y @ np.linalg.solve(s, y)

        def slopes(s, y=y):
            return np.linalg.inv(s) - np.outer(np.linalg.solve(s, y), np.linalg.solve(s, y))

        yield f"Gaussian of {size}", likelihood, slopes, matrix
        yield (
            f"eigenvalues of {size}",
            lambda s: sum(np.linalg.eigvalsh(s) ** 2) / 2,
            np.copy,
            matrix,
        )


def imprecise_cases(seed):
    random = np.random.default_rng([seed, 8])
    for rows in (rounding_cases, solver_cases, symmetric_cases):
        for row in rows(random):
            case = Case("imprecise", *row)
            yield case
            for slip, factor in (("all zeros", 0), ("doubled", 2), ("1% off", 1.01)):
                yield replace(case, grad=lambda x, g=case.grad, k=factor: k * g(x), slip=slip)
