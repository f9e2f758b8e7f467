"""Special functions whose bare names are no gate's spelling."""

from typing import Any

from gradcli.graph.nodes import Node
from gradcli.read.formulas.forms import form
from gradcli.read.operations import Operations

_HIGHEST_ORDER = 100
GREEK = ("gamma", "Gamma", "Γ")  # as often a factor before a bracket as a function

form(" ".join(GREEK))(lambda ops, a: ops.apply("gamma", a))
form("ndtr")(lambda ops, a: ops.apply("normal_cdf", a))


@form("polygamma")
def _polygamma(ops: Operations, n: Any, a: Any) -> Node:
    order = ops.settled(n)
    if order not in range(_HIGHEST_ORDER + 1):
        raise ops.error(f"polygamma starts with its order, from 0 to {_HIGHEST_ORDER}")
    return ops.apply("polygamma", order, a) if order else ops.apply("digamma", a)
