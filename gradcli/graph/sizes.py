"""Follows each axis through a graph, so that code made at one size is right at others.

An axis is a `Dim`. Where the backward pass relies on two being equal, or on one being 1, and NumPy
would not insist, that is an `Assumption` for the code to check. Where the sizes at hand cannot tell
which operand will grow (one column, say), the axes stay apart and the sum is left to run time.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from gradcli.gates import INPUT
from gradcli.gates.definitions import Product
from gradcli.gates.looping import LEAVE
from gradcli.gates.record import ONE, Dim, Slot, map_option
from gradcli.graph.nodes import Node, ancestors

Dims = tuple[Dim, ...]
_SIZE_OPTIONS = ("shape", "bounds", "classes")


class Witness(NamedTuple):
    """An axis from which code can read a size."""

    node: Node
    axis: int


class Assumption(NamedTuple):
    size: Witness
    like: Witness | None  # None: the size is 1
    or_one: bool = False


class Sizes:
    def __init__(
        self, nodes: Sequence[Node], varied: Collection[Node], has_name: Callable[[Node], bool]
    ) -> None:
        """Only `nodes` bring assumptions. Nodes that are added later follow from them."""
        self.assumptions: list[Assumption] = []
        self._has_name = has_name
        self._dims: dict[Node, Dims] = {}
        self._made: dict[Any, Dim] = {}
        self._witnesses: dict[int, Witness] = {}
        self._in_products: set[int] = set()
        self._varied: Collection[Node] | None = varied
        arrays = [node for node in nodes if node.shape or any(o.shape for o in node.operands)]
        for node in arrays:
            self._follow(node)
            for axis, dim in enumerate(self.of(node)):
                self._offer(dim, Witness(node, axis))
        self._varied = None
        named = sorted((n for n in arrays if has_name(n) and not n.sweep), key=self._rank)
        self._twins = {self._key(node): node for node in reversed(named)}

    def of(self, node: Node) -> Dims:
        if node.shape and node not in self._dims:
            for each in ancestors([node], lambda each: not each.shape or each in self._dims):
                if each.shape and each not in self._dims:
                    self._follow(each)
        return tuple([dim.root for dim in self._dims.get(node, ())])

    def same(self, a: Node, b: Node) -> bool:
        """Whether two nodes have one shape, whatever the sizes."""
        return a.shape == b.shape and self._key(a) == self._key(b)

    def fits(self, small: Node, large: Node) -> bool:
        """Whether one node broadcasts to another's shape, whatever the sizes."""
        pairs = zip(self.of(small)[::-1], self.of(large)[::-1], strict=False)
        return len(small.shape) <= len(large.shape) and all(a.fits(b) for a, b in pairs)

    def declare_same(self, node: Node, like: Node) -> None:
        """For a shape that is so by construction."""
        for dim, other in zip(self.of(node), self.of(like), strict=True):
            self._merge(dim.root, other.root)

    def assume_same(self, node: Node, like: Node) -> None:
        for axis, (dim, other) in enumerate(zip(self.of(node), self.of(like), strict=True)):
            self._offer(dim, Witness(node, axis))
            self._offer(other, Witness(like, axis))  # the output may not depend on `like`
            self._assume(dim, other)

    def twin(self, node: Node) -> Node | None:
        """A value of the same shape that has a name, so that asking for its size costs nothing."""
        return node if self._has_name(node) and not node.sweep else self._twins.get(self._key(node))

    def witness(self, node: Node, axis: int) -> Witness:
        def is_better(other: Node) -> bool:
            return self._rank(other) < 2 or bool(node.wire and not other.sweep)

        found = self._witnesses.get(id(self.of(node)[axis]))
        return found if found and is_better(found.node) else Witness(node, axis)

    def _key(self, node: Node) -> tuple[int, ...]:
        return tuple(map(id, self.of(node)))

    def _rank(self, node: Node) -> int:
        """How little is gained by reading a size from this node."""
        if node.gate is INPUT:
            return int(node.kind != "real")
        # Zeros that code holds on to cannot be filled in place.
        is_dear = not self._has_name(node) or node.gate.name == "zeros"
        return 1 + is_dear + 2 * bool(node.sweep)

    def _offer(self, dim: Dim, witness: Witness) -> None:
        held = self._witnesses.setdefault(id(dim), witness)
        if self._rank(witness.node) < self._rank(held.node):
            self._witnesses[id(dim)] = witness

    def _merge(self, dim: Dim, other: Dim) -> None:
        gone, kept = (other, dim) if dim is ONE else (dim, other)
        if gone is not kept:
            gone.merge_into(kept)
            if id(gone) in self._witnesses:
                self._offer(kept, self._witnesses[id(gone)])
            if id(gone) in self._in_products:
                self._in_products.add(id(kept))

    def _assume(self, dim: Dim, other: Dim, or_one: bool = False) -> None:
        dim, other = dim.root, other.root
        dim, other = (other, dim) if dim is ONE else (dim, other)
        if dim is other:
            return
        like = None if other is ONE else self._witnesses[id(other)]
        self.assumptions.append(Assumption(self._witnesses[id(dim)], like, or_one))
        if or_one:
            other.covers.append(dim)
        else:
            self._merge(dim, other)

    def _follow(self, node: Node) -> None:
        gate, dims = node.gate, [self.of(operand) for operand in node.operands]
        use = node.use
        if gate is LEAVE and self._varied is not None:  # a state keeps its shape
            self.assume_same(*node.operands)
        for (first, first_axis), (second, axis) in gate.same_axes(use):
            pair = dims[second][axis].root, dims[first][first_axis].root
            if gate.insists or self._varied is None:
                self._merge(*pair)
            elif node in self._varied:
                self._assume(*pair)
        result = gate.shape(dims, **self._sized_options(node)) if gate.shape else node.shape
        core = 0 if gate.elementwise else gate.core(use)
        if core is not None and dims:
            aligned = [self._align(node, axis) for axis in range(-len(result), -core)]
            result = (*aligned, *result[len(aligned) :])
        # The same gate on the same sizes gives the same sizes.
        slots = node.operands[len(node.arguments) :]
        recipe = (gate, repr(node.options), *slots, *map(self._key, node.arguments))
        key = node if gate is INPUT else recipe
        self._dims[node] = tuple(
            size if isinstance(size, Dim) else self._made.setdefault((key, axis), Dim(size))
            for axis, size in enumerate(result)
        )
        if isinstance(gate.definition, Product):
            self._in_products.update(self._key(node))

    def _sized_options(self, node: Node) -> dict[str, Any]:
        def sized(leaf: Any) -> Any:
            if not isinstance(leaf, Slot):
                return leaf
            size = node.operands[leaf.position]
            if size.gate.name == "size" and size.options["axis"] is not None:
                return Slot(leaf.position, self.of(size.operands[0])[size.options["axis"]])
            return Slot(leaf.position, self._made.setdefault(size, Dim(leaf.value)).root)

        return {
            key: map_option(option, sized) if key in _SIZE_OPTIONS else option
            for key, option in node.options.items()
        }

    def _align(self, node: Node, axis: int) -> Dim:
        """The size along one axis, counted from the end, of operands that broadcast together."""
        held = [(each, self.of(each)[axis]) for each in node.arguments if len(each.shape) >= -axis]
        dims = list({id(dim): dim for _, dim in held if dim is not ONE}.values())
        for dim in dims.copy():
            if any(other is not dim and dim.fits(other) for other in dims):
                dims = [other for other in dims if other is not dim]
        if len(dims) < 2:
            return dims[0] if dims else ONE
        leader = self._leader(node, held, dims) if self._may_assume(node, dims) else None
        if leader is None:
            return self._largest_of(dims)
        varied = {id(dim) for each, dim in held if each in (self._varied or ())}
        for dim in dims:
            if dim > 1 or dim is leader:
                self._assume(dim, leader)
            elif leader > 1 and id(dim) in varied:
                self._assume(dim, ONE)
            else:
                self._assume(dim, leader, or_one=True)
        return leader

    def _may_assume(self, node: Node, dims: list[Dim]) -> bool:
        """Where no gradient depends on it, only what the check of the inputs can say for free."""
        witnesses = [self._witnesses.get(id(dim)) for dim in dims]
        if self._varied is None or None in witnesses:
            return False
        return node in self._varied or not any(w and self._rank(w.node) for w in witnesses)

    def _leader(self, node: Node, held: list[tuple[Node, Dim]], dims: list[Dim]) -> Dim | None:
        """The axis that the result follows. Among axes of size 1, that is the one to grow."""
        if max(dims) > 1:
            return max(dims)
        growing = [dim for dim in dims if id(dim) in self._in_products]
        arrays = [dim for each, dim in held if each.size > 1 and dim is not ONE]
        return next((found[0] for found in (growing, arrays) if len(found) == 1), None)

    def _largest_of(self, dims: list[Dim]) -> Dim:
        key = frozenset(map(id, dims))
        if key not in self._made:
            self._made[key] = Dim(max(dims), largest_of=dims)
            if not self._in_products.isdisjoint(key):
                self._in_products.add(id(self._made[key]))
        return self._made[key].root
