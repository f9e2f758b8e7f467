"""Emitted loops beside loops by hand: python tests/benchmarks/loops.py [NAME ...]

The code is written at a few rounds and run at many. Each figure is gradcli's over the other's, so
below 1 gradcli is better. Then comes the time that it takes to check a long integrator.
"""

import argparse
import time
import tracemalloc

from workloads import assert_agreement, best_times, bound  # first, since it sets the threads

# isort: split
import loops_by_hand
import numpy as np

import gradcli
from gradcli.emit.run import load_module

INTEGRATOR = """
q, p = q0, p0
for _ in range(steps):
    p = p - 0.001 * k * np.sin(q)
    q = q + 0.001 * p
f = np.sum(q**2)
wrt(q0, p0, k)
"""
RNN = """
h, hs = h0, []
for t in range(len(x)):
    h = np.tanh(x[t] @ Wx + h @ Wh + b)
    hs.append(h)
f = np.sum(np.stack(hs)**2)
wrt(h0, Wx, Wh, b)
"""
LSTM = """
H = h0.shape[1]
h, c = h0, np.zeros_like(h0)
for t in range(len(x)):
    a = x[t] @ Wx + h @ Wh + b
    i, f, o = sigmoid(a[:, :H]), sigmoid(a[:, H:2*H]), sigmoid(a[:, 2*H:3*H])
    g = np.tanh(a[:, 3*H:])
    c = f * c + i * g
    h = o * np.tanh(c)
loss = np.sum(h**2)
wrt(h0, Wx, Wh, b)
"""
CONVOLUTION = """
k = w.shape[0]
out = np.zeros((x.shape[0] - k + 1, x.shape[1] - k + 1))
for i in range(out.shape[0]):
    for j in range(out.shape[1]):
        out[i, j] = np.sum(x[i:i+k, j:j+k] * w)
f = np.sum(out**2)
wrt(x, w)
"""


def recurrent(steps, batch, features, hidden, gates=1):
    wide = gates * hidden
    weights = {"Wx": (features, wide), "Wh": (hidden, wide), "b": (wide,)}
    return {"x": (steps, batch, features), "h0": (batch, hidden), **weights}


def pendulums(steps, count):
    return {"q0": (count,), "p0": (count,), "k": 2.0, "steps": steps}


# Each has its source, the inputs that its code is written at, and those that it is run at.
LOOPS = {
    "integrator": (INTEGRATOR, pendulums(5, 3), pendulums(2000, 8)),
    "rnn": (RNN, recurrent(5, 2, 3, 4), recurrent(100, 32, 48, 64)),
    "lstm": (LSTM, recurrent(5, 2, 3, 4, gates=4), recurrent(50, 32, 48, 64, gates=4)),
    "convolution": (CONVOLUTION, {"x": (6, 7), "w": (3, 3)}, {"x": (48, 64), "w": (5, 5)}),
}


def draw(inputs):
    generator = np.random.default_rng(0)
    return {
        name: 0.1 * generator.standard_normal(each) if isinstance(each, tuple) else each
        for name, each in inputs.items()
    }


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def compare(name, shows_code):
    source, small, full = LOOPS[name]
    report, inputs = gradcli.differentiate(source, draw(small)), draw(full)
    assert report, report
    if shows_code:
        print(report.listing)
    calls = {
        "emitted": bound(load_module(report.code)["value_and_grad"], inputs),
        "by hand": bound(getattr(loops_by_hand, name), inputs),
    }
    assert_agreement(calls)
    ours, theirs = best_times(calls).values()
    memory = peak_bytes(calls["emitted"]) / peak_bytes(calls["by hand"])
    print(f"{name:<14}{ours / theirs:5.2f}x the time {memory:6.2f}x the memory", flush=True)


def time_a_check(steps):
    start = time.process_time()
    status = gradcli.differentiate(INTEGRATOR, draw(pendulums(steps, 2))).status
    print(f"checking {steps:,} steps: {status} in {time.process_time() - start:.1f} s of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only these: {', '.join(LOOPS)}")
    parser.add_argument("--code", action="store_true", help="also print the emitted code")
    options = parser.parse_args()
    for name in options.names or LOOPS:
        compare(name, options.code)
    if not options.names:
        time_a_check(10_000)


if __name__ == "__main__":
    main()
