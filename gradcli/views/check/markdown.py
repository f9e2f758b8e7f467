"""`gradcli check --format markdown`, for a pull request or a job summary."""

from collections.abc import Iterator, Sequence

from gradcli.core.report import TargetReport
from gradcli.views.check.words import got_and_expected, remarks, summary
from gradcli.views.markdown import checks_markdown, escape, fenced
from gradcli.views.words import one_line


def reports_markdown(reports: Sequence[TargetReport]) -> str:
    blocks = [block for report in reports for block in _blocks(report)]
    return "\n\n".join([f"**{summary(reports)}**", *blocks])


def _blocks(report: TargetReport) -> Iterator[str]:
    yield f"### {escape(report.target)}: {report.status}"
    if report.checks:
        yield checks_markdown(report.checks).strip()
    if wrong := report.wrong_line:
        yield f"First wrong line, {escape(wrong.file)}:{wrong.line}:"
        yield fenced(wrong.text, "python")
        yield escape(got_and_expected(wrong))
    notes = (report.problem, *report.hint.split("\n"), *remarks(report))
    yield from (escape(note) for note in notes if note)
    if report.replay:
        yield fenced(one_line(report.replay), "sh")
