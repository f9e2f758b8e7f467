"""The conventions of PyTorch and JAX."""

from dataclasses import replace
from typing import Any

from gradcli.adapters.conventions.engines import with_steady_constants
from gradcli.adapters.conventions.jax_rules import jax_target
from gradcli.adapters.conventions.library_functions import (
    leaves_gradient_to_library,
    library_target,
    with_own_arrays,
)
from gradcli.adapters.conventions.pytorch import torch_target
from gradcli.adapters.conventions.reach import (
    has_base,
    is_custom_op,
    is_jax_rule,
    is_torch_function,
)
from gradcli.adapters.conventions.records import Convention
from gradcli.adapters.conventions.torch_graphs import module_target, op_target
from gradcli.adapters.targets import Target
from gradcli.core.errors import GradError


def _is_module(code: Any) -> bool:
    """One with a backward method is a hand-written layer, and autograd would pass that by."""
    return has_base(code, "torch.nn", "Module") and not hasattr(code, "backward")


def _is_op(code: Any) -> bool:
    classes = ("OpOverload", "OpOverloadPacket")
    return is_custom_op(code) or any(has_base(code, "torch.", name) for name in classes)


FRAMEWORK_CONVENTIONS = (
    Convention(lambda it: is_torch_function(it.code), lambda it: torch_target(it.code, it.order)),
    Convention(lambda it: _is_module(it.code), module_target),
    Convention(lambda it: _is_op(it.code), lambda it: op_target(it.code, it.order)),
    Convention(lambda it: is_jax_rule(it.code), lambda it: jax_target(it.code, it.code, it.order)),
    Convention(
        lambda it: leaves_gradient_to_library(it.code), lambda it: library_target(it.code, it.order)
    ),
)


def finished(target: Target, order: int) -> Target:
    """What holds for a target of any convention."""
    if order > 1 and not target.has_engine:
        raise GradError(
            f"--order 2 needs a gradient that PyTorch or JAX runs, and {target.name} gives its "
            "own; name a second derivative with --hess or --hessp"
        )
    if order > 1:
        return with_steady_constants(replace(target, order=order))
    return with_own_arrays(target)
