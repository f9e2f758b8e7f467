import io
import re
import runpy
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from rich.console import Console
from support import ROOT
from support.viewing import AWKWARD, AWKWARD_NAMES, assert_snapshot, run, sample, sample_path

from gradcli.views.circuit.parts import circuit_of
from gradcli.views.circuit.text import circuit_view


@pytest.mark.parametrize(
    ("name", "columns"),
    [("add_multiply", 80), ("neuron", 60), ("staged_quotient", 80), ("relu_three_layer", 120)],
)
def test_terminal_snapshot(name, columns):
    result = run("draw", sample_path(name), "--no-fuse", columns=columns)
    assert result.exit_code == 0
    assert_snapshot(f"draw_{name}_{columns}.txt", result.output)


def test_dot_snapshot(tmp_path):
    assert run("draw", "x/y + x", "--at", "x=3,y=2", "--output", tmp_path / "c.dot").exit_code == 0
    assert_snapshot("draw_fork.dot", (tmp_path / "c.dot").read_text("utf-8"))


def test_the_pictures_in_the_docs_are_current(tmp_path):
    runpy.run_path(str(ROOT / "docs" / "make_images.py"))["make_images"](tmp_path)
    drawn, committed = (
        {path.name: path.read_text("utf-8") for path in folder.glob("*.svg")}
        for folder in (tmp_path, ROOT / "docs" / "images")
    )
    assert drawn and drawn == committed, "run python docs/make_images.py"


def test_a_fork_shows_each_share_and_their_sum():
    circuit = circuit_of(sample("staged_quotient"))
    fork = next(part for part in circuit.parts if part.is_fork)
    assert [wire.gradient for wire in fork.outputs] == ["+= 0.512", "+= -0.0358", "+= 1.58"]
    assert fork.inputs[0].gradient == "2.06"


def test_constants_and_sizes_are_written_into_their_gates():
    symbols = [part.symbol for part in circuit_of(sample("neuron", False)).parts]
    assert symbols == ["×", "×", "+", "+", "×−1", "exp", "+1", "1/·"]
    assert "[:,2:2*2] σ" in [part.symbol for part in circuit_of(sample("lstm_step")).parts]


def test_values_are_green_and_gradients_red():
    console = Console(
        file=io.StringIO(), force_terminal=True, color_system="standard", no_color=False
    )
    console.print(circuit_view(sample("add_multiply")))
    assert "\x1b[32m -12" in console.file.getvalue() and "\x1b[31m -4" in console.file.getvalue()


def test_a_terminal_without_unicode_gets_ascii():
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    Console(file=stream, width=80).print(circuit_view(sample("staged_quotient")))
    stream.seek(0)
    assert "(+)- num --" in stream.read()


def test_names_and_comments_stay_text(tmp_path):
    for suffix in ("svg", "dot"):
        assert run("draw", AWKWARD, "--output", tmp_path / f"c.{suffix}").exit_code == 0
    picture = ElementTree.parse(tmp_path / "c.svg").getroot()
    tags = {each.tag.partition("}")[2] for each in picture.iter()}
    assert tags == {"svg", "title", "desc", "style", "g", "rect", "path", "circle", "text"}
    assert {each.text for each in picture.iter()} >= set(AWKWARD_NAMES[:-1])
    labels = re.findall(r"label=<(<font.*</font>)>", (tmp_path / "c.dot").read_text("utf-8"))
    texts = {each.text for label in labels for each in ElementTree.fromstring(f"<a>{label}</a>")}
    assert texts >= set(AWKWARD_NAMES)
    shown = run("draw", AWKWARD).output
    assert all(f" {name} " in shown for name in AWKWARD_NAMES[:-1]) and "\x1b" not in shown


@pytest.mark.parametrize("suffix", ["svg", "dot"])
def test_only_its_own_unedited_drawing_is_replaced(tmp_path, suffix):
    path = tmp_path / f"c.{suffix}"
    assert run("draw", "x*y", "--output", path).exit_code == 0
    assert run("draw", "x*weight", "--output", path).exit_code == 0
    for theirs in (path.read_bytes().replace(b"weight", b"mine"), b"<svg/>", b"\xff\xfe"):
        path.write_bytes(theirs)
        result = run("draw", "x*y", "--output", path)
        assert result.exit_code == 2 and "not drawn by gradcli" in result.output
        assert path.read_bytes() == theirs


def test_bad_outputs_are_refused(tmp_path):
    source = tmp_path / "source.svg"
    source.write_text("x*y")
    for output, message in [
        (source, "is an input"),
        (tmp_path / "c.png", "ends in .svg or .dot"),
        ("", "ends in .svg or .dot"),
        (tmp_path / "missing" / "c.svg", "cannot write"),
    ]:
        result = run("draw", source, "--output", output)
        assert result.exit_code == 2 and message in result.output
    assert list(tmp_path.iterdir()) == [source]


def test_a_large_graph_is_refused_before_it_is_evaluated(tmp_path):
    result = run("draw", "h = log(-x*x)\n" + "h = sin(h)\n" * 200)
    assert result.exit_code == 2 and "too many to read" in result.output
    assert "too many to draw" in run("draw", "h = sin(h)\n" * 4001).output
    assert run("draw", "h = x\n" + "h = -h\n" * 160, "--output", tmp_path / "c.dot").exit_code == 0


def test_a_narrow_terminal_gets_a_message_and_no_broken_drawing():
    result = run("draw", sample_path("layer_norm"), columns=30)
    assert result.exit_code == 2 and "too few" in result.output and "─" not in result.output


def test_a_doubtful_gradient_sets_the_exit_status_and_is_marked(tmp_path):
    assert run("draw", "sqrt(x)", "--at", "x=0", "--output", tmp_path / "c.svg").exit_code == 3
    assert "x: undecided" in (tmp_path / "c.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        ("draw --help", "numpy|sympy"),
        ("grad x*y", r"gradcli\.views\.(circuit|explain|latex|markdown)"),
    ],
)
def test_imports_wait_until_they_are_needed(words, unwanted):
    program = (
        "import sys, atexit; atexit.register(lambda: print('', *sys.modules, file=sys.stderr))"
    )
    program += "; from gradcli.cli.main import run; run()"
    result = subprocess.run([sys.executable, "-c", program, *words.split()], capture_output=True)
    assert result.returncode == 0 and b" click " in result.stderr
    assert not re.search(f" ({unwanted})", result.stderr.decode())
