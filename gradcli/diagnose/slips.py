"""Names the slip in a formula, by making slips in the right one until the numbers agree."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache
from itertools import chain, islice, product

import numpy as np

from gradcli.core.report import Array

Values = Mapping[str, Array]
Evaluate = Callable[[str, Values], Array]  # NaN where the formula has no value

_MOST_TERMS, _MOST_PARTS = 12, 30
_LAMBDA = "__lambda__"  # a variable here, and a keyword to Python's parser
_TOLERANCE, _STEP = 1e-6, 1e-6


def slip_in(
    name: str, claims: Sequence[Array], right: str, points: Sequence[Values], evaluate: Evaluate
) -> str:
    """One sentence, or nothing. `claims` are the wrong gradient by `name`, at each point."""
    tree = ast.parse(re.sub(r"\blambda\b", _LAMBDA, right), mode="eval").body
    for part in ast.walk(tree):
        if isinstance(part, ast.Name) and part.id == _LAMBDA:
            part.id = "lambda"
    slip = next(_Slips(name, np.array(claims), tree, points, evaluate).found(), "")
    return slip and f"d{name} {slip}."


class _Slips:
    def __init__(
        self, name: str, claim: Array, right: ast.expr, points: Sequence[Values], evaluate: Evaluate
    ) -> None:
        self._name, self._claim, self._right = name, claim, right
        self._points, self._evaluate = points, evaluate
        self._values = cache(lambda text: np.array([evaluate(text, at) for at in points]))
        self._true = self._of(right)

    def _of(self, tree: ast.expr) -> Array:
        return self._values(ast.unparse(tree))

    def found(self) -> Iterator[str]:
        """The plainest explanation comes first."""
        claim, true = self._claim, self._true
        if claim.ndim > 2 and _agree(np.swapaxes(claim, -1, -2), true):
            yield "is the transpose of the true gradient"
        if claim.shape != true.shape or not np.isfinite(claim).all():
            return
        if not claim.any():
            yield "is zero, but the true gradient is not"
        factor = _factor(claim, true)
        if factor == -1:
            yield "has the wrong sign"
        yield from self._chain_rule([self._right])
        if factor is not None:
            yield f"is {_too(factor)}"
        terms = [*_terms(self._right, expand=False), *_terms(self._right, expand=True)]
        terms = [term for term in terms if self._of(term).shape == true.shape]
        shares = [(_text(term), _factor(claim - true, self._of(term))) for term in terms]
        yield from (f"leaves out the term {text}" for text, share in shares if share == -1)
        yield from (f"has the wrong sign on the term {t}" for t, share in shares if share == -2)
        yield from self._chain_rule(terms)
        for part in _parts(self._right, _factors):
            if _agree(claim * _lined_up(self._of(part), true), true):
                yield f"leaves out the factor {_text(part)}"
        for part in _parts(self._right, _divisors):
            if _agree(claim / _lined_up(self._of(part), true), true):
                yield f"leaves out the division by {_text(part)}"
        for text, share in shares:
            if share and share != -1:
                yield f"has the term {text} {_too(share + 1)}"

    def _chain_rule(self, terms: Sequence[ast.expr]) -> Iterator[str]:
        for term in terms:
            for inner in _parts(term, _arguments):
                slope, share = _lined_up(self._slope(inner), self._true), self._of(term)
                if _agree((self._claim - self._true + share) * slope, share):
                    where = "" if term is self._right else f" from the term {_text(term)}"
                    yield f"leaves out a chain-rule factor{where}: the derivative of {_text(inner)}"

    def _slope(self, inner: ast.expr) -> Array:
        """As all entries of the input move together: right for what works entry by entry."""

        def moved(at: Values, step: float) -> Array:
            return self._evaluate(ast.unparse(inner), {**at, self._name: at[self._name] + step})

        changes = [moved(at, _STEP) - moved(at, -_STEP) for at in self._points]
        return np.array([change / (2 * _STEP) for change in changes])


def _agree(a: Array, b: Array) -> bool:
    is_evidence = a.shape == b.shape and np.isfinite(b).all() and b.any()
    return bool(is_evidence and np.allclose(a, b, _TOLERANCE, 1e-12 * abs(b).max()))


def _lined_up(part: Array, whole: Array) -> Array:
    """A part's value at each point, if it is one number there or has the shape of the whole."""
    if part.ndim == 1:
        return part.reshape(-1, *[1] * (whole.ndim - 1))
    return part if part.shape == whole.shape else np.asarray(np.nan)


def _factor(a: Array, b: Array) -> Fraction | None:
    """The simple fraction c for which a is c times b."""
    ratio = np.vdot(a, b) / np.vdot(b, b)
    if not np.isfinite(ratio):
        return None
    factor = Fraction(float(ratio)).limit_denominator(1000)
    return factor if _agree(a, float(factor) * b) else None


def _too(factor: Fraction) -> str:
    size = abs(factor)
    words = (
        f"too large by a factor of {size}" if size > 1 else f"too small by a factor of {1 / size}"
    )
    return words if factor > 0 else f"{words}, and of the wrong sign"


def _text(tree: ast.expr) -> str:
    return ast.unparse(tree).replace(" ** ", "**").replace(" * ", "*").replace(" / ", "/")


def _terms(tree: ast.expr, expand: bool) -> list[ast.expr]:
    """What adds up to the tree, each with its sign."""
    match tree:
        case ast.BinOp(left, ast.Add(), right):
            return [*_terms(left, expand), *_terms(right, expand)]
        case ast.BinOp(left, ast.Sub(), right):
            return [*_terms(left, expand), *map(_negated, _terms(right, expand))]
        case ast.UnaryOp(ast.USub(), operand):
            return list(map(_negated, _terms(operand, expand)))
        case ast.BinOp(left, ast.Div() as op, right) if expand:
            return [ast.BinOp(term, op, right) for term in _terms(left, expand)]
        case ast.BinOp(left, ast.Mult() | ast.MatMult() as op, right) if expand:
            pairs = list(islice(product(_terms(left, True), _terms(right, True)), _MOST_TERMS + 1))
            if len(pairs) <= _MOST_TERMS:
                return [_product(a, op, b) for a, b in pairs]
    return [tree]


def _negated(tree: ast.expr) -> ast.expr:
    match tree:
        case ast.UnaryOp(ast.USub(), operand):
            return operand
        case ast.BinOp(left, ast.Mult() | ast.MatMult() | ast.Div() as op, right):
            return ast.BinOp(_negated(left), op, right)
    return ast.UnaryOp(ast.USub(), tree)


def _product(left: ast.expr, op: ast.operator, right: ast.expr) -> ast.expr:
    match left, right:
        case _, ast.UnaryOp(ast.USub(), operand):
            return _negated(_product(left, op, operand))
        case (ast.Constant(1), other) | (other, ast.Constant(1)):
            return other
    return ast.BinOp(left, op, right)


def _parts(tree: ast.expr, parts_of: Callable[[ast.AST], list[ast.expr]]) -> Iterator[ast.expr]:
    return islice(chain.from_iterable(map(parts_of, ast.walk(tree))), _MOST_PARTS)


def _arguments(tree: ast.AST) -> list[ast.expr]:
    """The inner functions that stand directly in a tree."""
    match tree:
        case ast.Call(args=[argument]):
            return [argument]
        case ast.BinOp(base, ast.Pow(), exponent):
            return [base, exponent]
    return _divisors(tree)


def _factors(tree: ast.AST) -> list[ast.expr]:
    match tree:
        case ast.BinOp(left, ast.Mult(), right):
            return [left, right]
        case ast.BinOp(left, ast.Div()):
            return [left]
    return []


def _divisors(tree: ast.AST) -> list[ast.expr]:
    return [tree.right] if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Div) else []
