"""Code at a terminal. It is laid out afresh to fit, and stays Python with its comments whole."""

import keyword
import re
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

_SYNTAX = (
    rf"(?P<dim>#.*)|\b(?P<magenta>{'|'.join(keyword.kwlist)})\b"
    r"|\b(?P<blue>\w+)(?=\()|\b(?P<cyan>\d[\d.]*(?:e[-+]?\d+)?)"
)
# A string, a bracket, or a space that follows a comma or comes before an operator.
_MARKS = re.compile(r"""".*?"|'.*?'|[(\[{]|[)\]}]|(?<=,) | (?=(?:[-+*/@&|]|if|else) )""")
_GAP, _HANG = "  ", "    "


class Listing:
    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in fitted(self._lines, options.max_width):
            text = Text(line, overflow="fold")
            text.highlight_regex(_SYNTAX)
            yield text


def fitted(lines: Sequence[str], width: int) -> list[str]:
    if all(cell_len(line) <= width for line in lines):
        return list(lines)
    rows = [row for line in lines for row in _rows(line, width)]
    room = width - max(cell_len(comment) for _, comment in rows)
    ends = [cell_len(code + _GAP) for code, comment in rows if comment]
    column = max((end for end in ends if end <= room), default=0)
    return [_commented(code, comment, column) for code, comment in rows]


def _commented(code: str, comment: str, column: int) -> str:
    if not comment:
        return code
    return code + _GAP.ljust(column - cell_len(code)) + comment


def _rows(line: str, width: int) -> list[tuple[str, str]]:
    """Code and its comment. The comment's shape gives way first, and then the code is broken."""
    code, mark, words = line.partition("# ")
    indent = " " * (len(line) - len(line.lstrip()))
    if mark and not code.strip():
        start = indent + mark
        return [(start + each, "") for each in textwrap.wrap(words, max(width - len(start), 1))]
    code, comment = code.rstrip(), mark + words
    if not comment:
        return [(piece, "") for piece in _broken(code, indent, width, 0)]
    number = comment.partition(_GAP)[0]
    *first, last = _broken(code, indent, width, cell_len(_GAP + number))
    for kept in (comment, number):
        if cell_len(last + _GAP + kept) <= width:
            return [*((piece, "") for piece in first), (last, kept)]
    return [*_rows(indent + comment, width), *_rows(code, width)]


def _broken(code: str, indent: str, width: int, reserved: int) -> Iterator[str]:
    """Breaks at the outermost operators that allow it, keeping room on the last line."""
    breaks, start, margin = _breaks(code), 0, ""

    def awkwardness(at: int) -> tuple[bool, int, bool, int]:
        is_among_targets = at < code.find(" = ")
        return is_among_targets, breaks[at], code[at + 1] in "*/@", -at

    while cell_len(margin + code[start:]) + reserved > width:
        room = width - len(margin) - len(" \\")
        fitting = [at for at in breaks if at > start and cell_len(code[start:at]) <= room]
        if not fitting:
            break
        rest = width - reserved - len(indent + _HANG)
        final = [at for at in fitting if cell_len(code[at + 1 :]) <= rest]
        end = min(final, key=awkwardness) if final else fitting[-1]
        yield margin + code[start:end] + ("" if breaks[end] else " \\")
        start, margin = end + 1, indent + _HANG
    yield margin + code[start:]


def _breaks(code: str) -> dict[int, int]:
    """The spaces at which the code may be broken, and how deep in brackets each lies."""
    depths, depth = {}, 0
    for mark in _MARKS.finditer(code):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] == " ":
            depths[mark.start()] = depth
    return depths
