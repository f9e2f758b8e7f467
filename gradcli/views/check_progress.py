"""A progress bar for `gradcli check`, shown only at a terminal and only once a run is long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from threading import Timer

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

from gradcli.views.check_text import printable
from gradcli.views.console import make_console

QUIET_SECONDS = 1.0

Advance = Callable[[int, int], None]  # the parts of one target that are done, and all of them


@contextmanager
def progress_bar(targets: int) -> Iterator[Callable[[str], Advance]]:
    """Yields a function to call as each target begins, which gives that target's callback."""
    console = make_console(stderr=True)
    name = Column(no_wrap=True, overflow="ellipsis", max_width=console.width // 2)
    bar = Progress(
        TextColumn("{task.description}", markup=False, table_column=name),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task, numbers = bar.add_task("", total=targets), count()

    def begin(target: str) -> Advance:
        finished = next(numbers)
        bar.update(task, description=printable(target), completed=finished)
        return lambda done, total: bar.update(task, completed=finished + done / total)

    timer = Timer(QUIET_SECONDS, bar.start)
    timer.start()
    try:
        yield begin
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
