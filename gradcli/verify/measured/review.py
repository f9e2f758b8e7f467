"""What measuring the returned gradients at one point cannot show."""

import linecache
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from gradcli.adapters.conversions import scattered
from gradcli.adapters.subject import Subject
from gradcli.adapters.targets import TargetRaised
from gradcli.adapters.writes import UPSTREAM, Write
from gradcli.core.arrays import largest_finite
from gradcli.core.errors import GradError
from gradcli.core.precisions import epsilon_of
from gradcli.core.report import Array, TargetReport, WrongLine
from gradcli.core.trees import kind
from gradcli.verify.measured.own_numbers import in_own_numbers
from gradcli.verify.measured.summing import refuse_blind_sum

Gradients = Mapping[str, Array]

_GROSS = 1e-3  # another way of calling may round differently, but a slip in it is never small
_BESIDE_A_WRITE = {
    "pass": "apart from that, the gradient is right",
    "fail": "the gradient is wrong too, perhaps for that reason",
    "undecided": "the gradient could not be decided",
    "error": "there is no gradient to check",
}


def review(subject: Subject, report: TargetReport) -> None:
    """Complete a report whose gradients have been judged. Raises `GradError` with a question."""
    try:
        refuse_blind_sum(subject, report)
        failed = [name for name, check in report.checks.items() if check.status == "fail"]
        if set(failed) - set(subject.missing) and subject.question:
            raise GradError(subject.question)
    except GradError:
        report.checks.clear()  # they judged a guess
        raise
    _judge_omissions(subject, report)
    if report.status != "fail":
        _compare_other_calls(subject, report)
    for name, check in report.checks.items():
        report.checks[name] = in_own_numbers(subject, name, check)
    if report.status == "fail" and subject.target.is_fed_upstream:
        report.notes.append("the table and the wrong line are for a random upstream gradient")


def report_write(write: Write, report: TargetReport) -> None:
    """A write is an error whatever the gradient is, and may be the cause of any other error."""
    problem = f"{report.target} changes its arguments: it writes to {write.name}"
    if write.place:
        file, line = write.place
        problem += f" ({file}, line {line})"
        text = linecache.getline(file, line).strip()
        if text and kind(write.after) in "fib":
            report.file, report.line = write.place
            name = "dout" if write.name == UPSTREAM else write.name
            after, before = np.asarray(write.after, float), np.asarray(write.before, float)
            report.wrong_line = WrongLine(file, line, text, name, after, before)
    if report.problem:
        report.checks.clear()
    else:
        problem += f"; {_BESIDE_A_WRITE[report.status]}"
    report.problem = problem


def _judge_omissions(subject: Subject, report: TargetReport) -> None:
    """A missing gradient was judged as zero, which is right if the output ignores the input."""
    missing = subject.missing
    given = ",".join(name for name in subject.inputs if name not in missing)
    for name in [name for name in report.checks if name in missing]:
        check, (reason, is_asked) = report.checks[name], missing[name]
        if check.status not in ("fail", "undecided"):
            if not is_asked and len(report.checks) > 1:
                del report.checks[name]
                report.unchecked[name] = "the output does not change with it"
            continue
        verb = "depends" if check.status == "fail" else "may depend"
        note = f"the output {verb} on it, but {reason}"
        if not is_asked:
            note += f"; if it needs none, say --wrt {given}" if given else ""
        status = check.status if is_asked else "undecided"
        report.checks[name] = replace(check, status=status, note=note)


def _other_calls(subject: Subject) -> Iterator[tuple[str, Callable[[], Gradients]]]:
    """The other ways in which the backward pass may be called, and what each gives."""
    target = subject.target
    if target.is_fed_upstream and any(each.size > 1 for each in subject.upstream):
        strided = subject.reweighted([scattered(each) for each in subject.upstream])
        yield "when the upstream gradient is not contiguous", strided.gradients
    if not target.has_engine:
        return
    yield "when backward runs a second time", subject.second_gradients
    for circumstance, mode in target.other_modes.items():
        yield circumstance, replace(subject, target=mode).reweighted(subject.upstream).gradients
    names = [name for name in subject.inputs if name not in subject.missing]
    for name in names if len(subject.inputs) > 1 else ():
        yield f"when only {name} requires a gradient", partial(subject.gradient_alone, name)


def _compare_other_calls(subject: Subject, report: TargetReport) -> None:
    usual: Gradients = {}
    for circumstance, gradients in _other_calls(subject):
        usual = usual or subject.gradients()
        try:
            found = gradients()
        except TargetRaised as error:
            raise GradError(
                f"{circumstance}, {error.message}", raised_at=error.raised_at
            ) from error
        largest = max(map(largest_finite, [*usual.values(), *subject.upstream]))
        for name in found.keys() & report.checks.keys():
            check = report.checks[name]
            if check.status != "fail" and _differs(usual[name], found[name], largest):
                report.checks[name] = replace(
                    check,
                    status="fail",
                    backprop=found[name],
                    error=math.nan,
                    note=f"the gradient changes {circumstance}",
                    misshapen=found[name].shape != usual[name].shape,
                )


def _differs(usual: Array, other: Array, largest: float) -> bool:
    """A gradient that cancels to nothing keeps the rounding of the `largest` numbers about."""
    epsilon = epsilon_of(usual)
    allowed = _GROSS * largest_finite(usual) + max(16 * epsilon, _GROSS**2) * largest
    return usual.shape != other.shape or not np.allclose(usual, other, 0, allowed, equal_nan=True)
