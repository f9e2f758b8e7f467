"""Tell when a matrix is meant to be symmetric, so that only symmetric changes count."""

import re
from functools import partial

import numpy as np

from gradcli.adapters.frames import functions_run
from gradcli.core.report import Array
from gradcli.verify.measured.sites import Site

_READS_ONE_TRIANGLE = re.compile(
    r"(_?linalg_)?_?(cholesky(_ex)?|cho_factor|eigh|eigvalsh|pinvh|assert_symmetric)"
)


def is_meant_symmetric(site: Site, name: str) -> bool:
    """Two of three signs: it is symmetric, a triangle is unread, a routine for such matrices runs.

    One is not enough: a missing transpose is also right along symmetric directions.
    """
    value = site.point[name]
    if value.ndim < 2 or not value.shape[-1] == value.shape[-2] > 1:
        return False
    run = partial(functions_run, site.subject.outputs)
    codes, compiled = site.attempt(run, slowdown=10) or (set(), set())
    names = compiled | {code.co_name for code in codes}
    if any(map(_READS_ONE_TRIANGLE.fullmatch, names)):
        return _is_symmetric(value, site) or _reads_one_triangle(site, name)
    return (
        _is_symmetric(value, site)
        and _is_symmetric(site.gradients[name], site)
        and _reads_one_triangle(site, name)
    )


def _is_symmetric(matrix: Array, site: Site) -> bool:
    return bool(abs(matrix - matrix.swapaxes(-1, -2)).max() <= site.nudge * abs(matrix).max())


def _reads_one_triangle(site: Site, name: str) -> bool:
    """Whether a change to one triangle alone is ignored, or refused."""
    value = site.point[name]
    steps = 1e-3 * site.scales(name) * np.random.default_rng(0).uniform(0.5, 1.5, value.size)
    steps = steps.reshape(value.shape).astype(value.dtype)
    tried = (
        site.flat_outputs({name: value + part}) for part in (np.triu(steps, 1), np.tril(steps, -1))
    )
    return any(outputs is None or np.array_equal(outputs, site.centre) for outputs in tried)
