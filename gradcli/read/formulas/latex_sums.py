"""What stands under a LaTeX sum, as a formula over whole arrays."""

from typing import NamedTuple

from gradcli.core.errors import GradError
from gradcli.gates import SPELLINGS
from gradcli.read.formulas.bracketless import is_function
from gradcli.read.formulas.forms import FORMS
from gradcli.read.formulas.pieces import (
    Summand,
    Unshown,
    requiring,
    signs,
    text_at,
)
from gradcli.read.formulas.tokens import CDOT, NORM, OUTER, REQUIRES, Token

FUNCTIONS = frozenset((*SPELLINGS, *FORMS))
SUM_ADVICE = "write it with arrays, as in sum((X @ w - y)**2)"


class IndexedSum(NamedTuple):
    indices: str
    indexed: list[Token]


def without_index(body: list[Token], over: IndexedSum, uppers: list[list[Token]]) -> list[Token]:
    """The summand. This is right if all that has the index are arrays, and all else scalars."""
    indexed = set(over.indexed)
    others = []
    for at, token in enumerate(body):
        is_index = token.text in {*over.indices} and token not in indexed
        if is_index or token.text in (NORM, OUTER, REQUIRES, "@", "."):
            raise GradError(f"this sum is not one over entries; {SUM_ADVICE}", token.place)
        is_call = text_at(body, at + 1) == "(" and token.text in FUNCTIONS
        if token.kind == "name" and not (token in indexed or is_call or is_function(token)):
            others.append([token])
    body = [token._replace(text="*") if token.text == CDOT else token for token in body]
    place = body[0].place
    rank = [[*signs(str(len(over.indices)), place)]]
    summand = [Summand("op", "(", place), *body, Unshown("op", ")", body[-1].place)]
    return requiring("summand", summand, rank, [[t] for t in over.indexed], others, uppers)
