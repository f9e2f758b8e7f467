"""Times commands and calls beside their peers: python tests/benchmarks/speed.py [WORD...]

Words pick sections by name. Peers that are not installed are skipped. Each figure is CPU time, the
best of several rounds, and the contestants take turns within a round.
"""

import compileall
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import speed_peers as peers

import gradcli
from gradcli.core.point import Point
from gradcli.views.grad.json import report_json
from gradcli.workflows.grad import grad_report

SAMPLES = Path(__file__).parents[2] / "samples"
GRADCLI = [sys.executable, "-m", "gradcli"]
SECTIONS = {}


def section(function):
    SECTIONS[function.__name__] = function
    return function


def installed(name):
    return importlib.util.find_spec(name) is not None


def script(text):
    return [sys.executable, "-c", text]


# A child's peak memory starts from its parent's, so a small process does the measuring.
MEASURE = """
import os, subprocess, sys
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
assert status == 0, sys.argv
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def process(command):
    """CPU seconds and peak megabytes."""
    return tuple(map(float, subprocess.check_output([*script(MEASURE), *command]).split()))


def processes(commands, rounds=5):
    runs = [{name: process(command) for name, command in commands.items()} for _ in range(rounds)]
    return {name: min(run[name] for run in runs) for name in commands}


def calls(functions, rounds=9):
    counts = {name: max(1, timeit.Timer(f).autorange()[0] // 4) for name, f in functions.items()}
    runs = [
        {
            name: timeit.timeit(f, timer=time.process_time, number=counts[name]) / counts[name]
            for name, f in functions.items()
        }
        for _ in range(rounds)
    ]
    return {name: (min(run[name] for run in runs), None) for name in functions}


def show(title, results):
    """The first entry is the one that the others are measured against."""
    print(f"\n{title}")
    ours = next(iter(results.values()))[0]
    for name, (seconds, memory) in results.items():
        unit, scale = ("s", 1) if seconds > 0.1 else ("ms", 1e3) if seconds > 1e-3 else ("µs", 1e6)
        size = f"{memory:6.0f} MB" if memory else ""
        print(
            f"  {name:<34}{seconds * scale:8.3g} {unit:<3}{seconds / ours:8.2f}x{size}", flush=True
        )


def emitted(source, **options):
    module = {}
    exec(gradcli.differentiate(source, **options).code, module)
    return module["value_and_grad"]


def chain(layers):
    return "h = 0.5\n" + "".join(f"h = tanh(h*x{i} + 1)\n" for i in range(layers))


@section
def startup(folder):
    commands = {"gradcli grad": [*GRADCLI, "grad", SAMPLES / "staged_quotient.grad"]}
    commands["import Click, Rich, SymPy"] = script("import click, rich.console, rich.table, sympy")
    commands |= {name: script(text) for name, text in peers.QUOTIENT.items() if installed(name)}
    commands["gradcli --help"] = [*GRADCLI, "--help"]
    commands["import gradcli"] = script("import gradcli")
    show("The staged quotient, whole process", processes(commands))


@section
def depth(folder):
    for layers in (40, 300, 3000):
        (folder / f"{layers}.grad").write_text(chain(layers))
    commands = {
        "gradcli grad": [*GRADCLI, "grad", folder / "40.grad"],
        "SymPy": script(peers.CHAIN),
    }
    show("40 tanh layers and inputs, whole process", processes(commands, 2))
    commands = {f"{n} layers": [*GRADCLI, "grad", folder / f"{n}.grad"] for n in (300, 3000)}
    show("Ten times the layers, whole process", processes(commands, 2))


@section
def scalar_code(folder):
    functions = {"emitted": emitted(peers.QUOTIENT_TEXT), **peers.quotient_functions()}
    show(
        "Emitted code: the staged quotient",
        calls({n: lambda f=f: f(3.0, -4.0) for n, f in functions.items()}),
    )


@section
def large_check(folder):
    source = (SAMPLES / "two_layer.grad").read_text()
    x, _, w1, w2 = (each.value for each in gradcli.differentiate(source).inputs)
    functions = {
        "one forward pass": lambda: np.sum((1 / (1 + np.exp(-x @ w1)) @ w2) ** 2),
        "differentiate, 101,000 parameters": lambda: gradcli.differentiate(source),
    }
    show("The two-layer sample", calls(functions, 3))
    show(
        "The same, whole process",
        processes({"gradcli grad": [*GRADCLI, "grad", SAMPLES / "two_layer.grad"]}, 2),
    )


@section
def many_files(folder):
    small = [path for path in sorted(SAMPLES.glob("*.grad")) if path.stem != "classifier"]
    (folder / "many").mkdir()
    texts = [
        shutil.copy(small[i % len(small)], folder / "many" / f"{i}.grad").read_text()
        for i in range(100)
    ]
    results = processes(
        {
            "gradcli check": [*GRADCLI, "check", folder / "many"],
            "one start-up": [*GRADCLI, "check", SAMPLES / "add_multiply.grad"],
        },
        2,
    )
    each_file = timeit.Timer(
        lambda: list(map(gradcli.differentiate, texts)), timer=time.process_time
    )
    parts = min(each_file.repeat(repeat=2, number=1))
    results["start-up + each file in-process"] = results["one start-up"][0] + parts, None
    show("100 .grad files", results)


@section
def train(folder):
    command = [*GRADCLI, "train", SAMPLES / "two_layer.grad", "--lr", "1e-4", "--steps", "10000"]
    os.environ["FORCE_COLOR"] = "1"  # so that the progress bar is drawn
    results = processes({"gradcli train": command, "NumPy by hand": script(peers.TRAINING)}, 2)
    del os.environ["FORCE_COLOR"]
    show("10,000 steps on the two-layer sample, whole process", results)


@section
def views(folder):
    for layers in (3, 30):
        path = folder / f"view{layers}.grad"
        path.write_text(chain(layers))
        commands = {
            "grad": [*GRADCLI, "grad", path],
            "grad --explain": [*GRADCLI, "grad", path, "--explain"],
            "grad --format markdown": [*GRADCLI, "grad", path, "--format", "markdown"],
            "draw --output": [*GRADCLI, "draw", path, "--output", folder / "view.svg"],
        }
        show(f"Views of {layers} layers, whole process", processes(commands, 3))
    for rows in (100, 1000):
        report = grad_report("sum(tanh(x))", Point(shapes={"x": (rows, 100)}))
        lists = [report.stages[0].value, report.stages[0].gradient, report.gradients["x"]]
        functions = {
            "report as JSON": lambda report=report: report_json(report),
            "repr of its numbers alone": lambda lists=lists: [
                repr(each.tolist()) for each in lists
            ],
        }
        show(f"JSON of {rows} x 100 arrays", calls(functions, 2))


@section
def api(folder):
    at = {"x": 3.0, "y": -4.0}
    by_hand = peers.quotient_functions()["by hand"]
    functions = {
        "differentiate": lambda: gradcli.differentiate(peers.QUOTIENT_TEXT, at),
        "check_gradient": lambda: gradcli.check_gradient(by_hand, None, 3.0, -4.0),
        "SymPy diff and lambdify": peers.lambdified,
    }
    show("The staged quotient, called in a loop", calls(functions, 3))


def main(words):
    compileall.compile_dir(Path(gradcli.__file__).parent, quiet=1)  # as an installer would
    with tempfile.TemporaryDirectory() as folder:
        for name, function in SECTIONS.items():
            if not words or name in words:
                function(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
