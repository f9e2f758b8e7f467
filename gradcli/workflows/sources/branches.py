"""The branches of a program, and how near a point comes to taking each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gradcli.core.arrays import index_of
from gradcli.graph.nodes import Node, sketch
from gradcli.verify.exact.claims import SMALLEST_NORMAL
from gradcli.verify.exact.evaluation import COMPARISONS, EXTREMES, Values
from gradcli.verify.exact.lowering import Lowered

_MOST_RIVALS = 8  # the entries of a larger max are alike, and count as one branch
_MOST_NAMED = 3


class Branch(NamedTuple):
    node: Node  # a comparison, a max or a min
    outcome: int  # whether the comparison holds, or which entry wins

    @property
    def is_tie(self) -> bool:
        return self.node.gate.name == ("equal" if self.outcome else "not_equal")


Margins = dict[Branch, float]  # positive where the branch is taken; else how far off it is


class Branches:
    def __init__(self, lowered: Lowered, roots: Sequence[Node]) -> None:
        self._lowered, self._roots = lowered, [lowered.of[root] for root in roots]
        # The second comparison of abs or maximum only sets the tie apart.
        first: dict[Any, Node] = {}
        for node in lowered.nodes:
            if not node.fixed and (node.gate.name in COMPARISONS or _is_small_extreme(node)):
                first.setdefault((node.origin, node.operands), node)
        self.forks = list(first.values())

    def margins(self, values: Values) -> Margins:
        if not self.forks:
            return {}
        found: Margins = {}
        with np.errstate(all="ignore"):
            conditions = self._conditions(values)
            reach = self._reach(conditions)
            for node in self.forks:
                if node.gate.name in COMPARISONS:
                    sides = [-conditions[node], conditions[node]]
                    margins = [np.minimum(reach[node], side) for side in sides]
                else:
                    margins = list(np.minimum(_best(reach[node]), _leads(node, values)))
                found |= {Branch(node, at): _best(margin) for at, margin in enumerate(margins)}
        return found

    def _conditions(self, values: Values) -> dict[Node, Any]:
        """For each condition, how far it is from changing: positive where it holds."""
        found: dict[Node, Any] = {}
        tests = {node.operands[0] for node in self._lowered.nodes if node.gate.name == "where"}
        for node in self._lowered.nodes:
            is_mask = (node.origin or node).kind == "mask"
            parts = [found.get(operand) for operand in node.operands]
            if node.gate.name in COMPARISONS:
                a, b = (values[operand] for operand in node.operands)
                distance = abs(a - b) + SMALLEST_NORMAL
            elif is_mask and node.gate.name in ("where", "subtract"):  # and, or, not
                known = [part for part in parts if part is not None]
                distance = _distance_of_logic(known, values[node])
            elif node in tests:
                distance = np.inf
            else:
                continue
            found[node] = np.where(values[node] == 1, distance, -distance)
        return found

    def _reach(self, conditions: dict[Node, Any]) -> dict[Node, Any]:
        """For each entry of each stage, the margin by which the output makes use of it."""
        reach: dict[Node, Any] = dict.fromkeys(self._roots, np.inf)
        for node in reversed(self._lowered.nodes):
            for position, operand in enumerate(node.operands):
                margin = reach[node]
                if node.gate.name == "where" and position:
                    test = conditions[node.operands[0]]
                    margin = np.fmin(margin, test if position == 1 else -test)
                if not node.gate.elementwise or operand.shape != node.shape:
                    margin = _best(margin)
                reach[operand] = np.fmax(reach.get(operand, -np.inf), margin)
        return reach

    def notes(self, untaken: Sequence[Branch]) -> list[str]:
        typed = {low: node for node, low in reversed(self._lowered.of.items())}
        notes = list(dict.fromkeys(_untaken_note(branch, typed) for branch in untaken))
        if len(notes) > _MOST_NAMED + 1:
            notes[_MOST_NAMED:] = [f"Nor did any take {len(notes) - _MOST_NAMED:,} more branches."]
        return notes


def _best(margins: Any) -> float:
    return float(np.fmax.reduce(margins, axis=None, initial=-np.inf))


def _distance_of_logic(parts: Sequence[Any], value: Any) -> Any:
    """Summed over the parts that agree with the result, since those are what must change."""
    agreeing = (np.where((part > 0) == (value == 1), abs(part), 0) for part in parts)
    total = sum(agreeing, np.zeros(np.shape(value)))
    every = sum((abs(part) for part in parts), SMALLEST_NORMAL)  # `not` disagrees with its part
    return np.where(total > 0, total, every)


def _is_small_extreme(node: Node) -> bool:
    is_typed = node.origin is not None and node.origin.gate is node.gate  # not a softmax's shift
    return node.gate.name in EXTREMES and is_typed and 1 < node.operands[0].size <= _MOST_RIVALS


def _leads(node: Node, values: Values) -> Any:
    """For each entry, how far it trails the winner; infinite for a winner."""
    entries = values[node.operands[0]]
    best = EXTREMES[node.gate.name](entries, axis=node.options["axis"], keepdims=True)
    return np.ravel(np.where(entries == best, np.inf, -abs(entries - best)))


def _untaken_note(branch: Branch, typed: dict[Node, Node]) -> str:
    node, stage = branch.node, branch.node.origin or branch.node
    text = f"`{sketch(stage, own_name=False)}`"
    if node.gate.name in EXTREMES:
        index = index_of(branch.outcome, node.operands[0].shape)
        event = f"entry {list(index)} win in {text}"
    else:
        event = f"{text} {'true' if branch.outcome else 'false'}"
        if stage.gate is not node.gate:
            operands = tuple(typed.get(operand, operand) for operand in node.operands)
            condition = sketch(Node(node.gate, operands, {}, node.shape))
            event = f"`{condition}` {'true' if branch.outcome else 'false'} in {text}"
    line = f" (line {stage.place.line})" if stage.place else ""
    return f"No point made {event}{line}, so that branch is not checked."
