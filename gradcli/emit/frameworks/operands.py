"""Knows which values are Python numbers, and which operands a framework needs converted.

NumPy takes a number, a mask or an array of integers wherever it takes floats, and answers in
float64. A framework refuses them or picks a float type of its own, so they become the caller's.
"""

from collections.abc import Sequence
from typing import Literal

from gradcli.core.errors import GradError
from gradcli.gates import CONSTANT, INPUT
from gradcli.gates.frameworks import DIALECTS
from gradcli.gates.frameworks.dialect import Inexpressible
from gradcli.gates.looping import COUNTER, ENTER, HAND_ON, LEAVE, WRITTEN_FOR
from gradcli.gates.ordering import POSITIONS
from gradcli.gates.record import Slot, Use, leaves
from gradcli.gates.templates import Code, Library, code_of, with_their_needs
from gradcli.graph.nodes import Node, ancestors

Held = Literal["number", "floats", "whole"]  # "whole": an array of integers, or a mask

_COMPARISONS = ("greater", "greater_equal", "less", "less_equal", "equal", "not_equal")
# These take a number beside an array, and the first two take any array beside one of floats.
_MIXING = ("add", "multiply")
_OPERATORS = (
    *_MIXING,
    *_COMPARISONS,
    *("subtract", "divide", "power", "floor_divide", "remainder", "maximum", "minimum", "where"),
)
_PLAIN_PYTHON = {"math", "abs", "max", "min", "int", "float"}
_ON_NUMBERS = (COUNTER.name, WRITTEN_FOR.name, "whole_part")
# By gate, the operands that serve as they are.
_UNCONVERTED = {
    "polygamma": slice(1),
    "leaky_relu": slice(1, 2),
    "elu": slice(1, 2),
    "lookup": slice(1, None),
    "scatter": slice(1, None),
    "share": slice(1, 2),
}


class Operands:
    def __init__(self, library: Library, nodes: Sequence[Node]) -> None:
        self.library, self.dialect = library, DIALECTS[library]
        self._held: dict[Node, Held] = {}
        self._counted = {each for node in nodes for each in _other_than_labels(node)}

    def held(self, node: Node) -> Held:
        for each in ancestors([node], self._held.__contains__):
            if each not in self._held:
                self._held[each] = self._held_as(each)
        return self._held[node]

    def _held_as(self, node: Node) -> Held:
        is_real = node.kind == "real"
        if node.gate is INPUT and not is_real:
            return "number" if not node.shape and node in self._counted else "whole"
        if node.gate is CONSTANT or node.gate.name in (*_ON_NUMBERS, "size"):
            return "number"
        if is_real and (node.gate in (INPUT, ENTER, LEAVE, HAND_ON) or _ends_a_round(node)):
            return "floats"
        if self._is_plain_python(node):
            return "number"
        if node.gate in POSITIONS or not is_real:
            return "whole"
        return "floats"

    def _is_plain_python(self, node: Node) -> bool:
        if node.shape or not node.gate.elementwise:
            return False
        if any(self._held[each] != "number" for each in node.operands):
            return False
        return code_of(node.gate.forward_template(node.use), "math").needs <= _PLAIN_PYTHON

    def code(self, node: Node, use: Use) -> Code:
        template = node.gate.forward_template(use)
        if self.held(node) == "number" and node.gate.elementwise:
            self._refuse_traced(node, node.operands)
            return code_of(template, "math")
        self._refuse_traced(node, _sizes(node))
        form = self.dialect.forms.get(node.gate.name)
        try:
            if use.options.get("axis") == ():
                raise Inexpressible("reduction over no axes")
            code = code_of((form and form(use)) or template, self.library)
            with_their_needs(code.needs, self.library)
        except Inexpressible as lack:
            raise self._refusal(node, f"{self.dialect.title} has no {lack}") from None
        return code

    def _refuse_traced(self, node: Node, sizes: Sequence[Node]) -> None:
        if not self.dialect.is_eager and any(self.held(each) != "number" for each in sizes):
            reason = "a size, a slice or a count comes from the entries of an array"
            raise self._refusal(node, f"{reason}, which {self.dialect.title} cannot compile")

    def refuse_signs(self, nodes: Sequence[Node]) -> None:
        """For a value that came out otherwise than NumPy's, where that has an innocent cause."""
        for node in nodes:
            if node.gate.name in ("eigenvectors", "singular_vectors"):
                reason = "the result depends on the signs of these vectors"
                raise self._refusal(node, f"{reason}, and {self.dialect.title} picks other ones")

    def _refusal(self, node: Node, reason: str) -> GradError:
        stage = node.wire[0] if node.wire else node
        return GradError(f"--to {self.library} cannot write this: {reason}", stage.place)

    def as_floats(self, node: Node) -> str:
        """The template that makes an array of floats of a value."""
        dialect = self.dialect
        templates = {"number": dialect.from_number, "whole": dialect.from_array, "floats": "a"}
        return templates[self.held(node)]

    def conversion(self, node: Node, position: int) -> str:
        """The template to apply to an operand."""
        name, arguments = node.gate.name, node.arguments
        if self.held(node) == "number" or position >= len(arguments):
            return "a"
        if position in range(len(arguments))[_UNCONVERTED.get(name, slice(0))]:
            return "a"
        operand = arguments[position]
        own, beside = self.held(operand), [self.held(each) for each in arguments]
        if name == "where" and not position:
            return self.dialect.as_array if own == "number" else "a"
        beside = beside[1:] if name == "where" else beside
        if own == "number" and name in _OPERATORS and set(beside) != {"number"}:
            return "a"
        if node.kind != "real":
            return self.dialect.as_array if own == "number" else "a"
        if name in _MIXING and "floats" in beside:
            return "a"
        if name == "where" and position == 2 and set(beside) == {"number"}:
            return "a"
        return self.as_floats(operand)


def _ends_a_round(node: Node) -> bool:
    return bool(node.sweep and node in node.sweep.ends)


def _sizes(node: Node) -> list[Node]:
    """The operands that decide the shape of a result."""
    options = {key: v for key, v in node.options.items() if key not in ("labels", "rows", "index")}
    options["index"] = tuple(p for p in node.options.get("index", ()) if isinstance(p, slice))
    return [node.operands[leaf.position] for leaf in leaves(options) if isinstance(leaf, Slot)]


def _other_than_labels(node: Node) -> list[Node]:
    return [*node.arguments, *_sizes(node)]
