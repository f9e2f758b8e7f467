"""Each workload's value and gradients in NumPy, tuned by hand. Ties are ignored."""

import numpy as np
from scipy import linalg, special


def _row_dots(a, b):
    return np.einsum("...j,...j->...", a, b)


def _softmax_in_place(z):
    """Turns the rows of z into probabilities, and returns their log-sum-exp."""
    top = z.max(axis=-1, keepdims=True)
    z -= top
    np.exp(z, out=z)
    total = z.sum(axis=-1, keepdims=True)
    z /= total
    return top + np.log(total)


def _sigmoid(z):
    return 1 / (1 + np.exp(-z))


def log_sum_exp(x):
    top = x.max()
    e = x - top
    np.exp(e, out=e)
    total = e.sum()
    e /= total
    return top + np.log(total), e


def k_means(X, C):
    distances = X @ (-2 * C.T)
    distances += _row_dots(C, C)
    nearest = distances.argmin(axis=1)
    gaps = C[nearest] - X
    chosen = np.zeros(distances.shape)
    chosen[np.arange(len(X)), nearest] = 2
    return np.vdot(gaps, gaps), chosen.T @ gaps


def mixture(X, mu, Q, alpha):
    xc = X - mu[:, None]
    z = xc @ Q.swapaxes(1, 2)
    weights = alpha - 0.5 * _row_dots(z, z).T
    value = _softmax_in_place(weights).sum() - 0.5 * np.vdot(Q, Q)
    z *= weights.T[:, :, None]
    dmu = np.einsum("ki,kij->kj", np.einsum("kni->ki", z), Q)
    return value, dmu, -(z.swapaxes(1, 2) @ xc) - Q, weights.sum(axis=0)


def layer_norm(x, gamma, beta, y):
    width = x.shape[1]
    xhat = x - x.mean(axis=1, keepdims=True)
    scale = 1 / np.sqrt(_row_dots(xhat, xhat) / width + 1e-5)[:, None]
    xhat *= scale
    d = gamma * xhat
    d += beta
    d -= y
    value = np.vdot(d, d)
    dgamma, dbeta = 2 * np.einsum("ij,ij->j", d, xhat), 2 * d.sum(axis=0)
    d *= gamma
    xhat *= _row_dots(d, xhat)[:, None] / width
    d -= d.mean(axis=1, keepdims=True)
    d -= xhat
    d *= 2 * scale
    return value, d, dgamma, dbeta


def attention(Q, K, V, Y):
    scale = Q.shape[1] ** -0.5
    P = (Q * scale) @ K.T
    _softmax_in_place(P)
    error = P @ V - Y
    d = 2 * error
    dS = d @ V.T
    dS -= _row_dots(dS, P)[:, None]
    dS *= P
    return np.vdot(error, error), dS @ K * scale, dS.T @ Q * scale, P.T @ d


def gelu_block(x, W1, b1, W2, y):
    z = x @ W1
    z += b1
    cdf = special.ndtr(z)
    h = z * cdf
    error = h @ W2
    error += x
    error -= y
    d = 2 * error
    slope = np.exp(-0.5 * z * z)
    slope *= z
    slope *= (2 * np.pi) ** -0.5
    slope += cdf
    slope *= d @ W2.T
    return np.vdot(error, error), x.T @ slope, slope.sum(axis=0), h.T @ d


def gaussian_process(t, y, length, height, noise):
    squares = (t[:, None] - t) ** 2
    kernel = np.exp(squares * (-0.5 / length**2))
    K = height**2 * kernel
    K.flat[:: len(t) + 1] += noise**2 + 0.1
    factor = linalg.cho_factor(K, check_finite=False)
    inverse = linalg.cho_solve(factor, np.eye(len(t)), check_finite=False)
    weights = inverse @ y
    value = 0.5 * y @ weights + np.log(factor[0].diagonal()).sum()
    inverse -= np.outer(weights, weights)
    dnoise = noise * inverse.trace()
    kernel *= inverse.T
    return (
        value,
        0.5 * height**2 / length**3 * np.vdot(kernel, squares),
        height * kernel.sum(),
        dnoise,
    )


def logistic_regression(X, y, w, b):
    z = X @ w + b
    losses = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
    dz = (_sigmoid(z) - y) / len(y)
    return (losses.sum() - y @ z) / len(y) + 0.01 * (w @ w), dz @ X + 0.02 * w, dz.sum()


def relu_classifier(X, Y, W1, b1, W2, b2):
    h = X @ W1
    h += b1
    np.maximum(h, 0, out=h)
    d = h @ W2
    d += b2
    picked = np.vdot(Y, d)
    totals = Y.sum(axis=1, keepdims=True)
    value = (np.vdot(_softmax_in_place(d), totals) - picked) / len(X)
    d *= totals
    d -= Y
    d /= len(X)
    dh = d @ W2.T
    dh *= h > 0
    return value, X.T @ dh, dh.sum(axis=0), h.T @ d, d.sum(axis=0)


def factorisation(R, M, U, V):
    error = U @ V.T
    error -= R
    error *= M
    value = np.vdot(error, error) + 0.1 * (np.vdot(U, U) + np.vdot(V, V))
    error *= M
    return value, 2 * (error @ V) + 0.2 * U, 2 * (error.T @ U) + 0.2 * V


def rosenbrock(x):
    head = x[:-1]
    bend, gap = x[1:] - head * head, 1 - head
    value = 100 * (bend @ bend) + gap @ gap
    dx = np.zeros(x.shape)
    bend *= 200
    dx[1:] = bend
    bend *= head
    bend += gap
    bend *= 2
    dx[:-1] -= bend
    return value, dx


def tanh_gelu(x, W):
    z = x @ W
    square = z * z
    t = np.tanh(z * (0.7978845608 + 0.7978845608 * 0.044715 * square))
    half = 0.5 + 0.5 * t
    h = z * half
    square *= 1.5 * 0.7978845608 * 0.044715
    square += 0.5 * 0.7978845608
    square *= z
    square *= 1 - t * t
    square += half
    square *= h
    return np.vdot(h, h) / h.size, x.T @ square * (2 / h.size)


def lstm_step(x, h, c, Wx, Wh, b):
    H = h.shape[1]
    a = x @ Wx
    a += h @ Wh
    a += b
    gates = _sigmoid(a[:, : 3 * H])
    i, f, o = gates[:, :H], gates[:, H : 2 * H], gates[:, 2 * H :]
    g = np.tanh(a[:, 3 * H :])
    t = np.tanh(f * c + i * g)
    out = o * t
    dout = 2 * out
    dc = dout * o * (1 - t * t)
    da = np.hstack([dc * g, dc * c, dout * t, dc * i * (1 - g * g)])
    da[:, : 3 * H] *= gates * (1 - gates)
    return np.vdot(out, out), x.T @ da, h.T @ da, da.sum(axis=0)


def springs(P, L):
    gaps = P.T[:, :, None] - P.T[:, None, :]
    lengths = np.sqrt(np.einsum("kij,kij->ij", gaps, gaps) + 0.01)
    stretch = lengths - L
    value = np.vdot(stretch, stretch)
    stretch /= lengths
    pull = stretch + stretch.T
    return value, 2 * (pull.sum(axis=1, keepdims=True) * P - pull @ P)


def hinge(X, Y, W):
    margins = X @ W
    margins *= Y
    np.subtract(1, margins, out=margins)
    active = margins > 0
    value = np.maximum(margins, 0, out=margins).sum() / len(X) + 0.1 * np.vdot(W, W)
    return value, X.T @ (Y * active) / -len(X) + 0.2 * W


def batch_norm(x, W, gamma, beta):
    xhat = x @ W
    xhat -= xhat.mean(axis=0)
    scale = 1 / np.sqrt(np.einsum("ij,ij->j", xhat, xhat) / len(x) + 1e-5)
    xhat *= scale
    out = gamma * xhat
    out += beta
    np.maximum(out, 0, out=out)
    value = np.vdot(out, out)
    dgamma, dbeta = 2 * np.einsum("ij,ij->j", out, xhat), 2 * out.sum(axis=0)
    xhat *= dgamma / (2 * len(x))
    out -= xhat
    out -= dbeta / (2 * len(x))
    return value, x.T @ out * (2 * gamma * scale), dgamma, dbeta


def contrastive(A, B):
    lengths = [np.sqrt(_row_dots(each, each))[:, None] for each in (A, B)]
    a, b = A / lengths[0], B / lengths[1]
    P = (10 * a) @ b.T
    matched = P.trace()
    value = (_softmax_in_place(P).sum() - matched) / len(A)
    P.flat[:: len(A) + 1] -= 1
    da, db = P @ b, P.T @ a
    da -= a * _row_dots(a, da)[:, None]
    db -= b * _row_dots(b, db)[:, None]
    return value, da * (10 / len(A) / lengths[0]), db * (10 / len(A) / lengths[1])


def autoencoder(x, noise, We, Wv, Wd):
    mu, logvar = x @ We, x @ Wv
    sd = np.exp(0.5 * logvar)
    spread = sd * noise
    code = mu + spread
    z = code @ Wd
    e = np.exp(-np.abs(z))
    value = np.maximum(z, 0).sum() + np.log1p(e).sum() - np.vdot(x, z)
    value += 0.5 * (np.vdot(mu, mu) + np.vdot(sd, sd) - logvar.sum() - mu.size)
    dz = _sigmoid(z)
    dz -= x
    dcode = dz @ Wd.T
    dlogvar = 0.5 * (dcode * spread + sd * sd - 1)
    return value, x.T @ (dcode + mu), x.T @ dlogvar, code.T @ dz


def max_pooling(x, W, v, y):
    z = x @ W
    where = z.argmax(axis=1)[:, None]
    pooled = np.tanh(np.take_along_axis(z, where, 1)[:, 0])
    error = pooled @ v - y
    d = 2 / len(y) * error
    dz = np.zeros(z.shape)
    np.put_along_axis(dz, where, (d[:, None] * v * (1 - pooled**2))[:, None], 1)
    dW = x.reshape(-1, x.shape[2]).T @ dz.reshape(-1, z.shape[2])
    return error @ error / len(y), dW, d @ pooled


def multivariate_normal(X, mu, A):
    S = A @ A.T
    S.flat[:: len(S) + 1] += 1
    factor = linalg.cho_factor(S, check_finite=False)
    inverse = linalg.cho_solve(factor, np.eye(len(S)), check_finite=False)
    centred = X - mu
    solved = centred @ inverse
    value = 0.5 * np.vdot(centred, solved) + len(X) * np.log(factor[0].diagonal()).sum()
    return value, -solved.sum(axis=0), (len(X) * inverse - solved.T @ solved) @ A


def two_layers(x, w1, w2, y):
    h = _sigmoid(x @ w1)
    error = h @ w2 - y
    d = 2 * error
    return np.vdot(error, error), x.T @ (d @ w2.T * h * (1 - h)), h.T @ d
