"""Which assignments declare an input: those of a literal or a draw, perhaps scaled by sizes."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace

from gradcli.gates import INPUT
from gradcli.graph.nodes import Node, ancestors, evaluate

_ARITHMETIC = {"constant", "stack", "negative", "add", "subtract", "multiply", "divide", "power"}


class Formula:
    """The right side of one statement, down to the variables and sizes that it reads."""

    def __init__(self, value: Node, variables: Collection[Node]) -> None:
        parts = ancestors([value], lambda node: node in variables or node.gate.name == "size")
        own = [node for node in parts if node not in variables]
        self.value = value
        self.gates = {node.gate.name for node in own}
        is_infinite = any(node.is_literal(math.inf) or node.is_literal(-math.inf) for node in own)
        self.is_mask = is_infinite or not self.gates.isdisjoint(("tril", "triu"))
        self.draws = [node for node in own if "seed" in node.options]
        self.reads = [
            node
            for node in parts
            if node in variables or node.gate is INPUT or node.gate.name in ("size", "leave")
        ]

    @property
    def reads_only_sizes(self) -> bool:
        return all(node.kind == "integer" for node in self.reads)

    @property
    def is_filled(self) -> bool:
        return not self.gates.isdisjoint(("zeros", "ones"))

    @property
    def is_zero(self) -> bool:
        return self.value.is_literal(0) or self.value.gate.name == "zeros"

    @property
    def is_start(self) -> bool:
        """Whether it is what a sum, a product, a count or a search begins with."""
        value = self.value
        if value.fixed and not value.shape:
            number = float(evaluate(value))
            return number.is_integer() or not math.isfinite(number)
        return self.is_filled and not self.draws

    def can_be_default(self) -> bool:
        """Whether it may stand as the default of a name that the user treats as an input."""
        return bool(self.draws) or not self.reads or (self.is_filled and self.reads_only_sizes)

    def declares_input(self) -> bool:
        """Whether it makes an input of a name that the user has said nothing about."""
        if self.draws:
            return self.reads_only_sizes
        if self.is_mask:
            return False
        if self.is_filled:  # one that takes its shape from an array must follow that array
            return self.reads_only_sizes and all(node.gate is INPUT for node in self.reads)
        return not self.reads and ("array" in self.gates or self.gates <= _ARITHMETIC)


class Declarations:
    """Follows the variables of the forward pass, and makes the inputs."""

    def __init__(
        self, make_input: Callable[..., Node], named: Collection[str], updated: Collection[str]
    ) -> None:
        self.make_input = make_input
        self.named = named  # given a value or a shape, or asked a gradient for
        self.history: list[tuple[str, Node]] = []  # each value of each variable
        self.read: set[str] = set()  # a name that has been read takes no new default
        self._updated = updated  # by `+=` and the like, anywhere in the forward pass
        self.is_paused = False  # within a loop, or a branch that the data decide
        self.counters: Collection[str] = ()  # which a loop sets again
        self._variables: set[Node] = set()
        self._noises = 0

    def formula(self, value: Node) -> Formula:
        return Formula(value, self._variables)

    def is_default(self, name: str, formula: Formula) -> bool:
        if name in self.read or self.is_paused:
            return False
        if name in self.named:
            return formula.can_be_default()
        is_accumulator = name in self._updated and formula.is_zero
        is_accumulator |= name in self.counters and formula.is_start
        return not is_accumulator and formula.declares_input()

    def note(self, name: str, value: Node) -> None:
        self.keep(value)
        if not value.fixed:
            self.history.append((name, value))

    def keep(self, value: Node) -> None:
        """Later formulas read this value, and do not look into it."""
        if not value.fixed:
            self._variables.add(value)

    def adopt_draws(self, formula: Formula, taken: Collection[str]) -> dict[str, Node]:
        """A draw in the middle of a formula is an input too, under a name of our own."""
        adopted: dict[str, Node] = {}
        for node in formula.draws:
            name = ""
            while not name or name in taken:
                self._noises += 1
                name = f"noise{self._noises}" if self._noises > 1 else "noise"
            adopted[name] = self.make_input(name, replace(node), node)
        return adopted
