"""The table of patterns: those that fuse typed stages into one gate, and those that simplify."""

import operator
from collections.abc import Callable
from fractions import Fraction
from math import prod
from typing import Any

from gradcli.gates import CONSTANT
from gradcli.gates.shapes import axes_of, broadcast
from gradcli.graph.nodes import Node
from gradcli.graph.patterns import Match, Pattern, PatternTable
from gradcli.transform import exponentials


def _axes(axis: Any, array: Node) -> set[int]:
    return set(axes_of(axis, len(array.shape)))


def _lines_up(m: Match) -> bool:
    """Whether a reduction of z broadcasts back along the axes that it lost."""
    axes = _axes(m.axis, m.z)
    return bool(m.keepdims) or axes == set(range(len(axes)))


def _unshifting(gate: str) -> Pattern:
    """The gate subtracts the largest score for itself."""
    return Pattern(
        f"{gate}(z - amax(z, axis=axis, keepdims=keepdims), axis=along)",
        f"{gate}(z, axis=along)",
        lambda m: _lines_up(m) and _axes(m.axis, m.z) >= _axes(m.along, m.z),
    )


def _logistic_loss(text: str, sign: str) -> Pattern:
    def result(m: Match) -> Node | None:
        for y, z, rest, opposite in ((m.y, m.z, m.n, m.w), (m.n, m.w, m.y, m.z)):
            if rest.gate.name == "subtract" and rest.operands[0].is_literal(1):
                label = rest.operands[1]
                same = y is label or (label.gate.name == "to_float" and y in label.operands)
                if same and m.build("-z", z=z) is opposite:
                    return m.build(f"{sign}logistic_loss(z, y)", z=z, y=label)
        return None

    return Pattern(text, result, example=text.replace("n *", "(1 - y) *").replace("(w)", "(-z)"))


def _picks_a_label_in_each_row(m: Match) -> bool:
    keys = (m.rows, m.labels)
    if len(m.z.shape) != 2 or _axes(m.axis, m.z) != {1}:
        return False
    if not all(isinstance(key, Node) and key.shape == m.z.shape[:1] for key in keys):
        return False
    return bool(m.rows.gate.name == "arange" and len(m.rows.options["bounds"]) == 1)


def _has_targets(m: Match) -> bool:
    return bool(m.y.shape == m.z.shape and m.y.kind == "real")


_LOGS = "log_softmax(z, axis=along)"
_SUMMED = "axis=axis, keepdims=keepdims"

# fmt: off
FUSING = PatternTable(
    Pattern(f"exp(z) / sum(exp(z), {_SUMMED})", "softmax(z, axis=axis)", _lines_up),
    Pattern(f"z - logsumexp(z, {_SUMMED})", "log_softmax(z, axis=axis)", _lines_up),
    _unshifting("softmax"),
    _unshifting("log_softmax"),
    Pattern("a / (s := b + c)", exponentials.ratio, example="exp(a) / (exp(a) + exp(b) + 1)"),
    Pattern("(s := b + c)**-1", lambda m: exponentials.ratio(m, m.build("1")),
            example="(1 + exp(a))**-1"),
    Pattern("log((s := a + b))", exponentials.logarithm, example="log(exp(a) + exp(b) + 1)"),
    Pattern("log1p(exp(z))", "softplus(z)"),
    Pattern("log(sigmoid(z))", "log_sigmoid(z)"),
    Pattern("log(1 - sigmoid(z))", "log_sigmoid(-z)"),
    Pattern("log1p(-sigmoid(z))", "log_sigmoid(-z)"),
    Pattern("log(softmax(z, axis=axis))", "log_softmax(z, axis=axis)"),
    Pattern("log(index(softmax(z, axis=axis), index=index))",
            "index(log_softmax(z, axis=axis), index=index)"),
    Pattern(f"log(sum(exp(z), {_SUMMED}))", f"logsumexp(z, {_SUMMED})"),
    Pattern("log(det(a))", "logdet(a)"),
    # These squares are smooth at 0, but through the kink their curvature there would be lost.
    Pattern(f"norm(a, {_SUMMED})**2", f"sum(a**2, {_SUMMED})"),
    Pattern("abs(a)**2", "a**2"),
    _logistic_loss("y * log_sigmoid(z) + n * log_sigmoid(w)", "-"),
    _logistic_loss("-y * log_sigmoid(z) - n * log_sigmoid(w)", ""),
    _logistic_loss("-(y * log_sigmoid(z)) - n * log_sigmoid(w)", ""),
    _logistic_loss("y * -log_sigmoid(z) + n * -log_sigmoid(w)", ""),
    Pattern("log_softmax(z, axis=axis)[rows, labels]",
            "-label_loss(z, rows=rows, labels=labels, axis=axis)", _picks_a_label_in_each_row,
            example="log_softmax(a, axis=1)[arange(bounds=(3,)), arange(bounds=(3,)) // 2]"),
    Pattern(f"sum(-(y * {_LOGS}), {_SUMMED})", f"-sum(y * {_LOGS}, {_SUMMED})", _has_targets),
    Pattern(f"sum(-y * {_LOGS}, {_SUMMED})", f"-sum(y * {_LOGS}, {_SUMMED})", _has_targets),
    Pattern(f"sum(y * {_LOGS}, {_SUMMED})", "-target_loss(z, y, axis=along, keepdims=keepdims)",
            lambda m: _has_targets(m) and _axes(m.axis, m.z) == _axes(m.along, m.z)),
    Pattern(f"sum(y * {_LOGS})", "-sum(target_loss(z, y, axis=along, keepdims=False))",
            _has_targets),
)

# A minus moves outward, where it may meet another.
SIGNS = PatternTable(
    Pattern("-(-a)", "a"),
    Pattern("-a", lambda m: m.rewriter.graph.constant(-m.a.value), lambda m: _is_number(m.a),
            example="-(2)"),
    Pattern("-(p := -a * b)", "a * b", lambda m: not m.p.name),
    Pattern("-(p := -a / b)", "a / b", lambda m: not m.p.name),
    Pattern("-a * b", lambda m: _without_sign(m)),
    Pattern("-a / b", "-(a / b)"),
    Pattern("a / -b", "-(a / b)"),
    Pattern("(p := -a / b) * c", "-(a / b * c)", lambda m: not m.p.name),
    Pattern("a * (p := 1 / b)", "a / b", lambda m: not m.p.name or m.p.wire),
    Pattern(f"sum(-a, {_SUMMED})", f"-sum(a, {_SUMMED})"),
    Pattern(f"mean(-a, {_SUMMED})", f"-mean(a, {_SUMMED})"),
)
# fmt: on


def _is_number(node: Node) -> bool:
    return node.gate is CONSTANT and not node.options["symbol"]


def _without_sign(m: Match) -> Node:
    return m.build("-(b * a)" if m.out.operands[0] is m.b else "-(a * b)")


def _folding(symbol: str, fold: Callable[[Any, Any], Any]) -> Pattern:
    def is_exact(m: Match) -> bool:
        if not (_is_number(m.a) and _is_number(m.b)) or not 0 < abs(m.b.value) < 1e100:
            return False
        a, b = m.a.value, m.b.value
        return bool(abs(a) < 1e100 and fold(Fraction(a), Fraction(b)) == fold(a, b))

    def result(m: Match) -> Node:
        a, b = m.out.operands
        return m.rewriter.graph.constant(fold(a.value, b.value))

    return Pattern(f"a {symbol} b", result, is_exact, example=f"3 {symbol} 2")


def sizes_of(m: Match) -> Any:
    return m.rewriter.sizes  # type: ignore[attr-defined]


def _on_arrays(m: Match) -> bool:
    return bool(m.out.shape)


def _late_broadcast(text: str) -> Pattern:
    """Copies are made after the work, if at all, and not before it."""

    thin = text.replace("{}", "a")

    def result(m: Match) -> Node | None:
        sizes, others = sizes_of(m), [each for each in m.out.operands if each is not m.p]
        if any(sizes.fits(m.p, other) for other in others):
            return m.build(thin)
        covers = all(sizes.fits(other, m.p) for other in others)
        return m.build(f"broadcast({thin}, shape=shape)") if covers else None

    return Pattern(text.replace("{}", "(p := broadcast(a, shape=shape))"), result)


def _on_a_number(gate: str, option: str) -> Pattern:
    text = f"{gate}(broadcast(a, shape=shape), {option}=moved)"
    return Pattern(text, "broadcast(a, shape=out.shape)", lambda m: not m.a.shape)


def _small_first(m: Match) -> bool:
    """Whether a and c together are smaller than b, so that b is gone through once."""
    shape = broadcast([m.a.shape, m.c.shape])
    is_smaller = prod(shape) < m.b.size if shape else bool(m.b.shape)
    return is_smaller and "mask" not in (m.a.kind, m.c.kind)


def _through_linear(m: Match) -> Node | None:
    """A minus goes through a gate that is linear in its operand."""
    node, build = m.out, m.rewriter
    for position, operand in enumerate(node.arguments):
        if operand.gate.name == "negative" and not build.is_opaque(operand):
            arguments = list(node.arguments)
            arguments[position] = operand.operands[0]
            return m.build("-a", a=build.add(node.gate.name, *arguments, **node.given_options()))
    return None


def _keeps_b(m: Match) -> bool:
    return bool(len(m.b.shape) == 2 and m.b.kind == "real" and sizes_of(m).same(m.out, m.b))


def _without_identity(text: str) -> Pattern:
    return Pattern(text.format("eye(shape=shape)"), "b", _keeps_b)


def _without_scaled_identity(text: str) -> Pattern:
    scaled = text.format("(a * eye(shape=shape))")
    return Pattern(scaled, "a * b", lambda m: not m.a.shape and _keeps_b(m))


def _fills(rank: int) -> Callable[[Match], bool]:
    """Whether p is one number throughout, so that its product with the matrix b is a sum."""

    def holds(m: Match) -> bool:
        ranks = [len(node.shape) for node in (m.a, m.b, m.p)]
        return ranks == [0, 2, rank] and m.b.kind == "real"

    return holds


_LINEAR = ("index", "transpose", "reshape", "squeeze", "expand_dims", "unbroadcast", "diag")

# fmt: off
SIMPLIFYING = PatternTable(
    Pattern("a * 1", lambda m: m.build("to_float(a)" if m.a.kind == "mask" else "a")),
    Pattern("a / 1", "a", lambda m: m.a.kind != "mask"),
    Pattern("a**1", "a"),
    Pattern("0 * a", lambda m: m.build("broadcast(0.0, shape=a.shape)" if m.a.shape else "0.0")),
    Pattern("a + zeros(shape=shape)", "a", lambda m: sizes_of(m).same(m.a, m.out)),
    _folding("+", operator.add),
    _folding("-", operator.sub),
    _folding("*", operator.mul),
    _folding("/", operator.truediv),
    Pattern("broadcast(a, shape=shape)", "a", lambda m: sizes_of(m).same(m.a, m.out)),
    Pattern("broadcast(broadcast(a, shape=inner), shape=shape)", "broadcast(a, shape=shape)"),
    Pattern("unbroadcast(a, shape=shape)", "a", lambda m: sizes_of(m).same(m.a, m.out)),
    *map(_late_broadcast, ["{} * b", "{} / b", "{} + b", "{} - b", "b - {}", "-{}"]),
    *map(_late_broadcast, ["where(c, {}, b)", "where(c, b, {})"]),
    *(_on_a_number(*pair) for pair in [("index", "index"), ("transpose", "axes")]),
    *(_on_a_number(*pair) for pair in [("expand_dims", "axis"), ("squeeze", "axis")]),
    Pattern("reshape(broadcast(a, shape=inner), shape=shape)", "broadcast(a, shape=shape)",
            lambda m: not m.a.shape and -1 not in m.shape),
    Pattern("share(broadcast(a, shape=shape), b, axis=axis)", "share(a, b, axis=axis)"),
    *SIGNS.patterns,
    *(Pattern(f"{gate}(-a)", _through_linear) for gate in _LINEAR),
    *(Pattern(text, _through_linear) for text in ["-a @ b", "a @ -b", "outer(-a, b)"]),
    *(Pattern(text, _through_linear) for text in ["outer(a, -b)", "solve(a, -b)"]),
    Pattern("a + -b", "a - b", lambda m: m.a.kind != "mask"),
    Pattern("a - -b", "a + b"),
    Pattern("-(a - b)", "b - a", _on_arrays),
    Pattern("a * b * c", "a * c * b", _small_first),
    Pattern("a * b / c", "a / c * b", _small_first),
    Pattern("b / a * c", "c / a * b", _small_first),
    Pattern(f"sum(a * b, {_SUMMED})", f"a * sum(b, {_SUMMED})",
            lambda m: not m.a.shape and m.b.kind == "real"),
    Pattern(f"sum(b / a, {_SUMMED})", f"sum(b, {_SUMMED}) / a",
            lambda m: not m.a.shape and m.b.kind == "real"),
    Pattern("index(a * b, index=index)", "a * index(b, index=index)",
            lambda m: not m.a.shape and m.out.size == m.b.size),
    *map(_without_identity, ["{} @ b", "b @ {}"]),
    *map(_without_scaled_identity, ["{} @ b", "b @ {}"]),
    Pattern("b @ (p := broadcast(a, shape=shape))", "a * sum(b, axis=-1)", _fills(1),
            example="b @ broadcast(a, shape=(3,))"),
    Pattern("b @ (p := broadcast(a, shape=shape))",
            "broadcast(a * sum(b, axis=1, keepdims=True), shape=out.shape)", _fills(2)),
    Pattern("(p := broadcast(a, shape=shape)) @ b",
            "broadcast(a * sum(b, axis=0), shape=out.shape)", _fills(2)),
    Pattern("a.T.T", "a"),
    Pattern("(a @ b).T", "b.T @ a.T", lambda m: len(m.a.shape) == len(m.b.shape) == 2),
    Pattern("put(a, broadcast(b, shape=shape), index=index, add=add)",
            "put(a, b, index=index, add=add)"),
    Pattern("a + put(zeros(shape=shape), b, index=index, add=True)",
            "put(a, b, index=index, add=True)", lambda m: sizes_of(m).same(m.a, m.out)),
)
# fmt: on
