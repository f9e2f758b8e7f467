"""CSV and TSV text to columns of numbers or labels."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np

from gradcli.core import limits
from gradcli.core.data.cells import is_label, is_missing, marks, number
from gradcli.core.data.layout import TableLayout, find_layout, rows
from gradcli.core.errors import GradError

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|average|mean", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    title: str  # empty if it has none
    values: Any = None  # numbers, or positions in `labels`
    labels: tuple[str, ...] = ()  # sorted
    fault: str = ""  # why it has no values; this matters only if the column is used


@lru_cache(maxsize=2)  # a run loads its point several times
def read_columns(text: str, needs_header: bool) -> list[Column]:
    layout = find_layout(text, needs_header)
    if len(text) > limits.ARRAY_ENTRIES and text.count(layout.separator) > limits.ARRAY_ENTRIES:
        raise GradError(f"the table is over the limit of {limits.ARRAY_ENTRIES:,} array entries")
    titles = layout.header or [""] * layout.width
    try:
        columns = _read_regular(text, layout, titles)
    except ValueError:
        columns = _read_by_cell(text, layout, titles)
    _refuse_totals(columns)
    return columns


def _refuse_totals(columns: list[Column]) -> None:
    first = columns[0]
    label = first.labels[first.values[-1]] if first.labels else ""
    if _TOTAL.fullmatch(label) and np.count_nonzero(first.values == first.values[-1]) == 1:
        raise GradError(f"the last row, {label!r}, sums up the others; delete it")


def _labelled(title: str, distinct: list[str], positions: Any) -> Column:
    composed = [unicodedata.normalize("NFC", label) for label in distinct]
    labels, order = np.unique(np.array(composed, object), return_inverse=True)
    spellings: dict[str, str] = {}
    for label in labels:
        plain = unicodedata.normalize("NFKC", label).rstrip(".\0")
        other = spellings.setdefault(plain.casefold() if len(plain) > 1 else plain, label)
        if other != label:
            return Column(
                title, fault=f"{other!r} and {label!r} look like one label; spell them alike"
            )
    return Column(title, order[np.asarray(positions, int)], tuple(labels))


def _read_regular(text: str, layout: TableLayout, titles: list[str]) -> list[Column]:
    """NumPy's reader, for speed. Raises ValueError at anything that needs a closer look."""
    first = layout.sample[0]
    if not first.cells:
        raise ValueError
    body = text.split("\n", first.line - 1)[-1]
    seen: dict[int, dict[str, int]] = {
        at: defaultdict(count().__next__) for at, cell in enumerate(first.cells) if is_label(cell)
    }
    has_decimal_commas = layout.separator == ";" and "." not in body
    if has_decimal_commas:
        body = body.replace(",", ".")
    blank = f"{layout.separator} "
    lines = [kept for line in body.split("\n") if (kept := line.rstrip(blank))]
    converters: Any = {at: positions.__getitem__ for at, positions in seen.items()}
    table = np.loadtxt(
        lines,
        delimiter=layout.separator,
        comments=None,
        quotechar='"',
        converters=converters or None,
        ndmin=2,
        encoding=None,
    )
    labels = {at: [cell.strip() for cell in positions] for at, positions in seen.items()}
    if has_decimal_commas:
        labels = {at: [cell.replace(".", ",") for cell in each] for at, each in labels.items()}
    plain = all(is_label(cell) and '"' not in cell for each in labels.values() for cell in each)
    has_open_quote = lines[-1].count('"') % 2 or len(table) != len(lines)
    if not plain or has_open_quote or table.shape[1] != len(titles) or not np.isfinite(table).all():
        raise ValueError
    return [
        _labelled(title, labels[at], table[:, at]) if at in labels else Column(title, table[:, at])
        for at, title in enumerate(titles)
    ]


def _read_by_cell(text: str, layout: TableLayout, titles: list[str]) -> list[Column]:
    body = [row for row in rows(text, layout.separator) if row.line >= layout.sample[0].line]
    for row in body:
        if len(row.cells) > len(titles):
            raise GradError(
                f"row {row.line} has {len(row.cells)} cells, and the table has {len(titles)}"
            )
        if row.cells == layout.header:
            raise GradError(f"row {row.line} repeats the header; delete it")
        row.cells.extend([""] * (len(titles) - len(row.cells)))
    lines = [row.line for row in body]
    columns = list(zip(*(row.cells for row in body), strict=True))
    mark = _decimal_mark(columns, layout.separator)
    return [_column(titles[at], at, cells, lines, mark) for at, cells in enumerate(columns)]


def _decimal_mark(columns: list[tuple[str, ...]], separator: str) -> str | None:
    """That of the first cell which can be read only one way. None if 1,234 stays in doubt."""
    marked = [cell for cells in columns for cell in cells if "," in cell or "." in cell]
    for cell in marked:
        if len(possible := marks(cell)) == 1:
            return possible.pop()
    if not any("," in cell and marks(cell) for cell in marked):
        return "."
    return "," if separator == ";" else None


def _column(
    title: str, at: int, cells: tuple[str, ...], lines: list[int], mark: str | None
) -> Column:
    def faulty(cell: str, complaint: str) -> Column:
        column = f"{at + 1} ({title})" if title else at + 1
        return Column(title, fault=f"row {lines[cells.index(cell)]}, column {column}: {complaint}")

    distinct = list(dict.fromkeys(cells))
    if all(map(is_label, distinct)):
        positions = {cell: position for position, cell in enumerate(distinct)}
        return _labelled(title, distinct, [positions[cell] for cell in cells])
    numbers = {cell: number(cell, mark or ".") for cell in distinct}
    has_numbers = any(value is not None for value in numbers.values())
    for cell, value in numbers.items():
        shown = repr(cell[:40])
        if is_missing(cell):
            return faulty(cell, f"{shown} is no value" if cell else "the cell is empty")
        if value is None and marks(cell):
            return faulty(cell, f"{shown} does not have the table's decimal mark, {mark!r}")
        if value is None and (has_numbers or not is_label(cell)):
            return faulty(cell, f"{shown} is not a plain number")
        if mark is None and "," in cell:
            return faulty(cell, f"the comma in {shown} may mark decimals or thousands; remove it")
    return Column(title, np.array([numbers[cell] for cell in cells]))
