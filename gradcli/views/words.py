"""Plain text that every format shares."""

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


def ends(items: Sequence[Item], most: int) -> tuple[Sequence[Item], int, Sequence[Item]]:
    """The first and last of too many items, and how many lie between."""
    if len(items) <= most:
        return items, 0, []
    kept = most // 4
    return items[:kept], len(items) - 2 * kept, items[-kept:]


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def printable(text: str) -> str:
    """The user's text with its control characters spelt out, so that it stays text."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    """A CI service obeys a line that starts as its commands do, so users' text starts none."""
    return printable(text).replace("\n", "\\n")
