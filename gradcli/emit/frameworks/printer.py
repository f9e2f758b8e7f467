"""Prints lines for a framework: operands are converted where it would not do so itself."""

from gradcli.emit.frameworks.operands import Operands
from gradcli.emit.memory import Memory
from gradcli.emit.naming import Names
from gradcli.emit.printer import Printed, Printer, filled
from gradcli.emit.schedule import Schedule
from gradcli.gates.templates import Binding, code_of
from gradcli.graph.nodes import Node


class FrameworkPrinter(Printer):
    def __init__(self, schedule: Schedule, memory: Memory, names: Names, operands: Operands):
        super().__init__(schedule, memory, names)
        self._operands = operands

    def floats(self, node: Node) -> str:
        return self._as_float(node)[0]

    def _applied(self, template: str, printed: Printed) -> Printed:
        if template == "a":
            return printed
        code = code_of(template, self._schedule.library)
        return filled(code, [printed]), code.binding

    def _as_float(self, node: Node, spelt_out: bool = False) -> Printed:
        if spelt_out:
            return self._expression(node)
        return self._applied(self._operands.as_floats(node), self._operand(node))

    def _argument(self, node: Node, operand: Node, position: int) -> Printed:
        return self._applied(self._operands.conversion(node, position), self._operand(operand))

    def _copy(self, printed: Printed) -> str:
        return self._applied(self._operands.dialect.copy, printed)[0]

    def _own(self, node: Node, line: Node) -> str:
        if line.kind == "real" and self._operands.held(node) != "floats":
            return self.floats(node)
        return self.text(node) if self._memory.is_fresh(node) else self._copy(self._operand(node))

    def _float_of(self, node: Node, printed: Printed) -> Printed | None:
        is_converted = self._operands.conversion(node, 0) != "a"
        return (printed[0], Binding.ATOM) if is_converted else None
