"""Diagnose a failed check of the backward lines in a .grad file."""

import numpy as np

from gradcli.core.gradient_names import variable_of
from gradcli.diagnose.blame import Diagnosis, blame
from gradcli.diagnose.hints import axis_sizes
from gradcli.diagnose.truth import KnownTruth
from gradcli.diagnose.waypoints import BackwardLine
from gradcli.workflows.sources import SourceCheck, TrueGradient


def diagnose_source(found: SourceCheck, text: str, file: str) -> Diagnosis:
    if not found.assignments:  # no line is wrong: one is missing, or the code is generated
        return Diagnosis()
    truths = {name: list(map(_truth, values)) for name, values in found.truths.items()}
    lines = text.split("\n")
    latest: dict[str, BackwardLine] = {}
    assignments = []
    last = {each.name: each for each in found.assignments}
    owners = {gradient: name for name, gradient in found.results.items()}
    for each in found.assignments:
        owner = owners.get(each.name, "") if each is last[each.name] else ""
        latest[each.name] = BackwardLine(
            each.line,
            each.name,
            each.value,
            truths.get(variable_of(each.name, truths) or owner, ()),
            reads=[latest[name] for name in sorted(each.reads) if name in latest],
            text=lines[each.line - 1].strip(),
            file=file,
        )
        assignments.append(latest[each.name])
    wrong = {
        latest[gradient]: truths[name][0]
        for name, gradient in found.results.items()
        if found.checks[name].status == "fail" and name in truths
    }
    sizes = axis_sizes(truth.shape for values in truths.values() for truth in values)
    return blame(assignments, wrong, sizes)


def _truth(true: TrueGradient) -> KnownTruth:
    # Shares that cancel leave rounding errors of their own size.
    parts = [true.gradient, *(share for _, share in true.shares)]
    noise = 1e-12 * max(float(np.max(np.abs(part))) for part in parts)
    return KnownTruth(true.gradient, true.shares, noise)
