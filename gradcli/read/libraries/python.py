"""Python's builtins, and its math module."""

from typing import Any

from gradcli.read.formulas import signatures
from gradcli.read.libraries.rows import step, table
from gradcli.read.libraries.steps import with_rank
from gradcli.read.operations import Operations


@step
def extreme(ops: Operations, name: str, first: Any, *more: Any) -> Any:
    """Python compares whole objects, so it takes one vector, or several scalars."""
    if more:
        return signatures.call(ops, name, [with_rank(ops, a, 0) for a in (first, *more)], {})
    with_rank(ops, first, 1)
    return signatures.call(ops, name, [first], {})


@step
def total(ops: Operations, parts: Any, start: Any) -> Any:
    """Python adds the entries of a list, or the rows of an array."""
    if not isinstance(parts, tuple):
        parts = (signatures.call(ops, "sum", [parts, 0], {}),)
    terms = list(parts) if ops.node(start).is_literal(0) and parts else [start, *parts]
    result = ops.number(ops.node(terms[0]))
    for term in terms[1:]:
        result = ops.apply("add", result, term)
    return result


table(
    "builtins",
    """
abs len(x, /): _(x)
pow(base, exp): base**exp
max(first, /, *more): extreme('max', first, *more)
min(first, /, *more): extreme('min', first, *more)
sum(iterable, /, start=0): total(iterable, start)
range(*bounds): arange(*bounds)
float(x, /): cast(with_rank(float(x), 0), 'float')
int(x, /): cast(with_rank(x, 0), 'int')
bool(x, /): cast(with_rank(x, 0), 'bool')
float: dtype_named('float')
int: dtype_named('int')
bool: dtype_named('bool')
""",
)

table(
    "math",
    """
exp exp2 expm1 log2 log10 log1p sqrt cbrt fabs erf(x, /): _(x)
sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh(x, /): _(x)
floor(x, /): numpy.floor(x)
ceil(x, /): numpy.ceil(x)
pow atan2 hypot(x, y, /): _(x, y)
log(x, base=None, /): log(x, base)
degrees(x, /): x * (180 / pi)
radians(x, /): x * (pi / 180)
fsum(seq, /): total(seq, 0)
pi: pi
e: e
tau: 2 * pi
inf: infinity()
""",
)
