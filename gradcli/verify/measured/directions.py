"""Check a large input along random directions, and narrow a failure down to one entry."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gradcli.core.ranking import badness
from gradcli.core.report import Array
from gradcli.verify.measured.probes import Probe
from gradcli.verify.measured.rulings import MARGIN, PROMISE, SLACK, Ruling, SlopeJudge
from gradcli.verify.measured.small_outputs import with_small_outputs
from gradcli.verify.narrowing import wrong_entry

DIRECTIONS_PER_GROUP = 2
MOST_GROUPS = 12
ENTRY_PROMISE = 0.1  # in a group that passes, no one entry is off by more than this share
SPLITS = 150  # the most probes to spend on narrowing down, for one input


class DirectionSearch:
    def __init__(self, judge: SlopeJudge, name: str, random: np.random.Generator) -> None:
        self.judge, self.name, self.random = judge, name, random
        self.gradient = judge.site.gradients[name].ravel().astype(float)
        self.scales = judge.site.scales(name)
        self.splits_left = SPLITS

    def groups(self) -> list[Array]:
        """Entries whose claims are of a like size, so that large ones cannot hide small ones."""
        sizes = np.log10(abs(self.gradient) * self.scales)
        ordinary = np.isfinite(sizes)
        labels = np.where(self.gradient == 0, -1, -2)
        if ordinary.any():
            depths = sizes[ordinary].max() - sizes[ordinary]
            labels[ordinary] = depths // max(2.0, depths.max() / MOST_GROUPS)
        return [np.flatnonzero(labels == label) for label in np.unique(labels)]

    def rulings(self, group: Array) -> Iterator[Ruling]:
        if not np.isfinite(self.gradient[group[0]]):
            yield from (self._test(group[i : i + 1]) for i in range(min(len(group), 8)))
            return
        for _ in range(DIRECTIONS_PER_GROUP):
            ruling = self._test(group)
            culprit = self._culprit(ruling) if ruling.status == "fail" else None
            yield culprit or self._settled(ruling)
            if culprit:
                return
        if (small := with_small_outputs(ruling)) is not ruling:
            yield small
        yield from self._hidden_by_float32(group)

    def _hidden_by_float32(self, group: Array) -> Iterator[Ruling]:
        """One entry's error drowns in float32's noise, so a search in float64 names suspects."""
        if site := self.judge.in_float64:
            search = DirectionSearch(SlopeJudge(site), self.name, self.random)
            found = search._test(group)
            if found.status == "fail" and (suspect := search._culprit(found)):
                yield self._test(suspect.probe.indices)

    def _culprit(self, ruling: Ruling) -> Ruling | None:
        """The one entry that quick estimates lead to, if it fails by itself."""
        probe = ruling.probe

        def mismatch_in(entries: slice, whole: float) -> float:
            part = probe.through(entries)
            return part.claimed - part.slope(thorough=False, tolerance=abs(whole) / 20).value

        at = wrong_entry(len(probe.indices), probe.claimed - ruling.slope.value, mismatch_in)
        entry = self._test(probe.indices[at : at + 1])
        return entry if entry.status == "fail" else None

    def _test(self, indices: Array) -> Ruling:
        site = self.judge.site
        if len(indices) == 1:
            return self.judge.judge(Probe.of_entry(site, self.name, int(indices[0])))
        # Every entry moves the same way, so that kinks are all met from the same side.
        direction = self.random.uniform(0.5, 1.5, len(indices)) * self.scales[indices]
        probe = Probe(site, self.name, indices, direction)
        ruling = self.judge.judge(probe, 1e-5 * float(np.median(abs(probe.shares))))
        if not (ruling.slope.is_kink and _is_doubtful(ruling)):
            return ruling
        tied = self.judge.judge(Probe.keeping_ties(site, self.name, indices, self.random))
        if tied.status == "pass":
            return replace(tied, status="kink", note="no derivative at ties; their sums are right")
        return tied if tied.status == "fail" or not _is_doubtful(tied) else ruling

    def _is_blurred(self, ruling: Ruling) -> bool:
        """Whether a group that passes as a whole leaves room for one entry to be plainly wrong."""
        if ruling.status != "pass" or self.judge.in_float64:
            return False
        doubt, probe = ruling.gap + ruling.bound, ruling.probe
        return bool(ENTRY_PROMISE * abs(probe.shares).min() < doubt <= PROMISE * probe.size)

    def _settled(self, ruling: Ruling) -> Ruling:
        """Halve a doubtful group until its parts pass, or one entry takes the blame."""
        indices = ruling.probe.indices
        is_blurred = self._is_blurred(ruling)
        if len(indices) == 1 or not (is_blurred or _is_doubtful(ruling)):
            return ruling
        if self.splits_left <= 0:
            if is_blurred:
                note = "right as a whole, but too noisy to check each entry; try a smaller input"
                return replace(ruling, status="undecided", note=note)
            if not ruling.slope.is_kink:
                return ruling
            return replace(ruling, status="undecided", note="too many kinks to tell apart")
        parts = []
        for half in np.array_split(indices, 2):
            self.splits_left -= 1
            parts.append(self._settled(self._test(half)))
            if parts[-1].status == "fail":
                return parts[-1]
        if ruling.status == "fail" and not ruling.slope.is_kink:  # too thinly spread to place
            return ruling
        return max(parts, key=lambda part: badness(part.status))


def shared_wrongly(
    judge: SlopeJudge, rulings: list[Ruling], random: np.random.Generator
) -> list[Ruling]:
    """Tied entries can each lie between their slopes and still claim too much together."""
    kinks = [ruling.probe for ruling in rulings if ruling.status == "kink"]
    if len(kinks) < 2:
        return []
    indices = np.concatenate([probe.indices for probe in kinks])
    joint = judge.judge(Probe.keeping_ties(judge.site, kinks[0].name, indices, random))
    if joint.status != "fail" or joint.slope.is_kink:
        return []
    return [replace(joint, note=f"tied entries share the gradient wrongly: {joint.note}")]


def _is_doubtful(ruling: Ruling) -> bool:
    if ruling.status != "kink":
        return ruling.status in ("fail", "undecided")
    # The range between the slopes could hide a wrong entry; its ends and its middle cannot.
    slope, probe = ruling.slope, ruling.probe
    allowed = MARGIN * ruling.bound + SLACK * probe.size
    return all(
        abs(probe.claimed - each) > allowed for each in (slope.left, slope.value, slope.right)
    )
