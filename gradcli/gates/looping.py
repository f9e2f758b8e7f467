"""The gates that loops are made of; see graph/loops.py. The references see them unrolled."""

from gradcli.gates.record import Gate, Helper, Use


def _range(use: Use) -> str:
    start, _, step = use.numbers
    if step != 1:
        return "range(a, b, c)"
    return "range(b)" if start == 0 else "range(a, b)"


COUNTER = Gate("counter", None, _range, result="integer", stem="t")
# A state as a round starts: (its initial value, the counter).
ENTER = Gate("enter", None, "a", floats=True, stem="state")
# A state after the last round: (its value as a round ends, its `enter`).
LEAVE = Gate("leave", None, "a", floats=True, stem="state")
# A value that a round ends on, but that it does not make for that state alone.
HAND_ON = Gate("hand_on", None, "a", ["d"], aliases=True, stem="state")

_WRITTEN_FOR = """\
def written_for(found, wanted):
    if found != wanted:
        raise ValueError(f"this code was written for sizes that give {wanted} here, not {found}")"""
# Where a size decided how often a loop was written out, or which branch was read.
WRITTEN_FOR = Gate(
    "written_for",
    None,
    lambda use: f"written_for(a, {use.options['wanted']})",
    result="integer",
    helpers=[Helper("written_for", _WRITTEN_FOR, _WRITTEN_FOR)],
)

GATES = [COUNTER, ENTER, LEAVE, HAND_ON, WRITTEN_FOR]
