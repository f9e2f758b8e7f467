"""Losses and layers from practice, with the mistakes that people make in them.

Written after the checker was tuned, to see how it does on cases that did not shape it.
"""

from functools import partial

import numpy as np
from verdict_cases import Case, sigmoid, softmax, wrong_cases

GELU = np.sqrt(2 / np.pi)


def layer_norm(data):
    weights, eps = data.normal(size=5), 1e-5

    def grad(x, mean_term=1, variance_term=1):
        spread = np.sqrt(x.var() + eps)
        unit = (x - x.mean()) / spread
        through_variance = variance_term * unit * np.mean(weights * unit)
        return (weights - mean_term * weights.mean() - through_variance) / spread

    slips = {"no mean term": {"mean_term": 0}, "no variance term": {"variance_term": 0}}
    return lambda x: weights @ ((x - x.mean()) / np.sqrt(x.var() + eps)), grad, slips


def cross_entropy(data):
    label = np.eye(5)[data.integers(5)]

    def grad(x, target=1):
        return softmax(x) - target * label

    def f(x):
        shifted = x - x.max()
        return np.log(np.exp(shifted).sum()) - shifted @ label

    return f, grad, {"label left out": {"target": 0}}


def ridge_logistic(data):
    features, labels, decay = data.normal(size=(20, 5)), data.choice([-1, 1], 20), 1e-4

    def f(x):
        return np.logaddexp(0, -labels * (features @ x)).mean() + decay * x @ x

    def grad(x, count=20, decay_term=2):
        errors = labels * sigmoid(-labels * (features @ x))
        return -features.T @ errors / count + decay_term * decay * x

    return f, grad, {"n - 1 for n": {"count": 19}, "no weight decay": {"decay_term": 0}}


def huber(data):
    targets = data.normal(size=5)

    def f(x):
        size = abs(x - targets)
        return np.where(size < 1, size**2 / 2, size - 0.5).sum()

    return f, lambda x, limit=1: np.clip(x - targets, -limit, limit), {"no clip": {"limit": np.inf}}


def gelu(data):
    def grad(x, cubic=3):
        bent = np.tanh(GELU * (x + 0.044715 * x**3))
        return (1 + bent) / 2 + x / 2 * (1 - bent**2) * GELU * (1 + cubic * 0.044715 * x**2)

    def f(x):
        return np.sum(x / 2 * (1 + np.tanh(GELU * (x + 0.044715 * x**3))))

    return f, grad, {"cube's 3 left out": {"cubic": 1}}


def cosine(data):
    other = data.normal(size=5)

    def grad(x, power=3):
        return other / np.linalg.norm(x) - x * (x @ other) / np.linalg.norm(x) ** power

    return lambda x: x @ other / np.linalg.norm(x), grad, {"wrong power": {"power": 2}}


def relu_network(data):
    first, bias, second = data.normal(size=(8, 5)), data.normal(size=8), data.normal(size=8)

    def grad(x, leak=0):
        hidden = first @ x + bias
        return first.T @ (np.where(hidden > 0, 1, leak) * second) * 2 * output(x)

    def output(x):
        return second @ np.maximum(first @ x + bias, 0) - 1

    return lambda x: output(x) ** 2, grad, {"leaky mask": {"leak": 0.01}}


def linear_solve(data):
    base, load, weights = data.normal(size=(5, 5)), data.normal(size=5), data.normal(size=5)

    def grad(x, flip=np.transpose):
        matrix = base + np.diag(x)
        return -np.linalg.solve(flip(matrix), weights) * np.linalg.solve(matrix, load)

    slips = {"no transpose": {"flip": np.asarray}}
    return lambda x: weights @ np.linalg.solve(base + np.diag(x), load), grad, slips


def recurrence(data):
    def states(x):
        found = [0.3]
        for weight in x:
            found.append(np.sin(found[-1] * weight + 1))
        return found

    def grad(x, lag=0):
        hidden, gradient, carried = states(x), np.zeros(5), 1.0
        for t in reversed(range(5)):
            carried *= np.cos(hidden[t] * x[t] + 1)
            gradient[t] = carried * hidden[t + lag]
            carried *= x[t]
        return gradient

    return lambda x: states(x)[-1], grad, {"state off by one": {"lag": 1}}


def entropy(data):
    def grad(x, one=1):
        return -np.sign(x) * (np.log(abs(x)) + one)

    return lambda x: -np.sum(abs(x) * np.log(abs(x))), grad, {"1 left out": {"one": 0}}


# Each with the sizes of input that it meets in practice.
LAYERS = {
    layer_norm: (1e-9, 1e-3, 1, 1e6),
    cross_entropy: (1e-9, 1e-2, 1, 5),
    ridge_logistic: (1e-6, 0.1, 1, 30),
    huber: (1e-9, 1, 10, 1e9),
    gelu: (1e-12, 1e-3, 1, 2),
    cosine: (1e-12, 1e-3, 1, 1e12),
    relu_network: (1e-6, 1, 1e3, 1e9),
    linear_solve: (1e-9, 1e-2, 1, 1e6),
    recurrence: (1e-2, 0.3, 1, 10),
    entropy: (1e-12, 1e-3, 1, 1e9),
}


def layer_cases(seed):
    random = np.random.default_rng([seed, 7])
    for layer, scales in LAYERS.items():
        for scale, dtype in [*((scale, np.float64) for scale in scales), (1, np.float32)]:
            f, grad, slips = layer(random)
            x = (scale * random.normal(size=5)).astype(dtype)
            case = Case("layers", f"{layer.__name__} at {scale:g}, {x.dtype}", f, grad, x)
            yield case
            yield from wrong_cases(case, random)
            for slip, options in slips.items():
                wrong = partial(grad, **options)
                if not np.allclose(wrong(x), grad(x), rtol=1e-6, atol=0):  # else it is right here
                    yield Case(case.family, case.name, f, wrong, x, slip)
