"""Measures the drawings themselves: nothing overlaps, and every wire goes where it should."""

import io
import re
from itertools import combinations
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len
from rich.console import Console
from support.viewing import AWKWARD, SAMPLES, sample, tangle

import gradcli
from gradcli.views.circuit.parts import circuit_of
from gradcli.views.circuit.svg import circuit_svg
from gradcli.views.circuit.text import circuit_view, text_bands

SVG = "{http://www.w3.org/2000/svg}"
EDGE_CASES = [
    "x",
    "x*x",
    "x = 2; 3 + 0*x",
    "x = [1, 2]; x.shape[0]",
    "x = randn(3); sum(x * ones(3) + arange(3))",
    "x = randn(20); " + " + ".join(f"x[{i}]" for i in range(20)),
    "sum(stack([a, b, c, d, g, h, i, j]) * stack([j, i, h, g, d, c, b, a]))",
    "x = [-1.234e-100, 2]; y = -1.234e100; sum(x*x*y + x/y)",
    AWKWARD,
]
REPORTS = {
    **{name: lambda name=name: sample(name) for name in SAMPLES},
    **{
        f"{name} unfused": lambda name=name: sample(name, False)
        for name in ("neuron", "classifier")
    },
    **{f"tangle {seed}": lambda seed=seed: tangle(seed) for seed in range(15)},
    **{f"edge {n}": lambda s=s: gradcli.differentiate(s) for n, s in enumerate(EDGE_CASES)},
}


@pytest.fixture(scope="module", params=REPORTS)
def report(request):
    return REPORTS[request.param]()


def text_box(text):
    size, x, y = float(text.get("font-size", 14)), float(text.get("x")), float(text.get("y"))
    width = cell_len(text.text) * 0.602 * size
    left = x - width * {"start": 0, "middle": 0.5, "end": 1}[text.get("text-anchor", "middle")]
    return left, y - 0.76 * size, left + width, y + 0.24 * size


def gate_box(rect):
    x, y, width, height = (float(rect.get(key)) for key in ("x", "y", "width", "height"))
    return x, y, x + width, y + height


def wire_boxes(path):
    x = y = 0
    for command, arguments in re.findall(r"([A-Z])([^A-Z]*)", path):
        numbers = list(map(float, arguments.split()))
        to = {"H": (numbers[0], y), "V": (x, numbers[0])}.get(command, numbers[-2:])
        if command != "M":
            yield min(x, to[0]), min(y, to[1]), max(x, to[0]), max(y, to[1])
        x, y = to


def overlap(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def inside(a, b):
    return b[0] <= a[0] and b[1] <= a[1] and a[2] <= b[2] and a[3] <= b[3]


def assert_tidy_svg(report):
    circuit = circuit_of(report)
    root = ElementTree.fromstring(circuit_svg(circuit, report.source))
    texts = [text_box(text) for text in root.iter(f"{SVG}text")]
    gates = [gate_box(rect) for rect in root.findall(f".//{SVG}g[@class='gates']/{SVG}rect")]
    wires = set(wire_boxes(root.find(f".//{SVG}path[@class='wires']").get("d")))
    labels = [box for box in texts if not any(inside(box, gate) for gate in gates)]
    assert len(gates) == sum(not part.is_fork for part in circuit.parts)
    assert len(texts) - len(labels) == len(gates)
    assert not [pair for pair in combinations(labels + gates, 2) if overlap(*pair)]
    assert not [(wire, box) for wire in wires for box in labels + gates if overlap(wire, box)]
    page = (-24, -24, float(root.get("width")) - 24, float(root.get("height")) - 24)
    assert all(inside(box, page) for box in (*labels, *gates, *wires))


def test_nothing_overlaps_in_the_picture(report):
    assert_tidy_svg(report)


def assert_tidy_text(report, columns):
    circuit = circuit_of(report)
    bands = text_bands(circuit, columns)
    assert sorted(id(p.part) for b in bands for p in b.parts) == sorted(map(id, circuit.parts))
    console = Console(file=io.StringIO(), width=columns)
    console.print(circuit_view(report))
    pages = re.split(r"continued \(.*\)\n", console.file.getvalue().split("\n", 1)[1])
    for band, page in zip(bands, pages, strict=True):
        assert band.width <= columns
        lines = page.split("\n")[1:]
        for wire, row, source, target, _ in band.wires:
            assert f" {wire.value}" in lines[row] and wire.gradient in lines[row + 2]
            assert wire.name[:3] in lines[row + 1] and wire.name[-3:] in lines[row + 1]
            start, end = source.x if source else 0, target.x if target else band.width
            assert start < end
            passed = [p for p in band.parts if start < p.x < end and p.top <= row <= p.bottom]
            assert all(p.part.is_fork and row in p.crossings and row != p.row for p in passed)
        for gate in band.parts:
            rows = [next(p.row for p in band.wires if p.wire is w) for w in gate.part.inputs]
            assert gate.part.commutes or rows == sorted(rows)
        for one, other in combinations(band.parts, 2):
            assert one.x != other.x or one.bottom < other.top or other.bottom < one.top


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_the_terminal_drawing_fits_and_keeps_its_wires_apart(report, columns):
    assert_tidy_text(report, columns)


@pytest.mark.parametrize(
    ("name", "most"), [("neuron", 0), ("batch_norm", 0), ("staged_quotient", 1)]
)
def test_few_wires_cross(name, most):
    [band] = text_bands(circuit_of(sample(name)), 1000)
    assert sum(len(part.crossings) for part in band.parts) <= most
