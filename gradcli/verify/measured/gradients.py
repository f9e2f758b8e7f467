"""Check every input of a subject, and report."""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gradcli.adapters.subject import Subject
from gradcli.adapters.targets import name_of
from gradcli.core.arrays import index_of, largest_finite
from gradcli.core.errors import GradError
from gradcli.core.report import Array, GradientCheck, TargetReport
from gradcli.verify.measured.clearing import cleared
from gradcli.verify.measured.directions import DirectionSearch, shared_wrongly
from gradcli.verify.measured.probes import Probe
from gradcli.verify.measured.review import report_write, review
from gradcli.verify.measured.rulings import Ruling, SlopeJudge
from gradcli.verify.measured.sites import Site
from gradcli.verify.measured.small_outputs import with_small_outputs
from gradcli.verify.measured.symmetry import is_meant_symmetric

Progress = Callable[[int, int], None]  # entries done, and entries in all

MOST_ENTRIES = 200
# Up to either of these, each entry is probed even where directions would clear it.
FEW_ENTRIES, FEW_IN_ALL = 8, 64


def check_subject(
    subject: Subject, seed: int = 0, progress: Progress | None = None
) -> TargetReport:
    """Judge each gradient. Code that cannot be judged gives a report with a `problem`.

    `seed` picks the directions for large inputs. `progress(done, total)` counts entries.
    """
    report = TargetReport(subject.target.name)
    code = getattr(inspect.unwrap(subject.target.backward), "__code__", None)
    if code:
        report.file, report.line = code.co_filename, code.co_firstlineno
    write = None
    try:
        with np.errstate(all="ignore"):
            write = subject.first_write()
            judge = SlopeJudge(_trustworthy_site(subject))
            report.unchecked = subject.unchecked
            done, total = 0, sum(value.size for value in subject.inputs.values())

            def advance(entries: int) -> None:
                nonlocal done
                done += entries
                if progress:
                    progress(done, total)

            for name, value in subject.inputs.items():
                if value.size:
                    report.checks[name] = _check_input(judge, name, seed, advance)
                else:
                    report.unchecked[name] = "it has no entries"
            review(subject, report)
    except GradError as error:
        report.problem = error.message
        report.file, report.line = error.raised_at or (report.file, report.line)
    if write:
        report_write(write, report)
    return report


def _trustworthy_site(subject: Subject) -> Site:
    """The subject at its point, if it behaves as a function there."""
    forward = name_of(subject.target.forward)
    site = Site(subject, subject.inputs)
    if not site.centre.size or not any(value.size for value in site.point.values()):
        raise GradError(f"there is nothing to check: the inputs or outputs of {forward} are empty")
    if not np.isfinite(site.centre).all():
        value = site.centre[~np.isfinite(site.centre)][0]
        raise GradError(f"{forward} returns {value}: the point is outside its domain, or overflows")
    if site.weights.shape != site.centre.shape:
        shapes = f"{subject.upstream[0].shape}, but the output has {site.outputs[0].shape}"
        raise GradError(f"the upstream gradient has shape {shapes}")
    for _ in range(3):
        again = Site(subject, subject.inputs)
        site.patience.usual = min(site.patience.usual, again.patience.usual)
        if not _is_repeated(site.centre, again.centre, site.epsilon):
            culprit = forward
        elif not all(
            _is_repeated(each, again.gradients[name], site.epsilon)
            for name, each in site.gradients.items()
        ):
            culprit = name_of(subject.target.backward)
        else:
            continue
        raise GradError(
            f"{culprit} gives different answers to the same call; "
            "fix its random seed, or reset what it keeps between calls"
        )
    return site


def _is_repeated(first: Array, second: Array, epsilon: float) -> bool:
    """Equal but for the last digits, which a sum over several threads may change."""
    allowed = 16 * epsilon * largest_finite(first)
    return first.shape == second.shape and np.allclose(first, second, 0, allowed, equal_nan=True)


def _check_input(
    judge: SlopeJudge, name: str, seed: int, advance: Callable[[int], None]
) -> GradientCheck:
    found, site = _measure_input(judge, name, seed, advance), judge.site
    is_settled = found.misshapen or found.status not in ("fail", "undecided")
    if is_settled or not is_meant_symmetric(site, name):
        return found
    symmetric = SlopeJudge(Site(site.subject, site.point, symmetric=name))
    found = _measure_input(symmetric, name, seed, lambda _: None)
    remark = f"{name} is read as a symmetric matrix, so its gradient's symmetric part is checked"
    return replace(found, note=f"{found.note}; {remark}" if found.note else remark)


def _measure_input(
    judge: SlopeJudge, name: str, seed: int, advance: Callable[[int], None]
) -> GradientCheck:
    value, gradient = judge.site.point[name], judge.site.gradients[name]
    random = np.random.default_rng([seed, 3])
    if gradient.shape != value.shape:
        advance(value.size)
        return _misshapen(judge.site, name)
    if value.size > MOST_ENTRIES:
        rulings = _along_directions(DirectionSearch(judge, name, random), advance)
        return _summary(rulings, name, gradient, by_entry=False)
    in_all = sum(each.size for each in judge.site.point.values())
    if (
        in_all > FEW_IN_ALL
        and value.size > FEW_ENTRIES
        and (rulings := _all_clear(judge, name, seed))
    ):
        advance(value.size)
        return _summary(rulings, name, gradient, by_entry=False)
    rulings = _entry_by_entry(judge, name, advance)
    rulings += shared_wrongly(judge, rulings, random)
    return _summary(rulings, name, gradient, by_entry=True)


def _all_clear(judge: SlopeJudge, name: str, seed: int) -> list[Ruling]:
    """Rulings that pass every entry between them, or none if anything is in doubt."""
    rulings, left = cleared(judge.site, name, np.random.default_rng([seed, 4]))
    if 2 * len(left) > judge.site.point[name].size:
        return []
    for index in left.tolist():
        ruling = with_small_outputs(judge.judge(Probe.of_entry(judge.site, name, index)))
        if ruling.status != "pass":
            return []
        rulings.append(ruling)
    return rulings


def _entry_by_entry(judge: SlopeJudge, name: str, advance: Callable[[int], None]) -> list[Ruling]:
    rulings: list[Ruling] = []
    for index in range(judge.site.point[name].size):
        # One failure that has stood every test settles the status.
        is_open = all(ruling.status != "fail" for ruling in rulings)
        ruling = judge.judge(Probe.of_entry(judge.site, name, index), thorough=is_open)
        rulings.append(with_small_outputs(ruling) if is_open else ruling)
        advance(1)
    return rulings


def _along_directions(search: DirectionSearch, advance: Callable[[int], None]) -> list[Ruling]:
    rulings: list[Ruling] = []
    for group in search.groups():
        if not any(ruling.status == "fail" for ruling in rulings):
            rulings += search.rulings(group)
        advance(len(group))
    return rulings


def _misshapen(site: Site, name: str) -> GradientCheck:
    value, gradient = site.point[name], site.gradients[name]
    note = f"wrong shape: the gradient is {gradient.shape}, but {name} is {value.shape}"
    check = GradientCheck(
        "fail", gradient, None, None, math.nan, "directions", note, misshapen=True
    )
    if value.size <= MOST_ENTRIES:
        probes = (Probe.of_entry(site, name, i) for i in range(value.size))
        check.numeric = np.reshape([p.slope(thorough=False).value for p in probes], value.shape)
        check.method = "entries"
    return check


def _summary(rulings: list[Ruling], name: str, gradient: Array, by_entry: bool) -> GradientCheck:
    worst = max(rulings, key=Ruling.rank)
    indices, note, index = worst.probe.indices, worst.note, None
    if len(indices) == 1:
        index = index_of(indices[0], gradient.shape)
    if note and index:
        alike = sum(ruling.status == worst.status for ruling in rulings)
        others = f" ({alike} of {gradient.size} entries)" if by_entry and alike > 1 else ""
        note = f"{name}[{', '.join(map(str, index))}]: {note}{others}"
    elif note and index is None:
        note = f"along a direction through {len(indices)} entries: {note}"
    slopes = [ruling.slope.value for ruling in rulings[: gradient.size]]
    return GradientCheck(
        status=worst.status,
        backprop=gradient,
        symbolic=None,
        numeric=np.reshape(slopes, gradient.shape) if by_entry else None,
        error=worst.relative_error,
        method="entries" if by_entry else "directions",
        note=note,
        worst=index,
    )
