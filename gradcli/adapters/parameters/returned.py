"""Gradients that a model returns for its own weights, alone or in lists and dicts."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from gradcli.adapters.parameters.held import Reals, Stored
from gradcli.core.gradient_names import is_weight_name, variable_of, weight_of
from gradcli.core.trees import leaves


def attributes_of(weights: Reals) -> dict[str, Reals]:
    """The weights by the attribute that holds them, each under the rest of its name: `[0]`."""
    grouped: dict[str, Reals] = {}
    for name, value in weights.items():
        attribute = re.split(r"[.\[]", name)[0]
        grouped.setdefault(attribute, {})[name.removeprefix(attribute)] = value
    return grouped


def _entries(gradient: Any) -> Reals:
    return {"".join(f"[{key!r}]" for key in path): leaf for path, leaf in leaves(gradient)}


def _shapes(entries: Reals) -> dict[str, tuple[int, ...]]:
    return {rest: np.shape(value) for rest, value in entries.items()}


def _attribute_for(name: str, gradient: Any, held: dict[str, Reals], inputs: Reals) -> str | None:
    """By its name, or else the only weights of its form, unless an input has that form too."""
    entries = _entries(gradient)
    if attribute := weight_of(name, held):
        return attribute if entries.keys() <= held[attribute].keys() else None
    if _fits_any(gradient, inputs.values()):
        return None
    form = _shapes(entries)
    alike = [key for key, own in held.items() if is_weight_name(key) and _shapes(own) == form]
    return alike[0] if len(alike) == 1 else None


def with_returned_weights(
    returned: Any, stored: Stored, names: Sequence[str], weights: Reals, inputs: Reals
) -> tuple[Any, Stored]:
    """The gradients of weights moved to the stored ones, and the rest as it was."""
    if returned is None:
        return returned, stored
    if isinstance(returned, Mapping) and not any(
        isinstance(each, list | Mapping) for each in returned.values()
    ):
        return returned, stored  # its keys say whose they are
    if isinstance(returned, Mapping):
        items = [(str(key), item) for key, item in returned.items()]
    elif isinstance(returned, tuple) or (isinstance(returned, list) and len(names) > 1):
        known = names if len(names) == len(returned) else [""] * len(returned)
        items = list(zip(known, returned, strict=True))
    else:
        items = [(names[0] if len(names) == 1 else "", returned)]
    held, rest = attributes_of(weights), []
    found: Reals = {}
    for name, item in items:
        is_for_input = variable_of(name, inputs)
        if not is_for_input and (attribute := _attribute_for(name, item, held, inputs)):
            found |= {attribute + key: leaf for key, leaf in _entries(item).items()}
        else:
            rest.append((name, item))
    is_named = isinstance(returned, Mapping) or all(
        name or not _fits_any(item, inputs.values()) for name, item in rest
    )
    if not found or not is_named:
        return returned, stored
    others = {name: item for name, item in rest if name}
    return others or None, stored._replace(gradients=stored.gradients | found)


def _fits_any(gradient: Any, inputs: Collection[Any]) -> bool:
    return any(_shapes(_entries(each)) == _shapes(_entries(gradient)) for each in inputs)
