"""`gradcli check --format github`: workflow commands that annotate the wrong line."""

from collections.abc import Iterator, Sequence

from gradcli.core.report import TargetReport
from gradcli.views.check.words import details, location, remarks, summary
from gradcli.views.words import one_line, printable

_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = _IN_MESSAGE | {":": "%3A", ",": "%2C"}


def reports_github(reports: Sequence[TargetReport]) -> str:
    return "\n".join([*(line for report in reports for line in _lines(report)), summary(reports)])


def _lines(report: TargetReport) -> Iterator[str]:
    if report.status != "pass":
        yield _annotation(report)
        return
    # In the log alone, since GitHub shows only a few annotations for a step.
    for remark in remarks(report):
        line = one_line(f"pass  {report.target}: {remark}")
        yield line.replace("##[", "##\\[")  # the older form of command counts anywhere in a line


def _annotation(report: TargetReport) -> str:
    level = "warning" if report.status == "undecided" else "error"
    file, line = location(report)
    properties = {"file": file, "line": file and line, "title": f"gradcli: {report.target}"}
    listed = ",".join(
        f"{key}={_escaped(str(value), _IN_PROPERTY)}" for key, value in properties.items() if value
    )
    message = _escaped("\n".join(details(report)), _IN_MESSAGE)
    return f"::{level} {listed}::{message}"


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return printable(text.translate(str.maketrans(escapes)))
