"""What measuring the returned gradients cannot show."""

from gradcli.blackbox.subject import Subject
from gradcli.report import TargetReport


def review(subject: Subject, report: TargetReport) -> None:
    """Complete a report whose returned gradients have been judged. May raise `GradError`."""
    report.unchecked |= subject.unchecked
