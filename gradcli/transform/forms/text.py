"""Terms as text in the language."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

from gradcli.transform.forms.terms import HALF, ONE, Form, NoFormError, number, scaled

_CONDITION, _SUM, _PRODUCT, _POWER, _ATOM = range(5)  # how tightly each binds
_LONGEST = 500  # of a formula that tidying might still make short
_LONGEST_FRACTION = 12  # digits
# fmt: off
CONDITIONS = {
    "greater": ">", "greater_equal": ">=", "less": "<", "less_equal": "<=", "equal": "==",
    "not_equal": "!=", "logical_and": "&", "logical_or": "|",
}
# fmt: on
_Piece = tuple[str, int]


def text(term: Form) -> str:
    return _piece(term)[0]


def length(term: Form) -> int:
    return len(text(term).replace(" ", ""))


def _within(piece: _Piece, binding: int) -> str:
    return piece[0] if piece[1] >= binding else f"({piece[0]})"


@lru_cache(maxsize=4096)
def _piece(term: Form) -> _Piece:
    piece = _written(term)
    if len(piece[0]) > _LONGEST:
        raise NoFormError
    return piece


def _written(term: Form) -> _Piece:
    match term.head:
        case "name" | "symbol":
            return term.data, _ATOM
        case "+":
            return _sum(term.parts)
        case "*" | "**":
            return _product(term.coefficient, term.split("*"))
        case "@":
            chain = " @ ".join(_within(_piece(link), _POWER) for link in term.parts)
            return f"1*{chain}" if all(map(_is_mask, term.parts[:2])) else chain, _PRODUCT
        case "ones":
            return _filled("ones", term)
        case "eye":
            return f"eye({', '.join(map(text, dict.fromkeys(term.sizes)))})", _ATOM
        case "size" if term.data == 0:
            return f"len({text(term.parts[0])})", _ATOM
        case "size":
            return _after(term, ".size" if term.data is None else f".shape[{term.data}]")
        case "T":
            return _after(term, ".T")
        case "index":
            return _after(term, f"[{term.data}]")
        case "einsum":
            return f"einsum({term.data}, {', '.join(map(text, term.parts))})", _ATOM
        case "concatenate" | "stack":
            listed = f"[{', '.join(map(text, term.parts))}]"
            return f"{term.head}({', '.join(filter(None, [listed, term.data]))})", _ATOM
        case head if head in CONDITIONS:
            binding = _POWER if head.startswith("logical") else _SUM
            sides = (_within(_piece(side), binding) for side in term.parts)
            return f" {CONDITIONS[head]} ".join(sides), _CONDITION
    arguments = filter(None, [*map(text, term.parts), term.data])
    return f"{term.head}({', '.join(arguments)})", _ATOM


def _after(term: Form, suffix: str) -> _Piece:
    return _within(_piece(term.parts[0]), _ATOM) + suffix, _ATOM


def _filled(function: str, term: Form) -> _Piece:
    owners = term.sizes[0].parts
    axes = tuple(Form("size", owners, (), axis) for axis in range(term.rank))
    if term.rank > 1 and term.sizes == axes and owners[0].rank == term.rank:
        return f"{function}({text(owners[0])}.shape)", _ATOM
    sizes = ", ".join(map(text, term.sizes))
    return f"{function}({sizes})" if term.rank == 1 else f"{function}(({sizes}))", _ATOM


def _negated(term: Form) -> Form:
    return scaled(-term.coefficient, term.split("*"))


def _is_mask(term: Form) -> bool:
    """Whether it is written, but for its sign, as a product of conditions."""
    factors = term.split("*")
    is_bare = bool(factors) and abs(term.coefficient) == 1
    return is_bare and all(factor.head in CONDITIONS for factor in factors)


def _sum(terms: Sequence[Form]) -> _Piece:
    first = next((term for term in terms if term.coefficient > 0), terms[0])
    written = _within(_piece(first), _SUM)
    rest = [term for term in terms if term is not first]
    if _is_mask(first) and _is_mask(rest[0]):
        written = f"1*{written}"  # NumPy adds masks as `or`, and does not subtract them
    for term in rest:
        sign, size = ("-", _negated(term)) if term.coefficient < 0 else ("+", term)
        written += f" {sign} {_within(_piece(size), _PRODUCT)}"
    return written, _SUM


def _turned(factor: Form) -> Form | None:
    """The negative of a factor, where that only turns a difference round."""
    if factor.head == "+" and any(term.coefficient < 0 for term in factor.parts):
        return factor._replace(parts=tuple(map(_negated, factor.parts)))
    is_odd = factor.head == "**" and (factor.parts[1].value or 0) % 2 == 1
    for at, part in enumerate(
        factor.parts if is_odd or factor.head in ("*", "@", "outer", "sum") else ()
    ):
        if turned := _turned(part):
            return factor._replace(parts=(*factor.parts[:at], turned, *factor.parts[at + 1 :]))
    return None


def _product(coefficient: Fraction, factors: Sequence[Form]) -> _Piece:
    if not coefficient and factors:
        return _filled("zeros", factors[0])
    if coefficient < 0:
        for at, factor in enumerate(factors):
            if turned := _turned(factor):
                return _piece(scaled(-coefficient, (*factors[:at], turned, *factors[at + 1 :])))
        if factors and _is_mask(scaled(coefficient, (factors[0],))):
            return f"-1*{_within(_product(-coefficient, factors), _PRODUCT)}", _SUM
        return f"-{_within(_product(-coefficient, factors), _PRODUCT)}", _SUM
    above, below = _digits(coefficient)
    arrays = sum(bool(factor.rank) for factor in factors)
    for factor in factors:
        base, exponent = factor.as_power
        if (exponent.value or 0) < 0:
            below.append(_power(base, number(-exponent.coefficient)))
        elif factor.head == "@" and (arrays == 1 if factor.rank else len(factors) == 1):
            above.append((text(factor), _POWER))  # 2*A @ x needs no brackets
        else:
            above.append(_power(base, exponent))
    top = "*".join(_within(piece, _POWER) for piece in above) or "1"
    bottom = "*".join(_within(piece, _POWER) for piece in below)
    if below:
        return f"{top}/({bottom})" if below[1:] else f"{top}/{bottom}", _PRODUCT
    if len(above) > 1 or any(factor.head == "@" for factor in factors):
        return top, _PRODUCT
    return top, max(above[0][1], _POWER) if above else _ATOM


def _digits(size: Fraction) -> tuple[list[_Piece], list[_Piece]]:
    """What a number puts above the line, and below it: x/2, but 0.3*x."""
    top, bottom = size.as_integer_ratio()
    if not 1e-300 < size < 1e300 and size:
        raise NoFormError
    decimal, digits = repr(float(size)), len(f"{top}{bottom}")
    is_decimal = bottom not in (1, 2, 4, 8) and Fraction(decimal) == size
    if digits > _LONGEST_FRACTION or (is_decimal and (top, bottom) != (1, 5)):
        return [(decimal.replace("e-0", "e-").replace("e+", "e"), _ATOM)], []
    return [(str(top), _ATOM)] if top != 1 else [], [(str(bottom), _ATOM)] if bottom != 1 else []


def _power(base: Form, exponent: Form) -> _Piece:
    if exponent == ONE:
        return _piece(base)
    if exponent == HALF:
        return f"sqrt({text(base)})", _ATOM
    return f"{_within(_piece(base), _ATOM)}**{_within(_piece(exponent), _ATOM)}", _POWER
