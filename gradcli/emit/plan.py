"""From a program as typed to its forward and backward lines."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count

from gradcli.emit.checks import ShapeChecks
from gradcli.emit.containers import Containers
from gradcli.emit.frameworks.frames import FRAMES
from gradcli.emit.frameworks.operands import Operands
from gradcli.emit.frameworks.printer import FrameworkPrinter
from gradcli.emit.goals import Goal
from gradcli.emit.lines import LineWriter
from gradcli.emit.memory import Memory
from gradcli.emit.naming import Names
from gradcli.emit.options import CodeOptions
from gradcli.emit.printer import Printer
from gradcli.emit.schedule import Schedule
from gradcli.gates import CONSTANT
from gradcli.gates.looping import ENTER, LEAVE
from gradcli.gates.templates import Library, with_their_needs
from gradcli.graph.nodes import Node, Program, with_their_loops
from gradcli.transform.derivation import Derivation

_WORDS_OF_STYLE = {"function": (), "layer": ("cache",), "gate": ("self",)}
# What the wrappers of --style scipy call, beside the inputs' names.
_CALLED_FOR_SCIPY = ("np", "pack", "unpack", "residuals", "jacobian", "hessian", "parts", "part")


class Plan:
    def __init__(self, program: Program, options: CodeOptions, goal: Goal | None = None) -> None:
        """The value and the gradients, or else what `goal` returns."""
        self.program, self.options, self.goal = program, options, goal
        self.style = style = "function" if goal or options.style == "scipy" else options.style
        if frame := FRAMES.get(options.to):
            self.style = style = "layer"
        fuse, lines = options.fuse, "compact" if goal else options.lines
        nodes = (*program.nodes, *program.inputs)
        has_arrays = any(node.shape or not node.gate.elementwise for node in nodes)
        self.library: Library = "np" if has_arrays else "math"
        if options.to != "numpy":
            self.library = options.to
        has_loops = any(node.sweep for node in nodes)
        lines = lines or ("compact" if has_loops or (has_arrays and fuse) else "gates")
        derived = replace(program, upstream=None) if goal else program  # a goal takes no dout
        self.derivation = derivation = Derivation(derived, fuse, lines, style != "function")
        self.output, self.upstream = derivation.output, derivation.upstream
        self.result = derivation.finished(goal.derive(derivation)) if goal else self.output
        self.checks = self._shape_checks()
        returned = [self.result] if goal else list(derivation.gradients.values())
        held = [
            self.result,
            *(node for words in self.checks.computed.values() for node, _ in words),
        ]
        roots = [*held, *derivation.size_checks, *returned]
        self.operands = Operands(self.library, with_their_loops(roots)) if frame else None
        self.schedule = schedule = Schedule(derivation, roots, self.library, self.operands)
        self.memory = Memory(schedule, set(returned), [self.result])
        self.needs = self._needs()
        loop_words = ("reversed",) if has_loops else ()
        reserved = {self.library, *loop_words, *self.needs, *_WORDS_OF_STYLE[style], *program.forms}
        reserved |= set(_CALLED_FOR_SCIPY if options.style == "scipy" else ())
        reserved |= set(frame.words if frame else ())
        self.containers = Containers(program)
        self.names = Names(schedule, self.memory, reserved, self.containers.variables())
        self.printer = Printer(schedule, self.memory, self.names)
        if self.operands:
            self.printer = FrameworkPrinter(schedule, self.memory, self.names, self.operands)
        self.stages = schedule.stages
        self.numbers: dict[Node, int] = {}
        turns = count(1)
        for stage in self.stages:  # a state's value after its loop has no line of its own
            own = self.numbers.get(stage.operands[0]) if stage.gate is LEAVE else None
            self.numbers[stage] = own or next(turns)
        writer = LineWriter(schedule, self.memory, self.names, self.printer, self.number_of)
        self.forward, self.backward = writer.forward, writer.backward
        self.cached = writer.cached

    def _shape_checks(self) -> ShapeChecks:
        inputs = [node for node in self.program.inputs if node.kind == "real"]
        assumptions = self.derivation.sizes.assumptions
        if self.upstream and self.style == "function":
            inputs.append(self.upstream)
        elif upstream := self.derivation.upstream:  # it arrives later, if at all
            assumptions = [a for a in assumptions if upstream not in _witnesses(a[:2])]
        inputs += self.derivation.parameters
        return ShapeChecks(self.derivation.sizes, inputs, assumptions)

    def _needs(self) -> set[str]:
        """The helpers, modules and builtins that the code names."""
        schedule, needs = self.schedule, set[str]()
        for node in schedule.nodes:
            if not schedule.is_leaf(node):
                needs |= schedule.spelling(node).code.needs
            elif node.gate is CONSTANT and (node.options["symbol"] or math.isinf(node.value)):
                needs.add(schedule.numbers_from)
        if self.library == "np":
            checks_later = self.checks.computed or (self.style != "function" and self.output.shape)
            needs |= {"arrays", "expect"} if checks_later else {"arrays"}
        elif self.operands:
            needs |= self._needs_of_frame(self.operands)
        return with_their_needs(needs, self.library)

    def _needs_of_frame(self, operands: Operands) -> set[str]:
        real = {node for node in self.program.inputs if node.kind == "real"}
        chosen = {
            "arrays": True,
            "expect": bool(self.checks.computed),
            "indices": any(operands.held(node) == "whole" for node in self.program.inputs),
            "not_written": not real <= set(self.derivation.gradients),
        }
        return {*FRAMES[self.library].needs, *(name for name in chosen if chosen[name])}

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
                if read.operands and read not in self.numbers and read.gate is not ENTER:
                    enclosing[read] = enclosing[line]
        return enclosing

    def stage_of(self, node: Node) -> Node | None:
        """The stage that a node is part of, or whose backward pass it is part of."""
        own = node.wire[0] if node.wire else node
        return self._enclosing.get(own) if own.operands or own in self.numbers else None

    def number_of(self, node: Node) -> int:
        stage = self.stage_of(node)
        return self.numbers[stage] if stage else 0


def _witnesses(pair: Sequence[object]) -> list[object]:
    return [witness[0] for witness in pair if isinstance(witness, tuple)]
