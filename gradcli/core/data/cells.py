"""What the text of a table's cell means: a number, a label, or neither."""

import math
import re

_MISSING = re.compile(r"|[-–—?.]+|n/?a|nan|null|[-+]?inf(inity)?|#[\w/]+[!?]|#n/a", re.IGNORECASE)
# Amounts, dates and measures such as $5, 12% or 3 kg, whose order as labels would mean nothing.
_NUMBER_LIKE = re.compile(r"(?:[A-Z]{3} )?\W*\d(?!\d*(?:st|nd|rd|th)\b)")
_NUMBER = (
    r"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{0} '’]\d{{3}})+|\d+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][-+]?\d+)?"
)
_NUMBERS = {".": re.compile(_NUMBER.format(",", ".")), ",": re.compile(_NUMBER.format(".", ","))}
_TYPESET = str.maketrans("−\u00a0\u202f", "-  ")


def number(cell: str, mark: str) -> float | None:
    """The cell's value, if `mark` is the decimal mark."""
    cell = cell.translate(_TYPESET)
    if not _NUMBERS[mark].fullmatch(cell):
        return None
    value = float(re.sub(rf"[^\deE+{mark}-]", "", cell).replace(",", "."))
    return value if math.isfinite(value) else None


def marks(cell: str) -> set[str]:
    """The decimal marks with which the cell is a number."""
    return {mark for mark in _NUMBERS if number(cell, mark) is not None}


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_label(cell: str) -> bool:
    return not is_missing(cell) and not _NUMBER_LIKE.match(cell)
