"""Right gradients in the manners that people write them, for `slips.py` to plant slips in.

A backward pass is a function called *backward, or whatever follows a `# backward` comment.
"""

import numpy as np

LABELS = np.array([0, 2, 1, 2, 0])


def two_layer_loss(X, W1, b1, W2, b2, reg=0.1):
    """One name for a gradient before and after a mask, built in place, returned in a dict."""
    N = X.shape[0]
    hidden = np.maximum(0, X @ W1 + b1)
    scores = hidden @ W2 + b2
    probs = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    loss = -np.log(probs[np.arange(N), LABELS]).mean()
    loss += reg * (np.sum(W1 * W1) + np.sum(W2 * W2))
    # backward
    grads = {}
    dscores = probs.copy()
    dscores[np.arange(N), LABELS] -= 1
    dscores /= N
    grads["W2"] = hidden.T @ dscores
    grads["b2"] = dscores.sum(axis=0)
    dhidden = dscores @ W2.T
    dhidden[hidden <= 0] = 0
    grads["W1"] = X.T @ dhidden
    grads["b1"] = dhidden.sum(axis=0)
    grads["W2"] += 2 * reg * W2
    grads["W1"] += 2 * reg * W1
    return loss, grads


def columns_cost(X, W1, b1, W2, b2):
    """Samples in columns, with the 1/m of the mean applied only to the results."""
    Y = LABELS[None] % 2
    m = X.shape[1]
    Z1 = W1 @ X + b1
    A1 = np.tanh(Z1)
    Z2 = W2 @ A1 + b2
    A2 = 1 / (1 + np.exp(-Z2))
    cost = -np.mean(Y * np.log(A2) + (1 - Y) * np.log(1 - A2))
    # backward
    dZ2 = A2 - Y
    dW2 = dZ2 @ A1.T / m
    db2 = dZ2.sum(axis=1, keepdims=True) / m
    dA1 = W2.T @ dZ2
    dZ1 = dA1 * (1 - A1**2)
    dW1 = dZ1 @ X.T / m
    db1 = dZ1.sum(axis=1, keepdims=True) / m
    return cost, {"dW1": dW1, "db1": db1, "dW2": dW2, "db2": db2}


def batch_norm_forward(x, gamma, beta):
    """The variance's path into the mean is zero, so a wrong dvar leaves dmu right."""
    mu = x.mean(axis=0)
    var = ((x - mu) ** 2).mean(axis=0)
    x_hat = (x - mu) / np.sqrt(var + 1e-5)
    return gamma * x_hat + beta, {"x": x, "mu": mu, "var": var, "x_hat": x_hat, "gamma": gamma}


def batch_norm_backward(grad_out, cache):
    x, mu, var, x_hat, gamma = cache.values()
    n = len(x)
    grad_x_hat = grad_out * gamma
    grad_var = (grad_x_hat * (x - mu)).sum(axis=0) * -0.5 * (var + 1e-5) ** -1.5
    grad_mu = -grad_x_hat.sum(axis=0) / np.sqrt(var + 1e-5) - 2 * grad_var * (x - mu).mean(axis=0)
    grad_x = grad_x_hat / np.sqrt(var + 1e-5) + 2 * grad_var * (x - mu) / n + grad_mu / n
    grad_gamma = (grad_out * x_hat).sum(axis=0)
    grad_beta = grad_out.sum(axis=0)
    return grad_x, grad_gamma, grad_beta


def recurrent_loss(xs, Wx, Wh, b):
    """A loop, whose names hold a new value each round."""
    h = np.zeros(len(b))
    states, loss = [h], 0.0
    for x in xs:
        z = Wx @ x + Wh @ h + b
        h = np.tanh(z)
        loss += np.sum(h**2)
        states.append(h)
    # backward
    dWx, dWh, db, dh = np.zeros_like(Wx), np.zeros_like(Wh), np.zeros_like(b), np.zeros_like(h)
    for t in reversed(range(len(xs))):
        dh += 2 * states[t + 1]
        dz = (1 - states[t + 1] ** 2) * dh
        dWx += np.outer(dz, xs[t])
        dWh += np.outer(dz, states[t])
        db += dz
        dh = Wh.T @ dz
    return loss, {"Wx": dWx, "Wh": dWh, "b": db}


class GatedUnit:
    """Attributes for a cache, and a local derivative that is named like a gradient."""

    def forward(self, x, w, v):
        self.x, self.w, self.v = x, w, v
        self.a = x @ w
        self.z = x @ v
        self.gate = 1 / (1 + np.exp(-self.z))
        return self.a * self.gate

    def backward(self, dout):
        dgate = self.gate * (1 - self.gate)
        dL_da = dout * self.gate
        dL_dz = dout * self.a * dgate
        self.dw = self.x.T @ dL_da
        self.dv = self.x.T @ dL_dz
        dx = dL_da @ self.w.T
        dx += dL_dz @ self.v.T
        return dx, self.dw, self.dv


def affine_forward(x, w, b):
    out = x @ w + b
    return out, (x, w)


def affine_backward(dout, cache):
    x, w = cache
    dx = dout @ w.T
    dw = x.T @ dout
    db = dout.sum(axis=0)
    return dx, dw, db


def tanh_forward(x):
    out = np.tanh(x)
    return out, out


def tanh_backward(dout, out):
    dx = dout * (1 - out**2)
    return dx


def stack_forward(x, w1, b1, w2, b2):
    """Layers made of layers, which use the same names at each call."""
    a, first = affine_forward(x, w1, b1)
    h, middle = tanh_forward(a)
    out, last = affine_forward(h, w2, b2)
    return out, (first, middle, last)


def stack_backward(dout, cache):
    first, middle, last = cache
    dh, dw2, db2 = affine_backward(dout, last)
    da = tanh_backward(dh, middle)
    dx, dw1, db1 = affine_backward(da, first)
    return dx, dw1, db1, dw2, db2
