"""Absolute values and norms: `|x|`, `||Ax - b||^2` and `‖W‖_F`."""

from collections.abc import Callable
from typing import NamedTuple

from gradcli.core.errors import GradError, Place
from gradcli.read.formulas.pieces import (
    SUMMAND,
    Piece,
    call,
    ends_value,
    flat,
    group,
    is_spaced,
    requiring,
    signs,
    starts_value,
    text_at,
)
from gradcli.read.formulas.tokens import NORM, Token

Finish = Callable[[list[Piece]], list[Token]]
_REDUCTIONS = frozenset(("sum", "mean", "max", "min", "amax", "amin"))
_ORDERS = {"_1": "1", "₁": "1", "_2": "2", "₂": "2", "_F": "F", "_inf": "inf", "_∞": "inf"}


class _Opened(NamedTuple):
    bar: Piece
    before: list[Piece]


def without_bars(pieces: list[Piece], calls: list[str], finish: Finish) -> list[Piece]:
    """The pieces of one bracket, with a call for each pair of bars."""
    bars = [at for at, piece in enumerate(pieces) if piece.text in ("|", NORM)]
    if all(_joins_masks(pieces, at) for at in bars):
        return pieces
    is_reduced = bool(calls) and calls[-1] in _REDUCTIONS
    if not _is_paired(marks := _doubled(pieces)):
        marks = pieces  # as in ||x| - 1|
    if not _is_paired(marks):
        raise GradError(
            "these bars do not pair up; write abs(...) or norm(...), or a | b for either of two "
            "masks",
            pieces[bars[0]].place,
        )
    opened: list[_Opened] = []
    done: list[Piece] = []
    pending = marks[::-1]
    while pending:
        piece = pending.pop()
        if piece.text not in ("|", NORM):
            done.append(piece)
        elif opened and opened[-1].bar.text == piece.text and done and ends_value(done[-1]):
            inside, (bar, done) = finish(done), opened.pop()
            if bar.text == NORM:
                tokens = _norm(inside, pending, bar.place)
            else:
                is_entrywise = SUMMAND in calls or (is_reduced and not done)  # not sum(x/|x|)
                rule = "entries" if is_entrywise else "absolute"
                tokens = call("abs", requiring(rule, inside), bar.place)
            done.append(group([*tokens[:-1], tokens[-1]._replace(place=piece.place)]))
        else:
            opened.append(_Opened(piece, done))
            done = []
    return done


def _joins_masks(pieces: list[Piece], at: int) -> bool:
    """Whether this may be Python's `|`."""
    if pieces[at].text == NORM or not 0 < at < len(pieces) - 1:
        return False
    after = pieces[at + 1]
    return ends_value(pieces[at - 1]) and (starts_value(after) or after.text == "~")


def _doubled(pieces: list[Piece]) -> list[Piece]:
    """With ‖ for each `||`, except the one in `|x||y|`."""
    marks: list[Piece] = []
    is_single_open, at = False, 0
    while at < len(pieces):
        piece = pieces[at]
        is_pair = piece.text == "|" == text_at(pieces, at + 1)
        closes = is_single_open and ends_value(pieces[at - 1])
        if is_pair and not closes and not is_spaced(piece, pieces[at + 1]):
            piece, at = Token("op", NORM, piece.place), at + 1
        is_single_open ^= piece.text == "|"
        marks.append(piece)
        at += 1
    return marks


def _is_paired(marks: list[Piece]) -> bool:
    opened: list[str] = []
    after_value = False
    for piece in marks:
        if piece.text not in ("|", NORM):
            after_value = ends_value(piece)
        elif after_value := after_value and opened[-1:] == [piece.text]:
            opened.pop()
        else:
            opened.append(piece.text)
    return not opened


def _order(pending: list[Piece]) -> str:
    """Takes the subscript, if one comes next."""
    if not pending or not pending[-1].text.startswith(("_", *"₀₁₂₃₄₅₆₇₈₉")):
        return ""
    subscript = pending.pop()
    if subscript.text not in _ORDERS:
        raise GradError("a norm's subscript may be 1, 2, F or ∞", subscript.place)
    return _ORDERS[subscript.text]


def _norm(inside: list[Token], pending: list[Piece], place: Place) -> list[Token]:
    """Takes the scripts that follow. A square needs no root, and so has a slope at zero."""
    order, is_squared = _order(pending), False
    if text_at(pending, len(pending) - 1) in ("^", "**") and len(pending) > 1:
        sign, exponent = pending.pop(), pending.pop()
        if exponent.kind == "number" and "_" in exponent.text:  # ^2_2 is no 22
            power, _, subscript = exponent.text.partition("_")
            exponent = Token("number", power, exponent.place)
            pending.append(Token("name", f"_{subscript}", exponent.place))
        order = order or _order(pending)
        is_two = "".join(token.text for token in flat([exponent])) in ("2", "(2)")
        is_raised_again = text_at(pending, len(pending) - 1) in ("^", "**")
        is_squared = is_two and order in ("", "2", "F") and not is_raised_again
        if not is_squared:
            pending += [exponent, sign]
    end = inside[-1].place
    if len(inside) > 1 and is_squared:
        inside = [*signs("(", place), *inside, *signs(")", end)]
    if order != "F":
        inside = requiring("vector", inside)
    if is_squared:
        return call("sum", [*inside, *signs("** 2", end)], place)
    if order in ("1", "inf"):
        return call("sum" if order == "1" else "max", call("abs", inside, place), place)
    return call("norm", inside, place)
