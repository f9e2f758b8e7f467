"""One record for each function of the language."""

from gradcli.gates import (
    elementwise,
    factors,
    indexing,
    linalg,
    lookups,
    looping,
    making,
    matrices,
    moving,
    ordering,
    reductions,
    running,
    shaping,
    special,
    spectra,
    spelt,
)
from gradcli.gates.record import Gate, Macro

INPUT = Gate("input", None, "", keeps_whole=True)
CONSTANT = Gate("constant", None, "")

GATES = {
    gate.name: gate
    for gate in (
        *elementwise.GATES,
        *reductions.GATES,
        *reductions.FUSED,
        *linalg.GATES,
        *matrices.GATES,
        *factors.GATES,
        *spectra.GATES,
        *special.GATES,
        *shaping.GATES,
        *indexing.GATES,
        *moving.GATES,
        *running.GATES,
        *ordering.GATES,
        *lookups.GATES,
        *looping.GATES,
        *making.GATES,
        *making.DRAWS,
        *spelt.GATES,
    )
}
MACROS = [*elementwise.MACROS, *reductions.MACROS]

_RECORDS: list[Gate | Macro] = [*GATES.values(), *MACROS]
SPELLINGS = {spelling: record for record in _RECORDS for spelling in record.spellings.split()}
