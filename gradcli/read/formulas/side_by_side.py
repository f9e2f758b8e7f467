"""Products written with no operator, such as `3x`, `2(x + 1)` and `x^T A x`."""

import re
from dataclasses import dataclass

from gradcli.core.errors import GradError
from gradcli.gates import SPELLINGS
from gradcli.read.formulas.pieces import Summand, ends_value, is_spaced, starts_value, text_at
from gradcli.read.formulas.tokens import CLOSERS, CONNECTIVES, RUN_TOGETHER, SIDE_BY_SIDE, Token

_POWERS = ("^", "**")


@dataclass
class _Level:
    """The factor so far, in one bracket."""

    is_entrywise: bool = False
    is_list: bool = False
    division: int | None = None  # where its `/` is
    power: int | None = None  # where its `^` is


def is_side_by_side(tokens: list[Token], at: int) -> bool:
    """Whether a value starts here, straight after another."""
    before, token = tokens[at - 1], tokens[at]
    is_call = before.kind == "name" and token.text == "("
    return at > 0 and ends_value(before) and starts_value(token) and not is_call


def with_products(tokens: list[Token], is_latex: bool = False) -> list[Token]:
    """Write out each product, and refuse those that could be misread."""
    result: list[Token] = []
    levels = [_Level()]
    for at, token in enumerate(tokens):
        level = levels[-1]
        follows_value = at > 0 and ends_value(tokens[at - 1])
        if token.text == RUN_TOGETHER or is_side_by_side(tokens, at):
            _refuse_unclear_product(tokens, at, level)
            is_printed = is_latex or tokens[at - 1].kind == "name" or token.text == RUN_TOGETHER
            is_printed |= level.power is not None and _is_inverse(tokens[level.power : at])
            sign = RUN_TOGETHER if is_printed else SIDE_BY_SIDE
            result.append(Token("op", "*" if level.is_entrywise else sign, token.place))
            level.division = level.power = None
            if token.text == RUN_TOGETHER:
                continue
        result.append(token)
        if token.text in CLOSERS:
            is_entrywise = level.is_entrywise or isinstance(token, Summand)
            levels.append(_Level(is_entrywise, is_list=token.text == "["))
        elif token.text in CLOSERS.values():
            levels.pop()
        elif token.text in ("/", "//"):
            level.division, level.power = at, None
        elif token.text in _POWERS:
            level.power = level.power or at
        elif token.kind == "op" or token.text in CONNECTIVES:
            is_unary = token.text in ("+", "-") and not follows_value
            if token.text != "." and not is_unary:
                level.division = level.power = None
    return result


def _is_inverse(power: list[Token]) -> bool:
    return "".join(token.text for token in power) in ("^-1", "^(-1)", "^(T)", "^(-T)")


def _refuse_unclear_product(tokens: list[Token], at: int, level: _Level) -> None:
    before, token = tokens[at - 1], tokens[at]
    if before.kind == "name" and before.text in SPELLINGS and before.text != "σ":
        raise GradError(f"a function needs brackets: write {before.text}(...)", before.place)
    if before.place.line < token.place.line:
        raise GradError("an operator or a comma is missing before this", token.place)
    if before.text == "0" and re.match("[bBoOxX][0-9]", token.text):
        raise GradError(f"0{token.text[:20]} has a digit that its base lacks", before.place)
    is_entry = level.is_list and before.kind == token.kind == "name"  # [a b]
    if is_entry or "string" in (before.kind, token.kind):
        raise GradError("an operator or a comma is missing before this", token.place)
    is_coefficient = text_at(tokens, at + 1).isidentifier() and before.kind != "number"
    if token.kind == "number" and not is_coefficient:
        left, right = before.text[:20], token.text[:20]
        raise GradError(f"an operator is missing; for a product, write {left}*{right}", token.place)
    if level.division is not None and not _is_coefficient(tokens, level.division, at):
        raise GradError(
            "this product is ambiguous after a division: write 1/(2*x) or (1/2)*x", token.place
        )
    if level.power is not None and not _power_ends(tokens, level.power, at):
        raise GradError(
            "this product is ambiguous after a power: write e^(2*x) or (e^2)*x", token.place
        )


def _is_coefficient(tokens: list[Token], division: int, at: int) -> bool:
    """`1/2 x`, `1/2||x||` and `1/n sum(x)`; but not `1/2x`, `1/2 pi` or `x^2/2 s`."""
    above, below, token = tokens[division - 1], tokens[division + 1], tokens[at]
    if at != division + 2 or above.kind != "number" or text_at(tokens, division - 2) in _POWERS:
        return False
    if token.text in ("sum", "norm"):
        return True
    return below.kind == "number" and is_spaced(below, token) and token.text not in ("pi", "π")


def _power_ends(tokens: list[Token], power: int, at: int) -> bool:
    """Whether the next factor is clearly no part of the exponent."""
    first, last, token = tokens[power + 1], tokens[at - 1], tokens[at]
    if first.text == "(" or first.place == tokens[power].place or last.text == "T":
        return True
    is_function = token.text in SPELLINGS and text_at(tokens, at + 1) == "("
    is_exponential = text_at(tokens, power - 1) == "e"
    if not is_spaced(last, token):
        return False
    return is_function or not is_exponential
