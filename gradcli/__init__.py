"""Write backprop code line by line, and check any gradient."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gradcli.core.errors import GradError

if TYPE_CHECKING:
    from gradcli.api import (
        assert_gradient,
        assert_layer,
        check_answer,
        check_gradient,
        check_layer,
        differentiate,
    )

__version__ = "0.1.0"
__all__ = [
    "GradError",
    "assert_gradient",
    "assert_layer",
    "check_answer",
    "check_gradient",
    "check_layer",
    "differentiate",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that importing gradcli costs neither NumPy nor SymPy.
    if name not in __all__:
        raise AttributeError(f"module 'gradcli' has no attribute {name!r}")
    return getattr(import_module("gradcli.api"), name)


def __dir__() -> list[str]:
    return __all__
