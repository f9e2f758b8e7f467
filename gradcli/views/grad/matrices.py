"""What is shown of a Hessian and of the matrices' checks, in every format."""

from collections.abc import Iterator

from gradcli.core import limits
from gradcli.core.report import Array, GradReport, MatrixCheck, Status, entry_label
from gradcli.views.json import plain
from gradcli.views.numbers import number

_METHODS = {"entries": "every entry compared", "directions": "compared along random directions"}


def shown_hessian(report: GradReport) -> Array | None:
    matrix = report.hessian
    return matrix if matrix is not None and matrix.size <= limits.SHOWN_ENTRIES else None


def entry_labels(report: GradReport) -> list[str]:
    shapes = [(name, check.backprop.shape) for name, check in report.checks.items()]
    return [entry_label(shapes, position) for position in range(report.parameters)]


def hessian_rows(report: GradReport) -> list[list[str]]:
    """The headings and then the rows, each led by its label; empty if there is none to show."""
    if (matrix := shown_hessian(report)) is None:
        return []
    labels = entry_labels(report)
    rows = ([label, *map(number, row + 0.0)] for label, row in zip(labels, matrix, strict=True))
    return [["", *labels], *rows]


def _details(check: MatrixCheck) -> Iterator[str]:
    if check.method:
        yield _METHODS[check.method]
    if check.status in ("pass", "rounded"):
        yield f"error {number(check.error, 1)}"
    if check.matrix is not None and check.matrix.size > limits.SHOWN_ENTRIES:
        yield "{} x {} is too large to show".format(*check.matrix.shape)


def matrix_lines(report: GradReport) -> Iterator[tuple[str, Status]]:
    for name, check in report.matrices.items():
        details = f" ({'; '.join(_details(check))})" if check.method else ""
        note = f": {check.note}" if check.note else ""
        yield f"{name}: {check.status}{details}{note}", check.status


def matrices_json(report: GradReport) -> dict[str, object]:
    found: dict[str, object] = {}
    if (matrix := shown_hessian(report)) is not None:
        found = {"hessian": plain(matrix), "hessian_labels": entry_labels(report)}
    for name, check in report.matrices.items():
        found |= {
            f"{name}_status": check.status,
            f"{name}_note": check.note,
            f"{name}_method": check.method,
            f"{name}_error": plain(check.error),
        }
    return found
