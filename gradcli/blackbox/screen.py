"""A quick look at a subject, to tell which points deserve the whole check."""

import math

import numpy as np

from gradcli.blackbox.subject import Subject

STEPS = (1e-6, 1e-3)  # the second is for code that works in float32
AGREED = 1e-7


def discrepancy(subject: Subject) -> float:
    """The worst relative error over the inputs, along one random direction in each.

    It is infinite for a gradient of the wrong shape, and NaN for one that is not finite.
    """
    random = np.random.default_rng([subject.seed, 4])
    gradients, errors = subject.gradients(), [0.0]
    if any(gradients[name].shape != x.shape for name, x in subject.inputs.items()):
        return math.inf
    with np.errstate(all="ignore"):
        for name, x in subject.inputs.items():
            direction = x * random.uniform(0.5, 1, x.shape) * random.choice([-1, 1], x.shape)
            terms, error = gradients[name] * direction, math.inf
            if not np.isfinite(terms).all():
                return math.nan
            for step in STEPS:
                ahead, behind = (
                    subject.scalar({name: np.asarray(x + each * direction, dtype=x.dtype)})
                    for each in (step, -step)
                )
                slope = (ahead - behind) / (2 * step)
                size = max(abs(slope), float(np.linalg.norm(terms)))
                error = min(error, abs(slope - terms.sum()) / size if size else 0.0)
                if error < AGREED:
                    break
            errors.append(min(error, 1.0))
    return max(errors)
