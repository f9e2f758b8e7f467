"""Small things that are asked of arrays everywhere."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape


def index_of(position: Any, shape: Shape) -> Shape:
    """The index of the entry at a position in the flattened array."""
    return tuple(map(int, np.unravel_index(position, shape)))


def largest_finite(array: Array) -> float:
    """The largest size among the finite entries, or 0."""
    return float(np.max(abs(array), where=np.isfinite(array), initial=0.0))


def joined(arrays: Iterable[Array]) -> Array:
    """All their entries in one float64 vector."""
    return np.concatenate([each.ravel() for each in arrays], dtype=float)
