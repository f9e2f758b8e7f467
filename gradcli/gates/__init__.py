"""One record for each function of the language."""

from gradcli.gates import elementwise, linalg, reductions, shaping
from gradcli.gates.record import Gate, Macro

INPUT = Gate("input", None, "")
CONSTANT = Gate("constant", None, "")

GATES = {
    gate.name: gate
    for gate in (
        *elementwise.GATES,
        *reductions.GATES,
        *reductions.FUSED,
        *linalg.GATES,
        *shaping.GATES,
        *shaping.DRAWS,
    )
}
MACROS = [*elementwise.MACROS, *reductions.MACROS]

_RECORDS: list[Gate | Macro] = [*GATES.values(), *MACROS]
SPELLINGS = {spelling: record for record in _RECORDS for spelling in record.spellings.split()}
