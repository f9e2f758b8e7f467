"""The kinds of statement. Parsing makes them, and their walker has an entry for each."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from gradcli.core.errors import Place
from gradcli.read.python.imports import Import


@dataclass
class Expression:
    """A bare value, or the one after `return`."""

    place: Place
    value: ast.expr
    is_returned: bool = False


@dataclass
class Assign:
    """`a = b[i] = value`"""

    place: Place
    targets: list[ast.expr]
    value: ast.expr


@dataclass
class Update:
    """`target += value` and the like."""

    place: Place
    target: ast.expr
    op: ast.operator
    value: ast.expr


@dataclass(eq=False)
class FunctionDef:
    place: Place
    name: str
    parameters: dict[str, ast.expr | None]  # each with its default
    body: "Block"  # the last is the statement whose value is returned

    @cached_property
    def own_names(self) -> frozenset[str]:
        """Its local variables: in Python, every name that it sets anywhere."""
        return frozenset(name for statement in self.body for name in _names_set(statement))


Statement = Expression | Assign | Update | FunctionDef | Import
Block = list[Statement]


@dataclass
class Source:
    block: Block
    imported: list[str]  # the path of each import, wherever it stands
    dotted: set[tuple[str, str]]  # each `name.member`
    called: set[str]  # each name that stands before a bracket


def _names_set(statement: Statement) -> Iterator[str]:
    match statement:
        case FunctionDef(name=name):
            yield name
        case Import(paths=paths):
            yield from (name for name, _ in paths)
        case Update(target=target):
            yield from _names_in(target)
        case Assign(targets=targets):
            for target in targets:
                yield from _names_in(target)


def _names_in(target: ast.expr) -> Iterator[str]:
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, ast.Tuple | ast.List):
        for part in target.elts:
            yield from _names_in(part)


def directive(statement: Statement, name: str) -> list[ast.expr] | None:
    """The arguments of a statement such as `wrt(a, b)`."""
    match statement:
        case Expression(value=ast.Call(ast.Name(id=called), arguments)) if called == name:
            return arguments
    return None
