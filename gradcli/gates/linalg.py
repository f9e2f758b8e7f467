"""Products of arrays, traces and diagonals."""

from collections.abc import Sequence
from math import prod
from string import ascii_letters
from typing import Any

import numpy as np

from gradcli.core.report import Shape
from gradcli.gates.batched import aligned
from gradcli.gates.definitions import Linear, Product
from gradcli.gates.record import Axis, Gate, ShapeError, Use, placeholder
from gradcli.gates.shapes import broadcast, describe, need_array

# Beyond this many products, planning an einsum through BLAS costs less than it saves.
EINSUM_PLANNING_PAYS = 100_000


def flipped(name: str, shape: Shape) -> str:
    rank = len(shape)
    order = (*range(rank - 2), rank - 1, rank - 2)
    return f"{name}.T" if rank == 2 else f"transpose({name}, axes={order})"


def matmul_shape(shapes: Sequence[Shape]) -> Shape:
    a, b = shapes
    need_array(a)
    need_array(b)
    if a[-1] != b[-2:][0]:
        raise ShapeError(f"shapes {describe(a)} and {describe(b)} do not line up")
    return broadcast([a[:-2], b[:-2]]) + a[-2:-1] + (b[-1:] if len(b) > 1 else ())


def _matmul_backward(use: Use, position: int) -> str:
    a, b = use.shapes
    batch = ascii_letters[2 : max(len(a), len(b)) + 1]
    match min(len(a), 3), min(len(b), 3):
        case 1, 1:
            pair = "b * d", "a * d"
        case 2, 1:
            pair = "outer(d, b)", "a.T @ d"
        case 1, 2:
            pair = "b @ d", "outer(a, d)"
        case 3, 1:
            pair = "d[..., None] * b", f"einsum(d, a, subscripts='{batch},{batch}a->a')"
        case 1, 3:
            summed = f"einsum(b, d, subscripts='{batch[1:]}ab,{batch[1:]}b->a')"
            pair = summed, "a[:, None] * d[..., None, :]"
        case 3, 2:
            pair = "d @ b.T", f"einsum(a, d, subscripts='{batch}a,{batch}b->ab')"
        case _:
            pair = f"d @ {flipped('b', b)}", f"{flipped('a', a)} @ d"
    return pair[position]


def inner_axes(use: Use) -> list[tuple[Axis, Axis]]:
    return [((0, -1), (1, -min(len(use.shapes[1]), 2)))]


def _outer_shape(shapes: Sequence[Shape]) -> Shape:
    return shapes[0] + shapes[1]


def explicit_subscripts(subscripts: str, shapes: Sequence[Shape]) -> str:
    """Einsum subscripts with the output written out, and a letter for each axis under `...`."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    letters = "".join(terms).replace("...", "")
    if len(terms) != len(shapes) or set(letters + output.replace("...", "")) - set(ascii_letters):
        raise ShapeError(f"the subscripts must be letters, in {len(shapes)} groups")
    hidden = [len(shape) - len(term) + 3 for term, shape in zip(terms, shapes, strict=True)]
    most = max((n for n, term in zip(hidden, terms, strict=True) if "..." in term), default=0)
    spare = "".join(letter for letter in ascii_letters if letter not in letters)[: max(most, 0)]
    if not arrow:
        output = "..." + "".join(sorted(x for x in letters if letters.count(x) == 1))
    terms = [t.replace("...", spare[len(spare) - n :]) for t, n in zip(terms, hidden, strict=True)]
    return f"{','.join(terms)}->{output.replace('...', spare)}"


def _terms(subscripts: str) -> tuple[list[str], str]:
    inputs, output = subscripts.split("->")
    return inputs.split(","), output


def einsum_sizes(shapes: Sequence[Shape], subscripts: str) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for term, shape in zip(_terms(subscripts)[0], shapes, strict=True):
        if len(term) != len(shape):
            raise ShapeError(f"subscripts '{term}' do not fit {describe(shape)}")
        for letter, size in zip(term, shape, strict=True):
            if sizes.setdefault(letter, size) != size:
                listed = " and ".join(map(describe, shapes))
                raise ShapeError(f"'{letter}' is both {sizes[letter]} and {size} in {listed}")
    return sizes


def _einsum_shape(shapes: Sequence[Shape], subscripts: str) -> Shape:
    sizes, output = einsum_sizes(shapes, subscripts), _terms(subscripts)[1]
    if len(set(output)) < len(output) or set(output) - set(sizes):
        raise ShapeError(f"each letter of the output '{output}' must come from an input, once")
    return tuple(sizes[letter] for letter in output)


def _einsum_products(shapes: Sequence[Shape], size: int, subscripts: str) -> int:
    return prod(einsum_sizes(shapes, subscripts).values())


def _is_large(shapes: Sequence[Shape], subscripts: str) -> bool:
    products = prod(einsum_sizes(shapes, subscripts).values())
    return len(shapes) > 1 and products > EINSUM_PLANNING_PAYS


def _einsum_forward(use: Use) -> str:
    subscripts = use.options["subscripts"]
    planned = ["optimize=True"] if _is_large(use.shapes, subscripts) else []
    arguments = [repr(subscripts), *map(placeholder, range(len(use.shapes))), *planned]
    return f"np.einsum({', '.join(arguments)})"


def _einsum_backward(use: Use, position: int) -> str:
    subscripts = use.options["subscripts"]
    terms, output = _terms(subscripts)
    arguments = [placeholder(i) for i in range(len(terms))]
    own, name = terms[position], arguments[position]
    terms[position], arguments[position] = output, "d"
    spare = (letter for letter in ascii_letters if letter not in subscripts)
    wanted = ""
    for axis, letter in enumerate(own):
        if letter in wanted:  # a diagonal
            wanted += next(spare)
            terms.append(letter + wanted[-1])
            arguments.append(f"eye(shape=({name}.shape[{axis}], {name}.shape[{axis}]))")
        else:
            wanted += letter
    # An axis that this operand alone has was summed over, so the gradient is the same along it.
    kept = "".join(letter for letter in wanted if letter in "".join(terms))
    product = f"einsum({', '.join(arguments)}, subscripts='{','.join(terms)}->{kept}')"
    if kept == wanted:
        return product
    spread = ", ".join(":" if letter in kept else "None" for letter in wanted)
    return f"broadcast({product}{f'[{spread}]' if kept else ''}, shape={name}.shape)"


def _einsum_axes(use: Use) -> list[tuple[Axis, Axis]]:
    first: dict[str, Axis] = {}
    terms = _terms(use.options["subscripts"])[0]
    places = [(x, (i, axis)) for i, term in enumerate(terms) for axis, x in enumerate(term)]
    return [(first.setdefault(letter, place), place) for letter, place in places]


def _einsum(*arrays: Any, subscripts: str) -> Any:
    arrays = tuple(map(np.asarray, arrays))
    planned = _is_large([array.shape for array in arrays], subscripts)
    return np.asarray(np.einsum(subscripts, *arrays, optimize=planned))[()]


def _trace_backward(use: Use, _: int) -> str:
    spread = ", ".join([":", ":", *["None"] * len(use.shapes[0][2:])])
    identity = "eye(shape=(a.shape[0], a.shape[1]))"
    return f"{identity}[{spread}] * d" if use.shapes[0][2:] else f"{identity} * d"


def _diag_backward(use: Use, _: int) -> str:
    if len(use.shapes[0]) == 1:
        return "diag(d)"
    along = "arange(bounds=(out.shape[0],))"
    return f"put(zeros(shape=a.shape), d, index=({along}, {along}), add=False)"


def _matrix(shape: Shape) -> Shape:
    need_array(shape, 2)
    if len(shape) != 2:
        raise ShapeError(f"it needs a matrix, not {describe(shape)}")
    return shape


def _diag_shape(shapes: Sequence[Shape]) -> Shape:
    if len(shapes[0]) == 1:
        return shapes[0] * 2
    rows, columns = _matrix(shapes[0])
    return (rows if rows is columns else int(min(rows, columns)),)


def batched(use: Use) -> int | None:
    return 2 if len(use.shapes[0]) > 1 and len(use.shapes[1]) > 2 else None


def _matmul_batched(use: Use, flags: Sequence[bool]) -> str:
    a, b = map(len, use.shapes)
    if flags[0]:
        if a == 1 and b > 2:
            return f"({aligned('a', 1, b)} @ b)[..., 0, :]"
        return "a @ b" if a == 1 else f"{aligned('a', a, b)} @ b"
    if b > 1:
        return f"a @ {aligned('b', b, a)}"
    if a > 2:
        return f"(a @ {aligned('b', 2, a)}[..., None])[..., 0]"
    return "b @ a.T" if a == 2 else "b @ a"


def _einsum_batched(use: Use, flags: Sequence[bool]) -> str:
    subscripts = use.options["subscripts"]
    terms, output = _terms(subscripts)
    new = next(letter for letter in ascii_letters if letter not in subscripts)
    terms = [new + term if flag else term for term, flag in zip(terms, flags, strict=True)]
    arguments = ", ".join(map(placeholder, range(len(terms))))
    return f"einsum({arguments}, subscripts='{','.join(terms)}->{new}{output}')"


_DIAGONALS = "where(eye(shape=(a.shape[1], a.shape[2])) > 0, a, 0.0)"


def _trace_batched(use: Use, _: Sequence[bool]) -> str | None:
    return None if use.shapes[0][2:] else f"sum({_DIAGONALS}, axis=(1, 2))"


def _diag_batched(use: Use, _: Sequence[bool]) -> str:
    if len(use.shapes[0]) == 1:
        return "a[:, None] * eye(shape=(a.shape[1], a.shape[1]))"
    return f"sum({_DIAGONALS}, axis=1)[:, : a.shape[1]]"


# fmt: off
GATES = [
    Gate("matmul", Product(np.matmul, lambda shapes, size: size * shapes[0][-1]), "a @ b",
         _matmul_backward, "matmul dot", "a, b",
         matmul_shape, stem="prod", core=batched, same_axes=inner_axes, symbol="@",
         effect="scales",
         role="a matrix product swaps, as multiply does: each input's gradient uses the other",
         batched=_matmul_batched,
         examples=["v @ u", "v @ M", "v @ S", "A @ u", "A @ M", "A @ S", "T @ u",
                   "T @ M", "T @ S"]),
    Gate("outer", Product(np.outer), "np.outer(a, b)", ["d @ b", "a @ d"], "outer", "a, b",
         _outer_shape,
         role="an outer product swaps, as multiply does: each input's gradient uses the other",
         batched=lambda use, flags: "a[:, :, None] * b" if flags[0] else "a[:, None] * b[:, None]",
         examples=["outer(v, u)"]),
    Gate("einsum", Product(_einsum, _einsum_products), _einsum_forward, _einsum_backward, "einsum",
         "subscripts, *arrays", _einsum_shape, stem="prod", same_axes=_einsum_axes, insists=False,
         aliases=lambda use: len(use.shapes) == 1, effect="scales",
         role="einsum swaps: each input trades subscripts with the output",
         batched=_einsum_batched,
         examples=["einsum('ij,jk,k->i', A, M, v)", "einsum('ii,k', M, v)",
                   "einsum('bij->j', T)", "dot(T, S)"]),
    Gate("trace", Linear(np.trace), "np.trace(a)", _trace_backward, "trace tr",
         shape=lambda shapes: shapes[0][len(_matrix(shapes[0][:2])):], batched=_trace_batched,
         examples=["trace(A)"]),
    Gate("diag", Linear(np.diag, adds_zeros=True), "np.diag(a)", _diag_backward, "diag",
         shape=_diag_shape,
         aliases=lambda use: len(use.shapes[0]) == 2, read_only=True,
         batched=_diag_batched,
         examples=["diag(v)", "diag(A)"]),
]
# fmt: on
