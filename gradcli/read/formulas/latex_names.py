"""LaTeX's commands for letters, signs and spacing, and names taken apart as LaTeX sees them."""

import re
import unicodedata
from collections.abc import Collection, Iterator

from gradcli.core.errors import GradError
from gradcli.gates import SPELLINGS
from gradcli.read.formulas.bracketless import is_function
from gradcli.read.formulas.forms import FORMS
from gradcli.read.formulas.pieces import text_at
from gradcli.read.formulas.tokens import CDOT, NORM, OUTER, Token

_ALPHABET = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega"
)
GREEK = {
    spelt: unicodedata.lookup(f"GREEK {case} LETTER {name.replace('lambda', 'lamda')}")
    for name in _ALPHABET.split()
    for spelt, case in ((name, "SMALL"), (name.title(), "CAPITAL"))
}
_SPACING = re.compile(
    r"\$|&|\\(?:[,;:! ()\[\]]|q?quad|left|right|[bB]igg?[lr]?|displaystyle|textstyle|limits"
    r"|nonumber)"
)
_SIGNS = {
    **dict.fromkeys(("|", "Vert", "lVert", "rVert"), NORM),
    **dict.fromkeys(("vert", "lvert", "rvert"), "|"),
    **dict.fromkeys(("cdot", "times"), CDOT),
    **dict.fromkeys(("odot", "ast"), "*"),
    **{"div": "/", "otimes": OUTER, "{": "(", "}": ")"},
}
WORDS = frozenset(
    f"\\{name}"
    for name in ("operatorname", "mathrm", "text", "textrm", "mathop", "mathsf", "begin", "end")
)
_SQUARE = {"[": "(", "]": ")"}
_PART = re.compile(r"_|\d+|[^\W\d_]\d*")
_LONGEST_PRODUCT = 3  # letters with no value; more are likelier to be a word


def is_latex(tokens: list[Token]) -> bool:
    for at, token in enumerate(tokens):
        is_script = token.text == "{" and at > 0 and tokens[at - 1].text.endswith(("^", "_"))
        if token.kind == "latex" or is_script:
            return True
    return False


def atoms(tokens: list[Token], known: Collection[str]) -> Iterator[Token]:
    """Without spacing, and with each letter and each `_` as a token of its own."""
    words = 0  # the depth of braces inside \text{...} and the like
    for at, token in enumerate(tokens):
        before = tokens[at - 1].text if at else ""
        if token.text == "{" and (words or before in WORDS):
            words += 1
        elif token.text == "}" and words:
            words -= 1
        if _SPACING.fullmatch(token.text):
            continue
        if token.kind == "latex" and token.text[1:] in _SIGNS:
            yield Token("op", _SIGNS[token.text[1:]], token.place)
        elif token.text in _SQUARE:
            yield token._replace(text=_SQUARE[token.text], kind="square")
        elif token.kind == "number" and "_" in token.text:
            yield from _parts(token)
        elif token.kind != "name" or words or _is_word(tokens, at, known):
            yield token
        else:
            is_subscript = before == "{" and tokens[at - 2].text.endswith("_")
            yield from [token] if is_subscript else _letters(token, known)


def _is_word(tokens: list[Token], at: int, known: Collection[str]) -> bool:
    token = tokens[at]
    is_call = text_at(tokens, at + 1) == "(" and (token.text in SPELLINGS or token.text in FORMS)
    return token.text in known or is_call or is_function(token)


def _parts(token: Token) -> Iterator[Token]:
    for part in _PART.finditer(token.text):
        kind = "op" if part[0] == "_" else "number" if part[0].isdecimal() else "name"
        place = token.place._replace(column=token.place.column + part.start())
        yield Token(kind, part[0], place)


def _letters(token: Token, known: Collection[str]) -> Iterator[Token]:
    letters = token.text.partition("_")[0]
    is_long = sum(letter not in known for letter in letters) > _LONGEST_PRODUCT
    is_word = re.search(r"_[^\W\d_]{2,}$", token.text) and token.text[-1] not in known
    if is_long or is_word or letters in GREEK:
        raise GradError(
            f"in LaTeX, {token.text[:20]} is a product of letters: put spaces between them if "
            "that is meant, or write a word as \\mathrm{word} and a subscript as x_{ab}",
            token.place,
        )
    if "".join(part.text for part in _parts(token)) != token.text:
        raise GradError(f"write the accent in {token.text[:20]} as \\hat{{x}}", token.place)
    yield from _parts(token)
