"""A slice of tests/benchmarks/differential.py."""

from collections import Counter

import pytest
from support.differential.compare import compare, try_seed, write_program, write_program_with_blocks
from support.differential.dialects import DIALECTS

from gradcli import GradError, differentiate
from gradcli.read.libraries.rows import FUNCTIONS, Row


@pytest.mark.parametrize(
    ("dialect", "count", "write"),
    [
        ("numpy", 300, write_program),
        ("torch", 150, write_program),
        ("jax", 10, write_program),
        ("numpy", 30, write_program_with_blocks),
        ("torch", 15, write_program_with_blocks),
    ],
)
def test_programs_have_the_real_librarys_value_or_are_refused(dialect, count, write):
    pytest.importorskip(dialect)
    outcomes = [try_seed(seed, dialect, write) for seed in range(count)]
    assert [f"{o.text}\n=> {o.detail}" for o in outcomes if o.kind == "fault"] == []
    kinds = Counter(outcome.kind for outcome in outcomes)
    assert kinds["same"] >= count / 2, kinds  # refusing must not be what hides the faults


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        ("numpy", "h = numpy.zeros(3, dtype=bool); h[1] = 2"),
        ("numpy", "n = numpy.sign(numpy.arange(3)); h = v.astype(n.dtype)"),
        ("torch", "h = x.type_as(torch.sign(torch.arange(3)))"),
        ("torch", "g = max(a, b); h = max(a, b); g *= 0"),
        ("torch", "g = [1., 2.]; g[0] = b; k = g[0]; k += 1; h = b"),
        ("torch", "h = y[[[0], [1]]]"),
        ("torch", "k = [[0], [1]]; h = y[k]"),
        ("numpy", "h = numpy.arange(3); h[1] = numpy.degrees(2)"),
        ("numpy", "h = numpy.vecdot(x > -9, y > -9)"),
        ("numpy", "h = numpy.float64(y); y += 1"),
        ("numpy", "import sympy; h = float(sympy.Rational(numpy.inf, 1))"),
        ("numpy", "m = numpy.vstack([numpy.array([True, False])]); h = numpy.reciprocal(m)"),
        ("torch", "h = w; w @= M"),
        ("torch", "h = torch.arange(3); h[0] = 2; k = h.double(); k += 1"),
        ("numpy", "h = numpy.arange(3); h[1] = numpy.linalg.norm(x > 0, ord=2)"),
        ("torch", "h = not a; k = h; k += 1"),
        ("torch", "h = torch.tensor([2, 0]).new_ones(4); h[0] = b"),
        ("torch", "h = 2**-torch.arange(3)"),
        ("torch", "h = torch.nn.functional.hardtanh(torch.arange(1, 4), max_val=b)"),
    ],
)
def test_rare_programs(dialect, body):
    pytest.importorskip(dialect)
    with DIALECTS[dialect].running():
        outcome = compare(f"import {dialect}\n{body}\nf = a * h", DIALECTS[dialect], 0)
    assert outcome.kind in ("same", "refused"), outcome.detail


def test_a_misread_function_is_a_fault(monkeypatch):
    text = "import numpy as np\nf = np.cosh(x)"
    assert compare(text, DIALECTS["numpy"], 0).kind == "same"
    monkeypatch.setitem(FUNCTIONS, "numpy.cosh", Row("numpy.cosh", "x", "new", "sinh(x)"))
    assert compare(text, DIALECTS["numpy"], 0).kind == "fault"


def test_cho_factor_of_a_stack_is_refused():
    """Newer SciPy gives an array of flags for one, and older SciPy raises."""
    with pytest.raises(GradError, match="only for 2 axes"):
        differentiate("import scipy.linalg\nscipy.linalg.cho_factor(K)[0]", shapes={"K": (2, 3, 3)})
