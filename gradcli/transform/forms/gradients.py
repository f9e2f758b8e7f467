"""Turns the nodes of a backward pass into terms, and those into text."""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import Any

from gradcli.gates import CONSTANT, INPUT, record
from gradcli.graph.nodes import Node, Program, ancestors
from gradcli.transform.derivation import Derivation
from gradcli.transform.forms import algebra, matrices
from gradcli.transform.forms.algebra import add, call, divide, multiply, power, subtract
from gradcli.transform.forms.branches import where
from gradcli.transform.forms.matrices import inverse, matmul, total, transposed
from gradcli.transform.forms.terms import HALF, ONE, ZERO, Form, NoFormError, number, ones
from gradcli.transform.forms.text import length, text
from gradcli.transform.forms.tidy import tidy, turned_if_shorter

_MOST_NODES = 80
_MOST_INPUTS = 8
_LONGEST = 160  # characters, without spaces
_UNKNOWN = "?"  # the head of a size that no input has


def proposed_forms(program: Program) -> dict[str, str]:
    """The gradient by each wanted input, where it is short. Nothing here has checked them."""
    is_large = len(program.nodes) > _MOST_NODES or len(program.wrt) > _MOST_INPUTS
    if is_large or program.fixed_sizes or any(node.sweep for node in program.nodes):
        return {}
    derivation = Derivation(program, fuse=True, lines="compact", takes_upstream=False)
    terms, forms = _Forms(derivation), {}
    for node, gradient in derivation.gradients.items():
        with suppress(NoFormError):
            form = terms.of(gradient)
            if length(form) <= 2 * _LONGEST:
                form = turned_if_shorter(tidy(form))
            if length(form) <= _LONGEST and _UNKNOWN not in text(form):
                forms[node.name] = text(form)
    return forms


class _Forms:
    def __init__(self, derivation: Derivation) -> None:
        self._sizes = derivation.sizes
        self._terms: dict[Node, Form] = {}
        self._upstream = derivation.upstream
        for node in derivation.nodes:  # a matrix with a trace or a diagonal stays square
            shape = node.operands[0].shape if node.gate.name in ("trace", "diag") else ()
            if len(shape) == 2 and shape[0] == shape[1]:
                flipped = derivation.graph.add("transpose", node.operands[0], axes=None)
                self._sizes.declare_same(flipped, node.operands[0])

    def of(self, root: Node) -> Form:
        for node in ancestors([root], self._terms.__contains__):
            if node not in self._terms:
                term = self._term(node, [self._terms[operand] for operand in node.arguments])
                text(term)  # gives up on one that has grown too long
                self._terms[node] = term
        return self._terms[root]

    def _sizes_of(self, node: Node) -> tuple[Form, ...]:
        return tuple(self._size(node, axis) for axis in range(len(node.shape)))

    def _size(self, node: Node, axis: int) -> Form:
        dim, witness = self._sizes.of(node)[axis], self._sizes.witness(node, axis)
        if dim is record.ONE or (node is self._upstream and node.size == 1):
            return ONE
        if witness.node.gate is INPUT:
            owner = Form("name", (), tuple(map(number, witness.node.shape)), witness.node.name)
            return Form("size", (owner,), (), witness.axis)
        given = node.given_options().get("shape", ())
        if len(given) == len(node.shape) and node.gate.name != "reshape":
            size = given[axis]
            return self.of(size) if isinstance(size, Node) else number(size)
        return Form(_UNKNOWN, data=str(id(dim)))

    def _option(self, option: Any) -> str:
        if isinstance(option, tuple):
            return f"({', '.join(map(self._option, option))}{'' if option[1:] else ','})"
        if isinstance(option, slice):
            ends = (option.start, option.stop, *filter(None, [option.step]))
            return ":".join("" if end is None else self._option(end) for end in ends)
        if isinstance(option, Node):
            return text(self.of(option))
        return "..." if option is ... else repr(option)

    def _term(self, node: Node, parts: list[Form]) -> Form:
        name, sizes = node.gate.name, self._sizes_of(node)
        if node.gate is INPUT:
            return Form("name", (), sizes, node.name)
        if node.gate is CONSTANT:
            symbol = node.options["symbol"]
            return Form("symbol", data=symbol) if symbol else _number(node.value)
        if name in _OF_OPERANDS:
            return _OF_OPERANDS[name](*parts)
        if name in _OF_MATRICES and all(part.rank <= 2 for part in parts):
            return _OF_MATRICES[name](*parts)
        if name in _OF_NODE and (term := _OF_NODE[name](node, sizes, *parts)):
            return term
        if name == "put":
            return add(parts[0], self._placed(node, parts[1]))
        if name == "one_hot":
            return self._rows(sizes[-1], node.given_options()["labels"], sizes[:-1])
        if name == "size":
            return self._measured(node.operands[0], node.options["axis"])
        if name == "index":
            index = ", ".join(map(self._option, node.given_options()["index"]))
            return Form(name, tuple(parts), sizes, index)
        if node.gate.elementwise:
            return call(name, *parts)
        defaults = node.gate.defaults
        options = [
            f"{key}={self._option(option)}"
            for key, option in node.given_options().items()
            if key not in defaults or option != defaults[key]
        ]
        return Form(name, tuple(parts), sizes, ", ".join(options))

    def _rows(self, size: Form, index: Any, picked: tuple[Form, ...]) -> Form:
        """Rows of the identity. `picked` has the sizes of the index."""
        identity = Form("eye", (), (size, size))
        if isinstance(index, slice) and index == slice(None):
            return identity
        return Form("index", (identity,), (*picked, size), self._option(index))

    def _placed(self, node: Node, entries: Form) -> Form:
        """Entries that are added at an index, as a product with rows of the identity."""
        sizes, index = self._sizes_of(node), node.given_options()["index"]
        if node.wire and node.wire[0].gate.name == "diag" and len(set(sizes)) == entries.rank == 1:
            scalar, vector = matrices.apart(entries)
            return multiply(scalar, Form("diag", (vector,), sizes))
        index += (slice(None),) * (len(sizes) - len(index))
        arrays = [at for at in index if isinstance(at, Node) and at.shape]
        spans = [isinstance(at, slice) or at in arrays for at in index]
        is_plain = all(isinstance(at, int | slice | Node) for at in index) and not arrays[1:]
        if not (
            node.options["add"] and is_plain and len(sizes) <= 2 and entries.rank == sum(spans)
        ):
            raise NoFormError
        lengths = iter(entries.sizes)
        rows = [
            self._rows(size, at, (next(lengths),) if is_span else ())
            for size, at, is_span in zip(sizes, index, spans, strict=True)
        ]
        if entries.rank == 2:
            return matmul(transposed(rows[0]), entries, rows[1])
        vectors = [matmul(entries, each) if each.rank == 2 else each for each in rows]
        placed = matrices.outer(*vectors) if vectors[1:] else vectors[0]
        return placed if entries.rank else multiply(entries, placed)

    def _measured(self, array: Node, axis: int | None) -> Form:
        if axis is None and len(array.shape) != 1:
            sizes = self._sizes_of(array)
            whole = Form("size", (self.of(array),), (), None)
            is_known = all(size.head != _UNKNOWN for size in sizes)
            return min(multiply(*sizes), whole, key=length) if is_known else whole
        size = self._size(array, axis or 0)
        return Form("size", (self.of(array),), (), axis or 0) if size.head == _UNKNOWN else size


def _number(value: float) -> Form:
    if not math.isfinite(value):
        raise NoFormError
    simple = Fraction(value).limit_denominator(1000)
    return number(simple if float(simple) == value else Fraction(repr(float(value))))


def _where(node: Node, _: tuple[Form, ...], condition: Form, chosen: Form, other: Form) -> Form:
    wire = node.operands[0].wire
    if wire and wire[0].gate.name == "power":  # the rule's guard against 0**-1 and log(0)
        return chosen
    return where(condition, chosen, other)


def _equal(node: Node, sizes: tuple[Form, ...], left: Form, right: Form) -> Form | None:
    """The slope of max(x, 0) is x > 0. A tie with a number matters only where there is no slope."""
    is_tie = node.wire and node.wire[0].gate.name in ("maximum", "minimum")
    has_number = left.value is not None or right.value is not None
    return multiply(ZERO, ones(sizes)) if is_tie and has_number else None


def _unbroadcast(node: Node, sizes: tuple[Form, ...], term: Form) -> Form:
    full = node.operands[0].shape
    added = len(full) - len(node.shape)
    stretched = tuple(at for at, size in enumerate(node.shape) if size != full[added + at])
    return total(total(term, tuple(range(added))), stretched, keepdims=True)


def _transpose(node: Node, _: tuple[Form, ...], term: Form) -> Form | None:
    return transposed(term) if node.options["axes"] in (None, (1, 0)) else None


def _einsum(node: Node, sizes: tuple[Form, ...], *parts: Form) -> Form:
    inputs, output = node.options["subscripts"].split("->")
    arrays = tuple(part for part in parts if part.rank)
    subscripts = f"{','.join(filter(None, inputs.split(',')))}->{output}"
    summed = Form("einsum", arrays, sizes, repr(subscripts)) if arrays else ONE
    return multiply(summed, *(part for part in parts if not part.rank))


def _mean(term: Form, axis: Any) -> Form:
    kept = total(term, axis, keepdims=axis is not None)
    return divide(kept, total(ones(term.sizes), axis, keepdims=axis is not None))


def _same(term: Form) -> Form:
    return term


_OF_OPERANDS: dict[str, Callable[..., Form]] = {
    "add": add,
    "subtract": subtract,
    "multiply": multiply,
    "divide": divide,
    "negative": algebra.negative,
    "power": power,
    "sqrt": lambda a: power(a, HALF),
    "hypot": lambda a, b: power(add(multiply(a, a), multiply(b, b)), HALF),
    "normal_cdf": lambda a: multiply(
        HALF, add(ONE, call("erf", divide(a, power(number(2), HALF))))
    ),
    "logistic_loss": lambda a, b: subtract(call("softplus", a), multiply(a, b)),
    **dict.fromkeys(["copy", "to_float", "steep", "nonzero", "scale"], _same),
}
_OF_MATRICES: dict[str, Callable[..., Form]] = {
    "matmul": matmul,
    "outer": matrices.outer,
    "inv": inverse,
    "solve": lambda a, b: matmul(inverse(a), b),
    "cofactors": lambda a: multiply(Form("det", (a,)), transposed(inverse(a))),
    "logabsdet": lambda a: call("log", call("abs", Form("det", (a,)))),
}
# Each takes the node, its sizes and its operands. None leaves the gate to be written as a call.
_OF_NODE: dict[str, Callable[..., Form | None]] = {
    "where": _where,
    "equal": _equal,
    "unbroadcast": _unbroadcast,
    "transpose": _transpose,
    "sum": lambda node, _, a: total(a, **node.options),
    "minus_mean": lambda node, _, a: subtract(a, _mean(a, node.options["axis"])),
    "share": lambda node, _, a, b: divide(
        multiply(a, b), total(b, node.options["axis"], node.options["axis"] is not None)
    ),
    "broadcast": lambda _, sizes, a: multiply(a, ones(sizes)),
    "zeros": lambda _, sizes: multiply(ZERO, ones(sizes)),
    "ones": lambda _, sizes: ones(sizes),
    "eye": lambda _, sizes: Form("eye", (), sizes),
    "einsum": _einsum,
}
