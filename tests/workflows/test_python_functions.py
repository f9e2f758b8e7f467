"""`gradcli grad FILE.py:NAME`, and `differentiate` given a function."""

import functools
import json
import logging
import math
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from gradcli import GradError, differentiate
from gradcli.cli.main import main

DATA = np.array([[1.0, 2.0], [3.0, 5.0]])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def grad(text, *words):
    Path("model.py").write_text(text)
    result = CliRunner().invoke(main, ["grad", "model.py:loss", "--format", "json", *words])
    return json.loads(result.stdout)


def test_helpers_of_two_files_keep_their_own_globals():
    Path("squashes.py").write_text("from math import tanh\nK = 2\ndef act(z): return K * tanh(z)")
    text = (
        "import squashes\nK = 3\nx = 'unrelated'\nclass Unread: pass\n"
        "act = lambda z: z * K\ndef loss(x): return act(squashes.act(x)) + squashes.K"
    )
    report = grad(text, "--at", "x=0.5")
    assert report["value"] == pytest.approx(6 * math.tanh(0.5) + 2)
    assert list(report["gradients"]) == ["x"]


@pytest.mark.parametrize(
    ("body", "words"),
    [("x ^ 2", "exclusive or"), ("e * x", "e is not defined"), ("np.fft.fft(x)", "fft")],
)
def test_errors_point_into_the_file(body, words):
    helper = f"import numpy as np\n\n\ndef helper(x):\n    y = x\n    return {body}\n"
    report = grad(f"{helper}def loss(x): return helper(x)")
    assert words in report["message"]
    assert report["line"] == 6


def test_bare_names_are_pythons():
    def loss(M, e):
        return max(sum(M)) * e

    report = differentiate(loss, {"M": DATA, "e": 2.0})
    assert report.value == 14
    assert report.gradients["e"] == 7


def test_a_global_array_is_a_constant_until_it_is_named():
    def loss(w, scale=2.0):
        return scale * np.sum(DATA @ w)

    at = {"w": [1.0, 1.0]}
    assert list(differentiate(loss, at).gradients) == ["w"]
    gradients = differentiate(loss, at, "DATA,scale").gradients
    assert gradients["scale"] == 11
    assert (gradients["DATA"] == 2).all()
    assert differentiate(loss, at | {"DATA": np.eye(2)}).value == 4
    assert DATA[1, 1] == 5


def test_a_table_of_functions_a_logger_and_a_large_array():
    acts, log, large = (
        {"square": lambda z: z * z, "exp": np.exp},
        logging.getLogger(),
        np.ones(10001),
    )

    def loss(e):
        log.debug("called")
        return acts["square"](e) * large.sum() + acts["exp"](e)

    report = differentiate(loss)
    [e] = (each.value for each in report.inputs if each.name == "e")
    assert report.gradients == {"e": pytest.approx(20002 * e + np.exp(e))}
    assert "def value_and_grad(e, large)" in report.code


def test_a_reading_that_differs_from_the_function_is_an_error():
    def doubled(function):
        return functools.wraps(function)(lambda x: 2 * function(x))

    @doubled
    def loss(x):
        return x**2

    with pytest.raises(GradError, match="gives 9, but loss itself 18"):
        differentiate(loss, {"x": 3})


def test_a_pytorch_function_is_called_with_tensors():
    torch = pytest.importorskip("torch")
    weights = torch.tensor([[1.0, 2.0]])

    def loss(p):
        return (weights @ p["w"]).pow(2).sum()

    assert differentiate(loss, {"p": {"w": torch.ones(2)}}).gradients["p.w"].tolist() == [6, 12]
