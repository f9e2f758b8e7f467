"""Idioms for products and their sums: small factors first, and no temporary to sum over."""

from functools import reduce
from math import prod
from string import ascii_lowercase
from typing import NamedTuple

from gradcli.emit.speller import LARGE, speller, spelt
from gradcli.gates.record import ONE
from gradcli.gates.shapes import axes_of, broadcast
from gradcli.graph.nodes import Node
from gradcli.graph.patterns import Match

LETTERS = ascii_lowercase[8:]
_MOST_FACTORS = 8


class Factor(NamedTuple):
    node: Node
    divides: bool


def _factors(m: Match, product: Node) -> list[Factor]:
    """A product taken apart, as far as nothing else needs the parts."""
    found, pending = list[Factor](), [Factor(product, False)]
    while pending:
        node, divides = factor = pending.pop()
        is_product = node.gate.name in ("multiply", "divide") and node.shape and not divides
        is_open = node is m.out or not m.rewriter.is_opaque(node)
        has_room = len(found) + len(pending) < _MOST_FACTORS
        if is_product and is_open and has_room and all(o.kind != "mask" for o in node.operands):
            left, right = node.operands
            pending += [Factor(right, node.gate.name == "divide"), Factor(left, False)]
        else:
            found.append(factor)
    return found


def _multiplied(m: Match, factors: list[Factor]) -> Node:
    """The product of the factors, in their order as far as a leading divisor allows."""
    first = next((factor for factor in factors if not factor.divides), None)
    rest = factors.copy()
    if first:
        rest.remove(first)

    def times(product: Node, factor: Factor) -> Node:
        return m.build("a / b" if factor.divides else "a * b", a=product, b=factor.node)

    return reduce(times, rest, first.node if first else m.build("1"))


def small_factors_first(m: Match) -> Node | None:
    """Two or more small factors are multiplied together before they meet a large one."""
    factors = _factors(m, m.out)
    small = [factor for factor in factors if factor.node.size < m.out.size]
    if prod(broadcast([(), *(factor.node.shape for factor in small)])) == m.out.size:
        small = [factor for factor in small if not factor.node.shape]
    if len(small) < 2 or all(factor.divides for factor in small):
        return None
    large = [factor for factor in factors if factor not in small]
    return _multiplied(m, [*sorted(small, key=lambda factor: factor.node.size), *large])


def factored_sum(m: Match) -> Node | None:
    """Factors that are the same for every term go outside the sum."""
    rank = len(m.a.shape)
    axes = axes_of(m.axis, rank)

    def is_outside(node: Node) -> bool:
        dims, missing = speller(m).sizes.of(node), rank - len(node.shape)
        if m.keepdims:
            return all(axis < missing or dims[axis - missing] is ONE for axis in axes)
        return all(axis < missing for axis in axes)

    factors = _factors(m, m.a)
    outside = [factor for factor in factors if is_outside(factor.node)]
    inside = [factor for factor in factors if factor not in outside]
    if not outside or all(factor.divides for factor in inside):
        return None
    terms = _multiplied(m, inside)
    if len(terms.shape) < rank:
        return None
    total = m.build("sum(a, axis=axis, keepdims=keepdims)", a=terms)
    return _multiplied(m, [*outside, Factor(total, False)])


def _term(node: Node, letters: str) -> tuple[Node, str]:
    """An operand with its subscripts, and without the axes that were added to broadcast it."""
    letters = letters[len(letters) - len(node.shape) :]
    index = node.options["index"] if node.gate.name == "index" else ()
    if not index or any(part not in (None, slice(None)) for part in index):
        return node, letters
    added = [axis for axis, part in enumerate(index) if part is None]
    return node.operands[0], "".join(x for axis, x in enumerate(letters) if axis not in added)


def summed_by_einsum(m: Match, *operands: Node) -> Node | None:
    """The sum that matched, over the product of these operands."""
    rank = len(m.out.operands[0].shape)
    if rank > len(LETTERS):
        return None
    letters, axes = LETTERS[:rank], axes_of(m.axis, rank)
    nodes, terms = zip(*(_term(operand, letters) for operand in operands), strict=True)
    if set("".join(terms)) != set(letters):
        return None
    kept = "".join(letter for axis, letter in enumerate(letters) if axis not in axes)
    code = f"np.einsum('{','.join(terms)}->{kept}', {', '.join('ab'[: len(nodes)])})"
    if m.keepdims:
        code += f"[{', '.join('None' if axis in axes else ':' for axis in range(rank))}]"
    return spelt(m, code, *nodes)


def contraction(m: Match, a: Node, b: Node) -> Node | None:
    """The sum that matched, of a * b, without the product as an array."""
    if not (a.shape and b.shape and a.kind == b.kind == "real"):
        return None
    if not m.out.shape and speller(m).sizes.same(a, b):
        return spelt(m, "np.vdot(a, b)", a, b)
    return summed_by_einsum(m, a, b) if m.out.operands[0].size >= LARGE else None


def as_matmul(m: Match) -> Node | None:
    """An einsum of two operands as `@`, where it takes no more than flipping them."""
    inputs, output = m.subscripts.split("->")
    terms = inputs.split(",")
    summed = set(inputs) - set(output) - {","}
    if len(summed) != 1 or any(len(set(term)) < len(term) for term in terms):
        return None
    [inner] = summed
    batch = output[:-2]
    layouts = [(batch + output[-2:-1] + inner, batch + inner + output[-1:])]
    layouts += [(output + inner, inner)]
    for layout in layouts:
        for names, pair in (("ab", terms), ("ba", terms[::-1])):
            left, right = map(_arranged, names, pair, layout)
            if left and right:
                return spelt(m, f"{left} @ {right}", m.a, m.b)
    return None


def _arranged(name: str, term: str, wanted: str) -> str | None:
    if term == wanted:
        return name
    if term == wanted[:-2] + wanted[-2:][::-1]:
        return f"{name}.T" if len(term) == 2 else f"{name}.swapaxes(-1, -2)"
    return None
