"""`gradcli grad`."""

import sys
from typing import Any

import click

from gradcli.cli.options import (
    format_option,
    fuse_option,
    lines_option,
    point_options,
    read_source,
    refuse_overwriting,
)
from gradcli.cli.staleness import RepeatableCommand, stale_note
from gradcli.core.errors import GradError
from gradcli.core.files import write_whole
from gradcli.core.point import Point
from gradcli.core.seals import refuse_unsealed

EXAMPLES = """\b
Examples:
  gradcli grad "(x + sigmoid(y))/(sigmoid(x) + (x + y)^2)" --at x=3,y=-4
  gradcli grad "sum((W @ x)**2)" --shape W=4x3 --shape x=3 --wrt W
  gradcli grad model.py:loss --shape x=2,params.W=4x2,params.b=4 --wrt params
  gradcli grad samples/neuron.grad --explain --format markdown
  gradcli grad samples/two_layer.grad --emit two_layer.py --style layer

Exit status: 0 pass, 1 fail, 2 error, 3 undecided.
"""


@click.command(cls=RepeatableCommand, epilog=EXAMPLES)
@click.argument("source")
@point_options
@click.option("--emit", metavar="FILE|-", help="Write the code as a standalone module.")
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if the --emit FILE is stale.")
@click.option(
    "--style",
    type=click.Choice(["function", "layer", "gate", "scipy"]),
    default="function",
    show_default=True,
    help="value_and_grad, forward and backward, a class, or functions for scipy.optimize.",
)
@click.option(
    "--to",
    type=click.Choice(["numpy", "torch", "jax"]),
    default="numpy",
    show_default=True,
    help="The library that the code is for.",
)
@fuse_option
@lines_option
@click.option("--jacobian", is_flag=True, help="Also show the whole Jacobian, if it is small.")
@click.option("--hessian", is_flag=True, help="Also give the second derivatives.")
@click.option("--explain", is_flag=True, help="Walk through the chain rule, a stage at a time.")
@format_option("table", "json", "markdown")
def grad(
    source: str,
    point: Point,
    emit: str | None,
    check: bool,
    style: Any,
    to: Any,
    no_fuse: bool,
    lines: Any,
    jacobian: bool,
    hessian: bool,
    explain: bool,
    output_format: str,
) -> None:
    """Write the backward pass of SOURCE, run it and check it.

    SOURCE is an expression, a .grad file, FILE.py:FUNCTION, or - for standard input.
    """
    if explain and output_format == "json":
        raise GradError("--explain is for reading: use it with --format table or markdown")
    if emit == "-" and (explain or output_format == "markdown"):
        raise GradError("--emit - prints the code alone; to see the report too, use --emit FILE")
    if check and emit in (None, "", "-"):
        raise GradError("--check compares a file with what would be written: add --emit FILE")
    text, path = read_source(source)

    from gradcli.core.report import EXIT_CODES
    from gradcli.emit.options import CodeOptions
    from gradcli.views.grad.formats import RENDERERS
    from gradcli.workflows.grad import grad_report

    if emit and emit != "-" and not check:
        refuse_overwriting(emit, path, *point.data_paths)
        refuse_unsealed(emit, ".py", "generated")
    options = CodeOptions(style, not no_fuse, lines, to, jacobian, hessian)
    report = grad_report(text, point, path, options, wants_code=bool(emit))
    if emit and check:
        if stale := stale_note(emit, report.code):
            click.echo(stale, err=True)
            if output_format == "json":
                report.notes.append(stale)
                RENDERERS[output_format](report, explain)
            sys.exit(EXIT_CODES["fail"])
        click.echo(f"{emit} is up to date", err=True)
    elif emit and emit != "-":
        write_whole(emit, report.code.encode())
        click.echo(f"wrote {emit}", err=True)

    if emit == "-" and output_format != "json":
        from gradcli.views.grad.shown import closing_line

        click.echo(report.code.encode(), nl=False)
        click.echo("\n".join([*report.notes, closing_line(report)]), err=True)
    else:
        RENDERERS[output_format](report, explain)
    sys.exit(EXIT_CODES[report.status])
