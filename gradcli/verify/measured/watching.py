"""What a call does on its way: how long it loops, and which routines it uses."""

import sys
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any


def longest_loop(call: Callable[[], object]) -> int:
    """How often the busiest line runs."""
    counts: Counter[tuple[str, int]] = Counter()

    def count(frame: FrameType, event: str, _: Any) -> Any:
        if frame.f_globals.get("__name__", "").startswith(("gradcli.", "contextlib")):
            return None
        if event == "line":
            counts[frame.f_code.co_filename, frame.f_lineno] += 1
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        call()
    finally:
        sys.settrace(before)
    return max(counts.values(), default=0)


def routines(call: Callable[[], object]) -> set[str]:
    """The names of the functions that run, compiled ones included."""
    names = set()

    def note(frame: FrameType, event: str, function: Any) -> None:
        names.add(function.__name__ if event == "c_call" else frame.f_code.co_name)

    before = sys.getprofile()
    sys.setprofile(note)
    try:
        call()
    finally:
        sys.setprofile(before if callable(before) else None)
    return names
