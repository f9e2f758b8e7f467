"""SciPy's special functions and its normal distribution, in every library that has them."""

from typing import Any

from gradcli.graph.nodes import Node
from gradcli.read.formulas import special_forms  # noqa: F401  (it fills the table of forms)
from gradcli.read.libraries.rows import step, table
from gradcli.read.operations import Operations


class FrozenNormal(tuple[Any, ...]):
    """The `loc` and `scale` of `norm(loc, scale)`, which its methods use."""


@step
def frozen_normal(ops: Operations, loc: Any, scale: Any) -> FrozenNormal:
    return FrozenNormal([ops.node(loc), ops.node(scale)])


@step
def per_scale(ops: Operations, a: Any, scale: Any) -> Node:
    return (
        ops.node(a) if ops.node(scale).is_literal(1) else ops.expand("a / scale(b)", a=a, b=scale)
    )


@step
def standardised(ops: Operations, x: Any, loc: Any, scale: Any) -> Node:
    return per_scale(
        ops, x if ops.node(loc).is_literal(0) else ops.apply("subtract", x, loc), scale
    )


@step
def log_normaliser(ops: Operations, scale: Any) -> Node:
    if ops.node(scale).is_literal(1):
        return ops.expand("log(2 * pi) / 2")
    return ops.expand("log(a) + log(2 * pi) / 2", a=scale)


table(
    "scipy.special jax.scipy.special",
    """
erf expit logit(x, /): _(x)
softmax log_softmax(x, axis=None): _(x, axis)
logsumexp(a, axis=None, b=None, keepdims=False, return_sign=False): logsumexp(a, axis, keepdims)
""",
)

table(
    "scipy.special",
    """
log_expit softplus expm1 log1p exp2 cbrt(x, /): _(x)
exp10(x, /): 10**x
""",
)

table(
    "scipy.special jax.scipy.special torch.special",
    """
gammaln digamma erfc ndtr log_ndtr(x, /): _(x)
xlogy xlog1py(x, y, /): _(x, y)
polygamma(n, x, /): polygamma(n, x)
""",
)

table(
    "scipy.special jax.scipy.special",
    """
gamma(x, /): gamma(x)
betaln(a, b, /): betaln(a, b)
""",
)

table("scipy.special torch.special", "psi(x, /): digamma(x)")
table("math torch torch.Tensor jax.lax", "lgamma erfc(x, /): _(x)")
table("torch torch.Tensor jax.lax", "digamma(x, /): digamma(x)")
table("torch torch.Tensor", "xlogy(input, other): xlogy(input, other)")
table("torch", "polygamma(n, input): polygamma(n, input)")
table("scipy.stats", "norm(loc=0, scale=1): frozen_normal(loc, scale)")
table("math", "gamma(x, /): gamma(x)")

table(
    "scipy.stats.norm jax.scipy.stats.norm",
    """
pdf(x, loc=0, scale=1): per_scale(exp(-standardised(x, loc, scale)**2 / 2) / sqrt(2 * pi), scale)
logpdf(x, loc=0, scale=1): -standardised(x, loc, scale)**2 / 2 - log_normaliser(scale)
cdf(x, loc=0, scale=1): ndtr(standardised(x, loc, scale))
logcdf(x, loc=0, scale=1): log_ndtr(standardised(x, loc, scale))
sf(x, loc=0, scale=1): ndtr(-standardised(x, loc, scale))
logsf(x, loc=0, scale=1): log_ndtr(-standardised(x, loc, scale))
""",
)
