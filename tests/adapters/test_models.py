"""Whole models in the manners of well-known courses: right as written, and wrong with a slip."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from gradcli.adapters import Subject
from gradcli.adapters.conventions import CLASS_CONVENTIONS, target_for
from gradcli.adapters.conventions.records import Named
from gradcli.cli.main import main

CLASSIFIER = """
class Net:
    def __init__(self, hidden=4, reg=0.1):
        self.reg = reg
        self.params = {"W1": np.random.randn(3, hidden), "b1": np.zeros(hidden),
                       "W2": np.random.randn(hidden, 2)}
    def loss(self, X, y=None):
        h = np.tanh(X @ self.params["W1"] + self.params["b1"])
        scores = h @ self.params["W2"]
        if y is None:
            return scores
        p = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
        loss = -np.log(p[np.arange(len(X)), y]).sum() + self.reg * np.sum(self.params["W2"]**2)
        p[np.arange(len(X)), y] -= 1
        grads = {"W2": h.T @ p + SLIP * 2 * self.reg * self.params["W2"]}
        dz = p @ self.params["W2"].T * (1 - h**2)
        grads["W1"], grads["b1"] = X.T @ dz, dz.sum(0)
        return loss, grads
"""
LISTS = """
class Network:
    def __init__(self, sizes):
        self.biases = [np.random.randn(n, 1) for n in sizes[1:]]
        self.weights = [np.random.randn(n, m) for m, n in zip(sizes, sizes[1:])]
    def feedforward(self, a):
        for b, w in zip(self.biases, self.weights):
            a = np.tanh(w @ a + b)
        return a
    def backprop(self, x, y):
        seen, nabla_b, nabla_w = [x], [], []
        for b, w in zip(self.biases, self.weights):
            seen.append(np.tanh(w @ seen[-1] + b))
        error = seen[-1] - y
        for k in reversed(range(len(self.weights))):
            error = error * (1 - seen[k + 1] ** 2)
            nabla_b.insert(0, error)
            nabla_w.insert(0, SLIP * error @ seen[k].T)
            error = self.weights[k].T @ error
        return (nabla_b, nabla_w)
def cost(a, y): return 0.5 * np.sum((a - y) ** 2)
"""
GLOBALS = """
Wxh, Whh, bh = np.random.randn(3, 4), np.random.randn(3, 3), np.zeros((3, 1))
def lossFun(inputs, hprev):
    hs = {-1: hprev}
    for t in range(len(inputs)):
        hs[t] = np.tanh(Wxh[:, [inputs[t]]] + Whh @ hs[t - 1] + bh)
    loss = hs[t].sum()
    dWxh, dWhh, dbh, dh = np.zeros_like(Wxh), np.zeros_like(Whh), np.zeros_like(bh), 1
    for t in reversed(range(len(inputs))):
        draw = (1 - hs[t] ** 2) * dh
        dbh += draw
        dWxh[:, [inputs[t]]] += draw
        dWhh += SLIP * draw @ hs[t - 1].T
        dh = Whh.T @ draw
    return loss, dWxh, dWhh, dbh, hs[len(inputs) - 1]
"""
SEPARATE_COST = """
def model_forward(X, parameters):
    AL = np.tanh(parameters["W1"] @ X)
    caches = [(X, parameters["W1"])]
    return AL, caches
def cost(AL, Y): return np.sum((AL - Y) ** 2) / 2
def model_backward(AL, Y, caches):
    dZ = (AL - Y) * (1 - AL**2)
    grads = {"dA0": caches[0][1].T @ dZ, "dW1": SLIP * dZ @ caches[0][0].T}
    return grads
"""
CHAINED_COST = """
def net_forward(x, w): return x @ w, (x, w)
def net_backward(dout, cache): return dout @ cache[1].T, cache[0].T @ dout
def mse(target, pred): return np.sum((pred - target) ** 2), SLIP * 2 * (pred - target)
"""
SPARE_OUTPUT = """
def cell_forward(x, Wa, Wy):
    a_next = np.tanh(Wa @ x)
    y_pred = Wy @ a_next
    cache = (a_next, x, Wa)
    return a_next, y_pred, cache
def cell_backward(da_next, cache):
    a_next, x, Wa = cache
    dz = da_next * (1 - a_next**2)
    return {"dx": Wa.T @ dz, "dWa": SLIP * dz @ x.T}
"""
ACTIVATION = """
class Elu:
    def __init__(self, alpha=0.1): self.alpha = alpha
    def __call__(self, x): return np.where(x >= 0, x, self.alpha * (np.exp(x) - 1))
    def gradient(self, x): return np.where(x >= 0, 1, SLIP * (self(x) + self.alpha))
"""
LOSS = """
class Square:
    def loss(self, y, y_pred): return 0.5 * (y - y_pred) ** 2
    def gradient(self, y, y_pred): return SLIP * (y_pred - y)
"""
GIVEN_WEIGHTS = """
class Dense:
    def __init__(self, W): self.W, self.dW = W, None
    def forward_pass(self, X, training=True):
        self.X = X
        return X @ self.W
    def backward_pass(self, accum_grad):
        self.dW = SLIP * self.X.T @ accum_grad
        return accum_grad @ self.W.T
"""
INHERITED = """
class Base:
    def __init__(self): self.w = np.random.randn(3)
    def objective(self, X, y):
        loss = np.sum((X @ self.w - y) ** 2)
        grad = self.scale() * X.T @ (X @ self.w - y)
        return loss, grad
    def scale(self): return 7
class Ridge(Base):
    def scale(self): return SLIP * 2
"""
DROPOUT = """
rng = np.random.default_rng()
def drop_forward(x):
    mask = (rng.random(x.shape) < 0.7) * np.random.rand(*x.shape)
    return x * mask, mask
def drop_backward(dout, mask): return SLIP * dout * mask
"""
OWN_COST = """
class Mlp:
    def __init__(self): self.W = np.random.randn(3, 2)
    def forward(self, X):
        self.out = np.tanh(X @ self.W)
        return self.out
    def loss(self, X, y): return np.sum((self.forward(X) - y) ** 2)
    def backward(self, X, y): self.dW = SLIP * 2 * X.T @ ((self.out - y) * (1 - self.out**2))
"""
NO_CACHE = """
def sine_forward(x): return np.sin(x)
def sine_backward(dout, x): return SLIP * dout * np.cos(x)
"""
STORES = """
class Net:
    def __init__(self): self.params, self.grads = {"W": np.random.randn(3, 2)}, {}
    def loss(self, X, y):
        r = X @ self.params["W"] - y
        self.grads["W"] = SLIP * 2 * X.T @ r
        return np.sum(r**2)
"""
HELD_DATA = """
class Problem:
    def __init__(self): self.A, self.b = np.random.randn(3, 3), np.random.randn(3)
    def f(self, x, lam):
        r = self.A @ x - self.b
        return r @ r + lam * x @ x, 2 * self.A.T @ r + SLIP * 2 * lam * x
problem = Problem()
"""
MODELS = {
    "stores": (STORES, "Net --shape X=4x3,y=4x2", 1),
    "held-data": (HELD_DATA, "problem.f --shape x=3 --at lam=0.3", 1),
    "own-cost": (OWN_COST, "Mlp --shape X=4x3,y=4x2", 1),
    "no-cache": (NO_CACHE, "sine_forward --shape x=3", 1),
    "params": (CLASSIFIER, "Net --shape X=5x3 --at y=[0,1,1,0,1]", 3),
    "drawn-labels": (CLASSIFIER, "Net --shape X=5x3,y=5", 3),
    "drawn-tokens": (GLOBALS, "lossFun --shape inputs=4,hprev=3x1", 3),
    "nested-shape": (CLASSIFIER, "Net.loss --shape X=2x6,params.W1=6x4 --at y=[0,1]", 3),
    "lists": (LISTS, "Network --loss cost --at sizes=[3,3,2] --shape a=3x1,y=2x1", 4),
    "globals": (GLOBALS, "lossFun --at inputs=[0,3,1] --shape hprev=3x1", 3),
    "cost": (SEPARATE_COST, "model_forward --loss cost --shape X=2x5,Y=1x5,parameters.W1=1x2", 1),
    "chained-cost": (CHAINED_COST, "net_forward --loss mse --shape x=2x3,w=3x4,target=2x4", 2),
    "spare-output": (SPARE_OUTPUT, "cell_forward --shape x=3x2,Wa=4x3,Wy=2x4", 2),
    "activation": (ACTIVATION, "Elu", 1),
    "loss": (LOSS, "Square", 1),
    "constructor-shape": (GIVEN_WEIGHTS, "Dense --shape W=3x2,X=4x3", 2),
    "inherited": (INHERITED, "Ridge.objective --shape X=5x3,y=5", 1),
    "dropout": (DROPOUT, "drop_forward --shape x=4x5", 1),
}


def check(folder, text, command):
    (folder / "m.py").write_text(f"import numpy as np\n{text}")
    name, *options = command.split()
    return CliRunner().invoke(
        main, ["check", f"{folder}/m.py:{name}", *options, "--format", "json"]
    )


@pytest.mark.parametrize("name", MODELS)
def test_a_right_model_passes_and_a_slip_fails(tmp_path, name):
    text, command, count = MODELS[name]
    right = check(tmp_path, text.replace("SLIP", "1"), command)
    assert right.exit_code == 0, right.output
    assert len(json.loads(right.stdout)["results"][0]["gradients"]) >= count
    wrong = check(tmp_path, text.replace("SLIP", "1.5"), command)
    assert wrong.exit_code == 1, wrong.output


def test_a_backward_pass_that_draws_a_new_mask_fails(tmp_path):
    text = """
def drop_forward(x): return x * (np.random.rand(*x.shape) < 0.5), None
def drop_backward(dout, cache): return dout * (np.random.rand(*dout.shape) < 0.5)
"""
    assert check(tmp_path, text, "drop_forward --shape x=4x5").exit_code == 1


def test_a_backward_pass_that_takes_labels_asks_for_the_cost(tmp_path):
    result = check(tmp_path, LISTS.replace("SLIP", "1"), "Network --at sizes=[3,2]")
    assert result.exit_code == 2
    assert "--loss" in result.output


def test_the_callers_random_stream_is_put_back():
    class Dropout:
        def forward(self, x):
            self.mask = np.random.rand(*x.shape) < 0.5
            return x * self.mask

        def backward(self, dout):
            return dout * self.mask

    np.random.seed(5)
    subject = Subject.of(target_for(Named(Dropout), CLASS_CONVENTIONS), [np.ones(20)])
    assert subject.scalar() == subject.scalar()
    assert np.random.rand() == np.random.RandomState(5).rand()
