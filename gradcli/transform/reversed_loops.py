"""A loop's reverse is a loop: it carries the states' gradients, and sums those from outside."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from gradcli.gates.looping import ENTER, LEAVE
from gradcli.graph.loops import Nest, carry, close_loop, end_of
from gradcli.graph.nodes import Node, Sweep
from gradcli.transform.simplify import Simplifier


class ReversedLoops:
    def __init__(
        self, build: Simplifier, totals: dict[Node, Node], held: Nest, varied: Collection[Node]
    ) -> None:
        self._build, self._totals, self._held, self._varied = build, totals, held, varied
        self._sums: dict[Sweep, dict[Node, Node]] = {}  # the state that sums each outer gradient
        self._unchanged: set[Node] = set()  # states whose gradient is the same in every round
        inner = (n for sweep in held if sweep for n in held[sweep] if isinstance(n, Node))
        self._uses = Counter(operand for node in inner for operand in node.operands)

    def send(self, node: Node, share: Node) -> None:
        """Add a share to a node's gradient."""
        build, totals, sweep = self._build, self._totals, self._build.graph.sweep
        outside_of = sweep.chain[len(node.sweep.chain) if node.sweep else 0 :] if sweep else ()
        for each in outside_of:
            if node not in self._sums[each]:
                totals[node] = self._carried(totals.get(node), node, node, each)
                self._sums[each][node] = totals[node]
        totals[node] = build.accumulated(node, totals.get(node), share, bool(outside_of))

    @contextmanager
    def reversed(self, loop: Sweep) -> Iterator[None]:
        """The sweep in which to go back through a loop's body."""
        graph, totals = self._build.graph, self._totals
        items = self._held[loop]
        states = [n for n in items if isinstance(n, Node) and n.leave and n in self._varied]
        sweep = graph.sweep = Sweep(loop.counter, graph.sweep, not loop.is_reversed)
        self._sums[sweep], arriving = {}, dict[Node, Node]()
        for state in states:
            assert state.leave
            graph.wire, total = (state.leave, 0), totals.get(state.leave)
            if total and self._passes_through(state):
                arriving[state] = total
            else:
                arriving[state] = self._carried(total, state, state.operands[0], sweep)
            self.send(end_of(state), arriving[state])
        yield
        ends = {summed: totals[node] for node, summed in self._sums[sweep].items()}
        for state in states:
            if arriving[state].sweep is sweep:
                graph.wire = state, 0
                ends[arriving[state]] = totals.get(state) or self._build.zero(state.operands[0])
        graph.wire = loop.counter, 0
        finals = close_loop(graph, ends)
        for gradient, final in finals.items():
            self._build.sizes.declare_same(final.operands[0], gradient)
            self._build.kept[final] = self._build.kept[final.operands[0]] = self._build.kept[
                gradient
            ]
        totals.update({node: finals[summed] for node, summed in self._sums[sweep].items()})
        for state in states:
            if state.operands[0] in self._varied:
                graph.wire = state, 0
                self.send(state.operands[0], finals.get(arriving[state], arriving[state]))

    def only_fills(self, store: Node) -> bool:
        return store.operands[0] in self._unchanged

    def _carried(self, total: Node | None, owner: Node, like: Node, sweep: Sweep) -> Node:
        state = carry(self._build.graph, total or self._build.zero(like), sweep)
        self._build.kept[state] = owner
        return state

    def _passes_through(self, state: Node) -> bool:
        """Whether the rounds only add to a state, or each fill a part of their own."""
        if state not in self._unchanged and (steps := self._steps(state)):
            fills = [step for step in steps if step.gate.name == "put" and not step.options["add"]]
            is_blank = state.operands[0] not in self._varied
            if not fills or (is_blank and len(steps) == 1 + sum(s.gate is LEAVE for s in steps)):
                counters = (s.counter for fill in fills for s in _sweeps_from(state, fill))
                if all(_is_indexed_by(fills[0], counter) for counter in counters):
                    self._unchanged |= {state, *(s.operands[1] for s in steps if s.gate is LEAVE)}
        return state in self._unchanged

    def _steps(self, state: Node) -> list[Node]:
        """The sums, stores and inner loops that lead from a state to its end; none if others do."""
        steps, node = [], end_of(state)
        # A leave reads its state too, and stands in a sweep only if its loop is an inner one.
        leave_counts = int(bool(state.leave and state.leave.sweep))
        if self._uses[node] != leave_counts or self._uses[state] != 1 + leave_counts:
            return []
        while node is not state:
            steps.append(node)
            if node.gate is LEAVE and (inner := self._steps(node.operands[1])):
                steps, node = steps + inner, node.operands[1].operands[0]
            elif node.gate.name in ("add", "subtract", "put"):
                node = node.operands[0]
            else:
                return []
            is_own = node.sweep is state.sweep and (node.gate is not ENTER or node is state)
            if (
                not is_own
                or node.shape != state.shape
                or (node is not state and self._uses[node] > 1)
            ):
                return []
        return steps


def _sweeps_from(state: Node, node: Node) -> tuple[Sweep, ...]:
    assert state.sweep and node.sweep
    return node.sweep.chain[len(state.sweep.chain) - 1 :]


def _is_indexed_by(store: Node, counter: Node) -> bool:
    """Whether one part of an index is the counter, give or take what no round changes."""

    def follows(part: object) -> bool:
        if not isinstance(part, Node) or part is counter:
            return part is counter
        moving = [each for each in part.operands if each.sweep]
        is_shifted = part.gate.name in ("add", "subtract") and moving == [counter]
        return is_shifted and not part.shape

    return any(map(follows, store.given_options()["index"]))
