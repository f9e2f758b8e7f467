"""Triangular matrices: the Cholesky factor, and solving with one."""

from typing import Any

import numpy as np

from gradcli.core.report import Array
from gradcli.gates.batched import on_last_axes
from gradcli.gates.definitions import Arithmetic, Composite, Direct, Linear
from gradcli.gates.linalg import flipped
from gradcli.gates.matrices import INVERTIBLE, solve_shape, square, square_axes
from gradcli.gates.record import Domain, Gate, Helper, Use


def _triangle(a: Array, lower: bool = True, halved: bool = False) -> Array:
    weights = np.tri(a.shape[-1]) - (np.eye(a.shape[-1]) / 2 if halved else 0)
    weights = weights if lower else weights.T
    return np.where(weights == 0, 0, a * weights)  # what is not read may be NaN


def _triangle_forward(use: Use) -> str:
    name = "tril" if use.options["lower"] else "triu"
    return f"halve_diagonal(np.{name}(a))" if use.options["halved"] else f"np.{name}(a)"


def mirrored(a: Array, lower: bool = True) -> Array:
    """The symmetric matrix that one triangle stands for."""
    kept = np.tri(a.shape[-1], dtype=bool)
    return np.where(kept if lower else kept.T, a, a.swapaxes(-1, -2))


def folded(gradient: str, use: Use) -> str:
    """The gradient of the one triangle that was read, from that of the symmetric matrix."""
    both = f"{gradient} + {flipped(f'({gradient})', use.shapes[0])}"
    return f"triangle({both}, lower={use.options.get('lower', True)}, halved=True)"


def _cholesky(numbers: Arithmetic, a: Array) -> Any:
    def in_mpmath(mp: Any, matrix: Any) -> Any:
        factor = mp.cholesky(matrix, tol=mp.zero)
        return factor if factor[matrix.rows - 1, matrix.rows - 1] else factor * mp.nan

    return numbers.per_matrix(mirrored(a), a.shape[-2:], np.linalg.cholesky, in_mpmath)


def _cholesky_tangent(numbers: Arithmetic, out: Array, a: Array, da: Array) -> Any:
    inverse = numbers.invert(out)[1]
    inner = numbers.product(lambda x, y, z: x @ y @ z.swapaxes(-1, -2),
                            [inverse, mirrored(da), inverse])  # fmt: skip
    return numbers.product(np.matmul, [out, numbers.lift(_triangle(inner, halved=True))])


def _cholesky_backward(use: Use, _: int) -> str:
    shape = use.shapes[0]
    upper = flipped("out", shape)
    solved = "solve_triangular({}, {}, lower=False)" if len(shape) == 2 else "solve({}, {})"
    once = solved.format(upper, f"triangle({upper} @ d, lower=True, halved=True)")
    return folded(solved.format(upper, flipped(once, shape)), use)


def _solve_backward(use: Use, position: int) -> str:
    solved = f"solve_triangular(a.T, d, lower={not use.options['lower']})"
    if position:
        return solved
    whole = f"outer({solved}, out)" if len(use.shapes[1]) == 1 else f"{solved} @ out.T"
    return f"-triangle({whole}, lower=lower, halved=False)"


_HALVE_DIAGONAL = Helper(
    "halve_diagonal",
    np="""\
def halve_diagonal(matrix):
    return matrix * (1 - np.eye(matrix.shape[-1]) / 2)""",
)

# fmt: off
GATES = [
    Gate("triangle", Linear(_triangle, adds_zeros=True), _triangle_forward,
         ["triangle(d, lower=lower, halved=halved)"], shape=square, same_axes=square_axes,
         helpers=[_HALVE_DIAGONAL], insists=False,
         batched=on_last_axes,
         examples=["solve_triangular(S + 3 * eye(3), M, lower=True)",
                   "cholesky(M @ M.T + eye(3))"]),
    Gate("cholesky", Direct(_cholesky, _cholesky_tangent), "np.linalg.cholesky(a)",
         _cholesky_backward, "cholesky", shape=square, stem="chol", same_axes=square_axes,
         domain=Domain("a positive definite matrix", lambda a: True), floats=True,
         examples=["cholesky(M + 6 * eye(3))", "cholesky(S + 6 * eye(3))"]),
    Gate("solve_triangular", Composite("inv(triangle(a, lower=lower, halved=False)) @ b"),
         lambda use: f"linalg.solve_triangular(a, b, lower={use.options['lower']})",
         _solve_backward, signature="a, b", shape=solve_shape, stem="solution", domain=INVERTIBLE,
         same_axes=square_axes, effect="scales", floats=True,
         examples=["solve_triangular(M + 3 * eye(3), v, lower=True)",
                   "solve_triangular(M + 3 * eye(3), A.T)"]),
]
# fmt: on
