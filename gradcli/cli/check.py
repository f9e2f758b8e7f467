"""`gradcli check`."""

import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from gradcli.cli.options import SourceCommand, format_option, point_options
from gradcli.core.files import refuse_foreign_file, refuse_unwritable, write_whole
from gradcli.core.point import Point
from gradcli.core.processes import Lost, run_apart, use_one_blas_thread
from gradcli.workflows.jobs import Job, find_jobs

if TYPE_CHECKING:
    from gradcli.core.report import TargetReport

EXAMPLES = """\b
Examples:
  gradcli check "x^2*sin(x)" --grad "2*x*sin(x)"
  gradcli check "x*exp(y)" --grad "dx = exp(y); dy = x*exp(y)"
  gradcli check samples
  gradcli check layers.py
  gradcli check layers.py:affine_forward \\
      --shape x=4x3 --shape w=3x2 --shape b=2
  gradcli check scipy.optimize:rosen --grad rosen_der \\
      --at "x=[1.3, 0.7, 0.8]"
  gradcli check --format github --junit gradients.xml

Exit status: 0 pass, 1 fail, 2 error, 3 undecided.
"""


@click.command(
    cls=SourceCommand,
    epilog=EXAMPLES,
    short_help="Check hand-written gradients; find the wrong line.",
)
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@point_options
@click.option(
    "--grad",
    metavar="NAME|ANSWER",
    help="The gradient: a Python target's function, or a formula's derivative.",
)
@click.option("--backward", metavar="NAME", help="The target's backward(dout, cache).")
@click.option("--loss", metavar="NAME", help="The cost that follows the target's forward pass.")
@click.option("--hess", metavar="NAME", help="Also check this Hessian, hess(x).")
@click.option("--hessp", metavar="NAME", help="Also check this product, hessp(x, p).")
@click.option(
    "--order", type=click.IntRange(1, 2), metavar="2", help="Also check the double backward pass."
)
@click.option(
    "--dtype",
    metavar="NAME",
    help="Run the target in float64, float32, float16 or bfloat16.",
)
@click.option("--against", metavar="TARGET", help="Compare with this reference function.")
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
    output_format: str,
    junit: str | None,
    **options: Any,
) -> None:
    """Check hand-written gradients, and find the first wrong line.

    A TARGET is a .grad file, a folder of them, file.py:NAME or package.module:NAME. NAME is a
    function that returns (value, gradients), a function with --grad, an x_forward that has an
    x_backward, or a class with forward and backward. With no TARGET, those under [tool.gradcli]
    in pyproject.toml are checked.

    With no NAME, every gradient found in the file is checked. A notebook (.ipynb) serves as a
    file: only its imports, definitions and constants are run.

    With --grad ANSWER, a TARGET is a formula or a .grad file, and ANSWER is its derivative: one
    formula for one input, or "dx = ...; dy = ...".

    Python targets are imported and run, each in a process of its own.
    A .grad file is never executed.
    """
    if junit:
        refuse_unwritable(junit)
        refuse_foreign_file(
            junit,
            _is_junit_report,
            "is not a JUnit report, so --junit will not replace it",
            "give the report a name of its own, as in --junit gradients.xml",
        )
    source_of = click.get_current_context().get_parameter_source
    typed = [name for name in ("seed", "points") if source_of(name) is not ParameterSource.DEFAULT]
    jobs = find_jobs(targets, Job("", point, **options), typed)
    reports = _run(jobs)

    from gradcli.core.report import EXIT_CODES, overall
    from gradcli.views.check.formats import RENDERERS
    from gradcli.views.check.junit import reports_junit

    # First, so that a closed pipe cannot lose the file and a failed write leaves one JSON object.
    if junit:
        write_whole(junit, reports_junit(reports))
    RENDERERS[output_format](reports)
    sys.exit(EXIT_CODES[overall(report.status for report in reports)])


def _run(jobs: Sequence[Job]) -> list["TargetReport"]:
    """Python targets run apart. A .grad file is never executed, so it needs no process."""
    if any(job.is_python for job in jobs):
        use_one_blas_thread()

    from gradcli.views.check.progress import ProgressBar
    from gradcli.workflows.check import check_job, lost_report
    from gradcli.workflows.whole_files import with_files_opened

    entries = with_files_opened(jobs)
    python = [job for job in entries if isinstance(job, Job) and job.is_python]
    with closing(ProgressBar(len(entries))) as bar:
        results = iter(run_apart(check_job, python, lambda job, done: bar.show(job.target, done)))
        reports, done = [], len(python)
        with bar.kept_moving():
            for job in entries:
                if not isinstance(job, Job):
                    reports.append(job)
                    continue
                if job in python:
                    result = next(results)
                else:
                    bar.show(job.target, done)
                    result, done = check_job(job), done + 1
                reports.append(lost_report(job, result) if isinstance(result, Lost) else result)
    return reports


def _is_junit_report(path: Path) -> bool:
    from xml.etree.ElementTree import ParseError, iterparse

    try:
        with open(path, "rb") as file:
            _, root = next(iterparse(file, ["start"]))
    except (OSError, ParseError, ValueError, LookupError):
        return False
    return root.tag in ("testsuites", "testsuite")
