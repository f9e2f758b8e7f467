"""The rows of the libraries' tables.

    names(parameters) -> sharing: meaning

The parameters are the library's own, as far as they are understood. The meaning is a formula in
bare names, in steps (see `step`) and in other rows by their paths, where `_` is the bare function
of the row's own name. An argument that the meaning leaves out must keep its default. A row with no
parameters is a constant, or an attribute of `self`. Without `-> sharing`, the result is new.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

_ROW = re.compile(r"([\w ]+?)(?:\((.*?)\))?(?: -> (\w+))?: (.+)")
AnyStep = TypeVar("AnyStep", bound=Callable[..., Any])


@dataclass(frozen=True)
class Row:
    path: str
    parameters: str
    sharing: str
    meaning: str

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @cached_property
    def tree(self) -> ast.expr:
        return ast.parse(self.meaning, mode="eval").body

    @cached_property
    def mentioned(self) -> set[str]:
        return {part.id for part in ast.walk(self.tree) if isinstance(part, ast.Name)}


FUNCTIONS: dict[str, Row] = {}
VALUES: dict[str, Row] = {}
STEPS: dict[str, Callable[..., Any]] = {}


def table(owners: str, text: str) -> None:
    """Give each of these modules or classes the rows of `text`. An indented line continues one."""
    for line in re.sub(r"\n +", " ", text).strip().splitlines():
        row = _ROW.fullmatch(line)
        assert row, line
        names, parameters, sharing, meaning = row.groups()
        rows = VALUES if parameters is None else FUNCTIONS
        for path in (f"{owner}.{name}" for owner in owners.split() for name in names.split()):
            assert path not in rows, path
            rows[path] = Row(path, parameters or "", sharing or "new", meaning)


def step(function: AnyStep) -> AnyStep:
    """Let meanings call a Python function, for what no formula says. It gets `ops` first."""
    assert function.__name__ not in STEPS, function
    STEPS[function.__name__] = function
    return function
