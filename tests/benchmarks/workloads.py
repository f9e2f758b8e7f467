"""Emitted code beside NumPy by hand, PyTorch and `jax.jit`: python tests/benchmarks/workloads.py

Each figure is the other's CPU time over gradcli's, so above 1 gradcli is faster. It is the best of
several rounds, in which the contestants take turns. All must first agree on every result.
"""

import argparse
import importlib.util
import inspect
import os
import time
import timeit
from functools import partial
from statistics import geometric_mean

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # XLA starts a thread for each core

# ruff: noqa: E402
import numpy as np
import workloads_by_hand
from workloads_peers import PEERS
from workloads_sources import GROUPS

import gradcli

ROUNDS = 9
SECONDS_A_TURN = 0.008


def draw(workload, size):
    """Inputs, with the weights scaled down so that no activation saturates."""
    rng = np.random.default_rng(0)
    sizes = dict(each.split("=") for each in getattr(workload, size).split())
    inputs = {}
    for name, letters in (each.split(":") for each in workload.inputs.split()):
        shape = tuple(int(sizes[letter]) for letter in letters)
        if not shape:
            inputs[name] = rng.uniform(0.5, 1)
        elif name in workload.fractions.split():
            inputs[name] = rng.random(shape)
        else:
            scale = shape[0] ** -0.5 if name[0] in "Ww" else 1
            inputs[name] = scale * rng.standard_normal(shape)
    return inputs


def emitted_code(workload, inputs):
    return gradcli.differentiate(workload.source, inputs, wrt=workload.wrt).code


def emitted(workload, inputs):
    module = {}
    exec(emitted_code(workload, inputs), module)
    return bound(module["value_and_grad"], inputs)


def bound(function, inputs):
    names = [name for name in inspect.signature(function).parameters if name in inputs]
    return partial(function, *(inputs[name] for name in names))


def assert_agreement(calls):
    expected = calls["by hand"]()
    for name, call in calls.items():
        for result, truth in zip(call(), expected, strict=True):
            tolerance = 1e-7 * np.abs(truth).max()
            np.testing.assert_allclose(np.asarray(result), truth, atol=tolerance, err_msg=name)


def best_times(calls):
    timers = {name: timeit.Timer(call, timer=time.process_time) for name, call in calls.items()}
    counts = {name: 2 + int(SECONDS_A_TURN / min(t.repeat(2, 1))) for name, t in timers.items()}
    rounds = [
        {name: timer.timeit(counts[name]) / counts[name] for name, timer in timers.items()}
        for _ in range(ROUNDS)
    ]
    return {name: min(times[name] for times in rounds) for name in calls}


def measure(name, workload, size, peers):
    """The emitted code's seconds, and each other contestant's time over that."""
    inputs = draw(workload, size)
    calls = {
        "emitted": emitted(workload, inputs),
        "by hand": bound(getattr(workloads_by_hand, name), inputs),
        **{peer: make(workload, inputs) for peer, make in peers.items()},
    }
    assert_agreement(calls)
    ours, *others = best_times(calls).values()
    return ours, [seconds / ours for seconds in others]


def show(label, microseconds, ratios):
    print(f"{label:<24}{microseconds:>10}", *(f"{ratio:8.2f}x" for ratio in ratios), flush=True)


def show_means(label, rows):
    show(label, "", map(geometric_mean, zip(*rows, strict=True)))


def table(groups, size, peers):
    print(f"\n{size:<24}{'µs':>10}", *(f"{name:>9}" for name in ["by hand", *peers]))
    for group, workloads in groups.items():
        rows = []
        for name, workload in workloads.items():
            seconds, ratios = measure(name, workload, size, peers)
            show(f"  {name}", f"{seconds * 1e6:.1f}", ratios)
            rows.append(ratios)
        if len(rows) > 1:
            show_means(f"{group}, geometric mean", rows)


def chosen(words):
    groups = {}
    for group, workloads in GROUPS.items():
        names = [name for name in workloads if not words or {group, name} & set(words)]
        groups[group] = {name: workloads[name] for name in names}
    return groups


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help=f"workloads, or groups: {', '.join(GROUPS)}")
    parser.add_argument("--size", choices=["small", "full"])
    parser.add_argument("--no-peers", action="store_true", help="compare with code by hand alone")
    parser.add_argument("--code", action="store_true", help="print the emitted code instead")
    options = parser.parse_args()
    groups = chosen(options.words)
    if options.code:
        for workload in (each for group in groups.values() for each in group.values()):
            print(emitted_code(workload, draw(workload, options.size or "full")))
        return
    installed = {name: make for name, (at, make) in PEERS.items() if importlib.util.find_spec(at)}
    for size in [options.size] if options.size else ["small", "full"]:
        table(groups, size, {} if options.no_peers else installed)


if __name__ == "__main__":
    main()
