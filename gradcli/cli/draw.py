"""`gradcli draw`."""

import os
import sys
from typing import TYPE_CHECKING, Any

import click

from gradcli.cli.options import (
    SourceCommand,
    fuse_option,
    lines_option,
    point_options,
    read_source,
    refuse_overwriting,
)
from gradcli.core.errors import GradError, located
from gradcli.core.files import write_whole
from gradcli.core.point import Point
from gradcli.core.seals import refuse_unsealed, sealed

if TYPE_CHECKING:
    from gradcli.graph.nodes import Program

EXAMPLES = """\b
Examples:
  gradcli draw "(x + y)*z" --at x=-2,y=5,z=-4
  gradcli draw samples/neuron.grad --no-fuse --output neuron.svg
  gradcli draw samples/lstm_step.grad --output lstm.dot

Exit status: 0 pass, 1 fail, 2 error, 3 undecided.
"""
MOST_WIRES, MOST_DOT_WIRES = 150, 2000


@click.command(cls=SourceCommand, epilog=EXAMPLES)
@click.argument("source")
@point_options
@fuse_option
@lines_option
@click.option("--output", metavar="FILE.svg|FILE.dot", help="Write a picture, or Graphviz source.")
def draw(source: str, point: Point, no_fuse: bool, lines: Any, output: str | None) -> None:
    """Draw the circuit of SOURCE, with its values and gradients.

    SOURCE is an expression, a .grad file, FILE.py:FUNCTION, or - for standard input.
    """
    suffix = os.path.splitext(output or "")[1].lower()
    if output is not None and suffix not in (".svg", ".dot"):
        raise GradError(f"--output needs a name that ends in .svg or .dot, not {output!r}")
    text, path = read_source(source)
    if output:
        refuse_overwriting(output, path, *point.data_paths)
        refuse_unsealed(output, suffix, "drawn")

    from gradcli.core.report import EXIT_CODES
    from gradcli.emit.options import CodeOptions
    from gradcli.views.circuit.text import circuit_view
    from gradcli.views.console import make_console
    from gradcli.views.grad.shown import closing_line
    from gradcli.workflows.grad import grad_report

    if isinstance(text, str):
        _refuse_long(text, path)
    report = grad_report(
        text,
        point,
        path,
        CodeOptions(fuse=not no_fuse, lines=lines),
        admit=lambda program: _refuse_large(program, suffix),
    )
    if output:
        from gradcli.views.circuit.formats import RENDERERS

        write_whole(output, sealed(RENDERERS[suffix](report), suffix).encode())
        click.echo(f"wrote {output}\n{closing_line(report)}", err=True)
    else:
        make_console().print(circuit_view(report))
    sys.exit(EXIT_CODES[report.status])


def _refuse_long(text: str, path: str) -> None:
    """Reading a very long source takes seconds, and counting its statements does not."""
    from gradcli.read.formulas.tokens import split_statements

    with located(text, path):
        count = len(split_statements(text))
    if count > 2 * MOST_DOT_WIRES:  # more than one for each wire and one for each input
        raise GradError(f"this source has {count:,} statements, too many to draw; try one layer")


def _refuse_large(program: "Program", suffix: str) -> None:
    from gradcli.gates import CONSTANT

    wires = sum(each.gate is not CONSTANT for node in program.nodes for each in node.operands)
    most = MOST_DOT_WIRES if suffix == ".dot" else MOST_WIRES
    if wires > most:
        advice = "draw one layer of it"
        if wires <= MOST_DOT_WIRES:
            advice += ", or write it for Graphviz with --output FILE.dot"
        raise GradError(
            f"this circuit has {wires:,} wires, too many to read (the limit is {most:,}); {advice}"
        )
