"""Gates that sort, find positions and round.

Each is defined through comparisons, so the references follow it from point to point, and find its
ties and jumps. For the same reason a position is a real number here, and not an index.
"""

from typing import Any

import numpy as np

from gradcli.gates.batched import on_last_axes
from gradcli.gates.definitions import Arithmetic, Composite, Direct
from gradcli.gates.record import Gate, Helper, Sign
from gradcli.gates.running import all_axes, like_first
from gradcli.gates.shapes import axis_arguments, reduced


def _positions(numbers: Arithmetic, a: Any, axis: int) -> Any:
    return numbers.lift(np.cumsum(np.ones(a.shape), axis) - 1)


def _nearest(numbers: Arithmetic, a: Any) -> Any:
    return numbers.lift(np.rint(np.asarray(a).astype(float)))


def _first_extreme(name: str) -> Gate:
    winners = f"a == a{name}(a, axis=axis, keepdims=True)"
    first = f"amin(where({winners}, positions(a, axis=axis), inf), axis=axis, keepdims=keepdims)"
    return Gate(
        f"arg{name}",
        Composite(first),
        lambda use: f"a.arg{name}({axis_arguments(use)})",
        shape=reduced,
        stem="best",
        sign=Sign.NOT_NEGATIVE,
        flat=True,
        role="a position does not move with its input, so no gradient passes",
        examples=[f"A * A.arg{name}(axis=0)"],
    )


def _rounding(name: str, definition: str, **more: Any) -> Gate:
    return Gate(
        name,
        Composite(definition),
        f"{name}(a)",
        flat=True,
        role="rounding is flat between its jumps, so no gradient passes",
        examples=[f"A * np.{name}(3 * A)"],
        **more,
    )


_PLACE = "positions(a, axis=-1)"
# Whether the entry of each row ends up at the place of each column. Equal entries keep their order.
_GOES_TO = (
    f"sum(where({_PLACE}[..., None, :] < {_PLACE}[..., None], a[..., None, :] <= a[..., None], "
    f"a[..., None, :] < a[..., None]), axis=-1, keepdims=True) == {_PLACE}[..., None, :]"
)
_HALF = "nearest(a - 0.5)"

_SORT_BY = Helper(
    "sort_by",
    np="""\
def sort_by(keys, values):
    return np.take_along_axis(values, np.argsort(keys, kind="stable"), axis=-1)""",
)
_UNSORT = Helper(
    "unsort",
    np='''\
def unsort(keys, values):
    """Send each value back to where its key was before sorting."""
    return np.take_along_axis(values, np.argsort(keys, kind="stable").argsort(), axis=-1)''',
)
_RINT = Helper(
    "rint",
    math="""\
def rint(z):
    return float(round(z))""",
)

# fmt: off
POSITIONS = [
    _first_extreme("max"),
    _first_extreme("min"),
    Gate("argsort", Composite(f"sort_by(a, {_PLACE})"), "np.argsort(a, kind='stable')",
         shape=like_first, stem="order", flat=True, examples=["A * np.argsort(A)"]),
]
GATES = [
    *POSITIONS,
    # These three work along the last axis.
    Gate("sort", Composite("sort_by(a, a)"), "np.sort(a)", ["unsort(a, d)"], shape=like_first,
         stem="ordered", role="sorting routes: each gradient goes back to where its entry was",
         examples=["np.sort(v)", "np.sort(T, axis=1)"]),
    Gate("sort_by", Composite(f"sum(where({_GOES_TO}, b[..., None], 0), axis=-2)"),
         "sort_by(a, b)", [None, "unsort(a, d)"], shape=like_first, stem="ordered",
         same_axes=all_axes, helpers=[_SORT_BY],
         batched=on_last_axes,
         examples=["np.take_along_axis(A, np.argsort(B), -1)"]),
    Gate("unsort", Composite(f"sum(where({_GOES_TO}, b[..., None, :], 0), axis=-1)"),
         "unsort(a, b)", [None, "sort_by(a, d)"], shape=like_first, stem="unsorted",
         same_axes=all_axes, helpers=[_UNSORT], batched=on_last_axes,
         examples=["np.sort(A)"]),
    _rounding("floor", "nearest(a) - (a < nearest(a))"),
    _rounding("ceil", "nearest(a) + (a > nearest(a))"),
    _rounding("rint", f"where(a > {_HALF} + 0.5, {_HALF} + 1, "
                      f"where(a < {_HALF} + 0.5, {_HALF}, nearest(a)))", helpers=[_RINT]),
    # Only the definitions above use these two.
    Gate("positions", Direct(_positions, None, cost=lambda shape: 1), "", shape=like_first),
    Gate("nearest", Direct(_nearest, None, cost=lambda shape: 1), "", shape=like_first),
    # int() of arithmetic on sizes.
    Gate("whole_part", None, "int(a)", result="integer", stem="n"),
]
# fmt: on
