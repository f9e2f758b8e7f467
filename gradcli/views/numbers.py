"""Numbers and arrays as short text."""

import math
from typing import Any

import numpy as np

from gradcli.core.report import Shape

_LISTED = 4  # entries, up to which a vector is written out


def number(value: Any, digits: int = 4) -> str:
    text = f"{float(value) + 0.0:.{digits}g}"
    return text.replace("e+", "e").replace("e0", "e").replace("e-0", "e-")


def shape_text(shape: Shape) -> str:
    return "×".join(map(str, shape))


def norm(array: Any) -> float:
    sizes = np.abs(np.asarray(array, float))
    top = float(sizes.max())
    return top * float(np.linalg.norm(sizes.ravel() / top)) if 0 < top < math.inf else top


def summary(value: Any, digits: int = 4) -> str:
    """A scalar's value, a short vector's entries, or an array's norm."""
    array = np.asarray(value)
    if not array.ndim:
        return str(bool(array)) if array.dtype == bool else number(array, digits)
    if array.dtype == bool:
        return f"{np.count_nonzero(array)} true"
    listed = f"[{' '.join(number(entry, 3) for entry in array.flat[:_LISTED])}]"
    return (
        listed
        if array.size <= _LISTED and array.ndim == 1 and len(listed) <= 20
        else f"norm {number(norm(array), min(digits, 4))}"
    )
