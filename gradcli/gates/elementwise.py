"""Gates that work entry by entry, on scalars and on arrays alike."""

from collections.abc import Sequence
from typing import Any

from gradcli.gates.definitions import Composite, Smooth
from gradcli.gates.record import Domain, Gate, Helper, Macro, Sign, Use

POSITIVE = Domain("a positive argument", lambda a: a > 0)
UNIT = Domain("an argument from -1 to 1", lambda a: abs(a) <= 1)
# For a gate whose slope, though not its value, needs a stand-in in a branch that is not taken.
EVERYWHERE = Domain("", lambda a: a == a)
DIVISOR = Domain("a divisor that is not zero", lambda a, b: b != 0, (None, 1.0), lambda b: b != 0)


def _real_power(a: Any, b: Any) -> Any:
    whole = (abs(b) > 2**53) | (b % 1 == 0) if hasattr(b, "dtype") else b.context.isint(b)
    return (a > 0) | ((a == 0) & (b >= 0)) | ((a < 0) & whole)


def _power_backward(use: Use, position: int) -> str:
    # The conditionals keep 0**0 and 0**b, whose slopes are 0, away from 0**-1 and log(0).
    base, exponent = use.numbers
    if position == 1:
        return f"out * log({'a' if base else 'where(a != 0, a, 1)'}) * d"
    if exponent is not None:
        return "b * steep(a)**(b - 1) * d" if exponent else "0 * d"
    guarded = "where(b < 1, steep(a), a)" if use.options.get("flat") else "a"
    return f"b * {guarded}**where((a != 0) | (b != 0), b - 1, 0) * d"


def _power(use: Use) -> str:
    # On a Python float, `**` would answer a negative base with a complex number.
    return "a**b" if isinstance(use.numbers[1], int) else "power(a, b)"


def _sign_of_sum(signs: Sequence[Sign]) -> Sign:
    return Sign.ANY if Sign.ANY in signs else max(signs)


def _unary(name: str, slope: str, formula: str = "", also: str = "", **more: Any) -> Gate:
    definition = Smooth(formula or f"{name}(a)")
    return Gate(name, definition, f"{name}(a)", [slope], f"{name} {also}", **more)


def _comparison(name: str, sign: str, **more: Any) -> Gate:
    return Gate(name, None, f"a {sign} b", signature="a, b", result="mask", stem="mask", **more)


def _logic(name: str, forward: str, definition: str, **more: Any) -> Gate:
    signature = "a" if name == "logical_not" else "a, b"
    return Gate(
        name,
        Composite(definition),
        forward,
        (),
        name,
        signature,
        result="mask",
        stem="mask",
        **more,
    )


_SIGMOID = Helper(
    "sigmoid",
    np="""\
def sigmoid(z):
    e = np.exp(np.minimum(z, 40.0))  # the result is 1.0 from there on
    e /= 1.0 + e
    return e""",
    math="""\
def sigmoid(z):
    return 1.0 / (1.0 + math.exp(-z)) if z > -700.0 else math.exp(z)""",
)
_SOFTPLUS = Helper(
    "softplus",
    np="""\
def softplus(z):
    return np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z)))""",
    math="""\
def softplus(z):
    return max(z, 0.0) + math.log1p(math.exp(-abs(z)))""",
)
_NORMAL_CDF = Helper(
    "normal_cdf",
    np="special.ndtr",
    math="""\
def normal_cdf(z):
    return math.erfc(-z / math.sqrt(2)) / 2""",
)
_LOGADDEXP = Helper(
    "logaddexp",
    math="""\
def logaddexp(p, q):
    return max(p, q) + math.log1p(math.exp(-abs(p - q)))""",
)
_SIGN = Helper(
    "sign",
    math="""\
def sign(z):
    return 1.0 if z > 0 else -1.0 if z < 0 else 0.0""",
)
_CBRT = Helper(
    "cbrt",
    math="""\
def cbrt(z):
    return math.copysign(abs(z) ** (1 / 3), z)""",
)
_NONZERO = Helper(
    "nonzero",
    np="""\
def nonzero(length):
    return np.where(length == 0, 1.0, length)  # at the tip of a cone, the slope is taken as 0""",
    math="""\
def nonzero(length):
    return length or 1.0  # at the tip of a cone, the slope is taken as 0""",
)
_INF_AT_ZERO = Helper(
    "inf_at_zero",
    np="""\
def inf_at_zero(z):
    return np.where(z == 0, np.inf, z)  # beside a flat stretch, an infinite slope is taken as 0""",
    math="""\
def inf_at_zero(z):
    return z or math.inf  # beside a flat stretch, an infinite slope is taken as 0""",
)

# fmt: off
ARITHMETIC = [
    Gate("add", Smooth("a + b"), "a + b", ["d", "d"], "add", "a, b", stem="total",
         update="a += b", commutes=True, sign=_sign_of_sum, keeps_whole=True, symbol="+",
         role="add distributes: each input gets the upstream gradient unchanged"),
    Gate("subtract", Smooth("a - b"), "a - b", ["d", "-d"], "subtract", "a, b", stem="diff",
         update="a -= b", keeps_whole=True, symbol="−",
         role="subtract distributes, and flips the sign for its second input"),
    Gate("multiply", Smooth("a*b"), "a * b", ["b * d", "a * d"], "multiply", "a, b", stem="prod",
         update="a *= b", commutes=True, sign=min, keeps_whole=True, symbol="×",
         role="multiply swaps: each input's local gradient is the other input"),
    Gate("divide", Smooth("a/b"), "a / b", ["d / b", "-out / b * d"], "divide true_divide", "a, b",
         domain=DIVISOR, stem="ratio", update="a /= b", sign=min, floats=True, symbol="/",
         role="divide: 1 over the divisor for the top, minus the quotient over it for the bottom"),
    Gate("negative", Smooth("-a"), "-a", ["-d"], "negative", stem="neg", keeps_whole=True,
         symbol="×−1", role="negation flips the sign"),
    Gate("power", Smooth("a**b"), _power, _power_backward, "power pow Pow", "a, b",
         domain=Domain("a whole exponent for a negative base, and no negative one for zero",
                       _real_power, (1.0, None), lambda b: b in range(5)),
         overflows=True, stem="pow", steep="at zero", keeps_whole=True, symbol="^",
         role="power: the exponent comes down, and drops by one"),
    Gate("copy", Smooth("a"), "a", ["d"], aliases=True, keeps_whole=True, symbol="=",
         role="a copy passes the gradient on", examples=["A"]),
    Gate("to_float", Smooth("a"), "1.0 * a", ["d"], stem="float", symbol="float"),
    Gate("floor_divide", None, "a // b", signature="a, b", result="integer", stem="n", symbol="//"),
    Gate("remainder", None, "a % b", signature="a, b", result="integer", stem="n", symbol="%"),
]

SMOOTH = [
    _unary("exp", "out * d", overflows=True, sign=Sign.POSITIVE,
           role="exp is its own derivative, so the forward value is reused"),
    _unary("expm1", "exp(a) * d", "exp(a) - 1", overflows=True),
    _unary("log", "d / a", also="ln", domain=POSITIVE),
    _unary("log2", "d / a / log(2)", "log(a)/log(2)", domain=POSITIVE),
    _unary("log10", "d / a / log(10)", "log(a)/log(10)", domain=POSITIVE),
    _unary("log1p", "d / (1 + a)", "log(1 + a)",
           domain=Domain("an argument above -1", lambda a: a > -1)),
    _unary("sqrt", "d / steep(2 * out)", stem="root",
           domain=Domain("an argument that is not negative", lambda a: a >= 0), steep="at zero",
           sign=Sign.NOT_NEGATIVE),
    _unary("sin", "cos(a) * d"),
    _unary("cos", "-sin(a) * d"),
    _unary("tan", "(1 + out**2) * d"),
    _unary("asin", "d / steep(sqrt((1 - a) * (1 + a)))", also="arcsin", domain=UNIT,
           steep="at the edge"),
    _unary("acos", "-d / steep(sqrt((1 - a) * (1 + a)))", also="arccos", domain=UNIT,
           steep="at the edge"),
    _unary("atan", "d / (1 + a * a)", also="arctan", effect="saturates"),
    _unary("sinh", "cosh(a) * d", overflows=True),
    _unary("cosh", "sinh(a) * d", overflows=True, sign=Sign.POSITIVE),
    _unary("tanh", "(1 - out**2) * d", effect="saturates",
           role="tanh: the slope comes from its own output, and is at most 1"),
    _unary("asinh", "d / hypot(a, 1)", also="arcsinh"),
    _unary("acosh", "d / steep(sqrt(a - 1) * sqrt(a + 1))", also="arccosh",
           domain=Domain("an argument of at least 1", lambda a: a >= 1, (2.0,)),
           steep="at the edge"),
    _unary("atanh", "d / ((1 - a) * (1 + a))", also="arctanh",
           domain=Domain("an argument strictly between -1 and 1", lambda a: abs(a) < 1)),
    _unary("erf", "2 / sqrt(pi) * exp(-a * a) * d", helpers=[Helper("erf", np="special.erf")],
           effect="saturates"),
    _unary("sigmoid", "(1 - out) * out * d", "1/(1 + exp(-a))", "σ expit logistic", stem="sig",
           helpers=[_SIGMOID], sign=Sign.POSITIVE, symbol="σ", effect="saturates",
           role="sigmoid: the slope comes from its own output, and is at most 0.25"),
    _unary("softplus", "sigmoid(a) * d", "log(1 + exp(a))", stem="soft", helpers=[_SOFTPLUS],
           sign=Sign.POSITIVE, effect="saturates"),
    Gate("log_sigmoid", Smooth("-log(1 + exp(-a))"), "-softplus(-a)", ["sigmoid(-a) * d"],
         "log_sigmoid logsigmoid log_expit", stem="log_sig", effect="saturates"),
    Gate("silu", Smooth("a/(1 + exp(-a))"), "a * sigmoid(a)",
         ["sigmoid(a) * (1 + a * sigmoid(-a)) * d"], "silu swish"),
    Gate("gelu", Smooth("a*erfc(-a/sqrt(2))/2"), "a * normal_cdf(a)",
         ["(normal_cdf(a) + a * exp(-a * a / 2) / sqrt(2 * pi)) * d"], "gelu"),
    Gate("normal_cdf", Composite("erfc(-a/sqrt(2))/2"), "normal_cdf(a)",
         ["exp(-a * a / 2) / sqrt(2 * pi) * d"], stem="cdf", helpers=[_NORMAL_CDF], floats=True,
         examples=["gelu(v)"]),
    Gate("logaddexp", Smooth("log(exp(a) + exp(b))"), "logaddexp(a, b)",
         ["sigmoid(a - b) * d", "sigmoid(b - a) * d"], "logaddexp", "a, b", stem="lse",
         helpers=[_LOGADDEXP], commutes=True),
    Gate("atan2", Smooth("atan2(a, b)"), "atan2(a, b)",
         ["b / hypot(a, b) / hypot(a, b) * d", "-a / hypot(a, b) / hypot(a, b) * d"],
         "atan2 arctan2", "a, b", stem="angle",
         domain=Domain("a point other than (0, 0)", lambda a, b: (a != 0) | (b != 0), (None, 1.0))),
    Gate("hypot", Smooth("sqrt(a**2 + b**2)"), "hypot(a, b)",
         ["a / nonzero(out) * d", "b / nonzero(out) * d"], "hypot", "a, b", sign=Sign.NOT_NEGATIVE,
         commutes=True),
]

PIECEWISE = [
    Gate("where", None, "where(a, b, c)", [None, "where(a, d, 0.0)", "where(a, 0.0, d)"], "where",
         "a, b, c", stem="chosen", flat=True, branches={1: True, 2: False}, effect="routes",
         role="where routes: only the branch that was taken gets the gradient",
         examples=["where(A > B, A*B, v)"]),
    Gate("abs", Composite("where(a > 0, a, where(a < 0, -a, 0*a))"), "abs(a)", ["sign(a) * d"],
         "abs Abs absolute fabs", sign=Sign.NOT_NEGATIVE,
         role="abs passes the gradient on with the sign of its input"),
    Gate("sign", Composite("where(a > 0, 1, where(a < 0, -1, 0))"), "sign(a)", (), "sign sgn",
         helpers=[_SIGN], flat=True),
    Gate("cbrt", Composite("where(a >= 0, a**(1/3), -(-a)**(1/3))"), "cbrt(a)",
         ["d / steep(3 * out**2)"], "cbrt", domain=EVERYWHERE, helpers=[_CBRT], steep="at zero"),
    Gate("maximum", Composite("where(a > b, a, where(a < b, b, (a + b)/2))"), "maximum(a, b)",
         ["((a > b) + 0.5 * (a == b)) * d", "((b > a) + 0.5 * (b == a)) * d"], "maximum fmax",
         "a, b", stem="larger", flat=True, sign=max, keeps_whole=True, symbol="max", commutes=True,
         effect="routes",
         role="max routes: the larger input gets all the gradient, and a tie splits it"),
    Gate("minimum", Composite("where(a < b, a, where(a > b, b, (a + b)/2))"), "minimum(a, b)",
         ["((a < b) + 0.5 * (a == b)) * d", "((b < a) + 0.5 * (b == a)) * d"], "minimum fmin",
         "a, b", stem="smaller", flat=True, keeps_whole=True, symbol="min", commutes=True,
         effect="routes",
         role="min routes: the smaller input gets all the gradient, and a tie splits it"),
    Gate("relu", Composite("where(a > 0, a, 0)"), "maximum(a, 0.0)", ["(a > 0) * d"], "relu ReLU",
         flat=True, sign=Sign.NOT_NEGATIVE, effect="routes",
         role="ReLU is a switch: the gradient passes where the input was positive"),
    Gate("leaky_relu", Composite("where(a > 0, a, b*a)"), "where(a > 0, a, b * a)",
         ["where(a > 0, 1.0, b) * d", "minimum(a, 0.0) * d"], "leaky_relu", "a, b=0.01",
         stem="leaky"),
    # Rules divide by these two. `steep` is only applied beside a flat stretch.
    Gate("nonzero", Composite("where(a == 0, 1, a)"), "nonzero(a)", ["(a != 0) * d"],
         helpers=[_NONZERO], examples=["norm(v)"]),
    Gate("steep", Composite("where(a == 0, inf, a)"), "inf_at_zero(a)", ["where(a == 0, 0.0, d)"],
         helpers=[_INF_AT_ZERO], examples=["sqrt(relu(A))"]),
    Gate("elu", Composite("where(a > 0, a, b*expm1(a))"),
         "where(a > 0, a, b * expm1(minimum(a, 0.0)))",
         ["where(a > 0, 1.0, b * exp(minimum(a, 0.0))) * d", "expm1(minimum(a, 0.0)) * d"], "elu",
         "a, b=1"),
]

CONDITIONS = [
    _comparison("greater", ">", symbol=">"),
    _comparison("greater_equal", ">=", symbol="≥"),
    _comparison("less", "<", symbol="<"),
    _comparison("less_equal", "<=", symbol="≤"),
    _comparison("equal", "==", symbol="==", commutes=True),
    _comparison("not_equal", "!=", symbol="≠", commutes=True),
    _logic("logical_and", "a & b", "where(a, b, 0)", branches={1: True}, symbol="and",
           commutes=True),
    _logic("logical_or", "a | b", "where(a, 1, b)", branches={1: False}, symbol="or",
           commutes=True),
    _logic("logical_not", "logical_not(a)", "1 - a", symbol="not"),
]
# fmt: on

GATES = ARITHMETIC + SMOOTH + PIECEWISE + CONDITIONS

MACROS = [
    Macro("square", "a**2"),
    Macro("exp2", "2**a"),
    Macro("reciprocal", "1/a"),
    Macro("sec", "1/cos(a)"),
    Macro("csc", "1/sin(a)"),
    Macro("cot", "cos(a)/sin(a)"),
    Macro("sech", "1/cosh(a)"),
    Macro("csch", "1/sinh(a)"),
    Macro("coth", "1/tanh(a)"),
    Macro("logit", "log(a/(1 - a))"),
]
