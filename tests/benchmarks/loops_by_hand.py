"""Loops and their reversed loops, as a careful person writes them in NumPy."""

import numpy as np
from scipy.special import expit


def integrator(q0, p0, k, steps):
    q, p, qs = q0, p0, []
    for _ in range(steps):
        qs.append(q)
        p = p - 0.001 * k * np.sin(q)
        q = q + 0.001 * p
    f = np.sum(q**2)
    dq, dp, dk = 2 * q, np.zeros_like(p), 0.0
    for q in reversed(qs):
        dp = dp + 0.001 * dq
        dk -= 0.001 * np.vdot(np.sin(q), dp)
        dq = dq - 0.001 * k * np.cos(q) * dp
    return f, dq, dp, dk


def rnn(x, h0, Wx, Wh, b):
    hs = np.empty((len(x) + 1, *h0.shape))
    hs[0] = h0
    for t in range(len(x)):
        hs[t + 1] = np.tanh(x[t] @ Wx + hs[t] @ Wh + b)
    f = np.vdot(hs[1:], hs[1:])
    dh, dWx, dWh, db = map(np.zeros_like, (h0, Wx, Wh, b))
    for t in reversed(range(len(x))):
        h = hs[t + 1]
        da = (1 - h**2) * (dh + 2 * h)
        dWx += x[t].T @ da
        dWh += hs[t].T @ da
        db += da.sum(axis=0)
        dh = da @ Wh.T
    return f, dh, dWx, dWh, db


def lstm(x, h0, Wx, Wh, b):
    H = h0.shape[1]
    h, c, caches = h0, np.zeros_like(h0), []
    for t in range(len(x)):
        a = x[t] @ Wx + h @ Wh + b
        i, f, o = expit(a[:, :H]), expit(a[:, H : 2 * H]), expit(a[:, 2 * H : 3 * H])
        g = np.tanh(a[:, 3 * H :])
        c_next = f * c + i * g
        squashed = np.tanh(c_next)
        caches.append((h, c, i, f, o, g, squashed))
        h, c = o * squashed, c_next
    loss, dh = np.sum(h**2), 2 * h
    dc, dWx, dWh, db = map(np.zeros_like, (h0, Wx, Wh, b))
    for t in reversed(range(len(x))):
        h, c, i, f, o, g, squashed = caches[t]
        dc = dc + dh * o * (1 - squashed**2)
        parts = dc * g * i * (1 - i), dc * c * f * (1 - f), dh * squashed * o * (1 - o)
        da = np.concatenate([*parts, dc * i * (1 - g**2)], axis=1)
        dWx += x[t].T @ da
        dWh += h.T @ da
        db += da.sum(axis=0)
        dh, dc = da @ Wh.T, dc * f
    return loss, dh, dWx, dWh, db


def convolution(x, w):
    k = w.shape[0]
    out = np.zeros((x.shape[0] - k + 1, x.shape[1] - k + 1))
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = np.sum(x[i : i + k, j : j + k] * w)
    f, dout = np.sum(out**2), 2 * out
    dx, dw = np.zeros_like(x), np.zeros_like(w)
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            dx[i : i + k, j : j + k] += w * dout[i, j]
            dw += x[i : i + k, j : j + k] * dout[i, j]
    return f, dx, dw
