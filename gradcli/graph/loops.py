"""Loops in a graph.

The body's nodes are ordinary ones that depend on a counter, so passes need know little of loops,
and what no round changes stands outside by itself. A `Sweep` is one run through the counter's
values. The backward pass makes another, where each node of the first has its value of that round.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from gradcli.gates.looping import COUNTER, ENTER, LEAVE
from gradcli.graph.nodes import Graph, Node, Sweep, evaluate

Nest = Mapping[Sweep | None, list[Node | Sweep]]


def open_loop(graph: Graph, start: Node, stop: Node, step: Node) -> Node:
    """The counter of a new loop. Its value is that of the first round."""
    counter = graph.add("counter", start, stop, step, turn=len(graph.nodes))
    counter.value, graph.sweep = int(evaluate(start)), counter.sweep
    return counter


def rounds(counter: Node) -> int:
    return len(range(*(int(evaluate(bound)) for bound in counter.operands)))


def carry(graph: Graph, initial: Node, sweep: Sweep | None = None) -> Node:
    """A state of the innermost open loop, or of `sweep`, as each round starts."""
    inner, graph.sweep = graph.sweep, sweep or graph.sweep
    assert graph.sweep
    state = graph.add("enter", initial, graph.sweep.counter, turn=len(graph.nodes))
    graph.sweep = inner
    return state


def close_loop(graph: Graph, ends: Mapping[Node, Node]) -> dict[Node, Node]:
    """From each state's value as a round ends to its value after the last."""
    assert graph.sweep
    own = {state: own_end(graph, state, end) for state, end in ends.items()}
    graph.sweep = graph.sweep.parent
    return {state: leave(graph, state, end) for state, end in own.items()}


def own_end(graph: Graph, state: Node, end: Node) -> Node:
    """Each state ends a round on a node of its own, so that the two can share a variable."""
    assert state.sweep
    if end.sweep is not state.sweep or end.gate in (COUNTER, ENTER) or end in state.sweep.ends:
        inner, graph.sweep = graph.sweep, state.sweep
        end = graph.add("hand_on", end, state.sweep.counter, turn=len(graph.nodes))
        graph.sweep = inner
    state.sweep.ends.add(end)
    return end


def leave(graph: Graph, state: Node, end: Node) -> Node:
    state.leave = graph.add("leave", end, state)
    return state.leave


def end_of(state: Node) -> Node:
    assert state.leave
    return state.leave.operands[0]


def nest(nodes: Iterable[Node]) -> Nest:
    """What the top level and each sweep hold, in order. A sweep stands where its last node does."""
    held: dict[Sweep | None, dict[Node | Sweep, None]] = defaultdict(dict)
    left = set[Sweep | None]()
    for node in nodes:
        held[node.sweep][node] = None
        if node.gate is LEAVE:
            left.add(node.operands[1].sweep)
        for sweep in node.sweep.chain if node.sweep else ():
            if sweep not in left:
                held[sweep.parent].pop(sweep, None)
            held[sweep.parent][sweep] = None
    return defaultdict(list, {sweep: list(items) for sweep, items in held.items()})


def sees(sweep: Sweep | None, node: Node) -> bool:
    """Whether code in a sweep, or at the top level, finds a node's value in its variable."""
    if node.sweep is None or node.gate is COUNTER:
        return True
    return sweep is not None and node.sweep in sweep.chain
