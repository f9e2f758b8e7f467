"""A file may hold names that the source lacks, unless one may be a slip for an input."""

import difflib
from collections.abc import Mapping

from gradcli.core.errors import GradError


def refuse_misspelt(spare: Mapping[str, str], is_drawn: Mapping[str, bool]) -> None:
    """`spare` has the file of each unused name, and `is_drawn` the inputs that were not given."""
    for name in is_drawn:
        if nearest := difflib.get_close_matches(name, spare, 1):
            raise GradError(
                f"the source has no input {nearest[0]}; did you mean {name}? "
                f"Rename it in {spare[nearest[0]]}, or give {name} with --at"
            )
    drawn = ", ".join(name for name in is_drawn if is_drawn[name])
    if spare and drawn:
        raise GradError(
            f"the source has no input {', '.join(list(spare)[:12])}, and {drawn} would be drawn at "
            f"random. Mend the names in {next(iter(spare.values()))}, or give {drawn} with --at"
        )
