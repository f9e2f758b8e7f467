"""Adds the nodes of a backward pass as a person would write them."""

from collections.abc import Callable
from functools import reduce

from gradcli.gates import CONSTANT, INPUT
from gradcli.gates.record import ONE
from gradcli.graph.nodes import Graph, Node, with_its_shape
from gradcli.graph.patterns import Rewriter
from gradcli.graph.sizes import Sizes
from gradcli.transform.patterns import SIMPLIFYING


class Simplifier(Rewriter):
    def __init__(
        self, graph: Graph, sizes: Sizes, has_name: Callable[[Node], bool], is_compact: bool
    ) -> None:
        super().__init__(graph, SIMPLIFYING)
        self.sizes, self.is_compact, self._has_name = sizes, is_compact, has_name
        self.rewritten = {node: node for node in graph.nodes}  # the forward pass stays as it is
        # The gradients that get a variable, each with the node that it is the gradient of.
        self.kept: dict[Node, Node] = {}
        self.flat: set[Node] = set()  # stages of a backward pass that stand beside a flat stretch

    def is_opaque(self, node: Node) -> bool:
        return node in self.kept or (node.wire is None and self._has_name(node))

    def size(self, array: Node, axis: int | None) -> Node:
        array = with_its_shape(array)
        if twin := self.sizes.twin(array):
            return self.graph.size(twin, axis)
        if axis is None:
            sizes = (self.size(array, axis) for axis in range(len(array.shape)))
            return reduce(lambda a, b: self.add("multiply", a, b), sizes)
        if self.sizes.of(array)[axis] is ONE:
            return self.graph.constant(1)
        witness = self.sizes.witness(array, axis)
        if witness.node.gate.name == "zeros" and not self._has_name(witness.node):
            size = witness.node.given_options()["shape"][witness.axis]
            return size if isinstance(size, Node) else self.graph.constant(size)
        return self.graph.size(*witness)

    def zero(self, like: Node) -> Node:
        return self.expand("zeros(shape=a.shape)" if like.shape else "0.0", {"a": like})

    def fitted(self, share: Node, stage: Node, position: int) -> Node:
        """A rule's result in its operand's shape: summed, where the operand was broadcast."""
        gate, operand = stage.gate, stage.operands[position]
        if not share.shape:
            return share
        if not (gate.elementwise or gate.stretches or gate.core(stage.use)):
            self.sizes.declare_same(share, operand)
            return share
        if not operand.shape:
            return self.add("sum", share, axis=None, keepdims=False)
        added = len(share.shape) - len(operand.shape)
        pairs = list(zip(self.sizes.of(operand), self.sizes.of(share)[added:], strict=True))
        if any(own is not ONE and own is not full for own, full in pairs):
            return self.expand("unbroadcast(d, shape=a.shape)", {"d": share, "a": operand})
        stretched = [axis for axis, (own, full) in enumerate(pairs) if own is not full]
        for axes, keepdims in ((range(added), False), (stretched, True)):
            if axes:
                axis = tuple(axes) if axes[1:] else axes[0]
                share = self.add("sum", share, axis=axis, keepdims=keepdims)
        return share

    def accumulated(
        self, node: Node, before: Node | None, share: Node, is_state: bool = False
    ) -> Node:
        """The gradient of a node with one more share. It gets a variable if the node has one."""
        add = self.add if self.is_compact or node.shape else self.graph.add
        total = add("add", before, share) if before else share
        if not (is_state or self._has_name(node)):
            return total
        if total.gate.name != "broadcast":
            return self._keep(total, node)
        if node.gate is INPUT:
            return total
        thin = self._keep(total.operands[0], node)  # its copies are made only where needed
        return self.graph.add("broadcast", thin, **total.given_options())

    def _keep(self, total: Node, node: Node) -> Node:
        if not self.is_compact:
            return self.variable_for(total, node)
        is_trivial = total.fixed or total.gate is CONSTANT or (node.shape and not total.shape)
        if total.wire and not is_trivial:
            self.kept.setdefault(total, node)
        return total

    def variable_for(self, total: Node, node: Node) -> Node:
        """A gradient as a node of its own, even where it only repeats another."""
        variable = self.graph.add("copy", total, serial=len(self.graph.nodes))
        self.kept[variable] = node
        return variable

    def returned(self, total: Node | None, node: Node) -> Node:
        """The gradient of an input, as a variable that belongs to no other input."""
        if total is None:
            return self.variable_for(self.zero(node), node)
        owner = self.kept.get(total)
        if owner is node:
            return total
        if total.wire and not total.fixed and not (owner and owner.gate is INPUT):
            self.kept[total] = node
            return total
        return self.variable_for(total, node)
