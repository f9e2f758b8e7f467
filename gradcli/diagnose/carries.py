"""A gradient that a loop should carry from round to round, but leaves at zero."""

import ast
from collections.abc import Iterator

from gradcli.adapters.targets import UserFunction
from gradcli.diagnose.definitions import definition_of

_ZEROS = ("zeros", "zeros_like")


def idle_carry(backward: UserFunction) -> str:
    """Said only of a variable that is set once, to zero, and that nothing else could change."""
    tree = definition_of(backward)
    nodes = list(ast.walk(tree))
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    loops = [node for node in nodes if isinstance(node, ast.For | ast.While)]
    for zeroed in _zeroed_names(nodes):
        uses = [
            node
            for node in nodes
            if isinstance(node, ast.Name) and node.id == zeroed.id and node is not zeroed
        ]
        for loop in loops:
            inside = set(ast.walk(loop))
            terms = [use for use in uses if use in inside and _is_sum(parents[use])]
            so_far = [use for use in uses if use in inside or use.lineno <= loop.lineno]
            is_idle = all(_only_reads(parents[use], use) for use in so_far)
            is_outermost = not any(loop in ast.walk(other) for other in loops if other is not loop)
            if terms and is_idle and is_outermost and zeroed.lineno < loop.lineno:
                return (
                    f"{zeroed.id} is added in each round, on line {terms[0].lineno}, but it stays "
                    "zero: the loop never updates it, so nothing is carried back to earlier steps."
                )
    return ""


def _zeroed_names(nodes: list[ast.AST]) -> Iterator[ast.Name]:
    for node in nodes:
        if not isinstance(node, ast.Assign) or len(node.targets) > 1:
            continue
        pairs = [(node.targets[0], node.value)]
        if isinstance(node.targets[0], ast.Tuple) and isinstance(node.value, ast.Tuple):
            pairs = list(zip(node.targets[0].elts, node.value.elts, strict=False))
        for target, value in pairs:
            if isinstance(target, ast.Name) and _is_zero(value):
                yield target


def _is_zero(value: ast.expr) -> bool:
    if isinstance(value, ast.Call):
        return ast.unparse(value.func).rpartition(".")[2] in _ZEROS
    return isinstance(value, ast.Constant) and value.value == 0


def _only_reads(parent: ast.AST, use: ast.Name) -> bool:
    """A call, an index or another name could write to the array."""
    is_operand = isinstance(parent, ast.AugAssign) and parent.value is use
    return is_operand or isinstance(parent, ast.BinOp)


def _is_sum(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Add)
