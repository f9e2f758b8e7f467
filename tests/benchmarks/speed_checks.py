"""Times `check` beside PyTorch's `gradcheck`: python tests/benchmarks/speed_checks.py [ENTRIES...]

Both get the same right `torch.autograd.Function`, at their default settings. A time is CPU time,
the best of several rounds in which the two take turns.
"""

import math
import sys
import time

import torch

import gradcli

SIZES = (10, 100, 400, 1_000, 10_000, 100_000)
MOST_IN_JACOBIANS = 2e7  # `gradcheck` holds whole Jacobians, so larger ones are left out


class Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        out = torch.tanh(x @ w / len(w))
        ctx.save_for_backward(x, w, out)
        return out

    @staticmethod
    def backward(ctx, dout):
        x, w, out = ctx.saved_tensors
        dz = dout * (1 - out**2) / len(w)
        return dz @ w.T, x.T @ dz


class Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, y):
        ctx.save_for_backward(x, y)
        return torch.log1p((x - y) ** 2).sum()

    @staticmethod
    def backward(ctx, dout):
        x, y = ctx.saved_tensors
        dx = dout * 2 * (x - y) / (1 + (x - y) ** 2)
        return dx, -dx


def seconds(check):
    start = time.process_time()
    assert check()
    return time.process_time() - start


def compare(function, entries):
    side = round(math.sqrt(entries / 2))
    inputs = [torch.randn(side, side, dtype=torch.float64, requires_grad=True) for _ in range(2)]
    checks = [lambda: gradcli.check_layer(function, None, *inputs).status == "pass"]
    if entries * function.apply(*inputs).numel() <= MOST_IN_JACOBIANS:
        checks.append(lambda: torch.autograd.gradcheck(function.apply, inputs))
    rounds = [[seconds(check) for check in checks] for _ in range(5 if entries <= 1000 else 1)]
    ours, *theirs = map(min, zip(*rounds, strict=True))
    beside = "".join(f"   gradcheck {each:7.3f} s {each / ours:7.2f}x" for each in theirs)
    print(f"{function.__name__:6}{2 * side**2:8,} entries {ours:7.3f} s{beside}", flush=True)


def main(sizes):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    for function in (Layer, Loss):
        for entries in sizes:
            compare(function, entries)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or SIZES)
