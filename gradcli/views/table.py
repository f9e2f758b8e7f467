"""Tables at a terminal."""

from collections.abc import Mapping

from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from gradcli.core.report import GradientCheck
from gradcli.views.checks import HEADINGS, NUMBER_HEADINGS, check_notes, row_cells, shown_checks
from gradcli.views.console import STATUS_STYLES


def plain_table(*headings: str, right: tuple[str, ...] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        table.add_column(heading, justify="right" if heading in right else "left", overflow="fold")
    return table


class LabelledMatrix:
    """Headings and rows, each led by its label. Columns that do not fit go in further blocks."""

    def __init__(self, rows: list[list[str]]) -> None:
        self._rows = rows

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        margin = max(len(row[0]) for row in self._rows)
        width = 2 + max(len(cell) for row in self._rows for cell in row[1:])
        count = max((options.max_width - margin) // width, 1)
        for start in range(1, len(self._rows[0]), count):
            if start > 1:
                yield Text()
            for row in self._rows:
                cells = (
                    (cell.rjust(width), "bold" if not row[0] else "dim" if cell == "0" else "")
                    for cell in row[start : start + count]
                )
                yield Text.assemble((row[0].ljust(margin), "bold"), *cells)


class CheckTable:
    def __init__(self, checks: Mapping[str, GradientCheck]) -> None:
        self._checks = checks

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        shown = shown_checks(self._checks)
        # Digits give way before a number is broken across lines.
        for digits in (11, 8, 6, 4, 3):
            rows = [row_cells(name, check, digits) for name, check in shown.items()]
            widths = [max(map(len, column)) + 2 for column in zip(HEADINGS, *rows, strict=True)]
            if sum(widths) - 2 <= options.max_width:
                break
        table = plain_table(*HEADINGS, right=NUMBER_HEADINGS)
        for *cells, status in rows:
            table.add_row(*map(Text, cells), Text(status, STATUS_STYLES[status]))
        yield table
        for note, about in check_notes(self._checks):
            yield Text(note, STATUS_STYLES[about] if about else "dim")
