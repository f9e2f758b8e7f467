"""What prints the report of `gradcli grad`, by `--format`. Each imports only what it needs."""

import sys
from collections.abc import Callable

from gradcli.core.report import GradReport


def _table(report: GradReport, explain: bool) -> None:
    from gradcli.views.console import make_console

    if explain:
        from gradcli.views.explain.text import explained_view

        make_console().print(explained_view(report))
    else:
        from gradcli.views.grad.terminal import report_view

        make_console().print(report_view(report))


def _json(report: GradReport, explain: bool) -> None:
    from gradcli.views.grad.json import report_json

    print(report_json(report), flush=True)


def _markdown(report: GradReport, explain: bool) -> None:
    from gradcli.views.grad.markdown import report_markdown

    # A Markdown file is UTF-8, whatever the terminal's encoding.
    sys.stdout.buffer.write(f"{report_markdown(report, explain)}\n".encode())
    sys.stdout.flush()


RENDERERS: dict[str, Callable[[GradReport, bool], None]] = {
    "table": _table,
    "json": _json,
    "markdown": _markdown,
}
