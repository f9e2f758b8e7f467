"""`int((H - f)/s + 1)` and its like, as arithmetic on sizes."""

import math

from gradcli.gates import INPUT
from gradcli.graph.nodes import Node, ancestors, evaluate
from gradcli.read.operations import Operations
from gradcli.read.python.settings import sources_of

Fraction = tuple[Node, Node]


def _scalar_parts(node: Node) -> list[Node]:
    return ancestors([node], lambda part: part.fixed or bool(part.shape))


def is_of_size(node: Node) -> bool:
    has_size = any(part.gate.name == "size" for part in _scalar_parts(node))
    return has_size and not any(each.shape for each in sources_of(node))


def _counts_steps(node: Node) -> bool:
    """Whether a scalar says how often an input goes into something, as T/dt does."""
    divisions = (part for part in _scalar_parts(node) if part.gate.name == "divide")
    return any(part.operands[1].gate is INPUT for part in divisions)


def whole_part(ops: Operations, node: Node) -> Node | None:
    """`int(node)`, if it is made of sizes and settings."""
    sources = sources_of(node)
    if node.shape or node.fixed or node.kind != "real":
        return None
    if any(each.shape or each in ops.undrawn for each in sources):
        return None
    value = float(evaluate(node))
    if not math.isfinite(value):
        return None
    if any(evaluate(each) % 1 for each in sources):
        if value < 0 or not (is_of_size(node) or _counts_steps(node)):
            return None
        return ops.node(int(ops.held(ops.apply("floor", node))))
    for source in sources:
        ops.whole(source)
    fraction = _fraction(ops, node)
    if fraction and evaluate(fraction[0]) // evaluate(fraction[1]) == int(value) and value >= 0:
        top, bottom = fraction
        return ops.whole(top) if bottom.is_literal(1) else ops.apply("floor_divide", top, bottom)
    return None


def _fraction(ops: Operations, node: Node) -> Fraction | None:
    """A value as one whole number over another, so that it follows the sizes."""
    if node.kind == "integer" or (node.fixed and not evaluate(node) % 1):
        return ops.node(int(evaluate(node))) if node.fixed else node, ops.node(1)
    name = node.gate.name
    if name == "to_float" and node.operands[0].kind != "mask":
        return _fraction(ops, node.operands[0])
    if name not in ("add", "subtract", "multiply", "divide"):
        return None
    left, right = (_fraction(ops, operand) for operand in node.operands)
    if not (left and right):
        return None

    def times(a: Node, b: Node) -> Node:
        if a.is_literal(1) or b.is_literal(1):
            return b if a.is_literal(1) else a
        return ops.apply("multiply", a, b)

    (a, b), (c, d) = left, right
    if name == "multiply":
        return times(a, c), times(b, d)
    if name == "divide":
        return times(a, d), times(b, c)
    return ops.apply(name, times(a, d), times(c, b)), times(b, d)
