"""The weights that an object holds, at any depth, and the gradients that it stores for them."""

import copy
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from gradcli.adapters.parameters.attributes import Attribute, Route, members, place_name, put
from gradcli.core.errors import GradError
from gradcli.core.gradient_names import is_weight_name, variable_of, weight_of
from gradcli.core.trees import copied, kind

HELD = "self"  # the argument that stands for them all
Reals = dict[str, Any]

_VALUE_FIELDS = ("value", "data", "val", "values", "array", "weight", "w")  # beside `.grad`
_GRADIENT_FIELDS = ("grad", "gradient", "_grad", "diff")
_GRADIENT_CONTAINERS = ("grads", "gradients", "grad", "dparams")
_WEIGHT_CONTAINERS = ("params", "parameters", "weights")


class Stored(NamedTuple):
    gradients: Reals  # by the names of the weights; None where nothing was stored
    inputs: Reals  # the gradients of the forward pass's inputs, by their names
    strays: Reals  # whatever else the backward pass wrote, by its own name


def _holder(place: Route) -> Route:
    """The innermost object that holds a place."""
    return place[: max(i for i, key in enumerate(place) if isinstance(key, Attribute))]


def _word(place: Route) -> str:
    return next(key for key in reversed(place) if isinstance(key, str))


class Held:
    def __init__(self, layer: Any, inputs: Iterable[str]) -> None:
        self._layer, self._inputs = layer, set(inputs)
        self._found = {p: value for p, value in members(layer).items() if kind(value) == "f"}
        self._inside: dict[Route, list[Route]] = {}  # each object's values, its parts' too
        for place in self._found:
            for depth, key in enumerate(place):
                if isinstance(key, Attribute):
                    self._inside.setdefault(place[:depth], []).append(place)
        self._names = self._weight_names(members(layer))
        self._places = {name: place for place, name in reversed(self._names.items())}
        self.weights = {name: self._found[place] for place, name in self._names.items()}
        self._slots: dict[str, list[Route]] | None = None
        self._strays: list[Route] = []
        self._input_slots: dict[str, Route] = {}

    def _weight_names(self, everything: dict[Route, Any]) -> dict[Route, str]:
        """An array that is held in several places has the name of the first."""
        owners = {place: self._owner(place) for place in everything}
        boxed = {owner for place, owner in owners.items() if place[-1] in _GRADIENT_FIELDS}
        gradients = {id(everything[p]) for p in self._found if owners[p] and np.ndim(everything[p])}
        first_names: dict[int, str] = {}
        names = {}
        for place, value in self._found.items():
            if not owners[place] and id(value) not in gradients:
                name = place_name(place[:-1] if place in boxed and len(place) > 1 else place)
                is_array = isinstance(value, np.ndarray)
                names[place] = first_names.setdefault(id(value), name) if is_array else name
        return names

    def _owner(self, gradient: Route) -> Route | None:
        """The value that a place is named as the gradient of."""
        found = (place for place in self._possible_owners(gradient) if place in self._found)
        return next((place for place in found if place != gradient), None)

    def _possible_owners(self, gradient: Route) -> Iterator[Route]:
        holder = _holder(gradient)
        field, *keys = gradient[len(holder) :]
        inside = self._inside.get(holder, [])
        near = [place for place in inside if _holder(place) == holder]
        if gradient[-1] in _GRADIENT_FIELDS:  # W.grad beside W.value, or the same in a dict
            yield from ((*gradient[:-1], name) for name in _VALUE_FIELDS)
        if field in _GRADIENT_CONTAINERS:  # grads[0], beside params[0]
            yield from ((*holder, name, *keys) for name in _WEIGHT_CONTAINERS)
        if stem := weight_of(field, {place[len(holder)] for place in near}):  # dW, or dW[0]
            yield (*holder, stem, *keys)
        if not isinstance(gradient[-1], str):
            return
        name = place_name(gradient[len(holder) :])
        for places in (near, inside):  # grads['W'], for the one W that is anywhere about
            words = [p for p in places if isinstance(p[-1], str) and p[len(holder)] != field]
            stem = weight_of(name, {p[-1] for p in words})
            alike = [place for place in words if place[-1] == stem]
            if len({id(self._found[place]) for place in alike}) == 1:
                yield alike[0]

    def layer_with(self, weights: Reals) -> Any:
        """A copy of the layer. Every reference to one of its arrays leads to the new one."""
        weights = copied(weights)  # the layer may update them, as it does a running mean
        arrays = {name for name, value in self.weights.items() if isinstance(value, np.ndarray)}
        layer = copy.deepcopy(self._layer, {id(self.weights[n]): weights[n] for n in arrays})
        for name in weights.keys() - arrays:
            if weights[name] != self.weights[name]:
                put(layer, self._places[name], weights[name])
        return layer

    def backward(self, layer: Any, weights: Reals, run: Callable[[Any], Any]) -> tuple[Any, Stored]:
        """What the backward pass returns, and what it stores."""
        before = members(layer)
        if self._slots is None:
            run(trial := copy.deepcopy(layer))
            self._slots = self._find_slots(weights, before, members(trial))
        for places in self._slots.values():  # sums start from nothing
            for place in places:
                if isinstance(before.get(place), np.ndarray):
                    before[place][...] = 0
                elif before.get(place) is not None:
                    put(layer, place, 0.0)
        returned, after = run(layer), members(layer)
        gradients = {name: _total(places, after) for name, places in self._slots.items()}
        inputs = {name: after.get(place) for name, place in self._input_slots.items()}
        return returned, Stored(gradients, inputs, {_word(p): after.get(p) for p in self._strays})

    def _find_slots(
        self, weights: Reals, before: dict[Route, Any], after: dict[Route, Any]
    ) -> dict[str, list[Route]]:
        """A name is not enough: dx may be a grid's spacing, and x the last call's input."""
        written: dict[str, list[Route]] = {}
        blank: dict[str, list[Route]] = {}
        for place, value in after.items():
            owner = self._owner(place)
            is_written = not _is_equal(before.get(place), value)
            if owner not in self._names:
                was_blank = place not in self._names or not np.any(before.get(place))
                if is_written and was_blank:
                    self._note_unowned(place, before)
                continue
            name = self._names[owner]
            if name not in self._inputs and _is_equal(weights[name], before.get(owner)):
                if is_written:
                    written.setdefault(name, []).append(place)
                elif not np.any(value):
                    blank.setdefault(name, []).append(place)
        return {name: _outermost(places) for name, places in (blank | written).items()}

    def _note_unowned(self, place: Route, before: dict[Route, Any]) -> None:
        """Something that the backward pass wrote, and that is for none of the weights."""
        if name := variable_of(_word(place), self._inputs):
            if len(place) == 1:
                self._input_slots[name] = place
            return
        near = {p[-1] for p, x in before.items() if p[:-1] == place[:-1] and np.ndim(x)}
        late = weight_of(_word(place), {key for key in near if isinstance(key, str)})
        if late and is_weight_name(late) and (*place[:-1], late) not in self._found:
            raise GradError(
                f"{place_name(place)} cannot be checked, since {late} is made in the forward pass; "
                "run that once, and check the object in place of its class"
            )
        self._strays.append(place)


def _is_equal(first: Any, second: Any) -> bool:
    if first is None or second is None:
        return first is second
    return np.array_equal(first, second, equal_nan=True)


def _outermost(places: list[Route]) -> list[Route]:
    """One place in each of the outermost objects. Several are the layers that share a weight."""
    depths = [sum(isinstance(key, Attribute) for key in place) for place in places]
    chosen = [p for p, depth in zip(places, depths, strict=True) if depth == min(depths)]
    firsts = {_holder(place): place for place in reversed(chosen)}
    return [p for p in chosen if p in firsts.values() or isinstance(p[-1], int)]


def _total(places: list[Route], found: dict[Route, Any]) -> Any:
    parts = {id(found[place]): found[place] for place in places if found.get(place) is not None}
    return reduce(add, parts.values()) if parts else None
