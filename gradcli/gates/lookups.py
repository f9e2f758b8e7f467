"""Gates that pick entries at positions that move with the inputs, such as argmax finds.

The indices of `index` are fixed at one point. Here they are operands, which the references follow.
The option `index` holds a whole slice for each axis before the first that is picked from.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.gates.definitions import Arithmetic, Direct
from gradcli.gates.making import checked_sizes
from gradcli.gates.record import Changed, Gate, Helper, Use, placeholder
from gradcli.gates.shapes import broadcast


def _key(index: tuple[slice, ...], spots: Sequence[Any]) -> tuple[Any, ...]:
    floats = (np.nan_to_num(np.asarray(each).astype(float)) for each in spots)
    return (*index, *(np.rint(each).astype(int) for each in floats))


def _lookup(numbers: Arithmetic, a: Array, *spots: Any, index: Any, count: int) -> Any:
    is_undefined = any(np.any(each != each) for each in spots)
    return a[_key(index, spots)] * numbers.lift(np.nan if is_undefined else 1)


def _lookup_tangent(numbers: Arithmetic, out: Any, *both: Any, index: Any, count: int) -> Any:
    return both[count + 1][_key(index, both[1 : count + 1])]


def _scatter(numbers: Arithmetic, a: Any, *spots: Any, index: Any, count: int, shape: Any) -> Any:
    total = numbers.lift(np.zeros(shape))
    np.add.at(total, _key(index, spots), a)
    return total


def _scatter_tangent(numbers: Arithmetic, out: Any, *both: Any, **options: Any) -> Any:
    count = options["count"]
    return _scatter(numbers, both[count + 1], *both[1 : count + 1], **options)


def _lookup_shape(shapes: Sequence[Shape], index: Any, count: int) -> Shape:
    shape, axis = shapes[0], len(index)
    return (*shape[:axis], *broadcast(shapes[1:]), *shape[axis + count :])


def _spots(use: Use) -> list[str]:
    return [placeholder(at + 1) for at in range(use.options["count"])]


def _subscript(use: Use) -> str:
    return ", ".join([":" for _ in use.options["index"]] + [f"np.intp({s})" for s in _spots(use)])


def _rule(gate: str, use: Use, position: int, more: str = "") -> str | None:
    spots = ", ".join(_spots(use))
    return None if position else f"{gate}(d, {spots}, index=index, count=count{more})"


def _lookup_batched(use: Use, _: Sequence[bool]) -> Changed:
    spots = dict(enumerate(_spots(use), 1))
    return Changed({"index": (slice(None), *use.options["index"])}, spots)


_SCATTER = Helper(
    "scatter",
    np="""\
def scatter(values, index, shape):
    total = np.zeros(shape)
    np.add.at(total, index, values)
    return total""",
)

# fmt: off
GATES = [
    Gate("lookup", Direct(_lookup, _lookup_tangent, cost=lambda shape: 1),
         lambda use: f"a[{_subscript(use)}]",
         lambda use, at: _rule("scatter", use, at, ", shape=a.shape"), shape=_lookup_shape,
         stem="picked", flat=True, aliases=lambda use: not any(use.shapes[1:]),
         role="indexing routes: only the entries that were picked get a gradient",
         batched=_lookup_batched,
         examples=["A[arange(2), argmax(B, axis=1)]", "v[argmin(u)]", "T[:, :, argsort(v)]"]),
    Gate("scatter", Direct(_scatter, _scatter_tangent, cost=lambda shape: 1),
         lambda use: f"scatter(a, np.s_[{_subscript(use)}], {use.options['shape']})",
         lambda use, at: _rule("lookup", use, at),
         shape=lambda shapes, shape, **_: checked_sizes(shape), stem="scattered",
         helpers=[_SCATTER], examples=["A[arange(2), argmax(B, axis=1)]"]),
]
# fmt: on
