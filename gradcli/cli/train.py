"""`gradcli train`."""

import math
import os
import sys

import click

from gradcli.cli.options import (
    SourceCommand,
    format_option,
    point_options,
    read_source,
    refuse_overwriting,
)
from gradcli.core.data.sources import path_in
from gradcli.core.errors import GradError
from gradcli.core.files import refuse_unwritable
from gradcli.core.point import Point, parse_names
from gradcli.core.processes import prefer_one_blas_thread

EXAMPLES = """\b
Examples:
  gradcli train "(x - 3)^2 + (y + 1)^2" --lr 0.1 --steps 100
  gradcli train samples/two_layer.grad --lr 1e-4 --steps 2000 --save net.npz
  gradcli train samples/two_layer.grad --lr 1e-4 --data net.npz
  gradcli train model.grad --data X,y=train.csv --test X,y=test.csv --watch accuracy

Exit status: 0 done, 1 wrong gradient, 2 error or loss not finite, 3 undecided.
"""


@click.command(cls=SourceCommand, epilog=EXAMPLES)
@click.argument("source")
@point_options
@click.option("--lr", type=float, default=0.01, show_default=True, help="The learning rate.")
@click.option(
    "--steps",
    type=click.IntRange(min=0),
    default=1000,
    metavar="N",
    show_default=True,
    help="How many steps to take.",
)
@click.option("--watch", multiple=True, metavar="NAME", help="Report this stage after training.")
@click.option(
    "--test",
    multiple=True,
    metavar="DATA",
    help="Report the loss and the watched stages on this data too; written as for --data.",
)
@click.option("--save", metavar="FILE.npz", help="Save every input's last value, for --data.")
@format_option("table", "json")
def train(
    source: str,
    point: Point,
    lr: float,
    steps: int,
    watch: tuple[str, ...],
    test: tuple[str, ...],
    save: str | None,
    output_format: str,
) -> None:
    """Minimise SOURCE by gradient descent on the generated code.

    The gradient is checked once first. The inputs in --wrt or wrt(...) are trained; without
    either, every real input is, unless --data gives some of them.
    """
    prefer_one_blas_thread()
    text, path = read_source(source)
    if not 0 < lr < math.inf:
        raise GradError(f"--lr must be a positive number, not {lr}")
    if save:
        refuse_overwriting(save, path, *map(path_in, test))
        if not save.endswith(".npz"):
            raise GradError(
                f"--save writes an .npz file, so call it {os.path.splitext(save)[0]}.npz"
            )
        refuse_unwritable(save)

    from gradcli.core.report import EXIT_CODES
    from gradcli.views import training as view
    from gradcli.workflows.train import Training

    training = Training(text, point, path, save, parse_names(watch) or (), test)
    if training.status == "pass":
        with view.progress_bar(steps) as show:
            training.descend(lr, steps, show)
        if save:
            training.save(save)
    view.RENDERERS[output_format](training.outcome(lr), save)
    sys.exit(130 if training.interrupted else EXIT_CODES[training.status])
