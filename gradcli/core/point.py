"""The point at which a gradient is taken, as the user gave it."""

import math
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gradcli.core import limits
from gradcli.core.data.sources import Data, path_in, read_data
from gradcli.core.errors import GradError, Place

if TYPE_CHECKING:
    from gradcli.core.report import Shape

_NEXT_PAIR = re.compile(r"[,;]\s*(?=[^\W\d](?:[\w.]|\[[^\[\]]*\])*\s*=(?!=))")


@dataclass(frozen=True)
class Point:
    values: dict[str, Any] = field(default_factory=dict)  # text as typed, or a value
    shapes: dict[str, "Shape"] = field(default_factory=dict)
    wrt: tuple[str, ...] | None = None
    seed: int = 0
    data: tuple[str, ...] = ()  # files of further values

    def loaded_values(self) -> dict[str, Any]:
        """The values of the data files, overridden by those given one by one."""
        return self._files.values | self.values

    @cached_property
    def _files(self) -> Data:
        return read_data(self.data)

    @property
    def data_paths(self) -> list[str]:
        return [path_in(spec) for spec in self.data]

    def offered(self) -> dict[str, str]:
        """The names that only a file gives, which the source may lack, with the file of each."""
        return {name: path for name, path in self._files.offered.items() if name not in self.values}

    def labels(self) -> dict[str, tuple[str, ...]]:
        """The labels of each column of text, in the order of their numbers."""
        return {name: labels for name, labels in self._files.labels.items() if labels}

    def other_values(self, specs: Iterable[str]) -> dict[str, Any]:
        """The values of other files, whose labels get the numbers that they have here."""
        return read_data(specs, self._files).values


def parse_pairs(options: Iterable[str], flag: str) -> dict[str, str]:
    """Split `x=3,y=[1, 2]` options into names and texts."""
    pairs: dict[str, str] = {}
    for option in options:
        parts: list[str] = []
        for piece in _NEXT_PAIR.split(option):
            if parts and _has_open_bracket(parts[-1]):
                parts[-1] += f", {piece}"
            else:
                parts.append(piece)
        for part in parts:
            name, _, text = (side.strip() for side in part.partition("="))
            if not name or not text:
                raise GradError(f"{flag} takes NAME=VALUE, not {part[:40]!r}")
            if pairs.setdefault(name, text) != text:
                raise GradError(f"{flag} gives {name} twice")
    return pairs


def _has_open_bracket(text: str) -> bool:
    return sum(map(text.count, "([{")) > sum(map(text.count, ")]}"))


def parse_names(options: Iterable[str]) -> tuple[str, ...] | None:
    """The names in options such as `W,b` and `W b`, or None if there are none."""
    return tuple(dict.fromkeys(" ".join(options).replace(",", " ").split())) or None


def parse_shape(name: str, text: str) -> "Shape":
    sizes = re.split(r"\s*[xX×,*]\s*", text.strip("()[], "))
    if not all(re.fullmatch("[0-9]{1,30}", size) and int(size) for size in sizes):
        raise GradError(f"--shape {name}={text}: write positive sizes, as in {name}=4x3")
    shape = tuple(map(int, sizes))
    check_size(shape, name)
    return shape


def check_size(shape: "Shape", name: str, place: Place | None = None) -> None:
    if math.prod(shape) > limits.ARRAY_ENTRIES:
        limit = f"{limits.ARRAY_ENTRIES:,} array entries"
        raise GradError(f"{name} has shape {shape}, which is over the limit of {limit}", place)
    if len(shape) > limits.AXES:
        raise GradError(f"{name} is over the limit of {limits.AXES} axes", place)


def name_seed(seed: int, name: str) -> list[int]:
    """A seed of its own for each name, so that one input's draw does not shift another's."""
    return [seed, zlib.crc32(name.encode(errors="replace"))]
