"""What the table of gradients and their references shows, at a terminal and in Markdown alike."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gradcli.core.report import BEST_TO_WORST, GradientCheck, Status
from gradcli.views.numbers import number, shape_text

_MOST_ROWS = 12
_MOST_NOTES = 6
NUMBER_HEADINGS = ("backprop", "symbolic", "numeric", "error")
HEADINGS = ("input", *NUMBER_HEADINGS, "status")


def shown_checks(checks: Mapping[str, GradientCheck]) -> dict[str, GradientCheck]:
    """All of a short list, in order; of a long one, the worst first."""
    if len(checks) <= _MOST_ROWS:
        return dict(checks)

    def badness(name: str) -> tuple[int, float]:
        check = checks[name]
        return BEST_TO_WORST.index(check.status), 0 if math.isnan(check.error) else check.error

    return {name: checks[name] for name in sorted(checks, key=badness, reverse=True)[:_MOST_ROWS]}


def _digits(value: Any, digits: int) -> str:
    """Ten decimals for a number of ordinary size, where there is room."""
    if digits <= 10:
        return number(value, digits)
    if 0.1 <= abs(value) < 10:
        return number(round(float(value), 10), digits)
    return number(value, digits - 1)


def row_cells(name: str, check: GradientCheck, digits: int = 11) -> list[str]:
    """An array shows its worst entry."""
    if check.misshapen:
        shape = shape_text(check.backprop.shape) or "()"
        return [name, f"shape {shape}", "-", "-", "-", check.status]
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


def _coverage(checks: Mapping[str, GradientCheck]) -> list[str]:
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


def check_notes(checks: Mapping[str, GradientCheck]) -> Iterator[tuple[str, Status | None]]:
    """What stands under the table, each line with the status that it explains, if any."""
    shown = shown_checks(checks)
    if hidden := len(checks) - len(shown):
        yield f"... and {hidden:,} more, none worse.", None
    notes: dict[str, list[str]] = {}
    for name, check in shown.items():
        if check.note:
            notes.setdefault(check.note, []).append(name)
    for note, names in list(notes.items())[:_MOST_NOTES]:
        about = "" if note.startswith(f"{names[0]}[") else f"{', '.join(names)}: "
        yield about + note, shown[names[0]].status
    yield from ((note, None) for note in _coverage(checks))
