"""The table that sets each gradient beside its references."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from gradcli.core.report import BEST_TO_WORST, GradientCheck
from gradcli.views.console import STATUS_STYLES
from gradcli.views.numbers import number, shape_text

MOST_ROWS = 12
_MOST_NOTES = 6
_HEADINGS = ("input", "backprop", "symbolic", "numeric", "error", "status")


def plain_table(*headings: str, right: tuple[str, ...] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        table.add_column(heading, justify="right" if heading in right else "left", overflow="fold")
    return table


def shown_checks(checks: Mapping[str, GradientCheck]) -> dict[str, GradientCheck]:
    """All of a short list, in order; of a long one, the worst first."""
    if len(checks) <= MOST_ROWS:
        return dict(checks)

    def badness(name: str) -> tuple[int, float]:
        check = checks[name]
        return BEST_TO_WORST.index(check.status), 0 if math.isnan(check.error) else check.error

    return {name: checks[name] for name in sorted(checks, key=badness, reverse=True)[:MOST_ROWS]}


def _digits(value: Any, digits: int) -> str:
    """Ten decimals for a number of ordinary size, where there is room."""
    ordinary = 0.1 <= abs(value) < 10 and digits > 10
    return number(
        round(float(value), 10) if ordinary else value, digits - (not ordinary and digits > 10)
    )


def row_cells(name: str, check: GradientCheck, digits: int = 11) -> list[str]:
    """An array shows its worst entry."""
    if check.misshapen:
        return [
            name,
            f"shape {shape_text(check.backprop.shape) or '()'}",
            "-",
            "-",
            "-",
            check.status,
        ]
    if not check.is_compared and np.isnan(check.backprop).all():
        return [name, "-", "-", "-", "-", check.status]
    index = check.worst
    columns = [check.backprop, check.symbolic, check.numeric]
    if check.backprop.ndim and index is None:
        index = tuple(
            map(int, np.unravel_index(np.argmax(abs(check.backprop)), check.backprop.shape))
        )
    entries = [math.nan if column is None else column[index or ()] for column in columns]
    cells = [_digits(entry, digits) for entry in entries]
    cells[1:] = [cell.replace("nan", "-") for cell in cells[1:]]
    label = f"{name}[{','.join(map(str, index))}]" if index else name
    error = "-" if math.isnan(check.error) else number(check.error, 1)
    return [label, *cells, error, check.status]


def coverage(checks: Mapping[str, GradientCheck]) -> list[str]:
    """How the arrays were compared."""
    notes = []
    for method, words in (
        ("entries", "every entry compared, the worst shown"),
        ("directions", "compared along random directions"),
    ):
        names = [
            f"{name} ({shape_text(check.backprop.shape)})" if check.backprop.ndim else name
            for name, check in checks.items()
            if check.method == method
            and check.is_compared
            and (check.backprop.ndim or method == "directions")
        ]
        if names:
            listed = ", ".join(names) if len(names) <= 4 else f"{len(names):,} inputs"
            notes.append(f"{listed}: {words}.")
    return notes


class CheckTable:
    def __init__(self, checks: Mapping[str, GradientCheck]) -> None:
        self._checks = checks

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        shown = shown_checks(self._checks)
        # Digits give way before a number is broken across lines.
        for digits in (11, 8, 6, 4, 3):
            rows = [row_cells(name, check, digits) for name, check in shown.items()]
            widths = [max(map(len, column)) + 2 for column in zip(_HEADINGS, *rows, strict=True)]
            if sum(widths) - 2 <= options.max_width:
                break
        table = plain_table(*_HEADINGS, right=_HEADINGS[1:5])
        for *cells, status in rows:
            table.add_row(*map(Text, cells), Text(status, STATUS_STYLES[status]))
        yield table
        if len(shown) < len(self._checks):
            yield Text(f"... and {len(self._checks) - len(shown):,} more, none worse.", "dim")
        notes: dict[str, list[str]] = {}
        for name, check in shown.items():
            if check.note:
                notes.setdefault(check.note, []).append(name)
        for note, names in list(notes.items())[:_MOST_NOTES]:
            about = "" if note.startswith(f"{names[0]}[") else f"{', '.join(names)}: "
            yield Text(about + note, STATUS_STYLES[shown[names[0]].status])
        yield from (Text(note, "dim") for note in coverage(self._checks))
