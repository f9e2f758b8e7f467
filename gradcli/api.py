"""`gradcli.differentiate`."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from gradcli.core.errors import GradError
from gradcli.core.point import Point
from gradcli.core.report import GradReport
from gradcli.emit.plan import Style
from gradcli.read.from_sympy import as_source
from gradcli.views.display import Displayed
from gradcli.workflows.grad import grad_report

_ONE_AT_A_TIME = threading.Lock()  # threads would change each other's precision in mpmath


class Report(Displayed, GradReport):
    """A result that prints as `gradcli grad` shows it."""

    def __rich__(self) -> Any:
        from gradcli.views.grad.terminal import report_view

        return report_view(self)

    def __bool__(self) -> bool:
        return self.status == "pass"

    def markdown(self, explain: bool = False) -> str:
        """The report with LaTeX formulas; `explain` adds the chain rule, a stage at a time."""
        from gradcli.views.grad.markdown import report_markdown

        return report_markdown(self, explain)

    def _repr_markdown_(self) -> str:
        return self.markdown()


def differentiate(
    source: Any,
    at: Mapping[Any, Any] | None = None,
    wrt: Sequence[Any] | str | None = None,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
    style: Style = "function",
    fuse: bool = True,
    jacobian: bool = False,
) -> Report:
    """Write the backward pass of `source`, run it at a point, and check it.

    `source` is text in the language or a SymPy expression. `at` maps names or symbols to numbers,
    arrays, or text such as "randn(3)"; other inputs are drawn from `seed`. The report has `status`,
    `value`, `gradients` and `code`, and is true only if it passes. Bad input raises `GradError`.
    """
    if style not in ("function", "layer", "gate"):
        raise GradError(f"style must be function, layer or gate, not {style!r}")
    wanted = wrt.replace(",", " ").split() if isinstance(wrt, str) else wrt
    point = Point(
        {str(name): value for name, value in (at or {}).items()},
        {str(name): tuple(shape) for name, shape in (shapes or {}).items()},
        tuple(map(str, wanted)) if wanted else None,
        seed,
    )
    text = source if isinstance(source, str) else as_source(source, point)
    with _ONE_AT_A_TIME:
        report = grad_report(text, point, style=style, fuse=fuse, jacobian=jacobian)
    return Report(**vars(report))
