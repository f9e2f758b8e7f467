"""Turn what the user's code returns into real arrays, and arrays into what it takes."""

from typing import Any

import numpy as np

from gradcli.adapters.targets import Target, name_of, user_code
from gradcli.core.errors import GradError
from gradcli.core.report import Array
from gradcli.core.trees import (
    Path,
    children,
    item_at,
    kind,
    laid_out_like,
    leaves,
    map_leaves,
    plain,
    stacked,
)


def draw_upstream(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Weights of both signs that are never 0 or 1, and that float32 holds exactly."""
    size = int(np.prod(shape))
    signs = random.permutation(np.resize([1.0, -1.0], size))
    sizes = random.uniform(1.1, 1.9, size) / random.choice([1, 2], size)
    return np.array((signs * sizes).astype(np.float32), dtype=float).reshape(shape)


def scattered(array: Array) -> Array:
    """The same entries, in memory that is transposed and has gaps."""
    model = np.empty((*array.shape[::-1], 2))[..., 0].T
    return laid_out_like(model, array)


def same(a: Any, b: Any) -> bool:
    return a is b or (kind(a) == kind(b) and np.array_equal(a, b, equal_nan=kind(a) == "f"))


def as_real(leaf: Any) -> Any:
    if kind(leaf) != "i":
        return leaf
    if type(leaf) is int and leaf.bit_length() > 1023:
        raise GradError("a whole number is too large for float64")
    return leaf.astype(float) if isinstance(leaf, np.ndarray) else float(leaf)


def _is_real_output(leaf: Any, output: Any) -> bool:
    """Integers beside real outputs are indices; on their own, as in max(x, 0), they are reals."""
    return kind(leaf) == "f" or (kind(leaf) in "ib" and (leaf is output or type(leaf) is int))


def real_outputs(output: Any, target: Target) -> list[Array]:
    if isinstance(output, np.ndarray | float) and kind(output) == "f":  # the usual case, quickly
        return [np.array(output)]
    output = map_leaves(lambda _, leaf: plain(leaf), output)
    found = [np.array(as_real(leaf)) for _, leaf in leaves(output) if _is_real_output(leaf, output)]
    if not found:
        what = "complex numbers" if kind(output) == "c" else type(output).__name__
        raise GradError(f"{name_of(target.forward)} returns {what}, not real numbers")
    return found


def upstream_like(output: Any, upstream: list[Array]) -> list[Any]:
    """Copies of the upstream gradients, nested and typed like the outputs."""
    output, weights = map_leaves(lambda _, leaf: plain(leaf), output), iter(upstream)

    def like(_: Path, leaf: Any) -> Any:
        if not _is_real_output(leaf, output):
            return None
        given = next(weights)
        dtype = np.asarray(leaf).dtype if kind(leaf) == "f" else float
        dout = laid_out_like(given, given.astype(dtype))
        return dout if isinstance(leaf, np.ndarray) else dout[()]

    douts = map_leaves(like, output)
    return list(douts) if isinstance(douts, tuple) else [douts]


def gradient_at(returned: Any, place: Path, name: str) -> Array | None:
    with user_code(f"reading the gradient of {name}"):
        returned = item_at(returned, place)
        found = stacked(returned) if children(returned) else plain(returned)
    if returned is None:
        return None
    if kind(found) not in "fib":
        what = "complex" if kind(found) == "c" else type(returned).__name__
        raise GradError(f"the gradient of {name} is {what}, not real numbers")
    return np.array(found, dtype=None if kind(found) == "f" else float)
