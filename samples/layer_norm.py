"""Layer normalisation with a right backward pass.

gradcli check samples/layer_norm.py:layer_norm_forward --shape x=4x6 --shape gamma=6 --shape beta=6
"""

import numpy as np


def layer_norm_forward(x, gamma, beta, eps=1e-5):
    mu = x.mean(axis=1, keepdims=True)
    centred = x - mu
    var = (centred**2).mean(axis=1, keepdims=True)
    std = np.sqrt(var + eps)
    xhat = centred / std
    out = gamma * xhat + beta
    return out, (centred, std, xhat, gamma)


def layer_norm_backward(dout, cache):
    centred, std, xhat, gamma = cache
    features = xhat.shape[1]
    dbeta = dout.sum(axis=0)
    dgamma = (dout * xhat).sum(axis=0)
    dxhat = dout * gamma
    dcentred = dxhat / std
    dstd = -(dxhat * xhat).sum(axis=1, keepdims=True) / std
    dvar = dstd / (2 * std)
    dcentred += 2 * centred * dvar / features
    dmu = -dcentred.sum(axis=1, keepdims=True)
    dx = dcentred + dmu / features
    return dx, dgamma, dbeta
