"""Restate a note's slopes without the random upstream gradient that they were measured with."""

import re
from dataclasses import replace

import numpy as np

from gradcli.adapters.subject import Subject
from gradcli.core.arrays import index_of, joined
from gradcli.core.errors import GradError
from gradcli.core.report import Array, GradientCheck
from gradcli.verify.measured.probes import Probe
from gradcli.verify.measured.rulings import compare
from gradcli.verify.measured.sites import Site

MOST_OUTPUTS = 4  # tried one by one, for each note

_NUMBER = r"-?(?:[\d.]+(?:e[-+]\d+)?|inf|nan)"
_SIDES = rf"left slope {_NUMBER}, right slope {_NUMBER}"
_SLOPES = re.compile(
    rf"(?:for [^:]+ alone: )?"
    rf"(?:got {_NUMBER}, (?:expected {_NUMBER}|{_SIDES})|no derivative: {_SIDES})"
)


def in_own_numbers(subject: Subject, name: str, check: GradientCheck) -> GradientCheck:
    """The slopes of a single output, where one shows the same; else the note names its factor."""
    slopes = _SLOPES.search(check.note)
    if not (slopes and subject.target.is_fed_upstream):
        return check
    try:
        restated = _for_one_output(subject, name, check)
    except GradError:
        restated = ""
    restated = restated or f"{slopes[0]}, with a random upstream gradient"
    return replace(check, note=check.note.replace(slopes[0], restated))


def _for_one_output(subject: Subject, name: str, check: GradientCheck) -> str:
    if check.worst is None or "symmetric" in check.note:
        return ""
    index = int(np.ravel_multi_index(check.worst, check.backprop.shape)) if check.worst else 0
    for position in _moved_most(Probe.of_entry(Site(subject, subject.inputs), name, index)):
        site = Site(subject.reweighted(_one_at(position, subject.upstream)), subject.inputs)
        probe = Probe.of_entry(site, name, index)
        ruling = compare(probe, probe.slope())
        if ruling.status == check.status:
            return f"{ruling.note}, for {_unit_upstream(position, subject.upstream)}"
    return ""


def _moved_most(probe: Probe) -> list[int]:
    tried = (probe.outputs_at(side * probe.step / 64) for side in (1, -1))
    moves = np.zeros(probe.site.centre.shape)
    for outputs in (each for each in tried if each is not None):
        moves = np.fmax(moves, abs(outputs - probe.site.centre))
    return [int(at) for at in np.argsort(-moves)[:MOST_OUTPUTS] if moves[at] or moves.size == 1]


def _one_at(position: int, upstream: list[Array]) -> list[Array]:
    weights = np.zeros(joined(upstream).size)
    weights[position] = 1
    parts = np.split(weights, np.cumsum([each.size for each in upstream])[:-1])
    return [part.reshape(each.shape) for part, each in zip(parts, upstream, strict=True)]


def _unit_upstream(position: int, upstream: list[Array]) -> str:
    if len(upstream) > 1:
        return f"output entry {position} alone"
    if upstream[0].size == 1:
        return "an upstream gradient of 1"
    return f"output[{', '.join(map(str, index_of(position, upstream[0].shape)))}] alone"
