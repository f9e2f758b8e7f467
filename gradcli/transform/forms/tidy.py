"""Shortens a formula by multiplying out and by taking out common factors."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product

from gradcli.transform.forms.algebra import add, call, divide, multiply, power
from gradcli.transform.forms.branches import by_cases
from gradcli.transform.forms.matrices import (
    apart,
    marked_transposed,
    matmul,
    outer,
    rebuilt,
    transposed,
)
from gradcli.transform.forms.terms import ONE, ZERO, Form, number
from gradcli.transform.forms.text import length

_MOST_TERMS = 10  # of a sum that is worth rearranging
_LEAST_GAIN = 2  # characters; for less, a formula stays as the chain rule gave it


@lru_cache(maxsize=1024)
def tidy(term: Form) -> Form:
    term = rebuilt(term, [tidy(part) for part in term.parts])
    if term.head not in ("+", "*") or len(term.parts) > _MOST_TERMS:
        return term
    others = *by_cases(term), *_without_signs(term), *_without_inner_fractions(term)
    kept = min([_factored(term), *others], key=length)
    opened = _factored(_expanded(term))
    return opened if length(opened) + _LEAST_GAIN < length(kept) else kept


def turned_if_shorter(term: Form) -> Form:
    """(A @ B @ C).T for C.T @ B.T @ A.T. It leaves the normal form, so it comes last."""
    if term.rank != 2:
        return term
    scalar, array = apart(term)
    return min(term, multiply(scalar, marked_transposed(tidy(transposed(array)))), key=length)


def _without_signs(term: Form) -> Iterator[Form]:
    """x*sign(x) is abs(x), abs(x)*sign(x) is x, and sign(x)/abs(x) is 1/x."""
    exponents = _exponents(term)
    for sign in (factor for factor in term.split("*") if factor.head == "sign"):
        [inner] = sign.parts
        size = call("abs", inner)
        of_size, of_inner = (exponents.get(each, ZERO).coefficient for each in (size, inner))
        if of_size >= 1:
            yield divide(multiply(term, inner), multiply(size, sign))
        elif of_size < 0 or of_inner >= 1:
            yield divide(multiply(term, size), multiply(inner, sign))


def _without_inner_fractions(term: Form) -> Iterator[Form]:
    """1/(x*(1 + y/x)) is 1/(x + y)."""
    for base, exponent in _exponents(term).items():
        if base.head == "+" and exponent.value is not None and exponent.value.denominator == 1:
            for factor in (factor for part in base.parts for factor in part.split("*")):
                if (factor.as_power[1].value or 0) < 0:
                    cleared = multiply(add(*(divide(part, factor) for part in base.parts)), factor)
                    yield multiply(divide(term, power(base, exponent)), power(cleared, exponent))


def _expanded(term: Form) -> Form:
    if term.head == "+":
        return add(*map(_expanded, term.parts))
    choices = [factor.split("+") for factor in term.split("*")]
    if not 1 < math.prod(map(len, choices)) <= _MOST_TERMS:
        return term
    return add(*(multiply(number(term.coefficient), *chosen) for chosen in product(*choices)))


@lru_cache(maxsize=1024)
def _factored(term: Form) -> Form:
    if term.head != "+" or len(term.parts) > _MOST_TERMS:
        return term
    shorter = (
        each for each in _by_entries(term.parts) if length(each) + _LEAST_GAIN < length(term)
    )
    best = min([*_by_links(term.parts), term, *shorter], key=length)
    if best is term:
        return term
    return _factored(rebuilt(best, [_factored(part) for part in best.parts]))


def _exponents(term: Form) -> dict[Form, Form]:
    powers = (factor.as_power for factor in term.split("*"))
    return {base: exponent for base, exponent in powers if base.head != "ones"}


def _by_entries(terms: tuple[Form, ...]) -> Iterator[Form]:
    """The sum with a factor taken out of the terms that have it, or over one denominator."""
    bases = dict.fromkeys(base for term in terms for base in _exponents(term))
    groups = [tuple(term for term in terms if base in _exponents(term)) for base in bases]
    for group in dict.fromkeys([terms, *groups]):
        if len(group) < 2:
            continue
        held, shared, denominators = [_exponents(term) for term in group], [], []
        for base in bases:
            exponents = [each.get(base, ZERO) for each in held]
            if len(set(exponents)) > 1 and any(each.value is None for each in exponents):
                continue
            lowest = power(base, min(exponents, key=lambda each: each.coefficient))
            if all(base in each for each in held):
                shared.append(lowest)
            elif any(each.coefficient < 0 for each in exponents):
                denominators.append(lowest)
        rest = [term for term in terms if term not in group]
        for common in dict.fromkeys([multiply(*shared), multiply(*shared, *denominators)]):
            is_horner = rest and common.as_power[0].head == "name"  # a polynomial stays open
            if common != ONE and not is_horner:
                inner = add(*(divide(term, common) for term in group))
                yield add(multiply(common, min(inner, _expanded(inner), key=length)), *rest)


def _by_links(terms: tuple[Form, ...]) -> Iterator[Form]:
    """The sum with the first or last link taken out of the matrix products that share it."""
    groups: dict[tuple[str, int, Form], dict[Form, Form]] = {}
    for term in terms:
        scalar, array = apart(term)
        if array.head in ("@", "outer"):
            for end, others in ((0, array.parts[1:]), (-1, array.parts[:-1])):
                group = groups.setdefault((array.head, end, array.parts[end]), {})
                group[term] = multiply(scalar, matmul(*others))
    for (head, end, link), group in groups.items():
        if len(group) > 1 and len({other.sizes for other in group.values()}) == 1:
            inner, join = _factored(add(*group.values())), matmul if head == "@" else outer
            rest = (term for term in terms if term not in group)
            yield add(join(inner, link) if end else join(link, inner), *rest)
