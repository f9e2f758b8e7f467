"""Functions whose arguments need more thought than a gate's signature gives them."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from string import ascii_letters
from typing import Any, TypeVar

from gradcli.gates.linalg import explicit_subscripts
from gradcli.gates.record import ShapeError
from gradcli.gates.shapes import one_axis
from gradcli.graph.nodes import Node
from gradcli.read.operations import Operations

Form = Callable[..., Any]
AnyForm = TypeVar("AnyForm", bound=Form)
FORMS: dict[str, Form] = {}


def form(spellings: str) -> Callable[[AnyForm], AnyForm]:
    def register(function: AnyForm) -> AnyForm:
        FORMS.update(dict.fromkeys(spellings.split(), function))
        return function

    return register


def apply_settled(ops: Operations, name: str, *operands: Any, **options: Any) -> Node:
    """Apply a gate whose options, such as `axis`, are settled once and for all."""
    options = {key: ops.settled(option) for key, option in options.items()}
    if "keepdims" in options:
        options["keepdims"] = bool(options["keepdims"])
    return ops.apply(name, *operands, **options)


def sequence(ops: Operations, value: Any) -> tuple[Any, ...]:
    if not isinstance(value, tuple) or not value:
        raise ops.error("a list is needed here, as in [a, b]")
    return value


def spread(ops: Operations, parts: tuple[Any, ...], keyword: Any = None) -> tuple[Any, ...]:
    """Sizes given one by one, as a tuple, or by a keyword."""
    if parts and keyword is not None:
        raise ops.error("this call gives one argument both by position and by name")
    parts = parts if keyword is None else (keyword,)
    return parts[0] if len(parts) == 1 and isinstance(parts[0], tuple) else parts


def axis_number(ops: Operations, a: Any, axis: Any) -> int:
    """One axis, counted from 0."""
    try:
        return one_axis(ops.settled(axis), len(ops.node(a).shape))
    except ShapeError as error:
        raise ops.error(str(error)) from None


def shape_of(ops: Operations, a: Any) -> tuple[Node, ...]:
    return tuple(ops.apply("size", a, axis=axis) for axis in range(len(ops.node(a).shape)))


def _extreme(pairwise: str, reduction: str) -> Form:
    def extreme(
        ops: Operations, a: Any, *more: Any, axis: Any = None, keepdims: Any = False
    ) -> Node:
        if more and (axis is not None or keepdims):
            raise ops.error("give either several arguments to compare, or one array and an axis")
        scalars = isinstance(a, tuple) and not any(ops.node(part).shape for part in a)
        if more or (scalars and a and axis is None):
            parts = map(ops.node, (a, *more) if more else a)
            return reduce(lambda x, y: ops.apply(pairwise, x, y), parts)
        return apply_settled(ops, reduction, a, axis=axis, keepdims=keepdims)

    return extreme


form("max Max")(_extreme("maximum", "amax"))
form("min Min")(_extreme("minimum", "amin"))


@form("log ln")
def _log(ops: Operations, a: Any, base: Any = None) -> Node:
    return ops.apply("log", a) if base is None else ops.expand("log(a)/log(b)", a=a, b=base)


@form("clip clamp")
def _clip(ops: Operations, a: Any, low: Any = None, high: Any = None) -> Node:
    raised = ops.node(a) if low is None else ops.apply("maximum", a, low)
    return raised if high is None else ops.apply("minimum", raised, high)


@form("array asarray copy float64 item")
def _same(ops: Operations, a: Any) -> Node:
    return ops.number(ops.node(a))


@form("float")
def _float(ops: Operations, a: Any) -> Node:
    if not isinstance(a, str):
        return _same(ops, a)
    with suppress(ValueError):
        if not math.isnan(number := float(a)):
            return ops.node(number)
    raise ops.error(f"{a!r} is not a number")


@form("dot")
def _dot(ops: Operations, a: Any, b: Any) -> Node:
    left, right = len(ops.node(a).shape), len(ops.node(b).shape)
    if not left or not right:
        return ops.apply("multiply", a, b)
    if left == 1 or right <= 2:
        return ops.apply("matmul", a, b)
    own, other = ascii_letters[1:left], ascii_letters[left : left + right - 1]
    return _einsum(ops, f"{own}a,{other[:-1]}a{other[-1]}->{own}{other}", a, b)


@form("outer")
def _outer(ops: Operations, a: Any, b: Any) -> Node:
    return ops.apply("outer", _ravel(ops, a), _ravel(ops, b))


@form("einsum")
def _einsum(ops: Operations, subscripts: Any, *arrays: Any, optimize: Any = None) -> Node:
    if not isinstance(subscripts, str):
        raise ops.error("einsum starts with its subscripts, as in einsum('ij,j->i', A, x)")
    try:
        explicit = explicit_subscripts(subscripts, [ops.node(array).shape for array in arrays])
    except ShapeError as error:
        raise ops.error(f"in einsum: {error}") from None
    inputs, output = explicit.split("->")
    terms = list(zip(inputs.split(","), map(ops.node, arrays), strict=True))
    long = {x for term, a in terms for x, size in zip(term, a.shape, strict=False) if size > 1}
    for at, (term, a) in enumerate(terms):  # an axis of size 1 broadcasts, as if it were not there
        axes = tuple(i for i, x in enumerate(term[: len(a.shape)]) if x in long and a.shape[i] == 1)
        kept = "".join(x for i, x in enumerate(term) if i not in axes)
        if axes and {term[i] for i in axes}.isdisjoint(kept):
            terms[at] = kept, ops.apply("squeeze", a, axis=axes)
    explicit = f"{','.join(term for term, _ in terms)}->{output}"
    return ops.apply("einsum", *(a for _, a in terms), subscripts=explicit)


@form("solve")
def _solve(ops: Operations, a: Any, b: Any) -> Node:
    # NumPy's versions disagree on a stack of matrices whose right-hand side has fewer axes.
    is_unclear = len(ops.node(a).shape) > max(2, len(ops.node(b).shape))
    return ops.expand("inv(a) @ b", a=a, b=b) if is_unclear else ops.apply("solve", a, b)


@form("cross_entropy")
def _cross_entropy(ops: Operations, scores: Any, labels: Any) -> Node:
    scores, labels = ops.node(scores), ops.node(labels)
    if scores.shape and ops.is_position(labels) and labels.shape == scores.shape[:-1]:
        places = ops.apply("arange", bounds=shape_of(ops, scores)[-1:])
        picked = ops.apply("expand_dims", labels, axis=-1) if labels.shape else labels
        if ops.position_count(labels) > places.size:
            raise ops.error(f"with {places.size} classes, labels run from 0 to {places.size - 1}")
        labels = ops.number(ops.apply("equal", picked, places))
    if scores.shape and labels.shape == scores.shape:
        losses = ops.expand(
            "-sum(b*log_softmax(a, axis=-1), axis=-1, keepdims=False)", a=scores, b=labels
        )
        return apply_settled(ops, "mean", losses, axis=None, keepdims=False)
    ops.whole(labels, below=scores.shape[-1] if scores.shape else 1)
    return ops.apply("cross_entropy", scores, labels=labels)


@form("transpose")
def _transpose(ops: Operations, a: Any, *order: Any, axes: Any = None) -> Node:
    axes = ops.settled(spread(ops, order, axes) or None)
    if len(ops.node(a).shape) < 2 and axes is None:
        return ops.node(a)
    return ops.apply("transpose", a, axes=axes)


@form("swapaxes")
def _swapaxes(ops: Operations, a: Any, axis1: Any, axis2: Any) -> Node:
    order = list(range(len(ops.node(a).shape)))
    first, second = axis_number(ops, a, axis1), axis_number(ops, a, axis2)
    order[first], order[second] = second, first
    return ops.apply("transpose", a, axes=tuple(order))


@form("reshape")
def _reshape(ops: Operations, a: Any, *sizes: Any, shape: Any = None) -> Node:
    return ops.apply("reshape", a, shape=spread(ops, sizes, shape))


@form("ravel flatten")
def _ravel(ops: Operations, a: Any) -> Node:
    return ops.node(a) if len(ops.node(a).shape) == 1 else ops.apply("reshape", a, shape=(-1,))


@form("squeeze")
def _squeeze(ops: Operations, a: Any, axis: Any = None) -> Node:
    if axis is None:
        axis = tuple(at for at, size in enumerate(ops.node(a).shape) if size == 1)
    return apply_settled(ops, "squeeze", a, axis=axis) if axis != () else ops.node(a)


@form("concatenate concat")
def _concatenate(ops: Operations, arrays: Any, axis: Any = 0) -> Node:
    return apply_settled(ops, "concatenate", *sequence(ops, arrays), axis=axis)


@form("stack")
def _stack(ops: Operations, arrays: Any, axis: Any = 0) -> Node:
    if isinstance(arrays, Node) and arrays.shape:  # its rows, as a loop leaves a list
        order = [*range(1, len(arrays.shape))]
        order.insert(axis_number(ops, arrays, axis), 0)
        return arrays if order[0] == 0 else ops.apply("transpose", arrays, axes=tuple(order))
    return apply_settled(ops, "stack", *sequence(ops, arrays), axis=axis)


@form("vstack")
def _vstack(ops: Operations, arrays: Any) -> Node:
    parts = map(ops.node, sequence(ops, arrays))
    rows = [part if len(part.shape) > 1 else _reshape(ops, part, 1, -1) for part in parts]
    return _concatenate(ops, tuple(rows))


@form("hstack")
def _hstack(ops: Operations, arrays: Any) -> Node:
    parts = [ops.node(part) for part in sequence(ops, arrays)]
    rows = tuple(part if part.shape else _ravel(ops, part) for part in parts)
    return _concatenate(ops, rows, int(len(rows[0].shape) > 1))


@form("len")
def _len(ops: Operations, a: Any) -> Any:
    if isinstance(a, tuple):
        return ops.node(len(a))
    if not ops.node(a).shape:
        raise ops.error("len needs an array; give its input a shape, as in --shape x=4")
    return ops.apply("size", a, axis=0)


@form("size")
def _size(ops: Operations, a: Any) -> Node:
    return ops.apply("size", a, axis=None) if ops.node(a).shape else ops.node(1)


@form("arange range")
def _arange(ops: Operations, *bounds: Any) -> Node:
    return ops.apply("arange", bounds=bounds)


@form("eye identity")
def _eye(ops: Operations, rows: Any, columns: Any = None) -> Node:
    return ops.apply("eye", shape=(rows, rows if columns is None else columns))


def _makers(name: str) -> None:
    def filled(ops: Operations, *sizes: Any, shape: Any = None) -> Node:
        return ops.apply(name, shape=spread(ops, sizes, shape))

    form(name)(filled)
    form(f"{name}_like")(lambda ops, a: filled(ops, shape_of(ops, a)))


_makers("zeros")
_makers("ones")
form("shape")(shape_of)
form("randn standard_normal")(lambda ops, *sizes: ops.draw("randn", spread(ops, sizes)))
form("rand random")(lambda ops, *sizes: ops.draw("rand", spread(ops, sizes)))


@form("randint")
def _randint(ops: Operations, low: Any, high: Any = None, size: Any = ()) -> Node:
    bounds = ops.settled((0, low) if high is None else (low, high))
    if not all(isinstance(bound, int) for bound in bounds) or bounds[0] >= bounds[1]:
        raise ops.error("randint needs two whole numbers, the first below the second")
    return ops.draw("randint", spread(ops, (size,)), bounds=bounds)
