"""--to torch and --to jax."""

from random import Random

import numpy as np
import pytest
from support.array_programs import _agrees_with_numpy, random_program
from support.frameworks import compare_with_numpy, results
from support.gate_checks import compiled, examples

import gradcli
from gradcli.emit.run import load_module
from gradcli.gates import GATES

LOOP = "h = v\nfor t in range(len(A)):\n    h = tanh(M @ h + A[t])\nf = sum(h)"


@pytest.fixture(params=["torch", "jax"])
def to(request):
    pytest.importorskip(request.param)
    return request.param


def test_every_gate_in_torch():
    pytest.importorskip("torch")
    for gate in GATES.values():
        for text in examples(gate):
            squared = f"({text})**2" if "eigh(" in text or "svd(" in text else text  # of any sign
            compare_with_numpy("torch", compiled(squared, None).program)


@pytest.mark.parametrize("text", [LOOP, "v[[0, 0, 1]] = u; v[::-1]"])
def test_loops_and_assignments(to, text):
    compare_with_numpy(to, compiled(text, None).program)


def test_random_programs_agree_with_their_oracle(to):
    for seed in range(3):
        generator = np.random.default_rng(seed)
        lines, _, _, point = random_program(Random(seed), generator)
        text = "\n".join(lines)
        names = [name for name in "ABCD" if name in text]
        names += ["i"] if "i]" in text or ", i)" in text else []
        report = gradcli.differentiate(text, {name: point[name] for name in names}, to=to)
        order = [each.name for each in report.inputs]
        dout = generator.standard_normal(np.shape(report.value))
        wanted = [order.index(name) for name in report.checks]
        value, *found = results(to, report.code, [point[name] for name in order], wanted, dout)
        gradients = dict(zip(report.checks, found, strict=True))
        _agrees_with_numpy(lines, point, dout, value, gradients, generator)


def test_a_gradient_that_was_not_written_is_no_zero(to):
    code = gradcli.differentiate("x * y", {"x": 1.0, "y": 2.0}, ["x"], to=to).code
    assert results(to, code, [1.0, 2.0], [0]) == [2, 2]
    with pytest.raises(NotImplementedError, match="no gradient for y"):
        results(to, code, [1.0, 2.0], [1])


def test_a_python_number_takes_the_tensors_type():
    torch = pytest.importorskip("torch")
    code = gradcli.differentiate("log(s) * x", shapes={"x": (2,)}, to="torch").code
    assert load_module(code)["Function"].apply(2, torch.ones(3).half()).dtype == torch.float16


def test_the_report_says_when_it_checked_the_numpy_form(monkeypatch):
    monkeypatch.setattr("gradcli.workflows.analysis.find_spec", lambda name: None)
    report = gradcli.differentiate("sin(x)", to="jax")
    assert report.status == "pass"
    assert "custom_vjp" in report.code
    assert "NumPy form" in report.notes[0]
