"""A quick look at a subject, to tell which points deserve the whole check."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from gradcli.adapters.subject import Subject
from gradcli.core.precisions import epsilon_of
from gradcli.verify.measured.patience import Patience

STEPS = (1e-6, 1e-3)  # the second is for code that works in float32
WIDE_STEPS = (*STEPS, 0.03)  # the last spans the stairs that rounding makes
AGREED = 1e-7


def discrepancy(subject: Subject, patience: Patience, steps: Sequence[float] = STEPS) -> float:
    """The worst relative error beyond rounding, over the inputs, along a direction in each.

    It is infinite for a gradient of the wrong shape, and NaN for one that is not finite.
    """
    random = np.random.default_rng([subject.seed, 4])
    gradients, errors = patience.call(subject.gradients), [0.0]
    if any(gradients[name].shape != x.shape for name, x in subject.inputs.items()):
        return math.inf
    pairs = zip(subject.upstream, patience.call(subject.outputs), strict=True)
    rounding = sum(4 * epsilon_of(out) * float(np.linalg.norm(d * out)) for d, out in pairs)
    with np.errstate(all="ignore"):
        for name, x in subject.inputs.items():
            if name in subject.missing:
                continue
            direction = x * random.uniform(0.5, 1, x.shape) * random.choice([-1, 1], x.shape)
            terms, error = gradients[name] * direction, math.inf
            if not np.isfinite(terms).all():
                return math.nan
            for step in steps:
                ahead, behind = (
                    patience.call(partial(subject.scalar, {name: np.asarray(moved, dtype=x.dtype)}))
                    for moved in (x + step * direction, x - step * direction)
                )
                slope = (ahead - behind) / (2 * step)
                size = max(abs(slope), float(np.linalg.norm(terms)))
                excess = abs(slope - terms.sum()) - rounding / step
                error = min(error, excess / size if 0 < excess < math.inf else 0.0)
                if error < AGREED:
                    break
            errors.append(min(error, 1.0))
    return max(errors)
