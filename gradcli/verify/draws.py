"""Every way in which gradcli draws a value that nobody gave."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape

Draw = Callable[[np.random.Generator, Shape], Array]


def normal(random: np.random.Generator, shape: Shape) -> Array:
    return random.standard_normal(shape)


def between(low: float, high: float) -> Draw:
    return lambda random, shape: random.uniform(low, high, shape)


fractions = between(0.1, 0.9)


def of_any_scale(random: np.random.Generator, shape: Shape) -> Array:
    return normal(random, shape) * 10 ** random.uniform(-2, 2)


def positive_definite(random: np.random.Generator, shape: Shape) -> Array:
    if len(shape) < 2 or shape[-1] != shape[-2]:
        return fractions(random, shape)
    root = normal(random, shape)
    return np.asarray(root @ root.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1]))


def up_to(scale: float, signs: Sequence[int]) -> Draw:
    return lambda random, shape: (
        random.uniform(0.25, 1, shape) * scale * random.choice(signs, shape)
    )


def around(scale: float, is_one_sided: bool) -> Draw:
    """The same generator gives the mirror image for the opposite `scale`."""

    def draw(random: np.random.Generator, shape: Shape) -> Array:
        value = normal(random, shape)
        value = value + np.copysign(0.5, value)  # so that even one number is of this scale
        return scale * (abs(value) if is_one_sided else value)

    return draw


def typable(value: Any, digits: int) -> Array:
    """A single number is cut short, so that it can be typed again."""
    return np.asarray(value if np.ndim(value) else float(f"{value:.{digits}g}"))


# For a first point, in order, until the function is finite. A seed's point follows from these, so
# a change here changes what users see. In a source, inputs go on to mix the draws at random.
_RANGES = [(0.2, 0.9), (1.2, 3), (-0.9, -0.2), (-3, -1.2), (4, 30), (0.005, 0.1), (1e2, 1e4)]
SOURCE_DRAWS: list[Draw] = [normal, *(between(*each) for each in _RANGES)]
PYTHON_DRAWS: list[Draw] = [
    *(normal, fractions, between(1.1, 3.0)),
    *[normal] * 12,
    *[of_any_scale] * 24,
    positive_definite,
]

# For further points: the first with `up_to`, and the second with `around`.
SOURCE_SCALES = (1, 3, 0.3, 10, 0.03, 100)
PYTHON_SCALES = (1.0, 4.0, 0.2, 30.0, 0.02)
