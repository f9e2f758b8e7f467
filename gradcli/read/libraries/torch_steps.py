"""The steps of PyTorch's table: what its functions decide from their arguments."""

from typing import Any

from gradcli.gates import CONSTANT, INPUT
from gradcli.graph.nodes import Node
from gradcli.read.formulas import signatures
from gradcli.read.formulas.forms import axis_number, shape_of
from gradcli.read.libraries.rows import step
from gradcli.read.libraries.shorthand import formula, pinned
from gradcli.read.libraries.steps import either
from gradcli.read.operations import Operations


class Extremes(tuple[Any, ...]):
    """`(values, indices)`."""


def _bare(ops: Operations, name: str, *arguments: Any, **keywords: Any) -> Any:
    return signatures.call(ops, name, list(arguments), keywords)


@step
def tensor(ops: Operations, data: Any) -> Node:
    """A number becomes an array with no axes, so that `max` does not take it for an axis."""
    node = ops.node(data)
    return ops.apply("array", shape=(), entries=float(node.value)) if _is_number(node) else node


def _is_number(node: Node) -> bool:
    return node.gate is CONSTANT and abs(node.value) < float("inf")


def _is_axis(ops: Operations, value: Any) -> bool:
    node = ops.node(value)
    if node.shape or node.gate.name == "array":
        return False
    if node.gate is INPUT:  # a setting such as `dim = 1`
        node = node.default or node
    return node.fixed or node.kind == "integer"


@step
def torch_extreme(ops: Operations, name: str, a: Any, dim: Any, keepdim: Any, other: Any) -> Any:
    second = either(ops, dim, other)
    if second is None:
        return _bare(ops, f"a{name}", a, None, keepdim)
    if other is None and _is_axis(ops, dim):
        text = f"(a{name}(a, dim, keep), numpy.arg{name}(a, dim, keepdims=keep))"
        return Extremes(formula(ops, text, a=a, dim=dim, keep=keepdim))
    return _bare(ops, name, a, second, keepdims=ops.settled(keepdim))


@step
def is_device(ops: Operations, target: Any) -> bool:
    return isinstance(target, str) and target.startswith(("cpu", "cuda", "mps"))


@step
def torch_member(ops: Operations, pair: Any, position: int) -> Any:
    if not isinstance(pair, Extremes):
        raise ops.error("only max, min, sort and topk along a dim have .values and .indices")
    return pair[position]


@step
def torch_cross(ops: Operations, a: Any, b: Any, dim: Any) -> Any:
    """With no dim, PyTorch takes the first axis of length 3, so those before it must stay."""
    shape = ops.node(a).shape
    if dim is None:
        dim = shape.index(3) if 3 in shape else 0
        for axis in range(dim):
            a = pinned(ops, a, axis)
    return formula(ops, "numpy.cross(a, b, axis=dim)", a=a, b=b, dim=dim)


@step
def torch_spread(
    ops: Operations, name: str, a: Any, dim: Any, unbiased: Any, keepdim: Any, correction: Any
) -> Any:
    if isinstance(dim, bool) and unbiased is None:  # x.var(False)
        dim, unbiased = None, dim
    lost = None if unbiased is None else int(bool(ops.settled(unbiased)))
    return _bare(ops, name, a, dim, ddof=either(ops, lost, correction, 1), keepdims=keepdim)


@step
def torch_flatten(ops: Operations, a: Any, start: Any, end: Any) -> Any:
    sizes = shape_of(ops, a)
    if not sizes:
        return _bare(ops, "ravel", a)
    first, last = axis_number(ops, a, start), axis_number(ops, a, end)
    if first > last:
        raise ops.error("flatten's start_dim cannot come after its end_dim")
    if first == last:
        return ops.node(a)
    return _bare(ops, "reshape", a, *sizes[:first], -1, *sizes[last + 1 :])


@step
def torch_squeeze(ops: Operations, a: Any, dim: Any) -> Any:
    """An axis whose size is not 1 stays."""
    if dim is not None:
        axes = [axis_number(ops, a, one) for one in (dim if isinstance(dim, tuple) else (dim,))]
        dim = tuple(axis for axis in axes if ops.node(a).shape[axis] == 1)
    return _bare(ops, "squeeze", a, dim)


@step
def torch_implicit_axis(ops: Operations, a: Any) -> int:
    return 0 if len(ops.node(a).shape) in (0, 1, 3) else 1


@step
def torch_solve(ops: Operations, a: Any, b: Any) -> Any:
    """A right-hand side with the shape of a's rows is a stack of vectors."""
    shape = ops.node(a).shape
    if len(shape) < 3 or ops.node(b).shape != shape[:-1]:
        return _bare(ops, "solve", a, b)
    columns = _bare(ops, "solve", a, _bare(ops, "expand_dims", b, -1))
    return _bare(ops, "squeeze", columns, -1)
