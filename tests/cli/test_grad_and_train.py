"""`grad` and `train` as their users call them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from click.testing import CliRunner
from support import ROOT

from gradcli.cli.main import main
from gradcli.cli.main import run as run_program
from gradcli.views.spelling import in_ascii
from gradcli.workflows import train as training

QUOTIENT = ["(x + sigmoid(y))/(sigmoid(x) + (x + y)^2)", "--at", "x=3", "--at", "y=-4"]
COMMAND = [sys.executable, "-m", "gradcli"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)


def run(*words, **options):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False, **options)


def as_json(*words, **options):
    result = run(*words, "--format", "json", **options)
    line = next(line for line in result.output.split("\n") if line.startswith("{"))
    return result.exit_code, json.loads(line, parse_constant=pytest.fail)


def sample(name):
    return ROOT / "samples" / f"{name}.grad"


@pytest.mark.parametrize(
    ("name", "columns", "words"),
    [
        ("quotient_80", 80, QUOTIENT),
        ("quotient_50", 50, QUOTIENT),
        ("kink", 80, ["max(x, y)*z", "--at", "x=2,y=2,z=3"]),
        ("relu_jacobian", 80, ["relu(x)", "--at", "x=[1, -2, 3]", "--jacobian"]),
        ("error", 80, ["y = 1 - x; 2*log(y)", "--at", "x=3"]),
    ],
)
def test_snapshot(name, columns, words, monkeypatch):
    """Set UPDATE_SNAPSHOTS=1 to write them anew."""
    monkeypatch.setenv("COLUMNS", str(columns))
    lines = run("grad", *words).output.splitlines()
    assert name == "error" or max(map(len, lines)) <= columns
    shown = "".join(f"{line.rstrip()}\n" for line in lines)
    snapshot = ROOT / "tests" / "snapshots" / f"grad_{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(shown, "utf-8")
    assert shown == snapshot.read_text("utf-8")


def test_json_follows_the_schema():
    code, report = as_json("grad", *QUOTIENT)
    assert (code, report["schema"], report["status"]) == (0, 1, "pass")
    assert list(report["stages"][0]) == ["number", "name", "code", "shape", "value", "gradient"]
    row = report["gradients"]["x"]
    assert list(row) == ["status", "backprop", "symbolic", "numeric", "error", "method", "note"]
    assert [row[key] for key in list(row)[1:4]] == pytest.approx([2.059569795572165] * 3)


@pytest.mark.parametrize(
    ("source", "code", "status"),
    [
        ("-x**2", 0, "pass"),
        ("relu(x) - relu(-x)", 1, "fail"),
        ("1/x", 2, "error"),
        ("sqrt(x)", 3, "undecided"),
    ],
)
def test_exit_codes(source, code, status):
    found, report = as_json("grad", "--at", "x=0", source)
    assert (found, report["status"]) == (code, status)


@pytest.mark.parametrize("path", sorted((ROOT / "samples").glob("*.grad")), ids=lambda p: p.stem)
def test_samples_pass(path):
    counts = {"two_layer": "101,000", "sigmoid_3_4_2": "26", "sigmoid_3_4_4_1": "41"}
    result = run("grad", path)
    assert result.exit_code == 0
    assert path.stem not in counts or f"({counts[path.stem]} parameters" in result.output


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.rstrip(),
        lambda text: "# 勾配 — градиент \u2028 (\n" + text,
        lambda text: text.replace("\n", "  \n\n    "),
    ],
)
def test_files_as_people_save_them(change):
    Path("my net.grad").write_bytes(change(sample("squared_norm").read_text()).encode())
    Path("my data.json").write_bytes(b'\xef\xbb\xbf{\r\n\t"x": [[1], [2]]\r\n}')
    clean = as_json("grad", sample("squared_norm"), "--at", "x=[[1], [2]]")[1]
    assert (
        as_json("grad", "my net.grad", "--data", "my data.json")[1]["gradients"]
        == clean["gradients"]
    )


def test_standard_input():
    assert as_json("grad", "-", input="x = 3\nx**2\n")[1]["gradients"]["x"]["backprop"] == 6


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.grad"], "cannot read missing.grad"),
        ([ROOT / "samples" / "neuron"], "is not a file"),
        (["utf16.grad"], "save it as UTF-8"),
        (["x", "--at", "x"], "NAME=VALUE"),
        (["x", "--at", "x=1", "--at", "x=2"], "twice"),
        (["x", "--shape", "x=4x"], "positive sizes"),
        (["x", "--shape", "x=100000x100000"], "array entries"),
        (["x", "--data", "pickled.npz"], "cannot read pickled.npz"),
        (["x", "--data", "bad.json"], "not JSON"),
        (["x", "--seed", "many"], "--seed"),
        (["softmax(x)", "--shape", "x=500", "--jacobian"], "500 x 500"),
    ],
)
def test_bad_input(words, message):
    Path("utf16.grad").write_text("x", "utf-16")
    Path("bad.json").write_text("{x: 1}")
    np.savez("pickled.npz", x=np.array([{}], object))
    code, report = as_json("grad", *words)
    assert code == 2 and message in report["message"]


def test_emit_replaces_only_its_own_unedited_files():
    assert run("grad", "x**2", "--emit", "out.py").exit_code == 0
    assert run("grad", "x**3", "--emit", "out.py").exit_code == 0
    assert Path("out.py").read_text() == as_json("grad", "x**3")[1]["code"]
    Path("in.grad").write_text("x")
    Path("mine.py").write_text("print('mine')\n")
    Path("out.py").write_text(Path("out.py").read_text() + "print('mine')\n")
    before = {path: path.read_text() for path in Path().iterdir()}
    for target in ("in.grad", "mine.py", "out.py", "no/folder.py", "."):
        assert run("grad", "in.grad", "--emit", target).exit_code == 2
    assert {path: path.read_text() for path in Path().iterdir()} == before


def test_the_classifier_learns_and_resumes():
    code, first = as_json(
        "train", sample("classifier"), "--lr", 0.5, "--steps", 500, "--save", "a.npz"
    )
    assert (code, first["parameters"], len(first["losses"])) == (0, 85, 501)
    assert first["losses"][-1] < np.log(2) / 40  # so not one of the 40 points is on the wrong side
    again = as_json("train", sample("classifier"), "--data", "a.npz", "--steps", 1, "--seed", 9)[1]
    assert again["losses"][0] == first["losses"][-1]


def test_saved_labels_are_still_not_trained():
    source = "y = rand(3) > 0.5; w = randn(3); sum((w - y)**2)"
    run("train", source, "--save", "a.npz")
    assert as_json("train", source, "--data", "a.npz")[1]["parameters"] == 3


def test_training_matches_descent_by_hand():
    losses = as_json("train", "(x - 3)**2", "--at", "x=0", "--lr", 0.25, "--steps", 3)[1]["losses"]
    assert losses == [9, 9 / 4, 9 / 16, 9 / 64]
    assert "x = 3" in run("train", "(x - 3)**2", "--lr", 0.25).output


def test_a_diverging_run_names_the_step_and_saves_nothing():
    code, report = as_json("train", "exp(x*x)", "--at", "x=1", "--lr", 5, "--save", "a.npz")
    assert code == 2 and "step 2" in report["message"] and "--lr" in report["message"]
    assert not os.listdir()


def test_a_gradient_that_does_not_pass_is_not_trained():
    code, report = as_json("train", "sqrt(x)", "--at", "x=0")
    assert (code, report["losses"]) == (3, [])


def test_ctrl_c_still_saves(monkeypatch):
    load = training.load_module

    def interrupting(code):
        function = load(code)["value_and_grad"]

        def step(x):
            if x < -4.5:
                signal.raise_signal(signal.SIGINT)
            return function(x)

        return {"value_and_grad": step}

    monkeypatch.setattr(training, "load_module", interrupting)
    code, report = as_json("train", "x", "--at", "x=0", "--lr", 1, "--save", "a.npz")
    assert (code, report["losses"][-1], np.load("a.npz")["x"]) == (130, -5, -5)


def test_a_failed_save_leaves_the_old_file_whole(monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    np.savez("a.npz", x=7.0)
    monkeypatch.setattr(os, "fsync", full_disk)
    assert run("train", "x**2", "--save", "a.npz").exit_code == 2
    assert os.listdir() == ["a.npz"] and np.load("a.npz")["x"] == 7


@pytest.mark.parametrize("words", [["--help"], ["--version"], ["grad", "--help"]])
def test_help_loads_no_heavy_library(words):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "gradcli" in result.stdout
    assert "sympy" not in result.stderr and "numpy" not in result.stderr


def test_errors_go_to_stderr():
    result = subprocess.run([*COMMAND, "grad", "x +"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.endswith("  x +\n    ^\n")


@pytest.mark.parametrize("output_format", ["table", "json"])
def test_a_closed_pipe_is_quiet(output_format):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "grad", "x", "--format", output_format]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_colour_is_for_terminals_that_want_it(monkeypatch):
    assert "\x1b" not in run("grad", "x").output
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[32m" in run("grad", "x").output
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[32m" not in run("grad", "x").output


def test_a_fault_of_our_own_does_not_exit_as_a_wrong_gradient(monkeypatch):
    monkeypatch.setattr("gradcli.workflows.reading.load", lambda *_: [][0])
    code, report = as_json("grad", "x")
    assert (code, report["status"]) == (2, "error")
    assert "IndexError" in report["message"]


FIT = "w = randn(3); sum((X @ w - y)**2)"


@pytest.mark.parametrize("names", [["X", "y"], ["X", "y", "w", "held_out"], ["w"]])
def test_save_replaces_no_other_archive_and_says_so_first(names):
    np.savez("data.npz", X=np.eye(3), y=np.ones(3))
    np.savez("mine.npz", **dict.fromkeys(names, np.ones(3)))
    before = Path("mine.npz").read_bytes()
    words = ["--data", "data.npz", "--wrt", "w", "--lr", 1e9, "--save", "mine.npz"]
    code, report = as_json("train", FIT, *words)
    assert code == 2 and "will not replace" in report["message"]
    assert Path("mine.npz").read_bytes() == before


def test_data_is_not_trained_and_a_save_resumes_in_place():
    np.savez("data.npz", X=np.eye(3), y=np.ones(3))
    code, report = as_json("train", FIT, "--data", "data.npz")
    assert code == 2 and "X, y from --data" in report["message"] and "--wrt w" in report["message"]
    words = ["train", FIT, "--wrt", "w", "--steps", 2, "--save", "net.npz", "--data"]
    first, second = as_json(*words, "data.npz")[1], as_json(*words, "net.npz")[1]
    assert second["losses"][0] == first["losses"][-1]
    assert as_json("train", FIT, "--data", "net.npz")[0] == 2


def test_output_in_ascii_stays_readable():
    words = [*COMMAND, "grad", "sum(θ**2)", "--shape", "θ=6x4"]
    result = subprocess.run(
        words, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert b"theta (6x4)" in result.stdout and b"?" not in result.stdout


def test_every_symbol_that_is_printed_has_a_spelling():
    files = [path for path in ROOT.glob("gradcli/**/*.py") if "read" not in path.parts]
    symbols = {each for path in files for each in path.read_text("utf-8") if not each.isascii()}
    assert not {symbol for symbol in symbols if in_ascii(symbol).startswith("\\")}


def test_windows_leaves_a_product_alone(monkeypatch):
    given = {}
    monkeypatch.setattr("gradcli.cli.main.main", lambda **settings: given.update(settings))
    monkeypatch.setattr("gradcli.cli.main.gc", Mock())
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, Mock())
    run_program()
    assert given["windows_expand_args"] is False
