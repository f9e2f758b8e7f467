"""Types of entries, and casts between them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradcli.gates import INPUT
from gradcli.gates.record import Kind
from gradcli.graph.nodes import Node, ancestors, evaluate, sketch
from gradcli.read.formulas.forms import shape_of
from gradcli.read.libraries.rows import step
from gradcli.read.operations import Operations

# Narrower types are left out, since they round or wrap ordinary values.
_SPELLINGS: dict[Kind, str] = {
    "real": "float|float32|float64|double|single|f4|f8",
    "integer": "int|int32|int64|long|i4|i8",
    "mask": "bool",
}
# Functions whose `dtype` casts what they would give without it. Others compute in that type.
_MAKERS = re.compile(
    "array|asarray|eye|identity|arange|randint|integers|tri|(zeros|ones|full|empty)(_like)?"
)

# Functions that give true or false when they are given nothing else, so that a sum is an `or`.
_KEEP_MASKS = re.compile(
    "add|mul(tiply)?|abs(olute)?|where|select|[af]?(max|min)(imum)?|v?dot|vecdot|matmul|inner|outer"
    "|tri[lu]|pad|sort|kron|tensordot|sign|sgn|einsum|diag|cat|concat(enate)?|(v|h|column_)?stack"
)


@dataclass(frozen=True)
class Dtype:
    kind: Kind


@step
def dtype_named(ops: Operations, name: Any) -> Dtype:
    """The type that a Dtype, a string such as "float64", or Python's own type stands for."""
    if isinstance(name, Dtype):
        return name
    text = name.__name__ if isinstance(name, type) else name
    for kind, spellings in _SPELLINGS.items():
        if text in spellings.split("|"):
            return Dtype(kind)
    raise ops.error("a dtype is needed here: float32, float64, int32, int64 or bool")


@step
def dtype_of(ops: Operations, a: Any) -> Dtype:
    return Dtype(ops.node(a).kind)


@step
def cast(ops: Operations, a: Any, dtype: Any = None) -> Node:
    node = ops.node(a)
    kind = node.kind if dtype is None else dtype_named(ops, dtype).kind
    if kind == node.kind:
        return node
    if kind == "mask":
        return ops.apply("not_equal", node, 0)
    if kind == "real" or node.kind == "mask":
        return ops.apply("to_float", node)
    return _truncated(ops, node)


def _truncated(ops: Operations, node: Node) -> Node:
    if node.fixed:
        ops.count_work(node.size)
        entries = np.trunc(evaluate(node))
        return ops.whole(ops.node(_as_tuples(entries.tolist())))
    if ops.is_position(node):
        return node
    if node.gate.name in ("zeros", "ones"):  # these gates give floats, which cannot index
        counted = ops.apply("arange", bounds=(ops.apply("size", node, axis=None),))
        filled = ops.expand("0*a + b", a=counted, b=int(node.gate.name == "ones"))
        return ops.whole(ops.apply("reshape", filled, shape=shape_of(ops, node)))
    parts = ancestors([node], lambda part: part.kind == "integer")
    reals = [part for part in parts if part.kind != "integer" and not part.fixed]
    # Labels that arrive as reals, perhaps reshaped, can be cast: that changes no number.
    if any(part.gate is not INPUT and part.gate.elementwise for part in reals):
        if _is_of_sizes(parts):
            for setting in (part for part in reals if part.gate is INPUT):
                ops.whole(setting)
            return ops.whole(ops.apply("whole_part", node))
        if node.gate.name in ("floor", "ceil", "rint"):
            return node
        raise ops.error(f"a cast would round {sketch(node)} to whole numbers, which is not read")
    return ops.whole(node, below=2)


def _is_of_sizes(parts: list[Node]) -> bool:
    """Whether these stages are arithmetic on sizes, as in int(1 + (height - 3) / stride)."""
    has_size = any(part.kind == "integer" for part in parts)
    settings = [part.value for part in parts if part.gate is INPUT]
    are_whole = all(value is not None and np.all(value % 1 == 0) for value in settings)
    return has_size and are_whole and not any(part.shape for part in parts)


def _as_tuples(entries: Any) -> Any:
    return tuple(map(_as_tuples, entries)) if isinstance(entries, list) else entries


def kept_as_mask(ops: Operations, name: str, result: Any, given: list[Any]) -> Any:
    """The result of a library's function `name`, as a mask if only masks went into it."""
    if not (isinstance(result, Node) and _KEEP_MASKS.fullmatch(name)):
        return result
    arguments = set(_nodes_in(tuple(given)))
    parts = ancestors([result], lambda part: part in arguments or part.kind == "mask")
    sources = (part for part in parts if part in arguments or not part.operands)
    only_masks = all(map(ops.is_boolean, sources))
    return cast(ops, result, "bool") if only_masks else result


def _nodes_in(value: Any) -> list[Node]:
    if isinstance(value, tuple):
        return [node for part in value for node in _nodes_in(part)]
    return [value] if isinstance(value, Node) else []


def typed(ops: Operations, name: str, result: Any, dtype: Any) -> Any:
    """The result of the function `name` under its `dtype=`."""
    if dtype is None:
        return result
    if dtype_named(ops, dtype).kind != "real" and not _MAKERS.fullmatch(name):
        raise ops.error(f"{name} can be read only with a float dtype")
    return cast(ops, result, dtype)
