"""A backward pass as a graph of gradients, each complete at the moment that it is first read."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from gradcli.core.report import Array
from gradcli.diagnose.hints import is_near
from gradcli.diagnose.truth import Projection, VariableTruth

_ZEROS = r"zeros|\.fill\(|=\s*0\.?0?\s*($|[,;#])"


@dataclass(eq=False)
class BackwardLine:
    """One statement of the backward pass, as it ran."""

    line: int
    name: str
    value: Array  # after the statement
    truths: Sequence[
        VariableTruth
    ]  # of the variable that it is named after, for each value that one held
    reads: Sequence["BackwardLine"] = ()  # what it was computed from; its own past for `+=`
    text: str = ""
    file: str = ""
    scope: Hashable = None  # keeps apart equal names in different calls
    is_given: bool = False  # a parameter, such as the upstream gradient
    is_piece: bool = False  # a store into some entries
    shared_with: str = ""  # the name that the statement meant to change, if it is another
    is_forward: bool = False  # its value goes into the output

    @property
    def place(self) -> tuple[str, int]:
        return self.file, self.line

    @property
    def allocates(self) -> bool:
        """Whether it only makes room for a gradient, which later lines fill."""
        is_empty = re.search(r"\bempty(_like)?\(", self.text) is not None
        return is_empty or (not self.value.any() and re.search(_ZEROS, self.text) is not None)

    @property
    def scales(self) -> bool:
        """Whether it may only rescale its variable: with one entry, the numbers cannot tell."""
        return re.search(r"[*/]=|^([\w.]+)\s*=\s*-?\1\s*[*/]", self.text) is not None


@dataclass(eq=False)
class Waypoint:
    """A gradient that can be judged: every assignment to it so far, and what it may be of."""

    history: list[BackwardLine]
    truths: Sequence[VariableTruth]
    is_result: bool  # known to be wrong, and no convention excuses it
    is_continued: bool = False  # a later line adds to it
    sources: list["Waypoint"] = field(default_factory=list)
    readers: list["Waypoint"] = field(default_factory=list)

    @property
    def value(self) -> Array:
        return self.history[-1].value

    @cached_property
    def factor(self) -> float | None:
        """The value over the truth: 1 when it is right, None when they are not in proportion."""
        if self.history[-1].is_given:
            return 1.0
        if not self.is_result and any(truth.is_matched_by(self.value) for truth in self.truths):
            return 1.0
        factors = [claim.factor_over(truth.projection) for truth, claim in self.comparisons()]
        return next((factor for factor in factors if factor is not None), None)

    def comparisons(self) -> list[tuple[VariableTruth, Projection]]:
        """Each truth whose shape the value fits, with the value as that truth reads it."""
        pairs = ((truth, truth.read(self.value)) for truth in self.truths)
        return [(truth, claim) for truth, claim in pairs if claim is not None]

    def is_scaled_by(self, *factors: float) -> bool:
        return self.factor is not None and is_near(self.factor, factors)

    @property
    def is_right(self) -> bool:
        return not self.is_result and self.factor == 1


def waypoints_of(
    assignments: Sequence[BackwardLine], results: Mapping[BackwardLine, VariableTruth]
) -> list[Waypoint]:
    """The waypoints in order of completion, joined through any temporaries between them."""
    read_by_others = {
        source for user in assignments for source in user.reads if _key(source) != _key(user)
    }
    extended = {
        source for user in assignments for source in user.reads if _key(source) == _key(user)
    }
    histories: dict[Hashable, list[BackwardLine]] = {}
    feeding: dict[
        BackwardLine, list[Waypoint]
    ] = {}  # the nearest waypoints at or behind each assignment
    waypoints = []
    for assignment in assignments:
        history = histories.setdefault(_key(assignment), [])
        history.append(assignment)
        behind = (waypoint for source in assignment.reads for waypoint in feeding.get(source, ()))
        feeding[assignment] = sources = list(dict.fromkeys(behind))
        if assignment in results:
            candidates: Sequence[VariableTruth] = [results[assignment]]
        elif assignment.is_given and sources:
            continue
        elif assignment not in extended or (
            assignment in read_by_others and not assignment.is_piece
        ):
            candidates = assignment.truths
        else:
            continue
        if candidates:
            is_result, is_continued = assignment in results, assignment in extended
            waypoint = Waypoint(list(history), candidates, is_result, is_continued, sources)
            for source in sources:
                source.readers.append(waypoint)
            feeding[assignment] = [waypoint]
            waypoints.append(waypoint)
    return waypoints


def _key(assignment: BackwardLine) -> Hashable:
    return assignment.scope, assignment.name
