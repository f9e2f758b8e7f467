"""Prints the nodes of a schedule as Python expressions and statements."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from gradcli.emit.memory import Memory
from gradcli.emit.naming import Names
from gradcli.emit.schedule import Schedule, home_of
from gradcli.gates import CONSTANT
from gradcli.gates.looping import ENTER, LEAVE
from gradcli.gates.templates import Binding, Code, code_of
from gradcli.graph.loops import sees
from gradcli.graph.nodes import Node, Sweep, evaluate

Printed = tuple[str, Binding]


class Printer:
    def __init__(self, schedule: Schedule, memory: Memory, names: Names) -> None:
        self._schedule, self._memory, self._names = schedule, memory, names.of
        self._variables = names
        self._home: Sweep | None = None  # of the line at hand
        self._is_in_line = False

    def text(self, node: Node) -> str:
        """A node where it is used: its variable, or its expression."""
        return self._operand(node)[0]

    @contextmanager
    def within(self, home: Sweep | None) -> Iterator[None]:
        """Print for code that runs in this sweep, where another sweep's variables are not."""
        self._home, self._is_in_line = home, True
        try:
            yield
        finally:
            self._is_in_line = False

    def statements(self, line: Node) -> list[str]:
        if line.sweep is None and line.gate is not LEAVE:
            return self._statements(line)
        with self.within(home_of(line)):
            return self._start(line) if line.gate is ENTER else self._statements(line)

    def spelt_out(self, node: Node) -> str:
        return self._expression(node)[0]

    def _start(self, state: Node) -> list[str]:
        initial = state.operands[0]
        if state in self._memory.previous and self._memory.previous[state] is initial:
            return []
        is_copied = state.shape and state in self._memory.owned
        value = self._own(initial, state) if is_copied else self._as_float(initial)[0]
        return [f"{self._names[state]} = {value}"]

    def _statements(self, line: Node) -> list[str]:
        name, old = self._names[line], self._memory.previous.get(line)
        if line.gate is LEAVE:
            return (
                [f"{name} = {self._copy((name, Binding.ATOM))}"]
                if line in self._memory.copied
                else []
            )
        shown, use, code, operands, _ = self._schedule.spelling(line)
        if line in self._memory.in_place or code.is_statement:
            is_swapped = line in self._memory.in_place and operands[0] is not old
            first, *rest = operands[::-1] if is_swapped else operands
            update = code_of(shown.gate.update_template(use), self._schedule.library)
            change = filled(update, [(name, Binding.ATOM), *map(self._operand, rest)])
            if line in self._memory.in_place:
                return [change]
            return [f"{name} = {self._own(first, line)}", change]
        is_result = line.wire and line.name  # of a goal, since no other backward line is named
        if is_result and not self._memory.is_float(line):
            return [f"{name} = {self._as_float(line, True)[0]}"]
        if line in self._memory.copied:
            return [f"{name} = {self._copy(self._expression(line))}"]
        is_gradient = line in self._schedule.kept
        return [
            f"{name} = {(self._as_float(line, True) if is_gradient else self._expression(line))[0]}"
        ]

    def _own(self, node: Node, line: Node) -> str:
        """An array that the next statement may change."""
        if line.kind == "real" and not self._memory.is_float(node):
            return self._as_float(node)[0]
        if self._memory.is_fresh(node):
            return self.text(node)
        return self._copy(self._operand(node))

    def _copy(self, printed: Printed) -> str:
        return f"{_bracketed(printed, Binding.ATOM)}.copy()"

    def _operand(self, node: Node) -> Printed:
        if node not in self._names:
            return self._expression(node)
        if node.sweep and self._is_in_line and not sees(self._home, node):
            if self._schedule.is_repeated(node, self._home):
                return self._expression(node)
            return self._variables.restored(node), Binding.ATOM
        return self._variables.read(node), Binding.ATOM

    def _as_float(self, node: Node, spelt_out: bool = False) -> Printed:
        printed = self._expression(node) if spelt_out else self._operand(node)
        if self._memory.is_float(node):
            return printed
        if printed[0].lstrip("-").isdigit():
            return f"{printed[0]}.0", printed[1]
        if self._schedule.library == "math":
            return printed
        return f"1.0 * {_bracketed(printed, Binding.PRODUCT)}", Binding.PRODUCT

    def _number(self, node: Node) -> Printed:
        library = self._schedule.numbers_from
        if node.gate is CONSTANT and node.options["symbol"]:
            return f"{library}.{node.options['symbol']}", Binding.ATOM
        number = node.value if node.gate is CONSTANT else float(evaluate(node))
        text = repr(number).replace("inf", f"{library}.inf")
        return text, Binding.SIGN if text[0] == "-" else Binding.ATOM

    def _expression(self, node: Node) -> Printed:
        if self._schedule.is_leaf(node):
            return self._number(node)
        shown, _, code, operands, _ = self._schedule.spelling(node)
        parts = {at: self._argument(shown, operands[at], at) for at, _ in code.holes}
        if shown.gate.name in ("copy", "hand_on"):
            return parts[0]
        if shown.gate.name == "negative" and self._takes_a_leading_minus(operands[0], parts[0]):
            return f"-{parts[0][0]}", Binding.PRODUCT
        if shown.gate.name == "to_float" and (shorter := self._float_of(shown, parts[0])):
            return shorter
        return filled(code, parts), code.binding

    def _argument(self, node: Node, operand: Node, position: int) -> Printed:
        is_made_float = position in self._must_be_floats(node)
        return self._as_float(operand) if is_made_float else self._operand(operand)

    def _float_of(self, node: Node, printed: Printed) -> Printed | None:
        if node.wire and node.operands[0].kind == "mask":
            return f"{_bracketed(printed, Binding.PRODUCT)} * 1.0", Binding.PRODUCT
        return None

    def _must_be_floats(self, node: Node) -> tuple[int, ...]:
        """NumPy would fill with whole numbers, and refuses their negative powers."""
        gate = node.gate.name
        if gate == "where" and all(each.gate is CONSTANT for each in node.operands[1:]):
            return (1, 2) if node.kind == "real" else ()
        if gate == "power" and node.kind == "real":
            base, exponent = node.operands
            is_safe = exponent.gate is CONSTANT and exponent.value >= 0
            return () if is_safe or self._memory.is_float(exponent) or not base.shape else (0,)
        return (0,) if gate == "broadcast" else ()

    def _takes_a_leading_minus(self, node: Node, printed: Printed) -> bool:
        """-(a * b) reads better as -a * b, unless a is a mask."""
        if printed[1] != Binding.PRODUCT or printed[0][0] == "-":
            return False
        while node not in self._names and node.gate.name in ("multiply", "divide"):
            node = node.operands[0]
        is_inline_product = node not in self._names and node.gate.name in ("matmul", "to_float")
        return node.kind != "mask" and not is_inline_product


def _bracketed(printed: Printed, least: int) -> str:
    text, binding = printed
    return text if binding >= least else f"({text})"


def filled(code: Code, parts: Mapping[int, Printed] | list[Printed]) -> str:
    return code.text.format(*[_bracketed(parts[position], least) for position, least in code.holes])
