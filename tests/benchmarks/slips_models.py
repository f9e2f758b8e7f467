"""Right backward passes in the manners of courses and small libraries. Diagnosis is tuned to these.

PASSES gives each target's options, and the functions that hold its backward lines.
"""

import numpy as np

PASSES = {
    "rnn_forward": ("--shape x=2x4x3,h0=2x5,Wx=3x5,Wh=5x5,b=5", "rnn_step_backward"),
    "char_loss": ("--shape xs=4x3x1,ys=4x2x1,hprev=5x1 --wrt Wxh,Whh,Why,bh",),
    "TwoLayerNet": ("--shape X=5x4,y=5x3", "TwoLayerNet"),
    "Recurrent": ("--shape X=2x4x3",),
    "forward_propagation": (
        "--loss compute_cost --shape X=3x5,Y=1x5,parameters.W1=4x3,parameters.b1=4x1,"
        "parameters.W2=1x4,parameters.b2=1x1",
    ),
    "conv_forward": ("--shape x=2x6,w=3x2,b=3",),
    "BatchNorm": ("--shape x=6x3",),
    "attention_forward": ("--shape Q=3x4,K=5x4,V=5x2",),
    "cosine_loss": ("--shape u=4,v=4",),
    "Highway": ("--shape x=3x4",),
}


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def rnn_step_forward(x, prev_h, Wx, Wh, b):
    next_h = np.tanh(x.dot(Wx) + prev_h.dot(Wh) + b)
    return next_h, (x, prev_h, Wx, Wh, next_h)


def rnn_step_backward(dnext_h, cache):
    x, prev_h, Wx, Wh, next_h = cache
    dtanh = (1 - next_h**2) * dnext_h
    dx = dtanh.dot(Wx.T)
    dprev_h = dtanh.dot(Wh.T)
    dWx = x.T.dot(dtanh)
    dWh = prev_h.T.dot(dtanh)
    db = np.sum(dtanh, axis=0)
    return dx, dprev_h, dWx, dWh, db


def rnn_forward(x, h0, Wx, Wh, b):
    N, T, _ = x.shape
    h, cache, state = np.zeros((N, T, len(b))), [], h0
    for t in range(T):
        state, step = rnn_step_forward(x[:, t, :], state, Wx, Wh, b)
        h[:, t, :] = state
        cache.append(step)
    return h, cache


def rnn_backward(dh, cache):
    N, T, H = dh.shape
    D = len(cache[0][2])
    dx = np.zeros((N, T, D))
    dWx, dWh, db, dprev = np.zeros((D, H)), np.zeros((H, H)), np.zeros(H), np.zeros((N, H))
    for t in reversed(range(T)):
        total = dh[:, t, :] + dprev
        dx[:, t, :], dprev, dWx_t, dWh_t, db_t = rnn_step_backward(total, cache[t])
        dWx += dWx_t
        dWh += dWh_t
        db += db_t
    return dx, dprev, dWx, dWh, db


random = np.random.default_rng(0)
Wxh, Whh = random.normal(size=(5, 3)) / 2, random.normal(size=(5, 5)) / 2
Why, bh = random.normal(size=(2, 5)), random.normal(size=(5, 1))


def char_loss(xs, ys, hprev):
    hs, errors, loss = {-1: np.copy(hprev)}, {}, 0
    for t in range(len(xs)):
        hs[t] = np.tanh(np.dot(Wxh, xs[t]) + np.dot(Whh, hs[t - 1]) + bh)
        errors[t] = np.dot(Why, hs[t]) - ys[t]
        loss += 0.5 * np.sum(errors[t] ** 2)
    # backward
    dWxh, dWhh, dWhy = np.zeros_like(Wxh), np.zeros_like(Whh), np.zeros_like(Why)
    dbh, dhnext = np.zeros_like(bh), np.zeros_like(hs[0])
    for t in reversed(range(len(xs))):
        dy = np.copy(errors[t])
        dWhy += np.dot(dy, hs[t].T)
        dh = np.dot(Why.T, dy) + dhnext
        dhraw = (1 - hs[t] * hs[t]) * dh
        dbh += dhraw
        dWxh += np.dot(dhraw, xs[t].T)
        dWhh += np.dot(dhraw, hs[t - 1].T)
        dhnext = np.dot(Whh.T, dhraw)
    return loss, dWxh, dWhh, dWhy, dbh


class TwoLayerNet:
    def __init__(self, reg=0.05):
        draw = np.random.default_rng(1).normal
        sizes = {"W1": (4, 6), "b1": 6, "W2": (6, 3), "b2": 3}
        self.params = {name: draw(size=size) for name, size in sizes.items()}
        self.reg = reg

    def loss(self, X, y):
        W1, b1, W2, b2 = self.params.values()
        N = len(X)
        hidden = np.maximum(0, X.dot(W1) + b1)
        scores = hidden.dot(W2) + b2
        loss = np.sum((scores - y) ** 2) / N + self.reg * (np.sum(W1 * W1) + np.sum(W2 * W2))
        grads = {}
        # backward
        dscores = 2 * (scores - y) / N
        grads["W2"] = hidden.T.dot(dscores) + 2 * self.reg * W2
        grads["b2"] = np.sum(dscores, axis=0)
        dhidden = dscores.dot(W2.T)
        dhidden = dhidden * (hidden > 0)
        grads["W1"] = X.T.dot(dhidden) + 2 * self.reg * W1
        grads["b1"] = np.sum(dhidden, axis=0)
        return loss, grads


class Recurrent:
    def __init__(self):
        draw = np.random.default_rng(2).normal
        self.U, self.W = draw(size=(4, 3)) / 2, draw(size=(4, 4)) / 2

    def forward(self, X):
        self.X = X
        self.states = np.zeros((len(X), X.shape[1] + 1, 4))
        for t in range(X.shape[1]):
            self.states[:, t] = np.tanh(X[:, t] @ self.U.T + self.states[:, t - 1] @ self.W.T)
        return self.states[:, :-1]

    def backward(self, accum_grad):
        self.dU = np.zeros_like(self.U)
        self.dW = np.zeros_like(self.W)
        grad_next = np.zeros_like(self.X)
        carry = np.zeros_like(self.states[:, 0])
        for t in reversed(range(self.X.shape[1])):
            grad_state = accum_grad[:, t] + carry
            delta = grad_state * (1 - self.states[:, t] ** 2)
            self.dU += delta.T @ self.X[:, t]
            self.dW += delta.T @ self.states[:, t - 1]
            grad_next[:, t] = delta @ self.U
            carry = delta @ self.W
        return grad_next


def forward_propagation(X, parameters):
    Z1 = np.dot(parameters["W1"], X) + parameters["b1"]
    A1 = np.tanh(Z1)
    Z2 = np.dot(parameters["W2"], A1) + parameters["b2"]
    A2 = sigmoid(Z2)
    return A2, {"Z1": Z1, "A1": A1, "Z2": Z2, "A2": A2}


def compute_cost(A2, Y):
    return np.sum((A2 - Y) ** 2) / (2 * Y.shape[1])


def backward_propagation(parameters, cache, X, Y):
    m = X.shape[1]
    A1, A2 = cache["A1"], cache["A2"]
    dZ2 = (A2 - Y) * A2 * (1 - A2)
    dW2 = np.dot(dZ2, A1.T) / m
    db2 = np.sum(dZ2, axis=1, keepdims=True) / m
    dZ1 = np.dot(parameters["W2"].T, dZ2) * (1 - np.power(A1, 2))
    dW1 = np.dot(dZ1, X.T) / m
    db1 = np.sum(dZ1, axis=1, keepdims=True) / m
    return {"dW1": dW1, "db1": db1, "dW2": dW2, "db2": db2}


def conv_forward(x, w, b):
    F, K = w.shape
    out = np.zeros((len(x), F, x.shape[1] - K + 1))
    for f in range(F):
        for i in range(out.shape[2]):
            out[:, f, i] = np.sum(x[:, i : i + K] * w[f], axis=1) + b[f]
    return out, (x, w, b)


def conv_backward(dout, cache):
    x, w, _ = cache
    F, K = w.shape
    dx, dw = np.zeros_like(x), np.zeros_like(w)
    db = np.sum(dout, axis=(0, 2))
    for f in range(F):
        for i in range(dout.shape[2]):
            upstream = dout[:, f, i, None]
            window = dx[:, i : i + K]
            window += upstream * w[f]
            dw[f] += np.sum(x[:, i : i + K] * upstream, axis=0)
    return dx, dw, db


class BatchNorm:
    def __init__(self):
        self.gamma, self.beta = np.array([0.5, 1.5, -1.0]), np.array([0.1, 0.2, 0.3])

    def forward(self, x):
        xc = x - x.mean(axis=0)
        var = np.mean(xc**2, axis=0)
        std = np.sqrt(var + 1e-5)
        xn = xc / std
        self.xc, self.xn, self.std, self.n = xc, xn, std, len(x)
        return self.gamma * xn + self.beta

    def backward(self, dout):
        self.dbeta = dout.sum(axis=0)
        self.dgamma = np.sum(self.xn * dout, axis=0)
        dxn = self.gamma * dout
        dxc = dxn / self.std
        dstd = -np.sum(dxn * self.xc / (self.std * self.std), axis=0)
        dvar = 0.5 * dstd / self.std
        dxc += (2.0 / self.n) * self.xc * dvar
        dmu = np.sum(dxc, axis=0)
        dx = dxc - dmu / self.n
        return dx


def attention_forward(Q, K, V):
    scale = 1 / np.sqrt(Q.shape[1])
    S = Q @ K.T * scale
    E = np.exp(S - S.max(axis=1, keepdims=True))
    P = E / E.sum(axis=1, keepdims=True)
    return P @ V, (Q, K, V, P, scale)


def attention_backward(grad, cache):
    Q, K, V, P, scale = cache
    gV = P.T @ grad
    tmp = grad @ V.T
    rows = np.sum(tmp * P, axis=1, keepdims=True)
    tmp2 = P * (tmp - rows)
    gQ = tmp2 @ K * scale
    gK = tmp2.T @ Q * scale
    return gQ, gK, gV


def cosine_loss(u, v):
    nu, nv = np.linalg.norm(u), np.linalg.norm(v)
    cos = u @ v / (nu * nv)
    loss = (1 - cos) ** 2
    # backward
    outer = -2 * (1 - cos)
    left = v / (nu * nv) - cos * u / nu**2
    right = u / (nu * nv) - cos * v / nv**2
    du = outer * left
    dv = outer * right
    return loss, du, dv


class Highway:
    def __init__(self):
        draw = np.random.default_rng(3).normal
        self.params = {"Wh": draw(size=(4, 4)), "Wt": draw(size=(4, 4))}
        self.grads, self.saved = {}, {}

    def forward(self, x):
        H = np.tanh(x @ self.params["Wh"])
        T = sigmoid(x @ self.params["Wt"])
        self.saved = {"x": x, "H": H, "T": T}
        return H * T + x * (1 - T)

    def backward(self, dy):
        x, H, T = self.saved["x"], self.saved["H"], self.saved["T"]
        a = dy * T * (1 - H**2)
        b = dy * (H - x) * T * (1 - T)
        self.grads["Wh"] = x.T @ a
        self.grads["Wt"] = x.T @ b
        dx = dy * (1 - T)
        dx += a @ self.params["Wh"].T
        dx += b @ self.params["Wt"].T
        return dx
