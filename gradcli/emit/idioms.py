"""The table of idioms: each prints the same value in a way that NumPy computes faster."""

from collections.abc import Callable

from gradcli.emit import products
from gradcli.emit.speller import LARGE, speller, spelt
from gradcli.gates import CONSTANT
from gradcli.gates.shapes import axes_of
from gradcli.gates.spectra import SVD_PARTS, eigh_call
from gradcli.graph.loops import sees
from gradcli.graph.nodes import Node, ancestors
from gradcli.graph.patterns import Match, Pattern, PatternTable

Result = Callable[[Match], Node | None]

_SHORT = 32  # NumPy starts a loop for each row, which for shorter rows costs more than the row
_REDUCED = "axis=axis, keepdims=keepdims"
_LOGS_OF_SOFTMAX = ("log_softmax", "logsumexp", "target_loss")
_FACTORISING = ("solve", "inv", "logdet", "logabsdet")


def _in_backward(m: Match) -> bool:
    """The user's own products are worked in the order in which they were typed."""
    return m.out.wire is not None


def _has_short_rows(array: Node) -> bool:
    return array.size >= LARGE and len(array.shape) > 1 and 1 < array.shape[-1] < _SHORT


def _along_short_rows(m: Match) -> bool:
    rank = len(m.a.shape)
    return _has_short_rows(m.a) and axes_of(m.axis, rank) == (rank - 1,)


def _by_columns(m: Match) -> str:
    """Code for `a`, laid out in memory so that reducing it along the axis is fast."""
    return "np.asfortranarray(a)" if _along_short_rows(m) else "a"


def _extreme(name: str) -> Pattern:
    def result(m: Match) -> Node:
        kept = ", keepdims=True" if m.keepdims else ""
        return spelt(m, f"{_by_columns(m)}.{name}(axis={m.axis}{kept})", m.a)

    return Pattern(f"a{name}(a, {_REDUCED})", result, _along_short_rows)


def _mean_as_sum(m: Match) -> Node | None:
    """Only where the count can be read from a variable that is there anyway."""
    parts = ancestors([m.a], lambda part: bool(part.name))
    twin = next(
        (p for p in parts if p.name and sees(m.out.sweep, p) and speller(m).sizes.same(p, m.a)),
        None,
    )
    if twin is None or isinstance(m.axis, tuple):
        return None
    return m.build(f"sum(a, {_REDUCED}) / count", count=m.rewriter.graph.size(twin, m.axis))


def _variance(m: Match) -> Node:
    centred = f"a - mean(a, axis=axis, keepdims={m.axis is not None})"
    return m.build(f"mean(({centred})**2, {_REDUCED})")


def _from_softmax(code: str) -> Result:
    """An idiom that reads a `Softmax`, where the code needs both the softmax and a logarithm."""

    def result(m: Match) -> Node | None:
        gates = {
            user.gate.name
            for user in speller(m).users[m.a]
            if user.operands[0] is m.a and user.options.get("axis", ()) == m.axis
        }
        if "softmax" not in gates or gates.isdisjoint(_LOGS_OF_SOFTMAX):
            return None
        made = f"Softmax({_by_columns(m)}, axis={m.axis})"
        shared = m.rewriter.add("spelt", m.a, code=made, like=m.a.shape, stem="soft")
        kept = "keepdims=True" if m.bindings.get("keepdims") else ""
        return spelt(m, code.format(kept=kept), shared)

    return result


def _from_factors(code: str, *others: str) -> Result:
    """An idiom that reads an `LU`, where the code would factorise one matrix twice."""

    def result(m: Match) -> Node | None:
        users = speller(m).users
        flips = [user for user in users[m.a] if user.gate.name == "transpose"]
        count = sum(
            user.gate.name in _FACTORISING and user.operands[0] is matrix
            for matrix in (m.a, *flips)
            for user in users[matrix]
        )
        if count < 2 or any(len(operand.shape) > 2 for operand in m.out.operands):
            return None
        shared = m.rewriter.add("spelt", m.a, code="LU(a)", like=m.a.shape, stem="factors")
        return spelt(m, code, shared, *(m.bindings[name] for name in others))

    return result


def _is_computed(m: Match, gate: str) -> bool:
    return any(user.gate.name == gate for user in speller(m).users[m.a])


def _part_of(m: Match, call: str, stem: str, part: int) -> Node:
    shared = m.rewriter.add("spelt", m.a, code=call, like=m.a.shape, stem=stem)
    return spelt(m, f"a[{part}]", shared)


def _from_eigh(part: int) -> Result:
    """Values and vectors from one call, where the code needs both."""

    def result(m: Match) -> Node | None:
        if not (_is_computed(m, "eigvalsh") and _is_computed(m, "eigenvectors")):
            return None
        return _part_of(m, eigh_call("eigh", m.lower, m.in_scipy), "eigen", part)

    return result


def _from_svd(m: Match) -> Node | None:
    if not _is_computed(m, "singular_vectors"):
        return None
    part = SVD_PARTS.get(m.out.options.get("side", ""), 1)
    return _part_of(m, "np.linalg.svd(a, full_matrices=False)", "svd", part)


def _as(code: str, *names: str) -> Result:
    return lambda m: spelt(m, code, *(m.bindings[name] for name in names))


def _is_real_array(m: Match) -> bool:
    return bool(m.a.shape and m.a.kind == "real")


def _adds_squares(m: Match) -> bool:
    """Squares cannot cancel, so summing them apart loses no digits."""

    def is_square(node: Node) -> bool:
        if node.gate.name == "multiply" and node.operands[0].gate is CONSTANT:
            weight, node = node.operands
            if weight.value < 0:
                return False
        return node.gate.name == "power" and node.operands[1].is_literal(2)

    return is_square(m.a) and is_square(m.b) and speller(m).sizes.same(m.a, m.b)


# fmt: off
IDIOMS = PatternTable(
    # What a gate computes inside is kept for the backward pass.
    Pattern("gelu(a)", "a * normal_cdf(a)"),
    Pattern("silu(a)", "a * sigmoid(a)"),
    Pattern(f"var(a, {_REDUCED}, ddof=0)", _variance, _is_real_array),
    Pattern("softmax(a, axis=axis)", _from_softmax("a.probs()")),
    Pattern("log_softmax(a, axis=axis)", _from_softmax("a.log_probs()")),
    Pattern(f"logsumexp(a, {_REDUCED})", _from_softmax("a.logsumexp({kept})")),
    Pattern(f"target_loss(a, b, {_REDUCED})", f"-sum(b * log_softmax(a, axis=axis), {_REDUCED})"),
    Pattern("solve(a.T, b)", _from_factors("a.solve(b, transposed=True)", "b")),
    Pattern("solve(a, b)", _from_factors("a.solve(b)", "b")),
    Pattern("inv(a)", _from_factors("a.inverse()")),
    Pattern("logdet(a)", _from_factors("a.logdet()")),
    Pattern("logabsdet(a)", _from_factors("np.log(np.abs(a.lu.diagonal())).sum()")),
    Pattern("eigvalsh(a, lower=lower, in_scipy=in_scipy)", _from_eigh(0)),
    Pattern("eigenvectors(a, lower=lower, in_scipy=in_scipy)", _from_eigh(1)),
    Pattern("svdvals(a)", _from_svd),
    Pattern("singular_vectors(a, side=side)", _from_svd),
    # Products and their sums.
    Pattern("a * b", products.small_factors_first, _in_backward),
    Pattern("a / b", products.small_factors_first, _in_backward),
    Pattern(f"mean(a, {_REDUCED})", _mean_as_sum, _is_real_array),
    Pattern(f"sum(a, {_REDUCED})", products.factored_sum, _in_backward),
    Pattern(f"sum(a * b, {_REDUCED})", f"a * sum(b, {_REDUCED})",
            lambda m: not m.a.shape and m.a.kind == m.b.kind == "real"),
    Pattern("sum((b := eye(shape=shape)) * a)", "trace(a)",
            lambda m: _is_real_array(m) and speller(m).sizes.same(m.a, m.b)),
    Pattern(f"sum(a * b, {_REDUCED})", lambda m: products.contraction(m, m.a, m.b)),
    Pattern(f"sum(a**2, {_REDUCED})", lambda m: products.contraction(m, m.a, m.a)),
    Pattern("sum(a + b)", "sum(a) + sum(b)", _adds_squares),
    Pattern("einsum(a, b, subscripts=subscripts)", products.as_matmul,
            lambda m: m.a.kind == m.b.kind == "real"),
    # Short rows.
    Pattern(f"sum(a, {_REDUCED})", lambda m: products.summed_by_einsum(m, m.a),
            lambda m: _is_real_array(m) and _has_short_rows(m.a) and m.out.size > 1
            and m.out.size < m.a.size),
    _extreme("max"),
    _extreme("min"),
    Pattern("softmax(a, axis=axis)", lambda m: spelt(m, f"softmax({_by_columns(m)}, axis=-1)", m.a),
            _along_short_rows),
    # NumPy has a fast way for squares, and none for other powers.
    Pattern("a**3", _as("a * a * a", "a"), _is_real_array),
    Pattern("a**4", _as("(a**2)**2", "a"), _is_real_array),
    Pattern("logistic_loss(a, b)", _as("logistic_loss(a, b)", "a", "b"), _is_real_array),
    Pattern("(a > 0) + 0.5 * (a == 0)", _as("step(a)", "a"), _is_real_array),
    Pattern("share(a, b == c, axis=axis)",
            lambda m: spelt(m, f"to_winners(a, b, c, axis={m.axis})", m.a, m.b, m.c)),
)
# fmt: on
