"""`gradcli grad --emit FILE --check`."""

import shlex

import click

from gradcli.cli.options import SourceCommand
from gradcli.core.seals import staleness

_TYPED = "gradcli.typed"


class RepeatableCommand(SourceCommand):
    """Keeps its arguments as they were typed."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_TYPED] = list(args)
        return super().parse_args(ctx, args)


def stale_note(path: str, code: str) -> str:
    """What is amiss with the file and the command that mends it, or nothing."""
    if not (complaint := staleness(path, code)):
        return ""
    words = [word for word in click.get_current_context().meta[_TYPED] if word != "--check"]
    return f"{complaint}: {shlex.join(['gradcli', 'grad', *words])}"
