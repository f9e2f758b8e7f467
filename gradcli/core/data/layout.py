"""Finds a table in its text: the separator, the header and the first row of values."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from gradcli.core.data.cells import is_label, marks
from gradcli.core.errors import GradError

_SEPARATORS = "\t;,|"  # commas come late, since they may be decimal marks
_ROWS_SAMPLED = 50


class TableRow(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at its end


@dataclass(frozen=True)
class TableLayout:
    separator: str
    header: list[str]  # empty if there is none
    width: int
    sample: list[TableRow]  # the first rows of values


def rows(text: str, separator: str, strict: bool = True) -> Iterator[TableRow]:
    """The rows that are not empty."""
    lines = (line[0] if line[0].strip() else "\n" for line in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells or row == [""]:  # `""` is a lone column's empty cell
                yield TableRow(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise GradError(f"row {line} cannot be read; look at its quotes ({error})") from None


def _usual_width(sample: list[TableRow]) -> int:
    counts = Counter(len(row.cells) for row in sample if any(map(marks, row.cells)))
    counts = counts or Counter(len(row.cells) for row in sample)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _separator(text: str) -> str:
    for separator in (each for each in _SEPARATORS if each in text):
        sample = list(islice(rows(text, separator, strict=False), _ROWS_SAMPLED))
        split = [row for row in sample if len(row.cells) > 1]
        if sample and len(split) * 2 >= len(sample) - 1 and _usual_width(sample) > 1:
            return separator
        if len(split) > 1 and len(split) == len(sample) - sample.index(split[0]):
            return separator  # a short table under a long title
    last = text.rstrip().rpartition("\n")[2].strip()
    is_spaced = " " in last and not marks(last) and all(map(marks, last.split()))
    return " " if is_spaced else ","


def _is_header(row: TableRow, below: list[TableRow], needs_header: bool) -> bool:
    words = [at for at, cell in enumerate(row.cells) if is_label(cell)]
    if needs_header or not words:
        return bool(words)
    if any(map(marks, row.cells)):
        return False
    if any(marks(cell) for other in below[:1] for cell in other.cells):
        return True
    return not any(other.cells[at : at + 1] == [row.cells[at]] for other in below for at in words)


def _is_title(row: TableRow, width: int) -> bool:
    is_short = len(row.cells) < width and not any(map(marks, row.cells[:1]))
    return is_short or bool(re.match(r"# .*:", "".join(row.cells[:1])))


def find_layout(text: str, needs_header: bool) -> TableLayout:
    if stated := re.match(r'sep=([^\w\s"]|\t)\n', text):  # Excel's way to name the separator
        separator, text = stated[1], text[stated.end() - 1 :]
    else:
        separator = _separator(text)
    sample = list(islice(rows(text, separator), _ROWS_SAMPLED))
    if not sample:
        raise GradError("the table is empty")
    width = _usual_width(sample)
    start = next((at for at, row in enumerate(sample) if not _is_title(row, width)), 0)
    first, below = sample[start], sample[start + 1 :]
    if _is_header(first, below, needs_header):
        if not below:
            raise GradError("the table has a header and no values")
        return TableLayout(separator, first.cells, len(first.cells), below)
    is_split_number = separator == "," and re.fullmatch(r"-?\d+,\d+", ",".join(first.cells))
    if is_split_number and start and sample[start - 1].line == first.line - 1:
        raise GradError(
            f"row {first.line} may be two cells or a number with a decimal comma; name both "
            "columns, or write decimal points"
        )
    if needs_header:
        raise GradError(
            f"row {first.line} is no header, so name the table: X=FILE takes it as a matrix, and "
            "X,y=FILE splits off its last column"
        )
    is_counting = width > 2 and first.cells == [str(at) for at in range(width)]
    if is_counting and below and "." in below[0].cells[0]:
        raise GradError(
            f"row {first.line} may be values or the columns' numbers; delete it or add a header"
        )
    # With no header below it, a short row may be values that lack a cell.
    lines = text.split("\n", first.line) if start else []
    for row in sample[:start]:
        is_apart = first.line > sample[start - 1].line + 1
        if any(map(marks, row.cells)) or (separator in lines[row.line - 1] and not is_apart):
            return TableLayout(separator, [], width, sample[sample.index(row) :])
    return TableLayout(separator, [], width, sample[start:])
