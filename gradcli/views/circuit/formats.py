"""What writes the file of `gradcli draw --output`, by its suffix."""

from collections.abc import Callable

from gradcli.core.report import GradReport
from gradcli.views.circuit.dot import circuit_dot
from gradcli.views.circuit.parts import circuit_of
from gradcli.views.circuit.svg import circuit_svg

RENDERERS: dict[str, Callable[[GradReport], str]] = {
    ".svg": lambda report: circuit_svg(circuit_of(report), report.source),
    ".dot": lambda report: circuit_dot(circuit_of(report)),
}
