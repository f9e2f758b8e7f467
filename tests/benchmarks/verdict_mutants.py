"""Code that gradcli emits, with one operator of its backward pass changed at a time."""

import re

import numpy as np
from verdict_cases import Case

import gradcli

SOURCES = [
    "sum((x + sigmoid(x)) / (sigmoid(2*x) + (x + 1)**2))",
    "sum(x * tanh(x)) / sqrt(sum(x**2))",
    "sum(relu(x) * sin(x) + abs(x) * cos(x))",
    "log(sum(exp(x))) - mean(x**3)",
    "mean((x - mean(x))**2) * max(x)",
    "sum(log(x**2) / (1 + x**2))",
]
SCALES = [1e-6, 1e-2, 1, 10]
MUTATIONS = {" += ": " = ", " + ": " - ", " - ": " + ", " * ": " / ", " / ": " * ", "= -": "= "}


def compiled(code):
    module = {}
    exec(code, module)
    both = module["value_and_grad"]
    # Broadcast, so that the numbers give a mutant away and not its shape.
    return (lambda x: both(x)[0]), (lambda x: both(x)[1] + np.zeros(x.shape))


def mutants(code):
    start = code.index("# backward")
    for old, new in MUTATIONS.items():
        for found in re.finditer(re.escape(old), code[start:]):
            at = start + found.start()
            line = code.count("\n", 0, at) + 1
            yield f"{old!r} to {new!r} on line {line}", code[:at] + new + code[at + len(old) :]


def mutant_cases(seed):
    """A mutant counts as wrong where it moves an entry by a millionth of its size or more."""
    random = np.random.default_rng([seed, 8])
    for source in SOURCES:
        code = gradcli.differentiate(source, at={"x": [0.3, -1.1, 0.8]}).code
        f, grad = compiled(code)
        for scale in SCALES:
            x = scale * random.normal(size=3)
            name = f"{source} at {scale:g}"
            yield Case("emitted", name, f, grad, x)
            for slip, mutated in mutants(code):
                wrong = compiled(mutated)[1]
                if not np.allclose(wrong(x), grad(x), rtol=1e-6, atol=0):
                    yield Case("emitted", name, f, wrong, x, slip)
