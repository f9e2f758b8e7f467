"""Gates that rearrange, join and spread entries."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from gradcli.core.report import Shape
from gradcli.gates.batched import aligned, along_axis, later, with_directions
from gradcli.gates.definitions import Composite, Linear
from gradcli.gates.making import as_arguments, checked_sizes, given_shape
from gradcli.gates.record import (
    ONE,
    Axis,
    Changed,
    Gate,
    ShapeError,
    Slot,
    Use,
    concrete,
    placeholder,
)
from gradcli.gates.shapes import axes_of, describe, need_array, one_axis, reduced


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


def _reshape_shape(shapes: Sequence[Shape], shape: tuple[Any, ...]) -> Shape:
    total = prod(shapes[0])
    known = prod(checked_sizes(tuple(size for size in shape if size != -1)))
    if shape.count(-1) > 1 or (total % known if -1 in shape else total != known):
        raise ShapeError(f"{describe(shapes[0])} cannot become {concrete(shape)}")
    return checked_sizes(tuple(Slot(0, total // known) if size == -1 else size for size in shape))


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


def _reshape(use: Use) -> str:
    shape = use.options["shape"]
    return (
        f"a.reshape({as_arguments(shape)})"
        if shape and use.shapes[0]
        else f"np.reshape(a, {shape})"
    )


def _reshape_backward(use: Use, position: int) -> str | None:
    if position:
        return None
    if use.shapes[0]:
        return "reshape(d, shape=a.shape)"
    return "sum(d)" if use.options["shape"] else "d"


def _transpose_batched(use: Use, _: Sequence[bool]) -> Changed:
    return Changed({"axes": (0, *later(_order(len(use.shapes[0]), use.options["axes"])))})


def _broadcast_batched(use: Use, _: Sequence[bool]) -> str:
    shape = use.options["shape"]
    thin = aligned("a", len(use.shapes[0]), len(shape))
    return f"broadcast({thin}, shape={with_directions(shape)})"


def _unbroadcast_batched(use: Use, _: Sequence[bool]) -> str:
    shape = use.options["shape"]
    added = tuple(range(len(use.shapes[0]) - len(shape)))
    summed = f"sum(a, axis={later(added)})" if added else "a"
    return f"unbroadcast({summed}, shape={with_directions(shape)})"


# fmt: off
GATES = [
    Gate("transpose", Linear(np.transpose), _transpose,
         _transpose_backward, "transpose", "a, axes=None",
         lambda shapes, axes: tuple(shapes[0][i] for i in _order(len(shapes[0]), axes)), stem="T",
         moves=True, symbol=".T", batched=_transpose_batched,
         examples=["A.T", "T.transpose(2, 0, 1)"]),
    Gate("reshape", Linear(lambda a, shape: np.reshape(a, shape)[()]), _reshape,
         _reshape_backward,
         "reshape", "a, shape", _reshape_shape, stem="shaped", moves=True,
         batched=lambda use, _: f"reshape(a, shape={with_directions(use.options['shape'])})",
         examples=["T.reshape(-1, 2)", "A.ravel()", "s.reshape(1, 1)"]),
    Gate("squeeze", Linear(lambda a, axis: np.squeeze(a, axis)[()]),
         lambda use: f"a.squeeze(axis={use.options['axis']})",
         ["expand_dims(d, axis=axis)"], "squeeze", "a, axis=None",
         _squeeze_shape, stem="squeezed", moves=True, batched=along_axis,
         examples=["squeeze(A[:1])"]),
    Gate("expand_dims", Linear(np.expand_dims),
         lambda use: f"np.expand_dims(a, {use.options['axis']})",
         ["squeeze(d, axis=axis)"], "expand_dims", "a, axis",
         _expanded_shape, stem="expanded", moves=True, adds_axis=True,
         batched=along_axis,
         examples=["expand_dims(A, (0, -1))"]),
    Gate("concatenate", Linear(lambda *arrays, axis: np.concatenate(arrays, axis)),
         _join("concatenate"), _concatenate_backward, "concatenate concat", "arrays, axis=0",
         _joined_shape, stem="joined", same_axes=_joined_axes, keeps_whole=True, symbol="concat",
         role="joining splits the gradient: each input gets its own slice",
         batched=along_axis,
         examples=["concatenate([A, M, B])", "hstack([A, B])"]),
    Gate("stack", Linear(lambda *arrays, axis: np.stack(arrays, axis)), _join("stack"),
         _stack_backward, "stack", "arrays, axis=0", _stacked_shape, stem="stacked",
         same_axes=lambda use: _joined_axes(use, stacks=True), adds_axis=True, keeps_whole=True,
         role="stacking splits the gradient: each input gets its own slice",
         batched=along_axis,
         examples=["stack([A, B], axis=-1)", "[s, s*s]"]),
    Gate("broadcast", Linear(lambda a, shape: np.broadcast_to(a, shape)[()]), _filled, ["d"],
         shape=given_shape, stem="spread", stretches=True, floats=True,
         batched=_broadcast_batched,
         examples=["sum(A, axis=0)[0] * s"]),
    # The sum back to a shape, over axes that only show at run time.
    Gate("unbroadcast", Linear(_sum_to), lambda use: f"unbroadcast(a, {use.options['shape']})",
         ["broadcast(d, shape=a.shape)"], shape=given_shape, stem="summed", aliases=True,
         batched=_unbroadcast_batched,
         examples=["C * D"]),
    # Only guards make this: for each entry of b, at how many of its broadcast copies a holds.
    Gate("copies", Linear(lambda a, b: _sum_to(a * np.ones(b.shape), b.shape)),
         "unbroadcast(a * np.ones(np.shape(b)), np.shape(b))", shape=lambda shapes: shapes[1]),
    Gate("any", Composite("sum(a, axis=axis) > 0"),
         lambda use: f"a.any(axis={use.options['axis']})", shape=reduced, result="mask",
         stem="needed"),
]
# fmt: on
