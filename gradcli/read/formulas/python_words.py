"""Tokens that only Python has: f-strings, and the words `for`, `in`, `is` and `lambda`."""

from itertools import chain
from string import Formatter

from gradcli.core.errors import GradError
from gradcli.gates import SPELLINGS
from gradcli.read.formulas.tokens import CLOSERS, CONNECTIVES, PYTHON_WORDS, Token, split_statements

CALL = "<call>"  # `fs[0](x)` is parsed as a method of this name, which no user can type


def with_calls(lines: list[list[Token]]) -> list[list[Token]]:
    """Where a source passes functions around, `f(a)(b)` and `fs[0](x)` are calls, not products."""
    helpers = {tokens[1].text for tokens in lines if tokens[0].text == "def" and tokens[1:]}
    helpers |= {t[0].text for t in lines if [each.text for each in t[1:3]] == ["=", "lambda"]}
    if not any(_has_function_value(tokens, helpers) for tokens in lines):
        return lines
    return [_marked_calls(tokens) for tokens in lines]


def _has_function_value(tokens: list[Token], helpers: set[str]) -> bool:
    for at, token in enumerate(tokens[1:], 1):
        before, after = tokens[at - 1].text, tokens[at + 1 : at + 2]
        if token.text == "lambda" and _is_keyword([], token, after) and (at, before) != (2, "="):
            return True
        is_function = token.text in helpers or (before == "." and token.text in SPELLINGS)
        if is_function and (not after or after[0].text in (",", ")", "]", "}")):
            return True
    return False


def _marked_calls(tokens: list[Token]) -> list[Token]:
    result: list[Token] = []
    may_give_function: list[bool] = []  # for each open bracket
    after_function = False
    for at, token in enumerate(tokens):
        if token.text == "(" and after_function:
            result += [Token("op", ".", token.place), Token("name", CALL, token.place)]
        if token.text in CLOSERS:
            before = tokens[at - 1]
            is_named = at > 0 and before.kind == "name" and before.text not in SPELLINGS
            is_inline = token.text != "(" or tokens[at + 1].text == "lambda"
            may_give_function.append(after_function or is_named or is_inline)
        after_function = token.text in CLOSERS.values() and may_give_function.pop()
        result.append(token)
    return result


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
