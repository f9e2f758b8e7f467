"""`gradcli check --format github`: workflow commands that annotate the wrong line."""

from collections.abc import Sequence

from gradcli.report import TargetReport
from gradcli.views.check_text import details, location, summary

_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = _IN_MESSAGE | {":": "%3A", ",": "%2C"}


def reports_github(reports: Sequence[TargetReport]) -> str:
    annotations = [_annotation(report) for report in reports if report.status != "pass"]
    return "\n".join([*annotations, summary(reports)])


def _annotation(report: TargetReport) -> str:
    level = "warning" if report.status == "undecided" else "error"
    file, line = location(report)
    properties = {"file": file, "line": file and line, "title": f"gradcli: {report.target}"}
    listed = ",".join(
        f"{key}={str(value).translate(str.maketrans(_IN_PROPERTY))}"
        for key, value in properties.items()
        if value
    )
    message = "\n".join(details(report)).translate(str.maketrans(_IN_MESSAGE))
    return f"::{level} {listed}::{message}"
