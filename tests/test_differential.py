"""A slice of tests/benchmarks/differential.py."""

from collections import Counter

import pytest
from differential.compare import compare, try_seed
from differential.dialects import DIALECTS

from gradcli.language.libraries.rows import FUNCTIONS, Row


@pytest.mark.parametrize(("dialect", "count"), [("numpy", 300), ("torch", 150), ("jax", 15)])
def test_programs_have_the_real_librarys_value_or_are_refused(dialect, count):
    pytest.importorskip(dialect)
    outcomes = [try_seed(seed, dialect) for seed in range(count)]
    assert [f"{o.text}\n=> {o.detail}" for o in outcomes if o.kind == "fault"] == []
    kinds = Counter(outcome.kind for outcome in outcomes)
    assert kinds["same"] >= count / 2, kinds  # refusing must not be what hides the faults


def test_a_misread_function_is_a_fault(monkeypatch):
    text = "import numpy as np\nf = np.cosh(x)"
    assert compare(text, DIALECTS["numpy"], 0).kind == "same"
    monkeypatch.setitem(FUNCTIONS, "numpy.cosh", Row("numpy.cosh", "x", "new", "sinh(x)"))
    assert compare(text, DIALECTS["numpy"], 0).kind == "fault"
