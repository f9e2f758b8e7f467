"""Values of a lowered program at a point, and after moving some of its inputs."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gradcli.gates import CONSTANT
from gradcli.gates.definitions import Direct, Linear, Product, Smooth
from gradcli.gates.record import concrete
from gradcli.graph.nodes import Node
from gradcli.verify.exact.arithmetic import Double, Precise
from gradcli.verify.exact.precise import mp

Values = Mapping[Node, Any]
COMPARISONS = {
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "not_equal": operator.ne,
}
EXTREMES = {"amax": np.max, "amin": np.min}


def options_of(node: Node) -> dict[str, Any]:
    return {key: concrete(option) for key, option in node.options.items()}


def differs(a: Any, b: Any) -> bool:
    return bool((a != b).any() if type(a) is np.ndarray else a != b)


def choose(condition: Any, a: Any, b: Any) -> Any:
    """np.where, with numbers staying numbers."""
    return np.where(condition, a, b)[()]


class Evaluation:
    """Conditions are the numbers 1 and 0 here, or NaN where they compare something undefined."""

    def __init__(self, nodes: Sequence[Node], arithmetic: Precise | Double) -> None:
        self.nodes, self.arithmetic = nodes, arithmetic
        self._position = {node: at for at, node in enumerate(nodes)}
        self.values: dict[Node, Any] = {}
        for node in nodes:
            operands = [self.values[operand] for operand in node.operands]
            self.values[node] = self.compute(node, operands) if operands else self._given(node)

    def _given(self, node: Node) -> Any:
        if (
            node.gate is CONSTANT
            and node.options["symbol"]
            and isinstance(self.arithmetic, Precise)
        ):
            return +getattr(mp, node.options["symbol"])
        return self.arithmetic.lift(node.value)

    def compute(self, node: Node, operands: Sequence[Any]) -> Any:
        arithmetic, definition, name = self.arithmetic, node.gate.definition, node.gate.name
        if isinstance(definition, Smooth):
            return arithmetic.smooth(node.gate, operands)
        if isinstance(definition, Direct):
            return np.asarray(definition.value(arithmetic, *operands, **options_of(node)))[()]
        if isinstance(definition, Product):
            return arithmetic.product(partial(definition.function, **options_of(node)), operands)
        if isinstance(definition, Linear):
            result = definition.function(*map(np.asarray, operands), **options_of(node))
            return arithmetic.lift(result) if definition.adds_zeros else np.asarray(result)[()]
        if name in COMPARISONS:
            a, b = operands
            outcome = arithmetic.lift(COMPARISONS[name](choose(arithmetic.tied(a, b), b, a), b))
            return choose((a != a) | (b != b), arithmetic.nan, outcome)
        if name == "where":
            test, a, b = operands
            return choose(test == 1, a, choose(test == 0, b, arithmetic.nan))
        assert name in EXTREMES, f"the record of {name} has no definition"
        [a] = operands
        undefined = np.any(a != a, **node.options)
        return choose(undefined, arithmetic.nan, EXTREMES[name](a, **node.options))

    def winners(self, node: Node, a: Any) -> Any:
        """The entries of `a` that a max or a min picks."""
        best = EXTREMES[node.gate.name](a, axis=node.options["axis"], keepdims=True)
        return self.arithmetic.tied(a, best)

    def among_winners(self, node: Node, winners: Any, entries: Any) -> Any:
        """The mean of `entries` at the winners, which is how a tie is shared."""
        kept = choose(winners, entries, self.arithmetic.lift(0))
        count = np.maximum(np.sum(winners, **node.options), 1)
        return np.sum(kept, **node.options) / self.arithmetic.lift(count)

    def downstream(self, touched: Mapping[Node, Any]) -> Iterator[Node]:
        """The stages that read a node of `touched`, which may grow on the way."""
        start = min((self._position.get(node, len(self.nodes)) for node in touched), default=0)
        for node in self.nodes[start:]:
            for operand in node.operands:
                if operand in touched:
                    yield node
                    break

    def moved(self, inputs: Values, frozen: bool = False) -> dict[Node, Any]:
        """The values that change with these inputs. `frozen` keeps every branch as it was."""
        changed, values = dict(inputs), self.values
        for node in self.downstream(changed):
            name = node.gate.name
            definition = node.gate.definition
            is_step = isinstance(definition, Direct) and definition.tangent is None
            if frozen and (name in COMPARISONS or is_step):
                continue
            before = [values[operand] for operand in node.operands]
            operands = [changed.get(o, old) for o, old in zip(node.operands, before, strict=True)]
            if isinstance(node.gate.definition, Smooth):
                value = self.arithmetic.update(node.gate, operands, before, values[node])
            elif frozen and name in EXTREMES:
                value = self.among_winners(node, self.winners(node, before[0]), operands[0])
            else:
                value = self.compute(node, operands)
            if frozen or differs(value, values[node]):
                changed[node] = value
        return changed
