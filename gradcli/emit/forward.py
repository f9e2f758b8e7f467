"""The forward pass: which nodes are stages, what they are called, and the line for each."""

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from gradcli.core.report import Shape
from gradcli.emit.naming import Names
from gradcli.gates import CONSTANT, INPUT
from gradcli.gates.record import placeholder
from gradcli.gates.templates import HELPERS, Library, Pattern, pattern
from gradcli.graph.nodes import Node, evaluate

_LONGEST_INLINE = 6  # nodes in a constant that is written where it is used
_WORD = re.compile(r'"[^"]*"|(?<![\w.{])([^\W\d]\w*)\b(?!=[^=])')
_BUILTINS = ("abs", "len", "max", "min")


class Line(NamedTuple):
    target: str  # the variable that it sets or adds to, if any
    code: str
    number: int  # of the stage that it belongs to
    shape: Shape | None = None  # of the target, when there is a sure one to show


def words(code: str) -> set[str]:
    """The variables and functions that a line of our own code names."""
    return set(_WORD.findall(code)) - {""}


class Forward:
    def __init__(self, nodes: Sequence[Node], inputs: Sequence[Node], frame: Collection[str]):
        """`frame` holds the names that the module's style takes for itself."""
        is_scalar = not any(n.shape or not n.gate.elementwise for n in (*nodes, *inputs))
        self.library: Library = "math" if is_scalar else "np"
        inline: dict[Node, int] = {}
        for node in nodes[:-1]:
            if weight := _inline_weight(node, inline):
                inline[node] = weight
        self.stages = [node for node in nodes if node not in inline and node.gate is not INPUT]
        self.numbers = {stage: number for number, stage in enumerate(self.stages, 1)}
        self.names = Names(inputs, self.stages, {*frame, *self._reserved(nodes, inputs)})
        self.inline: dict[Node, str] = {}
        for node in inline:
            self.inline[node] = self._expression(node)
        self.lines = [
            Line(name := self.names.of[s], f"{name} = {self._expression(s)}", number, s.shape)
            for s, number in self.numbers.items()
        ]

    def text(self, node: Node) -> str:
        return self.inline.get(node) or self.names.of[node]

    def pattern(self, template: str, node: Node, upstream: str = "", tidy: bool = True) -> Pattern:
        """A template with the node's constants written in, and `upstream` for `d` if given."""
        fixed = [
            (placeholder(position), self.inline[operand])
            for position, operand in enumerate(node.operands)
            if operand in self.inline
        ]
        return pattern(template, self.library, (*fixed, *[("d", upstream)] * bool(upstream)), tidy)

    def fill(self, filled: Pattern, node: Node, **more: str) -> str:
        names = {placeholder(i): self.names.of.get(o, "") for i, o in enumerate(node.operands)}
        return filled.text.format(out=self.names.of.get(node), **names, **more)

    def _expression(self, node: Node) -> str:
        if node.gate is CONSTANT:
            if node.options["symbol"]:
                return f"{self.library}.{node.options['symbol']}"
            return repr(node.value).replace("inf", f"{self.library}.inf")
        if node.fixed and not node.shape and 2**53 <= abs(evaluate(node)) < math.inf:
            return repr(float(node.value))  # as a whole number it would be no float64
        template = node.gate.forward_template(node.use)
        if node.gate.name == "array" and node.kind == "real":
            template = template[:-1] + ", dtype=np.float64)"
        return self.fill(self.pattern(template, node, tidy=False), node)

    def _reserved(self, nodes: Sequence[Node], inputs: Sequence[Node]) -> set[str]:
        """Names that the code may need. The user gives one up only if the code does need it."""
        reserved = {self.library, *HELPERS[self.library], *_BUILTINS}
        contested = {node.name for node in (*inputs, *nodes)} & reserved
        if contested:
            contested -= {self.library, "as_arrays", "expect_shape", "unbroadcast"}
            for node in nodes:
                templates = [node.gate.forward_template(node.use)]
                for position in range(len(node.operands)):
                    templates += node.gate.backward_templates(node.use, position)
                for template in filter(None, templates):
                    contested -= words(pattern(template, self.library).text)
        return reserved - contested


def _inline_weight(node: Node, inline: dict[Node, int]) -> int:
    """How many nodes a constant or a size has, if it is short enough to need no stage; else 0."""
    if node.gate is CONSTANT or (node.gate.name == "size" and not node.name):
        return 1
    if node.name or node.shape or node.kind == "mask" or not node.gate.elementwise:
        return 0
    if node.gate is INPUT or not all(operand in inline for operand in node.operands):
        return 0
    if node.fixed and not math.isfinite(evaluate(node)):
        return 0
    weight = 1 + sum(inline[operand] for operand in node.operands)
    return weight if weight <= _LONGEST_INLINE else 0
