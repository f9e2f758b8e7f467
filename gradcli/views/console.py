"""The terminal: its colours, and how errors look on it."""

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from gradcli.core.errors import GradError

VALUE, GRADIENT = "green", "red"
STATUS_STYLES = {
    "pass": "green",
    "rounded": "cyan",
    "kink": "cyan",
    "undecided": "yellow",
    "fail": "bold red",
    "error": "bold red",
}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1, which here means a wrong gradient


def make_console(stderr: bool = False) -> Console:
    return _Console(stderr=stderr, highlight=False, markup=False, emoji=False)


def _harmless(text: str) -> str:
    """A source may hold control characters, which a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def print_error(error: GradError) -> None:
    console = make_console(stderr=True)
    console.print(Text.assemble(("error: ", "bold red"), _harmless(str(error))), soft_wrap=True)
    if error.place and error.source_line:
        room = max(console.width - 10, 20)
        column = error.place.column - 1
        start = max(0, min(column - room // 2, len(error.source_line) - room))
        before = ("..." if start else "") + _harmless(error.source_line[start:column])
        after = _harmless(error.source_line[column : start + room])
        more = "..." if start + room < len(error.source_line) else ""
        console.print(Text(f"  {before}{after}{more}"), soft_wrap=True)
        console.print(Text(f"  {' ' * cell_len(before)}^", "bold red"), soft_wrap=True)
