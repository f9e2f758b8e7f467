"""Gives a table's columns their names, and their labels their numbers."""

import re
import unicodedata
from typing import Any

import numpy as np

from gradcli.core.data.tables import Column, read_columns
from gradcli.core.errors import GradError
from gradcli.core.files import read_text

Labels = dict[str, tuple[str, ...]]  # for each column of text, in the order of their numbers


def read_table(path: str, names: list[str], labels: Labels) -> dict[str, Any]:
    """A column that cannot be read has its error for a value. New labels are added to `labels`."""
    text = read_text(path)
    try:
        columns = read_columns(text, not names)
        if names:
            return _split(columns, names, labels)
    except GradError as error:
        raise GradError(f"{path}: {error}") from None
    values: dict[str, Any] = {}
    for column in columns:
        name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", column.title)).strip("_")
        name = column.title if column.title.isidentifier() else name
        try:
            if name in values:
                raise GradError(f"two columns are called {name}")
            values[name] = _vector(column, name, labels)
        except GradError as error:
            values[name] = GradError(f"{path}: {error}")
    return {name: value for name, value in values.items() if name.isidentifier()}


def _split(columns: list[Column], names: list[str], labels: Labels) -> dict[str, Any]:
    if not columns[0].title and columns[-1].title:
        columns = columns[1:]  # the rows' names, as pandas and R write them
    if len(columns) < len(names):
        raise GradError(f"{','.join(names)} needs {len(names)} columns, not {len(columns)}")
    matrix, *others = names
    if len(columns) == 1:
        return {matrix: _vector(columns[0], matrix, labels)}
    width = len(columns) - len(others)
    parts = [
        _numbers(each, f"{matrix}[:, {at}]", labels) for at, each in enumerate(columns[:width])
    ]
    values = {matrix: np.column_stack(parts).astype(float, copy=False)}
    for name, column in zip(others, columns[width:], strict=True):
        values[name] = _vector(column, name, labels)
    return values


def _vector(column: Column, name: str, labels: Labels) -> Any:
    """Whole numbers become integers, so that they can serve as classes and indices."""
    values = _numbers(column, name, labels)
    is_whole = np.all(np.abs(values) < 2**31) and np.all(values % 1 == 0)
    return values.astype(int if is_whole else float)


def _numbers(column: Column, name: str, labels: Labels) -> Any:
    if column.fault:
        raise GradError(column.fault)
    known = labels.setdefault(name, column.labels)
    if bool(known) != bool(column.labels):
        raise GradError(f"{name} has labels in one file and numbers in another")
    if not known:
        return column.values
    numbers = {label: number for number, label in enumerate(known)}
    for label in column.labels:
        if label not in numbers:
            listed = ", ".join(known[:12])
            raise GradError(f"{name} has the label {label!r}, which is not one of {listed}")
    return np.array([numbers[label] for label in column.labels])[column.values]
