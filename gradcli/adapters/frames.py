"""What a call of the user's code does on its way, and which frames are the user's."""

import sys
from collections import Counter
from collections.abc import Callable
from types import CodeType, FrameType, TracebackType
from typing import Any

Tracer = Callable[[FrameType, str, Any], Any]

_OURS = ("gradcli.", "contextlib")
_LIBRARIES = (*_OURS, "numpy.", "torch.", "jax.", "importlib", "_frozen_importlib")


def _is_in(frame: FrameType, modules: tuple[str, ...]) -> bool:
    return str(frame.f_globals.get("__name__", "")).startswith(modules)


def is_users(frame: FrameType) -> bool:
    return not _is_in(frame, _LIBRARIES)


def users_frames(error: BaseException | None) -> list[TracebackType]:
    """Where each of the user's frames stood when it was raised, the outermost first."""
    found, entry = [], error.__traceback__ if error else None
    while entry:
        if is_users(entry.tb_frame):
            found.append(entry)
        entry = entry.tb_next
    return found


def run_traced(call: Callable[[], object], tracer: Tracer) -> None:
    before = sys.gettrace()
    sys.settrace(tracer)
    try:
        call()
    finally:
        sys.settrace(before)


def longest_loop(call: Callable[[], object]) -> int:
    """How often the busiest line runs. A library's lines count, as a solver's loop is there."""
    counts: Counter[tuple[str, int]] = Counter()

    def count(frame: FrameType, event: str, _: Any) -> Tracer | None:
        if _is_in(frame, _OURS):
            return None
        if event == "line":
            counts[frame.f_code.co_filename, frame.f_lineno] += 1
        return count

    run_traced(call, count)
    return max(counts.values(), default=0)


def functions_run(call: Callable[[], object]) -> tuple[set[CodeType], set[str]]:
    """The code of the Python functions that run, and the names of the compiled ones."""
    codes, compiled = set(), set()

    def note(frame: FrameType, event: str, function: Any) -> None:
        codes.add(frame.f_code)
        if event == "c_call":
            compiled.add(function.__name__)

    before = sys.getprofile()
    sys.setprofile(note)
    try:
        call()
    finally:
        sys.setprofile(before if callable(before) else None)
    return codes, compiled
