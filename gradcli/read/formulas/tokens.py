"""Splits source text into statements of tokens, each token with its place."""

import re
import sys
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from gradcli.core import limits
from gradcli.core.errors import GradError, Place


class Token(NamedTuple):
    kind: str  # name, number, string, op or latex
    text: str
    place: Place


# Products written with no `*`, which may be matrix products. No user can type the last two.
DOT, SIDE_BY_SIDE, RUN_TOGETHER = "·", "<side by side>", "<run together>"
CDOT, OUTER = "\\cdot", "⊗"
PRODUCTS = frozenset((DOT, SIDE_BY_SIDE, RUN_TOGETHER, CDOT, OUTER))
REQUIRES = "<requires>"  # holds a value to a rule of requirements.py
NORM, ROOT = "‖", "√"
CONNECTIVES = frozenset(("if", "else", "and", "or", "not"))
PYTHON_WORDS = frozenset(("for", "in", "is", "lambda"))  # names, except where Python's syntax fits

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_FRACTIONS = "¼-¾⅐-⅞"  # two ranges
_LOWERED = str.maketrans(_RAISED, "0123456789-+")
_LOOK_ALIKES = {
    **dict.fromkeys("−–—‐‑", "-"),
    **dict.fromkeys("·×⋅∙", DOT),
    **dict.fromkeys("∗⊙", "*"),
    **{"∥": NORM, NORM: NORM, "∣": "|", ROOT: ROOT, OUTER: OUTER},
    **dict.fromkeys("÷∕⁄", "/"),
    **{"≤": "<=", "≥": ">=", "≠": "!=", "（": "(", "）": ")", "，": ",", "＋": "+", "＝": "="},
}
_ADVICE = {
    "!": "there is no factorial; 'not equal' is !=",
    "'": "a quote must be closed on its line; a transpose is .T",
}
_DIGITS = "[0-9]+(?:_[0-9]+)*"
_TOKEN = re.compile(
    rf"""(?P<skip>^[ \t]*>>>|[^\S\n]+|[\u200b\u2060\ufeff]|\#.*|\\[^\S\n]*\n)
    |(?P<end>[\n;]|\\\\)
    |(?P<latex>\\(?:[a-zA-Z]+|.)|\$)
    |(?P<based>0(?:[bB](?:_?[01])+|[oO](?:_?[0-7])+|[xX](?:_?[0-9a-fA-F])+)(?!\w))
    |(?P<fraction>[0-9]{{0,15}}[{_FRACTIONS}])
    |(?P<number>(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+−]?[0-9]+)?)
    |(?P<raised>[{_RAISED}]+)
    |(?P<transposed>ᵀ|\^?⊤)
    |(?P<string>[fF]?(?:\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''|"[^"\n]*"|'[^'\n]*')|[“‘][^”’\n]*[”’])
    |(?P<name>_∞|[^\W\d{_RAISED}](?:[^\W{_RAISED}{_FRACTIONS}ᵀ]|[\u0300-\u036f])*)
    |(?P<op>\.\.\.|->|(?:\*\*|//|[-+*/@^<>=!%&|])=|\*\*|//|[-+*/@^%<>=()\[\]{{}},:.&|~])
    |(?P<other>.)""",
    re.VERBOSE | re.MULTILINE,
)
BRACKETLESS = "(?:sin|cos|tan|sec|csc|cot)h?|log|ln|exp"  # functions as in `sin x` and `sin² x`
CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPERATORS = frozenset(("+", "-", "*", "/", "**", "^", "@", DOT))
_NO_STAGE = frozenset(("wrt", "backward", "array", "randn", "rand", "randint", "return"))


def _decimal(word: str, place: Place) -> str:
    number = int(word, 0)
    if number.bit_length() > sys.float_info.max_exp:
        raise GradError(f"{word[:20]} is outside the range of float64", place)
    return str(number)


def _scan(text: str) -> Iterator[Token]:
    line, line_start = 1, 0
    for match in _TOKEN.finditer(text):
        kind, word = str(match.lastgroup), match.group()
        if kind != "skip":
            place = Place(line, match.start() - line_start + 1)
            if kind == "raised":
                exponent = [Token(t.kind, t.text, place) for t in _scan(word.translate(_LOWERED))]
                yield from (Token("op", "^", place), Token("op", "(", place))
                yield from (*exponent, Token("op", ")", place))
            elif kind == "based":
                yield Token("number", _decimal(word, place), place)
            elif kind == "fraction":
                number = int(word[:-1] or 0) + unicodedata.numeric(word[-1])
                yield Token("number", repr(number), place)
            elif kind == "transposed":
                yield from (Token("op", ".", place), Token("name", "T", place))
            elif kind == "other":
                if word not in _LOOK_ALIKES:
                    advice = f": {_ADVICE[word]}" if word in _ADVICE else ""
                    raise GradError(f"unexpected character {word!r}{advice}", place)
                yield Token("op", _LOOK_ALIKES[word], place)
            else:
                yield Token(kind, word, place)
        if "\n" in word:
            line, line_start = line + word.count("\n"), match.start() + word.rindex("\n") + 1


def split_statements(text: str) -> list[list[Token]]:
    """A statement ends at `;`, or at a newline outside brackets that follows no operator."""
    if len(text.encode(errors="replace")) > limits.SOURCE_BYTES:
        raise GradError(f"the source is over the limit of 1 MB ({limits.SOURCE_BYTES:,} bytes)")
    found: list[list[Token]] = [[]]
    opened: list[Token] = []
    operations = 0
    for token in _scan(text):
        current = found[-1]
        if token.kind == "end":
            unfinished = current and current[-1].text in _OPERATORS and current[0].text != "from"
            if token.text == ";" and opened:
                raise GradError(f"this {opened[-1].text!r} is not closed", opened[-1].place)
            if current and not opened and (token.text == ";" or not unfinished):
                found.append([])
            continue
        if token.kind == "op":
            _match_bracket(token, opened)
            operations += bool(current) and _is_operation(current[-1], token)
            if operations > limits.STAGES:
                raise GradError(f"this is over the limit of {limits.STAGES:,} stages", token.place)
        current.append(token)
    if opened:
        raise GradError(f"this {opened[-1].text!r} is not closed", opened[-1].place)
    return [tokens for tokens in found if tokens]


def _is_operation(before: Token, token: Token) -> bool:
    """Enough of a count to refuse a source that is too long before parsing it."""
    if token.text == "(":
        return before.kind == "name" and before.text not in _NO_STAGE
    is_binary = before.kind != "op" or before.text in (")", "]")
    return is_binary and token.text.removesuffix("=") in _OPERATORS


def _match_bracket(token: Token, opened: list[Token]) -> None:
    if token.text in CLOSERS:
        opened.append(token)
        if len(opened) > limits.BRACKETS:
            message = f"brackets nest past the limit of {limits.BRACKETS} levels"
            raise GradError(f"{message}; name some of the inner parts", token.place)
    elif token.text in CLOSERS.values() and (
        not opened or CLOSERS[opened.pop().text] != token.text
    ):
        raise GradError(f"this {token.text!r} closes no bracket of its kind", token.place)


def top_level(tokens: list[Token]) -> Iterator[tuple[int, Token]]:
    """The tokens outside all brackets, with their positions."""
    depth = 0
    for position, token in enumerate(tokens):
        depth -= token.text in CLOSERS.values()
        if depth == 0:
            yield position, token
        depth += token.text in CLOSERS
