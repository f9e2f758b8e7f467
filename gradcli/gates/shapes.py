"""Pieces that the shape rules and templates of array gates share."""

from collections.abc import Sequence
from typing import Any

from gradcli.core.report import Shape
from gradcli.gates.record import ONE, ShapeError, Use


def describe(shape: Shape) -> str:
    return str(tuple(map(int, shape))) if shape else "a scalar"


def broadcast(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes), default=0)
    result = []
    for axis in range(-rank, 0):
        sizes = [shape[axis] for shape in shapes if len(shape) >= -axis]
        if len({size for size in sizes if size != 1}) > 1:
            listed = " and ".join(describe(shape) for shape in shapes if shape)
            raise ShapeError(f"shapes {listed} do not broadcast")
        result.append(max(sizes, key=lambda size: (size, size is not ONE)))
    return tuple(result)


def axes_of(axis: Any, rank: int) -> tuple[int, ...]:
    """The axes that an `axis` option names, counted from 0; None names them all."""
    if axis is None:
        return tuple(range(rank))
    given = axis if isinstance(axis, tuple) else (axis,)
    for one in given:
        if type(one) is bool or not isinstance(one, int) or not -rank <= one < rank:
            raise ShapeError(f"there is no axis {one} in an array with {rank} axes")
    axes = tuple(one % rank for one in given)
    if not axes or len(set(axes)) < len(axes):
        raise ShapeError(f"axis={axis} must name at least one axis, and none twice")
    return axes


def one_axis(axis: Any, rank: int) -> int:
    if not isinstance(axis, int):
        raise ShapeError(f"axis must be one whole number here, not {axis}")
    return axes_of(axis, rank)[0]


def need_array(shape: Shape, least: int = 1) -> None:
    if len(shape) < least:
        wanted = "an array" if least == 1 else "a matrix"
        advice = "" if shape else "; give its input a shape, as in --shape x=4x3"
        raise ShapeError(f"it needs {wanted}, not {describe(shape)}{advice}")


def reduced(shapes: Sequence[Shape], axis: Any, keepdims: bool = False, **_: Any) -> Shape:
    shape = shapes[0]
    need_array(shape)
    axes = axes_of(axis, len(shape))
    kept = (ONE if index in axes else size for index, size in enumerate(shape))
    return tuple(size for index, size in enumerate(kept) if keepdims or index not in axes)


def restored(name: str, use: Use) -> str:
    """A formula for a reduction's value or gradient, with the lost axes back in place."""
    rank = len(use.shapes[0])
    axes = axes_of(use.options["axis"], rank)
    leading = sorted(axes) == list(range(len(axes)))
    if use.options["keepdims"] or leading:
        return name
    return f"{name}[{', '.join('None' if i in axes else ':' for i in range(max(axes) + 1))}]"


def axis_arguments(use: Use, keepdims: bool | None = None) -> str:
    axis = use.options["axis"]
    keep = use.options.get("keepdims") if keepdims is None else keepdims and axis is not None
    arguments = [] if axis is None else [f"axis={axis}"]
    if keep:
        arguments.append("keepdims=True")
    return ", ".join(arguments)
