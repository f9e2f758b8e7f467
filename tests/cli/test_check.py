import json
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from support import ROOT

from gradcli.cli.check import check
from gradcli.core.errors import GradError
from gradcli.core.report import GradientCheck, TargetReport

SAMPLES = ROOT / "samples"
WRONG_GRAD = (
    "x = 3; y = 2\nh = x * y\nf = h**2\nbackward(f)\ndh = -2 * h\ndx = y * dh\ndy = x * dh\n"
)
CODE = """\
import os

def right(x):
    print("noise")
    return x * x, 2 * x

def wrong(x, mode="plain"):
    dx = x  # [bold]<b>&100% ``` \x1b[31m
    return x * x, dx

def wrong_below_zero(x):
    return abs(x), 1.0

def raises(x):
    raise ValueError("first\\n::error::second")

def vertical(x):
    return abs(x) ** 0.5, 0.0

def loud(x):
    os.write(1, b"noise")
    return x * x, 2 * x
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my code.py").write_text(CODE)
    Path("maths").mkdir()
    Path("maths/right.grad").write_text("x = 3\nf = x**2\n")
    Path("maths/ignored.py").write_text("raise SystemExit")
    Path("wrong.grad").write_text(WRONG_GRAD)


def run(*words):
    return CliRunner().invoke(check, words, catch_exceptions=False)


def results(*words):
    return json.loads(run("--format", "json", *words).stdout)["results"]


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["maths"], 0),
        (["my code.py:right"], 0),
        (["wrong.grad", "maths"], 1),
        (["missing.grad"], 2),
        (["my code.py"], 1),
        (["my code.py:right", "--at", "z=1"], 2),
        (["my code.py:vertical", "--at", "x=0"], 3),
    ],
)
def test_exit_codes(words, code):
    assert run(*words).exit_code == code


def test_a_folder_yields_only_its_grad_files():
    assert [result["target"] for result in results("maths")] == ["maths/right.grad"]
    Path("maths/right.grad").unlink()
    assert "no .grad files" in results("maths")[0]["message"]


def test_json_gives_the_line_and_hint():
    (result,) = results("wrong.grad")
    assert (result["status"], result["line"]) == ("fail", 5)
    assert result["hint"] == "dh has the wrong sign."
    assert (result["wrong_line"]["got"], result["wrong_line"]["expected"]) == (-12, 12)
    assert result["gradients"]["x"]["backprop"] == -24


def test_one_bad_target_does_not_stop_the_others():
    Path("broken.grad").write_text("f = (x +")
    found = results("broken.grad", "my code.py:raises", "my code.py:absent", "my code.py:right")
    assert [result["status"] for result in found] == ["error", "error", "error", "pass"]


def test_the_table_shows_the_line_as_text():
    output = run("my code.py:wrong", "--at", "x=3").stdout
    assert "my code.py:8" in output
    assert "# [bold]<b>&100% ``` \\x1b[31m" in output
    assert "dx: got 3, expected 6" in output


def test_github_annotates_the_wrong_line():
    lines = run("my code.py:wrong", "my code.py:raises", "--format", "github").stdout.splitlines()
    assert lines[0].startswith(
        "::error file=my code.py,line=8,title=gradcli%3A my code.py%3Awrong::"
    )
    assert "100%25" in lines[0]
    assert lines[1].startswith("::error file=my code.py,line=15,")
    assert len(lines) == 3


def test_a_place_in_the_text_of_an_error_is_not_taken_for_its_own():
    Path("m.py").write_text("def f(x):\n    raise KeyError('see (other.py, line 99)')\n")
    assert run("m.py:f", "--format", "github").stdout.startswith("::error file=m.py,line=2,")


def test_markdown_fences_the_line():
    output = run("my code.py:wrong", "--format", "markdown").stdout
    assert "````python\ndx = x  # [bold]<b>&100% ```" in output


def test_junit_is_well_formed():
    run("maths", "my code.py:wrong", "my code.py:raises", "--junit", "out.xml")
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert "<b>&100%" in suite.find("testcase/failure").text


def replayed(result):
    return results(*shlex.split(result["replay"])[2:])[0]


def test_further_points_find_a_slip_and_the_replay_repeats_it():
    (result,) = results("my code.py:wrong_below_zero", "--points", "12", "--seed", "1")
    assert result["status"] == "fail"
    assert replayed(result) == result


def test_further_points_of_a_grad_file():
    Path("lucky.grad").write_text("x = 2\nf = x**2\nbackward(f)\ndx = x * x\n")
    assert results("lucky.grad")[0]["status"] == "pass"
    (result,) = results("lucky.grad", "--points", "2")
    assert (result["status"], result["line"]) == ("fail", 4)
    assert replayed(result) == result


def test_configured_targets_from_a_subfolder(monkeypatch):
    Path("pyproject.toml").write_text(
        "[tool.gradcli]\nseed = 4\ntargets = ['maths', "
        """{ target = "my code.py:wrong", at = { x = 1.5, mode = "'a b'" }, wrt = ["x"] }]"""
    )
    monkeypatch.chdir("maths")
    right, wrong = results()
    assert (right["target"], right["status"]) == ("../maths/right.grad", "pass")
    assert wrong["gradients"]["x"]["backprop"] == 1.5
    assert replayed(wrong) == wrong


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("", "nothing to check"),
        ("targets = [", "not valid TOML"),
        ("targets = 'a.grad'", "a list called targets"),
        ("target = ['a.grad']", "no setting target"),
        ("targets = [{ grad = 'g' }]", "target 1 .* must be a string"),
        ("targets = ['a', { target = 'b', seed = -1 }]", "target 2 .* seed must be a whole"),
        ("targets = [{ target = 'a', shape = { x = 'big' } }]", "target 1 .* shape x=big"),
    ],
)
def test_bad_configuration(settings, words):
    Path("pyproject.toml").write_text(f"[tool.gradcli]\n{settings}")
    with pytest.raises(GradError, match=words):
        run()


def test_the_sample_layers():
    shapes = ["--shape", "x=4x6,gamma=6,beta=6"]
    assert run(f"{SAMPLES}/layer_norm.py:layer_norm_forward", *shapes).exit_code == 0
    (result,) = results(f"{SAMPLES}/wrong_softmax.py:softmax_forward", "--shape", "x=4x3,w=3x5")
    assert result["hint"] == "dtotal has the wrong sign."


def test_a_python_target_needs_no_sympy_and_cannot_spoil_the_json():
    command = [sys.executable, "-X", "importtime", "-m", "gradcli", "check", "my code.py:loud"]
    done = subprocess.run([*command, "--format", "json"], capture_output=True, text=True)
    assert json.loads(done.stdout)["status"] == "pass"
    assert "sympy" not in done.stderr


@pytest.mark.parametrize("text", ["x**2", "<project/>", "<?xml version='1.0' encoding='no'?><a/>"])
def test_junit_replaces_only_a_report(text):
    Path("mine").write_text(text)
    with pytest.raises(GradError, match="not a JUnit report"):
        run("--junit", "mine", "maths")
    assert Path("mine").read_text() == text


def test_junit_names_differ_and_an_old_report_is_replaced():
    Path("out.xml").write_text("<testsuite/>")
    Path("pyproject.toml").write_text(
        "[tool.gradcli]\ntargets = ['wrong.grad', { target = 'wrong.grad', seed = 1 }]"
    )
    run("--junit", "out.xml")
    cases = ElementTree.parse("out.xml").iter("testcase")
    assert [case.get("name") for case in cases] == ["wrong.grad", "wrong.grad (2)"]


def test_zero_overrides_the_configuration():
    Path("pyproject.toml").write_text("[tool.gradcli]\nseed = 4\npoints = 2\ntargets = ['no.grad']")
    assert results()[0]["replay"] == "gradcli check no.grad --seed 4 --points 2"
    assert results("--seed", "0", "--points", "0")[0]["replay"] == "gradcli check no.grad"


def test_a_pattern_that_the_shell_left_is_expanded():
    assert [result["target"] for result in results("*.grad")] == ["wrong.grad"]


@pytest.mark.parametrize("is_checkout", [True, False])
def test_github_files_are_relative_to_the_repository(is_checkout, monkeypatch):
    if is_checkout:
        Path(".git").mkdir()
    else:
        monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))
    monkeypatch.chdir("maths")
    Path("slip.grad").write_text(WRONG_GRAD)
    lines = run("./slip.grad", "../wrong.grad", "--format", "github").stdout.splitlines()
    assert lines[0].startswith("::error file=maths/slip.grad,line=5,")
    assert lines[1].startswith("::error file=wrong.grad,line=5,")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a newline in a file's name")
@pytest.mark.parametrize("output_format", ["table", "markdown", "github"])
def test_a_name_starts_no_workflow_command(output_format):
    names = [f"{stem}\n::notice::\r::notice::.grad" for stem in ("right", "wrong", "absent")]
    Path(names[0]).write_text("wrt(x)\nx * y")
    Path(names[1]).write_text(WRONG_GRAD)
    lines = run(*names, "--format", output_format).output.splitlines()
    assert not [line for line in lines if line.lstrip().startswith("::notice")]


@pytest.mark.parametrize("output_format", ["table", "json", "markdown", "github"])
@pytest.mark.parametrize("status", ["pass", "fail"])
@pytest.mark.parametrize("others", [[], ["wrong.grad"]])
def test_every_format_says_what_was_left_out_and_chosen(output_format, status, others, monkeypatch):
    one = np.array(1.0)
    checks = {"x": GradientCheck(status, one, None, one, 0.0, "entries")}
    report = TargetReport("t", checks, {"labels": "integers"}, ["Drew x as a vector."])
    monkeypatch.setattr("gradcli.workflows.check.check_job", lambda job: report)
    output = run("maths", *others, "--format", output_format, "--junit", "out.xml").stdout
    for text in (output, Path("out.xml").read_text()):
        assert "labels" in text and "integers" in text and "Drew x as a vector." in text


def test_a_missing_gradient_shows_its_note_and_no_numbers():
    Path("half.grad").write_text(
        "wrt(x, w)\nx = [1, 2]; w = [3, 4]\nf = sum(x*w)\nbackward(f)\ndx = w"
    )
    for output_format in ("table", "markdown", "github"):
        output = run("half.grad", "--format", output_format).stdout
        assert "never sets dw" in output and "nan" not in output
    assert results("half.grad")[0]["gradients"]["w"]["status"] == "fail"
