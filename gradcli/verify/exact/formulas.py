"""The smooth gates' SymPy definitions and SymPy's derivatives of them, made callable."""

import operator
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np
import sympy
from sympy.parsing.sympy_parser import parse_expr
from sympy.utilities.lambdify import MPMATH_TRANSLATIONS

from gradcli.gates.definitions import Smooth
from gradcli.gates.templates import numpy_name
from gradcli.verify.exact import precise
from gradcli.verify.exact.precise import mp

SYMBOLS = sympy.symbols("a b")
Function = Callable[..., Any]


@cache
def _function(name: str, count: int, is_precise: bool) -> Function:
    """What SymPy calls `name`, of `count` arguments."""
    if is_precise:
        known = precise.FUNCTIONS.get(name)
        return known or precise.special(getattr(mp, MPMATH_TRANSLATIONS.get(name, name)))
    if name in precise.FUNCTIONS and hasattr(np, numpy_name(name)):
        function: Function = getattr(np, numpy_name(name))
        return function
    arguments = sympy.symbols(f"x:{count}")
    # This prints loggamma as gammaln, the logarithm of the absolute value.
    in_scipy = sympy.lambdify(arguments, getattr(sympy, name)(*arguments), "scipy")

    def real(*operands: Any) -> Any:
        result = in_scipy(*operands)
        return np.where(np.imag(result) == 0, np.real(result), np.nan)[()]

    return real


@cache
def formula(definition: Smooth, position: int | None = None) -> Any:
    """The definition as a SymPy expression, or its derivative by one operand."""
    if position is None:
        return parse_expr(
            definition.text, dict(zip("ab", SYMBOLS, strict=True)), global_dict=vars(sympy).copy()
        )
    derivative = formula(definition).diff(SYMBOLS[position])
    # SymPy writes b*a**b/a for the slope of a power, which has no value at a = 0.
    return sympy.powsimp(derivative) if formula(definition).is_Pow else derivative


@cache
def compiled(definition: Smooth, position: int | None, is_precise: bool) -> Function:
    """A function of the operands: mpmath numbers, or float64 arrays."""
    function = _Compiler(is_precise, position is not None).compile(formula(definition, position))
    return lambda *operands: function(operands)


def _zero_wins(a: Any, b: Any) -> Any:
    # In a slope, 0 * inf only arises as 0**b * log(0) or 0 * 0**-1, and both tend to 0.
    return a * b if a and b else precise.ZERO


class _Compiler:
    """Builds closures. Unlike `lambdify`, it keeps real arithmetic real and costs no start-up."""

    def __init__(self, is_precise: bool, is_slope: bool) -> None:
        self.is_precise = is_precise
        self.power = precise.power if is_precise else np.power
        self.divide = precise.divide if is_precise else np.divide
        self.multiply = _zero_wins if is_precise and is_slope else operator.mul

    def compile(self, expr: Any) -> Function:
        if expr.is_Symbol:
            return operator.itemgetter(SYMBOLS.index(expr))
        if expr.is_Integer or expr is sympy.pi:
            number = (
                (mp.pi if expr is sympy.pi else mp.mpf(int(expr)))
                if self.is_precise
                else float(expr)
            )
            return lambda _: +number
        if expr.could_extract_minus_sign() and not expr.is_Add:
            return self._apply(operator.neg, -expr)
        top, bottom = _fraction(expr)
        if bottom != 1:
            return self._apply(self.divide, top, bottom)
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Mul:
            return reduce(
                lambda f, g: self._join(self.multiply, f, g), map(self.compile, expr.args)
            )
        if expr.is_Pow:
            if expr.exp == sympy.S.Half:
                return self._call("sqrt", expr.base)
            return self._apply(self.power, *expr.args)
        if expr.func is sympy.log and sympy.S.One in sympy.Add.make_args(expr.args[0]):
            return self._call("log1p", expr.args[0] - 1)
        if expr.func is sympy.log and expr.args[0] == sum(map(sympy.exp, SYMBOLS)):
            return self._call("logaddexp", *SYMBOLS)
        return self._call(expr.func.__name__, *expr.args)

    def _sum(self, expr: Any) -> Function:
        first, rest = expr.as_two_terms()
        if first == -1 and rest.func is sympy.exp:
            return self._call("expm1", *rest.args)
        if rest.could_extract_minus_sign() and not rest.is_Add:
            return self._apply(operator.sub, first, -rest)
        return self._apply(operator.add, first, rest)

    def _call(self, name: str, *parts: Any) -> Function:
        return self._apply(_function(name, len(parts), self.is_precise), *parts)

    def _apply(self, function: Function, *parts: Any) -> Function:
        if len(parts) == 2:
            return self._join(function, *map(self.compile, parts))
        if len(parts) > 2:
            inners = list(map(self.compile, parts))
            return lambda operands: function(*[inner(operands) for inner in inners])
        inner = self.compile(parts[0])
        return lambda operands: function(inner(operands))

    @staticmethod
    def _join(function: Function, left: Function, right: Function) -> Function:
        return lambda operands: function(left(operands), right(operands))


def _fraction(expr: Any) -> tuple[Any, Any]:
    """Numerator and denominator, leaving exp(-a) where it stands."""
    top, bottom = [], []
    for factor in sympy.Mul.make_args(expr):
        if factor.is_Rational:
            top.append(sympy.Integer(factor.p))
            bottom.append(sympy.Integer(factor.q))
        elif factor.is_Pow and factor.exp.is_negative:
            bottom.append(factor.base**-factor.exp)
        else:
            top.append(factor)
    return _product(top), _product(bottom)


def _product(factors: list[Any]) -> Any:
    return sympy.Mul(*(factor for factor in factors if factor != 1), evaluate=False)
