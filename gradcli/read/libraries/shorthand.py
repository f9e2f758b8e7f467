"""What the steps of the frameworks' tables write their formulas with."""

from functools import cache
from typing import Any

from gradcli.graph.nodes import Node, evaluate
from gradcli.read.formulas.forms import axis_number, shape_of
from gradcli.read.libraries.meanings import meaning_of
from gradcli.read.libraries.moving_steps import along
from gradcli.read.libraries.rows import Row, step
from gradcli.read.operations import Operations


@cache
def _row(text: str) -> Row:
    return Row("", "", "new", text)


def formula(ops: Operations, text: str, /, **names: Any) -> Any:
    """Read a text as the meaning of a row is read."""
    return meaning_of(ops, _row(text), names)


@step
def between(ops: Operations, a: Any, axis: Any, start: Any, stop: Any) -> Node:
    return along(ops, a, axis, slice(start, stop))


@step
def unflattened(ops: Operations, a: Any, axis: Any, sizes: Any) -> Node:
    """One axis as several."""
    if not isinstance(sizes, tuple) or not sizes:
        raise ops.error("a tuple of sizes is needed here")
    shape, at = shape_of(ops, a), axis_number(ops, a, axis)
    return ops.apply("reshape", a, shape=(*shape[:at], *sizes, *shape[at + 1 :]))


def pinned(ops: Operations, a: Any, axis: int) -> Node:
    """An array whose length decides the form of the code, which then stops at any other length."""
    return unflattened(ops, a, axis, (ops.node(a).shape[axis],))


@step
def equals(ops: Operations, setting: Any, number: float) -> bool:
    """Whether a setting is this number, whatever the inputs."""
    if not isinstance(setting, Node):
        return bool(setting == number)
    return setting.fixed and not setting.shape and bool(evaluate(setting) == number)


@step
def per_channel(ops: Operations, numbers: Any, like: Any) -> Node:
    """A vector, laid along axis 1 of another array."""
    spare = len(ops.node(like).shape) - 2
    if ops.node(numbers).shape != ops.node(like).shape[1:2] or spare < 0:
        raise ops.error("one number for each channel, along axis 1, is needed here")
    return ops.apply("reshape", numbers, shape=(-1, *[1] * spare)) if spare else ops.node(numbers)
