"""Decides which nodes get a line, and in what order."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from gradcli.emit.idioms import IDIOMS
from gradcli.emit.speller import Speller
from gradcli.gates import CONSTANT, INPUT
from gradcli.gates.record import ShapeOf, Slot, Use, placeholder
from gradcli.gates.templates import Code, Library, code_of
from gradcli.graph.nodes import Node, ancestors, evaluate
from gradcli.transform.derivation import Derivation

_WIDEST = 68  # characters in an expression, beyond which a part of it gets a line
_USUAL_NAME = 5


class Spelling(NamedTuple):
    """How a node is printed: as itself, or as another node that has its value."""

    shown: Node
    use: Use
    code: Code
    operands: tuple[Node, ...]
    reads: tuple[Node, ...]  # an operand for each time that the code names it


class Schedule:
    def __init__(self, derivation: Derivation, roots: Sequence[Node], library: Library) -> None:
        """`roots` are the values that the code must hold in variables."""
        self.derivation, self.library = derivation, library
        self._roots = set(roots)
        self.kept = derivation.build.kept
        self.is_compact = derivation.lines == "compact"
        self._speller = Speller(derivation, ancestors(roots), IDIOMS) if self.is_compact else None
        self._spellings: dict[Node, Spelling] = {}
        self._position = {node: at for at, node in enumerate(derivation.graph.nodes)}
        typed = {node for node in derivation.graph.nodes if node.wire is None}
        self.nodes = self._in_order(roots)
        self.variables = self._choose_variables()
        if self.is_compact:
            self._split_long_lines()
        # As the nodes were made, which is as they were typed and then as the gradient flows.
        made = (node for node in self.variables if node in self._position)
        ordered = sorted(made, key=self._position.__getitem__)
        if self._speller:  # idioms make lines of their own
            ordered = self._in_order(ordered)
        lines = [node for node in ordered if node in self.variables and node.gate is not INPUT]
        self.reads_of = {line: self._variables_read(line) for line in lines}
        self.forward = [node for node in lines if node.wire is None]
        self.stages = [node for node in self.forward if node in typed]  # idioms add other lines
        self.backward = [node for node in lines if node.wire is not None]

    def spelling(self, node: Node) -> Spelling:
        found = self._spellings.get(node)
        if found is None:
            shown = node
            if "serial" in node.options and not self._is_sure_of_a_line(node.operands[0]):
                shown = node.operands[0]
            if self._speller and shown in self._speller.live:
                shown = self._speller.spelling(shown) or shown
            found = self._spellings[node] = _spelling(shown, self.library)
        return found

    def is_leaf(self, node: Node) -> bool:
        """An input, or a number that is written out."""
        if not node.fixed:
            return node.gate is INPUT
        if node.gate is CONSTANT or node.shape or node.name or node in self._roots:
            return node.gate is CONSTANT
        # As a whole number, a huge constant would be no float64.
        return node not in self.kept and bool(2**53 <= abs(evaluate(node)) < math.inf)

    def reads(self, node: Node) -> tuple[Node, ...]:
        return () if self.is_leaf(node) else self.spelling(node).reads

    def _variables_read(self, line: Node) -> list[Node]:
        found, pending = [], list(self.reads(line))
        while pending:
            node = pending.pop()
            if node in self.variables:
                found.append(node)
            else:
                pending += self.reads(node)
        return found

    def _in_order(self, roots: Iterable[Node]) -> list[Node]:
        return ancestors(roots, operands_of=self.reads)

    def _is_sure_of_a_line(self, node: Node) -> bool:
        is_stage = node.wire is None and self.derivation.has_name(node)
        return is_stage or node in self.kept or node.gate is INPUT or node.gate is CONSTANT

    def _choose_variables(self) -> set[Node]:
        variables, uses = set[Node](), Counter[Node]()
        for node in reversed(self.nodes):
            if node.gate is INPUT:
                variables.add(node)
            elif not self.is_leaf(node):
                spelling = self.spelling(node)
                is_shared = self.is_compact and uses[node] > 1 and not self._is_free(node)
                is_apart = spelling.code.is_statement
                if node in self._roots or is_shared or is_apart or self._is_sure_of_a_line(node):
                    variables.add(node)
                for each in spelling.reads:
                    uses[each] += 1 if node in variables else uses[node]
        return variables

    def _is_free(self, node: Node) -> bool:
        """Whether writing a value twice costs neither time nor clarity."""
        is_flip = node.gate.name == "transpose" and node.options["axes"] is None
        adds_axes = node.gate.name == "index" and None in node.options["index"]
        is_size = node.gate.name == "size" or node in self.derivation.constants
        is_size |= node.kind == "integer" and not any(each.shape for each in node.operands)
        is_size &= not node.shape
        return is_flip or adds_axes or is_size or (node.fixed and not node.shape)

    def _split_long_lines(self) -> None:
        widths: dict[Node, int] = {}

        def width(node: Node) -> int:
            if node.gate is CONSTANT:
                return len(repr(node.value))
            is_name = node in self.variables or node not in widths
            return len(self.kept.get(node, node).name) or _USUAL_NAME if is_name else widths[node]

        for node in self.nodes:
            if self.is_leaf(node):
                continue
            code, reads = self.spelling(node).code, self.reads(node)
            own = len(code.text) - 3 * len(reads)
            inline = [each for each in reads if each in widths and each not in self.variables]
            for longest in sorted(inline, key=width, reverse=True):
                is_worth_it = width(longest) > 3 * _USUAL_NAME
                if is_worth_it and own + sum(map(width, reads)) > _WIDEST:
                    self.variables.add(longest)
            widths[node] = own + sum(map(width, reads))


def _spelling(node: Node, library: Library) -> Spelling:
    use, operands = node.use, node.operands
    if owner := _owner_of_shape(node):
        operands = (*operands, owner)
        whole = ShapeOf([placeholder(len(operands) - 1)])
        use = use._replace(options=use.options | {"shape": whole})
    code = code_of(node.gate.forward_template(use), library)
    return Spelling(node, use, code, operands, tuple([operands[at] for at, _ in code.holes]))


def _owner_of_shape(node: Node) -> Node | None:
    """The array x, if a `shape` option lists the sizes of x one by one."""
    shape: Any = node.options.get("shape")
    if not shape or not all(isinstance(size, Slot) for size in shape):
        return None
    sizes = [node.operands[slot.position] for slot in shape]
    if any(size.gate.name != "size" or size.options["axis"] != at for at, size in enumerate(sizes)):
        return None
    owner, *others = {size.operands[0] for size in sizes}
    is_typed = node.wire is None and all(size.name for size in sizes)
    return owner if not others and len(owner.shape) == len(sizes) and not is_typed else None
