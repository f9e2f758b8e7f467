"""The arguments and options that the commands share."""

import functools
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from gradcli.core import limits
from gradcli.core.errors import GradError
from gradcli.core.files import decode, read_text
from gradcli.core.point import Point, parse_names, parse_pairs, parse_shape

Command = Callable[..., Any]


class SourceCommand(click.Command):
    """A command whose first argument may start with a minus, as `-x**2` does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [p for p in self.get_params(ctx) if isinstance(p, click.Option)]
        valued = {name for option in options if not option.is_flag for name in option.opts}
        for at, word in enumerate(args):
            if word == "--":
                break
            if at and args[at - 1] in valued:
                continue
            if word == "-h":
                return super().parse_args(ctx, ["--help"])
            if len(word) > 1 and word[0] == "-" and not re.match(r"--[a-z][a-z-]+(=|$)", word):
                return super().parse_args(ctx, [*args[:at], *args[at + 1 :], "--", word])
        return super().parse_args(ctx, args)


@contextmanager
def _staying_here() -> Iterator[None]:
    """A file may change directory as it is imported, and the paths in options are from here."""
    here = os.getcwd()
    try:
        yield
    finally:
        os.chdir(here)


def read_source(source: str) -> tuple[str | Command, str]:
    """The text or the Python function, and its path if it came from a file."""
    if named := re.fullmatch(r"([^\n#]*\.py):[\w.]+", source):
        from gradcli.adapters.loading import load_function

        with _staying_here():
            return load_function(source), named[1]
    if source == "-":
        data = sys.stdin.buffer.read(limits.SOURCE_BYTES + 1)
        if len(data) > limits.SOURCE_BYTES:
            raise GradError("the source is over the limit of 1 MB")
        return decode(data, "standard input"), ""
    is_file = os.path.exists(source) and not os.path.isdir(source)
    if is_file or re.fullmatch(r"[^\n#]*\.(grad|txt|py)", source):
        return read_text(source, limits.SOURCE_BYTES), source
    # A mistyped path must not pass as the quotient of two variables.
    folder = os.path.dirname(source) or source
    if len(folder) > 1 and os.path.isdir(folder):
        raise GradError(f"{source} is not a file; if it is an expression, put it in brackets")
    return source.replace("\r\n", "\n"), ""


def refuse_overwriting(output: str, *inputs: str) -> None:
    for path in filter(None, inputs):
        if os.path.exists(output) and os.path.exists(path) and os.path.samefile(output, path):
            raise GradError(f"{output} is an input of this run; choose another file to write")


def format_option(*choices: str) -> Callable[[Command], Command]:
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(choices),
        default=choices[0],
        show_default=True,
        help="How to write the report.",
    )


fuse_option = click.option(
    "--no-fuse", is_flag=True, help="Show every elementary gate, as a textbook circuit does."
)
lines_option = click.option(
    "--lines",
    type=click.Choice(["gates", "compact"]),
    help="A line for each gate, or only where a person would write one. "
    "Default: compact for arrays, unless --no-fuse.",
)


def point_options(command: Command) -> Command:
    """Adds the options that give the point, and hands the command a `Point`."""

    @click.option(
        "--at", multiple=True, metavar="NAME=VALUE", help="A value: 3, pi/4, [1, 2], randn(4, 3)."
    )
    @click.option("--shape", multiple=True, metavar="NAME=4x3", help="Draw an array of this shape.")
    @click.option(
        "--data",
        multiple=True,
        metavar="[X,y=]FILE",
        help="Values from a .csv, .tsv, .npz or .json file. "
        "X= takes a table as a matrix, and X,y= splits off its last column.",
    )
    @click.option("--wrt", multiple=True, metavar="A,B", help="The inputs to differentiate by.")
    @click.option(
        "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seeds all draws."
    )
    @functools.wraps(command)
    def with_point(
        at: tuple[str, ...],
        shape: tuple[str, ...],
        data: tuple[str, ...],
        wrt: tuple[str, ...],
        seed: int,
        **others: Any,
    ) -> Any:
        shapes = {
            name: parse_shape(name, text) for name, text in parse_pairs(shape, "--shape").items()
        }
        point = Point(parse_pairs(at, "--at"), shapes, parse_names(wrt), seed, data)
        return command(point=point, **others)

    return with_point
