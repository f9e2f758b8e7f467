"""The backward pass. Rules add nodes to the graph, so it can be run on its own result."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gradcli.gates import INPUT
from gradcli.gates.looping import ENTER, LEAVE
from gradcli.gates.record import placeholder
from gradcli.graph.loops import nest
from gradcli.graph.nodes import Node, Sweep
from gradcli.transform.reversed_loops import ReversedLoops
from gradcli.transform.simplify import Simplifier


@dataclass
class Tape:
    totals: dict[Node, Node]  # the gradient of each node that one reaches
    shares: dict[tuple[Node, int], Node] = field(default_factory=dict)  # by stage and operand


def varied_by(nodes: Sequence[Node], wanted: Iterable[Node]) -> set[Node]:
    """The nodes through which a gradient can flow to the wanted ones."""
    varied = set(wanted)
    while True:
        for node in nodes:
            if node.kind == "real" and not varied.isdisjoint(node.operands):
                use, operands = node.use, enumerate(node.operands)
                flows = (each in varied and node.gate.rules(use, at) for at, each in operands)
                if node.gate is ENTER or node.gate is LEAVE or any(flows):
                    varied.add(node)
        states = {node for node in nodes if node.leave in varied}
        if states <= varied:
            return varied
        varied |= states


def reverse(
    build: Simplifier, nodes: Sequence[Node], seeds: Mapping[Node, Node], varied: Collection[Node]
) -> Tape:
    """Carry `seeds`, the gradients of some of the nodes, back to all that are varied."""
    tape, held, postponed = Tape(dict(seeds)), nest(nodes), list[Node]()
    loops = ReversedLoops(build, tape.totals, held, varied)

    def pass_back(stage: Node) -> None:
        use, operands = stage.use, list(enumerate(stage.operands))
        # What a round stores takes its gradient first, so that the rest can be cleared in place.
        is_store = bool(stage.sweep) and stage.gate.name == "put" and not stage.options["add"]
        for position, operand in operands[::-1] if is_store else operands:
            for rule in stage.gate.rules(use, position) if operand in varied else ():
                build.graph.wire = wire = stage, position
                share = build.fitted(applied(build, rule, stage, tape.totals[stage]), *wire)
                if is_store and position and share.shape and not loops.only_fills(stage):
                    share = build.variable_for(share, operand)
                before = tape.shares.get(wire)
                tape.shares[wire] = build.add("add", before, share) if before else share
                loops.send(operand, share)

    def go_back(sweep: Sweep | None) -> None:
        for item in reversed(held[sweep]):
            if isinstance(item, Sweep):
                with loops.reversed(item):
                    go_back(item)
            elif item in tape.totals:
                is_late = build.is_compact and _is_penalty(item, tape.totals[item], varied)
                (postponed.append if is_late else pass_back)(item)

    go_back(None)
    for stage in reversed(postponed):
        pass_back(stage)
    build.graph.wire = None
    return tape


def applied(build: Simplifier, rule: str, stage: Node, arriving: Node) -> Node:
    """One of a stage's rules, for the gradient that arrives at it."""
    names = {placeholder(position): operand for position, operand in enumerate(stage.operands)}
    if not stage.options.get("flat") and stage not in build.flat:
        rule = rule.replace("steep(", "(")
    options = stage.given_options() if stage.options else {}
    return build.expand(rule, {**options, **names, "out": stage, "d": arriving})


def _is_penalty(stage: Node, arriving: Node, varied: Collection[Node]) -> bool:
    """A term such as sum(W**2), whose share a person adds after the network's."""
    inputs = [operand for operand in stage.operands if operand in varied]
    is_number = not (arriving.operands[0] if arriving.gate.name == "broadcast" else arriving).shape
    return is_number and not stage.sweep and all(o.gate is INPUT and o.shape for o in inputs)
