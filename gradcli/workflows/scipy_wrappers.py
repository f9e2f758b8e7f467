"""Checks that the functions of `--style scipy` give what those that they wrap give."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gradcli.core.arrays import joined, largest_finite
from gradcli.core.report import Array, MatrixCheck
from gradcli.emit.plan import Plan
from gradcli.emit.run import Run, arguments
from gradcli.graph.nodes import Node


def _pairs(
    plan: Plan, module: Mapping[str, Any], run: Run, checks: Mapping[str, MatrixCheck]
) -> Iterator[tuple[str, Any, Any]]:
    """Each wrapper's name, what it gives, and what the checked code gave."""
    wanted, values = plan.program.wrt, plan.containers.packed(arguments(plan))
    given = zip(plan.containers.parameters, values, strict=True)
    data = [value for each, value in given if not (isinstance(each, Node) and each in wanted)]
    theta, value = joined(np.asarray(node.value) for node in wanted), run.value(plan.output)
    yield "pack", module["pack"](*(node.value for node in wanted)), theta
    if plan.output.shape:
        yield "fun", module["fun"](theta, *data), value.ravel()
    else:
        got, gradient = module["fun"](theta, *data)
        yield "fun", got, value
        yield "fun", gradient, joined(run.gradient(node) for node in wanted)
    for wrapper, name in (("jac", "jacobian"), ("hess", "hessian")):
        if name in checks and checks[name].matrix is not None:
            yield wrapper, module[wrapper](theta, *data), checks[name].matrix
    if "hessp" in checks and checks["hessp"].method:
        p = np.linspace(1, 2, theta.size)
        yield "hessp", module["hessp"](theta, p, *data), module["hessian_product"](*values, p)


def _is_same(got: Any, expected: Array) -> bool:
    rounding = 1e-9 * max(largest_finite(expected), 1e-3)
    is_near = np.isclose(got, expected, rtol=1e-9, atol=rounding) | ~np.isfinite(expected)
    return np.shape(got) == expected.shape and bool(is_near.all())


def wrong_wrapper(
    plan: Plan, module: Mapping[str, Any], run: Run, checks: Mapping[str, MatrixCheck]
) -> str:
    """Says what is wrong, if anything is."""
    try:
        with np.errstate(all="ignore"):
            for name, got, expected in _pairs(plan, module, run, checks):
                if not _is_same(got, np.asarray(expected)):
                    return f"{name}() differs from the function that it wraps"
    except (ValueError, LookupError, NameError, TypeError) as error:
        return f"a wrapper raises {type(error).__name__}: {error}"
    return ""
