"""Patterns that batching applies. Most keep an identity a diagonal for as long as it is one."""

from gradcli.graph.patterns import Match, Pattern, PatternTable
from gradcli.transform.patterns import SIMPLIFYING, sizes_of

_IDENTITY, _DIAGONAL = "(p := eye(shape=(n, n)))", "(p := diag(a))"


def _is_matrix(m: Match) -> bool:
    return len(m.p.shape) == 2


def _scales(m: Match) -> bool:
    """Whether b is a number, or one for each column of p."""
    return _is_matrix(m) and len(m.b.shape) < 2 and sizes_of(m).same(m.out, m.p)


def _scales_each(m: Match) -> bool:
    sizes = sizes_of(m)
    is_full = _scales(m) and m.b.shape and sizes.of(m.b)[0] is sizes.of(m.p)[1]
    return bool(is_full and m.b.kind == "real")


def _weighs_columns(m: Match) -> bool:
    a, b = sizes_of(m).of(m.a), sizes_of(m).of(m.b)
    return (len(a), len(b)) == (1, 2) and a[0] is b[1] and m.a.kind == m.b.kind == "real"


def _are_alike(m: Match) -> bool:
    return _is_matrix(m) and sizes_of(m).same(m.p, m.q)


def _by_rank(rank: int) -> tuple[Pattern, ...]:
    def holds(m: Match) -> bool:
        return _is_matrix(m) and len(m.b.shape) == rank and m.b.kind == "real"

    product = "a * b" if rank == 1 else "a[:, None] * b"
    return Pattern(f"{_DIAGONAL} @ b", product, holds), Pattern(f"{_IDENTITY} @ b", "b", holds)


# fmt: off
WITH_DIAGONALS = PatternTable(
    Pattern(f"{_IDENTITY} * b", "diag(b)", _scales_each),
    Pattern(f"{_IDENTITY} / b", "diag(1 / b)", _scales_each),
    Pattern(f"{_DIAGONAL} * b", "diag(a * b)", _scales),
    Pattern(f"{_DIAGONAL} / b", "diag(a / b)", _scales),
    Pattern(f"{_DIAGONAL} + (q := diag(b))", "diag(a + b)", _are_alike),
    Pattern(f"{_DIAGONAL} - (q := diag(b))", "diag(a - b)", _are_alike),
    Pattern(f"{_DIAGONAL} + (q := eye(shape=(n, n)))", "diag(a + 1)", _are_alike),
    Pattern(f"sum({_DIAGONAL}, axis=1, keepdims=False)", "a", _is_matrix),
    Pattern(f"(a * {_IDENTITY}) @ b", "a * (p @ b)", lambda m: not m.a.shape),
    Pattern("sum(a * b, axis=1, keepdims=False)", "b @ a", _weighs_columns),
    *_by_rank(1),
    *_by_rank(2),
    *SIMPLIFYING.patterns,
)
# fmt: on
