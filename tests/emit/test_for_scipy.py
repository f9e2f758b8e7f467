"""SciPy's optimisers take a module in their style with no glue, at other sizes too."""

import numpy as np
import pytest
from scipy.optimize import minimize, rosen_der, rosen_hess_prod

from gradcli import GradError, differentiate


def module(source, **options):
    names = {}
    exec(differentiate(source, style="scipy", **options).code, names)
    return names


@pytest.mark.parametrize(("method", "second"), [("trust-exact", "hess"), ("Newton-CG", "hessp")])
def test_minimize_with_data(method, second):
    shapes = {"X": (6, 2), "W": (2, 3), "b": (3,), "Y": (6, 3)}
    m = module("sum((X @ W + b - Y)**2)", shapes=shapes, wrt="W,b", hessian=True)
    X, W, b = (np.random.default_rng(0).normal(size=shape) for shape in [(20, 4), (4, 2), (2,)])
    more = {"method": method, "jac": True, second: m[second]}
    fit = minimize(m["fun"], np.zeros(10), args=(X, X @ W + b), **more)
    assert fit.x == pytest.approx(m["pack"](W, b), abs=1e-5)


def test_a_lone_vector_may_have_any_length():
    source = "sum(100*(x[1:] - x[:-1]**2)**2 + (1 - x[:-1])**2)"
    m, x = module(source, shapes={"x": (3,)}, hessian=True), np.linspace(-1, 2, 7)
    assert m["fun"](x)[1] == pytest.approx(rosen_der(x))
    assert m["hessp"](x, x[::-1]) == pytest.approx(rosen_hess_prod(x, x[::-1]))


def test_inputs_may_have_the_names_that_the_wrappers_use():
    m = module("(theta - p)**2 * value + pack**2", wrt="theta,pack", hessian=True)
    assert m["fun"]([3, 2], 1, 5)[1] == pytest.approx([20, 4])
    assert m["hessp"]([3, 2], [1, 1], 1, 5) == pytest.approx([10, 2])


def test_wanted_entries_of_a_dict_are_refused():
    with pytest.raises(GradError, match="in a dict or a list"):
        module("sum(params['W']**2)", shapes={"params.W": (2,)})
