"""Find where the user's code writes to an argument or to the upstream gradient."""

from collections.abc import Callable, Collection, Iterator
from types import FrameType
from typing import Any, NamedTuple

from gradcli.adapters.conversions import same, upstream_like
from gradcli.adapters.frames import Tracer, is_users, run_traced
from gradcli.adapters.passes import Passes
from gradcli.adapters.targets import Arguments, user_code
from gradcli.core.report import Array
from gradcli.core.trees import Path, copied, kind, leaves, path_name

UPSTREAM = "the upstream gradient"

Place = tuple[str, int]  # a file and a line


class Write(NamedTuple):
    name: str
    before: Any
    after: Any
    place: Place | None = None


class _WatchedRun:
    """One run of both passes on copies, which can be asked at any moment what has changed."""

    def __init__(self, passes: Passes, given: Arguments, checked: Collection[Path]) -> None:
        self._passes, self._checked = passes, checked
        self._before = dict(leaves(given))
        self._arguments = copied(given)
        self._handed = dict(leaves(self._arguments))
        self._declared: Collection[Path] = ()
        self._douts: list[tuple[Any, Any]] = []

    def run(self, upstream: list[Array]) -> None:
        with user_code(self._passes.target.name):
            run = self._passes.target.run(self._arguments, self._passes.constants)
            self._declared = run.overwritten
            douts = upstream_like(run.output, upstream)
            self._douts = [(copied(leaf), leaf) for _, leaf in leaves(douts)]
            run.pull(douts)

    def writes(self) -> Iterator[Write]:
        now = dict(leaves(self._arguments))
        for path, before in self._before.items():
            # Rebinding a setting, as batch normalisation does with its means, harms nothing.
            after = now.get(path) if path in self._checked else self._handed[path]
            if kind(before) != "O" and path not in self._declared and not same(before, after):
                yield Write(path_name(path), before, after)
        for before, after in self._douts:
            if not same(before, after):
                yield Write(UPSTREAM, before, after)


def first_write(
    passes: Passes, given: Arguments, checked: Collection[Path], upstream: list[Array]
) -> Write | None:
    """Only code that does write is run a second time, line by line."""
    whole = _WatchedRun(passes, given, checked)
    whole.run(upstream)
    write = next(whole.writes(), None)
    if write is None:
        return None
    traced = _WatchedRun(passes, given, checked)
    place = _place_where(
        lambda: traced.run(upstream),
        lambda: any(each.name == write.name for each in traced.writes()),
    )
    return write._replace(place=place)


def _place_where(call: Callable[[], object], has_happened: Callable[[], bool]) -> Place | None:
    """The user's line during which something first happens."""
    running: list[Place] = []  # the current line of each of the user's frames
    found: list[Place | None] = []

    def watch(frame: FrameType, event: str, _: Any) -> Tracer | None:
        if found or not is_users(frame):
            return None
        if has_happened():
            found.append(running[-1] if running else None)
            return None
        if event != "call":
            running.pop()
        if event != "return":
            running.append((frame.f_code.co_filename, frame.f_lineno))
        return watch

    run_traced(call, watch)
    return found[0] if found else None
