"""Sums, products and powers of terms, in a normal form in which like terms meet."""

import math
from fractions import Fraction

from gradcli.transform.forms.terms import (
    MINUS_ONE,
    ONE,
    ZERO,
    Form,
    common_sizes,
    number,
    ones,
    scaled,
)
from gradcli.transform.forms.text import text

_MOST_BITS = 64  # of a power of numbers that is worked out


def _degree(term: Form) -> Fraction:
    if term.head == "**":
        return _degree(term.parts[0]) * (term.parts[1].value or 2)
    if term.head == "mean":  # x - mean(x)
        return Fraction(1, 2)
    if term.head == "+":
        return max(map(_degree, term.parts))
    inner = sum(map(_degree, term.parts), Fraction(0))
    return inner if term.head in ("*", "@", "T") else inner + 1


def _place_in_sum(term: Form) -> tuple[Fraction, bool, str]:
    written = text(scaled(Fraction(1), term.split("*")))
    return -_degree(term), written not in ("x", "X"), written  # x - mu


def _place_in_product(factor: Form) -> tuple[bool, int, str]:
    base, exponent = factor.as_power
    kinds = {"*": 0, "symbol": 0, "name": 1, "+": 3, "exp": 4}
    kind = kinds.get(base.head, 2) if exponent.value is not None else 2
    return bool(factor.rank), kind, text(base)


def _without_ones(term: Form) -> tuple[Form, ...]:
    return tuple(factor for factor in term.split("*") if factor.head != "ones")


def thin(term: Form) -> Form:
    """What gives the term when it is broadcast."""
    return scaled(term.coefficient, _without_ones(term))


def add(*terms: Form) -> Form:
    counts: dict[tuple[Form, ...], Fraction] = {}
    pending = [(Fraction(1), term) for term in terms]
    while pending:
        times, term = pending.pop()
        times, factors = times * term.coefficient, _without_ones(term)
        if len(factors) == 1 and factors[0].head == "+":
            pending += [(times, part) for part in factors[0].parts]
        else:
            counts[factors] = counts.get(factors, 0) + times
    parts = sorted((scaled(n, factors) for factors, n in counts.items() if n), key=_place_in_sum)
    if len(parts) < 2:
        return multiply(*parts or [ZERO], ones(common_sizes(terms)))
    total, sizes = Form("+", tuple(parts), common_sizes(parts)), common_sizes(terms)
    return total if total.sizes == sizes else multiply(total, ones(sizes))


def _is_squashed(term: Form) -> bool:
    return all(factor.as_power[0].head in ("sigmoid", "tanh") for factor in term.split("*"))


def content(term: Form) -> tuple[Fraction, Form]:
    """A number and a sum whose product is this sum. A sum and its negative give the same."""
    if term.head != "+":
        return Fraction(1), term
    sizes = {abs(part.coefficient) for part in term.parts}
    if len(sizes) == 1:
        common = sizes.pop()
    else:
        are_whole = all(size.denominator == 1 for size in sizes)
        common = Fraction(math.gcd(*map(int, sizes)) if are_whole else 1)
    first, *rest = term.parts
    is_complement = len(rest) == 1 and rest[0].value and _is_squashed(first)  # 1 - sigmoid(x)
    if (rest[0] if is_complement else first).coefficient < 0:
        common = -common
    parts = (scaled(part.coefficient / common, part.split("*")) for part in term.parts)
    return common, term._replace(parts=tuple(parts))


def _is_whole(exponent: Form) -> bool:
    return exponent.value is not None and exponent.value.denominator == 1


def _is_small(base: Fraction, exponent: Form) -> bool:
    """Whether a power of a number can be worked out."""
    bits = max(abs(base.numerator), base.denominator).bit_length() - 1
    is_cheap = abs(exponent.coefficient) == 1 or bits * abs(exponent.coefficient) <= _MOST_BITS
    return _is_whole(exponent) and is_cheap and (base != 0 or exponent.coefficient > 0)


def _product(powers: list[tuple[Form, Form]]) -> Form:
    sizes = common_sizes(part for pair in powers for part in pair)
    coefficient, exponents = Fraction(1), dict[Form, Form]()
    while powers:
        base, exponent = powers.pop()
        if base.head == "ones" or base == ONE or exponent == ZERO:
            continue
        if base.head == "*" and _is_small(base.coefficient, exponent):
            coefficient *= base.coefficient ** int(exponent.coefficient)
            powers += [(factor, exponent) for factor in base.parts]
        elif base.head == "**" and _is_whole(exponent):
            inner = base.parts[1]
            powers.append((base.parts[0], inner if exponent == ONE else multiply(inner, exponent)))
        elif _is_whole(exponent) and (pair := content(base))[0] != 1:
            powers += [(number(pair[0]), exponent), (pair[1], exponent)]
        elif base in exponents:
            powers.append((base, add(exponents.pop(base), exponent)))
        else:
            exponents[base] = exponent
    factors = [
        base if exponent == ONE else Form("**", (base, exponent), common_sizes([base, exponent]))
        for base, exponent in exponents.items()
        if coefficient
    ]
    factors.sort(key=_place_in_product)
    if common_sizes(factors) != sizes:
        factors.append(ones(sizes))
    return scaled(coefficient, tuple(factors))


def multiply(*factors: Form) -> Form:
    return _product([(factor, ONE) for factor in factors])


def power(base: Form, exponent: Form) -> Form:
    return _product([(base, exponent)])


def negative(term: Form) -> Form:
    return multiply(MINUS_ONE, term)


def subtract(left: Form, right: Form) -> Form:
    return add(left, negative(right))


def divide(top: Form, bottom: Form) -> Form:
    return _product([(top, ONE), (bottom, MINUS_ONE)])


def call(function: str, *operands: Form) -> Form:
    """A function that goes entry by entry."""
    first = operands[0]
    if function == "log" and (first.head == "exp" or (first.head, first.data) == ("symbol", "e")):
        return first.parts[0] if first.parts else ONE
    if function == "exp" and first.head == "log_softmax":
        return first._replace(head="softmax")
    return Form(function, operands, common_sizes(operands))
