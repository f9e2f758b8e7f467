"""`gradcli check --format json`."""

from collections.abc import Sequence
from typing import Any

from gradcli.core.report import TargetReport, WrongLine, overall
from gradcli.views.check.words import mismatch
from gradcli.views.json import SCHEMA, checks_json, dumps, plain


def reports_json(reports: Sequence[TargetReport]) -> str:
    status = overall(report.status for report in reports)
    document: dict[str, Any] = {"schema": SCHEMA, "status": status}
    if status == "error":
        # Whatever exits 2 can be read as the error object.
        first = next(report for report in reports if report.status == "error")
        document |= {"message": first.problem, "line": first.line, "column": None}
    return dumps(document | {"results": [_result(report) for report in reports]})


def _result(report: TargetReport) -> dict[str, Any]:
    wrong = report.wrong_line
    return {
        "target": report.target,
        "status": report.status,
        "gradients": checks_json(report.checks),
        "line": wrong.line if wrong else None,
        "hint": report.hint or None,
        "wrong_line": _wrong_line(wrong) if wrong else None,
        "unchecked": report.unchecked,
        "notes": report.notes,
        "message": report.problem or None,
        "replay": report.replay or None,
    }


def _wrong_line(wrong: WrongLine) -> dict[str, Any]:
    name, got, expected = mismatch(wrong) or (wrong.name, None, None)
    place = {"file": wrong.file, "line": wrong.line, "text": wrong.text}
    return place | {"name": name, "got": plain(got), "expected": plain(expected)}
