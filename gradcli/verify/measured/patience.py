"""Give up on a call that does not return, from any thread and on any system.

A watcher thread raises an exception inside the call. That reaches Python code, the callbacks of
a compiled solver included, but not a loop that never leaves compiled code.
"""

import ctypes
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from gradcli.core.errors import GradError

T = TypeVar("T")

FIRST_WAIT = 0.5  # seconds of processor time, which a busy machine does not stretch
LATER_WAIT = 0.05  # once the code is known to stall
SLOWDOWN = 50  # a call may take this many times as long as the usual one
IDLE_FACTOR = 20  # a call that sleeps or blocks gets this many times as long, by the clock
TICK = 0.02


class Stalled(GradError):
    """The user's code did not return in time."""


class _Interrupt(BaseException):
    """Not an `Exception`, so that the user's handlers let it through."""


@dataclass(eq=False)
class _Deadline:
    thread: int
    processor_deadline: float
    clock_deadline: float

    @property
    def is_overdue(self) -> bool:
        return (
            time.process_time() > self.processor_deadline or time.monotonic() > self.clock_deadline
        )


class _Watcher:
    def __init__(self) -> None:
        self.watches: set[_Deadline] = set()
        self.wanted = threading.Event()
        threading.Thread(target=self._run, name="gradcli watcher", daemon=True).start()

    def _run(self) -> None:
        while self.wanted.wait():
            time.sleep(TICK)
            self.wanted.clear()
            for watch in list(self.watches):
                self.wanted.set()
                # Raised at every tick, since a bare `except` may swallow it.
                if watch.is_overdue and watch in self.watches:
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(watch.thread), ctypes.py_object(_Interrupt)
                    )


@cache
def _watcher(process: int) -> _Watcher:
    """One for each process, as a fork leaves threads behind."""
    return _Watcher()


def within(seconds: float, call: Callable[[], T], name: str = "the code") -> T:
    """The result of `call()`. Raises `Stalled` after `seconds` of processor time."""
    watcher = _watcher(os.getpid())
    watch = _Deadline(
        threading.get_ident(),
        time.process_time() + seconds,
        time.monotonic() + IDLE_FACTOR * seconds,
    )
    try:
        try:
            watcher.watches.add(watch)
            if not watcher.wanted.is_set():
                watcher.wanted.set()
            return call()
        finally:
            watcher.watches.discard(watch)
    except _Interrupt:
        watcher.watches.discard(watch)
        raise Stalled(f"{name} did not return within {seconds:.2g} s") from None


class Patience:
    """How long to wait for calls of one piece of code, given how long it usually takes."""

    def __init__(self, usual: float = 0.0) -> None:
        self.usual = usual
        self.least = FIRST_WAIT

    def call(self, call: Callable[[], T], name: str = "the code", slowdown: float = 1.0) -> T:
        """`slowdown` allows for a call that is known to be slower, such as a traced one."""
        try:
            return within(max(self.least, SLOWDOWN * slowdown * self.usual), call, name)
        except Stalled:
            self.least = LATER_WAIT
            raise
