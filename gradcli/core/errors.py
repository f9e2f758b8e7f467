"""The one error type that users see."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Place(NamedTuple):
    """A position in the source, counted from 1."""

    line: int
    column: int


class GradError(ValueError):
    """Bad input: the cause, and where it is when that is known."""

    def __init__(
        self, message: str, place: Place | None = None, raised_at: tuple[str, int] | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.place = place
        self.raised_at = raised_at  # the file and line at which the user's own Python raised
        self.origin = ""  # the file or option that the place is in
        self.source_line = ""

    def within(self, text: str, origin: str = "") -> "GradError":
        """Record the text that the place points into, unless an inner reader already has."""
        if self.place and not self.source_line:
            self.source_line = "".join(text.split("\n")[self.place.line - 1 : self.place.line])
            self.origin = origin
        return self

    def __str__(self) -> str:
        where = f"line {self.place.line}, column {self.place.column}" if self.place else ""
        return ": ".join(part for part in (self.origin, where, self.message) if part)


@contextmanager
def located(text: str, origin: str) -> Iterator[None]:
    """Errors raised in here point into this text."""
    try:
        yield
    except GradError as error:
        raise error.within(text, origin) from None
