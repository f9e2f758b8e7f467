import importlib.util
import re
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT

from gradcli import differentiate
from gradcli.emit.printer import Printer

SAMPLES = sorted((ROOT / "samples").glob("*.grad"))
HOSTILE = 'l = x*O  # """ \\N{x} \\ \x1b\nsign(l) + erf(l)**0 + lambda'


def statements(report):
    return [line.partition("  #")[0].strip() for line in report.listing.split("\n")]


def function_of(report):
    module = {}
    exec(report.code, module)
    return module["value_and_grad"]


def test_the_unfused_neuron_reads_as_in_the_textbook():
    at = {"w0": 2, "w1": -3, "w2": -3, "x0": -1, "x1": -2}
    source = "1/(1 + exp(-(w0*x0 + w1*x1 + w2)))"
    stages = differentiate(source, at, fuse=False).stages
    assert [round(float(s.gradient), 2) for s in stages[::-1][:5]] == [1, -0.53, -0.53, -0.2, 0.2]
    assert differentiate(source, at).stages[-1].gate == "sigmoid"


@pytest.mark.parametrize(
    ("source", "gate"),
    [
        ("exp(z)/(1 + exp(z))", "sigmoid"),
        ("(exp(-z) + 1)**-1", "sigmoid"),
        ("1/(1 + e^(-2z))", "sigmoid"),
        ("log1p(exp(z))", "softplus"),
        ("log(exp(z) + exp(2z) + exp(3z))", "logaddexp"),
        ("log(1 - 1/(1 + exp(-z)))", "log_sigmoid"),
        ("log(sum(exp(z)))", "logsumexp"),
        ("t = exp(z - z.max(axis=1, keepdims=True)); t/t.sum(axis=1, keepdims=True)", "softmax"),
        ("z - log(sum(exp(z), axis=0))", "log_softmax"),
    ],
)
def test_fusing(source, gate):
    report = differentiate(source, shapes={"z": (2, 3)})
    assert (report.status, report.stages[-1].gate) == ("pass", gate)
    assert "exp" not in [stage.gate for stage in report.stages]


@pytest.mark.parametrize(
    "loss",
    [
        "A = sigmoid(Z); -sum(Y*log(A) + (1 - Y)*log(1 - A))/m",
        "A = 1/(1 + exp(-Z)); -1/m*sum(log(1 - A)*(1 - Y) + Y*log(A))",
        "A = sigmoid(Z); (1/m)*sum(-Y*log(A) - (1 - Y)*log(1 - A))",
        "A = softmax(Z, axis=0); -sum(Y*log(A))/m",
        "A = exp(Z)/sum(exp(Z), axis=0); -(1/m)*sum(log(A)*Y)",
    ],
)
def test_losses_come_out_as_in_the_textbook(loss):
    report = differentiate(f"m = Z.shape[1]; {loss}", wrt="Z", shapes={"Z": (2, 5), "Y": (2, 5)})
    assert report.status == "pass"
    assert "dZ = (A - Y) / m" in statements(report)


def test_a_dense_layer_reads_as_by_hand():
    shapes = {"W": (4, 3), "x": (3, 5), "b": (4, 1)}
    report = differentiate("q = W @ x; z = q + b; sum(tanh(z))", shapes=shapes)
    wanted = {"dW = dz @ x.T", "dx = W.T @ dz", "db = dz.sum(axis=1, keepdims=True)"}
    assert wanted <= set(statements(report))
    assert re.search(r"dW = .*# .*\(4, 3\)", report.listing)


def test_only_wanted_inputs_get_backward_lines():
    assert "dy" not in differentiate("x*sin(y)", wrt="x").listing


def test_code_made_from_one_column_works_on_many():
    source = "sum((sigmoid(W @ x + b) - y)**2 * s)"
    one = {"W": (2, 3), "x": (3, 1), "b": (2, 1), "y": (2, 1), "s": (1, 1)}
    many = differentiate(source, shapes=one | {"x": (3, 7), "y": (2, 7)})
    value, *gradients = function_of(differentiate(source, shapes=one))(
        *(i.value for i in many.inputs)
    )
    assert value == pytest.approx(many.value)
    for got, expected in zip(gradients, many.gradients.values(), strict=True):
        assert got.shape == expected.shape and np.allclose(got, expected)


def test_other_broadcasting_and_other_ranks_are_refused():
    function = function_of(differentiate("sum(a*b)", shapes={"a": (2, 3), "b": (2, 3)}))
    for shape in [(1, 3), (3,)]:
        with pytest.raises(ValueError, match="must have|needs shape"):  # noqa: RUF043
            function(np.ones((2, 3)), np.ones(shape))


def test_whole_numbers_and_lists_are_reals():
    function = function_of(differentiate("sum(x*x + x**-1)", shapes={"x": (2,)}))
    assert function(np.array([1, 200], np.uint8))[1] == pytest.approx([1, 400 - 1 / 40000])
    assert function([1, 2])[0] == 6.5


def test_a_negative_base_never_gives_a_complex_number():
    with pytest.raises(ValueError):
        function_of(differentiate("x**0.5", {"x": 1}))(-1.0)


@pytest.fixture(scope="module")
def emitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emitted")
    small = [path for path in SAMPLES if path.stem not in ("two_layer", "classifier")]
    sources = {path.stem: path.read_text() for path in small} | {"hostile": HOSTILE}
    for name, source in sources.items():
        for style in ("function", "layer", "gate"):
            report = differentiate(source, style=style)
            assert report.status == "pass"
            (folder / f"{name}_{style}.py").write_text(report.code, "utf-8")
    return folder


@pytest.mark.skipif(not importlib.util.find_spec("ruff"), reason="Ruff is not installed")
def test_modules_are_ruff_clean(emitted):
    for rules in ([], ["--select", "E4,E7,E9,F,W,I,B"]):
        command = [
            sys.executable,
            "-m",
            "ruff",
            "check",
            "--isolated",
            "--no-cache",
            *rules,
            emitted,
        ]
        run = subprocess.run(command, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout


def test_modules_run_without_gradcli(emitted):
    script = """
import sys
sys.modules.update(gradcli=None, sympy=None, mpmath=None)
import staged_quotient_function as function, staged_quotient_layer as layer
import staged_quotient_gate as gate, squared_norm_function as arrays, hostile_function
circuit = gate.Gate()
circuit.forward(3, -4)
print(*function.value_and_grad(3, -4)[1:], *layer.backward(1, layer.forward(3, -4)[1]))
print(*circuit.backward(1), arrays.value_and_grad([[3]], [[2]])[1].item())
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=emitted, capture_output=True, text=True
    )
    expected = [2.059569795572165, 1.5922327514838093] * 3 + [24]
    assert list(map(float, run.stdout.split())) == pytest.approx(expected), run.stderr


def test_the_source_stays_text_in_the_docstring():
    module = {}
    exec(differentiate(HOSTILE).code, module)
    assert all(line in module["__doc__"] for line in HOSTILE.split("\n"))


CLASSIFIER = "Z1 = W1 @ X + b1; A1 = tanh(Z1); Z2 = W2 @ A1 + b2; J = sum((Z2 - Y)**2)"
LAYERS = {"X": (3, 5), "Y": (2, 5), "W1": (4, 3), "b1": (4, 1), "W2": (2, 4), "b2": (2, 1)}


def test_compact_lines_are_those_that_are_named_or_needed_twice():
    report = differentiate(CLASSIFIER, wrt="W1,b1,W2,b2", shapes=LAYERS)
    targets = [line.partition(" = ")[0] for line in statements(report)[2:] if " = " in line]
    assert " ".join(targets) == "Z1 A1 Z2 error J dZ2 db2 dW2 dA1 dZ1 db1 dW1"


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_no_compact_line_only_renames_and_no_name_is_numbered(path):
    report = differentiate(path.read_text(), lines="compact")
    renames = [line for line in statements(report) if re.fullmatch(r"\w+ = d\w+", line)]
    assert not renames or "np" not in report.code  # two scalar inputs may share one gradient
    assert not re.search(r"\b(prod|product|total|diff|ratio)\d", report.listing)


def test_a_penalty_is_added_after_the_network():
    shapes = {"X": (4, 3), "W": (3, 2)}
    report = differentiate("sum(tanh(X @ W)) + 0.1*sum(W**2)", wrt="W", shapes=shapes)
    assert statements(report)[-2] == "dW += 0.2 * W"


@pytest.mark.parametrize("source", ["1 - sigmoid(x)", "log(1 - sigmoid(x - 7))"])
def test_a_value_that_cancels_as_typed_is_not_wrong(source):
    assert differentiate(source, {"x": 40}, fuse=False).status != "fail"


def test_an_input_in_a_branch_that_is_never_taken_has_no_slope():
    assert differentiate("y if 3 > 0.5 else x", {"x": 1, "y": 2}).gradients == {"y": 1, "x": 0}


def test_a_gradient_that_is_printed_wrongly_fails(monkeypatch):
    right = Printer.statements
    misprinted = lambda *given: [line.replace("np.cos", "np.cosh") for line in right(*given)]  # noqa: E731
    monkeypatch.setattr(Printer, "statements", misprinted)
    assert differentiate("sum(sin(x))", shapes={"x": (3,)}).status == "fail"


@pytest.mark.parametrize(
    ("source", "slope"),
    [
        ("sum((np.arange(3.0) + 1)**-1 * x)", [1, 1 / 2, 1 / 3]),
        ("x[np.zeros_like(y)].sum()", [2, 0, 0]),
    ],
)
def test_whole_numbers_and_reals_keep_their_types(source, slope):
    at = {"x": [1.0, 2, 3]} | ({"y": [1, 2]} if "y)" in source else {})
    assert differentiate(source, at, "x").gradients["x"] == pytest.approx(slope)
