"""`gradcli check` at a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from gradcli.core.report import TargetReport, overall
from gradcli.views.check.words import got_and_expected, remarks, summary
from gradcli.views.console import STATUS_STYLES, make_console
from gradcli.views.table import CheckTable
from gradcli.views.words import one_line


def print_reports(reports: Sequence[TargetReport]) -> None:
    """Among several targets, one that passes takes a line; the others come last, in full."""
    output, errors = make_console(), make_console(stderr=True)
    brief = [report for report in reports if report.status == "pass" and len(reports) > 1]
    for report in brief:
        output.print(_title(report), soft_wrap=True)
        for note in _remarks(report):
            output.print(Padding(note, (0, 0, 0, 6), expand=False))
    in_full = [report for report in reports if report.status != "pass" or not brief]
    for number, report in enumerate(in_full):
        console = errors if report.problem else output
        if brief or number:
            console.print()
        console.print(report_view(report))
        if report.replay and (len(reports) > 1 or not report.problem):
            # Left for the terminal to wrap, so that it can be copied whole.
            console.print(Text(f"Replay: {one_line(report.replay)}", "dim"), soft_wrap=True)
    if len(reports) > 1:
        output.print()
        output.print(
            Text(summary(reports), STATUS_STYLES[overall(each.status for each in reports)])
        )


def report_view(report: TargetReport) -> RenderableType:
    return Group(*_parts(report))


def _title(report: TargetReport) -> Text:
    status = report.status
    return Text.assemble((status, STATUS_STYLES[status]), "  ", one_line(report.target))


def _remarks(report: TargetReport) -> list[Text]:
    return [Text(one_line(note), "dim") for note in remarks(report)]


def _parts(report: TargetReport) -> Iterator[RenderableType]:
    yield _title(report)
    if report.problem:
        yield Text(one_line(report.problem))
    if report.checks and (report.wrong_line or not report.problem):
        yield CheckTable(report.checks)
    yield from _remarks(report)
    if wrong := report.wrong_line:
        yield Text()
        yield Text.assemble(("First wrong line: ", "bold"), f"{one_line(wrong.file)}:{wrong.line}")
        yield Text(f"    {one_line(wrong.text)}", "red")
        yield Text(one_line(got_and_expected(wrong)))
    if report.hint:
        first, *others = map(one_line, report.hint.split("\n"))
        yield Text.assemble(("Hint: ", "bold"), first)
        yield from map(Text, others)
