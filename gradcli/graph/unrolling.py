"""A graph with its loops written out, round by round."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from gradcli.core import limits
from gradcli.core.errors import GradError
from gradcli.gates import CONSTANT, INPUT
from gradcli.gates.looping import COUNTER, ENTER, HAND_ON, LEAVE
from gradcli.gates.record import ShapeError, map_option
from gradcli.graph.loops import end_of, nest
from gradcli.graph.nodes import Graph, Node, Sweep, evaluate, with_their_loops


class Unrolled:
    """`of` gives the node that stands for each; in a loop, for its latest round."""

    def __init__(self, roots: Sequence[Node]) -> None:
        self._graph = Graph()
        self._nest = nest(sorted(with_their_loops(roots), key=lambda node: node.turn))
        self._sweeps = Counter(sweep.counter for sweep in self._nest if sweep)
        self._rounds: dict[tuple[Node, tuple[int, ...]], dict[Node, Node]] = {}
        self.of: dict[Node, Node] = {}
        self._visit(self._nest[None], ())
        self.nodes = self._graph.nodes

    def _visit(self, items: Sequence[Node | Sweep], indices: tuple[int, ...]) -> None:
        for item in items:
            if isinstance(item, Sweep):
                self._loop(item, indices)
            elif item.gate is LEAVE:
                self.of[item] = self.of[item.operands[1]]
            elif item.gate is not ENTER and item.gate is not COUNTER:
                self.of[item] = self._copy(item)

    def _loop(self, sweep: Sweep, outer: tuple[int, ...]) -> None:
        of, counter, items = self.of, sweep.counter, self._nest[sweep]
        own = [item for item in items if isinstance(item, Node)]
        states = [node for node in own if node.gate is ENTER]
        values = range(*(int(evaluate(of[bound])) for bound in counter.operands))
        of.update({state: of[state.operands[0]] for state in states})
        for value in reversed(values) if sweep.is_reversed else values:
            if len(self._graph.nodes) > limits.UNROLLED_STAGES:
                limit = f"{limits.UNROLLED_STAGES:,} stages in all its rounds"
                raise GradError(f"this loop is over the limit of {limit}", counter.place)
            indices = (*outer, value)
            of.update(self._rounds.get((counter, indices), {}))
            of[counter] = self._graph.constant(value)
            self._visit(items, indices)
            if self._sweeps[counter] > 1:
                self._rounds.setdefault((counter, indices), {}).update({n: of[n] for n in own})
            of.update({state: of[end_of(state)] for state in states})

    def _copy(self, node: Node) -> Node:
        graph, of = self._graph, self.of
        if node.gate is INPUT:
            graph.nodes.append(node)
            return node
        if node.gate is CONSTANT:
            return graph.constant(node.value, node.options["symbol"])
        if node.gate is HAND_ON:
            return of[node.operands[0]]

        def current(leaf: Any) -> Any:
            return of[leaf] if isinstance(leaf, Node) else leaf

        graph.place, graph.wire = node.place, node.wire
        given = node.given_options().items() if node.options else ()
        options = {key: map_option(option, current) for key, option in given}
        try:
            new = graph.add(node.gate.name, *[of[each] for each in node.arguments], **options)
        except ShapeError as error:
            raise GradError(f"in a later round of the loop: {error}", node.place) from None
        new.kind, new.name = node.kind, new.name or node.name
        is_counted = node.sweep and node.kind == "integer" and not node.shape
        return graph.constant(evaluate(new)) if is_counted else new
