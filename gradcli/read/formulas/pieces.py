"""Tokens gathered by their brackets, for the passes that write printed notation out."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from gradcli.core.errors import Place
from gradcli.read.formulas.tokens import CLOSERS, CONNECTIVES, REQUIRES, Token


class Unshown(Token):
    """Steers the parser, and is left out where the report says how a formula was read."""


class Fraction(Token):
    """The bracket that opens a LaTeX fraction, which is no call after a function's name."""


class Summand(Unshown):
    """The bracket that opens what a sum over an index adds up, where all is entry by entry."""


class Group(NamedTuple):
    """A bracket with its contents, or a call that was written out."""

    text: str  # of its first token
    place: Place
    tokens: list[Token]
    kind: str = "group"


Piece = Token | Group
SUMMAND = "<summand>"  # stands for a Summand among the calls around a bracket


def group(tokens: list[Token]) -> Group:
    return Group(tokens[0].text, tokens[0].place, tokens)


def flat(pieces: Iterable[Piece]) -> list[Token]:
    return [t for piece in pieces for t in (piece.tokens if isinstance(piece, Group) else [piece])]


def gathered(
    tokens: Iterable[Token], finish: Callable[[list[Piece], list[str]], list[Token]]
) -> list[Token]:
    """Rewrite what each bracket holds, from the inside out. `finish` is told the calls around."""
    levels: list[list[Piece]] = [[]]
    calls: list[str] = []
    for token in tokens:
        if token.text in CLOSERS:
            called = levels[-1][-1].text if levels[-1] else ""
            calls.append(SUMMAND if isinstance(token, Summand) else called)
            levels.append([token])
        elif token.text in CLOSERS.values() and calls:
            opener, *inside = levels.pop()
            levels[-1].append(group([*flat([opener]), *finish(inside, calls), token]))
            calls.pop()
        else:
            levels[-1].append(token)
    return finish(levels[0], calls)


def text_at(pieces: list[Piece] | list[Token], at: int) -> str:
    return pieces[at].text if 0 <= at < len(pieces) else ""


def ends_value(piece: Piece) -> bool:
    return piece.text in CLOSERS.values() or (piece.kind != "op" and piece.text not in CONNECTIVES)


def starts_value(piece: Piece) -> bool:
    return piece.text == "(" or (piece.kind != "op" and piece.text not in CONNECTIVES)


def is_spaced(before: Piece, after: Piece) -> bool:
    last = flat([before])[-1]
    return after.place > last.place._replace(column=last.place.column + len(last.text))


def signs(texts: str, place: Place, kind: type[Token] = Token) -> Iterator[Token]:
    """Tokens of our own, from their texts with spaces between."""
    for text in texts.split():
        is_name = text.isidentifier()
        yield kind("number" if text.isdigit() else "name" if is_name else "op", text, place)


def call(name: str, argument: list[Token], place: Place) -> list[Token]:
    return [*signs(f"{name} (", place), *argument, *signs(")", argument[-1].place)]


def requiring(rule: str, value: list[Token], *lists: list[list[Token]]) -> list[Token]:
    """`value`, held to a rule of requirements.py once the shapes are known."""
    start, end = value[0].place, value[-1].place
    tail = [*signs(")", end), Token("op", REQUIRES, start), *signs("[", end)]
    tail.append(Token("string", f'"{rule}"', end))
    for entries in lists:
        tail += signs(", [", end)
        for entry in entries:
            tail += [*entry, *signs(",", end)]
        tail += signs("]", end)
    checked = [*value, *(Unshown(*token) for token in (*tail, *signs("] )", end)))]
    return [*signs("( (", start, Unshown), *checked]


def spelling(tokens: Iterable[Token]) -> str:
    """Tokens as text that reads back as the same tokens."""
    text, before = "", None
    for token in tokens:
        if isinstance(token, Unshown):
            continue
        follows_value = before is not None and ends_value(before)
        if token.text in ("+", "-", "@", "⊗", "=", "<", ">", "==", *CONNECTIVES) and follows_value:
            text += f" {token.text} "
        elif follows_value and token.kind != "op":
            text += f" {token.text}"
        else:
            text += f"{token.text} " if token.text in (",", *CONNECTIVES) else token.text
        before = token
    return text
