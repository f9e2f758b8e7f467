"""Works out where gradients must be summed, in a way that holds for other sizes too.

Each axis is followed through the program as a `Dim`. Where the backward pass relies on two axes
being equal, or on one being 1, and NumPy would not insist, the code checks it. Where the sizes
at hand cannot tell which operand will grow (one column, say), the sum is left to run time.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from gradcli.gates.record import ONE, Dim, placeholder
from gradcli.graph.nodes import Node

Dims = tuple[Dim, ...]


class Expectation(NamedTuple):
    """A template that checks the shape of one operand of a stage."""

    stage: Node
    template: str


class Broadcasting:
    def __init__(self, nodes: Sequence[Node], varied: Collection[Node]) -> None:
        self.expectations: list[Expectation] = []
        self._varied = varied
        self._dims: dict[Node, Dims] = {}
        self._same: dict[int, Dim] = {}
        self._summed: dict[tuple[Node, int], list[int]] = {}
        self._at_run_time: set[tuple[Node, int]] = set()
        for node in nodes:
            if node.shape or any(operand.shape for operand in node.operands):
                self._follow(node)

    def is_full(self, operand: Node, stage: Node) -> bool:
        """Whether the operand has the stage's shape, whatever the sizes."""
        return list(map(id, self._of(operand))) == list(map(id, self._of(stage)))

    def summed(self, template: str, stage: Node, position: int) -> str:
        """A share of the gradient, summed to its operand's shape."""
        operand, name = stage.operands[position], placeholder(position)
        if stage.gate.stretches and position:
            return (
                f"unbroadcast({template}, {name}.shape)" if operand.shape else f"np.sum({template})"
            )
        if not stage.shape or (stage, position) not in self._summed:
            return template
        if not operand.shape:
            return f"({template}).sum()"
        if (stage, position) in self._at_run_time:
            return f"unbroadcast({template}, {name}.shape)"
        leading, kept = range(len(stage.shape) - len(operand.shape)), self._summed[stage, position]
        for axes, keep in ((leading, ""), (kept, ", keepdims=True")):
            if axes:
                template = f"({template}).sum(axis={tuple(axes) if axes[1:] else axes[0]}{keep})"
        return template

    def _find(self, dim: Dim) -> Dim:
        while id(dim) in self._same:
            dim = self._same[id(dim)]
        return dim

    def _of(self, node: Node) -> Dims:
        return tuple(map(self._find, self._dims.get(node, ())))

    def _follow(self, node: Node) -> None:
        dims = [self._of(operand) for operand in node.operands]
        wanted: dict[int, dict[int, str]] = {}  # operand -> axis -> the size it must have
        result = node.gate.shape(dims, **node.options) if node.gate.shape else node.shape
        core = 0 if node.gate.elementwise else node.gate.core(node.use)
        if core is not None and dims:
            self._summed.update({(node, position): [] for position in range(len(dims))})
            aligned = [self._align(node, axis, wanted) for axis in range(-len(result), -core)]
            result = (*aligned, *result[len(aligned) :])
        if node in self._varied:
            for (first, first_axis), (other, axis) in node.gate.same_axes(node.use):
                size = f"{placeholder(first)}.shape[{first_axis}]"
                self._require(node, other, axis, dims[first][first_axis], size, wanted)
        self._dims[node] = tuple(size if isinstance(size, Dim) else Dim(size) for size in result)
        for position, sizes in wanted.items():
            self.expectations.append(Expectation(node, _expectation(node, position, sizes)))

    def _require(
        self,
        node: Node,
        position: int,
        axis: int,
        dim: Dim,
        size: str,
        wanted: dict[int, dict[int, str]],
    ) -> None:
        own, dim = self._of(node.operands[position])[axis], self._find(dim)
        if own is not dim:
            wanted.setdefault(position, {})[axis % len(node.operands[position].shape)] = size
            own, dim = (dim, own) if own is ONE else (own, dim)
            self._same[id(own)] = dim

    def _align(self, node: Node, axis: int, wanted: dict[int, dict[int, str]]) -> Dim:
        """The result's size along one axis, counted from the end."""
        size, operands = node.shape[axis], node.operands
        dims = {i: self._of(o)[axis] for i, o in enumerate(operands) if len(o.shape) >= -axis}
        active = [i for i in dims if node in self._varied and operands[i] in self._varied]
        for i in active:
            if dims[i] == 1 and size > 1:
                self._require(node, i, axis, ONE, "1", wanted)
        dims = {i: self._find(dim) for i, dim in dims.items()}
        free = {id(dim): dim for dim in dims.values() if dim is not ONE}
        for i in active:
            if dims[i] is ONE and free:
                self._summed[node, i].append(axis % len(operands[i].shape))
        if len(free) < 2:
            return next(iter(free.values()), ONE)

        full = [i for i in active if dims[i] is not ONE]
        if size == 1:
            unsure = [i for i in full if not _sets_the_shape(node, i)]
            self._at_run_time.update((node, i) for i in unsure)
            full = [i for i in full if i not in unsure]
        if not full:
            return Dim(size)
        anchor = full[0]
        for i in full[1:]:
            own_axis = axis % len(operands[anchor].shape)
            self._require(
                node, i, axis, dims[anchor], f"{placeholder(anchor)}.shape[{own_axis}]", wanted
            )
        if any(self._find(dim) is not self._find(dims[anchor]) for dim in free.values()):
            own_axis = axis % len(operands[anchor].shape)
            wanted.setdefault(anchor, {})[own_axis] = f"out.shape[{axis % len(node.shape)}]"
        return self._find(dims[anchor])


def _sets_the_shape(node: Node, position: int) -> bool:
    """Whether an operand with an axis of size 1 is sure to grow whenever the stage does."""
    if node.gate.name == "logistic_loss":
        return position != 1
    others = [operand for i, operand in enumerate(node.operands) if i != position]
    return node.size > 1 and all(operand.size == 1 for operand in others)


def _expectation(node: Node, position: int, sizes: dict[int, str]) -> str:
    name, rank = placeholder(position), len(node.operands[position].shape)
    parts = [sizes.get(axis, f"{name}.shape[{axis}]") for axis in range(rank)]
    for other, like in ((placeholder(i), operand) for i, operand in enumerate(node.operands)):
        if parts == [f"{other}.shape[{axis}]" for axis in range(len(like.shape))]:
            return f"expect_shape({name}, {other}.shape)"
    if parts == [f"out.shape[{axis}]" for axis in range(len(node.shape))]:
        return f"expect_shape({name}, out.shape)"
    return f"expect_shape({name}, ({', '.join(parts)},))"
