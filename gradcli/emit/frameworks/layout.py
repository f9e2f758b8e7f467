"""Lays a plan's lines out for a framework. Entries of dicts and lists are inputs of their own."""

from gradcli.emit.frameworks.frames import FRAMES, Parameter
from gradcli.emit.frameworks.printer import FrameworkPrinter
from gradcli.emit.layout import Layout
from gradcli.emit.plan import Plan


class FrameworkLayout(Layout):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        assert plan.operands
        assert isinstance(plan.printer, FrameworkPrinter)
        self._operands, self._context = plan.operands, plan.operands.dialect.context
        self.inputs, self.settings = self._named(plan.program.inputs), []
        self.gradients = list(map(plan.printer.floats, plan.derivation.gradients.values()))
        self.returned = plan.printer.floats(plan.output)

    def listing(self) -> str:
        plan = self.plan
        gradients = {node: self.names[total] for node, total in plan.derivation.gradients.items()}
        by_name = {
            node: Parameter(
                self.names[node],
                gradients.get(node, ""),
                node.kind == "real",
                self._operands.held(node) == "number",
            )
            for node in plan.program.inputs
        }
        # `backward` returns the gradients in the order of the inputs, whatever --wrt said.
        texts = dict(zip(gradients, self.gradients, strict=True))
        self.gradients = [texts[node] for node in by_name if node in texts]
        frame = FRAMES[plan.library].lines(list(by_name.values()))
        return "\n".join([super().listing(), "", "", *frame])

    def _cached(self) -> list[str]:
        return self.plan.cached

    def _unpacking(self) -> list[str]:
        return []

    def _whole_inputs(self) -> list[str]:
        first = self.names[self.plan.checks.given[0][0]]
        lines = [self._context_from(first)]
        for node in self.plan.program.inputs:
            name = self.names[node]
            if self._operands.held(node) == "number":
                lines.append(f"{name} = int({name})")
            elif node.kind != "real":
                lines.append(f"{name} = indices({', '.join([name, *self._context[1:]])})")
        return lines

    def _upstream_conversion(self) -> list[str]:
        return [self._context_from("dout"), ""]

    def _context_from(self, name: str) -> str:
        attributes = ", ".join(f"{name}.{word}" for word in self._context)
        return f"{', '.join(self._context)} = {attributes}"
