"""Functions as they are printed: `sin x`, `sin^2(x)`, `log_2 x` and `√x`."""

import re
from collections.abc import Collection

from gradcli.core.errors import GradError
from gradcli.gates import SPELLINGS
from gradcli.read.formulas.pieces import (
    Fraction,
    Group,
    Piece,
    call,
    flat,
    group,
    is_spaced,
    signs,
    spelling,
    starts_value,
    text_at,
)
from gradcli.read.formulas.tokens import BRACKETLESS, ROOT, Token

FUNCTION = re.compile(rf"(?:arc|a)?(?:{BRACKETLESS})|log_?(?:2|10)|log₂|log₁₀|sqrt|tr|det|{ROOT}")
_NAMES = {ROOT: "sqrt", "log_2": "log2", "log₂": "log2", "log_10": "log10", "log₁₀": "log10"}
_POWERS = ("^", "**")
_WORDS = ("for", "in", "is")


def with_calls(pieces: list[Piece], valued: Collection[str]) -> list[Token]:
    """The pieces of one bracket, read from the right, so that `log det A` nests."""
    rest: list[Piece] = []  # reversed
    for at in reversed(range(len(pieces))):
        piece = pieces[at]
        is_free = piece.text not in valued and text_at(pieces, at - 1) != "."
        if is_free and is_function(piece):
            piece = _applied(piece, rest)
        rest.append(piece)
    return flat(reversed(rest))


def is_function(piece: Piece) -> bool:
    name = _NAMES.get(piece.text, piece.text)
    return isinstance(piece, Token) and name in SPELLINGS and bool(FUNCTION.fullmatch(piece.text))


def _next(rest: list[Piece], skip: int = 0) -> str:
    return text_at(rest, len(rest) - 1 - skip)


def _is_call(piece: Piece) -> bool:
    """One that ends the argument before it, as cos x does in `sin x cos x`, and √x does not."""
    is_sign = piece.text in ("abs", "sqrt", "norm", "sum")
    return isinstance(piece, Group) and piece.text.isidentifier() and not is_sign


def _applied(function: Piece, rest: list[Piece]) -> Piece:
    """The call, taking its argument from `rest`; or the name alone, if it is a variable."""
    name = _NAMES.get(function.text, function.text)
    power = _power(rest)
    if not rest or not starts_value(rest[-1]) or _next(rest) in _WORDS:
        if function.text == ROOT:
            raise GradError(f"something is missing after {ROOT}", function.place)
        rest += reversed(power)
        return function
    if text_at(flat(power), 1) == "-" or text_at(flat(power), 2) == "-":
        inverse = f"a{name}(x)" if f"a{name}" in SPELLINGS else "it out"
        message = f"for the inverse function write {inverse}; else write 1/{name}(x)"
        raise GradError(message, function.place)
    if rest[-1].text == "(" and not isinstance(flat(rest[-1:])[0], Fraction):
        tokens = [Token("name", name, function.place), *flat([rest.pop()])]
    else:
        tokens = call(name, _argument(function, name, rest), function.place)
    if power:  # whose end is clear, so that another factor may follow
        sign, *exponent = flat(power)
        end = tokens[-1].place
        tokens += [token._replace(place=end) for token in (sign, *exponent)]
    return group(tokens)


def _power(rest: list[Piece]) -> list[Piece]:
    length = 3 if _next(rest, 1) in ("-", "+") else 2
    if _next(rest) not in _POWERS or len(rest) < length:
        return []
    return [rest.pop() for _ in range(length)]


def _factor(rest: list[Piece]) -> list[Piece]:
    """A value with its subscripts, attributes and powers."""
    taken = [rest.pop()]
    while rest:
        is_called = _next(rest) == "(" and taken[-1].kind == "name" and len(taken[-1].text) > 1
        if _next(rest) == "[" or (is_called and not is_spaced(taken[-1], rest[-1])):
            taken.append(rest.pop())
        elif _next(rest) == "." and len(rest) > 1:
            taken += [rest.pop(), rest.pop()]
        elif power := _power(rest):
            taken += power
        else:
            break
    return taken


def _argument(function: Piece, name: str, rest: list[Piece]) -> list[Token]:
    """One factor, after a number and π if any. What follows must be clearly outside."""
    is_root = function.text == ROOT
    taken = _factor(rest)
    while not is_root and _continues(rest) and all(map(_is_coefficient, taken)):
        taken += _factor(rest)
    argument = flat(taken)
    inside = spelling(_starred(taken))
    if _continues(rest) and not (is_root and is_spaced(taken[-1], rest[-1])):
        sign, other = "*", spelling(flat(rest[-1:]))
    elif _next(rest) == "/" and len(rest) > 1 and not is_root and not _is_call(rest[-2]):
        if is_spaced(taken[-1], rest[-1]):
            return argument
        sign, other = "/", spelling(flat(rest[-2:-1]))
    else:
        return argument
    raise GradError(
        f"this could be read two ways: write {name}({inside}{sign}{other}) or "
        f"{name}({inside}){sign}{other}",
        function.place,
    )


def _starred(pieces: list[Piece]) -> list[Token]:
    tokens: list[Token] = []
    for at, piece in enumerate(pieces):
        if at and _is_coefficient(pieces[at - 1]) and starts_value(piece):
            tokens += signs("*", piece.place)
        tokens += flat([piece])
    return tokens


def _continues(rest: list[Piece]) -> bool:
    is_word = _next(rest) in _WORDS
    return bool(rest) and starts_value(rest[-1]) and not _is_call(rest[-1]) and not is_word


def _is_coefficient(piece: Piece) -> bool:
    return piece.kind == "number" or piece.text in ("pi", "π", "omega", "ω")
