"""Make an object from the values and shapes that the user gave."""

import copy
import inspect
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from gradcli.adapters.conventions.passing import required
from gradcli.adapters.conventions.records import Named
from gradcli.adapters.seeding import with_fixed_draws
from gradcli.adapters.targets import name_of, parameters_of, user_code
from gradcli.core.errors import GradError
from gradcli.core.point import name_seed
from gradcli.core.trees import with_arrays


def constructed(owner: Any, named: Named, inputs: Collection[str]) -> tuple[Any, tuple[str, ...]]:
    """An object of a class, or the object itself, and the given names that went into it.

    A name that neither the constructor nor the method takes sets the attribute of that name.
    """
    name, given = name_of(owner), [*named.values, *named.shapes]
    instance, taken = owner, []
    if inspect.isclass(owner):
        parameters = parameters_of(owner)
        taken = [p.name for p in parameters if p.name in given]
        if missing := [each for each in required(parameters) if each not in taken]:
            raise GradError(
                f"{name}() needs {missing[0]}; give it with --at {missing[0]}=VALUE, "
                f"or if it is an array with --shape {missing[0]}=4x3"
            )
        settings = {each: _value(each, named) for each in taken}
        with user_code(name):
            instance = with_fixed_draws(owner.__init__, lambda: owner(**settings))
    own = getattr(instance, "__dict__", {})
    attributes = [each for each in given if each in own and each not in [*taken, *inputs]]
    if attributes:
        instance = copy.copy(instance)
    for each in attributes:
        value = with_arrays(_value(each, named))
        is_partial = isinstance(value, Mapping) and isinstance(own[each], Mapping)
        vars(instance)[each] = {**own[each], **value} if is_partial else value
    return instance, (*taken, *attributes)


def _value(name: str, named: Named) -> Any:
    if name in named.values:
        return named.values[name]
    return np.random.default_rng(name_seed(0, name)).standard_normal(named.shapes[name])
