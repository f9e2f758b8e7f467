"""Count the wrong verdicts of gradcli and its peers, each at its default settings.

python tests/benchmarks/verdicts.py [--seed N] [--list] [--large] [--alone]
"""

import argparse
import importlib.util
import time
import warnings
from collections import Counter

import numpy as np
from verdict_cases import right_cases, with_slips
from verdict_layers import layer_cases
from verdict_mutants import mutant_cases

from gradcli.adapters import Subject, function_target
from gradcli.verify.measured import check_subject


def case_sets(seed):
    return {
        "Hard points": with_slips(right_cases(seed), seed),
        "Layers": list(layer_cases(seed)),
        "Emitted code": list(mutant_cases(seed)),
    }


def gradcli_verdict(case):
    return check_subject(Subject.of(function_target(case.f, case.grad), [case.x])).status


def fixed_step_verdict(case, step=1e-5):
    """The textbook check: centred differences, and a relative error below 1e-5."""
    moves = step * np.eye(case.x.size, dtype=case.x.dtype)
    numeric = np.array([np.sum(case.f(case.x + h) - case.f(case.x - h)) for h in moves]) / 2 / step
    claimed = case.grad(case.x)
    errors = abs(claimed - numeric) / np.maximum(1e-8, abs(claimed) + abs(numeric))
    return "pass" if errors.max() < 1e-5 else "fail"


def torch_function(f, grad):
    import torch

    class Wrapped(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.x = x.detach().numpy().copy()
            return torch.as_tensor(np.asarray(f(ctx.x)))

        @staticmethod
        def backward(ctx, dout):
            return dout * torch.as_tensor(grad(ctx.x))

    return Wrapped.apply


def torch_verdict(case):
    import torch

    x = torch.tensor(case.x, requires_grad=True)
    function = torch_function(case.f, case.grad)
    return "pass" if torch.autograd.gradcheck(function, x, raise_exception=False) else "fail"


def jax_verdict(case):
    import jax
    from jax.test_util import check_grads

    jax.config.update("jax_enable_x64", True)

    def value(x):
        return np.asarray(case.f(np.asarray(x)))

    def backward(x, dout):
        return ((dout * case.grad(np.asarray(x))).astype(x.dtype),)

    function = jax.custom_vjp(value)
    function.defvjp(lambda x: (value(x), x), backward)
    try:
        check_grads(function, (case.x,), order=1, modes=["rev"])
    except AssertionError:
        return "fail"
    return "pass"


def checkers():
    found = {"gradcli": gradcli_verdict}
    if importlib.util.find_spec("torch"):
        found["PyTorch gradcheck"] = torch_verdict
    if importlib.util.find_spec("jax"):
        found["JAX check_grads"] = jax_verdict
    return found | {"fixed step": fixed_step_verdict}


def outcome(case, verdict):
    if verdict in ("pass", "fail"):
        is_right = (verdict == "fail") == bool(case.slip)
        return "right" if is_right else "miss" if case.slip else "false alarm"
    return "undecided"


def print_counts(title, cases, listed, checkers):
    wrong = sum(bool(case.slip) for case in cases)
    print(f"\n{title}: {len(cases) - wrong} right and {wrong} wrong gradients")
    print(f"{'':20}{'false alarms':>14}{'misses':>10}{'undecided':>12}")
    for name, checker in checkers.items():
        outcomes = [outcome(case, checker(case)) for case in cases]
        counts = Counter(outcomes)
        print(f"{name:20}{counts['false alarm']:14}{counts['miss']:10}{counts['undecided']:12}")
        for case, result in zip(cases, outcomes, strict=True):
            if listed and name == "gradcli" and result != "right":
                print(f"    {result}: {case.name}, {case.slip or 'right gradient'}")


def print_imprecise(seed, listed):
    """Without the peers, whose steps are not meant for such code and could make it hang."""
    from verdict_imprecise import imprecise_cases  # needs SciPy

    print_counts(
        "Imprecise code", list(imprecise_cases(seed)), listed, {"gradcli": gradcli_verdict}
    )


def print_large_input(seed):
    """One entry in the 100,000 of a two-layer network's first weights is 1% off."""
    random = np.random.default_rng(seed)
    x, y, w1, w2 = map(random.standard_normal, [(64, 1000), (64, 10), (1000, 100), (100, 10)])
    wrong = tuple(int(random.integers(size)) for size in w1.shape)

    def loss(w1):
        return np.sum((1 / (1 + np.exp(-x @ w1)) @ w2 - y) ** 2)

    def grad(w1):
        h = 1 / (1 + np.exp(-x @ w1))
        dw1 = x.T @ (2 * (h @ w2 - y) @ w2.T * h * (1 - h))
        dw1[wrong] *= 1.01
        return dw1

    print(f"\nOne wrong entry in 100,000, at {wrong}")
    start = time.perf_counter()
    found = check_subject(Subject.of(function_target(loss, grad), [w1])).checks["w1"]
    print(f"{'gradcli':20}{time.perf_counter() - start:7.2f} s  {found.status} at {found.worst}")
    if importlib.util.find_spec("torch"):
        import torch

        function, point = torch_function(loss, grad), torch.tensor(w1, requires_grad=True)
        for name, fast in (("PyTorch, fast mode", True), ("PyTorch, full", False)):
            start = time.perf_counter()
            ok = torch.autograd.gradcheck(function, point, raise_exception=False, fast_mode=fast)
            print(f"{name:20}{time.perf_counter() - start:7.2f} s  {'pass' if ok else 'fail'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--list", action="store_true", help="name the cases that gradcli gets wrong"
    )
    parser.add_argument("--large", action="store_true", help="time a large input instead")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    options = parser.parse_args()
    seed = options.seed
    warnings.simplefilter("ignore")
    if options.large:
        print_large_input(seed)
        return
    chosen = {"gradcli": gradcli_verdict} if options.alone else checkers()
    for title, cases in case_sets(seed).items():
        print_counts(title, cases, options.list, chosen)
    print_imprecise(seed, options.list)


if __name__ == "__main__":
    main()
