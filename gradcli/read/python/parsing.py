"""Source text to statements: assignments, helpers, branches, loops and expressions."""

import ast
import keyword
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from typing import Any

from gradcli.core.errors import GradError, Place
from gradcli.read.formulas import printed
from gradcli.read.formulas.python_words import with_calls
from gradcli.read.formulas.syntax import parse
from gradcli.read.formulas.tokens import Token, split_statements, top_level
from gradcli.read.python.imports import is_import, read_import
from gradcli.read.python.layout import SourceLine, arrange
from gradcli.read.python.statements import (
    Assert,
    Assign,
    Block,
    Compound,
    Expression,
    For,
    FunctionDef,
    If,
    Jump,
    Raise,
    Source,
    Statement,
    Unreadable,
    Update,
    While,
    flattened,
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
# Decorators and `with` blocks that change how code runs, and not what it gives.
_IDLE_DECORATORS = {"jit", "njit", "script", "compile", "checkpoint", "remat", "staticmethod"}
_IDLE_CONTEXTS = frozenset(("errstate", "enable_grad", "catch_warnings", "named_scope"))
_REFUSED = {
    "class": "a class is not read; write its forward pass as a function of its parameters",
    "with": "this `with` block is not read; take its lines out of it",
    "try": "there are no `try` blocks; keep only the lines that are tried",
    "global": "a helper cannot set the file's variables; return the value",
    "nonlocal": "a helper cannot set the variables around it; return the value",
    "yield": "a helper cannot yield; return a list",
}


def read(text: str, named: Collection[str] | None = None) -> Source:
    """`named` holds the names that the point gives, if the text may have inputs."""
    lines = with_calls(split_statements(text))
    if named is not None:
        lines = printed.written_out(lines, named)
    for previous, tokens in pairwise(lines):
        first, start = tokens[0], previous[0].place
        indented = first.place.line > start.line and first.place.column > start.column
        continues = first.text == "+" or (first.text == "-" and indented)
        if continues and previous[-1].text != ":":
            raise GradError(
                "is this line a new statement, or the rest of the last one? To continue a line, "
                "end it with the operator, or put brackets around the whole",
                first.place,
            )
    source = Source(_block(arrange(lines), in_loop=False), [], set(), set())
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


def _block(lines: list[SourceLine], in_loop: bool, may_be_skipped: bool = False) -> Block:
    block: Block = []
    for start, end in pairwise([*_starts(lines), len(lines)]):
        try:
            block += _statements(lines[start:end], in_loop)
        except GradError as error:
            if not may_be_skipped and not any(map(_may_return, block)):
                raise
            block.append(Unreadable(lines[start].tokens[0].place, error))
    return block


def _may_return(statement: Statement) -> bool:
    inner = flattened([statement]) if isinstance(statement, If) else ()
    return any(isinstance(each, Expression) and each.is_returned for each in inner)


def _starts(lines: list[SourceLine]) -> list[int]:
    """Where each statement starts: an `else` belongs to the lines before it."""
    clauses = ("elif", "else", "except", "finally")
    return [
        at
        for at, line in enumerate(lines)
        if not at or line.body is None or line.tokens[0].text not in clauses
    ]


def _statements(lines: list[SourceLine], in_loop: bool) -> Block:
    """What a statement with its further clauses comes to, which may be nothing."""
    line, clauses = lines[0], lines[1:]
    word, place = line.tokens[0].text, line.tokens[0].place
    if line.body is None or word == "def":
        _refuse_stray(clauses)
        return _simple(line.tokens, in_loop) if line.body is None else [_definition(line)]
    if word == "with" and _called(line.tokens[1:]) in _IDLE_CONTEXTS:
        return _block(line.body, in_loop)
    if word in _REFUSED:
        raise GradError(_REFUSED[word], place)
    if word not in ("if", "for", "while"):
        _refuse_stray(lines)
    if [token.text for token in line.tokens[:3]] == ["if", "__name__", "=="]:
        return []
    return [_compound(line, clauses, in_loop)]


def _refuse_stray(clauses: list[SourceLine]) -> None:
    if clauses:
        first = clauses[0].tokens[0]
        raise GradError(f"this `{first.text}` follows no `if` at its own indentation", first.place)


def _compound(line: SourceLine, clauses: list[SourceLine], in_loop: bool) -> Compound:
    (first, *head), lines = line.tokens, line.body or []
    following = clauses[0].tokens[0].text if clauses else ""
    orelse: Block = []
    if following == "elif" and first.text in ("if", "elif"):
        orelse = [_compound(clauses[0], clauses[1:], in_loop)]
    elif following == "else" and len(clauses[0].tokens) > 1:
        raise GradError("`else` takes no test; write `elif`", clauses[0].tokens[0].place)
    elif following == "else":
        _refuse_stray(clauses[1:])
        orelse = _block(clauses[0].body or [], in_loop, may_be_skipped=True)
    else:
        _refuse_stray(clauses)
    if first.text in ("if", "elif"):
        body = _block(lines, in_loop, may_be_skipped=True)
        return If(first.place, parse(head, first.place), body, orelse)
    body = _block(lines, in_loop=True)
    if first.text == "while":
        return While(first.place, parse(head, first.place), body, orelse)
    at = next((at for at, token in top_level(head) if token.text == "in"), None)
    if at is None:
        raise GradError("write a loop as `for i in range(n):`", first.place)
    target, source = _target(head[:at], first.place), parse(head[at + 1 :], first.place)
    return For(first.place, target, source, body, orelse)


def _simple(tokens: list[Token], in_loop: bool) -> Block:
    word, place, rest = tokens[0].text, tokens[0].place, tokens[1:]
    if _is_ignored(tokens):
        return []
    if is_import(tokens):
        return [read_import(tokens)]
    if word == "return":
        return _returned(tokens)
    if word == "@":
        if _called(rest) not in _IDLE_DECORATORS:
            raise GradError("this decorator may change the function, and is not read", place)
        return []
    if word in ("break", "continue") and not rest:
        if not in_loop:
            raise GradError(f"this `{word}` is outside any loop", place)
        return [Jump(place, word)]
    if rest and rest[0].kind == "op" and rest[0].text.endswith("="):
        return [_statement(tokens)]
    if word == "raise":
        return [Raise(place, "".join(token.text for token in rest)[:120] or "an error")]
    if word == "assert":
        with suppress(GradError):
            return [Assert(place, parse(_split(rest, ",")[0], place))]
        return []
    if word in ("global", "nonlocal", "yield") and rest and rest[0].kind == "name":
        raise GradError(_REFUSED[word], place)
    return [_statement(tokens)]


def _called(tokens: list[Token]) -> str:
    """The last name of `jax.jit`, of `np.errstate(...)` and of `partial(jax.jit, ...)`."""
    words = [token.text for token in tokens] + ["("]
    end = next(at for at, word in enumerate(words) if word in ("(", ",", ")"))
    name = words[end - 1]
    return _called(tokens[end + 1 :]) if name == "partial" else name


def _is_ignored(tokens: list[Token]) -> bool:
    words = [token.text for token in tokens[:6]]
    docstring = len(tokens) == 1 and tokens[0].kind == "string"
    is_seed = "".join(words[1:]).startswith((".random.seed(", ".manual_seed("))
    is_warning = "".join(words).startswith(("print(", "warnings.warn("))
    is_annotation = words[1:2] == [":"] and len(_split(tokens, "=")) == 1
    is_deletion = words[0] == "del" and all(len(part) == 1 for part in _split(tokens[1:], ","))
    is_empty = words in (["pass"], ["..."])
    return docstring or is_seed or is_warning or is_annotation or is_deletion or is_empty


def _definition(line: SourceLine) -> FunctionDef:
    tokens = line.tokens[1:]
    name, outside = tokens[0], list(top_level(tokens))
    if [token.text for _, token in outside[1:3]] != ["(", ")"]:
        raise GradError("write a helper as `def name(a, b): return ...`", name.place)
    body = _block(line.body or [], in_loop=False)
    return _helper(name.place, name.text, tokens[2 : outside[2][0]], body)


def _returned(tokens: list[Token]) -> Block:
    """The statements of `return ...`, or of what follows a lambda's colon."""
    place = tokens[0].place
    at: dict[str, Any] = {"lineno": place.line, "col_offset": place.column}
    if tokens[0].text == "return" and not tokens[1:]:
        return [Expression(place, ast.Constant(None, **at), is_returned=True)]
    if helper := _lambda("lambda", tokens[1:], place):
        return [helper, Expression(place, ast.Name(helper.name, **at), is_returned=True)]
    return [Expression(place, parse(tokens[1:], place), is_returned=True)]


def _lambda(name: str, tokens: list[Token], place: Place) -> FunctionDef | None:
    """The helper that `lambda a: ...` defines. With no colon, lambda is a variable."""
    colon = next((at for at, token in top_level(tokens) if token.text == ":"), None)
    if colon is None or tokens[0].text != "lambda":
        return None
    return _helper(place, name, tokens[1:colon], _returned(tokens[colon:]))


def _split(tokens: list[Token], separator: str) -> list[list[Token]]:
    cuts = [-1, *(at for at, token in top_level(tokens) if token.text == separator), len(tokens)]
    return [tokens[start + 1 : end] for start, end in pairwise(cuts)]


def _helper(place: Place, name: str, signature: list[Token], body: Block) -> FunctionDef:
    helper = FunctionDef(place, name, {}, body)
    is_after_star = False
    for part in filter(None, _split(signature, ",")):
        mark = part[0].text if part[0].text in ("*", "**", "/") else ""
        if mark:
            is_after_star |= mark == "*"
            part = part[1:]
        if not part:
            continue
        first, (head, *default) = part[0], _split(part, "=")
        is_taken = first.text in (*helper.parameters, helper.rest)
        if first.kind != "name" or is_taken or (head[1:] and head[1].text != ":"):
            raise GradError("a helper's parameters must be distinct, plain names", first.place)
        if mark == "*":
            helper.rest = first.text
        elif mark == "**":
            helper.extra = first.text
        else:
            helper.parameters[first.text] = parse(default[0], first.place) if default else None
            if is_after_star:
                helper.keyword_only |= {first.text}
    return helper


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
        body = Expression(place, parse(rest, end), is_returned=True)
        return _helper(place, head[0].text, head[2:-1], [body])
    *targets, value_tokens = _split(tokens, "=")
    trees = [_target(_split(target, ":")[0], place) for target in targets]
    return Assign(place, trees, parse(value_tokens, end))
