"""Clear many entries at once, where a direction through them is as sharp as a probe of each.

This only ever passes. Whatever it leaves open is judged entry by entry.
"""

import numpy as np

from gradcli.core.report import Array
from gradcli.verify.differences import EPSILON, SHARP
from gradcli.verify.measured.probes import Probe
from gradcli.verify.measured.rulings import Ruling, compare
from gradcli.verify.measured.sites import Site
from gradcli.verify.measured.small_outputs import with_small_outputs

FEWEST = 2  # entries that are worth a direction
LIKE_STEPS = 1e-3  # an entry whose step is a smaller share of the longest barely moves
MOST_STRETCH = 16  # of an entry's natural step, so that a ladder starts well inside that step
SPOT_CHECKS = 2


def cleared(site: Site, name: str, random: np.random.Generator) -> tuple[list[Ruling], Array]:
    """The rulings that clear entries of an input, and the entries that still need a probe."""
    claims = site.gradients[name].ravel()
    everything = np.arange(claims.size)
    if site.epsilon > EPSILON or site.output_noise.any() or not np.isfinite(claims).all():
        return [], everything
    rulings: list[Ruling] = []
    is_open = np.ones(claims.size, bool)
    for group, clear in ((claims != 0, _clear_slopes), (claims == 0, _clear_zeros)):
        while len(indices := np.flatnonzero(group & is_open)) >= FEWEST:
            direction = random.uniform(0.5, 1.5, len(indices)) * _steps(site, name)[indices]
            ruling, is_clear = clear(Probe(site, name, indices, direction))
            if not is_clear.any() or with_small_outputs(ruling) is not ruling:
                break
            rulings.append(ruling)
            is_open[indices[is_clear]] = False
    if site.can_reweigh:  # an entry's faint effect on an output shows only while the rest are still
        is_open[random.permutation(everything[~is_open])[:SPOT_CHECKS]] = True
    return rulings, everything[is_open]


def _steps(site: Site, name: str) -> Array:
    """Entries that would add little to a slope take longer steps, to stand out of its noise."""
    scales = site.scales(name)
    shares = abs(site.gradients[name].ravel()) * scales
    stretch = np.where(shares > 0, np.clip(np.median(shares) / shares, 1, MOST_STRETCH), 1)
    steps: Array = scales * stretch
    return steps


def _clear_slopes(probe: Probe) -> tuple[Ruling, Array]:
    """An entry is clear if all the doubt about the direction is nothing beside its own share."""
    shares = abs(probe.shares)
    ruling = compare(probe, probe.slope(tolerance=SHARP * float(np.median(shares))))
    agrees = ruling.status == "pass" and ruling.gap <= ruling.bound
    return ruling, agrees & (ruling.gap + ruling.bound <= SHARP * shares)


def _clear_zeros(probe: Probe) -> tuple[Ruling, Array]:
    """Claims of zero are clear if no output stirs."""
    ruling = compare(probe, probe.slope())
    nearby = (probe.outputs_at(t) for t in (1 / 64, -1 / 64))
    is_still = ruling.status == "pass" and all(
        each is not None and np.array_equal(each, probe.site.centre) for each in nearby
    )
    return ruling, is_still & (probe.direction >= LIKE_STEPS * probe.direction.max())
