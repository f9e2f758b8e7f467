"""Steps that the tables of several libraries share."""

import math
from typing import Any

import numpy as np

from gradcli.gates.shapes import describe
from gradcli.graph.nodes import Node, evaluate
from gradcli.read.formulas.forms import axis_number, spread
from gradcli.read.libraries.rows import step
from gradcli.read.operations import Operations

step(spread)


@step
def infinity(ops: Operations) -> Node:
    return ops.node(math.inf)


@step
def rank(ops: Operations, a: Any) -> Node:
    return ops.node(len(ops.node(a).shape))


@step
def has_axes(ops: Operations, a: Any, least: int) -> bool:
    return len(ops.node(a).shape) >= least


@step
def with_rank(ops: Operations, a: Any, *ranks: int) -> Node:
    """An argument for which the library has another meaning, or none, at other ranks."""
    node = ops.node(a)
    if len(node.shape) not in ranks:
        counts = " or ".join(map(str, ranks))
        raise ops.error(f"this is read only for {counts} axes, not for {describe(node.shape)}")
    return node


@step
def float_ratio(ops: Operations, a: Any, b: Any) -> Node:
    """A quotient that the library would round if both its terms were of an integer type."""
    terms = ops.node(a), ops.node(b)
    reals = [term for term in terms if term.kind == "real" and term not in ops.flags]
    if all(term.fixed and np.all(evaluate(term) % 1 == 0) for term in reals):
        raise ops.error("of whole numbers, this would be rounded; write it with /")
    return ops.apply("divide", *terms)


@step
def finite(ops: Operations, a: Any) -> Node:
    node = ops.node(a)
    if node.fixed and not np.all(np.isfinite(evaluate(node))):
        raise ops.error("this is read only for finite numbers")
    return node


@step
def either(ops: Operations, first: Any, second: Any, default: Any = None) -> Any:
    """An argument that has two names."""
    if first is not None and second is not None:
        raise ops.error("this call gives one argument under both its names")
    return next((value for value in (first, second) if value is not None), default)


@step
def chosen(ops: Operations, word: Any, *known: str) -> bool:
    """Whether a setting is the first of the words that it may be."""
    if word not in known:
        raise ops.error(f"this setting must be one of {', '.join(map(repr, known))}")
    return bool(word == known[0])


@step
def length(ops: Operations, a: Any, axis: Any) -> Node:
    return ops.apply("size", a, axis=axis_number(ops, a, axis))


@step
def stretched(ops: Operations, draw: str, size: Any, shift: Any, scale: Any) -> Node:
    """A draw, scaled and shifted. With no size, there is one for each shift and scale."""
    shift, scale = ops.node(shift), ops.node(scale)
    if size is None:
        size = ops.apply("add", shift, scale).shape
    result = ops.draw(draw, size if isinstance(size, tuple) else (size,))
    result = result if scale.is_literal(1) else ops.apply("multiply", scale, result)
    return result if shift.is_literal(0) else ops.apply("add", shift, result)


@step
def range_of(ops: Operations, start: Any, stop: Any, stride: Any) -> Node:
    bounds: tuple[Any, ...] = (start,) if stop is None else (start, stop)
    if not ops.node(stride).is_literal(1):
        bounds = (0, start, stride) if stop is None else (start, stop, stride)
    return ops.apply("arange", bounds=bounds)


@step
def one_hot(ops: Operations, labels: Any, count: Any) -> Node:
    classes = ops.apply("arange", bounds=(count,))
    labels = ops.node(labels)
    if not ops.is_position(labels):
        ops.whole(labels, below=classes.size)
    column = ops.apply("expand_dims", labels, axis=-1) if labels.shape else labels
    return ops.apply("equal", column, classes)


@step
def huber(ops: Operations, error: Any, delta: Any) -> Node:
    return ops.expand("where(abs(a) < b, 0.5*a**2, b*(abs(a) - 0.5*b))", a=error, b=delta)


@step
def tanh_gelu(ops: Operations, a: Any) -> Node:
    return ops.expand("0.5*a*(1 + tanh(b*(a + 0.044715*a**3)))", a=a, b=math.sqrt(2 / math.pi))
