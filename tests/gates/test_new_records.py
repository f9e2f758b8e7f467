"""A record is all that a new gate needs."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import special
from support.gate_checks import check_first_order, check_second_order, examples

import gradcli
from gradcli.gates import GATES, SPELLINGS, elementwise, matrices
from gradcli.gates.definitions import Direct, Smooth
from gradcli.gates.record import Domain, Gate
from gradcli.verify.exact.arithmetic import Double, Precise

PAGE = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text("utf-8")
SECTION = PAGE.partition("## Adding a gate")[2].partition("\n## ")[0]
ARITHMETICS = pytest.mark.parametrize("numbers", [Precise(), Double()], ids=["mpmath", "float64"])


@pytest.mark.parametrize(("block", "module"), [(0, elementwise), (1, matrices)])
def test_documented_record_is_a_whole_gate(block, module, monkeypatch):
    *before, record = ast.parse(re.findall(r"```python\n(.*?)```", SECTION, re.S)[block]).body
    namespace = dict(vars(module))
    exec("\n".join([*map(ast.unparse, before), f"gate = {ast.unparse(record)}"]), namespace)
    gate = namespace["gate"]
    monkeypatch.setitem(GATES, gate.name, gate)
    monkeypatch.setitem(SPELLINGS, gate.name, gate)
    [text] = examples(gate)
    check_first_order(gate, text)
    check_second_order(gate, text)


@ARITHMETICS
@pytest.mark.parametrize(
    ("text", "value", "slope"),
    [
        ("loggamma(a)", special.gammaln, special.digamma),
        ("gamma(a)", special.gamma, lambda a: special.gamma(a) * special.digamma(a)),
        ("polygamma(0, a)", special.digamma, lambda a: special.polygamma(1, a)),
        ("erfc(a)", special.erfc, lambda a: -2 / np.sqrt(np.pi) * np.exp(-a * a)),
        ("besseli(0, a)", special.i0, special.i1),
    ],
)
def test_smooth_definition_may_name_any_function(numbers, text, value, slope):
    gate, points = Gate("new", Smooth(text), ""), np.array([0.25, 1.5, 7.0])
    for position, expected in ((None, value), (0, slope)):
        found = numbers.smooth(gate, [numbers.lift(points)], position)
        np.testing.assert_allclose(found.astype(float), expected(points), rtol=1e-12)


@ARITHMETICS
def test_pole_of_a_special_function_has_no_value(numbers):
    assert not numbers.is_finite(numbers.formula("gamma(a)", numbers.lift(-2.0)))


@ARITHMETICS
def test_matrix_that_a_function_refuses_gives_nan(numbers):
    pair = numbers.lift([[[4, 2], [2, 10]], [[1, 2], [2, 1]]])
    found = numbers.per_matrix(pair, (2, 2), np.linalg.cholesky, lambda mp, m: mp.cholesky(m))
    np.testing.assert_allclose(found.astype(float), [[[2, 0], [1, 3]], np.full((2, 2), np.nan)])


@ARITHMETICS
def test_special_function_keeps_to_its_domain(numbers):
    gate = Gate("new", Smooth("loggamma(a)"), "", domain=Domain("", lambda a: a > 0))
    assert not numbers.is_finite(numbers.smooth(gate, [numbers.lift(-0.5)]))


def test_scalar_gate_without_a_tangent_or_a_formula(monkeypatch):
    rounded = Direct(lambda numbers, a: numbers.lift(np.round(float(a))), None)
    gate = Gate("rounded", rounded, "np.round(a)", (), "rounded")
    monkeypatch.setitem(GATES, "rounded", gate)
    monkeypatch.setitem(SPELLINGS, "rounded", gate)
    report = gradcli.differentiate("x * rounded(x)", {"x": 2.2})
    assert (report.status, report.gradients["x"]) == ("pass", 2)
    assert report.closed_forms == {"x": "rounded(x)"}


def test_gate_without_a_definition_is_not_taken_for_another(monkeypatch):
    gate = Gate("odd", None, "np.linalg.det(a)", ["a * d"], "odd", shape=lambda shapes: ())
    monkeypatch.setitem(GATES, "odd", gate)
    monkeypatch.setitem(SPELLINGS, "odd", gate)
    with pytest.raises(AssertionError, match="no definition"):
        gradcli.differentiate("odd(M)", shapes={"M": (2, 2)})
