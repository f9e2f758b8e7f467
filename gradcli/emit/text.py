"""Lines of Python that list names, broken where they would be too long."""

import textwrap
from collections.abc import Iterable

_WIDTH = 88


def listed(before: str, names: Iterable[str], after: str = "", brackets: bool = False) -> list[str]:
    """A line that lists names, wrapped in brackets if it is long."""
    names = list(names)
    joined = ", ".join(names)
    line = f"{before}({joined}){after}" if brackets else f"{before}{joined}{after}"
    if len(line) <= _WIDTH - 8:
        return [line]
    return [f"{before}(", *indented(wrapped(names, ",")), f"){after}"]


def wrapped(pieces: list[str], joint: str) -> list[str]:
    """Lines that break only between the pieces."""
    rows = pieces[:1]
    for at, piece in enumerate(pieces[1:], 2):
        rows[-1] += joint
        if len(f"{rows[-1]} {piece}{joint if at < len(pieces) else ''}") > _WIDTH - 12:
            rows.append(piece)
        else:
            rows[-1] += f" {piece}"
    return rows


def checking(function: str, names: list[str], shapes: str, assigns: bool) -> list[str]:
    """A call of one of the helpers that check shapes."""
    targets = names if names[1:] else [f"[{names[0]}]"]
    *above, start = listed("", targets, f" = {function}") if assigns else [function]
    keyword = f'shapes="{shapes}"'
    if len(line := f"{start}({', '.join(names)}, {keyword})") <= _WIDTH - 4:
        return [*above, line]
    rows = textwrap.wrap(", ".join(names) + ",", _WIDTH - 12, break_long_words=False)
    return [*above, f"{start}(", *indented([*rows, f"{keyword},"]), ")"]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]
