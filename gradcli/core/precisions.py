"""The floating-point types in which code can be run.

NumPy has no bfloat16, so such an array is held as float32, with a mark on its dtype.
"""

from typing import Any, NamedTuple

import numpy as np

from gradcli.core.errors import GradError
from gradcli.core.report import Array

BFLOAT16 = np.dtype(np.float32, metadata={"name": "bfloat16"})


class Precision(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    epsilon: float  # the gap between 1 and the next number
    smallest: float  # and that between 0 and the next

    def cast(self, values: Any) -> Array:
        """The nearest numbers of this type, with ties to even."""
        array = np.asarray(values)
        if self.dtype is BFLOAT16:
            mantissas, exponents = np.frexp(array)
            array = np.asarray(np.ldexp(np.rint(mantissas * 256) / 256, exponents))
        return array.astype(self.dtype)

    def rounded(self, values: Any) -> Array:
        """The same numbers, as float64."""
        return self.cast(values).astype(float)


PRECISIONS = {
    each.name: each
    for each in (
        Precision("float64", np.dtype(np.float64), 2.0**-52, 2.0**-1074),
        Precision("float32", np.dtype(np.float32), 2.0**-23, 2.0**-149),
        Precision("float16", np.dtype(np.float16), 2.0**-10, 2.0**-24),
        Precision("bfloat16", BFLOAT16, 2.0**-7, 2.0**-133),
    )
}
FLOAT64 = PRECISIONS["float64"]


def precision_named(name: str) -> Precision:
    if name not in PRECISIONS:
        raise GradError(f"there is no dtype {name}; choose from {', '.join(PRECISIONS)}")
    return PRECISIONS[name]


def dtype_name(array: Array) -> str:
    """What PyTorch and JAX call the array's type."""
    marks = array.dtype.metadata
    return "bfloat16" if marks == BFLOAT16.metadata else array.dtype.name


def epsilon_of(array: Array) -> float:
    return PRECISIONS.get(dtype_name(array), FLOAT64).epsilon
