"""The same work as gradcli's, done by hand and by other libraries."""

import math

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
