"""The shapes and points that gradcli chooses for Python targets."""

import json
import shlex

import pytest
from click.testing import CliRunner
from support.unshaped import CASES

from gradcli.adapters import load_target
from gradcli.cli.check import check as command
from gradcli.verify.measured import check_at_points

# The slip is right for a single index, or leaves no reading that fits, so it is a question.
QUESTIONS = {"embedding", "normal likelihood"}


@pytest.fixture
def check(tmp_path):
    def run(code, values=None, **point):
        path = tmp_path / f"case{len(list(tmp_path.glob('*.py')))}.py"
        path.write_text("import numpy as np\n" + code)
        target = load_target(
            f"{path}:{'f_forward' if 'f_forward' in code else 'f'}", None, None, {}
        )
        return check_at_points(target, values or {}, **point)[1]

    return run


@pytest.mark.parametrize("name", CASES)
def test_with_no_shapes_right_code_passes_and_its_slips_fail(check, name):
    code, slips = CASES[name]
    assert check(code).status == "pass"
    for old, new in slips:
        assert check(code.replace(old, new)).status == ("error" if name in QUESTIONS else "fail")


def test_the_chosen_axes_differ_and_are_reported(check):
    assert "gradcli chose the shapes: x=4x3, w=3x6, b=6" in check(CASES["affine"][0]).notes


def test_the_other_shapes_follow_a_given_one(check):
    report = check(CASES["affine"][0], shapes={"x": (2, 11)})
    assert report.status == "pass" and report.checks["w"].backprop.shape[0] == 11


def test_code_that_is_right_for_vectors_alone_is_a_question(check):
    code = "def f(x): return np.mean(x**2), 2 * x / len(x)"
    report = check(code)
    assert "right with x=4, but not with x=4x3" in report.problem and not report.checks
    assert check(code, shapes={"x": (4,)}).status == "pass"
    assert check(code, shapes={"x": (4, 3)}).status == "fail"


def test_a_given_point_stays_the_point_and_its_missed_branch_is_named(check):
    report = check(
        "def f(x):\n    if x > 0:\n        return x, 1.0\n    return -x, 1.0", {"x": 2.0}
    )
    assert (report.status, report.notes) == ("pass", ["no point ran line 5 of case0.py"])


def test_a_mask_that_never_holds_is_named(check):
    report = check("def f(x): return np.where(x > 1e6, 0, x).sum(), np.ones_like(x)")
    assert "no point made x > 1000000.0 true, on line 2 of case0.py" in report.notes


def test_a_point_that_is_hard_to_measure_leaves_a_pass(check):
    code = "def f(x): return np.tanh(9 * x).sum(), 9 * (1 - np.tanh(9 * x)**2)"
    assert check(code, shapes={"x": (1,)}).status == "pass"


def test_a_draw_that_never_returns_is_outside_the_domain(check, monkeypatch):
    monkeypatch.setattr("gradcli.verify.measured.guesswork.request.FIRST_CALL_WAIT", 0.2)
    code = "def f(x):\n    while x < -20: pass\n    return x * x, 2 * x"
    assert check(code).status == "pass"


def test_the_replay_command_fails_at_the_same_further_point(tmp_path):
    path = tmp_path / "far.py"
    path.write_text("def f(x): return min(x, 6.0), 1.0")
    first = CliRunner().invoke(command, [str(path) + ":f", "--format", "json"])
    (result,) = json.loads(first.stdout)["results"]
    again = CliRunner().invoke(command, [*shlex.split(result["replay"])[2:], "--format", "json"])
    assert first.exit_code == 1 and "this is drawn point" in first.stdout
    assert json.loads(again.stdout)["results"] == [result]


@pytest.mark.parametrize("seed", range(4, 8))
def test_a_saturated_logarithm_at_a_further_point_is_no_failure(check, seed):
    assert check(CASES["examples in columns"][0], seed=seed).status == "pass"
