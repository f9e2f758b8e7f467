"""The further functions that a module may define, each as the value that it returns."""

from collections.abc import Callable
from typing import NamedTuple

from gradcli.emit.options import CodeOptions
from gradcli.graph.nodes import Node, Program
from gradcli.transform.derivation import Derivation
from gradcli.transform.jacobians import hessian, jacobian
from gradcli.transform.products import packed, pulled_back, unpacked


class Goal(NamedTuple):
    name: str
    summary: str
    # Adds the result's nodes, and any parameters after the inputs through `Derivation.parameter`.
    derive: Callable[[Derivation], Node]


def _hessian_product(derivation: Derivation) -> Node:
    wanted = derivation.program.wrt
    direction = derivation.parameter("p", (sum(node.size for node in wanted),))
    parts = unpacked(derivation, direction, wanted)
    seeds = dict(zip(derivation.gradients.values(), parts, strict=True))
    return packed(derivation, list(pulled_back(derivation, seeds).values()))


JACOBIAN = Goal(
    "jacobian",
    "A row for each entry of the output, and a column for each wanted entry.",
    jacobian,
)
HESSIAN = Goal(
    "hessian",
    "The second derivatives, with a row and a column for each wanted entry.",
    hessian,
)
HESSP = Goal("hessp", "The Hessian times the flat vector p, without the matrix.", _hessian_product)
RESIDUALS = Goal(
    "residuals",
    "The output's entries, in one vector.",
    lambda derivation: packed(derivation, [derivation.output]),
)


def goals_for(program: Program, options: CodeOptions) -> list[Goal]:
    is_scipy = options.style == "scipy"
    is_fitted = is_scipy and bool(program.output.shape)
    chosen = [
        (RESIDUALS, is_fitted),
        (JACOBIAN, options.jacobian or is_fitted),
        (HESSIAN, options.hessian),
        # SciPy's own hessp takes other arguments.
        (HESSP._replace(name="hessian_product") if is_scipy else HESSP, options.hessian),
    ]
    return [goal for goal, is_chosen in chosen if is_chosen]
