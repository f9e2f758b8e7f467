"""Right gradients at hard points, and the slips that turn each into wrong ones.

The checker was tuned on these cases.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

SCALES = [1e-12, 1e-9, 1e-6, 1e-3, 1.0, 1e3, 1e6, 1e9, 1e12]


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    f: Callable  # x -> a scalar, or an array that is elementwise in x
    grad: Callable  # x -> the gradient of the sum of f
    x: np.ndarray
    slip: str = ""  # empty for a right gradient


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return np.where(x > 0, x, 0 * x)


def softmax(x):
    weights = np.exp(x - x.max())
    return weights / weights.sum()


def log_sum_exp(x):
    return x.max() + np.log(np.exp(x - x.max()).sum())


def sech2(x):
    return 1 / np.cosh(x) ** 2


def scale_cases(random):
    for s in SCALES:
        x = s * random.uniform(0.5, 2, 3)
        yield f"x**2 at {s:g}", lambda x: (x**2).sum(), lambda x: 2 * x, x
        yield f"log at {s:g}", lambda x: np.log(x).sum(), lambda x: 1 / x, x
        yield (
            f"{s:g} sin",
            lambda x, s=s: s * np.sin(x).sum(),
            lambda x, s=s: s * np.cos(x),
            x / s,
        )
        yield (
            f"norm at {s:g}",
            lambda x: np.sqrt((x * x).sum()),
            lambda x: x / np.linalg.norm(x),
            x,
        )
    spread = np.array([1e-12, 1e-4, 1e4, 1e12]) * random.uniform(1, 3, 4)
    yield "cubes of every size", lambda x: x**3, lambda x: 3 * x**2, spread
    yield "logs of every size", lambda x: np.log(x).sum(), lambda x: 1 / x, spread
    yield "exp near zero", lambda x: np.exp(x).sum(), np.exp, spread[:2]


def edge_cases(random):
    for gap in (1e-3, 1e-6, 1e-9):
        near = gap * random.uniform(1, 3, 2)
        yield f"sqrt at {gap:g}", lambda x: np.sqrt(x).sum(), lambda x: 0.5 / np.sqrt(x), near
        yield (
            f"log(1 - x), {gap:g} from 1",
            lambda x: np.log(1 - x).sum(),
            lambda x: 1 / (x - 1),
            1 - near,
        )
        yield (
            f"arcsin, {gap:g} from 1",
            lambda x: np.arcsin(x).sum(),
            lambda x: 1 / np.sqrt((1 - x) * (1 + x)),
            1 - near,
        )
        yield (
            f"tan, {gap:g} from its pole",
            np.tan,
            lambda x: 1 / np.cos(x) ** 2,
            np.pi / 2 - near,
        )


def kink_cases(random):
    for gap in (1e-3, 1e-5, 1e-7, 1e-9):
        near = gap * random.uniform(1, 3, 2) * [1, -1]
        yield (
            f"max, {gap:g} from a tie",
            lambda x: x.max(),
            lambda x: 1.0 * (x == x.max()),
            1 + near,
        )
        yield (
            f"abs, {gap:g} from its kink",
            lambda x: abs(x - 2).sum(),
            lambda x: np.sign(x - 2),
            2 + near,
        )
        yield (
            f"relu + sin, {gap:g} from its kink",
            lambda x: (relu(x) + np.sin(x + 1)).sum(),
            lambda x: (x > 0) + np.cos(x + 1),
            near,
        )
    x = np.array([0.0, *random.uniform(0.5, 2, 2)])
    yield "relu at its kink", relu, lambda x: 1.0 * (x > 0), x
    yield "abs at its kink", lambda x: abs(x).sum(), np.sign, x
    yield (
        "relu**2 at its joint",
        lambda x: (relu(x) ** 2).sum(),
        lambda x: 2 * x * (x > 0),
        x,
    )
    yield (
        "|x|**1.5 at 0",
        lambda x: (abs(x) ** 1.5).sum(),
        lambda x: 1.5 * np.sign(x) * abs(x) ** 0.5,
        x,
    )


def saturation_cases(random):
    for size in (5, 10, 15, 20, 25):
        x = size + random.uniform(0, 1, 2)
        yield f"sigmoid at {size}", sigmoid, lambda x: sigmoid(x) * sigmoid(-x), x
        yield f"tanh at {size / 2}", np.tanh, sech2, x / 2
    for size in (40, 300):
        x = -size - random.uniform(0, 1, 2)
        yield f"sigmoid at -{size}", sigmoid, lambda x: sigmoid(x) * sigmoid(-x), x
        yield f"softplus at -{size}", lambda x: np.log1p(np.exp(x)), sigmoid, x
        yield f"exp at {size}", np.exp, np.exp, -x
    for size in (3, 8):
        x = size * np.array([1.0, 0.0, -1.0]) + random.uniform(-1, 1, 3)
        yield f"log-sum-exp, logits of {size}", log_sum_exp, softmax, x


def noise_cases(random):
    for big in (1e3, 1e6, 1e9):
        x = random.uniform(0.3, 1.2, 3)
        yield f"{big:g} + x**2", lambda x, c=big: c + (x**2).sum(), lambda x: 2 * x, x
        yield f"{big:g} + sin", lambda x, c=big: c + np.sin(x).sum(), np.cos, x
        yield (
            f"(x + {big:g}) - {big:g} + x**2",
            lambda x, c=big: ((x + c) - c + x**2).sum(),
            lambda x: 1 + 2 * x,
            x,
        )
        yield (
            f"sin({big:g} x)",
            lambda x, w=big: np.sin(w * x).sum(),
            lambda x, w=big: w * np.cos(w * x),
            x,
        )
    x = random.uniform(1, 3, 2)
    yield "1 - cos near zero", lambda x: (1 - np.cos(x)).sum(), np.sin, 1e-6 * x
    yield (
        "log(1 + x) near zero",
        lambda x: np.log(1 + x).sum(),
        lambda x: 1 / (1 + x),
        1e-12 * x,
    )
    yield (
        "a minimum",
        lambda x: 5 + ((x - 1) ** 2).sum(),
        lambda x: 2 * (x - 1),
        np.array([1, 1 + x[0]]),
    )


def float32_cases(random):
    formulas = [
        ("x**2", lambda x: (x**2).sum(), lambda x: 2 * x, (1e-6, 1.0, 1e6)),
        ("log", lambda x: np.log(x).sum(), lambda x: 1 / x, (1e-6, 1.0, 1e6)),
        ("tanh", np.tanh, sech2, (1e-3, 1.0, 2.0)),
        ("log-sum-exp", log_sum_exp, softmax, (1e-3, 1.0)),
    ]
    for name, f, grad, scales in formulas:
        for s in scales:
            x = (s * random.uniform(0.5, 1.5, 3)).astype(np.float32)
            yield f"{name} at {s:g}, float32 input", f, grad, x
            yield (
                f"{name} at {s:g}, float32 inside",
                lambda x, f=f: f(single(x)),
                lambda x, grad=grad: grad(single(x)),
                x.astype(float),
            )


def single(x):
    return x.astype(np.float32)


FAMILIES = {
    "scales": scale_cases,
    "domain edges": edge_cases,
    "kinks": kink_cases,
    "saturation": saturation_cases,
    "noise": noise_cases,
    "float32": float32_cases,
}


def right_cases(seed):
    random = np.random.default_rng(seed)
    return [Case(family, *row) for family, rows in FAMILIES.items() for row in rows(random)]


def wrong_cases(case, random):
    """Slips that are large enough to be certain of: each moves an entry by 0.05% or more."""
    gradient = np.ravel(case.grad(case.x))
    one = np.zeros(case.x.shape, case.x.dtype)
    one.flat[random.choice(np.flatnonzero(gradient))] = 1
    term = float(2e-3 * abs(gradient).max() / abs(case.x).max())
    slips = {
        "flipped sign": lambda x: -case.grad(x),
        "all zeros": lambda x: 0 * x,
        "0.05% off": lambda x: 1.0005 * case.grad(x),
        "one entry 1% off": lambda x: case.grad(x) * (1 + 0.01 * one),
        "stray regulariser": lambda x: case.grad(x) + term * x,
    }
    return [replace(case, grad=grad, slip=slip) for slip, grad in slips.items()]


def with_slips(cases, seed):
    random = np.random.default_rng(seed)
    return [each for case in cases for each in (case, *wrong_cases(case, random))]
