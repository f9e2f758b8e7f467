"""Reads what `--data` names: FILE, X=FILE or X,y=FILE."""

import json
import os
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gradcli.core import limits
from gradcli.core.errors import GradError, Place
from gradcli.core.files import read_text

_NAMED = re.compile(r"([^\W\d][\w.]*(?:\s*,\s*[^\W\d][\w.]*)*)\s*=\s*(.+)")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")


@dataclass
class Data:
    values: dict[str, Any] = field(default_factory=dict)  # a GradError for an unreadable column
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # () for a column of numbers
    # The names that a file chose, which the source may lack, and the file of each.
    offered: dict[str, str] = field(default_factory=dict)


def _parts(spec: str) -> tuple[list[str], str]:
    named = _NAMED.fullmatch(spec)
    if not named or os.path.exists(spec):
        return [], spec
    return [name.strip() for name in named[1].split(",")], os.path.expanduser(named[2])


def path_in(spec: str) -> str:
    return _parts(spec)[1]


def from_folder(folder: Path, spec: str) -> str:
    if (folder / spec).exists():
        return str(folder / spec)
    names, path = _parts(spec)
    return f"{','.join(names)}={folder / path}" if names else str(folder / path)


def is_table(path: str) -> bool:
    return Path(path).suffix.lower() in _TABLE_SUFFIXES


def read_data(specs: Iterable[str], like: Data | None = None) -> Data:
    """Later files override earlier ones. Labels keep the numbers that they have in `like`."""
    data = Data(labels=dict(like.labels) if like else {})
    for spec in specs:
        names, path = _parts(spec)
        suffix = Path(path).suffix.lower()
        if len(set(names)) < len(names):
            raise GradError(f"{spec} gives a name twice")
        if suffix in (".xlsx", ".xls", ".ods"):
            raise GradError(f"{path} is a workbook; save its sheet as CSV")
        if names and suffix in (".npz", ".json"):
            raise GradError(f"{path} names its own values, so give it without {names[-1]}=")
        if names or is_table(path):
            from gradcli.core.data.naming import read_table

            values = read_table(path, names, data.labels)
        else:
            values = _read_archive(path) if suffix == ".npz" else _read_json(path)
        data.values |= values
        if not names:
            data.offered |= dict.fromkeys(values, path)
    return data


def _read_json(path: str) -> dict[str, Any]:
    try:
        values = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        message = f"this is not JSON or an .npz file, nor named .csv or .tsv: {error.msg}"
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
