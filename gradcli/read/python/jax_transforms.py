"""JAX's functions that take a function or a tree: `scan` and `vmap`, written out, and tree maps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gradcli.read import libraries
from gradcli.read.python.iteration import iterate
from gradcli.read.python.memory import Cell, new_cell
from gradcli.read.python.settings import as_setting
from gradcli.read.python.values import Function, Imported, Items, Table, built, node_of

if TYPE_CHECKING:
    from gradcli.read.python.expression_walker import ExpressionWalker

Apply = Callable[[Any, list[Any]], Any]  # calls a function of the source's


@dataclass(frozen=True, eq=False)
class Mapped(Imported):
    """What `vmap` returns."""

    function: Function
    in_axes: Any


def _over_leaves(walker: "ExpressionWalker", act: Callable[..., Any], trees: Sequence[Any]) -> Any:
    """A tree like the others, of `act` on the leaves that stand at one place in them all."""
    first = trees[0]
    if not isinstance(first, Table | Items | tuple):
        return None if first is None else act(*trees)
    walker.ops.count_work(len(first))
    if any(type(tree) is not type(first) or _keys(tree) != _keys(first) for tree in trees):
        raise walker.ops.error("these trees differ in their lengths or keys")
    parts = {key: _over_leaves(walker, act, [tree[key] for tree in trees]) for key in _keys(first)}
    if isinstance(first, Table):
        return Table(parts)
    return built(parts.values()) if isinstance(first, Items) else tuple(parts.values())


def _keys(tree: Any) -> list[Any]:
    """JAX goes through a dict in the order of its keys."""
    if isinstance(tree, Table):
        return sorted(tree, key=lambda key: (type(key).__name__, key))
    return list(range(len(tree)))


def _leaves(walker: "ExpressionWalker", _: Apply, tree: Any) -> Items:
    leaves = built(())
    _over_leaves(walker, leaves.append, [tree])
    return leaves


def _tree_map(walker: "ExpressionWalker", apply: Apply, f: Any, tree: Any, *rest: Any) -> Any:
    return _over_leaves(walker, lambda *leaves: apply(f, list(leaves)), [tree, *rest])


def _rows(walker: "ExpressionWalker", apply: Apply, tree: Any) -> list[Any]:
    """A tree of arrays, as a tree for each row."""
    leaves = _leaves(walker, apply, tree)
    if not leaves or not all(isinstance(leaf, Cell) for leaf in leaves):
        raise walker.ops.error("this needs arrays to go through")
    columns = {id(leaf): iterate(walker, leaf) for leaf in leaves}
    count, *others = {len(column) for column in columns.values()}
    if others or not count:
        raise walker.ops.error("these arrays must have one length, of at least 1")

    def row(at: int) -> Any:
        return _over_leaves(walker, lambda leaf: columns[id(leaf)][at], [tree])

    return list(map(row, range(count)))


def _stacked(walker: "ExpressionWalker", trees: list[Any]) -> Any:
    def stack(*leaves: Any) -> Cell:
        nodes = tuple(node_of(walker.heap, leaf) for leaf in leaves)
        stacked = libraries.call(walker.ops, "numpy.stack", [nodes], {})
        return new_cell(stacked, "jax", all(getattr(leaf, "is_whole", False) for leaf in leaves))

    return _over_leaves(walker, stack, trees)


def _scan(
    walker: "ExpressionWalker", apply: Apply, f: Any, init: Any, xs: Any = None, length: Any = None
) -> tuple[Any, Any]:
    if xs is None and length is not None:
        count = walker.ops.held_whole(node_of(walker.heap, length))
        walker.ops.count_work(count)
        rows = [None] * count
    else:
        rows = _rows(walker, apply, xs)
    carry, outputs = init, []
    for row in rows:
        pair = apply(f, [carry, row])
        if not isinstance(pair, tuple | Items) or len(pair) != 2:
            raise walker.ops.error("the function of a scan must return (carry, output)")
        carry, output = pair
        outputs.append(output)
    return carry, _stacked(walker, outputs) if outputs else None


def _vmap(walker: "ExpressionWalker", _: Apply, fun: Any, in_axes: Any = 0) -> Mapped:
    def axis(value: Any) -> Any:
        setting = as_setting(walker.heap, value) if isinstance(value, Cell) else value
        if setting not in (0, None):
            raise walker.ops.error("vmap is read only with in_axes of 0 or None")
        return setting

    is_each = isinstance(in_axes, tuple | Items)
    return Mapped("jax.vmap", fun, tuple(map(axis, in_axes)) if is_each else axis(in_axes))


def call_mapped(walker: "ExpressionWalker", apply: Apply, mapped: Mapped, *given: Any) -> Any:
    axes = mapped.in_axes if isinstance(mapped.in_axes, tuple) else (mapped.in_axes,) * len(given)
    if len(axes) != len(given):
        raise walker.ops.error("in_axes needs an entry for each argument")
    batched = Table({at: given[at] for at, axis in enumerate(axes) if axis == 0})
    results = [
        apply(mapped.function, [row.get(at, whole) for at, whole in enumerate(given)])
        for row in _rows(walker, apply, batched)
    ]
    return _stacked(walker, results)


TRANSFORMS: dict[str, Callable[..., Any]] = {
    "jax.lax.scan": _scan,
    "jax.vmap": _vmap,
    **dict.fromkeys(("jax.tree_util.tree_leaves", "jax.tree.leaves"), _leaves),
    **dict.fromkeys(("jax.tree_util.tree_map", "jax.tree.map"), _tree_map),
}
