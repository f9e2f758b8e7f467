"""Gates that pad, slide, roll and repeat entries, or keep a triangle of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.gates.batched import along_axis, later, on_last_axes
from gradcli.gates.definitions import Linear
from gradcli.gates.making import checked_sizes
from gradcli.gates.record import Changed, Gate, Helper, ShapeError, Slot, Use, concrete
from gradcli.gates.shapes import describe, need_array


def _copies(use: Use) -> bool:
    return False


def _padded_shape(shapes: Sequence[Shape], widths: Any, mode: str) -> Shape:
    if np.min(concrete(widths)) < 0:
        raise ShapeError("a padding cannot be negative")
    return tuple(
        size if pair == (0, 0) else size + sum(concrete(pair))
        for size, pair in zip(shapes[0], widths, strict=True)
    )


def _padded(a: Array, widths: Any, mode: Any) -> Array:
    # np.pad's zeros are NumPy's integers, which mpmath does not take.
    return np.where(np.pad(np.ones(a.shape, bool), widths, mode), np.pad(a, widths, mode), 0)


def _pad(use: Use) -> str:
    widths, mode = use.options["widths"], use.options["mode"]
    words = "" if mode == "constant" else f", mode={mode!r}"
    return f"np.pad(a, {widths if widths[1:] else widths[0]}{words})"


def _pad_backward(use: Use, position: int) -> str | None:
    def inside(axis: int, before: Any, after: Any) -> str:
        if isinstance(after, Slot):  # which may be 0 in another call
            return f"{before}:{before} + a.shape[{axis}]"
        return f"{before or ''}:{-after or ''}"

    parts = [inside(axis, *pair) for axis, pair in enumerate(use.options["widths"])]
    return None if position else f"d[{', '.join(parts)}]"


def _windows_shape(shapes: Sequence[Shape], window: Any, axes: tuple[int, ...]) -> Shape:
    sizes, lengths = list(shapes[0]), checked_sizes(window)
    for axis, length in zip(axes, lengths, strict=True):
        if length > sizes[axis]:
            raise ShapeError(f"a window of {length} does not fit into {describe(shapes[0])}")
        sizes[axis] -= length - 1
    return (*sizes, *lengths)


def _overlapped_shape(shapes: Sequence[Shape], axes: tuple[int, ...]) -> Shape:
    sizes = list(shapes[0][: -len(axes)])
    for axis, length in zip(axes, shapes[0][-len(axes) :], strict=True):
        sizes[axis] += length - 1
    return tuple(sizes)


def _overlapped(a: Array, axes: tuple[int, ...]) -> Array:
    total = np.zeros(_overlapped_shape([a.shape], axes), a.dtype)
    spots = np.arange(total.size).reshape(total.shape)
    np.add.at(total.reshape(-1), _windows(spots, a.shape[-len(axes) :], axes), a)
    return total


def _windows(a: Array, window: Any, axes: Any) -> Array:
    return np.lib.stride_tricks.sliding_window_view(a, window, axes)


def _overlap_backward(use: Use, _: int) -> str:
    lengths = [f"a.shape[{axis}]" for axis in range(len(use.shapes[0]))]
    return f"windows(d, window=({', '.join(lengths[-len(use.options['axes']) :])},), axes=axes)"


_ADD_WINDOWS = Helper(
    "add_windows",
    np='''\
def add_windows(windows, axes):
    """Put each window back where it came from, adding where they overlap."""
    for axis in reversed(axes):
        parts = np.moveaxis(windows, (-1, axis), (0, 1))
        length, count = parts.shape[:2]
        total = np.zeros_like(parts, shape=(count + length - 1, *parts.shape[2:]))
        for offset in range(length):
            total[offset : offset + count] += parts[offset]
        windows = np.moveaxis(total, 0, axis)
    return windows''',
)


def _tiled_shape(shapes: Sequence[Shape], counts: Any) -> Shape:
    triples = zip(shapes[0], counts, checked_sizes(counts), strict=True)
    return tuple(size if typed == 1 else size * count for size, typed, count in triples)


def _tile_backward(use: Use, position: int) -> str | None:
    sizes: list[str] = []
    axes = []
    for axis, count in enumerate(use.options["counts"]):
        if count != 1:
            axes.append(len(sizes))
            sizes.append(repr(count))
        sizes.append(f"a.shape[{axis}]")
    rule = f"sum(reshape(d, shape=({', '.join(sizes)},)), axis={tuple(axes)})" if axes else "d"
    return None if position else rule


def _repeated_shape(shapes: Sequence[Shape], count: Any, axis: int) -> Shape:
    shape, counts = shapes[0], np.asarray(concrete(count))
    if counts.shape not in ((), (shape[axis],)) or counts.min() < 0 or not counts.any():
        raise ShapeError(f"it needs one positive count, or one for each of {shape[axis]} entries")
    return (*shape[:axis], int(np.broadcast_to(counts, shape[axis]).sum()), *shape[axis + 1 :])


def _repeat_backward(use: Use, position: int) -> str | None:
    if position:
        return None
    axis = use.options["axis"]
    sizes = [f"a.shape[{each}]" for each in range(len(use.shapes[0]))]
    sizes.insert(axis + 1, "count")
    return f"sum(reshape(d, shape=({', '.join(sizes)})), axis={axis + 1})"


def _same_matrices(shapes: Sequence[Shape], k: Any) -> Shape:
    need_array(shapes[0], 2)
    return shapes[0]


def _triangle(name: str) -> Gate:
    def forward(use: Use) -> str:
        return f"np.{name}(a, {use.options['k']})" if use.options["k"] else f"np.{name}(a)"

    return Gate(
        name,
        Linear(getattr(np, name), adds_zeros=True),
        forward,
        [f"{name}(d, k=k)"],
        signature="a, k=0",
        shape=_same_matrices,
        keeps_whole=True,
        flat=True,
        batched=on_last_axes,
        examples=[f"np.{name}(A)", f"np.{name}(T, -1)"],
    )


def _triangle_shape(shapes: Sequence[Shape], side: str, arguments: Any, axis: int) -> Shape:
    rows, k, columns = concrete(arguments)
    checked_sizes((rows, columns))
    below = np.clip(np.arange(rows) + k + (side == "tril"), 0, columns).sum()
    return checked_sizes((Slot(0, int(below if side == "tril" else rows * columns - below)),))


def _along_axes(use: Use, _: Sequence[bool]) -> Changed:
    return Changed({"axes": later(use.options["axes"])})


# fmt: off
GATES = [
    # Only a padding with zeros is differentiated: the other modes pad an array of indices.
    Gate("pad", Linear(_padded, adds_zeros=True), _pad,
         _pad_backward, shape=_padded_shape, stem="padded", keeps_whole=True, flat=True,
         role="padding: the border's gradient is dropped",
         batched=lambda use, _: Changed({"widths": ((0, 0), *use.options["widths"])}),
         examples=["np.pad(A, ((0, 1), (2, 0)))", "np.pad(v, len(v))"]),
    Gate("windows", Linear(_windows),
         lambda use: "np.lib.stride_tricks.sliding_window_view(a, {window}, axis={axes})"
                     .format(**use.options),
         ["add_windows(d, axes=axes)"], shape=_windows_shape, moves=True, read_only=True,
         role="windows overlap: each entry adds up the gradients of the windows that hold it",
         batched=_along_axes,
         examples=["np.lib.stride_tricks.sliding_window_view(A, (2, 2))"]),
    Gate("add_windows", Linear(_overlapped), lambda use: f"add_windows(a, {use.options['axes']})",
         _overlap_backward, shape=_overlapped_shape, stem="overlapped", helpers=[_ADD_WINDOWS],
         batched=_along_axes,
         examples=["np.lib.stride_tricks.sliding_window_view(T, 2, axis=-1)"]),
    Gate("roll", Linear(np.roll),
         lambda use: "np.roll(a, {shift}, axis={axis})".format(**use.options),
         lambda use, at: None if at else f"roll(d, shift=-{use.options['shift']}, axis=axis)",
         shape=lambda shapes, **_: shapes[0], stem="rolled", moves=True, aliases=_copies,
         batched=along_axis,
         examples=["np.roll(A, 1, axis=1)", "np.roll(T, -2)"]),
    Gate("tile", Linear(lambda a, counts: np.tile(a, counts)),
         lambda use: f"np.tile(a, {use.options['counts']})", _tile_backward, shape=_tiled_shape,
         stem="tiled", moves=True, aliases=_copies,
         batched=lambda use, _: Changed({"counts": (1, *use.options["counts"])}),
         examples=["np.tile(A, 2)", "np.tile(v, (2, 2))"]),
    # Only one count for all is differentiated: several repeat an array of indices.
    Gate("repeat", Linear(lambda a, count, axis: np.repeat(a, count, axis)),
         lambda use: "np.repeat(a, {count}, axis={axis})".format(**use.options), _repeat_backward,
         shape=_repeated_shape, stem="repeated", moves=True, aliases=_copies,
         batched=along_axis,
         examples=["np.repeat(A, 2, axis=0)", "np.repeat(T, 2)"]),
    _triangle("tril"),
    _triangle("triu"),
    Gate("triangle_indices", None,
         lambda use: "np.{side}_indices{arguments}[{axis}]".format(**use.options),
         shape=_triangle_shape, result="integer", stem="idx"),
]
# fmt: on
