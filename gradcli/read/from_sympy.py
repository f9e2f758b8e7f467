"""SymPy expressions as text in the language. A class that is not listed here is refused."""

from functools import reduce
from typing import Any

import numpy as np
import sympy
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import BooleanAtom
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.printing.str import StrPrinter

from gradcli.core.errors import GradError
from gradcli.core.point import Point
from gradcli.read.formulas.run_together import separate
from gradcli.read.formulas.tokens import split_statements
from gradcli.read.inputs import constant_value
from gradcli.read.python.namespace import CONSTANTS

# Classes that SourcePrinter spells as the language does.
_SAME = (
    *(sympy.Symbol, sympy.Rational, sympy.Float, sympy.Add, sympy.Mul, sympy.Pow),
    *(sympy.exp, sympy.log, sympy.erf, sympy.Abs, sympy.sign, sympy.Max, sympy.Min),
    *(sympy.sin, sympy.cos, sympy.tan, sympy.sec, sympy.csc, sympy.cot),
    *(sympy.sinh, sympy.cosh, sympy.tanh, sympy.sech, sympy.csch, sympy.coth),
    *(sympy.asin, sympy.acos, sympy.atan, sympy.atan2, sympy.asinh, sympy.acosh, sympy.atanh),
    *(sympy.Piecewise, ExprCondPair, BooleanAtom, sympy.And, sympy.Or, sympy.Not),
)
_NUMBERS = (sympy.pi, sympy.E, sympy.oo, -sympy.oo)

# Classes as formulas of their arguments.
_OF_SCALARS = {
    sympy.acot: "atan(1/({0}))",
    sympy.asec: "acos(1/({0}))",
    sympy.acsc: "asin(1/({0}))",
    sympy.acoth: "atanh(1/({0}))",
    sympy.asech: "acosh(1/({0}))",
    sympy.acsch: "asinh(1/({0}))",
    sympy.Heaviside: "where(({0}) == 0, {1}, ({0}) > 0)",
    sympy.Eq: "(({0}) == ({1}))",
    sympy.Ne: "(({0}) != ({1}))",
    sympy.Lt: "({0} < {1})",
    sympy.Le: "({0} <= {1})",
    sympy.Gt: "({0} > {1})",
    sympy.Ge: "({0} >= {1})",
    sympy.Implies: "((not {0}) or {1})",
    sympy.ITE: "({1} if {0} else {2})",
    sympy.Identity: "eye({0})",
    sympy.ZeroMatrix: "zeros(({0}, {1}))",
    sympy.OneMatrix: "ones(({0}, {1}))",
}
_OF_MATRICES = {
    sympy.Trace: "trace({0})",
    sympy.Determinant: "det({0})",
    sympy.Inverse: "inv({0})",
    sympy.Transpose: "{0}.T",
    sympy.Adjoint: "{0}.T",
    sympy.HadamardPower: "(({0})**({1}))",
    MatrixElement: "{0}[{1}, {2}]",
}
_JOINED = {sympy.MatAdd: " + ", sympy.HadamardProduct: " * "}
_HIGHEST_MATRIX_POWER = 100


class SourcePrinter(StrPrinter):  # type: ignore[misc]
    """SymPy's own spelling, but for the few things that the language spells otherwise."""

    def _print_Exp1(self, _: Any) -> str:
        return "math.e"

    def _print_Pi(self, _: Any) -> str:
        return "math.pi"

    def _print_Infinity(self, _: Any) -> str:
        return "math.inf"

    def _print_NegativeInfinity(self, _: Any) -> str:
        return "-math.inf"

    def _print_Float(self, number: Any) -> str:
        return repr(float(number))

    def _print_Relational(self, test: Any) -> str:
        return f"{self._print(test.lhs)} {test.rel_op} {self._print(test.rhs)}"

    def _print_And(self, tests: Any) -> str:
        return f"({' and '.join(map(self._print, tests.args))})"

    def _print_Or(self, tests: Any) -> str:
        return f"({' or '.join(map(self._print, tests.args))})"

    def _print_Not(self, test: Any) -> str:
        return f"(not {self._print(test.args[0])})"

    def _print_Piecewise(self, choice: Any) -> str:
        cases = [
            self._print(value) + ("" if test == sympy.true else f" if {self._print(test)} else ")
            for value, test in choice.args
        ]
        return f"({''.join(cases)}{'' if choice.args[-1][1] == sympy.true else '0/0'})"


class _Translator(SourcePrinter):
    """Prints only what is known to keep its meaning. A matrix's text needs no further brackets."""

    def _print(self, part: Any, **settings: Any) -> str:
        kind = type(part)
        if not isinstance(part, sympy.Basic):
            return str(super()._print(part, **settings))
        if kind in _OF_MATRICES:
            return _OF_MATRICES[kind].format(*map(self._print, part.args))
        if kind in _JOINED:
            return f"({_JOINED[kind].join(map(self._print, part.args))})"
        if kind is sympy.MatMul:
            return self._matrix_product(part)
        if kind is sympy.MatPow:
            return self._matrix_power(*part.args)
        if kind is sympy.MatrixSymbol:
            return str(part.name)
        if kind is sympy.ImmutableDenseMatrix:
            rows = (f"[{', '.join(map(self._print, row))}]" for row in part.tolist())
            return f"array([{', '.join(rows)}])"
        return self._of_scalars(part)

    def _of_scalars(self, part: Any) -> str:
        kind = type(part)
        if part in _NUMBERS:
            return str(super()._print(part))
        if part.is_Atom and part.is_number and not isinstance(part, _SAME):
            raise GradError(f"{part} is not a real number of the language")
        if any(getattr(argument, "is_Matrix", False) for argument in part.args):
            raise GradError(f"SymPy's {kind.__name__} of a matrix is not part of the language")
        if kind in _OF_SCALARS:
            return _OF_SCALARS[kind].format(*map(self._print, part.args))
        if kind is sympy.Xor:
            tests = [f"(not {self._print(test)})" for test in part.args]
            parity = reduce(lambda a, b: f"({a} != {b})", tests)
            return f"(not {parity})" if len(tests) % 2 else parity
        # A user's subclass of one of these may mean anything.
        if isinstance(part, _SAME) and kind.__module__.startswith("sympy."):
            return str(super()._print(part))
        unevaluated = sympy.Derivative | sympy.Integral | sympy.Sum | sympy.Product | sympy.Subs
        advice = "; work it out first with .doit()" if isinstance(part, unevaluated) else ""
        raise GradError(f"SymPy's {kind.__name__} is not part of the language{advice}")

    def _matrix_product(self, product: Any) -> str:
        scalars = [f"({self._print(part)})" for part in product.args if not part.is_Matrix]
        matrices = " @ ".join(self._print(part) for part in product.args if part.is_Matrix)
        return f"({' * '.join([*scalars, matrices])})"

    def _matrix_power(self, base: Any, exponent: Any) -> str:
        if not exponent.is_Integer or abs(exponent) > _HIGHEST_MATRIX_POWER:
            raise GradError(
                f"the power of a matrix must be a whole number up to {_HIGHEST_MATRIX_POWER}, "
                f"not {exponent}"
            )
        matrix = self._print(base)
        if exponent == 0:
            return f"eye(len({matrix}))"
        factor = matrix if exponent > 0 else f"inv({matrix})"
        return f"({' @ '.join([factor] * abs(int(exponent)))})"


def as_source(expression: Any, point: Point) -> str:
    if isinstance(expression, sympy.MatrixBase):
        expression = sympy.ImmutableDenseMatrix(expression)
    if not isinstance(expression, sympy.Expr):
        raise GradError(
            f"the source must be text or a SymPy expression, not {type(expression).__name__}"
        )
    formula = str(_Translator().doprint(expression))
    symbols = sorted(expression.free_symbols, key=str)
    _check_symbols(symbols, point)
    draws = [_draw(symbol, point) for symbol in symbols if symbol.is_Matrix]
    text = "\n".join([*filter(None, draws), formula])
    lines = split_statements(text)
    if separate(lines, {*point.values, *point.shapes, *(point.wrt or ())}) != lines:
        raise GradError("a symbol whose name spells out other symbols, as xy does, needs a value")
    return text


def _check_symbols(symbols: list[Any], point: Point) -> None:
    names = list(map(str, symbols))
    for symbol, name in zip(symbols, names, strict=True):
        if not name.isidentifier() or name in ("True", "False", "None"):
            raise GradError(f"the symbol {name} needs a plain name")
        if names.count(name) > 1:
            raise GradError(f"two different symbols are both called {name}")
        if name in CONSTANTS and name not in point.values:
            raise GradError(f"the symbol {name} needs a value, or it would be read as the constant")
        if not symbol.is_Matrix and not symbol.is_commutative:
            raise GradError(f"the symbol {name} does not commute; for a matrix, use MatrixSymbol")


def _draw(matrix: Any, point: Point) -> str:
    """The line that draws a matrix in its shape, or nothing if the point gives it."""
    name, value = matrix.name, point.values.get(matrix.name)
    if value is None and name not in point.shapes:
        if not all(size.is_Integer for size in matrix.shape):
            raise GradError(f"the matrix {name} of shape {matrix.shape} needs a value or a shape")
        return f"{name} = randn{matrix.shape}"
    if isinstance(value, str):
        value = constant_value(name, value, point.seed)
    given = point.shapes[name] if value is None else np.asarray(value, object).shape
    sizes = zip(matrix.shape, given, strict=False)
    if len(given) != 2 or any(size.is_Integer and size != length for size, length in sizes):
        raise GradError(f"the matrix {name} has shape {matrix.shape}, but is given {given}")
    return ""
