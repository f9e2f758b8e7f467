"""The shapes for which bars and sums over an index have one meaning."""

from collections.abc import Callable, Sequence

from gradcli.graph.nodes import Node, ancestors, evaluate, sketch
from gradcli.read.operations import Operations

IDENTITY = "I has no value: for the identity write --at 'I=eye(3)', with its size; else --at I=1"
_DEPTH = 8  # of operations in a suggested spelling, which should be whole


def _text(node: Node) -> str:
    return sketch(node, _DEPTH)


def operand_text(node: Node) -> str:
    text = _text(node)
    return f"({text})" if " " in text else text


def _entries(ops: Operations, inside: Node) -> None:
    """Bars inside a sum or the like, where a vector's are its entries'."""
    if len(inside.shape) == 2 and inside.shape[0] == inside.shape[1]:
        text = _text(inside)
        raise ops.error(
            f"bars around a square matrix could be read two ways: write det({text}) for the "
            f"determinant, or abs({text}) for each entry's size"
        )


def _absolute(ops: Operations, inside: Node) -> None:
    _entries(ops, inside)
    if inside.shape:
        text = _text(inside)
        raise ops.error(
            f"bars around an array could be read two ways: write norm({text}) for its length, or "
            f"abs({text}) for each entry's size"
        )


def _vector(ops: Operations, inside: Node) -> None:
    if sum(size > 1 for size in inside.shape) > 1:
        text = _text(inside)
        raise ops.error(
            f"on a matrix this could be read two ways: write ||{text}||_F for the root of the sum "
            f"of squares, norm({text}, 2) for the spectral norm, or sum(abs({text})) for the sum "
            "of sizes"
        )


def _summand(
    ops: Operations,
    _: Node,
    rank: Sequence[Node],
    indexed: Sequence[Node],
    others: Sequence[Node],
    limits: Sequence[Node],
) -> None:
    advice = "write it with arrays, as in sum((X @ w - y)**2)"
    shape = indexed[0].shape
    for node in indexed:
        if not node.shape:
            name = sketch(node)
            raise ops.error(f"this sum runs over {name}: give it a shape, as in --shape {name}=4")
        if node.shape != shape or len(shape) != evaluate(rank[0]):
            raise ops.error(f"this sum does not run over the entries of {sketch(node)}; {advice}")
    for node in others:
        if node.shape:
            raise ops.error(f"{sketch(node)} is an array with no index in this sum; {advice}")
    for limit, size in zip(limits, shape, strict=False):
        parts = ancestors([limit], lambda node: node.gate.name == "size")
        is_known = limit.kind == "integer" or not any(part in ops.undrawn for part in parts)
        if limit.shape or not is_known or evaluate(limit) != size:
            raise ops.error(f"this sum must run over all {size} entries; {advice}")


RULES: dict[str, Callable[..., None]] = {
    "entries": _entries,
    "absolute": _absolute,
    "vector": _vector,
    "summand": _summand,
}
