"""Takes an answer apart: where each statement stands, and whose derivative it says it is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gradcli.core.errors import Place

_MARK = re.compile(r"#.*|[-+*/^@\\][ \t]*(?<!\\\\)\n|\\\\|\\.|[;,\n()\[\]{}]")
_HEAD = re.compile(r"((?:[^=;,\n#()]|\\[,;]|\([\w\\, ]*\))*?)&?(?<![<>!])=(?!=)")
_DECORATION = re.compile(
    r"\$|\\[,;! (\[]|\\(?:left|right|q?quad|displaystyle)\b|\\begin\{\w+\*?\}|&"
)
_D = r"(?:\\partial|\u2202|\\mathrm\{d\}|d)\s*"
_OF = r"(?P<of>\\?\w*?(?:\{\w+\})?)\s*(?:\([^()]*\))?\s*"
_AFTER = r"\s*(?:[a-zA-Z]\s*(?:\([^()]*\))?)?"
_NABLA = r"(?:\\nabla|\u2207)\s*"
_DERIVATIVES = tuple(
    re.compile(pattern)
    for pattern in (
        rf"{_D}{_OF}/\s*{_D}(?P<by>[^\s()]+){_AFTER}",
        rf"\\[dt]?frac\s*\{{\s*{_D}{_OF}\}}\s*\{{\s*{_D}(?P<by>.+)\}}{_AFTER}",
        rf"{_NABLA}_\s*(?P<by>\{{.+\}}|\\?\w+(?:\{{\w+\}})?)\s*{_OF}",
        rf"{_NABLA}{_OF}",
        r"(?P<of>\w+)\s*(?:['\u2032’]|\^\{?\\prime\}?)\s*(?:\((?P<by>[^(),]+)\))?",
        r"d\s*(?P<by>\\.+)",
        r"",
    )
)


class AnswerPart(NamedTuple):
    text: str
    place: Place
    name: str = ""  # the plain name that it sets
    is_derivative: bool = False  # it starts as df/dx = or f'(x) = does
    of: str = ""
    by: str = ""  # as typed; empty where it does not say
    body_start: int = 0  # after the `=`


def statements_of(answer: str) -> list[AnswerPart]:
    found: list[AnswerPart] = []
    for start, end in _spans(answer):
        line_start = answer.rfind("\n", 0, start) + 1
        if start > line_start or not found:  # only a line's own indentation means anything
            start = end - len(answer[start:end].lstrip(" \t"))
        text = answer[start:end]
        if _DECORATION.sub("", re.sub(r"#.*|\\end\{\w+\*?\}|\\[\])]", "", text)).strip():
            place = Place(answer.count("\n", 0, start) + 1, start - line_start + 1)
            found.append(_headed(AnswerPart(text, place)))
    return found


def _spans(answer: str) -> Iterator[tuple[int, int]]:
    """A comma also ends a statement, between two that each have a `=`."""
    start = depth = 0
    for mark in _MARK.finditer(answer):
        depth += (mark[0] in ("(", "[", "{")) - (mark[0] in (")", "]", "}"))
        if depth > 0:
            continue
        is_listed = (
            mark[0] == "," and _HEAD.match(answer, start) and _HEAD.match(answer, mark.end())
        )
        if is_listed or mark[0] in (";", "\n", "\\\\"):
            yield start, mark.start()
            start = mark.end()
    yield start, len(answer)


def _headed(statement: AnswerPart) -> AnswerPart:
    head = _HEAD.match(statement.text[:200])
    if not head:
        return statement
    words = _DECORATION.sub("", head[1]).strip()
    statement = statement._replace(body_start=head.end())
    if words.isidentifier():
        return statement._replace(name=words)
    for pattern in _DERIVATIVES:
        if match := pattern.fullmatch(words):
            parts = match.groupdict("")
            return statement._replace(
                is_derivative=True, of=parts.get("of", ""), by=parts.get("by", "")
            )
    return statement
