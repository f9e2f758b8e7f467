"""Sums of exponentials, such as 1 + exp(a) + exp(b), under a logarithm or a fraction bar."""

from functools import reduce

from gradcli.graph.nodes import Node
from gradcli.graph.patterns import Match

_MOST_TERMS = 16
Exponents = list[Node | None]  # None for a term that is 1


def _exponents(total: Node) -> Exponents:
    """Those of a sum of exponentials; none if it is anything else."""
    found: Exponents = []
    pending = [total]
    while pending and len(found) + len(pending) <= _MOST_TERMS:
        term = pending.pop()
        if term.gate.name == "add":
            pending += reversed(term.operands)
        elif term.is_literal(1) or term.gate.name == "exp":
            found.append(term.operands[0] if term.operands else None)
        else:
            return []
    return found if not pending and found.count(None) < 2 else []


def _log_of_sum(m: Match, exponents: Exponents) -> Node:
    total = reduce(lambda a, b: m.build("logaddexp(a, b)", a=a, b=b), filter(None, exponents))
    return m.build("softplus(a)", a=total) if None in exponents else total


def logarithm(m: Match) -> Node | None:
    exponents = _exponents(m.s)
    return _log_of_sum(m, exponents) if exponents else None


def ratio(m: Match, top: Node | None = None) -> Node | None:
    top, exponents = top or m.a, _exponents(m.s)
    own = top.operands[0] if top.gate.name == "exp" else None
    if own and own in exponents:
        exponents.remove(own)
        if exponents == [None]:
            return m.build("sigmoid(z)", z=own)
        return m.build("sigmoid(z - rest)", z=own, rest=_log_of_sum(m, exponents))
    if None not in exponents:
        return None
    exponents.remove(None)
    gate = m.build("sigmoid(-z)", z=_log_of_sum(m, exponents))
    return gate if top.is_literal(1) else m.build("a * b", a=top, b=gate)
