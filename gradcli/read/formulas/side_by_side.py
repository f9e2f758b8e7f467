"""Products written with no operator, such as `3x` and `2(x + 1)`."""

import re
from itertools import pairwise

from gradcli.core.errors import GradError
from gradcli.gates import SPELLINGS
from gradcli.read.formulas.tokens import (
    BRACKETLESS,
    CONNECTIVES,
    SIDE_BY_SIDE,
    Token,
    raised_function,
)


def _ends_value(token: Token) -> bool:
    return token.text in (")", "]", "}") or (token.kind != "op" and token.text not in CONNECTIVES)


def _starts_value(token: Token) -> bool:
    return token.text == "(" or (token.kind != "op" and token.text not in CONNECTIVES)


def with_products(tokens: list[Token]) -> list[Token]:
    """Write out each `*`, and refuse the products that could be misread."""
    result = tokens[:1]
    bound = [False]  # for each open bracket: whether the factor so far follows `/` or a power
    for before, token in pairwise(tokens):
        if before.text in ("(", "[", "{"):
            bound.append(False)
        elif before.text in (")", "]", "}"):
            bound.pop()
        elif before.text in ("/", "//") or (
            before.text in ("**", "^") and not _is_superscript(before, token)
        ):
            bound[-1] = True
        elif before.kind == "op" and before.text not in (".", "^") and len(result) > 1:
            bound[-1] &= before.text in ("+", "-") and not _ends_value(result[-2])
        elif before.text in CONNECTIVES:
            bound[-1] = False
        if _ends_value(before) and _starts_value(token) and not _is_call(before, token):
            _refuse_unclear_product(result, token, bound[-1])
            result.append(Token("op", SIDE_BY_SIDE, token.place))
        result.append(token)
    return result


def _is_superscript(power: Token, following: Token) -> bool:
    return power.place == following.place  # a superscript has a clear end


def _is_call(before: Token, token: Token) -> bool:
    return before.kind == "name" and token.text == "("


def _refuse_unclear_product(so_far: list[Token], token: Token, bound: bool) -> None:
    before = so_far[-1]
    ending = "".join(part.text for part in so_far[-6:])
    if raised := re.search(rf"(?<!\w)({BRACKETLESS})(?:\^|\*\*)\(?(-?[0-9]+)\)?$", ending):
        raise raised_function(raised[1], raised[2], token.place)
    if before.text in SPELLINGS:
        raise GradError(f"a function needs brackets: write {before.text}(...)", before.place)
    if before.place.line != token.place.line:
        raise GradError("an operator or a comma is missing before this", token.place)
    if before.text == "0" and re.match("[bBoOxX][0-9]", token.text):
        raise GradError(f"0{token.text[:20]} has a digit that its base lacks", before.place)
    if ending.endswith(("^T", ".T", "^(T)")):
        raise GradError("an operator is missing; for a matrix product, write @", token.place)
    if before.kind in ("name", "string") or token.kind in ("number", "string"):
        left, right = before.text[:20], token.text[:20]
        advice = f"for a product, write {left}*{right}"
        if before.kind == token.kind == "name":
            advice += f", or {left} @ {right} for a matrix product"
        raise GradError(f"an operator is missing; {advice}", token.place)
    if bound and ending.endswith(("^-1", "^(-1)")):
        raise GradError("an operator is missing; write *, or @ for a matrix product", token.place)
    if bound:
        raise GradError(
            "this product is ambiguous after a division or a power: write 1/(2*x) or (1/2)*x, "
            "and e^(2*x) or (e^2)*x",
            token.place,
        )
