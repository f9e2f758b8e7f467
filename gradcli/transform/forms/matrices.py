"""Matrix products, transposes, inverses and sums over axes, with their scalars brought out."""

from gradcli.transform.forms.algebra import add, content, multiply, power
from gradcli.transform.forms.terms import ONE, Form, number, ones
from gradcli.transform.forms.text import length, text


def apart(term: Form) -> tuple[Form, Form]:
    """A scalar and an array whose product is the term."""
    common, term = content(term)
    factors = term.split("*")
    scalars = (factor for factor in factors if not factor.rank)
    arrays = (factor for factor in factors if factor.rank)
    return multiply(number(common * term.coefficient), *scalars), multiply(*arrays)


def _order(term: Form) -> tuple[int, str]:
    return length(term), text(term)


def marked_transposed(term: Form) -> Form:
    return Form("T", (term,), term.sizes[::-1])


def transposed(term: Form) -> Form:
    if term.rank < 2 or term.sizes == (ONE, ONE):
        return term
    if term.head in ("+", "*") and all(part.rank in (0, term.rank) for part in term.parts):
        parts = map(transposed, term.parts)
        return add(*parts) if term.head == "+" else multiply(number(term.coefficient), *parts)
    match term.head:
        case "T":
            return term.parts[0]
        case "**" if not term.parts[1].rank:
            return power(transposed(term.parts[0]), term.parts[1])
        case "@":
            return matmul(*map(transposed, reversed(term.parts)))
        case "outer":
            return outer(*reversed(term.parts))
        case "ones" | "eye" | "diag":
            return term._replace(sizes=term.sizes[::-1])
        case "inv" if transposed(term.parts[0]) == term.parts[0]:
            return term
    return marked_transposed(term)


def inverse(matrix: Form) -> Form:
    if matrix.head == "inv":
        return matrix.parts[0]
    if matrix.head == "@" and all(len(set(link.sizes)) == 1 for link in matrix.parts):
        return matmul(*map(inverse, reversed(matrix.parts)))
    flipped = transposed(matrix)
    if matrix.rank == 2 and _order(flipped) < _order(matrix):
        return marked_transposed(Form("inv", (flipped,), flipped.sizes))
    return Form("inv", (matrix,), matrix.sizes)


def outer(left: Form, right: Form) -> Form:
    (a, u), (b, v) = apart(left), apart(right)
    sizes = u.sizes + v.sizes
    return multiply(
        a, b, ones(sizes) if u.head == v.head == "ones" else Form("outer", (u, v), sizes)
    )


def matmul(*links: Form) -> Form:
    """Of vectors and matrices."""
    result = links[-1]
    for link in reversed(links[:-1]):
        (a, left), (b, right) = apart(link), apart(result)
        result = multiply(a, b, _pair(left, right))
    return result


def _is_identity(term: Form) -> bool:
    return term.head == "eye" and term.sizes[0] == term.sizes[1]


def _pair(left: Form, right: Form) -> Form:
    if _is_identity(left) or _is_identity(right):
        return right if _is_identity(left) else left
    if left.rank == 1:
        return _dot(left, right) if right.rank == 1 else matmul(transposed(right), left)
    if left.head == "outer":
        u, v = left.parts
        return multiply(matmul(v, right), u) if right.rank == 1 else outer(u, matmul(v, right))
    if right.head == "outer":
        return outer(matmul(left, right.parts[0]), right.parts[1])
    if right.head == "ones" and right.rank == 1:
        return total(left, 1)
    if left.head == "diag" and right.rank == 1:
        return multiply(left.parts[0], right)
    return _chain([*left.split("@"), *right.split("@")], left.sizes[:1] + right.sizes[1:])


def _dot(left: Form, right: Form) -> Form:
    if "ones" in (left.head, right.head):
        return total(multiply(left, right), None)
    links = [*map(transposed, reversed(left.split("@"))), *right.split("@")]
    mirrored = list(map(transposed, reversed(links)))
    return min(_chain(links, ()), _chain(mirrored, ()), key=_order)


def _chain(links: list[Form], sizes: tuple[Form, ...]) -> Form:
    """Without any matrix that stands beside its own inverse."""
    for at, link in enumerate(links):
        is_flipped = link.head == "T"
        inner = link.parts[0] if is_flipped else link
        if inner.head != "inv":
            continue
        matrix = list((transposed(inner.parts[0]) if is_flipped else inner.parts[0]).split("@"))
        after, before = at + 1 + len(matrix), max(at - len(matrix), 0)
        if links[at + 1 : after] == matrix:
            return _chain(links[:at] + links[after:], sizes)
        if links[before:at] == matrix:
            return _chain(links[:before] + links[at + 1 :], sizes)
    if len(links) < 2:
        return links[0] if links else Form("eye", (), sizes[:1] * 2)
    return Form("@", tuple(links), sizes)


def total(term: Form, axis: int | tuple[int, ...] | None, keepdims: bool = False) -> Form:
    given = range(term.rank) if axis is None else [axis] if isinstance(axis, int) else axis
    axes = sorted(each % term.rank for each in given)
    if not axes:
        return term
    scalar, array = apart(term)
    if keepdims:
        sizes = tuple(ONE if at in axes else size for at, size in enumerate(term.sizes))
    else:
        sizes = tuple(size for at, size in enumerate(term.sizes) if at not in axes)
    if array.head == "ones":
        return multiply(scalar, *(term.sizes[at] for at in axes), ones(sizes))
    if array.head == "T" and array.rank == 2:
        flipped = total(array.parts[0], tuple(1 - at for at in axes), keepdims)
        return multiply(scalar, transposed(flipped))
    if len(axes) == term.rank:
        return multiply(scalar, Form("sum", (array,)), ones(sizes))
    options = [f"axis={tuple(axes) if axes[1:] else axes[0]}"]
    options += ["keepdims=True"] if keepdims else []
    return multiply(scalar, Form("sum", (array,), sizes, ", ".join(options)))


def rebuilt(term: Form, parts: list[Form]) -> Form:
    """The same operation on other parts, of the same sizes."""
    if tuple(parts) == term.parts:
        return term
    match term.head:
        case "+":
            return add(*parts)
        case "*":
            return multiply(number(term.coefficient), *parts)
        case "**":
            return power(*parts)
        case "@":
            return matmul(*parts)
        case "outer":
            return outer(*parts)
    return term._replace(parts=tuple(parts))
