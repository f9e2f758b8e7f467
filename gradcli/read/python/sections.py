"""The sections of a source: the forward pass, `wrt(...)`, `backward(f)` and the lines after it."""

import ast
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from gradcli.core.errors import GradError, Place
from gradcli.read.formulas.syntax import place_of
from gradcli.read.python.statements import Assign, Block, Expression, FunctionDef, directive


@dataclass(frozen=True)
class Sections:
    forward: Block  # its last statement gives the output
    wanted: dict[str, Place | None]  # the names in wrt(...)
    output_name: str  # the text in backward(...), if the source has that
    backward: Block


def sections_of(block: Block, given: Collection[str] = (), asked: Collection[str] = ()) -> Sections:
    forward: Block = []
    backward: Block = []
    wanted: list[ast.expr] = []
    output_name = ""
    for at, statement in enumerate(block):
        if (names := directive(statement, "wrt")) is not None:
            wanted += names
        elif (output := directive(statement, "backward")) is not None:
            if len(output) != 1:
                raise GradError("name the output, as in backward(f)", statement.place)
            forward.append(Expression(place_of(output[0]), output[0]))
            output_name, backward = ast.unparse(output[0]), block[at + 1 :]
            break
        else:
            forward.append(statement)
    if not forward:
        raise GradError("there is nothing to differentiate: the source is empty")
    if isinstance(forward[-1], FunctionDef):
        forward += _call_of(forward[-1], given, {*asked, *map(ast.unparse, wanted)})
    return Sections(forward, _wanted_names(wanted), output_name, backward)


def _call_of(helper: FunctionDef, given: Collection[str], asked: Collection[str]) -> Block:
    """A source that ends with a helper means that helper, of inputs named as its parameters."""
    at: dict[str, Any] = {"lineno": helper.place.line, "col_offset": helper.place.column}
    required = [name for name, default in helper.parameters.items() if default is None]
    arguments: list[ast.expr] = [ast.Name(name, **at) for name in required]
    chosen = [name for name in helper.parameters if name in {*given, *asked} - {*required}]
    keywords = [ast.keyword(name, ast.Name(name, **at), **at) for name in chosen]
    call = ast.Call(ast.Name(helper.name, **at), arguments, keywords, **at)
    defaults: Block = [
        Assign(helper.place, [ast.Name(name, **at)], default)
        for name in chosen
        if name not in given and (default := helper.parameters[name])
    ]
    return [*defaults, Expression(helper.place, call)]


def _wanted_names(trees: list[ast.expr]) -> dict[str, Place | None]:
    for tree in trees:
        if not isinstance(tree, ast.Name | ast.Attribute | ast.Subscript):
            raise GradError("wrt takes the names of inputs, as in wrt(W, b)", place_of(tree))
    return {ast.unparse(tree): place_of(tree) for tree in trees}
