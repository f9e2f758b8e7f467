"""A Python target has a process of its own, and loses only itself."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gradcli.core import processes

COMMAND = [sys.executable, "-m", "gradcli", "check"]
SPAWNING = [
    sys.executable,
    "-c",
    "import gradcli.core.processes as p, gradcli.cli.main as m; p.START_METHOD = 'spawn'; m.run()",
    "check",
]
CODE = """\
import ctypes, os, subprocess, sys, time
import numpy as np

def right(x): return np.sin(x), np.cos(x)
def wrong(x): return x * x, 3 * x
def leaves(x): os._exit(0)
def crashes(x): ctypes.string_at(0)
def interrupts(x): raise KeyboardInterrupt

def meddles(x):
    np.cos = np.sin
    os.chdir(os.pardir)
    return x * x, 2 * x

def one_thread(x):
    return x, float(os.environ["OPENBLAS_NUM_THREADS"])

def hangs(x):
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    os.write(2, b"started\\n")
    time.sleep(600)

def meet(mine, other):
    open(mine, "w").close()
    while not os.path.exists(other):
        time.sleep(0.01)

def first(x): meet("first", "second"); return x, 1.0
def second(x): meet("second", "first"); return x, 1.0
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.py").write_text(CODE)


def results(*words, command=COMMAND):
    done = subprocess.run([*command, *words, "--format", "json"], capture_output=True, timeout=120)
    assert b"Traceback" not in done.stderr
    return json.loads(done.stdout)["results"]


@posix_only
@pytest.mark.parametrize("command", [COMMAND, SPAWNING], ids=["default", "spawn"])
def test_a_target_loses_only_itself(command):
    Path("a.grad").write_text("x**2")
    names = ["wrong", "leaves", "crashes", "meddles", "right"]
    found = results(*(f"m.py:{name}" for name in names), "a.grad", command=command)
    assert [each["status"] for each in found] == ["fail", "error", "error", "pass", "pass", "pass"]
    assert "exited with status 0" in found[1]["message"]
    assert "Segmentation fault" in found[2]["message"]
    assert found[2]["replay"] == "gradcli check m.py:crashes"


def test_modules_of_one_name_do_not_meet_and_paths_survive_a_move():
    for folder, factor in (("good", 3), ("bad", 4)):
        Path(folder).mkdir()
        Path(folder, "util.py").write_text(f"FACTOR = {factor}")
        Path(folder, "ops.py").write_text(
            "import os, util\nos.chdir(os.path.dirname(__file__))\n"
            "def f(x):\n    dx = util.FACTOR * x**2\n    return x**3, dx\n"
        )
    good, bad = results("good/ops.py:f", "bad/ops.py:f")
    assert (good["status"], bad["status"]) == ("pass", "fail")
    assert Path(bad["wrong_line"]["file"]) == Path("bad/ops.py")


def test_one_blas_thread_and_an_exception_that_is_no_error(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    threads, interrupts = results("m.py:one_thread", "m.py:interrupts")
    assert threads["status"] == "pass"
    assert "KeyboardInterrupt" in interrupts["message"]


@pytest.mark.skipif(processes._cores() < 2, reason="needs two cores")
def test_targets_run_side_by_side():
    assert [each["status"] for each in results("m.py:first", "m.py:second")] == ["pass", "pass"]


@posix_only
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_no_process_outlives_the_command(name, code):
    def heed_interrupts():  # a shell's background job ignores them, and its children would too
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    words = [*COMMAND, "m.py:hangs"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, preexec_fn=heed_interrupts) as command:
        assert command.stderr.readline() == b"started\n"
        command.send_signal(getattr(signal, name))
        command.communicate(timeout=60)  # the pipe stays open while any of them lives
    assert command.returncode == code
