"""Decide which returned gradient belongs to which input."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice
from typing import Any

import numpy as np

from gradcli.adapters.function_text import is_generated
from gradcli.adapters.parameters.held import HELD
from gradcli.adapters.targets import Arguments, Target, name_of
from gradcli.core.errors import GradError
from gradcli.core.gradient_names import bare_name, is_named_for, target_names
from gradcli.core.trees import Path, children, is_within, item_at, leaves, path_name, plain, stacked

Matches = dict[Path, Path]  # an input's place in the arguments -> its gradient's in the result
Returned = dict[Path, Any]  # gradients, by their place in the result

_MOST_WAYS = 10_000


@dataclass
class Matcher:
    target: Target
    arguments: Arguments
    reals: list[Path]  # inputs that hold floats
    wholes: list[Path]  # inputs that hold whole numbers, and would take floats
    wanted: list[Path] | None  # the user's choice, in order; each may be a container
    names: Sequence[str]  # the variables that are returned, if known
    # Found on the way: the inputs whose gradient is None, and gradients whose key names no input.
    nones: list[Path] = field(default_factory=list)
    strays: dict[str, Any] = field(default_factory=dict)

    def match(self, result: Any) -> Matches:
        if not self.target.held:
            return self._returned(result)
        returned, stored = result
        self.strays |= stored.strays
        places: Matches = {(name,): (1, 1, name) for name in stored.inputs}
        for name, gradient in stored.gradients.items():
            if gradient is not None:
                places[HELD, name] = (1, 0, name)
        if returned is None and (places or stored.gradients):
            return places
        wanted = [path for path in self.wanted or [] if path[0] != HELD or not stored.gradients]
        matches = replace(self, wanted=wanted)._returned(returned)
        # What is returned is what the caller uses, whatever the sublayers keep.
        return {path: (0, *place) for path, place in matches.items()} | {
            path: place for path, place in places.items() if path not in matches
        }

    def _returned(self, returned: Any) -> Matches:
        if returned is None:
            raise GradError(f"{name_of(self.target.backward)} returns no gradient")
        if isinstance(returned, Mapping):
            return self._by_key((), (), returned)
        whole: Returned = {(): returned}
        items = whole
        if isinstance(returned, list | tuple):
            items = {(i,): item for i, item in enumerate(returned)}
        elif np.ndim(plain(returned)) == 1 and not self._shape_fits(whole):
            scalars: Returned = {(i,): item for i, item in enumerate(returned[:_MOST_WAYS])}
            items = scalars if len(scalars) > 1 and self._shape_fits(scalars) else whole
        owners = self._by_name(items) or self._by_count(items)
        if not owners and self._shape_fits(whole):  # one gradient, of a list or a vector
            items, owners = whole, self._by_count(whole)
        matches: Matches = {}
        for owner, place in zip(owners or self._by_shape(items), items, strict=True):
            matches |= self._descend(owner, place, items[place])
        return matches

    def _value(self, path: Path) -> Any:
        return item_at(self.arguments, path)

    def _slots(self) -> list[Path]:
        """The arguments in order, with *args spread out."""
        starred = [p.name for p in self.target.parameters if p.kind is p.VAR_POSITIONAL]
        return [
            path
            for name, value in self.arguments.items()
            for path in ([(name, i) for i in range(len(value))] if name in starred else [(name,)])
        ]

    def _candidates(self) -> list[list[Path]]:
        """Sets of arguments that the gradients may be for, likeliest first."""
        defaults = {p.name for p in self.target.parameters if p.default is not p.empty} | {HELD}
        real, numeric = (
            [slot for slot in self._slots() if any(path[: len(slot)] == slot for path in paths)]
            for paths in (self.reals, self.reals + self.wholes)
        )
        required = [[slot for slot in each if slot[0] not in defaults] for each in (real, numeric)]
        return [self.wanted or [], *required, real, numeric]

    def _by_name(self, items: Returned) -> list[Path]:
        names = self.names
        owners = [self._owner(name, ()) for name in names]
        # In `return x * y, y, x`, y is only the value of a gradient, and does not say whose.
        found = [o for o, name in zip(owners, names, strict=True) if o and o != (name,)]
        if not len(set(found)) == len(owners) == len(items):
            return []
        wanted = self.wanted or []
        if len(wanted) == len(items) and not all(is_within(path, found) for path in wanted):
            return []
        by_count = self._by_count(items)
        if not by_count or not self._all_fit(by_count, items):
            return found
        if not self._all_fit(found, items):
            return []
        is_shuffled = found != by_count and set(found) == set(by_count)
        if is_shuffled and not self.wanted and not is_generated(self.target.backward):
            order = ",".join(map(path_name, found))
            raise GradError(
                f"{name_of(self.target.backward)} returns {', '.join(names)}, but the inputs come "
                f"as {', '.join(map(path_name, by_count))}; put them in order, or if that is "
                f"meant, say so with --wrt {order}"
            )
        return found

    def _owner(self, name: Any, within: Path) -> Path | None:
        """The outermost value inside `within` that a gradient's name refers to."""
        inner = {
            path[:depth]
            for path, _ in leaves(self._value(within), within)
            for depth in range(len(within) + 1, len(path) + 1)
        }
        named = [path for path in inner if is_named_for(name, _own_name(path))]
        # With inputs called x and dx, a gradient called dx is for x.
        rank = {
            path: (len(path), (path[-1] == name) == (not within), -len(str(path[-1])))
            for path in named
        }
        best = [path for path in named if rank[path] == min(rank.values())]
        return best[0] if len(best) == 1 else None

    def _by_count(self, items: Returned) -> list[Path]:
        """A likely set of inputs with as many members as there are gradients."""
        if self.target.has_engine:
            return [*self._slots(), *[()] * len(items)][: len(items)]
        numeric = [path for path, _ in leaves(self.arguments) if path in self.reals + self.wholes]
        options = [*self._candidates(), self._slots(), self.reals, numeric]
        options = [option for option in options if len(option) == len(items)]
        if fitting := [option for option in options if self._all_fit(option, items)]:
            return fitting[0]
        has_other_reading = self._shape_fits(items) or self._shape_fits({(): [*items.values()]})
        return options[0] if options and not has_other_reading else []

    def _all_fit(self, owners: Sequence[Path], items: Returned) -> bool:
        return all(map(_fits, map(self._value, owners), items.values()))

    def _shape_fits(
        self, items: Returned, fits: Callable[[Any, Any], bool] | None = None
    ) -> list[list[Path]]:
        """The ways to give the gradients, in order, to likely arguments of their shapes."""
        for candidates in self._candidates()[1:]:
            ways = islice(combinations(candidates, len(items)), _MOST_WAYS)
            fitting = [
                list(way)
                for way in ways
                if all(map(fits or _fits, map(self._value, way), items.values()))
            ]
            if fitting:
                return fitting
        return []

    def _by_shape(self, items: Returned) -> list[Path]:
        # The right size in the wrong shape is still a match, for the check to report.
        ways = self._shape_fits(items) or self._shape_fits(items, lambda a, b: _size(a) == _size(b))
        wanted = set(self.wanted or [])
        ways = [way for way in ways if wanted <= set(way) or set(way) <= wanted]
        if len(ways) > 1:
            targets = target_names([str(name) for name in self.arguments])
            ways = [way for way in ways if all(path[0] not in targets for path in way)]
        if len(ways) == 1:
            return ways[0]
        candidates = self._candidates()[-1]
        if not candidates:
            raise GradError(f"{self.target.name} has no real input to differentiate by")
        count = "1 gradient" if len(items) == 1 else f"{len(items)} gradients"
        start = f"{name_of(self.target.backward)} returns {count}"
        names = ", ".join(map(path_name, candidates))
        if len(items) > len(candidates):
            raise GradError(f"{start}, but the only real inputs are {names}")
        raise GradError(f"{start} for the inputs {names}; say which, in order, with --wrt")

    def _by_key(self, owner: Path, place: Path, gradients: Mapping[Any, Any]) -> Matches:
        matches: Matches = {}
        names = {path[-1] for path, _ in leaves(self.arguments)} | set(self.arguments)
        for key, gradient in gradients.items():
            inner = self._owner(key, owner)
            if not owner and key in self.arguments and set(gradients) <= names:
                inner = (key,)
            if inner:
                matches |= self._descend(inner, (*place, key), gradient)
            else:
                self.strays[str(key)] = gradient
        return matches

    def _descend(self, owner: Path, place: Path, gradient: Any) -> Matches:
        if not owner:
            return {}
        if gradient is None:
            self.nones.append(owner)
            return {}
        inner = children(self._value(owner))
        if inner is None:
            return {owner: place}
        if isinstance(gradient, Mapping):
            return self._by_key(owner, place, gradient)
        count = len(gradient) if children(gradient) or np.ndim(plain(gradient)) else 1
        if count != len(inner) or not hasattr(gradient, "__getitem__"):
            raise GradError(
                f"{path_name(owner)} has {len(inner)} items, but its gradient has {count}"
            )
        matches: Matches = {}
        for position, (key, _) in enumerate(inner):
            matches |= self._descend((*owner, key), (*place, position), gradient[position])
        return matches


def _own_name(path: Path) -> Any:
    """W, for an object's params['W'] or fc.W too."""
    return bare_name(path[-1]) if path[0] == HELD else path[-1]


def _size(tree: Any) -> int:
    return sum(np.size(plain(leaf)) for _, leaf in leaves(tree))


def _fits(value: Any, gradient: Any) -> bool:
    """Whether a gradient has the structure and shape of a value."""
    if gradient is None:
        return True
    if isinstance(value, Mapping) or isinstance(gradient, Mapping):
        return isinstance(value, Mapping) and isinstance(gradient, Mapping)
    if isinstance(value, list | tuple):
        has_items = isinstance(gradient, list | tuple) or np.ndim(plain(gradient)) == 1
        return has_items and len(value) == len(gradient) and all(map(_fits, value, gradient))
    if isinstance(gradient, list | tuple):
        gradient = stacked(gradient)
    return gradient is not None and np.shape(value) == np.shape(plain(gradient))
