"""What the report of `gradcli grad` shows, at a terminal and in Markdown alike."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from gradcli.core.report import (
    Array,
    GradReport,
    InputReport,
    LoopLine,
    LoopReport,
    StageReport,
    overall,
)
from gradcli.views.numbers import number, shape_text, summary
from gradcli.views.words import counted, ends

_MOST_STAGES = 40
_MOST_CODE_LINES = 110
_MOST_INPUTS = 12
_MOST_ENTRIES = 30  # of array gradients that are written out
RIGHT_ALIGNED = ("#", "value", "gradient")


def _input_text(each: InputReport) -> str:
    if each.value.ndim:
        shape = shape_text(each.value.shape)
        return f"{each.name} ({shape}, drawn)" if each.drawn else f"{each.name} ({shape})"
    given = f"{each.name} = {number(each.value, 10)}"
    return f"{given} (drawn)" if each.drawn else given


def reading_lines(report: GradReport) -> list[str]:
    first, hidden, last = ends(report.reading, _MOST_STAGES)
    return [*first, f"... {hidden:,} more lines", *last] if hidden else list(first)


def point_text(report: GradReport) -> str:
    text = ", ".join(map(_input_text, report.inputs[:_MOST_INPUTS]))
    if rest := report.inputs[_MOST_INPUTS:]:
        text += f", and {len(rest):,} more"
    if report.upstream is not None:
        text += "; gradients are for a drawn upstream dout"
    return text


def stage_table(
    report: GradReport, statement: Callable[[StageReport], str], plain: Callable[[str], str] = str
) -> tuple[list[str], list[dict[str, str]]]:
    """The headings, and the rows by heading. A row with no number is a loop's, or a remark."""

    def row(stage: StageReport) -> dict[str, str]:
        return {
            "#": "" if stage.loop else str(stage.number),
            "stage": plain(stage.code) if stage.loop else statement(stage),
            "shape": shape_text(stage.value.shape),
            "value": summary(stage.value, 5),
            "gradient": "" if stage.gradient is None else summary(stage.gradient, 5),
        }

    headings = ["#", "stage", "shape", "value", "gradient"]
    blank = dict.fromkeys(headings, "")

    def loop_rows(loop: LoopReport) -> Iterator[dict[str, str]]:
        yield blank | {"stage": plain(loop.head), "value": counted(loop.rounds, "round")}
        first, hidden, last = ends(loop.forward[1:], _MOST_STAGES)
        cut = [LoopLine(0, f"    ... {hidden:,} more lines", ())] if hidden else []
        for line in (*first, *cut, *last):
            numbered = {"#": str(line.number), "shape": shape_text(line.shape)}
            yield blank | {"stage": plain(line.code)} | (numbered if line.number else {})

    def rows_of(stages: Sequence[StageReport]) -> Iterator[dict[str, str]]:
        for loop, group in groupby(stages, lambda stage: stage.loop):
            yield from loop_rows(loop) if loop else ()
            yield from map(row, group)

    if not any(stage.value.ndim for stage in report.stages):
        headings.remove("shape")
    first, hidden, last = ends(report.stages, _MOST_STAGES)
    rows = list(rows_of(first))
    if hidden:
        rows.append(blank | {"stage": f"... {hidden:,} more stages"})
    return headings, [*rows, *rows_of(last)]


def code_lines(report: GradReport) -> list[str]:
    first, hidden, last = ends(report.listing.split("\n"), _MOST_CODE_LINES)
    if not hidden:
        return list(first)
    return [*first, f"    # ... {hidden:,} more lines; --emit writes them all", *last]


def differentiated(report: GradReport) -> str:
    """What the gradients are of. Behind an array output stands a loss L, whose gradient is dout."""
    return report.stages[-1].name if report.upstream is None else "L"


def small_gradients(report: GradReport) -> dict[str, Array]:
    """The check shows one entry of an array; small ones are worth seeing whole."""
    arrays = {name: check.backprop for name, check in report.checks.items() if check.backprop.ndim}
    return arrays if sum(array.size for array in arrays.values()) <= _MOST_ENTRIES else {}


def closing_line(report: GradReport) -> str:
    counts = Counter(check.status for check in report.checks.values())
    said = {
        "pass": "backprop agrees with both references",
        "fail": "backprop is wrong at this point",
        "undecided": "this point cannot settle it",
    }[report.status]
    if overall(counts) != report.status:
        names = [name for name, check in report.matrices.items() if check.status == report.status]
        troubled = " and ".join(names)
        wrong = f"{troubled} {'are' if names[1:] else 'is'} wrong at this point"
        said = wrong if report.status == "fail" else f"this point cannot settle {troubled}"
    others = ", ".join(
        f"{count:,} {status}" for status, count in counts.items() if status != "pass"
    )
    kinked = [name for name, check in report.matrices.items() if check.status == "kink"]
    at_kink = f"{' and '.join(kinked)} at a kink" if kinked else ""
    size = counted(report.parameters, "parameter")
    return f"{report.status}: {said} ({'; '.join(filter(None, (size, others, at_kink)))})"
