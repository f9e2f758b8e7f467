"""The weights that a layer object holds, and the gradients that it stores for them."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from gradcli.blackbox.trees import copied, kind, leaves
from gradcli.gradient_names import bare_name, variable_of

HELD = "self"  # the argument that stands for them all
Reals = dict[str, Any]


def _reals(layer: Any) -> Reals:
    """Real attributes, and the arrays inside others, by names such as `W` and `params['W']`."""
    return {
        str(path[0]) + "".join(f"[{key!r}]" for key in path[1:]): leaf
        for path, leaf in leaves(getattr(layer, "__dict__", {}))
        if kind(leaf) == "f" and (len(path) == 1 or isinstance(leaf, np.ndarray))
    }


def _is_unchanged(name: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> bool:
    return name in before and name in after and np.array_equal(before[name], after[name], True)


class Held:
    def __init__(self, layer: Any, inputs: Iterable[str]) -> None:
        self._layer, found = layer, _reals(layer)
        # grads['W'] is not a second W, but two W's in a list of layers cannot be told apart.
        bare = {n: bare_name(n) for n in found if not variable_of(n, [bare_name(n)])}
        counts = Counter(bare.values())
        self._names = {short: name for name, short in bare.items() if counts[short] == 1}
        first_names = {id(value): name for name, value in reversed(found.items())}
        self.weights = {
            name: value
            for name, value in found.items()
            if not self._owner(name) and (first_names[id(value)] == name or not np.ndim(value))
        }
        self._inputs = set(inputs)
        self._gradient_names: dict[str, str] | None = None

    def _owner(self, gradient: str) -> str:
        return self._names.get(variable_of(gradient, self._names) or "", "")

    def layer_with(self, weights: Reals) -> Any:
        """A copy of the layer. Every reference to one of its arrays leads to the new one."""
        weights = copied(weights)  # the layer may update them, as it does a running mean
        arrays = {name for name, value in self.weights.items() if isinstance(value, np.ndarray)}
        layer = copy.deepcopy(self._layer, {id(self.weights[n]): weights[n] for n in arrays})
        for name in weights.keys() - arrays:
            setattr(layer, name, weights[name])
        return layer

    def backward(self, layer: Any, weights: Reals, run: Callable[[Any], Any]) -> tuple[Any, Reals]:
        """What the backward pass returns, and what it stores, by the names of the weights."""
        before = _reals(layer)
        if self._gradient_names is None:
            # A name is not enough: dx may be a grid's spacing, and x the last call's input.
            run(trial := copy.deepcopy(layer))
            after = _reals(trial)
            self._gradient_names = {
                self._owner(name): name
                for name in after
                if _is_unchanged(self._owner(name), weights, before)
                and not _is_unchanged(name, before, after)
                and self._owner(name) not in self._inputs
            }
        for name in before.keys() & self._gradient_names.values():  # sums start from nothing
            if isinstance(before[name], np.ndarray):
                before[name][...] = 0
            else:
                setattr(layer, name, 0.0)
        returned, after = run(layer), _reals(layer)
        return returned, {weight: after.get(name) for weight, name in self._gradient_names.items()}
