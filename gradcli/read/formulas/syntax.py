"""Tokens to a syntax tree, through SymPy's parser up to the point where it would call `eval`.

SymPy drops positions, so each token goes in on a line of its own: a tree node's line number
then says which token it starts at.
"""

import ast
import math
import re
import tokenize
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from sympy.parsing.sympy_parser import convert_xor, stringify_expr

from gradcli.core.errors import GradError, Place
from gradcli.gates import SPELLINGS
from gradcli.read.formulas.tokens import (
    BRACKETLESS,
    DOT,
    PRODUCTS,
    RUN_TOGETHER,
    SIDE_BY_SIDE,
    Token,
    raised_function,
)

# A long sum becomes CHAIN(a + b + ..., SO_FAR + c + ...), since Python refuses deep trees.
# The two names are ones that no user can type.
CHAIN, SO_FAR = "<chain>", "<so far>"
_MARKS = {"CHAIN": CHAIN, "SO_FAR": SO_FAR}
_LINKS = 40

# Operators whose meaning depends on their operands' shapes. Each is an instance of its own.
CARET, ROW_CARET = ast.Pow(), ast.Pow()  # the second is followed by `@`, as in x^T @ y
NOTATION = {"^": CARET, DOT: ast.Mult(), SIDE_BY_SIDE: ast.Mult(), RUN_TOGETHER: ast.Mult()}

_CONNECTIVES = frozenset(("if", "else", "and", "or", "not"))
_KEYWORDS = _CONNECTIVES | {"None", "True", "False"}
_SympyTokens = list[tuple[int, str]]


def place_of(tree: ast.AST) -> Place:
    return Place(tree.lineno, tree.col_offset)  # type: ignore[attr-defined]


def _ends_value(token: Token) -> bool:
    return token.text in (")", "]") or (token.kind != "op" and token.text not in _CONNECTIVES)


def _starts_value(token: Token) -> bool:
    return token.text == "(" or (token.kind != "op" and token.text not in _CONNECTIVES)


def _with_products(tokens: list[Token]) -> list[Token]:
    """Write out the `*` of `3x` and `2(x + 1)`, and refuse those that could be misread."""
    result = tokens[:1]
    bound = [False]  # for each open bracket: whether the factor so far follows `/` or a power
    for before, token in pairwise(tokens):
        if before.text in ("(", "["):
            bound.append(False)
        elif before.text in (")", "]"):
            bound.pop()
        elif before.text in ("/", "//") or (
            before.text in ("**", "^") and not _raised(before, token)
        ):
            bound[-1] = True
        elif before.kind == "op" and before.text not in (".", "^") and len(result) > 1:
            bound[-1] &= before.text in ("+", "-") and not _ends_value(result[-2])
        elif before.text in _CONNECTIVES:
            bound[-1] = False
        if _ends_value(before) and _starts_value(token) and not _is_call(before, token):
            _refuse_unclear_product(result, token, bound[-1])
            result.append(Token("op", SIDE_BY_SIDE, token.place))
        result.append(token)
    return result


def _raised(power: Token, following: Token) -> bool:
    return power.place == following.place  # a superscript has a clear end


def _is_call(before: Token, token: Token) -> bool:
    return before.kind == "name" and token.text == "("


def _refuse_unclear_product(so_far: list[Token], token: Token, bound: bool) -> None:
    before = so_far[-1]
    ending = "".join(part.text for part in so_far[-6:])
    if raised := re.search(rf"(?<!\w)({BRACKETLESS})(?:\^|\*\*)\(?(-?[0-9]+)\)?$", ending):
        raise raised_function(raised[1], raised[2], token.place)
    if "for" in (before.text, token.text):
        raise GradError("there are no loops; use arrays, or write each step out", token.place)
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


@dataclass
class _Run:
    """Operators of one precedence, in a row."""

    start: int
    operators: list[int] = field(default_factory=list)


def _split_long_chains(tokens: _SympyTokens, local: Any, world: Any) -> _SympyTokens:
    if len(tokens) < 4 * _LINKS:
        return tokens
    before: dict[int, _SympyTokens] = {}

    def close(run: _Run, end: int) -> None:
        if len(run.operators) > _LINKS:
            before.setdefault(run.start, []).extend([(tokenize.NAME, "CHAIN"), (tokenize.OP, "(")])
            for cut in run.operators[_LINKS::_LINKS]:
                before.setdefault(cut, []).extend([(tokenize.OP, ","), (tokenize.NAME, "SO_FAR")])
            before.setdefault(end, []).insert(0, (tokenize.OP, ")"))

    levels = [(_Run(0), _Run(0))]
    after_value = False
    for at, (kind, text) in enumerate(tokens):
        if not text.strip():
            continue
        terms, factors = levels[-1]
        if text in ("(", "["):
            levels.append((_Run(at + 1), _Run(at + 1)))
        elif text in ("*", "/", "@", "//", "%"):
            factors.operators += [at] * after_value
        elif text in ("+", "-"):
            if after_value:
                close(factors, at)
                terms.operators.append(at)
                levels[-1] = terms, _Run(at + 1)
        elif text in _CONNECTIVES or (kind == tokenize.OP and text not in ("**", ".", "~", "...")):
            close(factors, at)
            close(terms, at)
            levels[-1] = _Run(at + 1), _Run(at + 1)
            if text in (")", "]"):
                levels.pop()
        after_value = text in (")", "]") or (kind != tokenize.OP and text not in _CONNECTIVES)
    return [token for at, own in enumerate(tokens) for token in (*before.get(at, ()), own)]


def _python(token: Token, position: int) -> str:
    """The token in a form that Python is sure to take; the real text is restored later."""
    if token.kind == "name" and token.text not in _KEYWORDS:
        return f"n{position}"
    if token.kind == "number":
        number = float(token.text.replace("−", "-"))
        if math.isinf(number) or (number == 0 and token.text.lower().split("e")[0].strip("0._")):
            raise GradError(f"{token.text[:20]} is outside the range of float64", token.place)
        is_whole = token.text.replace("_", "").isdigit() and number < 2**53
        return repr(int(number) if is_whole else number)
    if token.text in PRODUCTS:
        return "*"
    return f"'{position}'" if token.kind == "string" else token.text


def parse(tokens: list[Token], end: Place) -> ast.expr:
    """The tree of one expression. Each node's `lineno` and `col_offset` are its place."""
    if not tokens:
        raise GradError("an expression is missing here", end)
    tokens = _with_products(tokens)
    lines = "\n".join(_python(token, position) for position, token in enumerate(tokens))
    code = stringify_expr(f"({lines}\n)", {}, {}, (convert_xor, _split_long_chains))
    try:
        tree = ast.parse(str(code), mode="eval").body
    except SyntaxError as error:
        raise _syntax_error(tokens, (error.lineno or 1) - 1) from None
    except (RecursionError, MemoryError):
        raise GradError("this nests too deeply; name some of its parts", tokens[0].place) from None
    _restore(tree, tokens)
    return tree


def _syntax_error(tokens: list[Token], position: int) -> GradError:
    last = tokens[-1]
    if last.kind == "op" and last.text not in (")", "]", "|") and position >= len(tokens) - 1:
        return GradError(f"something is missing after {last.text!r}", last.place)
    token = tokens[min(position, len(tokens) - 1)]
    words = [token.text for token in tokens]
    if words.count("if") > words.count("else"):
        return GradError("this `if` needs an `else`", tokens[words.index("if")].place)
    advice = "; for an absolute value, write abs(...)" if "|" in words else ""
    return GradError(f"unexpected {token.text[:20]!r}{advice}", token.place)


def _is_before_matmul(power: ast.BinOp, tokens: list[Token]) -> bool:
    """True of `x^T @ y` and `(x^T) @ y`, and not of `(x @ y^T) @ z`."""
    after = power.end_lineno or 0
    before = power.lineno - 2
    while before >= 0 and after < len(tokens) and tokens[before].text + tokens[after].text == "()":
        before, after = before - 1, after + 1
    return after < len(tokens) and tokens[after].text == "@"


def _restore(root: ast.expr, tokens: list[Token]) -> None:
    def real(name: str) -> str:
        return _MARKS.get(name) or tokens[int(name[1:])].text

    last = len(tokens) - 1
    for tree in ast.walk(root):  # parents come first, so their children are still untouched
        if not isinstance(tree, ast.expr | ast.keyword | ast.arg):
            continue
        position = tree.lineno - 1
        if isinstance(tree, ast.Name):
            tree.id = real(tree.id)
        elif isinstance(tree, ast.BinOp):  # point at the operator
            position = tree.right.lineno - 2
            while position > 0 and tokens[position].text == "(":
                position -= 1
            tree.op = NOTATION.get(tokens[position].text, tree.op)
            if tree.op is CARET and _is_before_matmul(tree, tokens):
                tree.op = ROW_CARET
        elif isinstance(tree, ast.Attribute):
            position = int(tree.attr[1:])
            tree.attr = real(tree.attr)
        elif isinstance(tree, ast.keyword | ast.arg) and tree.arg:
            tree.arg = real(tree.arg)
        elif isinstance(tree, ast.Constant) and isinstance(tree.value, str):
            tree.value = tokens[int(tree.value)].text[1:-1]
        tree.lineno, tree.col_offset = tokens[min(position, last)].place
