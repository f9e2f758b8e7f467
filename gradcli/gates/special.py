"""The special functions of statistics: the gamma function's family, and the normal's tails."""

from typing import Any

from gradcli.gates.definitions import Composite, Smooth
from gradcli.gates.record import Domain, Gate, Helper, Sign


def _is_no_pole(a: Any) -> Any:
    return (a > 0) | (a % 1 != 0)


_NEEDS = "an argument that is not zero or a negative whole number"
_NO_POLE = Domain(_NEEDS, _is_no_pole)


def _weighted_log(name: str, log: str, edge: int, argument: str) -> Gate:
    """`a` times a logarithm of `b`, and 0 where `a` is, even if the logarithm has no value."""
    helper = Helper(
        name,
        np=f"special.{name}",
        math=f"def {name}(p, q):\n    return p * math.{log}(q) if p else 0.0",
    )
    return Gate(
        name,
        Composite(f"where((a == 0) & (b <= {edge}), 0 * a, a * {log}(b))"),
        f"{name}(a, b)",
        [f"{log}(b) * d", f"a / nonzero({argument}) * d"],
        name,
        "a, b",
        domain=Domain(f"a second argument above {edge}", lambda a, b: b > edge, (None, 0.5)),
        helpers=[helper],
        floats=True,
    )


_POLYGAMMA = Helper(
    "polygamma",
    np="special.polygamma",
    math="""\
def polygamma(order, z):
    return float(special.polygamma(order, z))""",
)
_POSITIVE = Helper(
    "positive",
    np="""\
def positive(scale):
    return np.where(scale > 0, scale, np.nan)[()]""",
    math="""\
def positive(scale):
    return scale if scale > 0 else math.nan""",
)
_LOG_NDTR = "where(a > 0, log1p(-erfc(a / sqrt(2)) / 2), log_erfc(-a / sqrt(2)) - log(2))"

# fmt: off
GATES = [
    # `gamma` is no spelling, since it is usually a variable: only a call reaches it, as a form.
    Gate("gamma", Smooth("gamma(a)"), "gamma(a)", ["out * digamma(a) * d"], domain=_NO_POLE,
         overflows=True, helpers=[Helper("gamma", np="special.gamma")],
         examples=["gamma(v)", "gamma(x)"]),
    Gate("gammaln", Smooth("loggamma(a)"), "lgamma(a)", ["digamma(a) * d"],
         "gammaln lgamma loggamma", domain=_NO_POLE,
         helpers=[Helper("lgamma", np="special.gammaln")]),
    Gate("digamma", Smooth("polygamma(0, a)"), "special.digamma(a)", ["polygamma(1, a) * d"],
         "digamma", domain=_NO_POLE),
    Gate("polygamma", Smooth("polygamma(a, b)"), "polygamma(a, b)",
         [None, "polygamma(a + 1, b) * d"], signature="a, b", helpers=[_POLYGAMMA], floats=True,
         domain=Domain(_NEEDS, lambda a, b: _is_no_pole(b), (None, 0.5)),
         examples=["polygamma(1, v)", "polygamma(2, x)"]),
    Gate("betaln", Composite("gammaln(a) + gammaln(b) - gammaln(a + b)"), "special.betaln(a, b)",
         ["(digamma(a) - digamma(a + b)) * d", "(digamma(b) - digamma(a + b)) * d"], "betaln",
         "a, b", commutes=True, floats=True,
         domain=Domain(_NEEDS, lambda a, b: _is_no_pole(a) & _is_no_pole(b), (0.5, 0.5))),
    _weighted_log("xlogy", "log", 0, "b"),
    _weighted_log("xlog1py", "log1p", -1, "1 + b"),
    Gate("erfc", Smooth("erfc(a)"), "erfc(a)", ["-2 / sqrt(pi) * exp(-a * a) * d"], "erfc",
         helpers=[Helper("erfc", np="special.erfc")], sign=Sign.NOT_NEGATIVE, effect="saturates"),
    # For the references alone: in one stage, it has a value where erfc underflows.
    Gate("log_erfc", Smooth("log(erfc(a))"), ""),
    Gate("log_ndtr", Composite(_LOG_NDTR), "special.log_ndtr(a)",
         ["exp(-a * a / 2 - out) / sqrt(2 * pi) * d"], "log_ndtr", stem="log_cdf", floats=True,
         effect="saturates"),
    Gate("scale", Smooth("a"), "positive(a)", ["d"], sign=Sign.POSITIVE, helpers=[_POSITIVE],
         domain=Domain("a positive value", lambda a: a > 0),
         examples=["scipy.stats.norm.cdf(v, 0, x)"]),
]
# fmt: on
