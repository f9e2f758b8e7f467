"""SymPy's closed form of each partial derivative, for expressions that are small enough."""

from typing import Any

import sympy

from gradcli.gates import CONSTANT, INPUT
from gradcli.gates.definitions import Direct, Smooth
from gradcli.graph.nodes import Node, Program
from gradcli.verify.exact.evaluation import COMPARISONS
from gradcli.verify.exact.formulas import SYMBOLS, formula
from gradcli.verify.exact.lowering import Lowered

_MOST_NODES = 40  # with repeats written out
_MOST_INPUTS = 6
_MOST_BRANCHES = 3
_LARGEST = 100
_PLAIN = ("add", "subtract", "multiply", "divide", "negative", "where", *COMPARISONS)
_RELATIONS = {"equal": sympy.Eq, "not_equal": sympy.Ne}


def closed_forms(program: Program, lowered: Lowered) -> dict[str, Any]:
    if sum(node.gate.name == "where" for node in lowered.nodes) > _MOST_BRANCHES:
        return {}
    weights: dict[Node, int] = {}
    for node in lowered.nodes:
        weights[node] = 1 + sum(weights[operand] for operand in node.operands)
        is_size = node.gate is INPUT and node.fixed
        is_plain = not node.shape and node.gate.elementwise and not is_size
        if isinstance(node.gate.definition, Direct):  # it has no formula
            return {}
        if weights[node] > _MOST_NODES or not is_plain or len(program.wrt) > _MOST_INPUTS:
            return {}
    expressions: dict[Node, Any] = {}
    try:
        for node in lowered.nodes:
            operands = [expressions[operand] for operand in node.operands]
            risky = [] if node.gate.name in _PLAIN else operands[-1:]
            if any(part.is_number and not abs(part.n()) < _LARGEST for part in risky):
                return {}  # SymPy would work 9**9**9 out
            expressions[node] = _expression(node, operands)
        whole = expressions[lowered.nodes[-1]]
        slopes = {node.name: whole.diff(sympy.Symbol(node.name)) for node in program.wrt}
    except TypeError:  # a constant that is not real, in a branch that is not taken
        return {}
    return {
        name: sympy.piecewise_fold(slope) if slope.has(sympy.Piecewise) else slope
        for name, slope in slopes.items()
    }


def _expression(node: Node, operands: list[Any]) -> Any:
    name = node.gate.name
    if node.gate is CONSTANT:
        symbols = {"pi": sympy.pi, "e": sympy.E}
        is_short = isinstance(node.value, int) and abs(node.value) < 1000
        return symbols.get(
            node.options["symbol"],
            sympy.Integer(node.value) if is_short else sympy.Float(repr(float(node.value))),
        )
    if not operands:
        return sympy.Symbol(node.name)
    if isinstance(node.gate.definition, Smooth):
        return formula(node.gate.definition).xreplace(dict(zip(SYMBOLS, operands, strict=False)))
    if name in COMPARISONS:
        return sympy.Piecewise((1, _RELATIONS.get(name, COMPARISONS[name])(*operands)), (0, True))
    return sympy.Piecewise((operands[1], sympy.Eq(operands[0], 1)), (operands[2], True))
