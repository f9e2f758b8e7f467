"""Find rounding to float32 or to half precision in code whose results do not show it.

Such rounding leaves jumps of its own size on every short stretch of a line. Curvature and kinks
leave none, and a jump that is meant spoils only the stretch that holds it.
"""

from collections.abc import Callable, Iterable

import numpy as np

from gradcli.report import Array

SINGLE = float(np.finfo(np.float32).eps)
HALVES = (2.0**-10, 2.0**-7)  # float16 and bfloat16

Sample = Callable[[float], Array]  # the values after a relative shift; NaN outside the domain

_NODES = np.array([-1.0, -0.87, -0.62, -0.49, -0.23, -0.07, 0.11, 0.37, 0.52, 0.71, 0.83, 1.0])
_BASIS = np.vander(_NODES, 5)
_UNEXPLAINED = np.eye(len(_NODES)) - _BASIS @ np.linalg.pinv(_BASIS)
_STRETCHES = (5, -5, 13)  # their middles, in units of the precision


def hidden_rounding(sample: Sample, centre: Array, precisions: Iterable[float]) -> Array:
    """Each value's rounding error at the coarsest of these precisions that shows; else zeros."""
    noise = np.zeros(centre.shape)
    for precision in precisions:
        noise = np.maximum(noise, _rounding_at(sample, centre, precision))
    return noise


def fits_single(values: Array) -> bool:
    """Whether they came from float32. Round numbers such as 0 and 1 fit it without that."""
    mantissas = np.frexp(values[np.isfinite(values)])[0]
    return bool(np.all(mantissas * 2**24 % 1 == 0) and np.any(mantissas * 2**16 % 1))


def _rounding_at(sample: Sample, centre: Array, precision: float) -> Array:
    found = []
    for middle in _STRETCHES:
        shifts = precision * (middle + 4 * _NODES)
        rows = np.array([sample(shift) for shift in shifts.tolist()])
        if np.isnan(rows).all(axis=1).any():
            return np.zeros(centre.shape)
        rises = np.nan_to_num(rows - rows[0], posinf=0.0, neginf=0.0)
        residuals = _UNEXPLAINED @ rises
        roughness, moving = abs(residuals).max(axis=0), np.flatnonzero(rises.any(axis=0))
        if not moving.size:
            return np.zeros(centre.shape)
        shares = roughness[moving] / np.fmax.reduce(abs(rows[:, moving])) / precision
        # One output of two may be the only one that is rounded, hence not the median.
        rank = np.argsort(shares)[len(shares) * 4 // 5]
        entry = int(moving[rank])
        if not 0.02 < shares[rank] < 64 or not _jumps(sample, entry, shifts, rows[:, entry]):
            return np.zeros(centre.shape)
        found.append(roughness)
    noise: Array = np.median(found, axis=0)  # what only one stretch shows is left out
    return noise


def _jumps(sample: Sample, entry: int, shifts: Array, values: Array) -> bool:
    """Bisect towards an entry's sharpest change. A jump keeps its height; a bend fades."""
    if not np.isfinite(values).all():
        return False
    trend = np.polynomial.Polynomial.fit(shifts, values, 4)
    residuals = values - trend(shifts)
    at = int(abs(np.diff(residuals)).argmax())
    (start, end), (first, last) = shifts[at : at + 2].tolist(), residuals[at : at + 2]
    whole = abs(last - first)
    for _ in range(14):
        middle = (start + end) / 2
        value = sample(middle)[entry] - trend(middle)
        if abs(value - first) > abs(last - value):
            end, last = middle, value
        else:
            start, first = middle, value
    return bool(abs(last - first) > whole / 100)
