"""Whole files, notebooks, documented shapes and `pytest --gradcli`."""

import json
import os
import subprocess
import sys

import pytest
from support import ROOT

LAYERS = '''
import numpy as np
from numpy import gradient
def scale_forward(x, w):
    """Inputs:
    - x: data, of shape (N, T, D)
    - w: gains, of shape (D,)
    """
    return x * w, (x, w)
def scale_backward(dout, cache): return dout * cache[1], (dout * cache[0]).sum((0, 1))
def cube(x: "(K, 2)"): return x**3
def cube_prime(x): return 2 * x**2
def hinge(z):
    loss, dz = np.sum(z**2), 2 * z
    return loss, dz
class Base:
    def forward(self, x): raise NotImplementedError
    def backward(self, dout): raise NotImplementedError
class Power(Base):
    def __init__(self, exponent): self.exponent = exponent
    def forward(self, x):
        self.x = x
        return x**self.exponent
    def backward(self, dout): return dout * self.exponent * self.x ** (self.exponent - 1)
def pool_backward(dout, cache): return dout
def train(steps): raise SystemExit
'''


@pytest.fixture
def run(tmp_path):
    def run(files, *words):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", *words]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        ).stdout

    return run


@pytest.fixture
def results(run):
    def results(files, *words):
        report = json.loads(run(files, "gradcli", "check", *words, "--format", "json"))
        return {each["target"].partition(":")[2]: each for each in report["results"]}

    return results


def notebook(*sources):
    return json.dumps({"cells": [{"cell_type": "code", "source": text} for text in sources]})


def test_a_file_gives_each_gradient_and_says_what_the_rest_need(results):
    found = results({"m.py": LAYERS}, "m.py", "--at", "exponent=3")
    assert {name: each["status"] for name, each in found.items()} == {
        "scale_forward": "pass",
        "cube": "fail",
        "hinge": "pass",
        "Power": "pass",
        "pool_backward": "error",
    }
    assert "--backward pool_backward" in found["pool_backward"]["message"]
    assert "gradcli chose the shapes: x=4x3x6, w=6" in found["scale_forward"]["notes"]
    assert "gradcli chose the shapes: x=4x2" in found["cube"]["notes"]


def test_an_option_that_nothing_in_the_file_takes_is_refused(results):
    assert "has an input q" in results({"m.py": LAYERS}, "m.py", "--shape", "q=3")[""]["message"]


def test_a_derivative_in_terms_of_the_output_is_not_failed(results):
    text = "import numpy as np\ndef tanh(x): return np.tanh(x)\ndef dtanh(x): return 1 - x**2"
    found = results({"m.py": text}, "m.py")["tanh"]
    assert found["status"] == "error"
    assert "output" in found["message"]


def test_a_notebook_runs_its_definitions_alone_and_counts_lines_by_cell(results, tmp_path):
    text = notebook(
        "!pip list\nimport numpy as np\nimport no_such_plots\nK = np.sqrt(4)\nopen('ran', 'w')",
        "def f_forward(x): return K * x**2, x\ndef f_backward(dout, x):\n"
        "    dx = dout * K * x\n    return dx",
        "C = 1\nC = input()\ndef g(x): return C * x\ndef dg(x): return C",
        "def h_forward(x:\n    pass",
    )
    found = results({"w.ipynb": text}, "w.ipynb")
    wrong = found["f_forward"]["wrong_line"]
    assert (wrong["file"], wrong["line"]) == ("w.ipynb[cell 2]", 3)
    assert "cell 3, line 2, sets it" in found["g"]["message"]
    assert "cell 4, line 1" in found["h_forward"]["message"]
    assert not (tmp_path / "ran").exists()


def test_an_annotation_names_the_notebook_itself(run):
    files = {"w.ipynb": notebook("def f(x): return x * x, x")}
    printed = run(files, "gradcli", "check", "w.ipynb:f", "--format", "github")
    assert printed.startswith("::error file=w.ipynb,title=")


def test_broken_json_is_located(results):
    found = results({"w.ipynb": '{"cells": [\n<<<<<<< HEAD\n]}'}, "w.ipynb:f")
    assert "line 2, column 1" in found["f"]["message"]


def test_a_subfolder_needs_no_init(results):
    files = {"p/c.py": "A = 2", "p/q/m.py": "from ..c import A\ndef f(x): return A * x, A"}
    assert results(files, "p/q/m.py:f")["f"]["status"] == "pass"


def test_pytest_collects_sources_and_listed_targets_once_each(run):
    files = {
        "a.grad": "x = 1\nf = x**3\nbackward(f)\ndx = 3*x",
        "m.py": "def f(x): return x * x, 2 * x",
        "pyproject.toml": '[tool.gradcli]\ntargets = ["m.py:f", {target="a.grad", at={x=2}}]',
    }
    words = ("pytest", "-q", "-p", "gradcli.cli.pytest_plugin")
    assert "1 failed, 1 passed" in run(files, *words, "--gradcli")
    assert "no tests ran" in run(files, *words)


def test_the_plugin_imports_nothing_heavy():
    program = "import sys, gradcli.cli.pytest_plugin; print({'numpy', 'click'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).strip() == b"set()"
