"""Numbers inside an object: in its attributes, its containers, and the objects in those."""

import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from gradcli.core.trees import children, kind

Route = tuple[Any, ...]  # attributes and keys, from the outermost object inwards

_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "torch", "jax", "jaxlib", "pandas"}
_MOST_SCALARS = 16  # a longer list of numbers is a record, such as the losses so far


class Attribute(str):
    """A step through a dot, as against one through brackets."""


def place_name(place: Route) -> str:
    """Such as `W`, `params['W']` or `layers[0].W`."""
    steps = (f".{key}" if isinstance(key, Attribute) else f"[{key!r}]" for key in place)
    return "".join(steps).removeprefix(".")


def members(layer: Any) -> dict[Route, Any]:
    """Every number, array and None, the shallower first. An object is entered only once."""
    found: dict[Route, Any] = {}
    pending: list[tuple[Route, Any]] = [((key,), item) for key, item in _attributes(layer)]
    seen = {id(layer)}
    for place, value in pending:
        if value is None or kind(value) in "fi":
            found[place] = value
        elif id(value) not in seen:
            seen.add(id(value))
            pending += [((*place, key), item) for key, item in _parts(value)]
    return found


def _parts(value: Any) -> list[tuple[Any, Any]]:
    items = children(value)
    if items is None:
        is_library = type(value).__module__.partition(".")[0] in _LIBRARIES
        return _attributes(value) if isinstance(value, SimpleNamespace) or not is_library else []
    if isinstance(value, tuple) or (isinstance(value, list) and len(items) > _MOST_SCALARS):
        return [(key, item) for key, item in items if not np.isscalar(item)]
    return items


def _attributes(value: Any) -> list[tuple[Any, Any]]:
    names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
    return [(Attribute(name), getattr(value, name, None)) for name in names if name[:2] != "__"]


def put(layer: Any, place: Route, value: Any) -> None:
    *route, last = place
    for key in route:
        layer = getattr(layer, key) if isinstance(key, Attribute) else layer[key]
    if isinstance(last, Attribute):
        object.__setattr__(layer, last, value)  # which a frozen dataclass allows too
    else:
        layer[last] = value
