"""Source text to statements: assignments, helpers and expressions."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from gradcli.errors import GradError, Place
from gradcli.language import run_together
from gradcli.language.expressions import parse
from gradcli.language.tokens import Token, statements, top_level

_UPDATES: dict[str, type[ast.operator]] = {
    "+=": ast.Add,
    "-=": ast.Sub,
    "*=": ast.Mult,
    "/=": ast.Div,
    "@=": ast.MatMult,
    "**=": ast.Pow,
    "^=": ast.Pow,
    "//=": ast.FloorDiv,
}
_BLOCKS = ("if", "elif", "else", "for", "while", "class", "with", "try")


@dataclass
class Statement:
    """`targets = value`, `target += value`, or a bare value."""

    place: Place
    value: ast.expr
    targets: list[ast.expr] = field(default_factory=list)
    update: ast.operator | None = None


@dataclass
class Helper:
    place: Place
    name: str
    parameters: dict[str, ast.expr | None]  # each with its default
    body: list["Statement | Helper"]  # the last is the statement whose value is returned


def read(text: str, named: Collection[str] | None = None) -> list[Statement | Helper]:
    """`named` holds the names that the point gives, if the text may have inputs."""
    lines = statements(text)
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
    return _block(iter(lines), None)


def _block(lines: Iterator[list[Token]], owner: Token | None) -> list[Statement | Helper]:
    """Statements up to the `return` of the helper `owner`, or to the end of the text."""
    block: list[Statement | Helper] = []
    for tokens in lines:
        first = tokens[0]
        if _is_ignored(tokens):
            continue
        if first.text == "return":
            block.append(Statement(first.place, parse(tokens[1:], first.place)))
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
    if words[0] in ("import", "from"):
        return len(tokens) > 1 and tokens[1].kind == "name"
    docstring = len(tokens) == 1 and tokens[0].kind == "string"
    return docstring or words[:2] == ["print", "("] or "".join(words[1:]) == ".random.seed("


def _definition(tokens: list[Token], lines: Iterator[list[Token]]) -> Helper:
    name = tokens[0]
    outside = list(top_level(tokens))
    colon = next((at for at, token in outside if token.text == ":"), None)
    if colon is None or [token.text for _, token in outside[1:3]] != ["(", ")"]:
        raise GradError("write a helper as `def name(a, b): return ...`", name.place)
    rest = tokens[colon + 1 :]
    body = _block(iter([rest]), None) if rest else []
    if not rest or rest[0].text != "return":
        body += _block(lines, name)
    return Helper(name.place, name.text, _parameters(tokens[2 : outside[2][0]]), body)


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


def _statement(tokens: list[Token]) -> Statement | Helper:
    place, end = tokens[0].place, tokens[-1].place
    for at, token in top_level(tokens):
        if token.text in _UPDATES:
            target, value = parse(tokens[:at], place), parse(tokens[at + 1 :], end)
            return Statement(place, value, [target], _UPDATES[token.text]())
        if token.text == "=":
            break
    else:
        return Statement(place, parse(tokens, end))

    head, rest = tokens[:at], tokens[at + 1 :]
    named = bool(head) and head[0].kind == "name"
    colon = next((i for i, token in top_level(rest) if token.text == ":"), None)
    if named and colon is not None and rest[0].text == "lambda":
        parameters, rest = rest[1:colon], rest[colon + 1 :]
    elif named and len(head) > 2 and head[1].text == "(" and head[-1].text == ")":
        parameters = head[2:-1]  # f(x, y) = ...
    else:
        *targets, value_tokens = _split(tokens, "=")
        trees = [parse(_split(target, ":")[0], place) for target in targets]
        return Statement(place, parse(value_tokens, end), trees)
    return Helper(
        place, head[0].text, _parameters(parameters), [Statement(place, parse(rest, end))]
    )
