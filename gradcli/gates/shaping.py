"""Gates that move, pick or make entries, and those that give sizes."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.gates.record import (
    ONE,
    Axis,
    Composite,
    Dim,
    Gate,
    Linear,
    ShapeError,
    ShapeOf,
    Slot,
    Use,
    concrete,
    placeholder,
)
from gradcli.gates.shapes import axes_of, broadcast, describe, need_array, one_axis, reduced


def _order(rank: int, axes: Any) -> tuple[int, ...]:
    order = tuple(reversed(range(rank))) if axes is None else axes_of(axes, rank)
    if len(order) != rank:
        raise ShapeError(f"axes {axes} must name each of the {rank} axes once")
    return order


def _transpose(use: Use) -> str:
    axes, rank = use.options["axes"], len(use.shapes[0])
    if rank > 2 and axes == (*range(rank - 2), rank - 1, rank - 2):
        return "a.swapaxes(-1, -2)"
    return "a.T" if axes is None else f"a.transpose({axes})"


def _transpose_backward(use: Use, _: int) -> str:
    axes = use.options["axes"]
    order = _order(len(use.shapes[0]), axes)
    return f"transpose(d, axes={axes and tuple(map(order.index, range(len(order))))})"


def _sizes(shape: tuple[Any, ...]) -> Shape:
    sizes = concrete(shape)
    if not all(isinstance(size, int) and size is not True and size > 0 for size in sizes):
        raise ShapeError(f"sizes must be positive whole numbers, not {sizes}")
    return tuple(ONE if typed == 1 else size for typed, size in zip(shape, sizes, strict=True))


def _reshape_shape(shapes: Sequence[Shape], shape: tuple[Any, ...]) -> Shape:
    total = prod(shapes[0])
    known = prod(_sizes(tuple(size for size in shape if size != -1)))
    if shape.count(-1) > 1 or (total % known if -1 in shape else total != known):
        raise ShapeError(f"{describe(shapes[0])} cannot become {concrete(shape)}")
    return _sizes(tuple(Slot(0, total // known) if size == -1 else size for size in shape))


def _squeeze_shape(shapes: Sequence[Shape], axis: Any) -> Shape:
    axes = axes_of(axis, len(shapes[0]))
    if any(shapes[0][one] != 1 for one in axes):
        raise ShapeError(f"axis {axis} of {describe(shapes[0])} is not of size 1")
    return tuple(size for index, size in enumerate(shapes[0]) if index not in axes)


def _expanded_shape(shapes: Sequence[Shape], axis: Any) -> Shape:
    rank = len(shapes[0]) + (len(axis) if isinstance(axis, tuple) else 1)
    axes, sizes = axes_of(() if axis is None else axis, rank), iter(shapes[0])
    return tuple(ONE if index in axes else next(sizes) for index in range(rank))


def _joined_shape(shapes: Sequence[Shape], axis: Any) -> Shape:
    first = shapes[0]
    need_array(first)
    at = one_axis(axis, len(first))
    for shape in shapes:
        if len(shape) != len(first) or shape[:at] + shape[at + 1 :] != first[:at] + first[at + 1 :]:
            raise ShapeError(f"{describe(first)} and {describe(shape)} differ off axis {axis}")
    return (*first[:at], sum(shape[at] for shape in shapes), *first[at + 1 :])


def _stacked_shape(shapes: Sequence[Shape], axis: Any) -> Shape:
    for shape in shapes:
        if shape != shapes[0]:
            raise ShapeError(f"{describe(shapes[0])} and {describe(shape)} differ")
    at = one_axis(axis, len(shapes[0]) + 1)
    return (*shapes[0][:at], len(shapes), *shapes[0][at:])


def _join(name: str) -> Callable[[Use], str]:
    def forward(use: Use) -> str:
        parts = ", ".join(map(placeholder, range(len(use.shapes))))
        return f"np.{name}([{parts}], axis={use.options['axis']})"

    return forward


def _joined_axes(use: Use, stacks: bool = False) -> list[tuple[Axis, Axis]]:
    rank = len(use.shapes[0])
    axes = [axis for axis in range(rank) if stacks or axis != use.options["axis"] % rank]
    return [((0, axis), (other, axis)) for other in range(1, len(use.shapes)) for axis in axes]


def _concatenate_backward(use: Use, position: int) -> str:
    at = use.options["axis"] % len(use.shapes[0])
    sizes = [f"{placeholder(i)}.shape[{at}]" for i in range(position + 1)]
    stop = "" if position == len(use.shapes) - 1 else " + ".join(sizes)
    return f"d[{':, ' * at}{' + '.join(sizes[:-1])}:{stop}]"


def _stack_backward(use: Use, position: int) -> str:
    return f"d[{':, ' * (use.options['axis'] % (len(use.shapes[0]) + 1))}{position}]"


def _subscript(index: tuple[Any, ...]) -> str:
    def text(part: Any) -> str:
        if not isinstance(part, slice):
            return "..." if part is Ellipsis else repr(part)
        bounds = [part.start, part.stop] + [part.step] * (part.step is not None)
        return ":".join("" if bound is None else repr(bound) for bound in bounds)

    return f"[{', '.join(map(text, index)) or '()'}]"


def _index_object(index: tuple[Any, ...]) -> str:
    if any(isinstance(part, slice) for part in index):
        return f"np.s_{_subscript(index)}"
    return f"({_subscript(index)[1:-1]})"


def _is_gather(index: tuple[Any, ...]) -> bool:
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
    if add and _is_gather(index):  # `+=` would count a repeated index once
        return f"np.add.at(a, {_index_object(index)}, b)"
    return f"a{_subscript(index)} {'+=' if add else '='} b"


def _put_backward(use: Use, position: int) -> str | None:
    index, add = use.options["index"], use.options["add"]
    if position == 0:
        return "d" if add else "put(d, 0.0, index=index, add=False)"
    if position > 1:
        return None
    if add or not _is_gather(index):
        return "index(d, index=index)"
    return "index(d, index=index) * written_last(shape=a.shape, index=index)"


def _sum_to(a: Any, shape: Shape) -> Any:
    a = np.asarray(a)
    padded = (1,) * (a.ndim - len(shape)) + tuple(shape)
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return np.reshape(a.sum(axis=axes, keepdims=True), shape)[()]


def _filled(use: Use) -> str:
    shape, number = use.options["shape"], use.numbers[0]
    if number in (0, 1):
        return f"np.{'ones' if number else 'zeros'}({shape})"
    return f"np.full({shape}, a)"


def _eye(shape: tuple[Any, ...]) -> str:
    return f"np.eye(*{shape})" if isinstance(shape, ShapeOf) else f"np.eye({_arguments(shape)})"


def _constant_array(use: Use) -> str:
    dtype = ", dtype=np.float64" if use.kind == "real" else ""
    return f"np.array({use.options['entries']}{dtype})"


def _all_alike(name: str) -> Gate:
    def code(use: Use) -> str:
        return f"np.{name}({use.options['shape']}{', dtype=int' if use.kind == 'integer' else ''})"

    return Gate(name, None, code, spellings=name, shape=_given_shape)


def _given_shape(shapes: Sequence[Shape], shape: tuple[Any, ...], **_: Any) -> Shape:
    return _sizes(shape)


def _range_shape(shapes: Sequence[Shape], bounds: tuple[Any, ...]) -> Shape:
    try:
        count = len(range(*concrete(bounds)))
        return _sizes((Slot(0, count if bounds[1:] or not count else concrete(bounds[0])),))
    except (TypeError, ValueError, OverflowError):
        raise ShapeError("it needs a stop, or a start, stop and step, with entries") from None


def _arguments(option: tuple[Any, ...]) -> str:
    return repr(option) if isinstance(option, ShapeOf) else ", ".join(map(repr, option))


def _made(name: str, code: Callable[..., str], **more: Any) -> Gate:
    return Gate(name, None, lambda use: code(**use.options), shape=_given_shape, **more)


def _draw(name: str, method: str) -> Gate:
    def code(shape: Shape, seed: Any, bounds: tuple[int, ...] = ()) -> str:
        return f"np.random.default_rng({seed}).{method}(*{bounds}, size={shape})"

    return _made(name, code, spellings=name)


def _reshape(use: Use) -> str:
    shape = use.options["shape"]
    return (
        f"a.reshape({_arguments(shape)})" if shape and use.shapes[0] else f"np.reshape(a, {shape})"
    )


def _reshape_backward(use: Use, position: int) -> str | None:
    if position:
        return None
    return "reshape(d, shape=a.shape)" if use.shapes[0] else "sum(d)"


# fmt: off
GATES = [
    Gate("transpose", Linear(np.transpose), _transpose,
         _transpose_backward, "transpose", "a, axes=None",
         lambda shapes, axes: tuple(shapes[0][i] for i in _order(len(shapes[0]), axes)), stem="T",
         moves=True),
    Gate("reshape", Linear(lambda a, shape: np.reshape(a, shape)[()]), _reshape,
         _reshape_backward,
         "reshape", "a, shape", _reshape_shape, stem="shaped", moves=True),
    Gate("squeeze", Linear(lambda a, axis: np.squeeze(a, axis)[()]),
         lambda use: f"a.squeeze(axis={use.options['axis']})",
         ["expand_dims(d, axis=axis)"], "squeeze", "a, axis=None",
         _squeeze_shape, stem="squeezed", moves=True),
    Gate("expand_dims", Linear(np.expand_dims),
         lambda use: f"np.expand_dims(a, {use.options['axis']})",
         ["squeeze(d, axis=axis)"], "expand_dims", "a, axis",
         _expanded_shape, stem="expanded", moves=True),
    Gate("concatenate", Linear(lambda *arrays, axis: np.concatenate(arrays, axis)),
         _join("concatenate"), _concatenate_backward, "concatenate concat", "arrays, axis=0",
         _joined_shape, stem="joined", same_axes=_joined_axes),
    Gate("stack", Linear(lambda *arrays, axis: np.stack(arrays, axis)), _join("stack"),
         _stack_backward, "stack", "arrays, axis=0", _stacked_shape, stem="stacked",
         same_axes=lambda use: _joined_axes(use, stacks=True)),
    Gate("index", Linear(lambda a, index: a[index]),
         lambda use: f"a{_subscript(use.options['index'])}", _index_backward, shape=_index_shape,
         stem="part", moves=True, aliases=lambda use: not _is_gather(use.options["index"])),
    Gate("put", Linear(_put), "", _put_backward, shape=_put_shape, stem="changed",
         stretches=True, update=_put_update),
    Gate("written_last", None,
         lambda use: f"written_last({use.options['shape']}, {_index_object(use.options['index'])})",
         shape=lambda shapes, shape, index: _index_shape([concrete(shape)], index), result="mask"),
    Gate("broadcast", Linear(lambda a, shape: np.broadcast_to(a, shape)[()]), _filled, ["d"],
         shape=_given_shape, stem="spread", stretches=True),
    # The sum back to a shape, over axes that only show at run time.
    Gate("unbroadcast", Linear(_sum_to), lambda use: f"unbroadcast(a, {use.options['shape']})",
         ["broadcast(d, shape=a.shape)"], shape=_given_shape, stem="summed", aliases=True),
    # Only guards make this: for each entry of b, at how many of its broadcast copies a holds.
    Gate("copies", Linear(lambda a, b: _sum_to(a * np.ones(b.shape), b.shape)),
         "unbroadcast(a * np.ones(np.shape(b)), np.shape(b))", shape=lambda shapes: shapes[1]),
    Gate("any", Composite("sum(a, axis=axis) > 0"),
         lambda use: f"a.any(axis={use.options['axis']})", shape=reduced, result="mask",
         stem="needed"),
    Gate("size", None,
         lambda use: "a.size" if use.options["axis"] is None else f"a.shape[{use.options['axis']}]",
         shape=lambda shapes, axis: (), result="integer", stem="n"),
    Gate("arange", None, lambda use: f"np.arange({_arguments(use.options['bounds'])})",
         spellings="arange range", signature="*bounds", shape=_range_shape, result="integer",
         stem="idx"),
    _made("eye", _eye, spellings="eye identity"),
    _all_alike("zeros"),
    _all_alike("ones"),
    Gate("array", None, _constant_array, shape=_given_shape, stem="const"),
]
# fmt: on

DRAWS = [_draw("randn", "standard_normal"), _draw("rand", "random"), _draw("randint", "integers")]
