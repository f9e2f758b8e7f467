"""An idiom changes how a value is spelt, and never the value."""

import re

import numpy as np
import pytest

import gradcli
from gradcli.emit.run import load_module

SHAPES = {"x": "nd", "y": "nd", "v": "d", "u": "n", "M": "dd", "T": "ndd", "s": ""}
SPELLINGS = {
    "sum(gelu(x) * y)": "= special.ndtr(x)",
    "sum(silu(x) * y)": "= sigmoid(x)",
    "sum(var(x, axis=1) * u)": "centred = ",
    "sum(logsumexp(x, axis=1) * u)": ".logsumexp()",
    "sum(logsumexp(x, axis=0, keepdims=True) * v)": ".logsumexp(keepdims=True)",
    "-sum(y * log(softmax(x)))": ".log_probs()",
    "v @ solve(M, v)": "transposed=True",
    "sum(solve(M.T, x.T) * y.T) + logdet(M @ M.T)": ".inverse()",
    "sum(exp(2 * x * s) * y / s)": "np.vdot(",
    "sum(x / v * y)": 'np.einsum("ij,ij->j"',
    "mean(0.5 * (x - y)**2)": "0.5 * np.vdot(",
    "sum(3 * x**2 + y**2)": "3 * np.vdot(x, x) + np.vdot(y, y)",
    "sum(sum(u[:, None] * x, axis=0)**2)": 'np.einsum("i,ij->j", u, x)',
    "sum((M + s * eye(len(M)))**2)": "np.trace(",
    "sum(einsum('ij,kj->ik', x, M)**2)": "x @ M.T",
    "sum(einsum('bij,bkj->bik', T, T)**2)": "T @ T.swapaxes(-1, -2)",
    "sum(einsum('j,ij->i', v, x)**2)": "v @ x.T",
    "sum(sum(x, axis=1) * u)": 'np.einsum("ij->i", x)',
    "sum(x.max(axis=1) * x.min(axis=1))": "np.asfortranarray(x).min(axis=1)",
    "sum(softmax(x) * y)": "softmax(np.asfortranarray(x)",
    "sum(x**3 + y**4)": "x * x * x",
    "bce_with_logits(x, y)": "logistic_loss(x, y)",
    "sum(max(0, x) * y)": "step(x)",
}


def point(source, **sizes):
    draw = np.random.default_rng(0).standard_normal
    words = re.findall(r"(?<![.\w])\w+", source)
    return {name: draw([sizes[x] for x in axes]) for name, axes in SHAPES.items() if name in words}


def emitted(source, at, lines="compact"):
    report = gradcli.differentiate(source, at, lines=lines)
    assert report.status == "pass"
    return report.code


def call(code, at):
    return load_module(code)["value_and_grad"](**at)


def assert_same(code, plain, at):
    before = {name: value.copy() for name, value in at.items()}
    for result, truth in zip(call(code, at), call(plain, at), strict=True):
        np.testing.assert_allclose(result, truth, rtol=1e-9, atol=1e-11, strict=True)
    np.testing.assert_equal(at, before)


@pytest.mark.parametrize(("source", "spelling"), SPELLINGS.items())
def test_idiom_is_used_and_is_right_at_other_sizes(source, spelling):
    at = point(source, n=700, d=3)
    code, plain = emitted(source, at), emitted(source, at, "gates")
    assert spelling in code
    for other in (at, point(source, n=2, d=5), point(source, n=1, d=1)):
        assert_same(code, plain, other)


@pytest.mark.parametrize("source", ["sum(x @ M)", "s * sum(x @ v)", "s * trace(M @ M @ M)"])
def test_nothing_is_multiplied_by_ones_or_an_identity(source):
    code = emitted(source, point(source, n=4, d=3))
    assert not re.search(r"np\.(ones|eye|full)\(.*@|@ np\.(ones|eye|full)|= np\.(ones|eye)", code)


def test_ties_are_shared_even_beside_a_row_without_a_winner():
    code = emitted("sum(x.max(axis=1))", point("x", n=2, d=3))
    _, dx = call(code, {"x": [[1.0, 1.0, 0.0], [0.0, 2.0, 1.0]]})
    assert dx.tolist() == [[0.5, 0.5, 0], [0, 1, 0]]
    with np.errstate(all="ignore"):
        _, dx = call(code, {"x": [[1.0, 1.0, 0.0], [0.0, np.nan, 1.0]]})
    assert dx[0].tolist() == [0.5, 0.5, 0]


def test_maximum_shares_a_tie_with_zero():
    code = emitted("sum(max(0, v))", point("v", d=3))
    assert call(code, {"v": [-1.0, 0.0, 2.0]})[1].tolist() == [0, 0.5, 1]


def test_shared_softmax_survives_huge_scores():
    code = emitted("logsumexp(v)", point("v", d=2))
    assert call(code, {"v": [1e300, 1e300]})[1].tolist() == [0.5, 0.5]


def test_shared_factors_keep_the_sign_and_refuse_a_singular_matrix():
    code = emitted("logdet(M)", {"M": np.eye(2)})
    assert call(code, {"M": [[0.0, -2.0], [3.0, 0.0]]})[0] == pytest.approx(np.log(6))
    with np.errstate(all="ignore"):
        assert np.isnan(call(code, {"M": [[0.0, 2.0], [3.0, 0.0]]})[0])
        with pytest.raises(np.linalg.LinAlgError):
            call(code, {"M": np.ones((2, 2))})


def test_logistic_loss_keeps_its_digits_when_the_guess_is_sure_and_right():
    code = emitted("bce_with_logits(v, u)", {"v": np.ones(1), "u": np.ones(1)})
    assert call(code, {"v": [50.0], "u": [1.0]})[0] == pytest.approx(np.exp(-50), abs=0)
