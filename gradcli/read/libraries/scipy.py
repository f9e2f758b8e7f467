"""SciPy, and the rows that jax.scipy has in common with it."""

from gradcli.read.libraries.rows import table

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
