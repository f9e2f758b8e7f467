"""The same work as gradcli's, done by hand and by other libraries."""

import math

import numpy as np
import sympy

QUOTIENT_TEXT = "(x + sigmoid(y))/(sigmoid(x) + (x + y)**2)"
QUOTIENT = {
    "torch": f"""
import torch
from torch import sigmoid
f = lambda x, y: {QUOTIENT_TEXT}
point = [torch.tensor(v, dtype=torch.float64, requires_grad=True) for v in (3.0, -4.0)]
print(torch.autograd.grad(f(*point), point), torch.autograd.gradcheck(f, point))
""",
    "jax": f"""
import jax, jax.test_util
from jax.nn import sigmoid
jax.config.update("jax_enable_x64", True)
f = lambda x, y: {QUOTIENT_TEXT}
print(jax.grad(f, (0, 1))(3.0, -4.0), jax.test_util.check_grads(f, (3.0, -4.0), 1, ["rev"]))
""",
    "autograd": f"""
import autograd, autograd.numpy as np, autograd.test_util
sigmoid = lambda z: 1/(1 + np.exp(-z))
f = lambda x, y: {QUOTIENT_TEXT}
print(autograd.grad(f, (0, 1))(3.0, -4.0), autograd.test_util.check_grads(f, order=1)(3.0, -4.0))
""",
}
CHAIN = """
import sys, sympy
sys.setrecursionlimit(10000)
inputs = sympy.symbols("h x:40")
h = inputs[0]
for x in inputs[1:]:
    h = sympy.tanh(h*x + 1)
print(sympy.lambdify(inputs, [h.diff(x) for x in inputs], "math")(*[0.5]*41))
"""
TRAINING = """
import numpy as np
draw = np.random.default_rng(0).standard_normal
x, y, w1, w2 = map(draw, [(64, 1000), (64, 10), (1000, 100), (100, 10)])
for step in range(10000):
    h = 1/(1 + np.exp(-(x @ w1)))
    diff = h @ w2 - y
    loss = np.square(diff).sum()
    dpred = 2*diff
    dw2 = h.T @ dpred
    dw1 = x.T @ (dpred @ w2.T * h * (1 - h))
    w1 -= 1e-4*dw1
    w2 -= 1e-4*dw2
print(loss)
"""


def _quotient(x, y):
    sig_y = 1 / (1 + math.exp(-y))
    sig_x = 1 / (1 + math.exp(-x))
    total = x + y
    den = sig_x + total**2
    f = (x + sig_y) / den
    dnum, dden = 1 / den, -f / den
    dtotal = 2 * total * dden
    dx = dtotal + (1 - sig_x) * sig_x * dden + dnum
    return f, dx, dtotal + (1 - sig_y) * sig_y * dnum


def lambdified(cse=False):
    x, y = sympy.symbols("x y")
    f = (x + 1 / (1 + sympy.exp(-y))) / (1 / (1 + sympy.exp(-x)) + (x + y) ** 2)
    return sympy.lambdify((x, y), (f, f.diff(x), f.diff(y)), "math", cse=cse)


def quotient_functions():
    return {"by hand": _quotient, "lambdify": lambdified(), "lambdify, CSE": lambdified(True)}


def _network(x, w1, w2, y):
    h = 1 / (1 + np.exp(-(x @ w1)))
    diff = h @ w2 - y
    dpred = 2 * diff
    return np.square(diff).sum(), x.T @ (dpred @ w2.T * h * (1 - h)), h.T @ dpred


def network(arrays, installed):
    functions = {"by hand": lambda: _network(*arrays)}
    if installed("torch"):
        import torch

        x, w1, w2, y = map(torch.tensor, arrays)
        weights = w1.requires_grad_(), w2.requires_grad_()
        functions["PyTorch"] = lambda: torch.autograd.grad(
            ((torch.sigmoid(x @ w1) @ w2 - y) ** 2).sum(), weights
        )
    if installed("jax"):
        import jax

        jax.config.update("jax_enable_x64", True)
        held = list(map(jax.numpy.asarray, arrays))

        def loss(x, w1, w2, y):
            return ((jax.nn.sigmoid(x @ w1) @ w2 - y) ** 2).sum()

        compiled = jax.jit(jax.value_and_grad(loss, (1, 2)))
        functions["jax.jit"] = lambda: jax.block_until_ready(compiled(*held))
    return functions


def _relu(x):
    return np.maximum(x, 0).sum(), 1.0 * (x > 0)


def _softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    p = e / e.sum(axis=1, keepdims=True)
    return (p**2).sum(), p * (2 * p - (2 * p * p).sum(axis=1, keepdims=True))


def _logsumexp(x):
    top = x.max(axis=1, keepdims=True)
    e = np.exp(x - top)
    total = e.sum(axis=1, keepdims=True)
    return (top + np.log(total)).sum(), e / total


def _variance(x):
    centred = x - x.mean(axis=0)
    return (centred**2).mean(axis=0).sum(), 2 / len(x) * centred


def _largest(x):
    dx, at = np.zeros(x.shape), (np.arange(len(x)), x.argmax(axis=1))
    dx[at] = 1
    return x[at].sum(), dx


def _gather(x):
    dx, at = np.zeros(x.shape), np.arange(len(x)) // 2
    np.add.at(dx, at, 1.0)
    return x[at].sum(), dx


def _inverse(x):
    inverse = np.linalg.inv(x)
    return np.trace(inverse), -(inverse @ inverse).T


def _gelu(x):
    cdf = np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2
    return (x * cdf).sum(), cdf + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


GATES = {
    "sum(relu(x))": _relu,
    "sum(max(0, x))": _relu,
    "sum(gelu(x))": _gelu,
    "sum(softmax(x)**2)": _softmax,
    "sum(logsumexp(x))": _logsumexp,
    "sum(var(x, axis=0))": _variance,
    "sum(x.max(axis=1))": _largest,
    "norm(x)": lambda x: (n := np.linalg.norm(x), x / n),
    "sum(x[arange(len(x)) // 2])": _gather,
    "trace(inv(x))": _inverse,
    "sum(einsum('ij,jk', x, x)**2)": lambda x: (((p := x @ x) ** 2).sum(), 2 * (p @ x.T + x.T @ p)),
    "sum(concatenate([x, x.T])**2)": lambda x: ((np.concatenate([x, x.T]) ** 2).sum(), 4 * x),
}
