"""From a program as typed to its forward and backward lines."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from gradcli.emit.checks import ShapeChecks
from gradcli.emit.containers import Containers
from gradcli.emit.memory import Memory
from gradcli.emit.naming import Names
from gradcli.emit.printer import Printer
from gradcli.emit.schedule import Schedule
from gradcli.gates import CONSTANT
from gradcli.gates.templates import Library, with_their_needs
from gradcli.graph.nodes import Node, Program
from gradcli.transform.derivation import Derivation, Lines

Style = Literal["function", "layer", "gate"]
_FRAMES = {"function": (), "layer": ("cache",), "gate": ("self",)}


class Line(NamedTuple):
    node: Node
    target: str  # the variable that it sets or changes
    code: str
    number: int  # of the stage that it belongs to; 0 for none


class Plan:
    def __init__(
        self,
        program: Program,
        style: Style = "function",
        fuse: bool = True,
        lines: Lines | None = None,
    ) -> None:
        self.program, self.style = program, style
        nodes = (*program.nodes, *program.inputs)
        has_arrays = any(node.shape or not node.gate.elementwise for node in nodes)
        self.library: Library = "np" if has_arrays else "math"
        lines = lines or ("compact" if has_arrays and fuse else "gates")
        self.derivation = derivation = Derivation(program, fuse, lines, style != "function")
        self.output, self.upstream = derivation.output, derivation.upstream
        self.checks = self._shape_checks()
        returned = list(derivation.gradients.values())
        held = [self.output, *(node for node, _ in self.checks.computed)]
        self.schedule = schedule = Schedule(derivation, [*held, *returned], self.library)
        self.memory = Memory(schedule, set(returned), held)
        self.needs = self._needs()
        reserved = {self.library, *self.needs, *_FRAMES[style], *program.forms}
        self.containers = Containers(program)
        self.names = Names(schedule, self.memory.previous, reserved, self.containers.variables())
        self.printer = Printer(schedule, self.memory, self.names.of)
        self.stages = schedule.stages
        self.numbers = {stage: number for number, stage in enumerate(self.stages, 1)}
        self.forward, self.backward = map(self._lines, (schedule.forward, schedule.backward))

    def _shape_checks(self) -> ShapeChecks:
        inputs = [node for node in self.program.inputs if node.kind == "real"]
        assumptions = self.derivation.sizes.assumptions
        if self.upstream and self.style == "function":
            inputs.append(self.upstream)
        elif self.upstream:  # it arrives later, and is compared with the output itself
            assumptions = [a for a in assumptions if self.upstream not in _witnesses(a[:2])]
        return ShapeChecks(self.derivation.sizes, inputs, assumptions)

    def _needs(self) -> set[str]:
        """The helpers, modules and builtins that the code names."""
        schedule, needs = self.schedule, set[str]()
        for node in schedule.nodes:
            if not schedule.is_leaf(node):
                needs |= schedule.spelling(node).code.needs
            elif node.gate is CONSTANT and (node.options["symbol"] or math.isinf(node.value)):
                needs.add(self.library)
        if self.library == "np":
            checks_later = self.checks.computed or (self.style != "function" and self.output.shape)
            needs |= {"arrays", "expect"} if checks_later else {"arrays"}
        return with_their_needs(needs, self.library)

    @cached_property
    def _enclosing(self) -> dict[Node, Node]:
        """For each node of the forward pass, the stage whose line it is part of."""
        enclosing = {stage: stage for stage in self.stages}
        for node in reversed(self.derivation.nodes):
            for operand in node.operands if node in enclosing else ():
                enclosing.setdefault(operand, enclosing[node])
        # A line that an idiom added belongs to the first stage that reads it.
        for line in reversed(self.schedule.forward):
            for read in self.schedule.reads_of[line] if line in enclosing else ():
                if read.operands and read not in self.numbers:
                    enclosing[read] = enclosing[line]
        return enclosing

    def stage_of(self, node: Node) -> Node | None:
        """The stage that a node is part of, or whose backward pass it is part of."""
        own = node.wire[0] if node.wire else node
        return self._enclosing.get(own) if own.operands or own in self.numbers else None

    def number_of(self, node: Node) -> int:
        stage = self.stage_of(node)
        return self.numbers[stage] if stage else 0

    def _lines(self, nodes: Sequence[Node]) -> list[Line]:
        return [
            Line(node, self.names.of[node], code, self.number_of(node))
            for node in nodes
            for code in self.printer.statements(node)
        ]


def _witnesses(pair: Sequence[object]) -> list[object]:
    return [witness[0] for witness in pair if isinstance(witness, tuple)]
