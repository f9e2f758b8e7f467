"""Points out where a gradient dies or explodes."""

import numpy as np

from gradcli.core.report import Array, GateReport, GradReport, Operand
from gradcli.gates import GATES
from gradcli.views.explain.roles import gradient_of, is_relu
from gradcli.views.numbers import number

_FLAT = 0.01  # a slope below this is saturated
_MOSTLY_FLAT, _MOSTLY_OFF = 0.25, 0.9  # shares of an array; half of a healthy ReLU layer is off
_STEEP, _FAR = 1e3, 1e6  # factors through one gate, and through them all


def _effect(use: GateReport) -> str:
    return GATES[use.gate].effect


def _largest(array: Array) -> float:
    return float(np.max(np.abs(array)))


def _entries(chosen: Array) -> str:
    return f" in {np.count_nonzero(chosen):,} of {chosen.size:,} entries" if chosen.ndim else ""


def _flatness(use: GateReport, operand: Operand) -> str:
    if operand.local_gradient is None or not (_effect(use) == "saturates" or is_relu(use)):
        return ""
    slopes = np.broadcast_to(np.abs(operand.local_gradient), use.value.shape)
    flat = slopes < _FLAT
    if np.mean(flat) < (_MOSTLY_OFF if is_relu(use) else _MOSTLY_FLAT):
        return ""
    if is_relu(use):
        return f"dead ReLU: {operand.name} is not positive{_entries(flat)}, so the gradient dies"
    slope = f"under {_FLAT}{_entries(flat)}" if flat.ndim else number(slopes)
    return f"saturated {use.gate}: its slope is {slope}, so the gradient dies"


def _scaling(use: GateReport, operand: Operand) -> str:
    """Nothing is said of a gradient that was already lost when it arrived."""
    assert use.gradient is not None and operand.gradient is not None
    arriving, leaving = _largest(use.gradient), _largest(operand.gradient)
    if not 0 < arriving < np.inf:
        return ""
    if not np.isfinite(leaving):
        return f"the gradient explodes: {gradient_of(operand)} is not finite"
    if _effect(use) == "routes":
        return ""
    if operand.local_gradient is not None:
        gain = _largest(operand.local_gradient)
        if not gain:
            return f"the gradient dies: the local gradient for {operand.name} is 0"
    elif _effect(use) == "saturates" and leaving < arriving / _STEEP:
        is_peaked = use.value.max() > 1 - _FLAT
        said = f"saturated {use.gate}: one entry takes nearly all, so the gradient dies"
        return said if is_peaked else ""
    elif _effect(use) == "scales":
        gain = leaving / arriving
    else:
        return ""
    if 1 / _STEEP < gain < _STEEP:
        return ""
    fate = "explodes" if gain > 1 else "fades"
    return f"the gradient {fate}: it is scaled by {number(gain, 3)} on the way to {operand.name}"


def warning(wire: Operand) -> str:
    """The first thing that goes wrong on the way back to an operand of a stage, if anything."""
    passed = ((use, use.operands[position]) for use, position in wire.path)
    return next(filter(None, (_flatness(*each) or _scaling(*each) for each in passed)), "")


def drift(report: GradReport) -> list[str]:
    """Mild factors multiply, so a gradient can vanish or explode with no one gate to blame."""
    seed = report.stages[-1].gradient
    if seed is None or not seed.any() or len(report.stages) < 2:
        return []
    gains = {name: _largest(c.backprop) / _largest(seed) for name, c in report.checks.items()}
    gains = {name: gain for name, gain in gains.items() if 0 < gain < np.inf}
    found = []
    if gains and min(gains.values()) < 1 / _FAR:
        found.append((min(gains, key=gains.__getitem__), "vanishes"))
    if gains and max(gains.values()) > _FAR:
        found.append((max(gains, key=gains.__getitem__), "explodes"))
    return [
        f"from the output back to {name} the gradient {fate}, by a factor of "
        f"{number(gains[name], 3)} in all"
        for name, fate in found
    ]
