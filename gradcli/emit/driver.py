"""The backward pass. It alone decides on `=` or `+=`, sums over broadcast axes, and copies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from gradcli.emit.broadcasting import Broadcasting
from gradcli.emit.forward import Forward, Line, words
from gradcli.gates import INPUT
from gradcli.gates.record import Smooth, placeholder
from gradcli.gates.templates import Pattern
from gradcli.graph.nodes import Node

# full: the stage's shape. thin: broadcasts to it. uniform: one number for every entry.
Extent = Literal["full", "thin", "uniform"]
_LONGEST_INLINE = 30
SHARE = "__share"  # no variable of the program starts with two underscores
FORWARD = "a forward value"


@dataclass
class Gradient:
    code: str  # its variable, or an expression short enough to need none
    inline: bool = False
    extent: Extent = "full"
    shares: str = ""  # the variable whose memory it may share; adding in place would change that
    last_line: int = 0


@dataclass
class Wire:
    """What one stage sends back to one operand."""

    lines: list[str] = field(default_factory=list)
    # Statements that add this wire's share, and no other, into the variable SHARE.
    share: list[str] = field(default_factory=list)


class Backward:
    def __init__(
        self, forward: Forward, nodes: Sequence[Node], wrt: Sequence[Node], upstream: str | None
    ) -> None:
        """`upstream` names the output's gradient; without one, it is 1."""
        self.forward = forward
        self.lines: list[Line] = []
        self.wires: dict[tuple[Node, int], Wire] = {}
        self._varied, self._uses = _varied(nodes, wrt)
        self._broadcasting = Broadcasting(nodes, self._varied)
        self.expectations = [
            Line("", forward.fill(forward.pattern(template, stage), stage), forward.numbers[stage])
            for stage, template in self._broadcasting.expectations
        ]
        seed = Gradient(upstream, shares=upstream) if upstream else Gradient("1", inline=True)
        self.gradients = {nodes[-1]: seed}
        for stage in reversed(forward.stages):
            if stage in self.gradients:
                self._pass_back(stage)
        self._finish(wrt)

    def _pass_back(self, stage: Node) -> None:
        arriving = self.gradients[stage]
        use = stage.use._replace(uniform=arriving.extent == "uniform")
        for position, operand in enumerate(stage.operands):
            if operand in self._varied:
                templates = stage.gate.backward_templates(use, position)
                for template in templates:
                    wire, before = self.wires.setdefault((stage, position), Wire()), len(self.lines)
                    if "grad" in template:
                        self._scatter(stage, operand, template, wire)
                    else:
                        self._send(stage, position, template, wire, len(templates) == 1)
                    wire.lines += [line.code for line in self.lines[before:]]

    def _pattern(self, template: str, stage: Node) -> Pattern:
        arriving = self.gradients[stage]
        if not arriving.inline:
            return self.forward.pattern(template, stage)
        # With a mask or whole numbers as the other factor, it is the gradient that makes a float.
        others = (operand for operand in stage.operands if operand not in self.forward.inline)
        is_mixed = stage.gate.name == "multiply" and any(o.kind != "real" for o in others)
        if is_mixed or "grad" in template:
            return self.forward.pattern(template, stage, _as_float(arriving.code), tidy=False)
        return self.forward.pattern(template, stage, arriving.code)

    def _code(self, filled: Pattern, stage: Node, grad: str = "") -> str:
        return self.forward.fill(filled, stage, d=self.gradients[stage].code, grad=grad)

    def _write(self, node: Node, code: str, stage: Node | None) -> None:
        gradient = self.gradients[node]
        gradient.last_line = len(self.lines)
        shape = node.shape if gradient.extent == "full" else None
        self.lines.append(
            Line(gradient.code, code, self.forward.numbers[stage] if stage else 0, shape)
        )

    def _scatter(self, stage: Node, operand: Node, template: str, wire: Wire) -> None:
        name = self.forward.names.gradient(operand)
        if operand not in self.gradients:
            self._start_at_zero(operand, stage)
        elif self.gradients[operand].shares:
            self._write(operand, f"{name} = {name}.copy()", stage)
            self.gradients[operand].shares = ""
        filled = self._pattern(template, stage)
        self._write(operand, self._code(filled, stage, name), stage)
        wire.share.append(self._code(filled, stage, SHARE))

    def _start_at_zero(self, node: Node, stage: Node | None) -> None:
        name = self.forward.names.gradient(node)
        self.gradients[node] = Gradient(name)
        zero = f"np.zeros({self.forward.text(node)}.shape)" if node.shape else "0.0"
        self._write(node, f"{name} = {zero}", stage)

    def _send(self, stage: Node, position: int, template: str, wire: Wire, alone: bool) -> None:
        operand = stage.operands[position]
        bare = self._pattern(template, stage)
        mentioned = self._mentioned(bare, stage)
        extent = self._extent(stage, mentioned, "d" in bare.placeholders)
        only = alone and self._uses[operand] == 1 and operand.gate is not INPUT
        if self._broadcasting.summed(template, stage, position) != template:
            if extent != "full":
                template, extent = f"np.full(out.shape, {template})", "full"
            template = self._broadcasting.summed(template, stage, position)
        elif extent != "full" and operand not in self.gradients:
            taken = operand.gate.elementwise or (extent == "uniform" and operand.gate.takes_uniform)
            if not (only and taken):
                template, extent = f"np.full({placeholder(position)}.shape, {template})", "full"

        filled = self._pattern(template, stage)
        code = self._code(filled, stage)
        wire.share.append(f"{SHARE} += {code}")
        if only and self._needs_no_line(stage, operand, extent, mentioned, code):
            self.gradients[operand] = Gradient(code, True, extent)
        else:
            self._accumulate(
                stage, operand, _as_float(code), extent, self._shared(filled, stage, mentioned)
            )

    def _accumulate(
        self, stage: Node, operand: Node, code: str, extent: Extent, shares: str
    ) -> None:
        name = self.forward.names.gradient(operand)
        if operand not in self.gradients:
            self.gradients[operand] = Gradient(name, False, extent, shares)
            self._write(operand, f"{name} = {code}", stage)
        elif self.gradients[operand].shares:
            self.gradients[operand].shares = ""
            self._write(operand, f"{name} = {name} {_as_term(code)}", stage)
        else:
            self._write(operand, f"{name} += {code}", stage)

    def _mentioned(self, filled: Pattern, stage: Node) -> list[Node]:
        nodes = {placeholder(i): operand for i, operand in enumerate(stage.operands)}
        return [
            node for key, node in (nodes | {"out": stage}).items() if key in filled.placeholders
        ]

    def _extent(self, stage: Node, mentioned: list[Node], has_upstream: bool) -> Extent:
        arriving = self.gradients[stage].extent if has_upstream else "uniform"
        if stage.gate.thin:
            return "uniform" if arriving == "uniform" or not stage.shape else "thin"
        if not stage.gate.elementwise or not stage.shape:
            return "full"
        if any(self._broadcasting.is_full(node, stage) for node in mentioned):
            return "full"
        return "thin" if arriving == "uniform" and any(n.shape for n in mentioned) else arriving

    def _needs_no_line(
        self, stage: Node, operand: Node, extent: Extent, mentioned: list[Node], code: str
    ) -> bool:
        """A factor such as 1/m goes straight into the array line that uses it."""
        if self.forward.library == "math" or not self.gradients[stage].inline:
            return False
        is_factor = stage.gate.thin or not any(node in self._varied for node in mentioned)
        is_number = extent == "uniform" or not (operand.shape or stage.shape)
        is_number &= all(node.kind != "mask" for node in mentioned)
        return is_factor and is_number and len(code) <= _LONGEST_INLINE

    def _shared(self, filled: Pattern, stage: Node, mentioned: list[Node]) -> str:
        arriving = self.gradients[stage]
        if (
            self.forward.library == "math"
        ):  # a caller's number may be a 0-d array, which max hands on
            is_given = arriving.shares or any(
                not isinstance(node.gate.definition, Smooth) for node in mentioned
            )
            return FORWARD if filled.is_view and is_given else ""
        if arriving.inline:  # what is left is a forward value, or may hold whole numbers
            is_float = any(
                n in self._varied or (n.gate is INPUT and n.kind == "real") for n in mentioned
            )
            return FORWARD if filled.is_view or (mentioned and not is_float) else ""
        return (arriving.shares or arriving.code) if filled.is_view else ""

    def _finish(self, wrt: Sequence[Node]) -> None:
        """Each returned gradient exists, and has memory of its own."""
        own = {self.gradients[s].code for s in self.forward.stages[:-1] if s in self.gradients}
        for node in wrt:
            if node not in self.gradients:
                self._start_at_zero(node, None)
            gradient = self.gradients[node]
            if node.shape and gradient.shares and gradient.shares not in own:
                line = self.lines[gradient.last_line]
                value = line.code.partition(" = ")[2]
                value = value if words(value) == {value} else f"({value})"
                self.lines[gradient.last_line] = line._replace(
                    code=f"{line.target} = {value}.copy()"
                )
            own.discard(gradient.shares)


def _as_float(code: str) -> str:
    return f"{code}.0" if code.lstrip("-").isdigit() else code


def _as_term(code: str) -> str:
    if " if " in code:  # a conditional binds more loosely than a sum
        return f"+ ({code})"
    return f"- {code[1:]}" if code[0] == "-" else f"+ {code}"


def _varied(nodes: Sequence[Node], wrt: Sequence[Node]) -> tuple[set[Node], Counter[Node]]:
    """The nodes that a wanted input affects, and how many wires lead back into each."""
    varied, uses = set(wrt), Counter[Node]()
    for node in nodes:
        if node.kind == "real" and not varied.isdisjoint(node.operands):
            use = node.use
            for position, operand in enumerate(node.operands):
                if operand in varied and node.gate.backward_templates(use, position):
                    varied.add(node)
                    uses[operand] += 1
    return varied, uses
