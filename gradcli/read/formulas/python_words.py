"""Tokens that only Python has: f-strings, and the words `for`, `in`, `is` and `lambda`."""

from itertools import chain
from string import Formatter

from gradcli.core.errors import GradError
from gradcli.read.formulas.tokens import CLOSERS, CONNECTIVES, PYTHON_WORDS, Token, split_statements


def as_python(tokens: list[Token]) -> list[Token]:
    """The tokens, with each f-string as a call of `format`, and each keyword as an operator."""
    result: list[Token] = []
    for at, token in enumerate(tokens):
        if token.kind == "string" and token.text[0] in "fF":
            result += _formatted(token)
        elif token.text in PYTHON_WORDS and _is_keyword(result, token, tokens[at + 1 : at + 2]):
            result.append(token._replace(kind="op"))
        else:
            result.append(token)
    return result


def _is_keyword(before: list[Token], word: Token, after: list[Token]) -> bool:
    """Elsewhere these words are variables, as `lambda` often is."""
    if not after:
        return False
    if word.text == "lambda":
        return after[0].text == ":" or (after[0].kind == "name" and _is_plain(after[0]))
    if not before:
        return False
    last = before[-1]
    if word.text == "in" and last.text == "not":
        return True
    return last.text in CLOSERS.values() or (last.kind != "op" and last.text not in CONNECTIVES)


def _is_plain(name: Token) -> bool:
    return name.text not in CONNECTIVES | PYTHON_WORDS


def _formatted(string: Token) -> list[Token]:
    """`f"W{l + 1}"` as `"W{}".format(l + 1)`."""
    place, quoted = string.place, string.text[1:]
    quotes = 3 if quoted[:3] in ('"""', "'''") else 1
    template, arguments = "", []
    try:
        for literal, field, spec, conversion in Formatter().parse(quoted[quotes:-quotes]):
            template += literal.replace("{", "{{").replace("}", "}}")
            if field is not None:
                if field.rstrip().endswith("="):
                    template += field.replace("{", "{{").replace("}", "}}")
                template += f"{{!{conversion}:{spec}}}" if conversion else f"{{:{spec}}}"
                inner = chain(*split_statements(field.rstrip().removesuffix("=")))
                arguments += as_python([token._replace(place=place) for token in inner])
                arguments.append(Token("op", ",", place))
    except (ValueError, GradError):
        raise GradError("the braces of this f-string cannot be read", place) from None
    return [
        Token("string", f'"{template}"', place),
        Token("op", ".", place),
        Token("name", "format", place),
        Token("op", "(", place),
        *arguments,
        Token("op", ")", place),
    ]
