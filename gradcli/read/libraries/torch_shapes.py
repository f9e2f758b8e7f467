"""PyTorch's ways to cut, repeat, pick and reorder entries."""

from itertools import accumulate, pairwise
from typing import Any

from gradcli.graph.nodes import Node
from gradcli.read.formulas.forms import axis_number, shape_of
from gradcli.read.libraries.moving_steps import along, counted, taken_along
from gradcli.read.libraries.rows import step, table
from gradcli.read.libraries.shorthand import between, equals, formula, pinned, unflattened
from gradcli.read.libraries.torch_steps import Extremes
from gradcli.read.operations import Operations


def _count(ops: Operations, value: Any) -> int:
    """A size as it is now, though emitted code may follow it."""
    node = ops.whole(ops.node(value))
    if node.shape or node.value < 1:
        raise ops.error("a whole number from 1 up is needed here")
    return int(node.value)


def _pieces(ops: Operations, a: Any, axis: int, size: Any, count: int) -> tuple[Node, ...]:
    ops.count_work(0, ahead=count)
    cuts = [size if at == 1 else ops.apply("multiply", at, size) for at in range(1, count)]
    return tuple(between(ops, a, axis, *ends) for ends in pairwise([None, *cuts, None]))


@step
def torch_chunk(ops: Operations, a: Any, chunks: Any, dim: Any) -> tuple[Node, ...]:
    """All pieces but the last are rounded up, so there may be fewer than were asked for."""
    axis, asked = axis_number(ops, a, dim), _count(ops, ops.settled(chunks))
    size = formula(ops, "(length(a, axis) + spare) // n", a=a, axis=axis, n=asked, spare=asked - 1)
    count = -(-ops.node(a).shape[axis] // _count(ops, size))
    return _pieces(ops, a if count == asked else pinned(ops, a, axis), axis, size, count)


@step
def torch_split(ops: Operations, a: Any, size: Any, dim: Any) -> tuple[Node, ...]:
    axis = axis_number(ops, a, dim)
    length = ops.node(a).shape[axis]
    if isinstance(size, tuple):
        if sum(_count(ops, part) for part in size) != length:
            raise ops.error(f"the sizes of the pieces must add up to {length}")
        cuts = accumulate(size[:-1], lambda before, part: ops.apply("add", before, part))
        return tuple(between(ops, a, axis, *ends) for ends in pairwise([None, *cuts, None]))
    count, rest = divmod(length, _count(ops, size))
    if rest:
        return _pieces(ops, pinned(ops, a, axis), axis, ops.settled(size), count + 1)
    # The reshape stops emitted code where the number of pieces would be another.
    return _unstacked(ops, unflattened(ops, a, axis, (count, size)), axis)


def _unstacked(ops: Operations, a: Node, axis: int) -> tuple[Node, ...]:
    ops.count_work(0, ahead=a.shape[axis])
    return tuple(along(ops, a, axis, at) for at in range(a.shape[axis]))


@step
def torch_unbind(ops: Operations, a: Any, dim: Any) -> tuple[Node, ...]:
    axis = axis_number(ops, a, dim)
    return _unstacked(ops, pinned(ops, a, axis), axis)


@step
def torch_narrow(ops: Operations, a: Any, dim: Any, start: Any, length: Any) -> Node:
    return between(ops, between(ops, a, dim, start, None), dim, None, length)


@step
def torch_gather(ops: Operations, a: Any, dim: Any, index: Any) -> Node:
    """The result has the shape of the index, which never broadcasts."""
    a, index, own = ops.node(a), ops.node(index), axis_number(ops, a, dim)
    if len(index.shape) != len(a.shape):
        raise ops.error("gather needs an index with as many axes as its input")
    sizes = shape_of(ops, index)
    if ops.is_position(index):
        reached = tuple(slice(None, None if at == own else size) for at, size in enumerate(sizes))
        return taken_along(ops, ops.apply("index", a, index=reached), index, own)
    ops.whole(index, below=a.shape[own])
    parts = (index if at == own else _line(ops, sizes, at) for at in range(len(sizes)))
    return ops.apply("index", a, index=tuple(parts))


def _line(ops: Operations, sizes: tuple[Node, ...], axis: int) -> Node:
    later = [None] * (len(sizes) - axis - 1)
    line = counted(ops, sizes[axis])
    return ops.apply("index", line, index=(slice(None), *later)) if later else line


@step
def expanded_shape(ops: Operations, a: Any, sizes: tuple[Any, ...]) -> tuple[Any, ...]:
    """-1 keeps a size."""
    own = shape_of(ops, a)
    new = len(sizes) - len(own)
    if new < 0:
        raise ops.error(f"a size is needed for each of the {len(own)} axes")
    pairs = zip(sizes[new:], own, strict=True)
    return (*sizes[:new], *(kept if equals(ops, size, -1) else size for size, kept in pairs))


@step
def torch_sorted(ops: Operations, a: Any, dim: Any, is_descending: Any, count: Any) -> Extremes:
    axis_number(ops, a, dim)  # NumPy's functions would make a vector of a scalar
    if ops.settled(is_descending):
        text = "(numpy.flip(numpy.sort(a, dim), dim), numpy.argsort(-a, dim))"
    else:
        text = "(numpy.sort(a, dim), numpy.argsort(a, dim))"
    pair = formula(ops, text, a=a, dim=dim)
    return Extremes(pair if count is None else [between(ops, p, dim, None, count) for p in pair])


table(
    "torch torch.Tensor",
    """
chunk(input, chunks, dim=0) -> maybe: torch_chunk(input, chunks, dim)
unbind(input, dim=0) -> maybe: torch_unbind(input, dim)
unflatten(input, dim, sizes) -> maybe: unflattened(input, dim, sizes)
narrow(input, dim, start, length) -> view: torch_narrow(input, dim, start, length)
select(input, dim, index) -> view: taken(input, with_rank(index, 0), dim)
index_select(input, dim, index): taken(input, with_rank(index, 1), dim)
gather(input, dim, index, *, sparse_grad=False): torch_gather(input, dim, index)
take(input, index): taken(input, index, None)
take_along_dim(input, indices, dim): numpy.take_along_axis(input, indices, dim)
masked_fill(input, mask, value): where(mask, with_rank(value, 0), input)
broadcast_to(input, size) -> maybe: numpy.broadcast_to(input, expanded_shape(input, size))
repeat_interleave(input, repeats, dim=None): numpy.repeat(input, repeats, dim)
movedim moveaxis(input, source, destination) -> view: numpy.moveaxis(input, source, destination)
roll(input, shifts, dims=None): numpy.roll(input, shifts, dims)
fliplr(input): numpy.flip(input, 1)
flipud(input): numpy.flip(input, 0)
tril(input, diagonal=0): numpy.tril(input, diagonal)
triu(input, diagonal=0): numpy.triu(input, diagonal)
diagonal(input, offset=0, dim1=0, dim2=1) -> maybe: numpy.diagonal(input, offset, dim1, dim2)
diag_embed(input, offset=0, dim1=-2, dim2=-1): expand_dims(input, -1) * eye(length(input, -1))
argmax(input, dim=None, keepdim=False): numpy.argmax(input, dim, keepdims=keepdim)
argmin(input, dim=None, keepdim=False): numpy.argmin(input, dim, keepdims=keepdim)
sort(input, dim=-1, descending=False, *, stable=False): torch_sorted(input, dim, descending, None)
argsort(input, dim=-1, descending=False, *, stable=False):
    torch_member(torch_sorted(input, dim, descending, None), 1)
topk(input, k, dim=-1, largest=True, sorted=True): torch_sorted(input, dim, largest, k)
""",
)

table(
    "torch",
    """
split(tensor, split_size_or_sections, dim=0) -> maybe:
    torch_split(tensor, split_size_or_sections, dim)
flip(input, dims): numpy.flip(input, dims)
meshgrid(*tensors, indexing='ij') -> maybe: numpy.meshgrid(*spread(tensors), indexing=indexing)
tril_indices(row, col, offset=0, *, device=None): stack(numpy.tril_indices(row, offset, col))
triu_indices(row, col, offset=0, *, device=None): stack(numpy.triu_indices(row, offset, col))
tile(input, dims): numpy.tile(input, dims)
""",
)

table(
    "torch.Tensor",
    """
split(input, split_size, dim=0) -> maybe: torch_split(input, split_size, dim)
flip(input, *axes, dims=None): numpy.flip(input, spread(axes, dims))
tile repeat(input, *sizes): numpy.tile(input, spread(sizes))
expand(input, *sizes) -> maybe: numpy.broadcast_to(input, expanded_shape(input, spread(sizes)))
expand_as(input, other) -> maybe: numpy.broadcast_to(input, shape(other))
""",
)
