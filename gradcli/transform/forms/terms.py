"""The trees that closed forms are made of."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple


class NoFormError(Exception):
    """The formula is too long, or the language cannot say it."""


class Form(NamedTuple):
    """`head` is a function of the language, or one of these:

    - "name" and "symbol": an input, and pi or e. `data` is its name.
    - "+": `parts` are added.
    - "*": the number `data` times `parts`, entry by entry. With no parts, it is that number.
    - "**": a base and an exponent.
    - "@": a chain of matrices, with perhaps a vector at either end.
    - "T", "size" (along the axis `data`) and "index" (by the text `data`).

    A function's `data` is the text of its options.
    """

    head: str
    parts: tuple["Form", ...] = ()
    sizes: tuple["Form", ...] = ()  # of its axes
    data: Any = ""

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def value(self) -> Fraction | None:
        """The number that it is, if any."""
        return self.data if self.head == "*" and not self.parts else None

    @property
    def coefficient(self) -> Fraction:
        return self.data if self.head == "*" else Fraction(1)

    @property
    def as_power(self) -> tuple["Form", "Form"]:
        return (self.parts[0], self.parts[1]) if self.head == "**" else (self, ONE)

    def split(self, head: str) -> tuple["Form", ...]:
        """Its terms, factors or links."""
        return self.parts if self.head == head else (self,)


def number(value: int | Fraction) -> Form:
    return Form("*", data=Fraction(value))


ZERO, ONE, MINUS_ONE, HALF = number(0), number(1), number(-1), number(Fraction(1, 2))


def scaled(coefficient: Fraction, factors: tuple[Form, ...]) -> Form:
    """A product of factors that are already in order."""
    if coefficient == 1 and len(factors) == 1:
        return factors[0]
    return Form("*", factors, common_sizes(factors), coefficient)


def ones(sizes: tuple[Form, ...]) -> Form:
    return Form("ones", (), sizes) if sizes else ONE


def _extent(size: Form) -> int:
    """0 for an axis that is always 1, 1 for one that is 1 in the inputs at hand, and else 2."""
    if size.head == "size" and size.data is not None:
        return 1 if size.parts[0].sizes[size.data] == ONE else 2
    return 0 if size == ONE else 2


def common_sizes(terms: Iterable[Form]) -> tuple[Form, ...]:
    """The sizes that the terms broadcast to."""
    found: list[Form] = []
    for term in terms:
        for axis, size in enumerate(reversed(term.sizes)):
            if axis == len(found):
                found.append(size)
            elif _extent(size) > _extent(found[axis]):
                found[axis] = size
    return tuple(reversed(found))
