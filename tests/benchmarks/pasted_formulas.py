"""Formulas as homework and papers print them, each with its meaning in NumPy and its inputs."""

import numpy as np
from scipy.special import gammaln
from scipy.stats import norm


def _sigmoid(z):
    return 1 / (1 + np.exp(-z))


FORMULAS = {
    "polynomial": (
        "f(x, y) = 3x^2 y - 2xy^3 + 5y",
        lambda x, y: 3 * x**2 * y - 2 * x * y**3 + 5 * y,
        {"x": 1.3, "y": -0.7},
    ),
    "damped wave": (
        "e^(-2t) cos 3t + sin^2(t)",
        lambda t: np.exp(-2 * t) * np.cos(3 * t) + np.sin(t) ** 2,
        {"t": 0.4},
    ),
    "distance": (
        "ln √(x² + y²) − |x − y|",
        lambda x, y: np.log(np.hypot(x, y)) - abs(x - y),
        {"x": 1.5, "y": 0.6},
    ),
    "Rosenbrock": (
        "100(x_2 - x_1^2)^2 + (1 - x_1)^2",
        lambda x_1, x_2: 100 * (x_2 - x_1**2) ** 2 + (1 - x_1) ** 2,
        {"x_1": -1.2, "x_2": 1.1},
    ),
    "quadratic form": (
        "½ xᵀAx − bᵀx + c",
        lambda x, A, b, c: x @ A @ x / 2 - b @ x + c,
        {"x": (3,), "A": (3, 3), "b": (3,), "c": ()},
    ),
    "lasso": (
        "1/2 ||Ax - b||_2^2 + λ||x||_1",
        lambda A, x, b, λ: np.sum((A @ x - b) ** 2) / 2 + λ * abs(x).sum(),
        {"A": (4, 3), "x": (3,), "b": (4,), "λ": 0.3},
    ),
    "Rayleigh quotient": (
        "(x^T A x) / (x^T x)",
        lambda x, A: x @ A @ x / (x @ x),
        {"x": (3,), "A": (3, 3)},
    ),
    "normal density": (
        r"\frac{1}{\sigma\sqrt{2\pi}} e^{-\frac{(x-\mu)^2}{2\sigma^2}}",
        lambda x, mu, sigma: norm.pdf(x, mu, sigma),
        {"x": 0.3, "mu": -0.4, "sigma": 1.7},
    ),
    "logistic loss": (
        r"$L = -y \log \sigma(w^\top x + b) - (1-y) \log\left(1 - \sigma(w^\top x + b)\right)$",
        lambda w, x, b, y: (
            -y * np.log(_sigmoid(w @ x + b)) - (1 - y) * np.log(_sigmoid(-w @ x - b))
        ),
        {"w": (3,), "x": (3,), "b": (), "y": 0.8},
    ),
    "matrix factorization": (
        r"\frac{1}{2}\|X - UV^T\|_F^2 + \frac{\alpha}{2}\left(\|U\|_F^2 + \|V\|_F^2\right)",
        lambda X, U, V, alpha: (
            np.sum((X - U @ V.T) ** 2) / 2 + alpha / 2 * (np.sum(U**2) + np.sum(V**2))
        ),
        {"X": (4, 3), "U": (4, 2), "V": (3, 2), "alpha": 0.2},
    ),
    "multivariate normal": (
        r"-\frac{1}{2} \mathbf{y}^\top K^{-1} \mathbf{y} - \frac{1}{2} \log \det K",
        lambda y, K: -y @ np.linalg.solve(K, y) / 2 - np.log(np.linalg.det(K)) / 2,
        {"y": (2,), "K": np.array([[2.0, 0.3], [0.3, 1.5]])},
    ),
    "attention": (
        r"\mathrm{softmax}\left(\frac{QK^T}{\sqrt{d_k}}\right)V",
        lambda Q, K, V, d_k: (
            (weights := np.exp(Q @ K.T / np.sqrt(d_k))) / weights.sum(1, keepdims=True) @ V
        ),
        {"Q": (2, 4), "K": (3, 4), "V": (3, 2), "d_k": 4.0},
    ),
    "mean squared error": (
        r"J = \frac{1}{n} \sum_{i=1}^{n} (y_i - a x_i - b)^2",
        lambda y, x, a, b, n: np.sum((y - a * x - b) ** 2) / n,
        {"y": (5,), "x": (5,), "a": (), "b": (), "n": 5},
    ),
    "gamma density": (
        r"\alpha \log \beta - \log \Gamma(\alpha) + (\alpha - 1) \log x - \beta x",
        lambda alpha, beta, x: (
            alpha * np.log(beta) - gammaln(alpha) + (alpha - 1) * np.log(x) - beta * x
        ),
        {"alpha": 2.5, "beta": 1.4, "x": 0.8},
    ),
    "Lennard-Jones": (
        r"V(r) = 4\epsilon \left[ \left(\frac{\sigma}{r}\right)^{12}"
        r" - \left(\frac{\sigma}{r}\right)^{6} \right]",
        lambda r, epsilon, sigma: 4 * epsilon * ((sigma / r) ** 12 - (sigma / r) ** 6),
        {"r": 1.2, "epsilon": 0.7, "sigma": 1.05},
    ),
}
