"""Calls an emitted function as its user would, beside the real program and its differences."""

import re

import numpy as np

from gradcli.emit.run import load_module
from support.differential.writer import draw_inputs, real_value

_STEP_COUNTS = (6, 1, 2, 9)  # the first is the one that the code was written for
_LARGEST = 1e4  # differences of larger values are mostly rounding


def emitted_fault(text, dialect, compiled, seed):
    """What is wrong with the value or a gradient, if anything. Other sizes may be refused."""
    function = load_module(compiled.module.code)["value_and_grad"]
    program, generator = compiled.plan.program, np.random.default_rng(seed)
    for steps in _STEP_COUNTS:
        inputs = draw_inputs(seed, steps)
        real = real_value(text, dialect, inputs)
        if real is None or not real.size or np.abs(real).max() > _LARGEST:
            continue
        weights = generator.standard_normal(real.shape) if real.ndim else 1.0
        values = [inputs.get(node.name, node.value) for node in program.inputs]
        try:
            value, *gradients = function(*values, *([weights] if real.ndim else []))
        except ValueError as error:
            if steps != _STEP_COUNTS[0] and re.search("must|written for", str(error)):
                continue
            raise
        tolerance = 1e-4 if "jax" in text else 1e-6
        if np.shape(value) != real.shape or not np.allclose(value, real, tolerance, tolerance):
            return f"with {steps} steps, the value is {value}, and really {real}"
        for node, gradient in zip(program.wrt, gradients, strict=True):
            if node.name not in inputs:  # the program gave it a value of its own
                continue
            direction = generator.standard_normal(np.shape(inputs[node.name]) or None)
            slope = _slope(text, dialect, inputs, node.name, direction, weights)
            ours = np.sum(gradient * direction)
            if slope is not None and not np.isclose(ours, slope, 1e-4, 1e-4):
                return f"with {steps} steps, a slope by {node.name} is {ours}, and really {slope}"
    return ""


def _slope(text, dialect, inputs, name, direction, weights):
    """The real slope in one direction; None where its two sides differ, as at a kink."""
    step = 1e-7
    moves = ({name: inputs[name] + side * step * direction} for side in (-1, 0, 1))
    values = [real_value(text, dialect, inputs | move) for move in moves]
    if any(value is None or value.shape != np.shape(weights) for value in values):
        return None
    below, above = np.diff([np.sum(value * weights) for value in values]) / step
    return (below + above) / 2 if np.isclose(below, above, 1e-4, 1e-4) else None
