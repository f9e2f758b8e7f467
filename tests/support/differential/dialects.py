"""The array libraries that a program may be written for."""

import warnings
from collections.abc import Callable
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib import import_module

import numpy as np


@dataclass(frozen=True)
class Dialect:
    module: str
    owners: tuple[str, ...]  # how the paths of its functions start
    array_class: str
    from_numpy: str
    from_list: str
    in_float64: Callable

    def array(self, value):
        """A copy of an input as this library's users would hold it."""
        if not isinstance(value, np.ndarray) and self.module != "torch":
            return value
        return getattr(import_module(self.module), self.from_numpy)(np.array(value))

    @contextmanager
    def running(self):
        with self.in_float64(), np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield


@contextmanager
def _torch_in_float64():
    import torch

    usual = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(usual)


def _jax_in_float64():
    import jax

    return jax.enable_x64(True)


DIALECTS = {
    "numpy": Dialect(
        "numpy",
        ("numpy.", "scipy.", "math.", "builtins.", "sympy."),
        "numpy.ndarray",
        "asarray",
        "array",
        nullcontext,
    ),
    "torch": Dialect(
        "torch", ("torch.",), "torch.Tensor", "from_numpy", "tensor", _torch_in_float64
    ),
    "jax": Dialect("jax.numpy", ("jax.",), "jax.Array", "asarray", "array", _jax_in_float64),
}
