"""A progress bar for `gradcli check`, shown only at a terminal and only once a run is long."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

from gradcli.views.console import make_console
from gradcli.views.words import one_line

QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_DRAWINGS = 0.1


class ProgressBar:
    """It has no thread outside `kept_moving`, so that the process can fork while it is shown."""

    def __init__(self, targets: int) -> None:
        console = make_console(stderr=True)
        name = Column(no_wrap=True, overflow="ellipsis", max_width=console.width // 2)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False, table_column=name),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("", total=targets)
        self._next_drawing = time.monotonic() + QUIET_SECONDS

    def show(self, target: str, targets_done: float) -> None:
        self._bar.update(self._task, description=one_line(target), completed=targets_done)
        self._draw()

    def _draw(self) -> None:
        if time.monotonic() >= self._next_drawing:
            self._next_drawing = time.monotonic() + _SECONDS_BETWEEN_DRAWINGS
            self._bar.start()
            self._bar.refresh()

    @contextmanager
    def kept_moving(self) -> Iterator[None]:
        """For work that is too busy to call `show`."""
        is_over = Event()

        def keep_drawing() -> None:
            while not is_over.wait(_SECONDS_BETWEEN_DRAWINGS):
                self._draw()

        thread = Thread(target=keep_drawing)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
