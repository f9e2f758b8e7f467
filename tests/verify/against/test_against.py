from pathlib import Path

import numpy as np
import pytest

from gradcli.core.point import Point
from gradcli.core.precisions import PRECISIONS
from gradcli.workflows.check import check_job
from gradcli.workflows.jobs import Job

KERNELS = Path(__file__).with_name("kernels.py")
NAMES = ["Silu", "Tanh", "Softmax", "Norm", "Linear", "Clip", "Spike"]
NUMPY = """\
import numpy as np
def step(x): return 1.0 * (x > 0)
def surrogate(x, dout): return dout * (1 - np.tanh(x) ** 2)
def soft(x): return np.tanh(x)
def total(x): return np.sum(x)
def f(x): return np.sqrt(x * x + 1)
def df(x, dout): return dout * x / f(x)
def wrong(x, dout): return dout / f(x)
def overflows(x, dout): return dout * (x * 6e4 * 6e4) / 6e4 / 6e4 / f(x)
"""
JAX = """\
import jax, jax.numpy as jnp
@jax.custom_vjp
def right(x): return jnp.sin(x)
right.defvjp(lambda x: (jnp.sin(x), x), lambda x, g: (g * jnp.cos(x),))
@jax.custom_vjp
def wrong(x): return jnp.sin(x)
wrong.defvjp(lambda x: (jnp.sin(x), x), lambda x, g: (g * jnp.cos(x.astype(int)).astype(x.dtype),))
"""


def kernel_report(name, slip, shape=(8, 16), **options):
    pytest.importorskip("torch")
    shapes = {"x": shape} | ({"w": shape[1:]} if name in ("Norm", "Linear") else {})
    return check_job(Job(f"{KERNELS}:{name}", Point({"slip": slip}, shapes), **options))


@pytest.fixture
def report_on(tmp_path):
    def run(name, text=NUMPY, **options):
        (tmp_path / "m.py").write_text(text)
        return check_job(Job(f"{tmp_path}/m.py:{name}", Point(shapes={"x": (6,)}), **options))

    return run


@pytest.mark.parametrize("name", NAMES)
def test_in_bfloat16_a_right_kernel_passes_and_each_slip_fails(name):
    options = {"dtype": "bfloat16", "against": name.lower()}
    statuses = [kernel_report(name, slip, **options).status for slip in range(4)]
    assert statuses == ["pass", "fail", "fail", "fail"]


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_a_saturated_softmax_passes(dtype):
    assert kernel_report("Softmax", 0, (64, 128), dtype=dtype, against="softmax").status == "pass"


def test_the_kernel_really_runs_in_bfloat16():
    claim = kernel_report("Silu", 0, dtype="bfloat16", against="silu").checks["x"].backprop
    assert np.array_equal(claim, PRECISIONS["bfloat16"].rounded(claim))


def test_rounding_that_swamps_the_gradient_is_undecided():
    report = kernel_report("Norm", 0, (1, 2), dtype="bfloat16", against="norm")
    assert report.status == "undecided"


@pytest.mark.parametrize(("is_half_only", "status"), [(0, "pass"), (1, "undecided")])
def test_a_near_miss_is_settled_in_float64_if_it_can_be(is_half_only, status):
    report = kernel_report("Gelu", is_half_only, (16, 64), dtype="float16", against="gelu")
    assert report.status == status


def test_a_scalar_output(report_on):
    pytest.importorskip("torch")
    text = "import torch\ndef f(x): return torch.sum(x * x)\ndef df(x): return 2 * x"
    assert report_on("f", text, grad="df", dtype="bfloat16", against="f").status == "pass"


def test_bfloat16_rounds_as_pytorch_does():
    torch = pytest.importorskip("torch")
    x = torch.tensor([*np.random.default_rng(0).normal(size=500), 1 + 2**-8, 1 + 3 * 2**-8]).float()
    assert np.array_equal(PRECISIONS["bfloat16"].cast(x.numpy()), x.bfloat16().float().numpy())


@pytest.mark.parametrize(("name", "status"), [("right", "pass"), ("wrong", "fail")])
def test_a_jax_rule_in_bfloat16(report_on, name, status):
    pytest.importorskip("jax")
    assert report_on(name, JAX, dtype="bfloat16", against="jax.numpy:sin").status == status


def test_a_surrogate_passes_only_against_its_reference(report_on):
    assert report_on("step", grad="surrogate").status == "fail"
    assert report_on("step", grad="surrogate", against="f").status == "fail"
    report = report_on("step", grad="surrogate", against="soft")
    assert report.status == "pass"
    assert any("the output differs" in note for note in report.notes)


@pytest.mark.parametrize(
    ("grad", "dtype", "status"),
    [
        ("df", "float16", "pass"),
        ("wrong", "float16", "fail"),
        ("overflows", "float32", "pass"),
        ("overflows", "float16", "fail"),
    ],
)
def test_without_a_reference_float64_is_one(report_on, grad, dtype, status):
    assert report_on("f", grad=grad, dtype=dtype).status == status


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"dtype": "float8"}, "choose from float64"),
        ({"dtype": "bfloat16"}, "NumPy has no bfloat16"),
        ({"against": "total"}, "total returns shape ()"),
        ({"against": "sotf"}, "did you mean soft?"),
    ],
)
def test_bad_options_are_named(report_on, options, problem):
    assert problem in report_on("f", grad="df", **options).problem
