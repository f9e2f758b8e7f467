"""Decides which nodes get a line, and in what order."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from gradcli.emit.frameworks.operands import Operands
from gradcli.emit.idioms import IDIOMS
from gradcli.emit.speller import Speller
from gradcli.gates import CONSTANT, INPUT
from gradcli.gates.looping import COUNTER, ENTER, LEAVE, WRITTEN_FOR
from gradcli.gates.record import ShapeOf, Slot, Use, placeholder
from gradcli.gates.templates import Code, Library, code_of
from gradcli.graph.loops import nest, sees
from gradcli.graph.nodes import Node, Sweep, ancestors, evaluate, with_their_loops
from gradcli.transform.derivation import Derivation

_WIDEST = 68  # characters in an expression, beyond which a part of it gets a line
_USUAL_NAME = 5
_FRAME = (COUNTER, ENTER, WRITTEN_FOR)  # lines that are no stages


class Spelling(NamedTuple):
    """How a node is printed: as itself, or as another node that has its value."""

    shown: Node
    use: Use
    code: Code
    operands: tuple[Node, ...]
    reads: tuple[Node, ...]  # an operand for each time that the code names it


class Schedule:
    def __init__(
        self,
        derivation: Derivation,
        roots: Sequence[Node],
        library: Library,
        operands: Operands | None = None,
    ) -> None:
        """`roots` are the values that the code must hold in variables."""
        self.derivation, self.library, self.operands = derivation, library, operands
        self.numbers_from = "math" if operands else library  # the module of pi and inf
        self._roots = set(roots)
        self.kept = derivation.build.kept
        self.is_compact = derivation.lines == "compact"
        has_idioms = self.is_compact and not operands  # they are NumPy's alone
        self._speller = Speller(derivation, with_their_loops(roots), IDIOMS) if has_idioms else None
        self._spellings: dict[Node, Spelling] = {}
        self._repeatable: dict[Node, bool] = {}
        made = set(derivation.graph.nodes)
        typed = {node for node in made if node.wire is None}
        self.nodes = self._with_their_loops(list(roots))
        self._bring_forward()
        self.variables = self._choose_variables()
        if self.is_compact:
            self._split_long_lines()
        # As the nodes were made, which is as they were typed and then as the gradient flows.
        ordered = sorted(self.variables & made, key=_in_turn)
        if self.is_compact:  # idioms make lines of their own
            ordered = self._in_order(ordered)
        lines = [node for node in ordered if node in self.variables and node.gate is not INPUT]
        self.held = nest([*(n for n in lines if not n.wire), *(n for n in lines if n.wire)])
        lines = list(self.lines_in(None))
        self.reads_of = {line: self.variables_read(line, home_of(line)) for line in lines}
        self.forward = [node for node in lines if node.wire is None]
        self.stages = [n for n in self.forward if n in typed and n.gate not in _FRAME]
        self.backward = [node for node in lines if node.wire is not None]

    def lines_in(self, sweep: Sweep | None) -> Iterator[Node]:
        """In the order in which they run. A state's line sets it before its loop."""
        for item in self.held[sweep]:
            if isinstance(item, Sweep):
                yield from self.states(item)
                yield from self.lines_in(item)
            elif item.gate is not ENTER:
                yield item

    def states(self, sweep: Sweep) -> list[Node]:
        return [item for item in self.held[sweep] if isinstance(item, Node) and item.gate is ENTER]

    def spelling(self, node: Node) -> Spelling:
        found = self._spellings.get(node)
        if found is None:
            shown = node
            if "serial" in node.options and not self._is_sure_of_a_line(node.operands[0]):
                shown = node.operands[0]
            if self._speller and shown in self._speller.live:
                shown = self._speller.spelling(shown) or shown
            found = self._spellings[node] = self._spelling(shown)
        return found

    def _spelling(self, node: Node) -> Spelling:
        use, operands = node.use, node.operands
        if owner := _owner_of_shape(node):
            operands = (*operands, owner)
            whole = ShapeOf([placeholder(len(operands) - 1)])
            use = use._replace(options=use.options | {"shape": whole})
        if self.operands:
            code = self.operands.code(node, use)
        else:
            code = code_of(node.gate.forward_template(use), self.library)
        return Spelling(node, use, code, operands, tuple([operands[at] for at, _ in code.holes]))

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

    def variables_read(self, line: Node, home: Sweep | None, shapes: bool = True) -> list[Node]:
        """Without `shapes`, only those whose entries are read."""
        found, pending = list[Node](), [line]
        while pending:
            user = pending.pop()
            for node in self.reads(user) if shapes else self._entries_read(user):
                is_variable = node in self.variables and not self.is_repeated(node, home)
                (found if is_variable else pending).append(node)
        return found

    def _entries_read(self, node: Node) -> tuple[Node, ...]:
        if self.is_leaf(node) or node.gate.name == "size":
            return ()
        shown, _, code, operands, _ = self.spelling(node)
        return tuple(operands[at] for at, _ in code.holes if at < len(shown.operands))

    def is_repeated(self, node: Node, home: Sweep | None) -> bool:
        """Whether a later sweep works a value out again: a view or an index costs nothing."""
        return not sees(home, node) and self._is_repeatable(node)

    def _is_repeatable(self, node: Node) -> bool:
        if node not in self._repeatable:
            is_index = node.kind == "integer" and not node.shape and node.gate.name != "size"
            is_view = node.gate.moves and node.gate.is_view(node.use)
            inner = (each for each in node.operands if each.sweep is node.sweep)
            if is_index or is_view:
                found = all(each.gate is COUNTER or self._is_repeatable(each) for each in inner)
            else:  # a function of one number, which takes longer to keep than to call
                is_call = node.gate.elementwise and not (node.name or node.shape)
                found = is_call and [each.gate for each in node.operands] == [ENTER]
            self._repeatable[node] = found
        return self._repeatable[node]

    def _with_their_loops(self, roots: list[Node]) -> list[Node]:
        while True:
            nodes = self._in_order(roots)
            needs = [node.operands[1] for node in nodes if node.gate is LEAVE]
            for node in nodes:
                if node.sweep:
                    needs += [*(each.counter for each in node.sweep.chain), node.leave or node]
            found = set(nodes) if needs else set()
            if not (missing := [node for node in needs if node not in found]):
                return nodes
            roots = roots + missing

    def _bring_forward(self) -> None:
        """An idiom may move a value to the forward pass after that value's own was chosen."""
        for node in reversed(self.nodes) if self._speller else ():
            for read in self.reads(node) if node.wire is None else ():
                read.wire = None

    def _in_order(self, roots: Iterable[Node]) -> list[Node]:
        return ancestors(roots, operands_of=self.reads)

    def _is_sure_of_a_line(self, node: Node) -> bool:
        is_stage = node.wire is None and self.derivation.has_name(node)
        return is_stage or node in self.kept or node.gate is INPUT or node.gate is CONSTANT

    def _choose_variables(self) -> set[Node]:
        variables, uses = set[Node](), Counter[Node]()
        elsewhere = set[Node]()  # read in another loop than its own
        for node in reversed(self.nodes):
            if node.gate is INPUT:
                variables.add(node)
            elif not self.is_leaf(node):
                spelling = self.spelling(node)
                is_shared = self.is_compact and uses[node] > 1
                is_shared |= node in elsewhere and not (node.sweep and self._is_repeatable(node))
                is_apart = spelling.code.is_statement or _is_of_a_loop(node)
                is_sure = is_apart or node in self._roots or self._is_sure_of_a_line(node)
                if is_sure or (is_shared and not self._is_free(node)):
                    variables.add(node)
                passes_on = node in elsewhere and node not in variables
                for each in spelling.reads:
                    is_repeated = node.sweep and self.is_repeated(each, node.sweep)
                    uses[each] += 0 if is_repeated else 1 if node in variables else uses[node]
                    if passes_on or each.sweep is not home_of(node):
                        elsewhere.add(each)
        return variables

    def _is_free(self, node: Node) -> bool:
        """Whether writing a value twice costs neither time nor clarity."""
        is_flip = node.gate.name == "transpose" and node.options["axes"] is None
        adds_axes = node.gate.name == "index" and None in node.options["index"]
        is_size = node.gate.name == "size" or node in self.derivation.constants
        is_size |= node.kind == "integer" and not any(each.shape for each in node.operands)
        is_size &= not node.shape and not (node.sweep and node.gate.name == "size")
        is_blank = node.gate.name == "zeros" and node.wire is not None
        return is_flip or adds_axes or is_size or is_blank or (node.fixed and not node.shape)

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


def home_of(line: Node) -> Sweep | None:
    """The sweep in which a line runs."""
    is_before = line.sweep and (line.gate is ENTER or line.gate is COUNTER)
    return line.sweep and (line.sweep.parent if is_before else line.sweep)


def _is_of_a_loop(node: Node) -> bool:
    return node.gate in (COUNTER, ENTER, LEAVE) or bool(node.sweep and node in node.sweep.ends)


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


def _in_turn(node: Node) -> tuple[int, bool]:
    """A check shares the turn of the value that it checks, and comes after it."""
    return node.turn, node.gate.name == "written_for"
