"""The point at which a gradient is taken, as the user gave it."""

import json
import math
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gradcli.core import limits
from gradcli.core.errors import GradError, Place
from gradcli.core.files import read_text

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
        loaded = {name: value for path in self.data for name, value in read_data(path).items()}
        return loaded | self.values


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


def read_data(path: str) -> dict[str, Any]:
    if Path(path).suffix.lower() == ".npz":
        return _read_archive(path)
    try:
        values = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        message = f"this is not JSON or an .npz file: {error.msg}"
        raise GradError(message, Place(error.lineno, error.colno)).within(error.doc, path) from None
    except (ValueError, RecursionError) as error:
        raise GradError(f"cannot read {path}: {error}") from None
    if not isinstance(values, dict):
        raise GradError(f'{path} must hold an object of names and values, like {{"x": [1, 2]}}')
    return values


def _read_archive(path: str) -> dict[str, Any]:
    import zipfile

    import numpy as np

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.filelist) > 8.1 * limits.ARRAY_ENTRIES:
                raise ValueError(f"it is over the limit of {limits.ARRAY_ENTRIES:,} array entries")
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise GradError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
