"""Find rounding to float32 or to half precision in code whose results do not show it.

Such rounding leaves jumps of its own size on every short stretch of a line. Curvature and kinks
leave none, and a jump that is meant spoils only the stretch that holds it.
"""

from collections.abc import Callable, Iterable

import numpy as np

from gradcli.core.report import Array

SINGLE = float(np.finfo(np.float32).eps)
HALF = 2.0**-10  # float16; bfloat16 is 8 times as coarse

Sample = Callable[[float], Array]  # the values after a relative shift; NaN outside the domain

_NODES = np.array([-1.0, -0.87, -0.62, -0.49, -0.23, -0.07, 0.11, 0.37, 0.52, 0.71, 0.83, 1.0])
_BASIS = np.vander(_NODES, 5)
_UNEXPLAINED = np.eye(len(_NODES)) - _BASIS @ np.linalg.pinv(_BASIS)
_STRETCHES = (5, -5, 13)  # their middles; each is 8 units long
_UNITS = {SINGLE: (1, 30), HALF: (1, 8, 24)}  # longer ones are for values that move slowly


def hidden_rounding(sample: Sample, centre: Array, precisions: Iterable[float]) -> Array:
    """Each value's rounding error at these precisions; zeros if none of them shows."""
    noise = np.zeros(centre.shape)
    for precision in precisions:
        for unit in _UNITS[precision]:
            noise = np.maximum(noise, _rounding_at(sample, centre, precision, unit * precision))
    return noise


def fits_single(values: Array) -> bool:
    """Whether they came from float32. Round numbers such as 0 and 1 fit it without that."""
    mantissas = np.frexp(values[np.isfinite(values)])[0]
    return bool(np.all(mantissas * 2**24 % 1 == 0) and np.any(mantissas * 2**16 % 1))


def _rounding_at(sample: Sample, centre: Array, precision: float, unit: float) -> Array:
    found = []
    for middle in _STRETCHES:
        shifts = unit * (middle + 4 * _NODES)
        rows = np.array([sample(shift) for shift in shifts.tolist()])
        if np.isnan(rows).all(axis=1).any():
            return np.zeros(centre.shape)
        rises = np.nan_to_num(rows - rows[0], posinf=0.0, neginf=0.0)
        residuals = _UNEXPLAINED @ rises
        roughness, moving = abs(residuals).max(axis=0), np.flatnonzero(rises.any(axis=0))
        if not moving.size:
            return np.zeros(centre.shape)
        shares = roughness[moving] / np.fmax.reduce(abs(rows[:, moving])) / precision
        fitting = np.flatnonzero((shares > 0.02) & (shares < 64))
        if 5 * len(fitting) < len(shares):  # one output of several may be the only rounded one
            return np.zeros(centre.shape)
        rank = fitting[np.argsort(shares[fitting])[len(fitting) // 2]]
        entry = int(moving[rank])
        sharpness = _highest_jump(sample, entry, shifts, residuals[:, entry]) / roughness[entry]
        if not sharpness > 0.02:
            return np.zeros(centre.shape)
        # A value that stood still here is rounded like the others.
        likewise = min(shares[rank], 1.0) * precision * np.nan_to_num(abs(centre), posinf=0.0)
        found.append(np.where(roughness > 0, roughness, likewise) * min(2 * sharpness, 1.0))
    noise: Array = np.median(found, axis=0)  # what only one stretch shows is left out
    return noise


def _highest_jump(sample: Sample, entry: int, shifts: Array, residuals: Array) -> float:
    """Search the few intervals in which one entry departs most from its curve."""
    likeliest = np.argsort(-abs(np.diff(residuals)))[:4]
    intervals = (shifts[at : at + 2].tolist() for at in likeliest)
    return max(_jump(lambda shift: float(sample(shift)[entry]), *each) for each in intervals)


def _jump(line: Callable[[float], float], start: float, end: float) -> float:
    """Bisect towards the sharpest change. A jump keeps its height; a bend fades."""
    first, last = line(start), line(end)
    # Between stairs, the slope is that of whatever is not rounded.
    tiny = (end - start) / 1e4
    tread = (line(start + tiny) - first) / tiny
    heights = []
    for _ in range(12):
        middle = (start + end) / 2
        value, rise = line(middle), tread * (middle - start)
        if abs(value - first - rise) > abs(last - value - rise):
            end, last = middle, value
        else:
            start, first = middle, value
        heights.append(abs(last - first - tread * (end - start)))
    return heights[-1] if heights[-1] > heights[-6] / 16 else 0.0
