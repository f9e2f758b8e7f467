"""Dicts and lists of parameters, and settings, as inputs."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from gradcli import GradError, differentiate
from gradcli.cli.main import main
from gradcli.emit.run import load_module

RANDOM = np.random.default_rng(0)
X, W, B = RANDOM.normal(size=2), RANDOM.normal(size=(3, 2)), RANDOM.normal(size=3)
DB = 1 - np.tanh(W @ X + B) ** 2
DW = np.outer(DB, X)
LAYER = 'z = params["W1"] @ x + params["b1"]\nf = sum(tanh(z))\n'
SHAPES = ["--shape", "x=2,params.W1=3x2,params.b1=3"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")


def run(*words):
    return CliRunner().invoke(main, words)


@pytest.mark.parametrize("style", ["function", "layer", "gate"])
def test_emitted_code_takes_a_dict_and_returns_one(style):
    params = {"W1": W, "b1": B}
    report = differentiate(LAYER, {"x": X, "params": params}, "params", style=style)
    assert report
    assert list(report.gradients) == ["params.W1", "params.b1"]
    assert "dW1 = " in report.code
    module = load_module(report.code)
    if style == "function":
        gradients = module["value_and_grad"](params, X)[1]
    elif style == "layer":
        gradients = module["backward"](1, module["forward"](params, X)[1])
    else:
        gate = module["Gate"]()
        gate.forward(params, X)
        gradients = gate.backward(1)
    assert np.allclose(gradients["W1"], DW)
    assert np.allclose(gradients["b1"], DB)


def test_a_list_of_pairs_keeps_its_form_and_the_names_it_is_unpacked_to():
    source = "W, b = layers[0]\nsum(tanh(W @ x + b))"
    report = differentiate(source, {"x": X, "layers": [(W, B)]}, "layers[0][1]")
    assert "db = " in report.code
    _, [(no_dw, db)] = load_module(report.code)["value_and_grad"](layers=[(W, B)], x=X)
    assert no_dw is None
    assert np.allclose(db, DB)


def test_emitted_code_refuses_more_entries_and_other_settings():
    source = "def f(p, act='tanh'): return p['a'] * len(p)"
    function = load_module(differentiate(source, {"p": {"a": 2.0}, "act": "relu"}).code)
    assert function["value_and_grad"]({"a": 3.0}) == (3.0, {"a": 1.0})
    for arguments in ([{"a": 3.0, "b": 1.0}], [{"a": 3.0}, "tanh"]):
        with pytest.raises(ValueError, match="other entries or settings"):
            function["value_and_grad"](*arguments)


def test_entries_with_one_key_get_variables_of_their_own():
    at = {"p": {"enc": {"W": 2.0}, "dec": {"W": 3.0}}, "W": 5.0}
    report = differentiate("p['enc']['W'] * p['dec']['W'] * W", at)
    assert report.gradients == {"p.enc.W": 15, "p.dec.W": 10, "W": 6}
    assert "denc_W" in report.code


def test_a_dict_of_draws_in_the_source_declares_inputs():
    source = 'params = {"W1": 0.1 * randn(3, 2), "b1": zeros(3), "pad": 1}\n' + LAYER
    report = differentiate(source, {"x": X, "params.W1": W, "params.b1": B}, "params")
    assert list(report.gradients) == ["params.W1", "params.b1"]
    assert np.allclose(report.gradients["params.W1"], DW)
    assert list(differentiate(source, {"x": X}).gradients) == ["params.W1", "params.b1", "x"]


def test_a_loop_fills_a_dict_and_another_goes_through_it():
    source = """
p = {}
for l in (1, 2):
    p[f"W{l}"] = randn(2, 2)
for W in p.values():
    x = W @ x
sum(x)
"""
    gradients = differentiate(source, {"x": X, "p.W1": W[:2]}, "p").gradients
    assert list(gradients) == ["p.W1", "p.W2"]
    assert np.allclose(gradients["p.W2"], np.outer([1, 1], W[:2] @ X))


def test_a_number_that_the_code_was_written_for_is_a_setting():
    code = differentiate("sum(W, axis=k)[0]", {"W": W, "k": 1}).code
    function = load_module(code)["value_and_grad"]
    assert function(W)[0] == function(W, k=1)[0] == pytest.approx(W[0].sum())
    with pytest.raises(ValueError, match="settings"):
        function(W, k=0)


def test_a_dict_that_was_not_given_is_asked_for():
    with pytest.raises(GradError, match=r"--shape params\.W1=4x3"):
        differentiate(LAYER)


def test_a_last_function_takes_given_values_over_its_defaults():
    source = "def f(x, k=2.5, e=1.0): return k * x + e"
    assert differentiate(source, {"x": 2}).value == 6
    assert differentiate(source, {"x": 2, "k": 4}).value == 9
    assert differentiate(source, {"x": 2}, "e").value == 6


def test_settings_replace_those_of_the_source():
    source = 'act = "id"; cfg = {"sign": "+"}\n(x if act == "id" else x**2) * (cfg["sign"] == "+")'
    assert differentiate(source, {"x": 3}).value == 3
    assert differentiate(source, {"x": 3, "act": "square"}).value == 9
    assert differentiate(source, {"x": 3, "cfg.sign": None}).value == 0


@pytest.mark.parametrize(
    ("at", "wrt", "words"),
    [
        ({}, "params.W2", "did you mean params.W1"),
        ({"other": {"a": 1}}, None, "no input other.a"),
        ({"x.a": 1}, None, "both as one value and by its entries"),
    ],
)
def test_bad_points(at, wrt, words):
    with pytest.raises(GradError, match=words):
        differentiate(LAYER, {"x": X, "params": {"W1": W, "b1": B}} | at, wrt)


def test_training_resumes_from_its_save():
    point = {"p": {"fc.weight": [1.0, 2.0], "b": 0.5, "act": "relu", "layers": [[1.0], [1.0, 2.0]]}}
    Path("point.json").write_text(json.dumps(point))
    train = ["train", "sum(p['fc.weight']**2) + p['b']**2", "--wrt", "p", "--format", "json"]
    train += ["--steps", "3", "--save", "net.npz", "--data"]
    first, second = (json.loads(run(*train, data).stdout) for data in ("point.json", "net.npz"))
    assert first["losses"][-1] == pytest.approx(5.25 * 0.98**6)
    assert second["losses"][0] == first["losses"][-1]


@pytest.mark.parametrize(
    "lines",
    [
        'grads = {}\ngrads["W1"] = outer(dz, x)\ngrads["b1"] = FACTOR * dz',
        'grads = {"dW1": outer(dz, x)}\ngrads["db1"] = FACTOR * dz\nreturn grads',
        'return {"W1": outer(dz, x), "b1": FACTOR * dz}',
        "dW1 = outer(dz, x)\ndb1 = FACTOR * dz",
        'db1 = dz\ndparams = {"W1": outer(dz, x), "b1": FACTOR * db1}',
    ],
)
@pytest.mark.parametrize("factor", ["1", "2"])
def test_backward_lines_are_checked(lines, factor):
    source = f"{LAYER}wrt(params)\nbackward(f)\ndz = 1 - tanh(z)**2\n{lines}"
    Path("net.grad").write_text(source.replace("FACTOR", factor))
    result = run("check", "net.grad", *SHAPES)
    assert result.exit_code == int(factor) - 1, result.output
    assert factor == "1" or "2 * d" in result.output


def test_a_missing_entry_fails():
    Path("net.grad").write_text(LAYER + 'backward(f)\ngrads = {"b1": 1 - tanh(z)**2}')
    result = run("check", "net.grad", *SHAPES, "--wrt", "params")
    assert result.exit_code == 1
    assert "never sets a gradient for params.W1" in result.output


def test_emitted_code_is_checked_and_drawn_with_the_same_options():
    assert run("grad", LAYER, *SHAPES, "--emit", "out.py").exit_code == 0
    assert run("check", "out.py:value_and_grad", *SHAPES).exit_code == 0
    assert "W1" in run("draw", LAYER, *SHAPES).output
