"""Emitted Jacobians and Hessians beside the same matrices built row by row, with no batching."""

import numpy as np

from gradcli.core.point import Point
from gradcli.emit.module import write_module
from gradcli.emit.options import CodeOptions
from gradcli.emit.plan import Plan
from gradcli.emit.run import load_module
from gradcli.read.inputs import load


def emitted(text, point, wrt=(), hessian=False):
    """The module's code, and the names of its inputs."""
    program = load(text, Point(point, wrt=tuple(wrt) or None))
    plan = Plan(program, CodeOptions(jacobian=not hessian, hessian=hessian))
    return write_module(plan).code, [node.name for node in program.inputs]


def _flat(parts):
    return np.concatenate(parts, axis=None)


def _rows_of_jacobian(module, values, shape):
    if not shape:
        return [_flat(module["value_and_grad"](*values)[1:])]
    units = np.eye(np.prod(shape)).reshape(-1, *shape)
    return [_flat(module["value_and_grad"](*values, unit)[1:]) for unit in units]


def assert_matrix(code, values, shape):
    """`shape` is the output's at these values."""
    module, before = load_module(code), [np.copy(value) for value in values]
    if "hessian" in module:
        count = len(_rows_of_jacobian(module, values, ())[0])
        rows = [module["hessp"](*values, unit) for unit in np.eye(count)]
    else:
        rows = _rows_of_jacobian(module, values, shape)
    found = module["hessian" if "hessian" in module else "jacobian"](*values)
    assert found.dtype == float and found.shape == np.shape(rows), code
    assert np.allclose(found, rows, rtol=1e-8, atol=1e-9 * (1 + np.abs(rows).max())), code
    assert all(map(np.array_equal, before, values))
    assert not any(np.shares_memory(found, value) for value in values)
