"""Do each piece of work in a process of its own, so that a crash loses only that piece."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, Generic, NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Work = Callable[[Item, Callable[[int, int], None]], Result]  # may report parts done, and in all

# A fork starts at once, with all that is imported. Only on Linux is it both there and safe.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
MOST_AT_ONCE = 8  # each may load a library of several hundred megabytes
_SECONDS_BETWEEN_UPDATES = 0.1
_THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class Lost(NamedTuple):
    """Stands for the result of a process that gave none."""

    cause: str


class _PartDone(NamedTuple):
    done: float


def use_one_blas_thread() -> None:
    """Call this before NumPy is imported, which is when BLAS counts its threads."""
    os.environ.update(dict.fromkeys(_THREAD_SETTINGS, "1"))


def prefer_one_blas_thread() -> None:
    """Threads gain little on an idle machine and stall on a busy one, so the user must ask."""
    if not any(map(os.environ.get, _THREAD_SETTINGS)):
        use_one_blas_thread()


def run_apart(
    work: Work[Item, Result], items: Sequence[Item], show: Callable[[Item, float], None]
) -> list[Result | Lost]:
    """The result for each item, in order. `work`, the items and the results must pickle.

    `show` is called often, with the oldest item under way and how many items' worth is done.
    The caller must have no other thread running, since a fork would copy the locks that it holds.
    """
    waiting = deque(enumerate(items))
    running: dict[int, _Worker[Item, Result]] = {}
    results: dict[int, Result | Lost] = {}
    room = min(_cores(), MOST_AT_ONCE)
    try:
        while waiting or running:
            while waiting and len(running) < room:
                number, item = waiting.popleft()
                running[number] = _Worker(work, item)
            done = len(results) + sum(worker.share_done for worker in running.values())
            show(items[min(running)], done)
            wait([worker.pipe for worker in running.values()], _SECONDS_BETWEEN_UPDATES)
            for number, worker in list(running.items()):
                if worker.has_finished():
                    results[number] = worker.result
                    running.pop(number).stop()
    finally:
        for worker in running.values():
            worker.stop()
    return [results[number] for number in range(len(items))]


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Worker(Generic[Item, Result]):
    result: Result | Lost

    def __init__(self, work: Work[Item, Result], item: Item) -> None:
        context: Any = multiprocessing.get_context(START_METHOD)
        self.share_done = 0.0
        self.pipe, far_end = context.Pipe(duplex=False)
        self._process = context.Process(target=_serve, args=(work, item, far_end))
        self._process.start()
        far_end.close()

    def has_finished(self) -> bool:
        # The pipe alone cannot tell: a process that the work started may hold it open.
        was_alive = self._process.is_alive()
        with suppress(EOFError, OSError):
            while self.pipe.poll():
                message = self.pipe.recv()
                if not isinstance(message, _PartDone):
                    self.result = message
                    return True
                self.share_done = message.done
        if not was_alive:
            self.result = Lost(_cause_of_exit(self._process.exitcode))
        return not was_alive

    def stop(self) -> None:
        """End the process, and any that it started."""
        self._process.kill()
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):  # the group is empty by now
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.join()
        self._process.close()
        self.pipe.close()


def _cause_of_exit(code: int) -> str:
    if code < 0:
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"
    if code > 0xFFFF:  # Windows reports a crash as a status such as 0xC0000005
        return f"crashed with status 0x{code:X}"
    return f"exited with status {code}"


def _serve(work: Work[Item, Result], item: Item, pipe: Any) -> None:
    if sys.platform != "win32":
        os.setpgid(0, 0)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.dup2(2, 1)  # standard output is for the report, whatever C code or a child process prints
    last_update = time.monotonic()

    def progress(done: int, total: int) -> None:
        nonlocal last_update
        if time.monotonic() - last_update > _SECONDS_BETWEEN_UPDATES:
            last_update = time.monotonic()
            pipe.send(_PartDone(done / total))

    try:
        pipe.send(work(item, progress))
    except BaseException as error:
        pipe.send(Lost(f"was stopped by {error!r}"))


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)
