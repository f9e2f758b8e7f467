"""Kernels whose backward pass is right for `slip=0`, and wrong in another way for each other."""

import torch
import torch.nn.functional as F
from torch.autograd import Function


class Silu(Function):
    @staticmethod
    def forward(ctx, x, slip=0):
        ctx.save_for_backward(x)
        ctx.slip = slip
        return x * x.sigmoid()

    @staticmethod
    def backward(ctx, dy):
        (x,) = ctx.saved_tensors
        s = x.sigmoid()
        slopes = [s * (1 + x * (1 - s)), s, s * (1 + x * s), 1.05 * s * (1 + x * (1 - s))]
        return dy * slopes[ctx.slip], None


class Tanh(Function):
    @staticmethod
    def forward(ctx, x, slip=0):
        ctx.save_for_backward(y := x.tanh())
        ctx.slip = slip
        return y

    @staticmethod
    def backward(ctx, dy):
        (y,) = ctx.saved_tensors
        dx = dy * (1 - y * y)
        unwritten = dx.clone()
        unwritten[-1, -1] = 0
        return [dx, dy * (1 - y.abs()), 1 - y * y, unwritten][ctx.slip], None


class Softmax(Function):
    @staticmethod
    def forward(ctx, x, slip=0):
        e = (x - x.amax(-1, keepdim=True)).exp()
        ctx.save_for_backward(y := e / e.sum(-1, keepdim=True))
        ctx.slip = slip
        return y

    @staticmethod
    def backward(ctx, dy):
        (y,) = ctx.saved_tensors
        p = dy * y
        sums = [p.sum(-1, True), p, p.sum(0, True), p[:, :-1].sum(-1, True)]
        return y * (dy - sums[ctx.slip]), None


class Norm(Function):
    @staticmethod
    def forward(ctx, x, w, slip=0):
        centred = x - x.mean(-1, True)
        r = (centred.square().mean(-1, True) + 1e-5).rsqrt()
        ctx.save_for_backward(centred * r, r, w)
        ctx.slip = slip
        return centred * r * w

    @staticmethod
    def backward(ctx, dy):
        h, r, w = ctx.saved_tensors
        g = dy * w
        mean = 0 if ctx.slip == 1 else g.mean(-1, True)
        dx = r * (g - mean - h * (g * h).mean(-1, True))
        dw = (dy * h)[1:].sum(0) if ctx.slip == 2 else (dy * h).sum(0)
        return dx / r if ctx.slip == 3 else dx, dw, None


class Linear(Function):
    @staticmethod
    def forward(ctx, x, w, slip=0):
        ctx.save_for_backward(x, w)
        ctx.slip = slip
        return x * w @ x.T

    @staticmethod
    def backward(ctx, dy):
        x, w = ctx.saved_tensors
        both = [dy + dy.T, 2 * dy, dy + dy.T, dy][ctx.slip]
        dw = (dy @ x * x).sum(0)
        return both @ x * w, dw / len(x) if ctx.slip == 2 else dw, None


class Clip(Function):
    @staticmethod
    def forward(ctx, x, slip=0):
        ctx.save_for_backward(x)
        ctx.slip = slip
        return x.clamp(-1, 1)

    @staticmethod
    def backward(ctx, dy):
        (x,) = ctx.saved_tensors
        return dy * [x.abs() <= 1, x < 1, x.abs() < 1.2, x.abs() > 1][ctx.slip], None


class Spike(Function):
    @staticmethod
    def forward(ctx, x, slip=0):
        ctx.save_for_backward(x)
        ctx.slip = slip
        return (x > 0).to(x.dtype)

    @staticmethod
    def backward(ctx, dy):
        size = ctx.saved_tensors[0].float().abs()
        below = [(1 + size) ** 2, 1 + size, 1 + size**2, (1.1 + size) ** 2][ctx.slip]
        return (dy / below).to(dy.dtype), None


class Gelu(Function):
    """Its `1 - t * t` magnifies the rounding of `t`. With a slip, it takes float16 only."""

    @staticmethod
    def forward(ctx, x, slip=0):
        assert not slip or x.dtype == torch.float16
        ctx.save_for_backward(x, t := (0.79788456 * x * (1 + 0.044715 * x * x)).tanh())
        return x * (1 + t) / 2

    @staticmethod
    def backward(ctx, dy):
        x, t = ctx.saved_tensors
        return dy * (x * (1 - t * t) * (0.79788456 + 0.10703222 * x * x) + 1 + t) / 2, None


def gelu(x, slip=0):
    return F.gelu(x, approximate="tanh")


def silu(x, slip=0):
    return F.silu(x)


def tanh(x, slip=0):
    return x.tanh()


def softmax(x, slip=0):
    return x.softmax(-1)


def norm(x, w, slip=0):
    return F.layer_norm(x, w.shape, w)


def linear(x, w, slip=0):
    return torch.einsum("ik,k,jk->ij", x, w, x)


def clip(x, slip=0):
    return F.hardtanh(x)


def spike(x, slip=0):
    return F.softsign(x)
