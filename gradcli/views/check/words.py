"""The plain words that every format of `gradcli check` shares."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gradcli.core.report import Array, TargetReport, WrongLine
from gradcli.views.words import counted
from gradcli.workflows.jobs import ANSWER

_COUNTED = {
    "pass": "passed",
    "fail": "failed",
    "undecided": "undecided",
    "error": "could not be checked",
}


class Mismatch(NamedTuple):
    """The entry of a wrong line that is furthest off; no numbers where the shapes differ."""

    name: str
    got: float
    expected: float


def mismatch(wrong: WrongLine) -> Mismatch | None:
    got = _in_shape_of(wrong.got, wrong.expected)
    if got is None or not got.size:
        return None
    with np.errstate(all="ignore"):
        index = np.unravel_index(np.argmax(np.abs(got - wrong.expected)), got.shape)
    entry = str([int(position) for position in index]) if index else ""
    return Mismatch(wrong.name + entry, float(got[index]), float(wrong.expected[index]))


def _in_shape_of(got: Array, expected: Array) -> Array | None:
    if got.squeeze().shape == expected.squeeze().shape:
        return got.reshape(expected.shape)
    return np.broadcast_to(got, expected.shape) if got.size == 1 else None


def got_and_expected(wrong: WrongLine) -> str:
    entry = mismatch(wrong)
    if entry is None:
        return f"{wrong.name}: got shape {wrong.got.shape}, expected {wrong.expected.shape}"
    differing = (n for n in range(6, 17) if f"{entry.got:.{n}g}" != f"{entry.expected:.{n}g}")
    digits = next(differing, 6)
    return f"{entry.name}: got {entry.got:.{digits}g}, expected {entry.expected:.{digits}g}"


def location(report: TargetReport) -> tuple[str, int | None]:
    """The wrong line, or failing that the target's own, as a CI service names it."""
    wrong = report.wrong_line
    place = wrong if wrong and wrong.file != ANSWER else report
    if in_cell := re.fullmatch(r"(.*\.ipynb)\[cell \d+\]", place.file):
        return _in_repository(in_cell[1]), None  # a line of a cell is no line of the file
    return place.file and _in_repository(place.file), place.line


def _in_repository(file: str) -> str:
    path, workspace = Path(file).resolve(), os.environ.get("GITHUB_WORKSPACE")
    roots = [folder for folder in path.parents if (folder / ".git").exists()]
    if workspace:
        roots.append(Path(workspace).resolve())
    holding = [root for root in roots if path.is_relative_to(root)]
    if not holding:
        return Path(os.path.normpath(file)).as_posix()
    return path.relative_to(max(holding, key=lambda root: len(root.parts))).as_posix()


def headline(report: TargetReport) -> str:
    if report.problem:
        return report.problem
    names = ", ".join(
        name for name, check in report.checks.items() if check.status == report.status
    )
    if report.status == "fail":
        return f"The gradient fails for {names}."
    if report.status == "undecided":
        return f"Cannot decide on the gradient for {names}."
    return "Every gradient passed." if report.checks else "No gradient to check."


def details(report: TargetReport) -> list[str]:
    """The headline and all that backs it, a line each, for formats that have no table."""
    lines = [headline(report)]
    for name, check in report.checks.items():
        if check.status in ("fail", "undecided"):
            error = f", relative error {check.error:.2g}" if np.isfinite(check.error) else ""
            note = f": {check.note}" if check.note else ""
            lines.append(f"{name} ({check.status}{error}){note}")
    if wrong := report.wrong_line:
        lines += [f"{wrong.file}:{wrong.line}: {wrong.text}", got_and_expected(wrong)]
    lines += [report.hint, *remarks(report), report.replay and f"Replay: {report.replay}"]
    return [line for line in lines if line]


def remarks(report: TargetReport) -> list[str]:
    """What the verdict leaves out, a line for each reason, and then what gradcli chose."""
    names: dict[str, list[str]] = {}
    for name, reason in report.unchecked.items():
        names.setdefault(reason, []).append(name)
    left_out = [f"Not checked: {', '.join(group)} ({reason})" for reason, group in names.items()]
    return [*left_out, *report.notes]


def summary(reports: Sequence[TargetReport]) -> str:
    counts = Counter[str](report.status for report in reports)
    parts = [f"{counts[status]} {word}" for status, word in _COUNTED.items() if counts[status]]
    return f"{counted(len(reports), 'target')}: {', '.join(parts)}"
