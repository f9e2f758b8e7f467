"""PyTorch's spellings."""

import numpy as np

from gradcli.gates import GATES
from gradcli.gates.frameworks.common import SAME_AS_NUMPY, index_tuple, made_by_numpy
from gradcli.gates.frameworks.dialect import Dialect, by_name, same_names
from gradcli.gates.indexing import is_gather
from gradcli.gates.record import Slot, Use, concrete

_FROM_NUMBER = "torch.as_tensor(a, dtype=dtype, device=device)"
_AS_ARRAY = "torch.as_tensor(a, device=device)"


def _is_read_as_in_numpy(use: Use) -> bool:
    """PyTorch has no negative steps, and takes a number out before it looks at arrays."""
    index = use.options["index"]
    steps = [part.step for part in index if isinstance(part, slice) and part.step]
    if any(isinstance(step, Slot) or step < 0 for step in steps):
        return False
    picks = [p for p in concrete(index) if not (p is None or p is ... or isinstance(p, slice))]
    return len(picks) == len(index) or len({np.ndim(part) > 0 for part in picks}) < 2


def _index(use: Use) -> str | None:
    index, backwards = use.options["index"], slice(None, None, -1)
    if _is_read_as_in_numpy(use):
        return None
    if all(part in (slice(None), backwards) for part in index):
        return f"a.flip({', '.join(str(at) for at, part in enumerate(index) if part.step)})"
    return f"entries(a, {index_tuple(use)})"


def _put(use: Use) -> str | None:
    if _is_read_as_in_numpy(use) and not is_gather(use.options["index"]):
        return None
    return f"{'added' if use.options['add'] else 'written'}(a, {index_tuple(use)}, b)"


def _transpose(use: Use) -> str | None:
    rank, axes = len(use.shapes[0]), use.options["axes"]
    return f"a.permute({tuple(reversed(range(rank)))})" if axes is None and rank != 2 else None


def _expand_dims(use: Use) -> str:
    axes = np.atleast_1d(use.options["axis"]).astype(int)
    places = sorted(axes % (len(use.shapes[0]) + len(axes)))
    return "a" + "".join(f".unsqueeze({place})" for place in places)


def _pad(use: Use) -> str:
    if use.options["mode"] != "constant":
        return "padded(a, {widths}, {mode!r})".format(**use.options)
    widths = tuple(width for pair in reversed(use.options["widths"]) for width in pair)
    return f"torch.nn.functional.pad(a, {widths})"


def _windows(use: Use) -> str:
    pairs = zip(use.options["axes"], use.options["window"], strict=True)
    return "a" + "".join(f".unfold({axis % len(use.shapes[0])}, {n}, 1)" for axis, n in pairs)


def _prod(use: Use) -> str | None:
    if use.options["axis"] is None and use.options["keepdims"]:
        return f"a.prod().reshape({(1,) * len(use.shapes[0])})"
    return None


def _side(use: Use) -> str:
    return "a" if use.options["lower"] else "a, 'U'"


def _einsum(use: Use) -> str:
    return GATES["einsum"].forward_template(use).replace(", optimize=True", "")


_HELPERS = by_name('''
def arrays(*values, shapes):
    """Tensors of one float type, on the device of the first that is a tensor already."""
    given = [value for value in values if torch.is_tensor(value)]
    dtypes = [value.dtype for value in given if value.is_floating_point()]
    dtype = functools.reduce(torch.promote_types, dtypes or [torch.get_default_dtype()])
    device = next((value.device for value in given if value.ndim or not value.is_cpu), None)
    values = [torch.as_tensor(value, dtype=dtype, device=device) for value in values]
    check_shapes(shapes, *[tuple(value.shape) for value in values])
    return values


def expect(*values, shapes):
    check_shapes(shapes, *[tuple(torch.as_tensor(value).shape) for value in values])


def indices(value, device):
    value = torch.as_tensor(value, device=device)
    if value.is_floating_point() or value.dtype == torch.bool:
        raise TypeError(f"labels and indices must be integers, not {value.dtype}")
    return value.long()


def save(ctx, out, cache):
    """PyTorch itself keeps the tensors, so that it sees if one is changed before backward."""
    tensors = []

    def without_tensor(value):
        if not torch.is_tensor(value):
            return value
        tensors.append(value)
        return ...

    ctx.cache = mapped(without_tensor, cache)
    ctx.save_for_backward(*tensors)
    return out.clone()  # the caller's to change


def load(ctx):
    if torch.is_grad_enabled():
        raise NotImplementedError("this Function has no second derivative (create_graph=True)")
    tensors = iter(ctx.saved_tensors)
    return mapped(lambda value: next(tensors) if value is ... else value, ctx.cache)


def mapped(change, value):
    if isinstance(value, dict):
        return {key: mapped(change, item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [mapped(change, item) for item in value]
    return change(value)


def unbroadcast(grad, shape):
    return grad.sum_to_size(shape)


def maximum(p, q):
    return p.clamp(min=q) if torch.is_tensor(p) else q.clamp(min=p)


def minimum(p, q):
    return p.clamp(max=q) if torch.is_tensor(p) else q.clamp(max=p)


def cbrt(z):
    return z.sign() * z.abs() ** (1 / 3)


def gamma(z):
    return torch.where((z < 0) & (z.floor() % 2 == 1), -z.lgamma().exp(), z.lgamma().exp())


def polygamma(order, z):
    if order == 1:  # which torch.polygamma gives to nine digits only
        return torch.special.zeta(2, z)
    return torch.polygamma(int(order), z)


def whole(z):
    return z.long() if torch.is_tensor(z) else int(z)


def entries(z, index):
    """z[index] as NumPy reads it, with negative steps, and with numbers among arrays."""
    parts, axis = list(index), 0
    gathers = any(torch.is_tensor(part) and part.ndim for part in parts)
    spare = z.ndim - len([part for part in parts if part is not None and part is not ...])
    for at, part in enumerate(parts):
        if isinstance(part, slice):
            if (part.step or 1) < 0:
                order = torch.tensor(range(z.shape[axis])[part], device=z.device)
                z, parts[at] = z.index_select(axis, order.long()), slice(None)
        elif gathers and part is not None and part is not ...:
            parts[at] = torch.atleast_1d(torch.as_tensor(part, device=z.device))
        axis += spare if part is ... else part is not None
    return z[tuple(parts)]


def spots(shape, index, device):
    return entries(torch.arange(math.prod(shape), device=device).reshape(shape), index)


def added(z, index, values):
    at = spots(z.shape, index, z.device)
    return z.flatten().index_add(0, at.flatten(), values.expand(at.shape).flatten()).view(z.shape)


def last_turns(at, size):
    """For each entry, the last turn at which it is written to, or -1."""
    turns = torch.arange(at.numel(), device=at.device)
    return at.new_full((size,), -1).scatter_reduce(0, at.flatten(), turns, "amax")


def written(z, index, values):
    at = spots(z.shape, index, z.device)
    last = last_turns(at, z.numel()).view(z.shape)
    return torch.where(last < 0, z, values.expand(at.shape).flatten()[last])


def written_last(shape, index, device):
    """Where an index repeats, only its last value stays."""
    at = spots(shape, index, device)
    turns = torch.arange(at.numel(), device=device).view(at.shape)
    return last_turns(at, math.prod(shape))[at] == turns


def scatter(values, index, shape):
    return added(values.new_zeros(shape), index, values)


def padded(z, widths, mode):
    for axis, pair in enumerate(widths):
        order = np.pad(np.arange(z.shape[axis]), pair, mode)
        z = z.index_select(axis, torch.as_tensor(order, device=z.device))
    return z


def add_windows(windows, axes):
    """Put each window back where it came from, adding where they overlap."""
    for axis in reversed(axes):
        parts = windows.moveaxis((-1, axis), (0, 1))
        length, count = parts.shape[:2]
        total = parts.new_zeros((count + length - 1, *parts.shape[2:]))
        for offset in range(length):
            total[offset : offset + count] += parts[offset]
        windows = total.moveaxis(0, axis)
    return windows


def pick(scores, labels):
    labels = torch.as_tensor(labels, device=scores.device)
    return scores.gather(-1, torch.where(labels < 0, labels + scores.shape[-1], labels)[..., None])


def one_hot(labels, classes, device):
    labels = torch.as_tensor(labels, device=device)
    return (labels % classes)[..., None] == torch.arange(classes, device=device)


def argsort(z, kind="stable"):
    return z.argsort(stable=True)


def solve(matrix, b):
    if b.ndim > 1:  # which PyTorch might take for a batch of vectors
        b = b.expand(*torch.broadcast_shapes(matrix.shape[:-2], b.shape[:-2]), *b.shape[-2:])
    return torch.linalg.solve(matrix, b)


def solve_triangular(matrix, b, lower):
    columns = b if b.ndim > 1 else b[:, None]
    solution = torch.linalg.solve_triangular(matrix, columns, upper=not lower)
    return solution if b.ndim > 1 else solution[..., 0]


def pinv(matrix, cutoff=0.0):
    least = 4.5 * torch.finfo(matrix.dtype).eps  # NumPy's cutoff, in this float type
    return torch.linalg.pinv(matrix, rtol=max(cutoff, least))


def expm_frechet(matrix, along, compute_expm):
    size, scale = len(matrix), along.abs().amax().clamp(min=torch.finfo(along.dtype).tiny)
    rows = [torch.hstack([matrix, along / scale]), torch.hstack([0 * matrix, matrix])]
    return torch.linalg.matrix_exp(torch.vstack(rows))[:size, size:] * scale
''')

TORCH = Dialect(
    "PyTorch",
    context=("dtype", "device"),
    from_number=_FROM_NUMBER,
    from_array="a.to(dtype)",
    as_array=_AS_ARRAY,
    copy="a.clone()",
    functions={
        **same_names(f"{SAME_AS_NUMPY} linalg.cholesky", "np", "torch"),
        **same_names("digamma erf erfc gammaln log_ndtr xlog1py xlogy", "special", "torch.special"),
        **{f"np.{name}": name for name in ("argsort", "cbrt", "maximum", "minimum")},
        **{f"special.{name}": name for name in ("betaln", "gamma", "ndtr", "polygamma")},
        **{f"linalg.{name}": name for name in ("expm_frechet", "solve_triangular")},
        "linalg.expm": "torch.linalg.matrix_exp",
        "np.arange": "torch.arange device=device",
        "np.array": "torch.tensor device=device",
        "np.intp": "whole",
        "np.linalg.norm": "torch.linalg.vector_norm",
        "np.linalg.pinv": "pinv",
        "np.linalg.solve": "solve",
        "np.repeat": "torch.repeat_interleave",
        "np.reshape": "torch.reshape",
        "np.rint": "torch.round",
        "np.take_along_axis": "torch.take_along_dim",
    },
    methods={
        "max": "amax",
        "min": "amin",
        "std": "std correction=0",
        "transpose": "permute",
        "var": "var correction=0",
    },
    keywords={"axis": "dim", "keepdims": "keepdim", "ddof": "correction"},
    makers=("np.zeros", "np.ones", "np.eye"),
    helpers=_HELPERS,
    forms={
        **made_by_numpy(_FROM_NUMBER, _AS_ARRAY),
        "broadcast": lambda use: (
            None if use.numbers[0] in (0, 1) else f"a.expand({use.options['shape']}).clone()"
        ),
        "copies": lambda use: "unbroadcast(a * torch.ones_like(b), b.shape)",
        "eigenvectors": lambda use: f"torch.linalg.eigh({_side(use)})[1]",
        "eigvalsh": lambda use: f"torch.linalg.eigvalsh({_side(use)})",
        "einsum": _einsum,
        "expand_dims": _expand_dims,
        "index": _index,
        "one_hot": lambda use: "one_hot({labels}, {classes}, device)".format(**use.options),
        "pad": _pad,
        "prod": _prod,
        "put": _put,
        "roll": lambda use: "a.roll({shift}, {axis})".format(**use.options),
        "size": lambda use: "a.numel()" if use.options["axis"] is None else None,
        "sort": lambda use: "a.sort().values",
        "svdvals": lambda use: "torch.linalg.svdvals(a)",
        "trace": lambda use: "a.diagonal().sum(-1)",
        "transpose": _transpose,
        "windows": _windows,
        "written_last": lambda use: (
            f"written_last({use.options['shape']}, {index_tuple(use)}, device)"
        ),
    },
    is_eager=True,
)
