"""The `gradcli` command, and what every subcommand does about errors."""

import gc
import os
import sys
from importlib import import_module
from itertools import pairwise
from typing import Any

import click

import gradcli
from gradcli.core.errors import GradError
from gradcli.views.spelling import SPELL_OUT

COMMANDS = ("grad", "check", "train", "draw")
EXAMPLES = """\b
Examples:
  gradcli grad "(x + y)*z" --at x=-2,y=5,z=-4
  gradcli grad "sum((W @ x)**2)" --shape W=4x3 --shape x=3
  gradcli check layers.py:affine_forward --data point.npz
  gradcli train samples/classifier.grad --lr 0.5 --steps 2000
  gradcli draw "max(x, y)*z" --output circuit.svg

Exit status: 0 pass, 1 fail, 2 error, 3 undecided.
"""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"gradcli.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        wants_json = "--format=json" in ctx.args or ("--format", "json") in pairwise(ctx.args)
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except GradError as error:
            _report(error, wants_json)
        except MemoryError:
            message = "there is not enough memory for this; use smaller shapes"
            _report(GradError(message), wants_json)
        except click.UsageError as error:
            if not wants_json:
                raise
            _report(GradError(error.format_message()), wants_json)
        except BrokenPipeError:
            # Nothing more can be written, not even by Python as it shuts down.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            sys.exit(130)
        except click.exceptions.Exit:
            raise
        except Exception as error:  # Python would exit with 1, which here means a wrong gradient
            _report(GradError(f"a fault in gradcli stopped this run: {error!r}"), wants_json)
        sys.exit(2)


def _report(error: GradError, as_json: bool) -> None:
    from gradcli.views.console import print_error
    from gradcli.views.json import error_json

    print_error(error)
    if as_json:
        click.echo(error_json(error))


@click.group(cls=_Commands, epilog=EXAMPLES, context_settings={"help_option_names": ["--help"]})
@click.version_option(gradcli.__version__, prog_name="gradcli", message="%(prog)s %(version)s")
def main() -> None:
    """Write backprop code line by line, and check any gradient."""


def run() -> None:
    # Importing SymPy makes very many objects and no garbage; collecting among them is wasted.
    gc.set_threshold(500_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors=SPELL_OUT)  # type: ignore[union-attr]
    try:
        # On Windows, Click would take the expression x*y for a pattern of file names.
        main(prog_name="gradcli", windows_expand_args=False)
    finally:
        gc.freeze()
