"""Python refuses deep trees, so a long sum becomes CHAIN(a + b + ..., SO_FAR + c + ...)."""

import tokenize
from dataclasses import dataclass, field
from typing import Any

from gradcli.read.formulas.tokens import CONNECTIVES, PYTHON_WORDS

CHAIN, SO_FAR = "<chain>", "<so far>"  # names that no user can type
_LINKS = 40
_WORDS = CONNECTIVES | PYTHON_WORDS
_SympyTokens = list[tuple[int, str]]


@dataclass
class _Chain:
    """Operators of one precedence, in a row."""

    start: int
    operators: list[int] = field(default_factory=list)


def split_long_chains(tokens: _SympyTokens, *_namespaces: Any) -> _SympyTokens:
    """A transformation for SymPy's parser."""
    if len(tokens) < 4 * _LINKS:
        return tokens
    before: dict[int, _SympyTokens] = {}

    def close(chain: _Chain, end: int) -> None:
        if len(chain.operators) > _LINKS:
            before.setdefault(chain.start, []).extend(
                [(tokenize.NAME, "CHAIN"), (tokenize.OP, "(")]
            )
            for cut in chain.operators[_LINKS::_LINKS]:
                before.setdefault(cut, []).extend([(tokenize.OP, ","), (tokenize.NAME, "SO_FAR")])
            before.setdefault(end, []).insert(0, (tokenize.OP, ")"))

    levels = [(_Chain(0), _Chain(0))]
    after_value = False
    for at, (kind, text) in enumerate(tokens):
        if not text.strip():
            continue
        terms, factors = levels[-1]
        if text in ("(", "[", "{"):
            levels.append((_Chain(at + 1), _Chain(at + 1)))
        elif text in ("*", "/", "@", "//", "%"):
            if after_value:
                factors.operators.append(at)
        elif text in ("+", "-"):
            if after_value:
                close(factors, at)
                terms.operators.append(at)
                levels[-1] = terms, _Chain(at + 1)
        elif text in _WORDS or (kind == tokenize.OP and text not in ("**", ".", "~", "...")):
            close(factors, at)
            close(terms, at)
            levels[-1] = _Chain(at + 1), _Chain(at + 1)
            if text in (")", "]", "}"):
                levels.pop()
        after_value = text in (")", "]", "}") or (kind != tokenize.OP and text not in _WORDS)
    return [token for at, own in enumerate(tokens) for token in (*before.get(at, ()), own)]
