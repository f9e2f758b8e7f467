"""Right backward passes that keep their gradients in the less obvious ways."""

import numpy as np


def sigmoid(v):
    return 1 / (1 + np.exp(-v))


def cell_forward(x, prev_h, prev_c, W):
    a = x + prev_h @ W
    gate = sigmoid(a)
    cand = np.tanh(a)
    next_c = gate * prev_c + cand
    next_h = gate * np.tanh(next_c)
    return next_h, next_c, (prev_h, prev_c, W, gate, cand, next_c)


def cell_backward(dnext_h, dnext_c, cache):
    prev_h, prev_c, W, gate, cand, next_c = cache
    squashed = np.tanh(next_c)
    dc = dnext_c + dnext_h * gate * (1 - squashed**2)
    dgate = dnext_h * squashed + dc * prev_c
    dprev_c = dc * gate
    da = dgate * gate * (1 - gate) + dc * (1 - cand**2)
    dprev_h = da @ W.T
    dW = prev_h.T @ da
    return da, dprev_h, dprev_c, dW


def cells_forward(x, h0, W):
    h, c, caches = h0, np.zeros_like(h0), []
    out = np.zeros_like(x)
    for t in range(len(x)):
        h, c, cache = cell_forward(x[t], h, c, W)
        out[t] = h
        caches.append(cache)
    return out, caches


def cells_backward(dout, caches):
    dx = np.zeros_like(dout)
    dh = np.zeros_like(dout[0])
    dc = np.zeros_like(dout[0])
    dW = np.zeros_like(caches[0][2])
    for t in reversed(range(len(dout))):
        total = dout[t] + dh
        dx[t], dh, dc, step = cell_backward(total, dc, caches[t])
        dW += step
    return dx, dh, dW


def states_loss(xs, U, W, V):
    hs, ys, loss = {-1: np.full(3, 0.3)}, {}, 0
    for t in range(len(xs)):
        hs[t] = np.tanh(U @ xs[t] + W @ hs[t - 1])
        ys[t] = V @ hs[t]
        loss += np.sum(ys[t] ** 2) / 2
    # backward
    dU, dW, dV = np.zeros_like(U), np.zeros_like(W), np.zeros_like(V)
    dhnext = np.zeros_like(hs[0])
    for t in reversed(range(len(xs))):
        dy = ys[t] * 1
        dV += np.outer(dy, hs[t])
        dh = V.T @ dy + dhnext
        dhraw = (1 - hs[t] * hs[t]) * dh
        dU += np.outer(dhraw, xs[t])
        dW += np.outer(dhraw, hs[t - 1])
        dhnext = W.T @ dhraw
    return loss, {"U": dU, "W": dW, "V": dV}


class Filled:
    def forward(self, x, W):
        self.W = W
        self.h = np.zeros((len(x) + 1, 2, 3))
        for t in range(len(x)):
            self.h[t + 1] = np.tanh(x[t] + self.h[t] @ W)
        return self.h[1:].copy()

    def backward(self, dout):
        dx = np.zeros_like(dout)
        dW = np.zeros_like(self.W)
        carry = np.zeros_like(dout[0])
        for t in reversed(range(len(dout))):
            signal = dout[t] + carry
            delta = signal * (1 - self.h[t + 1] ** 2)
            dx[t] = delta * 1
            dW += self.h[t].T @ delta
            carry = delta @ self.W.T
        return dx, dW


def windows_forward(x, w):
    out = np.zeros(len(x) - len(w) + 1)
    for i in range(len(out)):
        out[i] = np.sum(x[i : i + len(w)] * w)
    return out, (x, w)


def windows_backward(dout, cache):
    x, w = cache
    dx = np.zeros_like(x)
    dw = np.zeros_like(w)
    for i in range(len(dout)):
        window = dx[i : i + len(w)]
        window += dout[i] * w
        dw += dout[i] * x[i : i + len(w)]
    return dx, dw


def unnamed_loss(X, W1, W2):
    z = X @ W1
    h = np.tanh(z)
    s = h @ W2
    loss = np.sum(np.sin(s))
    # backward
    err = np.cos(s)
    gW2 = h.T @ err
    back = err @ W2.T
    slope = 1 - h**2
    tmp = back * slope
    gW1 = X.T @ tmp
    gX = tmp @ W1.T
    return loss, {"X": gX, "W1": gW1, "W2": gW2}
