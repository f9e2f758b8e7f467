"""Source text to statements: assignments, helpers and expressions."""

import ast
import keyword
from collections.abc import Collection, Iterator
from itertools import pairwise

from gradcli.core.errors import GradError, Place
from gradcli.read.formulas import run_together
from gradcli.read.formulas.python_words import with_calls
from gradcli.read.formulas.syntax import parse
from gradcli.read.formulas.tokens import Token, split_statements, top_level
from gradcli.read.python.imports import is_import, read_import
from gradcli.read.python.statements import (
    Assign,
    Block,
    Expression,
    FunctionDef,
    Source,
    Statement,
    Update,
)

_UPDATES: dict[str, type[ast.operator]] = {
    "+=": ast.Add,
    "-=": ast.Sub,
    "*=": ast.Mult,
    "/=": ast.Div,
    "@=": ast.MatMult,
    "**=": ast.Pow,
    "^=": ast.Pow,
    "//=": ast.FloorDiv,
    "%=": ast.Mod,
    "&=": ast.BitAnd,
    "|=": ast.BitOr,
}
_BLOCKS = ("if", "elif", "else", "for", "while", "class", "with", "try")


def read(text: str, named: Collection[str] | None = None) -> Source:
    """`named` holds the names that the point gives, if the text may have inputs."""
    lines = with_calls(split_statements(text))
    if named is not None:
        lines = run_together.separate(lines, named)
    for previous, tokens in pairwise(lines):
        first, start = tokens[0], previous[0].place
        indented = first.place.line > start.line and first.place.column > start.column
        if first.text == "+" or (first.text == "-" and indented):
            raise GradError(
                "is this line a new statement, or the rest of the last one? To continue a line, "
                "end it with the operator, or put brackets around the whole",
                first.place,
            )
    source = Source(_block(iter(lines), None), [], set(), set())
    for tokens in lines:
        if is_import(tokens):
            source.imported += [path for _, path in read_import(tokens).paths]
        else:
            _note_names(tokens, source)
    return source


def _note_names(tokens: list[Token], source: Source) -> None:
    for at, token in enumerate(tokens[1:-1], 1):
        if token.text in ("(", ".") and (at < 2 or tokens[at - 2].text != "."):
            name = tokens[at - 1].text
            if token.text == "(":
                source.called.add(name)
            else:
                source.dotted.add((name, tokens[at + 1].text))


def _block(lines: Iterator[list[Token]], owner: Token | None) -> Block:
    """Statements up to the `return` of the helper `owner`, or to the end of the text."""
    block: Block = []
    for tokens in lines:
        first = tokens[0]
        if _is_ignored(tokens):
            continue
        if is_import(tokens):
            block.append(read_import(tokens))
        elif first.text == "return":
            block.append(_returned(tokens))
            if owner:
                return block
        elif first.text == "def" and len(tokens) > 1 and tokens[1].kind == "name":
            block.append(_definition(tokens[1:], lines))
        elif first.text in _BLOCKS and any(token.text == ":" for _, token in top_level(tokens)):
            advice = "write `a if condition else b`" if first.text[0] in "ie" else "use arrays"
            raise GradError(f"there are no `{first.text}` blocks; {advice}", first.place)
        else:
            block.append(_statement(tokens))
    if owner:
        raise GradError(f"the helper {owner.text} has no `return`", owner.place)
    return block


def _is_ignored(tokens: list[Token]) -> bool:
    words = [token.text for token in tokens[:6]]
    docstring = len(tokens) == 1 and tokens[0].kind == "string"
    is_seed = "".join(words[1:]).startswith((".random.seed(", ".manual_seed("))
    return docstring or is_seed or words[:2] == ["print", "("]


def _returned(tokens: list[Token]) -> Statement:
    place = tokens[0].place
    return _lambda("lambda", tokens[1:], place) or Expression(place, parse(tokens[1:], place), True)


def _lambda(name: str, tokens: list[Token], place: Place) -> FunctionDef | None:
    """The helper that `lambda a: ...` defines. With no colon, lambda is a variable."""
    colon = next((at for at, token in top_level(tokens) if token.text == ":"), None)
    if colon is None or tokens[0].text != "lambda":
        return None
    body = _returned(tokens[colon:])
    return FunctionDef(place, name, _parameters(tokens[1:colon]), [body])


def _definition(tokens: list[Token], lines: Iterator[list[Token]]) -> FunctionDef:
    name = tokens[0]
    outside = list(top_level(tokens))
    colon = next((at for at, token in outside if token.text == ":"), None)
    if colon is None or [token.text for _, token in outside[1:3]] != ["(", ")"]:
        raise GradError("write a helper as `def name(a, b): return ...`", name.place)
    rest = tokens[colon + 1 :]
    body = _block(iter([rest]), None) if rest else []
    if not rest or rest[0].text != "return":
        body += _block(lines, name)
    return FunctionDef(name.place, name.text, _parameters(tokens[2 : outside[2][0]]), body)


def _split(tokens: list[Token], separator: str) -> list[list[Token]]:
    cuts = [-1, *(at for at, token in top_level(tokens) if token.text == separator), len(tokens)]
    return [tokens[start + 1 : end] for start, end in pairwise(cuts)]


def _parameters(tokens: list[Token]) -> dict[str, ast.expr | None]:
    parameters: dict[str, ast.expr | None] = {}
    for part in filter(None, _split(tokens, ",")):
        name, (head, *default) = part[0], _split(part, "=")
        if name.kind != "name" or name.text in parameters or (head[1:] and head[1].text != ":"):
            raise GradError("a helper's parameters must be distinct, plain names", name.place)
        parameters[name.text] = parse(default[0], name.place) if default else None
    return parameters


def _target(tokens: list[Token], place: Place) -> ast.expr:
    """Most targets are one name, and sparing those the parser halves its calls."""
    if len(tokens) != 1 or tokens[0].kind != "name" or keyword.iskeyword(tokens[0].text):
        return parse(tokens, place)
    line, column = tokens[0].place
    return ast.Name(tokens[0].text, ast.Load(), lineno=line, col_offset=column)


def _statement(tokens: list[Token]) -> Statement:
    place, end = tokens[0].place, tokens[-1].place
    for at, token in top_level(tokens):
        if token.text in _UPDATES:
            target, value = _target(tokens[:at], place), parse(tokens[at + 1 :], end)
            return Update(place, target, _UPDATES[token.text](), value)
        if token.text == "=":
            break
    else:
        return Expression(place, parse(tokens, end))

    head, rest = tokens[:at], tokens[at + 1 :]
    named = bool(head) and head[0].kind == "name"
    if named and (helper := _lambda(head[0].text, rest, place)):
        return helper
    if named and len(head) > 2 and head[1].text == "(" and head[-1].text == ")":  # f(x, y) = ...
        body = Expression(place, parse(rest, end))
        return FunctionDef(place, head[0].text, _parameters(head[2:-1]), [body])
    *targets, value_tokens = _split(tokens, "=")
    trees = [_target(_split(target, ":")[0], place) for target in targets]
    return Assign(place, trees, parse(value_tokens, end))
