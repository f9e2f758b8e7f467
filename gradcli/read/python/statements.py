"""The kinds of statement. Parsing makes them, and their walker has an entry for each."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from types import UnionType

from gradcli.core.errors import GradError, Place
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
    body: "Block"
    rest: str = ""  # the name of `*args`
    extra: str = ""  # the name of `**kwargs`
    keyword_only: frozenset[str] = frozenset()

    @cached_property
    def own_names(self) -> frozenset[str]:
        """Its local variables: in Python, every name that it sets anywhere."""
        return names_set(self.body)


@dataclass
class If:
    place: Place
    test: ast.expr
    body: "Block"
    orelse: "Block" = field(default_factory=list)


@dataclass
class For:
    place: Place
    target: ast.expr
    source: ast.expr
    body: "Block"
    orelse: "Block" = field(default_factory=list)


@dataclass
class While:
    place: Place
    test: ast.expr
    body: "Block"
    orelse: "Block" = field(default_factory=list)


@dataclass
class Jump:
    place: Place
    word: str  # break or continue


@dataclass
class Assert:
    place: Place
    test: ast.expr


@dataclass
class Raise:
    place: Place
    text: str


@dataclass
class Unreadable:
    """A line in a branch, which is an error only if the branch is taken."""

    place: Place
    error: GradError


Compound = If | For | While
Simple = Expression | Assign | Update | Import | Jump | Assert | Raise | Unreadable
Statement = Simple | Compound | FunctionDef
Block = list[Statement]


@dataclass
class Source:
    block: Block
    imported: list[str]  # the path of each import, wherever it stands
    dotted: set[tuple[str, str]]  # each `name.member`
    called: set[str]  # each name that stands before a bracket


def flattened(block: Block) -> Iterator[Statement]:
    """The statements of a block and of its branches and loops, but not those of its helpers."""
    for statement in block:
        yield statement
        if isinstance(statement, Compound):
            yield from flattened([*statement.body, *statement.orelse])


def names_set(block: Block) -> frozenset[str]:
    return frozenset(name for statement in flattened(block) for name in _names_set(statement))


def _names_set(statement: Statement) -> Iterator[str]:
    match statement:
        case FunctionDef(name=name):
            yield name
        case Import(paths=paths):
            yield from (name for name, _ in paths)
        case Update(target=target) | For(target=target):
            yield from _names_in(target)
        case Assign(targets=targets):
            for target in targets:
                yield from _names_in(target)


def _names_in(target: ast.expr) -> Iterator[str]:
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, ast.Starred):
        yield from _names_in(target.value)
    elif isinstance(target, ast.Tuple | ast.List):
        for part in target.elts:
            yield from _names_in(part)


def directive(statement: Statement, name: str) -> list[ast.expr] | None:
    """The arguments of a statement such as `wrt(a, b)`."""
    match statement:
        case Expression(value=ast.Call(ast.Name(id=called), arguments)) if called == name:
            return arguments
    return None


def set_within(block: Block, kind: type | UnionType) -> list[str]:
    """The variables that statements of a kind assign to, whole or in part; the latest last."""
    names: list[str] = []
    for statement in flattened([each for each in block if isinstance(each, kind)]):
        if isinstance(statement, Assign | Update):
            for target in (
                [statement.target] if isinstance(statement, Update) else statement.targets
            ):
                while isinstance(target, ast.Subscript):
                    target = target.value
                names += _names_in(target)
    return [*dict.fromkeys(reversed(names))][::-1]
