"""What prints the reports of `gradcli check`, by `--format`."""

from collections.abc import Callable, Sequence

from gradcli.core.report import TargetReport
from gradcli.views.check.github import reports_github
from gradcli.views.check.json import reports_json
from gradcli.views.check.markdown import reports_markdown
from gradcli.views.check.terminal import print_reports

RENDERERS: dict[str, Callable[[Sequence[TargetReport]], None]] = {
    "table": print_reports,
    "json": lambda reports: print(reports_json(reports), flush=True),
    "markdown": lambda reports: print(reports_markdown(reports), flush=True),
    "github": lambda reports: print(reports_github(reports), flush=True),
}
