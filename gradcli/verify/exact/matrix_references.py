"""The true value of `rows @ M @ columns`, where M is a program's Jacobian or its Hessian.

With a single 1 in each vector that is one entry. No backward rule has a part in it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradcli.core.report import Array
from gradcli.graph.nodes import Node, Program
from gradcli.verify.exact.evaluation import Evaluation
from gradcli.verify.exact.lowering import Lowered
from gradcli.verify.exact.references import Direction, References


@dataclass
class Bracket:
    """The least and the greatest true value, which differ only at a kink."""

    low: float = math.nan
    high: float = math.nan
    noise: float = 0.0  # a bound on their error
    tie: str = ""  # the stage that has a tie here, if any
    is_kink: bool = False
    trouble: str = ""  # why there is nothing to compare with

    def distance(self, claimed: float) -> float:
        if not math.isfinite(claimed):
            return math.inf
        return max(self.low - claimed, claimed - self.high, 0.0)


def split(flat: Array, nodes: Sequence[Node]) -> list[Array]:
    """A vector over the nodes' entries, as an array for each node."""
    parts = np.split(flat, np.cumsum([node.size for node in nodes])[:-1])
    return [part.reshape(node.shape) for node, part in zip(nodes, parts, strict=True)]


class MatrixReferences(References):
    is_symmetric = False

    def __init__(self, program: Program, lowered: Lowered) -> None:
        super().__init__(program, lowered)
        self._weights = np.ones(program.output.shape)

    def _scalar(self, value: Any, evaluation: Evaluation) -> Any:
        lift = evaluation.arithmetic.lift
        if value is None:
            return lift(0)
        counted = self._weights != 0
        return np.sum(np.asarray(value)[counted] * lift(self._weights[counted]), initial=lift(0))

    def direction(self, flat: Array) -> Direction:
        parts = zip(self.program.wrt, split(flat, self.program.wrt), strict=True)
        return {node: part for node, part in parts if part.any()}

    def bracket(self, rows: Array, columns: Array, size: float, bits: int) -> Bracket:
        """`size` is that of the terms, or 0 for one entry. With 0 bits it works in float64."""
        raise NotImplementedError


class JacobianReferences(MatrixReferences):
    def bracket(self, rows: Array, columns: Array, size: float, bits: int) -> Bracket:
        self._weights = rows.reshape(self.program.output.shape)
        truth = (self.measure if bits else self.estimate)(self.direction(columns), size)
        if truth.trouble:
            return Bracket(trouble=truth.trouble)
        low, high = sorted((truth.left, truth.right))
        is_kink = high - low > 1e-10 * max(size, abs(low), abs(high))
        return Bracket(low, high, truth.noise, truth.note.removeprefix("kink at "), is_kink)
