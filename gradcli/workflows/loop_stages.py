"""An outermost loop as the views show it: one gate, with its lines, inputs and results."""

from collections.abc import Callable, Iterable
from functools import cached_property

from gradcli.core.report import LoopLine, LoopReport
from gradcli.emit.lines import Line
from gradcli.emit.plan import Plan
from gradcli.gates.looping import LEAVE
from gradcli.graph.loops import rounds
from gradcli.graph.nodes import Node
from gradcli.transform.reverse import reverse, varied_by


def counter_of(node: Node) -> Node | None:
    """That of the outermost loop which a node is in, or is a result of."""
    sweep = node.operands[1].sweep if node.gate is LEAVE else node.sweep
    return sweep.chain[0].counter if sweep else None


class Loop:
    def __init__(self, plan: Plan, counter: Node, is_outside: Callable[[Node], bool]) -> None:
        self._plan, self._counter, self._is_outside = plan, counter, is_outside
        typed = plan.derivation.nodes
        self._own = {node for node in typed if counter_of(node) is counter}
        later = (node for node in typed if node not in self._own)
        read = {plan.output, *(operand for node in later for operand in node.operands)}
        self.results = [stage for stage in plan.stages if stage in self._own and stage in read]
        forward = (line for line in plan.forward if not line.is_frame or _is_head(line))
        self.report = LoopReport(
            rounds(counter),
            self._lines(forward),
            self._lines(plan.backward),
            [plan.names.of[result] for result in self.results],
        )

    def _lines(self, lines: Iterable[Line]) -> list[LoopLine]:
        return [
            LoopLine(line.number, line.code, line.node.shape)
            for line in lines
            if counter_of(line.node) is self._counter
        ]

    @cached_property
    def nodes(self) -> list[Node]:
        """Its own, and those that no round changes but that its lines spell out."""
        typed, inside = self._plan.derivation.nodes, set(self._own)
        for node in reversed(typed):
            if node in inside:
                inside.update(each for each in node.operands if not self._is_outside(each))
        return [node for node in typed if node in inside]

    @cached_property
    def inputs(self) -> list[Node]:
        inside = set(self.nodes)
        read = (each for node in self.nodes for each in node.operands if each not in inside)
        return list(dict.fromkeys(read))

    def share(self, source: Node) -> Node | None:
        """What all the rounds together send back to one of its inputs."""
        tape, inside = self._plan.derivation.tape, set(self.nodes)
        readers = (node for node in self._plan.derivation.nodes if source in node.operands)
        if all(node in inside or node not in tape.totals for node in readers):
            return tape.totals.get(source)
        return self._shares_alone.get(source)

    @cached_property
    def _shares_alone(self) -> dict[Node, Node]:
        """The code adds these straight to the shares of other lines."""
        derivation = self._plan.derivation
        totals = derivation.tape.totals
        seeds = {result: totals[result] for result in self.results if result in totals}
        varied = varied_by(derivation.nodes, self._plan.program.wrt)
        return reverse(derivation.build, self.nodes, seeds, varied).totals


def _is_head(line: Line) -> bool:
    return line.code.lstrip().startswith("for ")
