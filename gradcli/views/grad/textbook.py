"""Closed forms as LaTeX, in the notation of a textbook."""

import ast
from collections.abc import Mapping

from gradcli.gates import SPELLINGS
from gradcli.gates.record import Gate
from gradcli.views.latex import ATOM, POWER, PRODUCT, Latex, Piece, within

_SIGNS = {"eye": "I", "ones": r"\mathbf{1}", "zeros": r"\mathbf{0}"}
_CALLS = {
    "det": r"\det\left(%s\right)",
    "trace": r"\mathrm{tr}\left(%s\right)",
    "norm": r"\left\lVert %s \right\rVert",
}
_SCALARS = ("len", "det", "logdet", "trace")
_RANKS = {"outer": 2, "eye": 2}


class Textbook(Latex):
    def __init__(self, ranks: Mapping[str, int]) -> None:
        """`ranks` has the number of axes of each variable."""
        super().__init__()
        self._ranks = ranks

    def _rank(self, node: ast.AST) -> int:
        match node:
            case ast.Name(name):
                return self._ranks.get(name, 0)
            case ast.BinOp(left, ast.MatMult(), right):
                ranks = self._rank(left), self._rank(right)
                return max(ranks) - ranks.count(1) if ranks != (1, 1) else 0
            case ast.Attribute(_, "size") | ast.Subscript(ast.Attribute(_, "shape")):
                return 0
            case ast.Subscript(owner, index):
                places = index.elts if isinstance(index, ast.Tuple) else [index]
                picked = [each.value for each in places if isinstance(each, ast.Constant)]
                return self._rank(owner) + picked.count(None) - sum(type(p) is int for p in picked)
            case ast.Call(ast.Name(name)):
                return self._rank_of_call(name, node)
        return max(map(self._rank, ast.iter_child_nodes(node)), default=0)

    def _rank_of_call(self, name: str, call: ast.Call) -> int:
        first, gate = call.args[0], SPELLINGS.get(name)
        rank, options = max(map(self._rank, call.args)), {each.arg for each in call.keywords}
        if name in _SCALARS or name in _RANKS:
            return _RANKS.get(name, 0)
        if name == "diag":
            return 3 - rank
        if name in ("ones", "zeros"):
            return len(first.elts) if isinstance(first, ast.Tuple) else max(rank, 1)
        if isinstance(gate, Gate) and "keepdims" in gate.defaults and "keepdims" not in options:
            return rank - 1 if "axis" in options else 0
        return rank

    def _piece(self, node: ast.AST) -> Piece:
        match node:
            case ast.Attribute(ast.Call(ast.Name("inv"), [matrix]), "T"):
                return within(self._piece(matrix), ATOM) + r"^{-\top}", POWER
            case ast.Call(ast.Name("inv"), [matrix]):
                return within(self._piece(matrix), ATOM) + "^{-1}", POWER
            case ast.Call(ast.Name(name), [_], []) if name in _SIGNS:
                return _SIGNS[name], ATOM
            case ast.Call(ast.Name(name), [argument], []) if name in _CALLS:
                return _CALLS[name] % self._text(argument), ATOM
            case ast.Subscript(ast.Call(ast.Name("eye"), [_]), ast.Constant(int(row))):
                return rf"\mathbf{{e}} _ {{{row}}}", POWER
        return super()._piece(node)

    def _binary(self, left: ast.expr, op: ast.AST, right: ast.expr) -> Piece:
        ranks = self._rank(left), self._rank(right)
        if isinstance(op, ast.Pow) and ranks[0] > 1:  # not a power of the matrix
            return rf"{within(self._piece(left), ATOM)}^{{\odot {self._text(right)}}}", POWER
        if not isinstance(op, ast.Mult | ast.MatMult):
            return super()._binary(left, op, right)
        if isinstance(op, ast.Mult) and all(ranks):
            return rf"{self._entrywise(left)} \odot {self._entrywise(right)}", PRODUCT
        if isinstance(op, ast.MatMult) and ranks[0] == 1:
            return rf"{self._row(left)}\ {self._linked(right)}", PRODUCT
        second = self._linked(right)
        gap = r" \cdot " if second[0].isdigit() else r"\ "
        return f"{self._linked(left)}{gap}{second}", PRODUCT

    def _is_entrywise(self, node: ast.expr) -> bool:
        match node:
            case ast.BinOp(left, ast.Mult(), right):
                return bool(self._rank(left) and self._rank(right))
        return False

    def _linked(self, node: ast.expr) -> str:
        """A factor that stands beside the next with no sign."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return f"-{self._linked(node.operand)}"
        return within(self._piece(node), POWER if self._is_entrywise(node) else PRODUCT)

    def _entrywise(self, node: ast.expr) -> str:
        return self._text(node) if self._is_entrywise(node) else within(self._piece(node), POWER)

    def _row(self, node: ast.expr) -> str:
        """A vector on the left of a product."""
        match node:
            case ast.BinOp(left, ast.MatMult(), right) if self._rank(left) == 1:
                return self._text(node)
            case ast.BinOp(left, ast.Mult(), right) if not self._rank(left):
                return rf"{self._linked(left)}\ {self._row(right)}"
        return within(self._piece(node), ATOM) + r"^{\top}"

    def _call(self, node: ast.Call) -> Piece:
        match node:
            case ast.Call(ast.Name("outer"), [column, row]):
                flipped = within(self._piece(row), ATOM) + r"^{\top}"
                return rf"{self._linked(column)}\ {flipped}", PRODUCT
        return super()._call(node)
