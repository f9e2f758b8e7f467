"""Gates that make arrays, and the one that gives sizes."""

from collections.abc import Callable, Sequence
from typing import Any

from gradcli.core.report import Shape
from gradcli.gates.record import (
    ONE,
    Gate,
    ShapeError,
    ShapeOf,
    Sign,
    Slot,
    Use,
    concrete,
)


def checked_sizes(shape: tuple[Any, ...]) -> Shape:
    sizes = concrete(shape)
    if not all(isinstance(size, int) and size is not True and size > 0 for size in sizes):
        raise ShapeError(f"sizes must be positive whole numbers, not {sizes}")
    return tuple(ONE if typed == 1 else size for typed, size in zip(shape, sizes, strict=True))


def _eye(shape: tuple[Any, ...]) -> str:
    return f"np.eye(*{shape})" if isinstance(shape, ShapeOf) else f"np.eye({as_arguments(shape)})"


def _constant_array(use: Use) -> str:
    dtype = ", dtype=np.float64" if use.kind == "real" else ""
    return f"np.array({use.options['entries']}{dtype})"


def _all_alike(name: str) -> Gate:
    def code(use: Use) -> str:
        return f"np.{name}({use.options['shape']}{', dtype=int' if use.kind == 'integer' else ''})"

    return Gate(name, None, code, spellings=name, shape=given_shape, floats=True, keeps_whole=True)


def given_shape(shapes: Sequence[Shape], shape: tuple[Any, ...], **_: Any) -> Shape:
    return checked_sizes(shape)


def _range_shape(shapes: Sequence[Shape], bounds: tuple[Any, ...]) -> Shape:
    try:
        count = len(range(*concrete(bounds)))
        return checked_sizes((Slot(0, count if bounds[1:] or not count else concrete(bounds[0])),))
    except (TypeError, ValueError, OverflowError):
        raise ShapeError("it needs a stop, or a start, stop and step, with entries") from None


def as_arguments(option: tuple[Any, ...]) -> str:
    return repr(option) if isinstance(option, ShapeOf) else ", ".join(map(repr, option))


def _made(name: str, code: Callable[..., str], **more: Any) -> Gate:
    return Gate(name, None, lambda use: code(**use.options), shape=given_shape, **more)


def _draw(name: str, method: str, **more: Any) -> Gate:
    def code(shape: Shape, seed: Any, bounds: tuple[int, ...] = ()) -> str:
        return f"np.random.default_rng({seed}).{method}(*{bounds}, size={shape})"

    return _made(name, code, spellings=name, **more)


DRAWS = [
    _draw("randn", "standard_normal"),
    _draw("rand", "random"),
    _draw("randint", "integers", keeps_whole=True),
]


# fmt: off
GATES = [
    Gate("size", None,
         lambda use: "a.size" if use.options["axis"] is None else f"a.shape[{use.options['axis']}]",
         shape=lambda shapes, axis: (), result="integer", stem="n", sign=Sign.POSITIVE),
    Gate("arange", None, lambda use: f"np.arange({as_arguments(use.options['bounds'])})",
         spellings="arange range", signature="*bounds", shape=_range_shape, result="integer",
         stem="idx"),
    _made("eye", _eye, spellings="eye identity", floats=True),
    _all_alike("zeros"),
    _all_alike("ones"),
    Gate("array", None, _constant_array, shape=given_shape, stem="const", floats=True,
         keeps_whole=True),
]
# fmt: on
