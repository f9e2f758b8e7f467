"""Formulas as they are printed, written out in the language; and the text that says how."""

import ast
import keyword
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise

from gradcli.core.errors import GradError, Place
from gradcli.gates import SPELLINGS
from gradcli.read.formulas import run_together
from gradcli.read.formulas.bars import without_bars
from gradcli.read.formulas.bracketless import is_function, with_calls
from gradcli.read.formulas.forms import FORMS
from gradcli.read.formulas.latex import translated
from gradcli.read.formulas.latex_names import GREEK, is_latex
from gradcli.read.formulas.pieces import (
    Fraction,
    Piece,
    gathered,
    spelling,
    text_at,
)
from gradcli.read.formulas.requirements import IDENTITY
from gradcli.read.formulas.side_by_side import is_side_by_side, with_products
from gradcli.read.formulas.tokens import (
    NORM,
    PRODUCTS,
    RUN_TOGETHER,
    Token,
    split_statements,
)

_STATEMENTS = ("def", "import", "from", "wrt")
_MOST_MARKS, _MOST_LATEX = 500, 5000  # in one statement, since nesting them copies their contents


def written_out(lines: list[list[Token]], named: Collection[str]) -> list[list[Token]]:
    """The statements with calls for bars and roots. `named` holds what the point gives."""
    return [tokens for tokens in _written_out(lines, named) if tokens]


def _written_out(lines: list[list[Token]], named: Collection[str]) -> list[list[Token]]:
    """A line of LaTeX that only opens or closes a formula comes out empty."""
    valued = run_together.valued_names(lines, named)
    latex = [is_latex(tokens) for tokens in lines]
    plain = []
    for tokens, was_latex in zip(lines, latex, strict=True):
        if was_latex:
            _refuse_past(_MOST_LATEX, tokens, "tokens of LaTeX")
        plain.append(translated(tokens, valued) if was_latex else tokens)
        if was_latex and plain[-1]:
            valued |= run_together.valued_names(plain[-1:], ())
    plain = [_with_calls(tokens, valued) for tokens in plain]
    variables = {t[at].text for t in plain for at in run_together.variables_at(t)} | {*named}
    variables -= _helpers(plain)
    separated = iter(run_together.separate([tokens for tokens in plain if tokens], named))
    written = []
    for typed, tokens, was_latex in zip(lines, plain, latex, strict=True):
        factors = set() if not was_latex and _may_be_call(typed, variables) else variables
        tokens = list(_without_false_calls(next(separated), factors)) if tokens else []
        if was_latex and tokens:
            _refuse_identity(tokens, valued)
            tokens = with_products(tokens, is_latex=True)
            tokens[0] = tokens[0]._replace(place=typed[0].place)  # its indentation
        else:
            _refuse_words(tokens, valued)
        written.append(tokens)
    return written


def _refuse_past(limit: int, tokens: list[Token], what: str) -> None:
    if len(tokens) > limit:
        message = f"this statement is over the limit of {limit:,} {what}; name some of its parts"
        raise GradError(message, tokens[limit].place)


def _refuse_words(tokens: list[Token], valued: Collection[str]) -> None:
    """`Sin x` and `x squared` are no products, unless the word has a value."""
    for at, (left, right) in enumerate(pairwise(tokens)):
        if left.kind != "name" or right.kind != "name" or tokens[0].text in _STATEMENTS:
            continue
        if any(keyword.iskeyword(token.text) for token in (left, right)):
            continue
        is_whole = text_at(tokens, at + 2) not in ("(", ".")
        for word in (left.text, right.text) if is_whole else (left.text,):
            is_known = word in valued or word in GREEK or word in SPELLINGS
            if re.fullmatch("[a-zA-Z]{2,}", word) and not is_known:
                a, b = left.text[:20], right.text[:20]
                advice = f"for a product, write {a}*{b}; a function needs brackets"
                raise GradError(f"an operator is missing; {advice}", right.place)


def _refuse_identity(tokens: list[Token], valued: Collection[str]) -> None:
    for token in tokens:
        if token.text == "I" and "I" not in valued:
            raise GradError(IDENTITY, token.place)


def _with_calls(tokens: list[Token], valued: Collection[str]) -> list[Token]:
    def is_mark(at: int, token: Token) -> bool:
        is_plain_call = token.text in SPELLINGS and text_at(tokens, at + 1) == "("
        is_plain_call = is_plain_call and type(tokens[at + 1]) is Token
        return token.text in ("|", NORM) or (not is_plain_call and is_function(token))

    def finish(pieces: list[Piece], calls: list[str]) -> list[Token]:
        return with_calls(without_bars(pieces, calls, lambda p: with_calls(p, valued)), valued)

    marks = [token for at, token in enumerate(tokens) if is_mark(at, token)]
    _refuse_past(_MOST_MARKS, marks, "bars and functions without brackets")
    return gathered(tokens, finish) if marks and tokens[0].text not in _STATEMENTS else tokens


def _helpers(lines: list[list[Token]]) -> set[str]:
    """The names that may hold a function: all that the source sets, imports or passes."""
    uses = Counter(token.text for tokens in lines for token in tokens)
    names: set[str] = set()
    for tokens in filter(None, lines):
        is_head = text_at(tokens, 1) == "(" and tokens[0].text not in _STATEMENTS
        declared = run_together.valued_names([tokens], ())
        if is_head and uses[tokens[0].text] == 1:  # f(x) = x(1 - x), which nothing calls
            declared &= {tokens[0].text}
        names |= declared
    return names


def _may_be_call(tokens: list[Token], variables: Collection[str]) -> bool:
    """Whether Python would take this statement, and so `x(x + 2)` in it for a call."""
    if not any(a.text in variables and b.text == "(" for a, b in pairwise(tokens)):
        return False
    try:
        ast.parse(" ".join(token.text for token in tokens))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _without_false_calls(tokens: list[Token], variables: Collection[str]) -> Iterator[Token]:
    """`x(1 - x)` and `A^T(u + v)` are products; `y(t)` may be a call, and is left to be refused."""
    for at, token in enumerate(tokens):
        if token.text == "(" and at and tokens[at - 1].kind == "name":
            name, sign = tokens[at - 1].text, text_at(tokens, at - 2)
            is_transpose = name == "T" and sign in ("^", ".")
            is_word = name in SPELLINGS or name in FORMS
            is_word |= keyword.iskeyword(name) and name != "lambda"
            is_variable = name in variables and sign != "." and not is_word
            is_argument = text_at(tokens, at + 2) in (")", ",")
            is_fraction = isinstance(token, Fraction) and not is_word
            if is_transpose or is_fraction or (is_variable and not is_argument):
                yield Token("op", RUN_TOGETHER, token.place)
        yield token


def reading(text: str, named: Collection[str], signs: Mapping[Place, str]) -> list[str]:
    """Each statement that was not read as it was typed. `signs` has the products, by place."""
    lines = split_statements(text)
    readings = []
    for typed, tokens in zip(lines, _written_out(lines, named), strict=True):
        signed = list(_signed(tokens, signs))
        if signed and [token.text for token in signed] != [token.text for token in typed]:
            readings.append(spelling(signed))
    return readings


def _signed(tokens: list[Token], signs: Mapping[Place, str]) -> Iterator[Token]:
    for at, token in enumerate(tokens):
        if token.text in PRODUCTS:
            yield token._replace(text=signs.get(token.place, "*"))
            continue
        if token.place in signs and is_side_by_side(tokens, at):
            yield Token("op", signs[token.place], token.place)
        yield token
