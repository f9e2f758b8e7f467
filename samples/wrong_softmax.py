"""A softmax layer with a slip in its backward pass, for gradcli to find.

gradcli check samples/wrong_softmax.py:softmax_forward --shape x=4x3 --shape w=3x5
"""

import numpy as np


def softmax_forward(x, w):
    scores = x @ w
    weights = np.exp(scores)
    total = weights.sum(axis=1, keepdims=True)
    probs = weights / total
    return probs, (x, w, weights, total, probs)


def softmax_backward(dprobs, cache):
    x, w, weights, total, probs = cache
    dweights = dprobs / total
    dtotal = (dprobs * probs).sum(axis=1, keepdims=True) / total
    dweights += dtotal
    dscores = dweights * weights
    dx = dscores @ w.T
    dw = x.T @ dscores
    return dx, dw
