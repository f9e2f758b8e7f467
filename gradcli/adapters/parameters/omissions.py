"""Tell an input whose gradient is missing from data, for which the code has no slot at all."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gradcli.adapters.function_text import is_generated, local_names
from gradcli.adapters.parameters.held import HELD
from gradcli.adapters.targets import Target, name_of
from gradcli.core.gradient_names import bare_name, is_weight_name, variable_of
from gradcli.core.trees import Path, children, is_within, kind, path_name, plain

_OF_A_LAYER = re.compile(r"d[AZaz](\d+|L)")  # of an activation, which a loop gives no variable


class Omission(NamedTuple):
    reason: str
    is_asked: bool  # the caller wants this gradient, so that its absence is a failure


@dataclass
class Evidence:
    """What one run of the backward pass gave, and for which inputs."""

    target: Target
    values: dict[Path, Any]  # the inputs that could have a gradient
    matches: dict[Path, Path]  # those that have one
    nones: Sequence[Path]
    strays: Mapping[str, Any]  # gradients whose name is that of no input
    stored: Sequence[Path]  # the weights that have a place for their gradient
    is_layer: bool  # it takes an upstream gradient for an array

    def reason(self, path: Path) -> str:
        """Why an input without a gradient should have one; empty for data and settings."""
        backward, value = name_of(self.target.backward), self.values[path]
        if path in self.stored:
            return f"{backward} leaves its stored gradient as None"
        if kind(value) == "i" and not self._is_weight(path):
            return ""
        if is_within(path, self.nones):
            return "" if self._is_setting(path) else f"{backward} returns None for it"
        if stray := self._stray_for(path):
            return f"{backward} calls a gradient {stray}, which names no input"
        if variable := self._dropped_variable(path):
            return f"{backward} computes {variable}, but neither returns nor stores it"
        if self._has_checked_sibling(path) or self._is_forgotten_weight(path):
            return f"{backward} gives no gradient for it"
        return ""

    def _is_setting(self, path: Path) -> bool:
        if isinstance(self.values[path], np.ndarray):
            return False
        optional = [p.name for p in self.target.parameters if p.default is not p.empty]
        return self.target.has_engine or len(path) > 1 or path[0] in optional

    def _is_weight(self, path: Path) -> bool:
        words = re.findall(r"[A-Za-z]\w*", path_name(path))
        # On its own, a gamma or a weight is a hyperparameter.
        may_be_scalar = re.fullmatch(r"[wb]\d*|bias", words[-1])
        return bool(is_weight_name(words[-1]) and (np.ndim(self.values[path]) or may_be_scalar))

    def _is_forgotten_weight(self, path: Path) -> bool:
        if is_generated(self.target.backward):
            return False
        if path == ("b",) and ("A",) in self.values.keys() - self.matches.keys():
            return False  # the data of A @ x - b
        trains_weights = any(map(self._is_weight, self.matches))
        if path[0] != HELD and not self.is_layer and str(path[-1]).startswith("weight"):
            return False  # a loss's weights are those of its samples
        return self._is_weight(path) and (self.is_layer or trains_weights or path[0] == HELD)

    def _has_checked_sibling(self, path: Path) -> bool:
        """Whether it shares a dict or list with a parameter that has a gradient."""
        if path[0] == HELD:
            container, bracket, key = str(path[1]).rpartition("[")
            names = (str(other[1]) for other in self.matches if other[0] == HELD)
            return key.endswith("]") and any(n.startswith(container + bracket) for n in names)
        return len(path) > 1 and any(other[0] == path[0] for other in self.matches)

    def _stray_for(self, path: Path) -> str:
        variables = self._forward_variables
        for name, gradient in self.strays.items():
            if children(gradient) is None and gradient is not None:
                fits = np.shape(plain(gradient)) == np.shape(self.values[path])
                # dZ1 is no misspelling where there is a Z1, and neither is a loss.
                is_other = variable_of(name, variables) or name in variables
                is_other = is_other or bool(_OF_A_LAYER.fullmatch(name))
                if fits and not is_other and (np.ndim(self.values[path]) or self._is_weight(path)):
                    return name
        return ""

    def _dropped_variable(self, path: Path) -> str:
        assigned, read = self._backward_locals
        # An object may spend a weight's gradient on an update. Elsewhere, a dy that is read is
        # more likely for an output than for the labels y.
        candidates = assigned if path[0] == HELD else assigned - read
        own = [bare_name(str(path[-1]))]
        return next((name for name in sorted(candidates) if variable_of(name, own)), "")

    @cached_property
    def _backward_locals(self) -> tuple[set[str], set[str]]:
        return local_names(self.target.backward)

    @cached_property
    def _forward_variables(self) -> set[str]:
        inputs = {p.name for p in self.target.parameters}
        return local_names(self.target.forward)[0] - inputs


def omissions(
    evidence: Evidence, wanted: Sequence[Path] | None, requires_grad: Mapping[Path, bool]
) -> dict[Path, Omission]:
    """The inputs that should have a gradient, and have none."""
    found = {}
    for path, value in evidence.values.items():
        if path in evidence.matches:
            continue
        if wanted is None:
            is_excused = requires_grad.get(path) is False
            is_asked = requires_grad.get(path, False) or path in evidence.stored
        else:
            is_excused = not is_within(path, wanted)
            is_asked = path in wanted or kind(value) == "f"
        reason = "" if is_excused else evidence.reason(path)
        if reason or (is_asked and not is_excused):
            default = f"{name_of(evidence.target.backward)} gives no gradient for it"
            found[path] = Omission(reason or default, is_asked)
    return found
