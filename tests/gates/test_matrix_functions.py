"""Factorisations and special functions in whole sources: against autograd, and at hard points."""

import math

import numpy as np
import pytest

from gradcli import GradError, differentiate

_random = np.random.default_rng(4)
AT = {"A": _random.normal(size=(3, 3)), "R": _random.normal(size=(4, 3))}
AT |= {"B": _random.normal(size=(3, 2)), "p": _random.uniform(0.2, 2, 3)}


@pytest.mark.parametrize(
    "call",
    [
        "torch.linalg.cholesky(R.T @ R, upper=True)",
        "torch.cholesky_solve(B, torch.linalg.cholesky(R.T @ R))",
        "torch.linalg.solve_triangular(A, R, upper=True, left=False)",
        "torch.linalg.slogdet(A).logabsdet * torch.linalg.slogdet(A).sign",
        "torch.linalg.eigh(A + A.T).eigenvectors ** 2 * torch.linalg.eigvalsh(A + A.T)",
        "torch.linalg.svd(R, full_matrices=False).U @ torch.linalg.svd(R).Vh",
        "torch.linalg.pinv(R) @ torch.linalg.pinv(R.T)",
        "torch.linalg.matrix_exp(A) @ torch.linalg.matrix_power(A, -2)",
        "torch.linalg.norm(R, 2) + torch.linalg.norm(R, 1) + torch.linalg.norm(p, 3)",
        "torch.lgamma(A) + torch.digamma(p) + torch.xlogy(A, p) + torch.special.log_ndtr(A)",
    ],
)
def test_gradient_is_that_of_autograd(call):
    torch = pytest.importorskip("torch")
    tensors = {name: torch.tensor(AT[name], requires_grad=True) for name in AT}
    text = f"torch.sin({call}).sum()"
    real = eval(text, {"torch": torch, **tensors})
    real.backward()
    used = {name: AT[name] for name, tensor in tensors.items() if tensor.grad is not None}
    report = differentiate(text, used)
    assert report.status == "pass"
    assert report.value == pytest.approx(real.item())
    for name in used:
        np.testing.assert_allclose(
            report.gradients[name], tensors[name].grad, rtol=1e-8, atol=1e-11
        )


@pytest.mark.parametrize(
    ("source", "matrix", "cause"),
    [
        ("eigvalsh(A)[-1]", np.eye(2), "a repeated eigenvalue"),
        ("w, V = eigh(A); sum((V * exp(w)) @ V.T)", np.eye(2), "a repeated eigenvalue"),
        ("norm(A, 'nuc')", [[1, 2], [2, 4]], "a singular value that is repeated or zero"),
    ],
)
def test_a_repeated_value_is_undecided_and_named(source, matrix, cause):
    check = differentiate(source, {"A": matrix}).checks["A"]
    assert check.status == "undecided"
    assert cause in check.note


@pytest.mark.parametrize("source", ["sum(eigvalsh(A)**2)", "eigh(A).eigenvectors[0, -1]**2"])
def test_a_repeated_eigenvalue_that_does_not_matter_passes(source):
    assert differentiate(source, {"A": np.eye(3) + 1}).status == "pass"


def test_only_the_triangle_that_is_read_has_a_gradient():
    lower = differentiate("sum(np.linalg.cholesky(A))", shapes={"A": (12, 12)})
    upper = differentiate("sum(scipy.linalg.cholesky(A))", shapes={"A": (12, 12)})
    assert lower.status == upper.status == "pass"
    assert not np.triu(lower.gradients["A"], 1).any()
    assert not np.tril(upper.gradients["A"], -1).any()


@pytest.mark.parametrize(
    ("source", "at", "value", "slope"),
    [
        ("ndtr(x)", -20.0, 2.7536241186061556e-89, 5.520948362159764e-88),
        ("log_ndtr(x)", -50.0, -1254.8313611394199, 50.01998403190564),
        ("log_ndtr(x)", 20.0, -2.7536241186061556e-89, 5.520948362159764e-88),
        ("math.lgamma(x)", -2.5, math.lgamma(-2.5), 1.1031566406452432),
        ("digamma(x)", -1000.5, math.log(1001), math.pi**2 - 1 / 1001),
        ("xlogy(0, x)", 0.0, 0.0, 0.0),
    ],
)
def test_special_function_far_from_the_middle(source, at, value, slope):
    report = differentiate(source, {"x": at})
    assert report.status == "pass"
    found = report.value, report.gradients["x"]
    assert found == pytest.approx((value, slope), rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("source", "at", "message"),
    [
        ("sum(cholesky(A))", {"A": [[1, 2], [2, 1]]}, "needs a positive definite matrix"),
        ("sum(svd(R).U)", {"R": AT["R"]}, "needs full_matrices=False"),
        ("scipy.stats.norm.cdf(x, 0, s)", {"x": 1, "s": -1}, "needs a positive value"),
        ("gammaln(x)", {"x": -2}, "not zero or a negative whole number"),
        ("r + gamma(v - 1)", {"gamma": 0.9}, "gamma is a variable here"),
    ],
)
def test_refusal_names_its_cause(source, at, message):
    with pytest.raises(GradError, match=message):
        differentiate(source, at)


def test_gamma_is_a_variable_unless_it_is_called():
    report = differentiate("gamma * math.gamma(x)", {"gamma": 3.0, "x": 4.0})
    assert (report.status, report.value) == ("pass", 18)


@pytest.mark.parametrize("call", ["norm(1, s).logpdf(x)", "norm.logpdf(x, 1, scale=s)"])
def test_normal_distribution_frozen_or_not(call):
    report = differentiate(f"from scipy.stats import norm\nf = {call}", {"x": 4.0, "s": 2.0})
    assert report.status == "pass"
    assert report.value == pytest.approx(-9 / 8 - math.log(2 * math.sqrt(2 * math.pi)))
