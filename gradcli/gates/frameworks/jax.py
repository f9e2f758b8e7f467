"""JAX's spellings."""

from gradcli.gates.frameworks.common import SAME_AS_NUMPY, index_tuple, made_by_numpy
from gradcli.gates.frameworks.dialect import Dialect, by_name, same_names
from gradcli.gates.indexing import is_gather, subscript
from gradcli.gates.record import Use

_FROM_NUMBER = "jnp.asarray(a, dtype)"
_AS_ARRAY = "jnp.asarray(a)"
_ALSO_AS_NUMPY = (
    "arange array cbrt expand_dims full maximum minimum pad repeat reshape rint roll "
    "shape sort sum take_along_axis trace zeros_like linalg.norm linalg.solve"
)
_SPECIAL = "digamma erf erfc gamma gammaln xlog1py xlogy"


def _put(use: Use) -> str:
    index, add = use.options["index"], use.options["add"]
    if is_gather(index) and not add:
        return f"written(a, {index_tuple(use)}, b)"
    return f"a.at{subscript(index)}.{'add' if add else 'set'}(b)"


def _triangle_read(use: Use) -> str:
    return f"a, {'L' if use.options['lower'] else 'U'!r}, symmetrize_input=False"


_HELPERS = by_name('''
def arrays(*values, shapes):
    """Arrays of one float type."""
    values = [jnp.asarray(value) for value in values]
    dtype = jnp.result_type(float, *values)
    check_shapes(shapes, *[value.shape for value in values])
    return [value.astype(dtype) for value in values]


def expect(*values, shapes):
    check_shapes(shapes, *map(jnp.shape, values))


def indices(value):
    value = jnp.asarray(value)
    if not jnp.issubdtype(value.dtype, jnp.integer):
        raise TypeError(f"labels and indices must be integers, not {value.dtype}")
    return value.astype(int)


@jax.tree_util.register_static
class Static(tuple):
    """What jit must not trace, such as a size."""


def save(cache, *inputs):
    def kept(value):
        return Static([value]) if isinstance(value, (int, float)) else value

    dtypes = [jnp.result_type(each.value) if each.perturbed else None for each in inputs]
    return jax.tree.map(kept, cache), Static(dtypes)


def load(saved):
    def is_static(value):
        return isinstance(value, Static)

    return jax.tree.map(lambda x: x[0] if is_static(x) else x, saved[0], is_leaf=is_static)


def like_inputs(saved, *gradients):
    pairs = zip(gradients, saved[1], strict=True)
    return tuple(None if dtype is None else grad.astype(dtype) for grad, dtype in pairs)


def polygamma(order, z):
    return jax.scipy.special.polygamma(int(order), z)


def log_ndtr(z):
    return jax.scipy.special.log_ndtr(z, series_order=7)


def argsort(z, kind="stable"):
    return jnp.argsort(z, stable=True)


def whole(z):
    return jnp.asarray(z).astype(int)


def last_turns(shape, index):
    """The turns at which an index writes, and for each entry the last of them, or -1."""
    last = jnp.full(shape, -1)
    turns = jnp.arange(last[index].size).reshape(last[index].shape)
    return turns, last.at[index].max(turns)


def written(z, index, values):
    turns, last = last_turns(z.shape, index)
    return jnp.where(last < 0, z, jnp.broadcast_to(values, turns.shape).ravel()[last])


def written_last(shape, index):
    """Where an index repeats, only its last value stays."""
    turns, last = last_turns(shape, index)
    return last[index] == turns


def scatter(values, index, shape):
    return jnp.zeros(shape, values.dtype).at[index].add(values)


def sliding_windows(z, window, axis):
    for length, along in zip(window, axis, strict=True):
        parts = jnp.arange(z.shape[along] - length + 1)[:, None] + jnp.arange(length)
        z = jnp.moveaxis(jnp.take(z, parts, along), along + 1, -1)
    return z


def carry_back(factors, terms, axis):
    def step(carried, entry):
        factor, term = entry
        return factor * (term + carried), term + carried

    factors, terms = jnp.moveaxis(factors, axis, 0), jnp.moveaxis(terms, axis, 0)
    totals = jax.lax.scan(step, jnp.zeros_like(terms[0]), (factors, terms), reverse=True)[1]
    return jnp.moveaxis(totals, 0, axis)


def pinv(matrix, cutoff=0.0):
    least = 4.5 * float(jnp.finfo(matrix.dtype).eps)  # NumPy's cutoff, in this float type
    return jnp.linalg.pinv(matrix, rtol=max(cutoff, least))
''')

JAX = Dialect(
    "JAX",
    context=("dtype",),
    from_number=_FROM_NUMBER,
    from_array="a.astype(dtype)",
    as_array=_AS_ARRAY,
    copy="a",
    functions={
        **same_names(f"{SAME_AS_NUMPY} {_ALSO_AS_NUMPY}", "np", "jnp"),
        **same_names(_SPECIAL, "special", "jax.scipy.special"),
        **same_names("expm expm_frechet solve_triangular", "linalg", "jax.scipy.linalg"),
        **{f"special.{name}": name for name in ("betaln", "log_ndtr", "ndtr", "polygamma")},
        "np.argsort": "argsort",
        "np.intp": "whole",
        "np.lib.stride_tricks.sliding_window_view": "sliding_windows",
        "np.linalg.cholesky": "jnp.linalg.cholesky symmetrize_input=False",
        "np.linalg.pinv": "pinv",
    },
    methods={},
    keywords={},
    makers=("np.zeros", "np.ones", "np.eye", "np.full"),
    helpers=_HELPERS,
    forms={
        **made_by_numpy(_FROM_NUMBER, _AS_ARRAY),
        "eigenvectors": lambda use: f"jnp.linalg.eigh({_triangle_read(use)})[1]",
        "eigvalsh": lambda use: f"jnp.linalg.eigvalsh({_triangle_read(use)})",
        "put": _put,
    },
    is_eager=False,
)
