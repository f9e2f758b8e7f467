"""A program's forward and backward passes, in one graph."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np

from gradcli.core.report import Shape
from gradcli.gates import CONSTANT, INPUT
from gradcli.gates.looping import LEAVE
from gradcli.graph.nodes import Node, Program, evaluate, needed, with_their_loops
from gradcli.graph.sizes import Sizes
from gradcli.transform.flats import Flatten, beside_flats
from gradcli.transform.fuse import TRIGGERS, Fuser
from gradcli.transform.guards import Guard, has_branches
from gradcli.transform.reverse import Tape, applied, reverse, varied_by
from gradcli.transform.rewrite import Rewrite
from gradcli.transform.simplify import Simplifier

Lines = Literal["gates", "compact"]
_LONGEST_INLINE = 6  # nodes in a constant that is written where it is used


class Derivation:
    def __init__(self, program: Program, fuse: bool, lines: Lines, takes_upstream: bool) -> None:
        self.program, self.lines = program, lines
        self._rewrites: list[Rewrite] = []
        self._carried = self.nodes = program.nodes
        self._fixed = list(program.fixed_sizes)
        if self._fixed:
            carried = {*self.nodes, *with_their_loops(self._fixed)}
            self._carried = sorted(carried, key=lambda node: node.turn)
        self.output = program.output
        if fuse and any(node.gate.name in TRIGGERS for node in self.nodes):
            self._rewrite(Fuser())
        if has_branches(self.nodes):
            self._rewrite(Guard(self.nodes))
        if (flat := beside_flats(self.nodes)) or not self._rewrites:
            self._rewrite(Flatten(flat))
        self.graph = self._rewrites[-1].graph
        self.graph.keep_only(self._carried)
        self.graph.place = None
        self.constants = _short_constants(self._carried, self.output)
        self.size_checks = [
            self.graph.add("written_for", node, wanted=wanted)
            for node, wanted in zip(self._fixed, program.fixed_sizes.values(), strict=True)
        ]
        for check in self.size_checks:  # as early as it can be made
            check.turn = check.operands[0].turn

        varied = varied_by(self.nodes, program.wrt)
        self.sizes = Sizes(self.nodes, varied, self.has_name)
        self.build = Simplifier(self.graph, self.sizes, self.has_name, lines == "compact")
        self.upstream = program.upstream
        if takes_upstream and not self.upstream:
            self.upstream = Node(INPUT, (), {}, (), name="dout", value=1.0)
        if self.upstream:
            self.sizes.assume_same(self.upstream, self.output)
        seeds = {self.output: self.upstream or self._ones()}
        self.tape = reverse(self.build, self.nodes, seeds, varied)
        self.gradients = {node: self._returned(node) for node in program.wrt}
        self.later_tapes: list[Tape] = []  # of passes over this one's result
        self.parameters: list[Node] = []  # that those take, beside the inputs

    def parameter(self, name: str, shape: Shape) -> Node:
        self.parameters.append(Node(INPUT, (), {}, shape, name=name, value=np.ones(shape)))
        return self.parameters[-1]

    @contextmanager
    def assembling(self) -> Iterator[None]:
        """Nodes that are added in here come after the forward pass, and serve no one stage."""
        usual, self.graph.wire = self.graph.wire, (self.output, 0)
        try:
            yield
        finally:
            self.graph.wire = usual

    def finished(self, result: Node) -> Node:
        """What a further function returns, as a variable of its own."""
        if result.wire is None:
            with self.assembling():
                result = self.graph.add("copy", result, serial=len(self.graph.nodes))
        result.name = "result"
        return result

    def _ones(self) -> Node:
        with self.assembling():
            formula = "broadcast(1, shape=a.shape)" if self.output.shape else "1"
            return self.build.expand(formula, {"a": self.output})

    def _rewrite(self, rewrite: Rewrite) -> None:
        self._rewrites.append(rewrite)
        self._carried = rewrite.run(self._carried, [self.output, *self._fixed])
        self._fixed = [rewrite.new[node] for node in self._fixed]
        self.output = rewrite.new[self.output]
        self.nodes = needed(self._carried, [self.output])

    def _returned(self, node: Node) -> Node:
        total = self.tape.totals.get(node)
        self.graph.wire = (total.wire or self._last_wire(node)) if total else (node, 0)
        gradient = self.tape.totals[node] = self.build.returned(total, node)
        self.graph.wire = None
        return gradient

    def _last_wire(self, node: Node) -> tuple[Node, int] | None:
        wires = (w for w in reversed(self.tape.shares) if w[0].operands[w[1]] is node)
        return next(wires, None)

    def has_name(self, node: Node) -> bool:
        """Whether a node of the forward pass is sure to have a variable."""
        if node.name or node is self.output or (node.gate is LEAVE and not node.wire):
            return True
        return self.lines == "gates" and node.wire is None and node not in self.constants

    def counterpart(self, typed: Node) -> Node:
        for rewrite in self._rewrites:
            typed = rewrite.new.get(typed, typed)
        return typed

    def local_gradient(self, stage: Node, position: int) -> Node:
        """The slope of an elementwise stage along one operand."""
        [rule] = stage.gate.rules(stage.use, position)
        self.graph.wire = stage, position
        slope = applied(self.build, rule, stage, self.graph.constant(1))
        self.graph.wire = None
        return slope


def _short_constants(nodes: list[Node], output: Node) -> set[Node]:
    """Numbers and sizes that are written where they are used, even among a line for each gate."""
    weights: dict[Node, int] = {}
    for node in nodes:
        if node.gate is CONSTANT or (node.gate.name == "size" and not node.name):
            weights[node] = 1
        elif (
            node.name
            or node.shape
            or node.sweep
            or node.kind == "mask"
            or not node.gate.elementwise
        ):
            continue
        elif node is not output and all(operand in weights for operand in node.operands):
            weight = 1 + sum(weights[operand] for operand in node.operands)
            if weight <= _LONGEST_INLINE and (not node.fixed or math.isfinite(evaluate(node))):
                weights[node] = weight
    return set(weights)
