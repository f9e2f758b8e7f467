"""Real arithmetic in mpmath, on numbers and on NumPy object arrays of them.

Anything that has no real value is NaN, as in float64, so that a branch can discard it.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from random import Random
from typing import Any

import mpmath
import numpy as np

from gradcli.core.report import Array

mp = mpmath.MPContext()  # our own, so that a caller's precision is left alone
NAN, INF, ZERO, ONE = mp.nan, mp.inf, mp.zero, mp.one

# Past these binary magnitudes mpmath would work for ever, on a result that no float can hold.
_HUGE = 1100
_NOISY_BITS = 24
# A second run, with fewer bits and its constants moved, shows how far the first can be trusted.
BLURRED_BITS, _BLUR = 32, 1e-12
_WIDEST_FIXED_POINT = 40_000


def each(function: Callable[..., Any], *arguments: Any) -> Any:
    """Apply a function of numbers entry by entry, with broadcasting."""
    for argument in arguments:
        if type(argument) is np.ndarray:
            return np.frompyfunc(function, len(arguments), 1)(*arguments)
    return function(*arguments)


def lift(value: Any) -> Any:
    array = np.asarray(value)
    return each(mp.mpf, array.astype(object) if array.ndim else array.item())


def blurred(literal: Any) -> Any:
    """Lifted, and moved a little if float64 has had to round it, as it does 0.1."""

    def blur(number: float) -> Any:
        is_rounded = math.isfinite(number) and number % 2**-10
        return mp.mpf(number) * (1 + _BLUR * Random(number).uniform(1, 9) if is_rounded else 1)

    return each(blur, np.asarray(literal, float)[()])


def spread(exact: Any, blurred: Any) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(np.asarray(2 * abs(blurred - exact), float), posinf=0))


def is_nan(value: Any) -> bool:
    return bool(value._mpf_ == NAN._mpf_)


def is_finite(value: Any) -> Array:
    return np.asarray(each(mp.isfinite, value), bool)


def snapped(result: Any, beside: Any) -> Any:
    """Zero for a result that is only the rounding of `beside`, so that true ties stay ties."""
    _, mantissa, exponent, bits = result._mpf_
    is_noise = mantissa and exponent + bits < sum(beside._mpf_[2:]) + _NOISY_BITS - mp.prec
    return ZERO if is_noise else result


def real_or_nan(result: Any) -> Any:
    return NAN if isinstance(result, mp.mpc) else mp.convert(result)


def _real(function: Callable[..., Any]) -> Callable[..., Any]:
    def real(*arguments: Any) -> Any:
        result = function(*arguments)
        return result if type(result) is mp.mpf else NAN

    return real


def special(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of mpmath's, with NaN at its poles and for what no float can hold."""

    def guarded(*arguments: Any) -> Any:
        if all(mp.isfinite(a) and mp.mag(a) <= _HUGE for a in arguments):
            with suppress(ValueError, ArithmeticError):
                return real_or_nan(function(*arguments))
        return NAN

    return guarded


def _bounded(function: Callable[[Any], Any], low: Any, high: Any) -> Callable[[Any], Any]:
    def bounded(a: Any) -> Any:
        _, mantissa, exponent, bits = a._mpf_
        if exponent + bits > _HUGE or (not mantissa and exponent):  # huge, infinite or NaN
            return low if a < 0 else high if a > 0 else NAN
        return function(a)

    return bounded


def divide(a: Any, b: Any) -> Any:
    return a / b if b else a * INF


def power(a: Any, b: Any) -> Any:
    if is_nan(a) or is_nan(b):
        return NAN
    if not a and b < 0:
        return INF
    if a and mp.isfinite(a) and mp.mag(b) + abs(mp.mag(a)).bit_length() > 64:
        sign = 1 if a > 0 or mp.isint(b / 2) else -1 if mp.isint(b) else NAN
        return sign * FUNCTIONS["exp"](b * mp.log(abs(a)))
    result = a**b
    return result if type(result) is mp.mpf else NAN


def _logaddexp(a: Any, b: Any) -> Any:
    high, low = (a, b) if a > b else (b, a)
    return high + mp.log1p(FUNCTIONS["exp"](low - high))


def _erfc(a: Any) -> Any:
    far = a > 2**64  # where the first term of the expansion is all there is to see
    return FUNCTIONS["exp"](-a * a) / (a * mp.sqrt(mp.pi)) if far else mp.erfc(a)


def _polygamma(order: Any, a: Any) -> Any:
    if a >= 0 or not order:
        return mp.psi(int(order), a)
    # mpmath would count up from `a` in ones. This combination of two values has period 1.
    part, sign = a % 1, (-1) ** int(order)
    return _polygamma(order, part) + sign * (_polygamma(order, 1 - a) - _polygamma(order, 1 - part))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _real(getattr(mp, name)) for name in ("log", "log1p", "sqrt", "atan", "atan2")},
    **{name: _real(_bounded(getattr(mp, name), NAN, NAN)) for name in ("asin", "acos", "atanh")},
    **{name: _bounded(getattr(mp, name), NAN, NAN) for name in ("sin", "cos", "tan")},
    "logaddexp": _logaddexp,
    "asinh": _real(mp.asinh),
    "acosh": _real(mp.acosh),
    "exp": _bounded(mp.exp, ZERO, INF),
    "expm1": _bounded(mp.expm1, -ONE, INF),
    "sinh": _bounded(mp.sinh, -INF, INF),
    "cosh": _bounded(mp.cosh, INF, INF),
    "tanh": _bounded(mp.tanh, -ONE, ONE),
    "erf": _bounded(mp.erf, -ONE, ONE),
    "erfc": _bounded(_erfc, 2 * ONE, ZERO),
    "loggamma": special(lambda a: mp.re(mp.loggamma(a))),  # of the absolute value, as in C
    "polygamma": special(_polygamma),
}


def product(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """A multilinear function, worked out exactly in whole numbers: many times faster."""
    scaled, shift = [], 0
    for operand in operands:
        parts = [entry._mpf_ for entry in np.ravel(operand)]
        exponents = [exponent for _, mantissa, exponent, _ in parts if mantissa] or [0]
        least = min(exponents)
        special = any(exponent and not mantissa for _, mantissa, exponent, _ in parts)
        if special or max(exponents) - least > _WIDEST_FIXED_POINT:
            return function(*operands)
        whole = [(-m if sign else m) << (e - least) if m else 0 for sign, m, e, _ in parts]
        scaled.append(np.array(whole, dtype=object).reshape(np.shape(operand)))
        shift += least
    return each(lambda whole: mp.mpf((int(whole), shift)), function(*scaled))


def invert(matrices: Array) -> tuple[Any, Array]:
    """Determinants and inverses, by elimination. The inverse of a singular matrix is NaN."""
    size = matrices.shape[-1]
    determinants = np.empty(matrices.shape[:-2], dtype=object)
    inverses = np.full(matrices.shape, NAN, dtype=object)
    for index in np.ndindex(*matrices.shape[:-2]):
        rows, determinant = np.hstack([lift(matrices[index]), lift(np.eye(size))]), ONE
        sizes = abs(rows[:, :size])
        for column in range(size):
            best = column + int(np.argmax(abs(rows[column:, column])))
            if best != column:
                rows[[column, best]], sizes[[column, best]] = (
                    rows[[best, column]],
                    sizes[[best, column]],
                )
                determinant = -determinant
            pivot = rows[column, column]
            if abs(pivot) <= mp.ldexp(
                sizes[column, column], _NOISY_BITS - mp.prec
            ):  # only rounding is left
                determinant = ZERO
                break
            determinant *= pivot
            row = rows[column] / pivot
            taken = np.outer(rows[:, column], row)
            rows, sizes = rows - taken, np.maximum(sizes, abs(taken[:, :size]))
            rows[column] = row
        else:
            inverses[index] = rows[:, size:]
        determinants[index] = determinant
    return determinants[()], inverses
