"""The source of the small functions that emitted modules define, for each library."""

MATH = {
    "sigmoid": """\
def sigmoid(z):
    return 1.0 / (1.0 + math.exp(-z)) if z > -700.0 else math.exp(z)""",
    "softplus": """\
def softplus(z):
    return max(z, 0.0) + math.log1p(math.exp(-abs(z)))""",
    "logaddexp": """\
def logaddexp(p, q):
    return max(p, q) + math.log1p(math.exp(-abs(p - q)))""",
    "sign": """\
def sign(z):
    return 1.0 if z > 0 else -1.0 if z < 0 else 0.0""",
    "cbrt": """\
def cbrt(z):
    return math.copysign(abs(z) ** (1 / 3), z)""",
    "normal_cdf": """\
def normal_cdf(z):
    return math.erfc(-z / math.sqrt(2)) / 2""",
    "nonzero": """\
def nonzero(length):
    return length or 1.0  # at the tip of a cone, the slope is taken as 0""",
    "inf_at_zero": """\
def inf_at_zero(z):
    return z or math.inf  # beside a flat stretch, an infinite slope is taken as 0""",
}

NUMPY = {
    "check_shapes": '''\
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
    "arrays": """\
def arrays(*values, shapes):
    values = [np.asarray(value, dtype=float) for value in values]
    check_shapes(shapes, *[value.shape for value in values])
    return [value[()] for value in values] if "-" in shapes else values""",
    "expect": """\
def expect(*values, shapes):
    check_shapes(shapes, *map(np.shape, values))""",
    "unbroadcast": '''\
def unbroadcast(grad, shape):
    """Sum a gradient over the axes along which an array of this shape was broadcast."""
    if np.shape(grad) == shape:
        return grad
    grad = grad.sum(axis=tuple(range(grad.ndim - len(shape))))
    return np.sum(grad, axis=tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True)''',
    "sigmoid": """\
def sigmoid(z):
    e = np.exp(np.minimum(z, 40.0))  # the result is 1.0 from there on
    return e / (1.0 + e)""",
    "softplus": """\
def softplus(z):
    return np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z)))""",
    "nonzero": """\
def nonzero(length):
    return np.where(length == 0, 1.0, length)  # at the tip of a cone, the slope is taken as 0""",
    "inf_at_zero": """\
def inf_at_zero(z):
    return np.where(z == 0, np.inf, z)  # beside a flat stretch, an infinite slope is taken as 0""",
    "minus_mean": """\
def minus_mean(z, axis):
    z = z - z.mean(axis=axis, keepdims=True)
    return z - z.mean(axis=axis, keepdims=True)  # again, so that equal entries give exactly 0""",
    "share": """\
def share(grad, winners, axis):
    return winners * (grad / winners.sum(axis=axis, keepdims=True))  # ties split it evenly""",
    "softmax": """\
def softmax(z, axis):
    e = np.exp(z - z.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)""",
    "log_softmax": """\
def log_softmax(z, axis):
    shifted = z - z.max(axis=axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))""",
    "logsumexp": """\
def logsumexp(z, axis=None, keepdims=False):
    top = z.max(axis=axis, keepdims=True)
    total = top + np.log(np.exp(z - top).sum(axis=axis, keepdims=True))
    return total if keepdims else total.squeeze(axis)[()]""",
    "pick": """\
def pick(scores, labels):
    return np.take_along_axis(scores, np.expand_dims(labels, -1), axis=-1)""",
    "one_hot": """\
def one_hot(labels, classes):
    return np.expand_dims(labels % classes, -1) == np.arange(classes)""",
    "logdet": """\
def logdet(matrix):
    sign, size = np.linalg.slogdet(matrix)
    return size + np.log(sign)""",
    "cofactors": """\
def cofactors(matrix):
    det = np.linalg.det(matrix)
    if np.all(det != 0):
        return np.expand_dims(det, (-2, -1)) * np.linalg.inv(matrix).swapaxes(-1, -2)
    result = np.zeros(matrix.shape)  # singular: there is no inverse, so go by minors
    for i, j in np.ndindex(*matrix.shape[-2:]):
        minor = np.delete(np.delete(matrix, i, axis=-2), j, axis=-1)
        result[..., i, j] = (-1) ** (i + j) * np.linalg.det(minor)
    return result""",
    "written_last": '''\
def written_last(shape, index):
    """Where an index repeats, only its last value stays."""
    owner = np.full(shape, -1)
    turns = np.arange(owner[index].size).reshape(owner[index].shape)
    owner[index] = turns
    return owner[index] == turns''',
}

# Functions that NumPy lacks.
FROM_SCIPY = {"erf": "special.erf", "normal_cdf": "special.ndtr"}
IMPORTS = {
    "functools": "import functools",
    "math": "import math",
    "np": "import numpy as np",
    "linalg": "from scipy import linalg",
    "special": "from scipy import special",
}
