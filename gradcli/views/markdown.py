"""The pieces of Markdown that every report is made of."""

import re
from collections.abc import Iterable, Mapping, Sequence

from gradcli.core.report import GradientCheck
from gradcli.views.checks import HEADINGS, NUMBER_HEADINGS, check_notes, row_cells, shown_checks
from gradcli.views.words import printable

# Marks that count anywhere, and those that start a list or underline a heading.
_MARKUP = re.compile(r"[\\`*_\[\]<>|$&~#]|^[-+=](?![\d.])|^(\d+)([.)])(?= |$)")


def escape(text: str) -> str:
    """Any text as one line that Markdown shows just as it is."""
    line = " ".join(printable(text).split())
    return _MARKUP.sub(lambda m: f"{m[1]}\\{m[2]}" if m[1] else f"\\{m[0]}", line)


def fenced(code: str, language: str) -> str:
    fence = "`" * (1 + max(map(len, ["``", *re.findall("`+", code)])))
    return f"{fence}{language}\n{printable(code)}\n{fence}"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[str]) -> str:
    """The cells are Markdown already; `right` names the columns that hold numbers."""
    rule = ["---:" if heading in right else "---" for heading in headings]
    return "\n".join(f"| {' | '.join(row)} |" for row in (map(escape, headings), rule, *rows))


def checks_markdown(checks: Mapping[str, GradientCheck]) -> str:
    """Each gradient beside its references, and the notes on them."""
    rows = []
    for name, check in shown_checks(checks).items():
        label, *numbers, status = row_cells(name, check)
        is_bad = status in ("fail", "undecided")
        rows.append([escape(label), *numbers, f"**{status}**" if is_bad else status])
    notes = [escape(note) for note, _ in check_notes(checks)]
    return "\n\n".join([table(HEADINGS, rows, NUMBER_HEADINGS), *notes])
