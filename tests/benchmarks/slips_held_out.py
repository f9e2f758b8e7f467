"""Right backward passes that diagnosis is not tuned to. Measure with them; do not work from them.

PASSES gives each target's options, and the functions that hold its backward lines.
"""

import numpy as np

PASSES = {
    "lstm_forward": ("--shape x=3x2x3,h0=2x2,Wx=3x8,Wh=2x8", "lstm_step_backward"),
    "GRU": ("--shape xs=4x2x3",),
    "DeepNet": ("--shape X=5x3,y=5x2", "DeepNet"),
    "sequence_cost": ("--shape x=3x2x4,a0=5x2,Waa=5x5,Wax=5x3,Wy=1x5",),
    "Autoencoder": ("--shape X=6x4", "Autoencoder"),
    "layernorm_forward": ("--shape x=4x5,gain=5,bias=5",),
    "pool_forward": ("--shape x=2x4x6,weight=2x2",),
    "RBF": ("--shape x=5x3",),
    "skipgram_loss": ("--shape center=4,outside=4,negatives=3x4",),
    "swiglu_forward": ("--shape x=3x4,W=4x5,V=4x5,U=5x2",),
}


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def lstm_step_forward(x, prev_h, prev_c, Wx, Wh):
    ai, af, ao, ag = np.split(x @ Wx + prev_h @ Wh, 4, axis=1)
    i, f, o, g = sigmoid(ai), sigmoid(af), sigmoid(ao), np.tanh(ag)
    next_c = f * prev_c + i * g
    next_h = o * np.tanh(next_c)
    return next_h, next_c, (x, prev_h, prev_c, Wx, Wh, i, f, o, g, next_c)


def lstm_step_backward(dnext_h, dnext_c, cache):
    x, prev_h, prev_c, Wx, Wh, i, f, o, g, next_c = cache
    dc = dnext_c + dnext_h * o * (1 - np.tanh(next_c) ** 2)
    dprev_c = dc * f
    dai = dc * g * i * (1 - i)
    daf = dc * prev_c * f * (1 - f)
    dao = dnext_h * np.tanh(next_c) * o * (1 - o)
    dag = dc * i * (1 - g**2)
    da = np.hstack((dai, daf, dao, dag))
    dx = da @ Wx.T
    dprev_h = da @ Wh.T
    dWx = x.T @ da
    dWh = prev_h.T @ da
    return dx, dprev_h, dprev_c, dWx, dWh


def lstm_forward(x, h0, Wx, Wh):
    h, c, outputs, cache = h0, np.zeros_like(h0), [], {}
    for t in range(len(x)):
        h, c, cache[t] = lstm_step_forward(x[t], h, c, Wx, Wh)
        outputs.append(h)
    return np.array(outputs), cache


def lstm_backward(dout, cache):
    dh, dc = np.zeros_like(dout[0]), np.zeros_like(dout[0])
    dxs, dWx, dWh = [], 0, 0
    for t in range(len(dout) - 1, -1, -1):
        dh = dh + dout[t]
        dx, dh, dc, step_dWx, step_dWh = lstm_step_backward(dh, dc, cache[t])
        dWx += step_dWx
        dWh += step_dWh
        dxs.append(dx)
    return np.array(dxs[::-1]), dh, dWx, dWh


class GRU:
    def __init__(self):
        draw = np.random.default_rng(4).normal
        self.Wz, self.Wc = draw(size=(3, 4)), draw(size=(3, 4))
        self.Uz, self.Uc = draw(size=(4, 4)) / 2, draw(size=(4, 4)) / 2

    def forward(self, xs):
        self.xs, self.h, self.z, self.c = xs, {-1: np.zeros((xs.shape[1], 4))}, {}, {}
        for t, x in enumerate(xs):
            self.z[t] = sigmoid(x @ self.Wz + self.h[t - 1] @ self.Uz)
            self.c[t] = np.tanh(x @ self.Wc + self.h[t - 1] @ self.Uc)
            self.h[t] = (1 - self.z[t]) * self.h[t - 1] + self.z[t] * self.c[t]
        return self.h[len(xs) - 1]

    def backward(self, dh):
        self.dWz, self.dWc = np.zeros_like(self.Wz), np.zeros_like(self.Wc)
        self.dUz, self.dUc = np.zeros_like(self.Uz), np.zeros_like(self.Uc)
        dxs = np.zeros_like(self.xs)
        for t in reversed(range(len(dxs))):
            z, c, before = self.z[t], self.c[t], self.h[t - 1]
            gate = dh * (c - before) * z * (1 - z)
            candidate = dh * z * (1 - c**2)
            self.dWz += self.xs[t].T @ gate
            self.dWc += self.xs[t].T @ candidate
            self.dUz += before.T @ gate
            self.dUc += before.T @ candidate
            dxs[t] = gate @ self.Wz.T + candidate @ self.Wc.T
            dh = dh * (1 - z) + gate @ self.Uz.T + candidate @ self.Uc.T
        return dxs


class DeepNet:
    def __init__(self):
        draw, sizes = np.random.default_rng(5).normal, [3, 4, 4, 2]
        self.params = {}
        for i in range(1, 4):
            self.params[f"W{i}"] = draw(size=sizes[i - 1 : i + 1])
            self.params[f"b{i}"] = draw(size=sizes[i])

    def loss(self, X, y):
        activations, grads = [X], {}
        for i in range(1, 4):
            z = activations[-1] @ self.params[f"W{i}"] + self.params[f"b{i}"]
            activations.append(sigmoid(z))
        loss = 0.5 * np.sum((activations[-1] - y) ** 2) / len(X)
        # backward
        upstream = (activations[-1] - y) / len(X)
        for i in (3, 2, 1):
            delta = upstream * activations[i] * (1 - activations[i])
            grads[f"W{i}"] = activations[i - 1].T @ delta
            grads[f"b{i}"] = delta.sum(axis=0)
            upstream = delta @ self.params[f"W{i}"].T
        return loss, grads


def sequence_cost(x, a0, Waa, Wax, Wy):
    a, predictions = [a0], []
    for t in range(x.shape[2]):
        a.append(np.tanh(np.dot(Waa, a[t]) + np.dot(Wax, x[:, :, t])))
        predictions.append(np.dot(Wy, a[t + 1]))
    cost = sum(np.sum(p**2) for p in predictions)
    # backward
    dx, da_prev = np.zeros_like(x), np.zeros_like(a0)
    dWaa, dWax, dWy = np.zeros_like(Waa), np.zeros_like(Wax), np.zeros_like(Wy)
    for t in reversed(range(x.shape[2])):
        dp = 2 * predictions[t]
        dWy += np.dot(dp, a[t + 1].T)
        da = np.dot(Wy.T, dp) + da_prev
        dtanh = (1 - a[t + 1] ** 2) * da
        dx[:, :, t] = np.dot(Wax.T, dtanh)
        dWax += np.dot(dtanh, x[:, :, t].T)
        dWaa += np.dot(dtanh, a[t].T)
        da_prev = np.dot(Waa.T, dtanh)
    return cost, dx, da_prev, dWaa, dWax, dWy


class Autoencoder:
    def __init__(self, decay=0.1):
        draw = np.random.default_rng(6).normal
        self.params = {"W": draw(size=(4, 3)), "b": draw(size=3), "c": draw(size=4)}
        self.decay = decay

    def loss(self, X):
        W, b, c = self.params["W"], self.params["b"], self.params["c"]
        code = sigmoid(X @ W + b)
        rebuilt = code @ W.T + c
        error = rebuilt - X
        loss = np.mean(error**2) + 0.5 * self.decay * np.sum(W**2)
        # backward
        delta3 = 2 * error / error.size
        delta2 = (delta3 @ W) * code * (1 - code)
        grad_W = delta3.T @ code
        grad_W += X.T @ delta2
        grad_W += self.decay * W
        grad_b = np.sum(delta2, axis=0)
        grad_c = np.sum(delta3, axis=0)
        return loss, {"W": grad_W, "b": grad_b, "c": grad_c}


def layernorm_forward(x, gain, bias):
    centred = x - x.mean(axis=1, keepdims=True)
    rstd = ((centred**2).mean(axis=1, keepdims=True) + 1e-5) ** -0.5
    norm = centred * rstd
    return norm * gain + bias, (norm, rstd, gain)


def layernorm_backward(dout, cache):
    norm, rstd, gain = cache
    dbias = dout.sum(axis=0)
    dgain = (dout * norm).sum(axis=0)
    dnorm = dout * gain
    term1 = dnorm.mean(axis=1, keepdims=True)
    term2 = norm * (dnorm * norm).mean(axis=1, keepdims=True)
    dx = dnorm - term1 - term2
    dx *= rstd
    return dx, dgain, dbias


def pool_forward(x, weight):
    out = np.zeros((len(x), x.shape[1] // 2, x.shape[2] // 2))
    for n, i, j in np.ndindex(out.shape):
        patch = x[n, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2]
        out[n, i, j] = np.sum(weight * patch**2)
    return out, (x, weight)


def pool_backward(dout, cache):
    x, weight = cache
    dx, dweight = np.zeros(x.shape), np.zeros(weight.shape)
    for n, i, j in np.ndindex(dout.shape):
        rows, columns = slice(2 * i, 2 * i + 2), slice(2 * j, 2 * j + 2)
        patch = x[n, rows, columns]
        dx[n, rows, columns] += 2 * dout[n, i, j] * weight * patch
        dweight += dout[n, i, j] * patch**2
    return dx, dweight


class RBF:
    def __init__(self):
        draw = np.random.default_rng(7).normal
        self.centers, self.widths = draw(size=(4, 3)), 0.2 + draw(size=4) ** 2 / 4

    def forward(self, x):
        self.diff = x[:, None, :] - self.centers
        self.dist = np.sum(self.diff**2, axis=2)
        self.out = np.exp(-self.widths * self.dist)
        return self.out

    def backward(self, grad_output):
        inner = grad_output * self.out
        self.grad_widths = -np.sum(inner * self.dist, axis=0)
        grad_dist = -inner * self.widths
        grad_diff = 2 * self.diff * grad_dist[:, :, None]
        self.grad_centers = -np.sum(grad_diff, axis=0)
        grad_input = np.sum(grad_diff, axis=1)
        return grad_input


def skipgram_loss(center, outside, negatives):
    positive = sigmoid(outside @ center)
    negative = sigmoid(-negatives @ center)
    loss = -np.log(positive) - np.sum(np.log(negative))
    # backward
    pull = positive - 1
    push = 1 - negative
    grad_center = pull * outside
    grad_center += push @ negatives
    grad_outside = pull * center
    grad_negatives = np.outer(push, center)
    return loss, grad_center, grad_outside, grad_negatives


def swiglu_forward(x, W, V, U):
    a, b = x @ W, x @ V
    s = sigmoid(a)
    mixed = a * s * b
    return mixed @ U, {"x": x, "W": W, "V": V, "U": U, "a": a, "b": b, "s": s, "mixed": mixed}


def swiglu_backward(g, cache):
    x, a, b, s = cache["x"], cache["a"], cache["b"], cache["s"]
    gU = cache["mixed"].T @ g
    g1 = g @ cache["U"].T
    slope = s + a * s * (1 - s)
    g2 = g1 * b * slope
    g3 = g1 * a * s
    gW = x.T @ g2
    gV = x.T @ g3
    gx = g2 @ cache["W"].T + g3 @ cache["V"].T
    return gx, gW, gV, gU
