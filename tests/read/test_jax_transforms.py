"""scan, vmap and the tree functions give JAX's values."""

import pytest
from support.differential.compare import compare
from support.differential.dialects import DIALECTS

import gradcli

IMPORTS = "import jax\nimport jax.numpy as jnp\n"


@pytest.mark.parametrize(
    "body",
    [
        "def step(h, r): return h * a + r[0] * r[1], {'h': h}\n"
        "h, hs = jax.lax.scan(step, v, (seq, u))\nf = hs['h'] * h",
        "f, _ = jax.lax.scan(lambda h, _: (h * a + 1, None), v, None, length=3)",
        "f = jax.vmap(lambda s, t: s @ t, in_axes=(None, 0))(M, x)",
        "g = jax.vmap(jax.vmap(jnp.multiply))\nf = g(x, y)",
        "f = jnp.concatenate(jax.tree_util.tree_leaves({'z': v, 'b': [w * a, None, (u,)]}))",
        "f = jax.tree.map(lambda s, t: s - t, {'p': v, 'q': x}, {'q': y, 'p': w})['q']",
    ],
)
def test_values(body):
    pytest.importorskip("jax")
    with DIALECTS["jax"].running():
        outcome = compare(IMPORTS + body, DIALECTS["jax"], 0)
    assert outcome.kind == "same", outcome.detail


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("jax.vmap(jnp.sum, in_axes=1)(x)", "in_axes of 0 or None"),
        ("jax.vmap(jnp.sum, out_axes=1)(x)", "out_axes"),
        ("jax.vmap(jnp.add)(x, x.T)", "one length"),
        ("jax.lax.scan(lambda h, r: h + r, x[0], x)[0]", "must return"),
    ],
)
def test_refusals(body, said):
    with pytest.raises(gradcli.GradError, match=said):
        gradcli.differentiate(f"{IMPORTS}f = {body}", shapes={"x": (2, 3)})
