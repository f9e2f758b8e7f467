"""The conventions of PyTorch and JAX."""

from gradcli.adapters.conventions.pytorch import is_torch_function, torch_target
from gradcli.adapters.conventions.records import Convention

FRAMEWORK_CONVENTIONS = (
    Convention(lambda it: is_torch_function(it.code), lambda it: torch_target(it.code)),
)
