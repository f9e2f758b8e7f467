"""The calling conventions of hand-written gradients. Each is one record, with a small adapter."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from gradcli.adapters.conventions.frameworks import FRAMEWORK_CONVENTIONS
from gradcli.adapters.conventions.functions import function_target
from gradcli.adapters.conventions.layers import layer_target, object_target
from gradcli.adapters.conventions.records import Convention, Named
from gradcli.adapters.targets import Target


def is_object(code: Any) -> bool:
    return inspect.isclass(code) or hasattr(code, "forward")


_OBJECT = Convention(lambda it: is_object(it.code), lambda it: object_target(it.code, it.values))

CONVENTIONS = (
    Convention(lambda it: it.grad is not None, lambda it: function_target(it.code, it.grad)),
    Convention(lambda it: it.backward is not None, lambda it: layer_target(it.code, it.backward)),
    *FRAMEWORK_CONVENTIONS,
    _OBJECT,
    Convention(lambda it: callable(it.code), lambda it: function_target(it.code)),
)


def target_for(named: Named, conventions: Sequence[Convention] = CONVENTIONS) -> Target:
    """By the first convention that applies, or else the last, which then says what is amiss."""
    return next((each for each in conventions if each.applies(named)), conventions[-1]).adapt(named)


def class_target(layer: Any) -> Target:
    """A class or an object with `forward` and `backward`, or a torch.autograd.Function."""
    return target_for(Named(layer), (*FRAMEWORK_CONVENTIONS, _OBJECT))
