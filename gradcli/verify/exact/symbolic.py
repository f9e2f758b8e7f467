"""The symbolic reference: SymPy's derivative of each stage, chained forward along a direction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from gradcli.gates import GATES
from gradcli.gates.definitions import Direct, Linear, Product, Smooth
from gradcli.graph.nodes import Node
from gradcli.verify.exact.evaluation import (
    COMPARISONS,
    EXTREMES,
    Evaluation,
    Values,
    choose,
    differs,
    options_of,
)


@dataclass
class Tangent:
    change: Any  # of the output, per unit of the direction; None if nothing reaches it
    # The stages, as typed, where the direction crosses a kink, and at how many entries.
    ties: dict[Node, int] = field(default_factory=dict)
    steep: Node | None = None  # a stage with an infinite or undefined slope
    jumps: bool = False
    changes: Values = field(default_factory=dict)  # of every stage that the direction reaches

    @property
    def tie(self) -> Node | None:
        return next(iter(self.ties), None)


class Symbolic:
    def __init__(self, evaluation: Evaluation) -> None:
        self._at = evaluation
        self._slopes: dict[tuple[Node, int], tuple[Any, bool]] = {}

    def along(self, direction: Values, output: Node, one_sided: bool) -> Tangent:
        """At a tie, `one_sided` takes the branch that the direction leads into."""
        at, result = self._at, Tangent(None)
        # A node is in `tangents` once it is touched; None means that only its value changed.
        tangents: dict[Node, Any] = dict(direction)
        across: dict[Node, Any] = {}  # values that differ just past a tie
        for node in at.downstream(tangents):
            moving = [tangents.get(operand) for operand in node.operands]
            operands = [across.get(operand, at.values[operand]) for operand in node.operands]
            crossed = bool(across) and any(operand in across for operand in node.operands)
            value = at.compute(node, operands) if crossed else at.values[node]
            tangent, before = None, value
            if node.gate.name in COMPARISONS:
                value = self._decide(node, operands, moving, value, result) if one_sided else value
            elif any(part is not None for part in moving):
                if isinstance(node.gate.definition, Smooth):
                    tangent = self._smooth(node, operands, moving, value, crossed, result)
                elif node.gate.name in EXTREMES:
                    tangent = self._extreme(node, operands[0], moving[0], one_sided, result)
                else:
                    tangent = self._array_rule(node, operands, moving, value)
            if (crossed or value is not before) and _really_differs(value, at.values[node]):
                across[node] = value
            if tangent is not None or node in across:
                tangents[node] = tangent
        result.change, result.changes = tangents.get(output), tangents
        if output in across:
            result.jumps = not differs(across[output], across[output])
            result.change = at.arithmetic.lift(np.full(output.shape, np.nan))
        return result

    def _filled(self, moving: Sequence[Any], nodes: Sequence[Node]) -> list[Any]:
        zero = self._at.arithmetic.lift(0)
        return [
            np.full(node.shape, zero)[()] if part is None else part
            for part, node in zip(moving, nodes, strict=True)
        ]

    def _smooth(
        self,
        node: Node,
        operands: list[Any],
        moving: list[Any],
        value: Any,
        crossed: bool,
        result: Tangent,
    ) -> Any:
        arithmetic, terms = self._at.arithmetic, []
        for position, part in enumerate(moving):
            if part is None:
                continue
            found = None if crossed else self._slopes.get((node, position))
            if found is None:
                slope = arithmetic.smooth(node.gate, operands, position)
                steep = (~arithmetic.is_finite(slope) & arithmetic.is_finite(value)).any()
                found = (np.broadcast_to(slope, node.shape) if node.shape else slope), bool(steep)
                if not crossed:
                    self._slopes[node, position] = found
            result.steep = result.steep or (node if found[1] else None)
            terms.append(arithmetic.scale(found[0], part))
        # As a stage would add them, so that terms that cancel leave a true zero.
        return arithmetic.smooth(GATES["add"], terms) if terms[1:] else terms[0]

    def _decide(
        self, node: Node, operands: list[Any], moving: list[Any], value: Any, result: Tangent
    ) -> Any:
        tied = self._at.arithmetic.tied(*operands)
        if not np.any(tied):
            return value
        a, b = self._filled(moving, node.operands)
        leaving = tied & ~self._at.arithmetic.tied(a, b)
        if not np.any(leaving):
            return value
        result.ties[node.origin or node] = int(np.sum(leaving))
        return choose(leaving, self._at.compute(node, [a, b]), value)

    def _extreme(self, node: Node, a: Any, moving: Any, one_sided: bool, result: Tangent) -> Any:
        winners = self._at.winners(node, a)
        shared = self._at.among_winners(node, winners, moving)
        if not one_sided or np.sum(winners) <= node.size:
            return shared
        loser = self._at.arithmetic.lift(-np.inf if node.gate.name == "amax" else np.inf)
        fastest = self._at.compute(node, [choose(winners, moving, loser)])
        if differs(fastest, shared):
            result.ties[node.origin or node] = int(np.sum(fastest != shared))
        return fastest

    def _array_rule(self, node: Node, operands: list[Any], moving: list[Any], value: Any) -> Any:
        at, name = self._at, node.gate.name
        if name == "where":
            chosen = at.compute(node, [operands[0], *self._filled(moving[1:], node.operands[1:])])
            return np.broadcast_to(chosen, node.shape) if node.shape else chosen
        if isinstance(node.gate.definition, Linear):
            return at.compute(node, self._filled(moving, node.operands))
        if isinstance(node.gate.definition, Product):
            return reduce(
                add,
                (
                    at.compute(node, [*operands[:position], part, *operands[position + 1 :]])
                    for position, part in enumerate(moving)
                    if part is not None
                ),
            )
        definition = node.gate.definition
        assert isinstance(definition, Direct), f"the record of {name} has no definition"
        if definition.tangent is None:
            return None
        changes = self._filled(moving, node.operands)
        return definition.tangent(at.arithmetic, value, *operands, *changes, **options_of(node))


def _really_differs(a: Any, b: Any) -> bool:
    return bool(np.any((a != b) & ((a == a) | (b == b))))
