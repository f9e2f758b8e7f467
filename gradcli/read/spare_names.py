"""A file may hold names that the source lacks, unless one may be a slip for an input."""

import difflib
from collections.abc import Collection, Mapping

from gradcli.core.data.sources import is_table
from gradcli.core.errors import GradError
from gradcli.core.trees import path_of
from gradcli.graph.nodes import Node, ancestors


def refuse_misspelt(
    spare: Mapping[str, str],
    lacking: Mapping[str, Node],
    drawn: Collection[Node],
    wanted: Collection[str],
) -> None:
    """`spare` has the file of each unused name, and `lacking` the inputs that were not given."""
    if not spare:
        return
    only_columns = all(map(is_table, spare.values()))
    for name, node in lacking.items():
        # Weights start at random on purpose, and no table is expected to hold them.
        if only_columns and node.default and (name in wanted or path_of(name)[0] in wanted):
            continue
        parts = ancestors(filter(None, [node.default]))
        is_random = node in drawn or any("seed" in part.options for part in parts)
        if nearest := difflib.get_close_matches(name, spare, 1):
            raise GradError(
                f"the source has no input {nearest[0]}; did you mean {name}? "
                f"Rename it in {spare[nearest[0]]}, or give {name} with --at"
            )
        if is_random:
            unused = ", ".join(list(spare)[:12])
            raise GradError(
                f"the source has no input {unused}, and {name} would be drawn at random. "
                f"Name it in {next(iter(spare.values()))}, or give {name} with --at"
            )
