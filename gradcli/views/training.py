"""`gradcli train` at a terminal, and as JSON."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from rich.table import Table
from rich.text import Text

from gradcli.views.console import STATUS_STYLES, VALUE, make_console
from gradcli.views.json import SCHEMA, checks_json, dumps, plain
from gradcli.views.numbers import number, summary
from gradcli.views.table import CheckTable
from gradcli.views.words import counted
from gradcli.workflows.train import TrainingOutcome

_HEIGHT, _WIDEST = 10, 60
_BLOCKS = " ▁▂▃▄▅▆▇█"


@contextmanager
def progress_bar(steps: int) -> Iterator[Callable[[int, float], None]]:
    console = make_console(stderr=True)
    if not console.is_terminal:
        yield lambda step, loss: None
        return
    from rich.progress import Progress

    with Progress(console=console, transient=True, auto_refresh=False) as bar:
        task = bar.add_task("training", total=steps)
        yield lambda step, loss: bar.update(
            task, completed=step, description=f"loss {loss:<9.4g}", refresh=True
        )


def loss_curve(losses: Sequence[float], width: int, blocks: str = _BLOCKS) -> list[str]:
    """Bars of the loss over the steps, on a log scale when it spans over two decades."""
    columns = min(width, len(losses))
    picked = np.array(losses)[np.linspace(0, len(losses) - 1, columns).round().astype(int)]
    is_log = picked.min() > 0 and picked.max() > 100 * picked.min()
    scaled = np.log(picked) if is_log else picked / 2  # halved, so that the span cannot overflow
    span = (scaled.max() - scaled.min()) or 1.0
    eighths = (1 + (scaled - scaled.min()) / span * (8 * _HEIGHT - 1)).round().astype(int)
    labels = {_HEIGHT - 1: number(picked.max(), 3), 0: number(picked.min(), 3)}
    rows = [
        f"{labels.get(row, ''):>9} |{''.join(blocks[n] for n in np.clip(eighths - 8 * row, 0, 8))}"
        for row in reversed(range(_HEIGHT))
    ]
    last = f"step {len(losses) - 1:,}"
    return [
        "Loss (log scale)" if is_log else "Loss",
        *(row.rstrip() for row in rows),
        f"{'':>10} 0 {last:>{max(columns - 2, 0)}}",
    ]


def _scores_table(outcome: TrainingOutcome) -> Table:
    rows = outcome.watched
    table = Table("", "train", box=None, pad_edge=False)
    if outcome.test_loss is not None:
        table.add_column("test")
        if "loss" not in rows:
            table.add_row("loss", number(outcome.report.losses[-1]), number(outcome.test_loss))
    for name, values in rows.items():
        table.add_row(Text(name), *(Text(summary(value)) for value in values.values()))
    return table


def print_training(outcome: TrainingOutcome, saved: str | None) -> None:
    report = outcome.report
    console, style = make_console(), STATUS_STYLES[report.status]
    if not report.losses:
        console.print(CheckTable(report.checks))
        console.print(Text(f"{report.status}: not training; start from another point", style))
        return
    size = counted(report.parameters, "parameter")
    console.print(Text(f"pass: the gradient agrees with both references ({size})\n", style))
    blocks = "    #####" if console.options.ascii_only else _BLOCKS
    title, *rows, axis = loss_curve(report.losses, max(min(console.width - 12, _WIDEST), 2), blocks)
    console.print(Text(title, "bold"), Text("\n".join(rows), VALUE), Text(axis), sep="\n")
    steps = f"{len(report.losses) - 1:,} steps"
    if report.interrupted:
        steps += ", then interrupted"
    console.print(f"\nloss {number(report.losses[0])} -> {number(report.losses[-1])} in {steps}")
    if outcome.advice:
        console.print(Text(outcome.advice, STATUS_STYLES["undecided"]))
    if report.parameters <= 12:
        console.print(", ".join(f"{name} = {summary(v, 8)}" for name, v in report.trained.items()))
    if outcome.watched or outcome.test_loss is not None:
        console.print()
        console.print(_scores_table(outcome))
    if saved:
        console.print(f"saved {saved}")


def training_json(outcome: TrainingOutcome) -> str:
    report = outcome.report
    watched = {
        name: {data: plain(value) for data, value in values.items()}
        for name, values in outcome.watched.items()
    }
    return dumps(
        {
            "schema": SCHEMA,
            "status": report.status,
            "losses": report.losses,
            "parameters": report.parameters,
            "interrupted": report.interrupted,
            **({"watched": watched} if watched else {}),
            **({} if outcome.test_loss is None else {"test_loss": plain(outcome.test_loss)}),
            **({"advice": outcome.advice} if outcome.advice else {}),
            **({} if report.losses else {"gradients": checks_json(report.checks)}),
        }
    )


RENDERERS: dict[str, Callable[[TrainingOutcome, str | None], None]] = {
    "table": print_training,
    "json": lambda outcome, saved: print(training_json(outcome), flush=True),
}
