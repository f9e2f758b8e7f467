"""Which product two factors make, where no `*` or `@` says so."""

import ast
from typing import NamedTuple

from gradcli.graph.nodes import Node
from gradcli.read.formulas.tokens import CDOT, DOT, OUTER, SIDE_BY_SIDE


class Multiplicand(NamedTuple):
    node: Node
    is_row: bool = False  # a transposed vector
    is_loose: bool = False  # the `a * W` of `a * W x`, which is not what stands before the `x`


def sign_between(typed: str, left: Multiplicand, right: Multiplicand, tree: ast.BinOp) -> str:
    """`*`, `@` or `⊗`; or nothing, if it could be read two ways."""
    a, b = left.node.shape, right.node.shape
    if typed == OUTER:
        return OUTER if len(a) == len(b) == 1 and not left.is_loose else ""
    if not a or not b:
        return "*"
    if len(a) == len(b) == 1:
        return _between_vectors(typed, left, right, tree)
    if left.is_loose or right.is_row or max(len(a), len(b)) > 2:
        return ""
    could_be_entrywise = all(m == n or 1 in (m, n) for m, n in zip(a[::-1], b[::-1], strict=False))
    is_doubtful = (
        typed in (DOT, SIDE_BY_SIDE)
        or (typed == CDOT and len(b) == 2)
        or (a == b and _is_logarithm(tree.right))
    )
    return "" if is_doubtful and could_be_entrywise and not left.is_row else "@"


def _between_vectors(typed: str, left: Multiplicand, right: Multiplicand, tree: ast.BinOp) -> str:
    if left.is_row or right.is_row:
        if left.is_loose or left.is_row == right.is_row:
            return ""
        return "@" if left.is_row else OUTER
    if typed == CDOT and isinstance(tree.left, ast.Name) and isinstance(tree.right, ast.Name):
        return "@"
    has_call = isinstance(tree.left, ast.Call) or isinstance(tree.right, ast.Call)
    return "*" if typed == SIDE_BY_SIDE or (has_call and typed not in (DOT, CDOT)) else ""


def _is_logarithm(tree: ast.expr) -> bool:
    """As in `Y log P`, where a cross-entropy multiplies entries."""
    return isinstance(tree, ast.Call) and ast.unparse(tree.func) in ("log", "ln")


def refusal(a: str, b: str, left: Multiplicand, right: Multiplicand) -> str:
    if left.is_loose:
        return "this could be read two ways: put brackets in, as in (a * W) @ x or a * (W @ x)"
    kind = "dot" if len(left.node.shape) == len(right.node.shape) == 1 else "matrix"
    return (
        f"this product of arrays could be read two ways: write {a} @ {b} for the {kind} product, "
        f"or {a} * {b} to multiply entry by entry"
    )
