"""SymPy's functions of scalars. Of a matrix, `exp` and `sqrt` would not go entry by entry."""

from gradcli.read.libraries.rows import table

table(
    "sympy",
    """
exp sqrt Abs sign erf sin cos tan sec csc cot asin acos atan sinh cosh tanh sech csch coth asinh
    acosh atanh(arg, /): _(with_rank(arg, 0))
log ln(arg, base=None, /): log(with_rank(arg, 0), base)
atan2(y, x, /): atan2(with_rank(y, 0), with_rank(x, 0))
Pow(b, e): with_rank(b, 0)**e
cbrt(arg, /): with_rank(arg, 0)**(1 / 3)
Max(first, second, /, *more): builtins.max(first, second, *more)
Min(first, second, /, *more): builtins.min(first, second, *more)
Rational(p, q): finite(p) / finite(q)
pi: pi
E: e
oo: infinity()
""",
)
