"""`gradcli check`."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

import click

from gradcli.cli.options import format_option, point_options, refuse_overwriting
from gradcli.files import write_whole
from gradcli.jobs import Job, find_jobs
from gradcli.point import Point

if TYPE_CHECKING:
    from gradcli.report import TargetReport

EXAMPLES = """\b
Examples:
  gradcli check samples
  gradcli check layers.py:affine_forward \\
      --shape x=4x3 --shape w=3x2 --shape b=2
  gradcli check scipy.optimize:rosen --grad rosen_der \\
      --at "x=[1.3, 0.7, 0.8]"
  gradcli check --format github --junit gradients.xml

Exit status: 0 pass, 1 fail, 2 error, 3 undecided.
"""


@click.command(epilog=EXAMPLES, short_help="Check hand-written gradients; find the wrong line.")
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@point_options
@click.option("--grad", metavar="NAME", help="The function that gives the target's gradient.")
@click.option("--backward", metavar="NAME", help="The target's backward(dout, cache).")
@click.option(
    "--points",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Also check at N further seeded points.",
)
@format_option("table", "json", "markdown", "github")
@click.option("--junit", metavar="FILE", help="Also write a JUnit XML report.")
def check(
    targets: tuple[str, ...],
    point: Point,
    grad: str | None,
    backward: str | None,
    points: int,
    output_format: str,
    junit: str | None,
) -> None:
    """Check hand-written gradients, and find the first wrong line.

    A TARGET is a .grad file, a folder of them, file.py:NAME or package.module:NAME. NAME is a
    function that returns (value, gradients), a function with --grad, an x_forward that has an
    x_backward, or a class with forward and backward. With no TARGET, those under [tool.gradcli]
    in pyproject.toml are checked.

    Python targets are imported and run. A .grad file is never executed.
    """
    jobs = find_jobs(targets, Job("", point, grad, backward, points))
    for job in jobs if junit else ():
        refuse_overwriting(str(junit), job.target, job.target.rpartition(":")[0], *job.point.data)
    reports = _run(jobs)

    from gradcli.report import EXIT_CODES, overall
    from gradcli.views.check_junit import reports_junit
    from gradcli.views.check_terminal import print_reports

    # First, so that a closed pipe cannot lose the file and a failed write leaves one JSON object.
    if junit:
        write_whole(junit, reports_junit(reports))
    if output_format == "table":
        print_reports(reports)
    else:
        view = import_module(f"gradcli.views.check_{output_format}")
        click.echo(getattr(view, f"reports_{output_format}")(reports))
    sys.exit(EXIT_CODES[overall(report.status for report in reports)])


def _run(jobs: Sequence[Job]) -> list["TargetReport"]:
    from gradcli.checking import check_job
    from gradcli.views.check_progress import progress_bar

    reports, folder = [], os.getcwd()
    with _stdout_to_stderr(), progress_bar(len(jobs)) as begin:
        for job in jobs:
            reports.append(check_job(job, begin(job.target)))
            os.chdir(folder)  # in case the target moved
    return reports


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Keep the report clean of what a target's C code or child process prints."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
