"""PyTorch and JAX code is checked as it is written, on its own library's arrays."""

import numpy as np
import pytest

from gradcli import check_gradient, check_layer
from gradcli.adapters import Subject
from gradcli.adapters.loading import load_target
from gradcli.core.errors import GradError
from gradcli.verify.measured.gradients import check_subject

pytest.importorskip("torch")
pytest.importorskip("jax")

X = np.random.default_rng(4).normal(size=(3, 2))

TORCH = """
import torch
from torch import nn

class Sine(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        ctx.save_for_forward(x)
        return x.sin()
    @staticmethod
    def backward(ctx, dy):
        return dy * ctx.saved_tensors[0].cos() * SLIP
"""
JAX = """
import jax
import jax.numpy as jnp
from functools import partial

@jax.custom_jvp
def sine(x):
    return jnp.sin(x)

@sine.defjvp
def sine_jvp(primals, tangents):
    return sine(*primals), tangents[0] * jnp.cos(primals[0]) * SLIP
"""
# Each is right where SLIP is 1.
FIRST_ORDER = {
    "module": TORCH
    + """
class f(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Dropout(0.2))
    def forward(self, x):
        return {"y": Sine.apply(self.body(x) @ torch.eye(2))}
""",
    "weight that starts at one": """
import torch
class f(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(2))
    def forward(self, x):
        return x * self.gain if SLIP == 1 else x + x.detach() * (self.gain - 1)
""",
    "function over a Function": TORCH + "def f(x):\n    return Sine.apply(x).softmax(dim=1)",
    "value and gradient in torch": """
import torch
def f(x):
    return x.sigmoid().sum(), x.sigmoid() * (-x).sigmoid() * SLIP
""",
    "torch that converts for itself": """
import torch
def f(x):
    t = torch.from_numpy(x)
    return t.exp().sum().item(), t.exp().numpy() * SLIP
""",
    "custom op": """
import torch
@torch.library.custom_op(f"tests::square{int(100 * SLIP)}", mutates_args=())
def f(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(x.numpy() ** 2)
f.register_autograd(
    lambda ctx, dy: 2 * dy * ctx.saved_tensors[0] * SLIP,
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)
""",
    "jvp beside backward": TORCH
    + """
class f(Sine):
    backward = staticmethod(lambda ctx, dy: dy * ctx.saved_tensors[0].cos())
    jvp = staticmethod(lambda ctx, dx: dx * ctx.saved_tensors[0].cos() * SLIP)
""",
    "jvp alone": """
import torch
class f(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.cumsum(0))
    jvp = staticmethod(lambda ctx, dx: dx.cumsum(0) * SLIP)
""",
    "custom_jvp": JAX + "f = sine",
    "custom_vjp": JAX
    + """
@partial(jax.custom_vjp, nondiff_argnums=(1,))
def f(x, power=3):
    return x.at[0].get() ** power
f.defvjp(
    lambda x, power: (f(x, power), x),
    lambda power, x, g: (jnp.zeros_like(x).at[0].set(g * power * x[0] ** (power - 1) * SLIP),),
)
""",
    "aux": JAX + "@jax.jit\ndef f(x):\n    return sine(x).sum(), {'accuracy': (x > 0).mean()}",
    "value_and_grad with aux": JAX
    + """
def loss_of(x):
    loss, aux = sine(x).sum(), x.mean()
    return loss, aux
f = jax.value_and_grad(loss_of, has_aux=True)
""",
}
CUBE = """
import torch
class f(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3
    @staticmethod
    def backward(ctx, dy):
        (x,) = ctx.saved_tensors
        return {}
"""


def status(tmp_path, text, order=1):
    (tmp_path / "code.py").write_text(text)
    target = load_target(f"{tmp_path / 'code.py'}:f", order=order)
    report = check_subject(Subject.of(target, [X]))
    return report.problem or report.status


@pytest.mark.parametrize("name", FIRST_ORDER)
@pytest.mark.parametrize(("slip", "expected"), [(1.0, "pass"), (1.02, "fail")])
def test_a_right_gradient_passes_and_a_wrong_one_fails(tmp_path, name, slip, expected):
    assert status(tmp_path, f"SLIP = {slip}\n{FIRST_ORDER[name]}") == expected


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("3 * dy * x**2", "pass"),
        ("3 * dy * x.detach() ** 2", "fail"),
        ("3 * dy.detach() * x**2", "fail"),
        ("(3 * dy * x**2).detach()", "fail"),
        ("2 * dy * x**2", "fail"),
    ],
)
def test_double_backward(tmp_path, rule, expected):
    assert status(tmp_path, CUBE.format(rule), order=2) == expected


def test_second_order_in_jax(tmp_path):
    right = f"SLIP = 1\n{JAX}\nf = sine"
    wrong = right.replace("jnp.cos(primals[0])", "jax.lax.stop_gradient(jnp.cos(primals[0]))")
    assert status(tmp_path, right, order=2) == status(tmp_path, wrong) == "pass"
    assert status(tmp_path, wrong, order=2) == "fail"


def test_second_order_needs_an_engine(tmp_path):
    with pytest.raises(GradError, match="--hess"):
        status(tmp_path, "def f(x):\n    return x.sum(), 1 + 0 * x", order=2)


def test_a_gradient_never_passes_as_a_second_output(tmp_path):
    text = "import torch\ndef g(x):\n    return x.sum(), torch.exp(x)\ndef f(x):\n    return g(x)"
    assert status(tmp_path, text) != "pass"


@pytest.mark.parametrize("name", ["d_logits", "grad_state", "probs"])
def test_a_gradient_is_not_taken_for_aux(tmp_path, name):
    text = f"import torch\ndef f(x):\n    {name} = torch.exp(x)\n    return x.sum(), {name}"
    assert status(tmp_path, text) == "fail"


NOISY = """
import torch
class f(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.noise = torch.rand_like(x)
        return x * ctx.noise
    backward = staticmethod(lambda ctx, dy: dy * {})
    jvp = staticmethod(lambda ctx, dx: dx * ctx.noise)
"""


def test_a_random_function_must_keep_its_draws(tmp_path):
    assert status(tmp_path, NOISY.format("ctx.noise")) == "pass"
    assert status(tmp_path, NOISY.format("torch.rand_like(dy)")) == "fail"


@pytest.mark.parametrize("order", [1, 2])
def test_outputs_that_depend_on_different_inputs(tmp_path, order):
    text = """
import torch
class f(torch.nn.Linear):
    def __init__(self):
        super().__init__(2, 4)
    def forward(self, x):
        return x.sin(), super().forward(x).tanh()
"""
    assert status(tmp_path, text, order) == "pass"


def test_the_python_interface_gives_tensors_too():
    import torch

    assert check_gradient(lambda x: torch.sin(x).sum(), lambda x: x.cos(), torch.tensor(X))
    assert check_gradient(lambda x: torch.sin(x).sum(), lambda x: x.sin(), X).status == "fail"


def test_no_line_is_blamed_at_second_order():
    code = {}
    exec(CUBE.format("3 * dy * x.detach() ** 2"), code)
    report = check_layer(code["f"], None, X, order=2)
    assert report.status == "fail" and not report.wrong_line
    assert "cut from the graph" in report.hint
