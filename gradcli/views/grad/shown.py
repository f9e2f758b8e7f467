"""What the report of `gradcli grad` shows, at a terminal and in Markdown alike."""

from collections import Counter

from gradcli.core.report import GradReport, InputReport
from gradcli.read.from_sympy import SourcePrinter
from gradcli.views.numbers import number, shape_text

MOST_STAGES = 40
MOST_CODE_LINES = 110
_LONGEST_CLOSED_FORM = 200
_MOST_INPUTS = 12


def _input_text(each: InputReport) -> str:
    if each.value.ndim:
        return f"{each.name} ({shape_text(each.value.shape)}{', drawn' * each.drawn})"
    return f"{each.name} = {number(each.value, 10)}{' (drawn)' * each.drawn}"


def point_text(report: GradReport) -> str:
    parts = list(map(_input_text, report.inputs))
    more = f", and {len(parts) - _MOST_INPUTS:,} more" * (len(parts) > _MOST_INPUTS)
    weighted = "; gradients are for a drawn upstream dout" * (report.upstream is not None)
    return ", ".join(parts[:_MOST_INPUTS]) + more + weighted


def closing_line(report: GradReport) -> str:
    counts = Counter(check.status for check in report.checks.values())
    said = {
        "pass": "backprop agrees with both references",
        "fail": "backprop is wrong at this point",
        "undecided": "this point cannot settle it",
    }[report.status]
    others = ", ".join(
        f"{count:,} {status}" for status, count in counts.items() if status != "pass"
    )
    size = f"{report.parameters:,} parameter{'s' * (report.parameters > 1)}"
    return f"{report.status}: {said} ({'; '.join(filter(None, (size, others)))})"


def shown_closed_forms(report: GradReport) -> dict[str, str]:
    printer = SourcePrinter()
    texts = {n: printer.doprint(f).replace("math.", "") for n, f in report.closed_forms.items()}
    return {name: text for name, text in texts.items() if len(text) <= _LONGEST_CLOSED_FORM}
