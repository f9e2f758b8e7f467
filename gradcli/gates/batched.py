"""Pieces of the rules by which a linear gate works on many directions at once.

An operand that is batched has a new first axis, of length `directions`, and so must the result.
A rule gets the use for one direction, and which operands are batched. It gives one of these:

- the gate itself, `Changed`; an operand with no formula there is repeated if it is not batched;
- a formula in gates, in which the batched operands have their new axis;
- None, for a loop over the directions.
"""

from collections.abc import Sequence
from typing import Any

from gradcli.gates.record import Changed, Use, map_option


def later(axes: Any) -> Any:
    """The same axes, behind a new first one."""
    return map_option(axes, lambda axis: axis + (axis >= 0))


def along_axis(use: Use, _: Sequence[bool]) -> Changed:
    axis, rank = use.options["axis"], len(use.shapes[0])
    if axis is None:
        axis = tuple(range(rank)) if rank > 1 else 0
    return Changed({"axis": later(axis)})


def on_last_axes(use: Use, _: Sequence[bool]) -> Changed:
    return Changed({})


def aligned(name: str, rank: int, wanted: int) -> str:
    """A formula for a batched operand of this rank, fit to broadcast against a higher one."""
    return f"{name}[:{', None' * (wanted - rank)}]" if rank < wanted else name


def with_directions(shape: Sequence[Any]) -> str:
    return f"({', '.join(['directions', *map(repr, shape)])},)"
