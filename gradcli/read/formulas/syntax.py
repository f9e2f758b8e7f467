"""Tokens to a syntax tree, through SymPy's parser up to the point where it would call `eval`.

SymPy drops positions, so each token goes in on a line of its own: a tree node's line number
then says which token it starts at.
"""

import ast
import math
from functools import lru_cache

from sympy.parsing.sympy_parser import convert_xor, stringify_expr

from gradcli.core.errors import GradError, Place
from gradcli.read.formulas.long_chains import CHAIN, SO_FAR, split_long_chains
from gradcli.read.formulas.python_words import as_python
from gradcli.read.formulas.side_by_side import with_products
from gradcli.read.formulas.tokens import (
    CONNECTIVES,
    PRODUCTS,
    REQUIRES,
    Token,
)

_MARKS = {"CHAIN": CHAIN, "SO_FAR": SO_FAR}

# Operators whose meaning depends on their operands' shapes. Each is an instance of its own.
CARET, ROW_CARET = ast.Pow(), ast.Pow()  # the second is followed by `@`, as in x^T @ y
NOTATION = {"^": CARET, **{sign: ast.Mult() for sign in (*PRODUCTS, REQUIRES)}}

_KEYWORDS = CONNECTIVES | {"None", "True", "False"}


def place_of(tree: ast.AST) -> Place:
    return Place(tree.lineno, tree.col_offset)  # type: ignore[attr-defined]


def is_bracketed(left: ast.expr) -> bool:
    """Whether the left side of an operator was typed in brackets."""
    return "is_bracketed" in vars(left)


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
    if token.text in PRODUCTS or token.text == REQUIRES:
        return "*"
    return f"'{position}'" if token.kind == "string" else token.text


@lru_cache(maxsize=256)
def _transformed(lines: str) -> str:
    """Names are numbered by now, so the layers of a deep source share one result."""
    return str(stringify_expr(f"({lines}\n)", {}, {}, (convert_xor, split_long_chains)))


def parse(tokens: list[Token], end: Place) -> ast.expr:
    """The tree of one expression. Each node's `lineno` and `col_offset` are its place."""
    if not tokens:
        raise GradError("an expression is missing here", end)
    tokens = with_products(as_python(tokens))
    lines = "\n".join(_python(token, position) for position, token in enumerate(tokens))
    try:
        tree = ast.parse(_transformed(lines), mode="eval").body
    except SyntaxError as error:
        raise _syntax_error(tokens, (error.lineno or 1) - 1) from None
    except (RecursionError, MemoryError):
        raise GradError("this nests too deeply; name some of its parts", tokens[0].place) from None
    _restore(tree, tokens)
    return tree


def _syntax_error(tokens: list[Token], position: int) -> GradError:
    last = tokens[-1]
    if last.kind == "op" and last.text not in (")", "]", "}", "|") and position >= len(tokens) - 1:
        return GradError(f"something is missing after {last.text!r}", last.place)
    token = tokens[min(position, len(tokens) - 1)]
    words = [token.text for token in tokens]
    if words.count("if") > words.count("else") and "for" not in words:
        return GradError("this `if` needs an `else`", tokens[words.index("if")].place)
    advice = "; for an absolute value, write abs(...)" if "|" in words else ""
    if token.text == "{":
        advice = ": use round brackets"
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
            if (tree.left.end_lineno or 0) < position:
                vars(tree.left)["is_bracketed"] = True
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
