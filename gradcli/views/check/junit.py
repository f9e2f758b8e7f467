"""`gradcli check --junit`: a test case for each target."""

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gradcli.core.report import TargetReport
from gradcli.views.check.words import details, headline, location, remarks
from gradcli.views.words import one_line, printable

# An undecided target makes the run exit non-zero, so it must not look skipped or green here.
_TAGS = {"fail": "failure", "undecided": "failure", "error": "error"}


def reports_junit(reports: Sequence[TargetReport]) -> bytes:
    tags = Counter(_TAGS.get(report.status) for report in reports)
    counts = {"tests": len(reports), "failures": tags["failure"], "errors": tags["error"]}
    totals = {key: str(count) for key, count in counts.items()}
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, name="gradcli")
    for report, name in zip(reports, _unique_names(reports), strict=True):
        file, line = location(report)
        place = {key: str(value) for key, value in (("file", file), ("line", line)) if value}
        case = SubElement(suite, "testcase", place, classname="gradcli", name=name)
        if tag := _TAGS.get(report.status):
            outcome = SubElement(case, tag, type=report.status, message=headline(report))
            outcome.text = "\n".join(details(report))
        elif lines := remarks(report):
            SubElement(case, "system-out").text = "\n".join(lines)
    indent(root)
    text = printable(tostring(root, "unicode"))  # XML has no way to hold control characters
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _unique_names(reports: Sequence[TargetReport]) -> list[str]:
    """One target may be listed at several points, and GitLab drops a case whose name repeats."""
    names: dict[str, None] = {}
    for report in reports:
        name, number = one_line(report.target), 1
        while name in names:
            number += 1
            name = f"{one_line(report.target)} ({number})"
        names[name] = None
    return list(names)
