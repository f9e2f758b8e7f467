"""Gates that read and write the entries that a subscript picks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.gates.batched import aligned
from gradcli.gates.definitions import Linear
from gradcli.gates.record import ONE, Changed, Dim, Gate, Helper, ShapeError, Slot, Use, concrete
from gradcli.gates.shapes import broadcast, describe, need_array


def subscript(index: tuple[Any, ...]) -> str:
    def text(part: Any) -> str:
        if not isinstance(part, slice):
            return "..." if part is Ellipsis else repr(part)
        bounds = [part.start, part.stop]
        if part.step is not None:
            bounds.append(part.step)
        return ":".join("" if bound is None else repr(bound) for bound in bounds)

    return f"[{', '.join(map(text, index)) or '()'}]"


def _index_object(index: tuple[Any, ...]) -> str:
    if any(isinstance(part, slice) for part in index):
        return f"np.s_{subscript(index)}"
    return f"({subscript(index)[1:-1]})"


def is_gather(index: tuple[Any, ...]) -> bool:
    return any(np.ndim(part) for part in concrete(index))


def _index_shape(shapes: Sequence[Shape], index: tuple[Any, ...]) -> Shape:
    shape, parts = shapes[0], concrete(index)
    need_array(shape)
    # Entries of no bytes let NumPy check the index without filling any memory.
    gathers = [part for part in parts if isinstance(part, np.ndarray)]
    block = broadcast([gather.shape for gather in gathers])
    ghost = np.broadcast_to(np.empty((), dtype=[]), shape)
    try:
        result = ghost[parts].shape
    except (IndexError, ValueError, TypeError, OverflowError) as error:
        raise ShapeError(f"{str(error).rstrip()} (shape {describe(shape)})") from None
    if 0 in result:
        raise ShapeError(f"this picks no entries from {describe(shape)}")
    return result if block else _sliced_dims(shape, index, result)


def _sliced_dims(shape: Shape, index: tuple[Any, ...], result: Shape) -> Shape:
    """The result's sizes, keeping the identity of each axis that is taken whole."""
    spare = len(shape) - sum(part is not None and part is not Ellipsis for part in index)
    at = index.index(Ellipsis) if Ellipsis in index else len(index)
    axes, dims = iter(shape), list[int]()
    for part in (*index[:at], *[slice(None)] * spare, *index[at + 1 :]):
        size = ONE if part is None else next(axes)
        if part is None or isinstance(part, slice):
            dims.append(size if part is None else _sliced(size, part, result[len(dims)]))
    return tuple(dims)


def _sliced(size: int, part: slice, count: int) -> int:
    """x[1:] and x[:-1] are equally long, and x[:1] has one entry, however long x is."""
    start, stop = part.start or 0, part.stop or 0
    if not isinstance(size, Dim) or part.step not in (None, 1, -1):
        return count
    if part.start is part.stop is None:
        return size
    if isinstance(start, Slot) or isinstance(stop, Slot) or part.step == -1:
        return count
    if start >= 0 >= stop:
        return size.less(start - stop)
    return ONE if stop - start == 1 else count


def _index_backward(use: Use, position: int) -> str | None:
    return None if position else "put(zeros(shape=a.shape), d, index=index, add=True)"


def _put_shape(shapes: Sequence[Shape], index: tuple[Any, ...], add: bool) -> Shape:
    target = _index_shape(shapes, index)
    if broadcast([target, shapes[1]]) != target:
        raise ShapeError(f"{describe(shapes[1])} does not fit into {describe(target)}")
    return shapes[0]


def _put(a: Array, b: Any, index: Any, add: bool) -> Array:
    result, b = a.copy(), b[()]
    if add:
        np.add.at(result, index, b)
    else:
        result[index] = b
    return result


def _put_update(use: Use) -> str:
    index, add = use.options["index"], use.options["add"]
    if add and is_gather(index):  # `+=` would count a repeated index once
        return f"np.add.at(a, {_index_object(index)}, b)"
    return f"a{subscript(index)} {'+=' if add else '='} b"


def _put_backward(use: Use, position: int) -> str | None:
    index, add = use.options["index"], use.options["add"]
    if position == 0:
        return "d" if add else "put(d, 0.0, index=index, add=False)"
    if position > 1:
        return None
    if add or not is_gather(index):
        return "index(d, index=index)"
    return "index(d, index=index) * written_last(shape=a.shape, index=index)"


def _index_batched(use: Use, _: Sequence[bool]) -> Changed | None:
    index = use.options["index"]
    picking = [at for at, part in enumerate(index) if isinstance(part, int | Slot)]
    if is_gather(index) and picking[-1] - picking[0] >= len(picking):
        return None  # NumPy would move the gathered axes ahead of the directions
    return Changed({"index": (slice(None), *index)})


def _put_batched(use: Use, flags: Sequence[bool]) -> Changed | None:
    options = _index_batched(use, flags)
    rank = len(_index_shape(use.shapes, use.options["index"]))
    part = aligned("b", len(use.shapes[1]), rank) if flags[1] else "b"
    return options and Changed(options.options, operands={1: part})


_WRITTEN_LAST = Helper(
    "written_last",
    np='''\
def written_last(shape, index):
    """Where an index repeats, only its last value stays."""
    owner = np.full(shape, -1)
    turns = np.arange(owner[index].size).reshape(owner[index].shape)
    owner[index] = turns
    return owner[index] == turns''',
)

# fmt: off
GATES = [
    Gate("index", Linear(lambda a, index: a[index]),
         lambda use: f"a{subscript(use.options['index'])}", _index_backward, shape=_index_shape,
         stem="part", moves=True, aliases=lambda use: not is_gather(use.options["index"]),
         role="indexing routes: only the entries that were picked get a gradient",
         batched=_index_batched,
         examples=["T[1, :, ::-2]", "A[[0, 0, 1]]", "T[..., [0, 0], None]"]),
    Gate("put", Linear(_put), "", _put_backward, shape=_put_shape, stem="changed",
         stretches=True, update=_put_update, flat=True,
         batched=_put_batched,
         examples=["A[0] = v; A", "v[[0, 0, 1]] = u; v", "np.add.at(v, [1, 1], s); v"]),
    Gate("written_last", None,
         lambda use: f"written_last({use.options['shape']}, {_index_object(use.options['index'])})",
         shape=lambda shapes, shape, index: _index_shape([concrete(shape)], index), result="mask",
         helpers=[_WRITTEN_LAST]),
]
# fmt: on
