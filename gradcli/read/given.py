"""What a point gives: dicts and lists are taken apart, and settings told from numbers."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradcli.core.data.json_arrays import as_numbers
from gradcli.core.errors import GradError
from gradcli.core.point import Point, name_seed
from gradcli.core.report import Shape
from gradcli.core.trees import Path, children, map_leaves, path_name, path_of, plain

_WORD = re.compile(r"(?!(?:pi|π|e|True|False|inf|nan)\b)[^\W\d][\w-]*")


@dataclass(frozen=True)
class _Setting:
    value: str | None


class Given:
    """`values` and `shapes` are by names such as `x`, `params.W1` and `layers[0][1]`."""

    def __init__(self, point: Point, text: str) -> None:
        self._takes_words = "'" in text or '"' in text  # otherwise `x=y` is a slip, and no setting
        loaded = point.loaded_values()
        offered = point.offered()
        self.offered: dict[str, str] = {}  # the file of each name that the source may lack
        named = map(path_of, (*loaded, *point.shapes, *(point.wrt or ())))
        self._opened = {path[:end] for path in named for end in range(1, len(path))}
        self.paths: dict[str, Path] = {}
        self.values: dict[str, Any] = {}
        self._kinds: dict[Path, type] = {}
        for name, whole in loaded.items():
            if name in offered:
                whole = as_numbers(name, whole, offered[name])
            for path, value in self._leaves(path_of(name), whole):
                self.values[self._enter(path)] = value
                if name in offered:
                    self.offered[path_name(path)] = offered[name]
        self.settings = {n: v.value for n, v in self.values.items() if isinstance(v, _Setting)}
        self.shapes = {self._enter(path_of(name)): shape for name, shape in point.shapes.items()}
        self.roots = dict.fromkeys(path[0] for path in self.paths.values())

    def _enter(self, path: Path) -> str:
        self.paths.setdefault(name := path_name(path), path)
        return name

    def _leaves(self, path: Path, value: Any) -> Iterator[tuple[Path, Any]]:
        if isinstance(value, np.ndarray) and value.dtype.kind == "U" and not value.ndim:
            value = value.item()  # a setting that `train` saved
        if isinstance(value, str):
            value = self._from_text(value)
        elif value is None:
            value = _Setting(None)
        items = children(value)
        is_list = isinstance(value, list | tuple)
        if not items or (is_list and path not in self._opened and _is_array(value)):
            yield path, plain(value)
            return
        self._kinds[path] = tuple if isinstance(value, tuple) else list if is_list else dict
        for key, item in items:
            yield from self._leaves((*path, key), item)

    def _from_text(self, text: str) -> Any:
        """Text stays text if it is a constant expression, such as `randn(3)`."""
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if re.match(r"""\s*(?:None|["'{\[(])""", text):
                literal = ast.literal_eval(text.strip())
                if literal is None or isinstance(literal, str):
                    return _Setting(literal)
                if children(literal) and not _is_array(literal):
                    return literal
        return _Setting(text) if self._takes_words and _WORD.fullmatch(text) else text

    def form(self, root: str) -> Any:
        """A name's dict or list, with the name of each leaf in its place."""
        own = {name: path for name, path in self.paths.items() if path[0] == root}
        return self._form((root,), own)

    def _form(self, at: Path, own: dict[str, Path]) -> Any:
        groups: dict[Any, dict[str, Path]] = {}
        for name, path in own.items():
            if path == at and len(own) > 1:
                raise GradError(f"{name} is given both as one value and by its entries")
            if path == at:
                return name
            groups.setdefault(path[len(at)], {})[name] = path
        items = {key: self._form((*at, key), group) for key, group in groups.items()}
        kind = self._kinds.get(at, list)
        if kind is dict or items.keys() != set(range(len(items))):
            return items
        return kind(items[position] for position in range(len(items)))


def _is_array(value: Any) -> bool:
    """Whether a list is one array. Rows of numbers that differ in length are several."""
    if isinstance(value, dict):
        return False
    with suppress(ValueError, TypeError, OverflowError):
        array = np.asarray(value)
        if array.dtype.kind == "O":  # SymPy numbers and fractions
            return all(hasattr(entry, "__float__") for entry in array.flat)
        return array.dtype.kind != "U"
    return False


def with_containers(
    values: dict[str, Any], point: Point
) -> tuple[dict[str, Any], dict[str, Shape]]:
    """For Python code: values and shapes, with names such as `params.W1` put together or drawn."""
    paths = {name: path_of(name) for name in (*values, *point.shapes)}
    roots = {path[0] for path in paths.values() if path[1:]}
    inside = {name for name, path in paths.items() if path[0] in roots}
    shapes = {name: shape for name, shape in point.shapes.items() if name in inside}
    given = Given(Point({name: values[name] for name in values if name in inside}, shapes), "'")

    def entry(_: Path, name: str) -> Any:
        if name in given.values:
            return given.settings.get(name, given.values[name])
        generator = np.random.default_rng(name_seed(point.seed, name))
        return generator.standard_normal(given.shapes[name])

    whole = {name: value for name, value in values.items() if name not in inside}
    whole |= {root: map_leaves(entry, given.form(root)) for root in given.roots}
    return whole, {name: shape for name, shape in point.shapes.items() if name not in inside}
