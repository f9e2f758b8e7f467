"""The calling conventions of hand-written gradients. Each is one record, with a small adapter."""

import inspect
from collections.abc import Sequence
from typing import Any

from gradcli.adapters.conventions.costs import cost_target
from gradcli.adapters.conventions.frameworks import FRAMEWORK_CONVENTIONS, finished
from gradcli.adapters.conventions.functions import function_target
from gradcli.adapters.conventions.hessians import WITH_HESSIANS
from gradcli.adapters.conventions.layers import layer_target, object_target
from gradcli.adapters.conventions.models import is_method, is_model, method_target, model_target
from gradcli.adapters.conventions.records import Convention, Named
from gradcli.adapters.parameters.module_globals import with_global_weights
from gradcli.adapters.seeding import seeded
from gradcli.adapters.targets import Target
from gradcli.core.errors import GradError


def is_object(code: Any) -> bool:
    return inspect.isclass(code) or hasattr(code, "forward")


def _functions_target(named: Named) -> Target:
    if named.loss is not None:
        if named.backward is None:
            raise GradError("--loss needs a backward pass; name it with --backward")
        return with_global_weights(cost_target(named.code, named.backward, named.loss))
    if named.backward is not None:
        return with_global_weights(layer_target(named.code, named.backward))
    return with_global_weights(function_target(named.code, named.grad))


_MODEL = Convention(lambda it: is_model(it.code), model_target)
_OBJECT = Convention(lambda it: is_object(it.code), lambda it: object_target(it, it.code))

CONVENTIONS = (
    WITH_HESSIANS,
    Convention(is_method, method_target),
    Convention(lambda it: it.grad is not None or it.backward is not None, _functions_target),
    *FRAMEWORK_CONVENTIONS,
    _MODEL,
    _OBJECT,
    Convention(lambda it: callable(it.code), _functions_target),
)
CLASS_CONVENTIONS = (*FRAMEWORK_CONVENTIONS, _MODEL, _OBJECT)


def target_for(named: Named, conventions: Sequence[Convention] = CONVENTIONS) -> Target:
    """By the first convention that applies, or else the last, which then says what is amiss."""
    convention = next((each for each in conventions if each.applies(named)), conventions[-1])
    return seeded(finished(convention.adapt(named), named.order))
