"""PyTorch's and JAX's layers: the emitted gradient against the library's own, at two sizes."""

import re

import numpy as np
import pytest
from support import framework_cases
from support.differential.dialects import DIALECTS
from support.library_cases import ARRAYS, _by_name

from gradcli import GradError, differentiate
from gradcli.core.point import Point
from gradcli.read.inputs import load
from gradcli.read.libraries.rows import FUNCTIONS
from gradcli.workflows.analysis import Compiled

IMPORTS = {"torch": "import torch\nimport torch.nn.functional as F\n"}
IMPORTS["jax"] = "import jax.numpy as jnp\nfrom jax import lax\n"
CASES = _by_name(framework_cases.CASES)
OWNERS = ("torch.Tensor", "torch.nn.functional")
WITHOUT_GRADIENT = {"argmax", "argmin", "argsort", "new_zeros", "new_ones"}
ONLY_FOR_JAX = {"softmax", "squeeze"}
PATHS = {
    f"{owner}.{name}" for owner in OWNERS for name in CASES.keys() - WITHOUT_GRADIENT - ONLY_FOR_JAX
}


def torch_truth(source, point):
    torch = pytest.importorskip("torch")
    names = {name: torch.tensor(value) for name, value in point.items()}
    # `big` serves as weights and running variances, for which PyTorch has no gradient.
    reals = [name for name, a in names.items() if a.is_floating_point() and name != "big"]
    leaves = {name: names[name].requires_grad_() for name in reals}
    exec(source, names)
    found = torch.autograd.grad(names["f"], list(leaves.values()), materialize_grads=True)
    return names["f"].item(), dict(zip(leaves, found, strict=True))


def jax_truth(source, point):
    def value(inputs):
        names = dict(inputs)
        exec(source, names)
        return names["f"]

    jax = pytest.importorskip("jax")
    return jax.jit(jax.value_and_grad(value))(point)


def truth(source, point):
    library = "jax" if "jax" in source else "torch"
    pytest.importorskip(library)
    with DIALECTS[library].running():
        return (jax_truth if library == "jax" else torch_truth)(source, point)


def emitted(source, point):
    """The emitted function, taking its inputs and giving its gradients by name."""
    module = {}
    code = Compiled(load(source, Point(point)), 0).module.code
    exec(code, module)
    names = re.search(r"return f, (.*)", code)[1].split(", ")

    def run(inputs):
        value, *gradients = module["value_and_grad"](**inputs)
        return value, {name[1:]: each for name, each in zip(names, gradients, strict=True)}

    return run


def assert_agree(ours, real, source):
    np.testing.assert_allclose(ours[0], real[0], rtol=1e-9, err_msg=source)
    for name, gradient in real[1].items():
        np.testing.assert_allclose(ours[1].get(name, 0), gradient, 1e-7, 1e-11, err_msg=source)


def call_of(path, case):
    owner, _, name = path.rpartition(".")
    if owner != "torch.Tensor":
        return f"{path}({case})"
    first, _, rest = case.partition(", ")
    return f"{first}.{name}({rest})"


@pytest.mark.parametrize("path", sorted(PATHS & FUNCTIONS.keys()))
def test_a_gradient_is_pytorchs_own(path):
    name = path.rpartition(".")[2]
    ending = "[0]" if name in ("chunk", "split", "unbind", "sort", "topk") else ""
    compared = 0
    for case in (case for case in CASES[name] if case[0] != "!"):
        used = ARRAYS.keys() & re.findall(r"\w+\b(?!=)", case)
        point = {each: ARRAYS[each] for each in used}
        source = f"{IMPORTS['torch']}h = {call_of(path, case)}{ending}\nf = (h * h + h).sum()"
        try:
            real = truth(source, point)
        except (TypeError, RuntimeError, AttributeError, IndexError):
            continue  # a case for another row of this name
        assert_agree(emitted(source, point)(point), real, source)
        compared += 1
    assert compared


def drawn(shapes):
    generator = np.random.default_rng(0)
    return {name: generator.standard_normal(shape) for name, shape in shapes.items()}


IMAGES = {"x": (2, 2, 6, 6), "w": (4, 2, 3, 3)}, {"x": (3, 4, 9, 8), "w": (2, 4, 2, 4)}
TOKENS = {"x": (2, 3, 6), "w": (6,)}, {"x": (3, 5, 12), "w": (12,)}


@pytest.mark.parametrize(
    ("call", "sizes"),
    [
        ("F.conv2d(x, w, stride=2, padding=1)", IMAGES),
        ("F.max_pool2d(F.conv2d(x, w, padding='same', dilation=2), 3, 2, 1)", IMAGES),
        ("F.avg_pool2d(F.conv2d(x, w), 2)", IMAGES),
        ("F.conv2d(F.group_norm(x, 2), w[:, ::2], groups=2)", IMAGES),
        ("lax.conv(x, w, (2, 2), 'SAME')", IMAGES),
        ("F.conv_transpose2d(x, w.transpose(0, 1), stride=2, padding=1)", IMAGES),
        (
            "lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 3, 2), (1, 1, 2, 2), 'SAME')",
            IMAGES,
        ),
        ("lax.reduce_window(x, 0.0, lax.add, (1, 1, 2, 2), (1, 1, 2, 2), 'VALID')", IMAGES),
        ("torch.empty_like(x).new_ones(x.shape) * x", TOKENS),
        ("F.one_hot(x.argmax(-1), x.size(-1)) * x * w", TOKENS),
        ("F.cross_entropy(x * w, x.argmin(1))", TOKENS),
        ("F.layer_norm(x, x.shape[-1:], w)", TOKENS),
        ("F.scaled_dot_product_attention(*(x * w).chunk(3, -1), is_causal=True)", TOKENS),
        ("(x * w).split(x.size(-1) // 3, dim=2)[1]", TOKENS),
        ("F.glu(x * w).cumsum(1).topk(2).values", TOKENS),
        ("(x * w).gather(1, x.argmax(1, keepdim=True))", TOKENS),
        ("(x * w).masked_fill(torch.ones_like(x).tril() == 0, float('-inf')).softmax(-1)", TOKENS),
    ],
)
def test_emitted_code_is_right_at_other_sizes(call, sizes):
    imports = IMPORTS["jax" if call.startswith("lax.") else "torch"]
    source = f"{imports}h = {call}\nf = (h * h + h).sum() * w.sum()"
    first, second = map(drawn, sizes)
    assert differentiate(source, at=first).status == "pass"
    assert_agree(emitted(source, first)(second), truth(source, second), source)


@pytest.mark.parametrize("call", ["x.unbind()", "x.split(2)", "x.split(3)", "x.chunk(3)"])
def test_emitted_code_stops_where_there_would_be_more_pieces(call):
    run = emitted(f"import torch\nf = {call}[-1].sum()", {"x": np.ones(4)})
    with pytest.raises(ValueError, match="reshape"):
        run({"x": np.ones(9)})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("F.dropout(x, 0.1)", "dropout in training is random"),
        ("F.conv2d(x, w[:, :1])", "the input has 2 channels, and the kernel goes from 1 to 4"),
        ("F.max_pool2d(x, 2, ceil_mode=True)", "only with ceil_mode=False"),
        ("torch.full_like(torch.arange(3), 2.5)", "the library would round what fills it"),
        ("torch.arange(6).masked_fill(x > 0, 2.5)", "the library would round what fills it"),
        ("F.layer_norm(x, (5,))", "normalized_shape is"),
    ],
)
def test_a_refusal_names_its_cause(call, message):
    with pytest.raises(GradError, match=message):
        differentiate(f"{IMPORTS['torch']}f = {call} * w.sum()", at=drawn(IMAGES[0]))
