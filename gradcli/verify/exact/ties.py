"""Finds where a gradient at a tie may be no blend of its branches' gradients.

Each entry of [1, 1] lies between the slopes of max(x, y) at x = y, yet the tie is counted twice.
That shows along a direction that keeps the tie: all branches have the same slope there.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gradcli.core.report import Array, Shape
from gradcli.graph.nodes import Node
from gradcli.verify.exact.evaluation import COMPARISONS, EXTREMES, Evaluation
from gradcli.verify.exact.references import Direction, References, unit_direction

Entry = tuple[Node, Shape]
_NEGLIGIBLE = 1e-9


def tie_keeping_direction(
    references: References, entries: Sequence[Entry], claimed: Mapping[Node, Array], bits: int
) -> Direction:
    """Of the moves of `entries` that part no tie, the one that `claimed` fits worst; or none."""
    partings, slopes = [], []
    for node, index in entries:
        slope, changes = references.with_branches_held(unit_direction(node, index), bits)
        with references.at(bits) as (evaluation, _):
            partings.append(np.concatenate([[], *_partings(evaluation, changes)]))
        slopes.append(slope)
    ties, true = np.transpose(partings), np.array(slopes)
    given = np.array([claimed[node][index] for node, index in entries])
    if not all(np.isfinite(part).all() for part in (ties, true, given)):
        return {}
    ties = ties[ties.any(axis=1)]
    ties /= abs(ties).max(axis=1, keepdims=True)
    excess = given - true
    excess -= np.linalg.lstsq(ties, ties @ excess, rcond=None)[0]
    excess[abs(excess) <= _NEGLIGIBLE * max(abs(given).max(), abs(true).max())] = 0
    direction: Direction = {}
    for (node, index), step in zip(entries, excess, strict=True):
        if step:
            direction.setdefault(node, np.zeros(node.shape))[index] = step / abs(excess).max()
    return direction


def _partings(at: Evaluation, changes: Mapping[Node, Any]) -> Iterator[Array]:
    """How fast the two sides of each tie move apart."""

    def change(node: Node) -> Array:
        found = changes.get(node)
        return np.zeros(node.shape) if found is None else np.asarray(found).astype(float)

    for node in at.nodes:
        if node.gate.name in COMPARISONS:
            a, b = node.operands
            tied = at.arithmetic.tied(at.values[a], at.values[b])
            yield np.broadcast_to(change(a) - change(b), node.shape)[tied]
        elif node.gate.name in EXTREMES:
            [a] = node.operands
            winners = at.winners(node, at.values[a])
            moves = np.where(winners, change(a), -np.inf)
            yield (moves - moves.max(axis=node.options["axis"], keepdims=True))[winners]
