"""Lets a report show itself at a Python prompt and in a notebook."""

import io
from typing import Any

from rich.console import Console

_WIDTH = 88


class Displayed:
    def __rich__(self) -> Any:
        raise NotImplementedError

    def _printed(self) -> Console:
        console = Console(
            file=io.StringIO(), width=_WIDTH, record=True, force_jupyter=False, highlight=False
        )
        console.print(self.__rich__())
        return console

    def __repr__(self) -> str:
        return "\n".join(line.rstrip() for line in self._printed().export_text().splitlines())

    def _repr_html_(self) -> str:
        frame = '<pre style="font-family:monospace;line-height:1.25">{code}</pre>'
        return self._printed().export_html(inline_styles=True, code_format=frame)
