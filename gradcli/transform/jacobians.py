"""Whole Jacobians and Hessians, as one matrix with a column for each wanted entry."""

from collections.abc import Sequence

from gradcli.gates.record import placeholder
from gradcli.graph.nodes import Node
from gradcli.transform.batching import batched
from gradcli.transform.derivation import Derivation
from gradcli.transform.products import packed, pulled_back, pushed_forward

# So many numbers take the forward mode even beside a shorter output, since that may grow.
_FEW = 16
_AS_FLOATS = "np.array([{}], dtype=np.float64)"


def jacobian(derivation: Derivation) -> Node:
    """In the mode that takes fewer directions."""
    output, wanted, matrices = derivation.output, derivation.program.wrt, _Matrices(derivation)
    parts = {node: _entries_read(derivation, node) for node in wanted}
    count = sum(len(parts[node]) or node.size for node in wanted)
    rows = _listed_numbers(output)
    if rows and len(rows) <= count:
        return matrices.by_rows(rows)
    are_numbers = all(parts[node] or not node.shape for node in wanted)
    if count > max(output.size, _FEW if are_numbers else 0):
        return matrices.joined(matrices.backward(output, wanted), axis=1)
    if not any(node.shape for node in wanted):
        return matrices.by_columns(wanted)
    return matrices.joined([matrices.forward(node, parts[node]) for node in wanted], axis=1)


def hessian(derivation: Derivation) -> Node:
    """Of two blocks that mirror each other, only the one with fewer rows is worked out."""
    wanted, matrices = derivation.program.wrt, _Matrices(derivation)
    ordered = sorted(wanted, key=lambda node: node.size)
    are_numbers = not any(node.shape for node in wanted)
    blocks: dict[tuple[Node, Node], Node] = {}
    for at, row in enumerate(ordered):
        gradient, rest = derivation.gradients[row], ordered[at:]
        found = (matrices.slopes if are_numbers else matrices.backward)(gradient, rest)
        for column, block in zip(rest, found, strict=True):
            blocks[column, row] = matrices.made("a.T", a=block) if block.shape else block
            blocks[row, column] = block
    table = [[blocks[row, column] for column in wanted] for row in wanted]
    if are_numbers:
        return matrices.table(table)
    return matrices.joined([matrices.joined(row, axis=1) for row in table], axis=0)


def _listed_numbers(output: Node) -> Sequence[Node]:
    """The entries of an output that has the same number of them at any sizes."""
    if not output.shape:
        return [output]
    return output.operands if output.gate.name == "stack" and len(output.shape) == 1 else []


def _entries_read(derivation: Derivation, vector: Node) -> list[Node]:
    """p[0], p[1] and so on, if a vector is read in no other way."""
    users = [n for n in derivation.nodes if vector in n.operands and n.gate.name != "size"]
    is_by_entry = all(n.gate.name == "index" and not n.shape and not n.operands[1:] for n in users)
    return users if is_by_entry and len(vector.shape) == 1 else []


class _Matrices:
    def __init__(self, derivation: Derivation) -> None:
        self._derivation, self._build = derivation, derivation.build
        self._one = derivation.graph.constant(1)

    def made(self, formula: str, **names: object) -> Node:
        with self._derivation.assembling():
            return self._build.expand(formula, names)

    def table(self, rows: Sequence[Sequence[Node]]) -> Node:
        """A matrix of numbers, written out."""
        return self._listed([self._listed(row, "[{}]") for row in rows], _AS_FLOATS)

    def _listed(self, parts: Sequence[Node], template: str) -> Node:
        code = template.format(", ".join(map(placeholder, range(len(parts)))))
        shape = (len(parts), *parts[0].shape)
        with self._derivation.assembling():
            return self._build.graph.add("spelt", *parts, code=code, like=shape, stem="row")

    def stacked(self, parts: Sequence[Node], axis: int) -> Node:
        with self._derivation.assembling():
            return self._build.add("stack", *parts, axis=axis)

    def joined(self, blocks: Sequence[Node], axis: int) -> Node:
        with self._derivation.assembling():
            return self._build.add("concatenate", *blocks, axis=axis) if blocks[1:] else blocks[0]

    def slopes(self, number: Node, wanted: Sequence[Node]) -> list[Node]:
        return list(pulled_back(self._derivation, {number: self._one}, wanted).values())

    def by_rows(self, numbers: Sequence[Node]) -> Node:
        wanted = self._derivation.program.wrt
        rows = [self.slopes(number, wanted) for number in numbers]
        if not any(node.shape for node in wanted):
            return self.table(rows)
        return self.stacked([packed(self._derivation, row) for row in rows], axis=0)

    def by_columns(self, numbers: Sequence[Node]) -> Node:
        return self.stacked([self._column(number) for number in numbers], axis=1)

    def backward(self, output: Node, wanted: Sequence[Node]) -> list[Node]:
        """The block of each wanted input, in reverse mode."""
        if not output.shape:
            return [
                self.made("reshape(a, shape=(1, -1))", a=a) for a in self.slopes(output, wanted)
            ]
        seed = self._seed(output)
        gradients = pulled_back(self._derivation, {output: seed}, wanted)
        return self._along_each_entry(list(gradients.values()), seed, output)

    def forward(self, node: Node, entries: Sequence[Node]) -> Node:
        """The block of one input, in forward mode. `entries` are all that is read of it."""
        derivation = self._derivation
        if not node.shape:
            return self.made("a[:, None]", a=self._column(node))
        if entries:
            block = self.made("zeros(shape=(n, a.size))", n=self._count(derivation.output), a=node)
            for entry in entries:
                names = {"a": block, "b": self._column(entry)}
                block = self.made(
                    "put(a, b, index=each, add=True)",
                    **names,
                    each=(slice(None), *entry.options["index"]),
                )
            return block
        seed = self._seed(node)
        changes = pushed_forward(derivation, [derivation.output], {node: seed})
        return self.made("a.T", a=self._along_each_entry(changes, seed, node)[0])

    def _column(self, number: Node) -> Node:
        derivation = self._derivation
        changes = pushed_forward(derivation, [derivation.output], {number: self._one})
        return packed(derivation, changes)

    def _count(self, array: Node) -> Node:
        """Of its entries; if possible from an input, so that it need not be computed for this."""
        if array.shape[1:]:
            return self.made("a.size", a=array)
        with self._derivation.assembling():
            return self._build.graph.size(*self._build.sizes.witness(array, 0))

    def _seed(self, like: Node) -> Node:
        with self._derivation.assembling():
            return self._build.variable_for(self._build.zero(like), like)

    def _along_each_entry(self, roots: Sequence[Node], seed: Node, like: Node) -> list[Node]:
        """For each root a matrix: its entries, with a row for each entry of the seed."""
        count = self._count(like)
        units = self.made("eye(shape=(n, n))", n=count)
        if like.shape[1:]:
            sizes = (self.made(f"a.shape[{axis}]", a=like) for axis in range(len(like.shape)))
            units = self.made("reshape(a, shape=shape)", a=units, shape=(count, *sizes))
        with self._derivation.assembling():
            found = batched(self._build, roots, seed, units, count)
        flat = "reshape(a, shape=(n, -1))"
        return [a if len(a.shape) == 2 else self.made(flat, a=a, n=count) for a in found]
