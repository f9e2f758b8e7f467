"""Finding a target by name, and giving it a point."""

import re

import numpy as np
import pytest

from gradcli.adapters import load_target
from gradcli.core.errors import GradError
from gradcli.verify.measured import check_at_points, check_subject

MODULE = '''"""A module laid out as emitted ones are.

Inputs:
    scores: (4, 3)
    labels: (4,) integers
    gain: scalar
"""
import math
import numpy as np
print("imported")

def value_and_grad(scores, labels, gain):
    dscores = gain * np.eye(3)[labels]
    return gain * scores[np.arange(4), labels].sum(), dscores

def doubled(scores, dout):
    return 2 * scores, 2 * dout

def arc(x): return math.acosh(x)
def arc_slope(x): return 1 / math.sqrt(x * x - 1)

def pairs(x): return np.sum(x[1:] * x[:-1]), np.r_[x[1:], 0] + np.r_[0, x[:-1]]

def scale_forward(x, factor=3.0): return factor * x, factor
def scale_backward(dout, cache): return cache * dout
def twice(dout, cache): return 2 * cache * dout
def lonely_forward(x): return x, None

class Power:
    def __init__(self, power): self.power = power
    def forward(self, x):
        self.x = x
        return x**self.power
    def backward(self, dout): return self.power * self.x ** (self.power - 1) * dout
'''


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "my layers.py"
    path.write_text(MODULE)
    return path


def subject(spec, values=None, grad=None, backward=None, **point):
    return check_at_points(load_target(spec, grad, backward, values), values or {}, **point)[0]


@pytest.mark.parametrize(
    ("name", "options", "status"),
    [
        ("value_and_grad", {}, "pass"),
        ("doubled", {}, "pass"),
        ("arc", {"grad": "arc_slope"}, "pass"),
        ("pairs", {}, "pass"),
        ("scale_forward", {}, "pass"),
        ("scale_forward", {"backward": "twice"}, "fail"),
        ("Power", {"values": {"power": 3}}, "pass"),
    ],
)
def test_targets_check_with_no_point_given(file, capsys, name, options, status):
    assert check_subject(subject(f"{file}:{name}", **options)).status == status
    assert capsys.readouterr().out == ""


def test_values_shapes_defaults_and_draws(file):
    first, again, other = (
        subject(f"{file}:scale_forward", shapes={"x": (2, 5)}, seed=seed) for seed in (1, 1, 2)
    )
    assert (first.inputs["x"].shape, first.arguments["factor"]) == ((2, 5), 3.0)
    assert np.array_equal(first.inputs["x"], again.inputs["x"])
    assert not np.array_equal(first.inputs["x"], other.inputs["x"])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pair", {}, "has no pair; did you mean pairs?"),
        ("lonely_forward", {}, "has no lonely_backward"),
        ("np", {}, "not a function or class"),
        ("Power", {}, "--at power=VALUE"),
        ("pairs", {"values": {"z": 1}}, "has no input z; it has x"),
        ("value_and_grad", {"shapes": {"scores": (2,)}}, "give values with --at"),
        ("", {}, "write file.py:name"),
    ],
)
def test_bad_targets(file, name, options, message):
    with pytest.raises(GradError, match=re.escape(message)):
        subject(f"{file}:{name}", **options)


@pytest.mark.parametrize("source", ["def f(:", "raise SystemExit", "import no_such_module"])
def test_a_file_that_cannot_be_imported(file, source):
    file.write_text(source)
    with pytest.raises(GradError, match=r"importing .* raised .*line 1"):
        load_target(f"{file}:f")


def test_missing_file_and_module():
    with pytest.raises(GradError, match="there is no file"):
        load_target("absent.py:f")
    with pytest.raises(GradError, match="No module named"):
        load_target("absent.module:f")


def test_a_file_in_a_package_may_import_its_neighbours(tmp_path):
    package = tmp_path / "neighbourly"
    package.mkdir()
    (package / "__init__.py").write_text("GAIN = 3.0")
    (package / "ops.py").write_text("from . import GAIN\ndef f(x): return GAIN * x, GAIN")
    assert check_subject(subject(f"{package / 'ops.py'}:f")).status == "pass"


def test_a_module_by_name():
    assert check_subject(subject("math:sin", grad="cos")).status == "pass"


@pytest.mark.parametrize("values", [{}, {"x": [1, 1, 1]}, {"x": np.array([1.3, 0.7, 0.8])}])
def test_rosenbrock(values):
    pytest.importorskip("scipy")
    assert check_subject(subject("scipy.optimize:rosen", values, "rosen_der")).status == "pass"
