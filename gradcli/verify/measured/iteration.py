"""Code that iterates to a tolerance returns a function a little unlike the one that is meant.

The two slopes differ, however well either is measured. The size of the difference shows in the
seams that are left wherever the number of iterations changes.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from gradcli.adapters.frames import longest_loop
from gradcli.verify.measured.probes import Probe
from gradcli.verify.measured.sites import Site

SEAMS_TO_SLOPE = 3000  # most of a solver's error is smooth, so its seams show only a small part


def iterates(site: Site) -> bool:
    """Whether the length of a loop, forward or backward, depends on the point."""
    lengths = set()
    for factor in (1.0, 0.8, 1.3, 0.5, 2.0, 0.1, 5.0, 0.01):
        call = partial(site.subject.gradients, site.stretched(factor))
        lengths.add(site.attempt(partial(longest_loop, call), slowdown=10))
        if len(lengths - {None}) > 1:
            return True
    return False


def slope_tolerance(probe: Probe) -> float:
    """How far an iteration's own tolerance may part the claim from the measured slope."""
    seams = _seams(probe.rise, probe.step) / probe.step + _seams(probe.claimed_at, probe.step) / 10
    return SEAMS_TO_SLOPE * seams


def _seams(line: Callable[[float], float], step: float) -> float:
    """What a polynomial of high degree cannot explain, over most of one step each way."""
    nodes = np.cos(np.linspace(0, np.pi, 40))
    values = np.array([line(0.6 * step * node) for node in nodes.tolist()])
    usable = np.isfinite(values)
    if usable.sum() < 20:
        return 0.0
    curve = np.polynomial.Chebyshev.fit(nodes[usable], values[usable], 14)
    return float(abs(curve(nodes[usable]) - values[usable]).max())
