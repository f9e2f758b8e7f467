"""Reads a source again, with less of it rolled, until the reading is sure to mean the same."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from gradcli.core.errors import GradError, Place

Result = TypeVar("Result")


class CannotRoll(Exception):
    def __init__(self, loop: Place, cause: GradError | None = None) -> None:
        self.loop, self.cause = loop, cause


class TooManyRounds(GradError):
    """A loop is over a limit, which no other reading of it would mend."""


@dataclass
class LoopChoices:
    """How to read each loop, which is known by its place."""

    may_roll: bool = True
    written_out: set[Place | None] = field(default_factory=set)
    keeping: set[Place] = field(default_factory=set)  # the body's own variables are read later
    rolled: list[Place] = field(default_factory=list)  # in the attempt at hand
    left_behind: dict[str, Place] = field(default_factory=dict)  # by the error for reading one
    # Tests of whole inputs, as in `if pad > 0`, are settled where their branches do not merge.
    settled: set[Place | None] = field(default_factory=set)
    unmerged: dict[str, Place | None] = field(default_factory=dict)  # by the error that follows


def attempt(read: Callable[[LoopChoices], Result]) -> Result:
    plan = LoopChoices()
    cause: GradError | None = None
    loop: Place | None
    while True:
        plan.rolled, plan.left_behind, plan.unmerged = [], {}, {}
        try:
            return read(plan)
        except CannotRoll as refusal:
            loop, error = refusal.loop, refusal.cause
        except TooManyRounds as limit:
            if cause:
                limit.message += f"; read as one round, it fails: {cause.message}"
            raise
        except GradError as failure:
            if not plan.rolled and failure.message not in plan.unmerged:
                raise
            loop, error = next(reversed(plan.rolled), None), failure
        owner = plan.left_behind.get(error.message) if error else None
        if error and error.message in plan.unmerged:
            plan.settled.add(plan.unmerged[error.message])
        elif owner and owner not in plan.keeping:
            plan.keeping.add(owner)
        else:
            plan.written_out.add(owner or loop)
            cause = error
