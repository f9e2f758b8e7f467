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
class Plan:
    """How to read each loop, which is known by its place."""

    may_roll: bool = True
    written_out: set[Place] = field(default_factory=set)
    keeping: set[Place] = field(default_factory=set)  # the body's own variables are read later
    rolled: list[Place] = field(default_factory=list)  # in the attempt at hand
    left_behind: dict[str, Place] = field(default_factory=dict)  # by the error for reading one


def attempt(read: Callable[[Plan], Result]) -> Result:
    plan = Plan()
    cause: GradError | None = None
    while True:
        plan.rolled, plan.left_behind = [], {}
        try:
            return read(plan)
        except CannotRoll as refusal:
            loop, error = refusal.loop, refusal.cause
        except TooManyRounds as limit:
            if cause:
                limit.message += f"; read as one round, it fails: {cause.message}"
            raise
        except GradError as failure:
            if not plan.rolled:
                raise
            loop, error = plan.rolled[-1], failure
        owner = plan.left_behind.get(error.message) if error else None
        if owner and owner not in plan.keeping:
            plan.keeping.add(owner)
        else:
            plan.written_out.add(owner or loop)
            cause = error
