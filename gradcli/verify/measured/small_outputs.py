"""Check the outputs that a larger one would hide, with the larger one's weight set to zero."""

from dataclasses import replace

import numpy as np

from gradcli.core.arrays import index_of
from gradcli.core.report import Array
from gradcli.verify.measured.probes import Probe
from gradcli.verify.measured.rulings import MARGIN, Ruling, SlopeJudge
from gradcli.verify.measured.sites import Site

CLEAR = 100  # an output is in plain view if this share of its slope, 1 in so many, would be missed


def with_small_outputs(ruling: Ruling) -> Ruling:
    """The ruling, or a worse one about the outputs that were too small to count in it."""
    if ruling.status != "pass" or not ruling.probe.site.can_reweigh:
        return ruling
    probe = ruling.probe
    slopes = _slope_of_each_output(probe)
    current, shown = ruling, np.ones(slopes.shape, bool)
    while current.status == "pass":
        hidden = shown & (slopes <= CLEAR * current.allowance)
        if not 0 < hidden.sum() < shown.sum():
            break
        site = probe.site.with_outputs(hidden)
        if site is None:
            break
        part = replace(probe, site=site)
        # The backward pass may leave its rounding where an output does not move at all.
        if not slopes[hidden].any() and part.size <= 64 * site.epsilon * probe.size:
            break
        current, shown = SlopeJudge(site).judge(part), hidden
    if not _is_wrong(current):
        return ruling
    return replace(current, note=f"for {_names(probe.site, shown)} alone: {current.note}")


def _is_wrong(ruling: Ruling) -> bool:
    """Outputs that are only too small to measure do not undo the verdict on their sum."""
    if ruling.status == "undecided":
        return ruling.gap > MARGIN * ruling.bound + 4 * ruling.probe.claim_noise
    return ruling.status == "fail"


def _slope_of_each_output(probe: Probe) -> Array:
    step = probe.step / 64
    tried = [probe.outputs_at(t) for t in (step, -step)]
    rises = [abs(each - probe.site.centre) for each in tried if each is not None]
    largest = np.nan_to_num(np.fmax.reduce([np.zeros(probe.site.centre.shape), *rises]))
    slopes: Array = abs(probe.site.weights) * largest / step
    return slopes


def _names(site: Site, chosen: Array) -> str:
    if chosen.sum() > 1:
        return f"the {chosen.sum()} outputs that move least"
    if len(site.outputs) > 1:
        return f"output entry {chosen.argmax()}"
    index = index_of(chosen.argmax(), site.outputs[0].shape)
    return f"output[{', '.join(map(str, index))}]"
