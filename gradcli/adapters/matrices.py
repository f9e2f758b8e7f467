"""Sparse matrices and linear operators, as the arrays that they stand for."""

from contextlib import suppress
from typing import Any

import numpy as np

from gradcli.core.errors import GradError
from gradcli.core.report import Array

_MOST_ENTRIES = 4_000_000


def is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "toarray")


def is_operator(matrix: Any) -> bool:
    return hasattr(matrix, "matvec")


def written_out(returned: Any) -> Any:
    """What a backward pass returns, with an array for each such matrix."""
    if type(returned) in (tuple, list):
        return type(returned)(map(written_out, returned))
    if type(returned) is dict:
        return {key: written_out(item) for key, item in returned.items()}
    if not is_sparse(returned) and not is_operator(returned):
        return returned
    if np.prod(returned.shape) > _MOST_ENTRIES:
        raise GradError(
            f"a matrix of shape {returned.shape} has more than {_MOST_ENTRIES:,} entries when "
            "written out; check it at a smaller size"
        )
    return returned.toarray() if is_sparse(returned) else _operator_matrix(returned)


def _operator_matrix(operator: Any) -> Array:
    rows, columns = operator.shape
    matrix = np.column_stack([operator.matvec(unit) for unit in np.eye(columns)])
    weights = np.random.default_rng(0).uniform(1, 2, rows)
    with suppress(NotImplementedError):  # it need not have an rmatvec, but solvers use one
        gap = abs(operator.rmatvec(weights.copy()) - weights @ matrix)
        if gap.max() > 1e-5 * (weights @ abs(matrix)).max():
            raise GradError("the operator's rmatvec is not the transpose of its matvec")
    return matrix
