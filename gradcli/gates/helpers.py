"""The helpers that belong to no one gate, and the imports that templates may rely on."""

from gradcli.gates.record import Helper

SHARED = [
    Helper(
        "check_shapes",
        np='''\
@functools.lru_cache
def check_shapes(wanted, *shapes):
    """A letter is one size throughout; its capital may also be 1. `_` is any, `-` a scalar."""
    words = wanted.replace("-", "").split(" ")
    fits = list(map(len, words)) == list(map(len, shapes))
    axes = list(zip("".join(words), sum(shapes, ()), strict=True)) if fits else []
    sizes = {x: n for x, n in axes if not x.isupper()} | {"1": 1}
    fits &= all(x == "_" or n == sizes[x.lower()] or (x.isupper() and n == 1) for x, n in axes)
    if not fits:
        raise ValueError(f"these arrays must have shapes like {wanted!r}, not {shapes}")''',
    ),
    Helper(
        "arrays",
        np="""\
def arrays(*values, shapes):
    values = [np.asarray(value, dtype=float) for value in values]
    check_shapes(shapes, *[value.shape for value in values])
    return [value[()] for value in values] if "-" in shapes else values""",
    ),
    Helper(
        "expect",
        np="""\
def expect(*values, shapes):
    check_shapes(shapes, *map(np.shape, values))""",
    ),
    Helper(
        "unbroadcast",
        np='''\
def unbroadcast(grad, shape):
    """Sum a gradient over the axes along which an array of this shape was broadcast."""
    if np.shape(grad) == shape:
        return grad
    grad = grad.sum(axis=tuple(range(grad.ndim - len(shape))))
    return np.sum(grad, axis=tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True)''',
    ),
]

IMPORTS = {
    "functools": "import functools",
    "math": "import math",
    "jax": "import jax",
    "jnp": "import jax.numpy as jnp",
    "np": "import numpy as np",
    "torch": "import torch",
    "linalg": "from scipy import linalg",
    "special": "from scipy import special",
}
