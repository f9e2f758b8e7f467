"""The Python interface. Each function imports its own workflow: a check does without SymPy."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gradcli.core.errors import GradError
from gradcli.core.point import Point, parse_names
from gradcli.core.report import GradReport, TargetReport
from gradcli.views.display import Displayed

if TYPE_CHECKING:
    from gradcli.adapters.conventions.records import Named
    from gradcli.adapters.parameters.arguments import Wrt
    from gradcli.emit.options import Framework, Style
    from gradcli.transform.derivation import Lines

Function = Callable[..., Any]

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


@dataclass(repr=False)
class CheckReport(Displayed, TargetReport):
    """A result that prints as `gradcli check` shows it."""

    def __rich__(self) -> Any:
        from gradcli.views.check.terminal import report_view

        return report_view(self)

    def __bool__(self) -> bool:
        return self.status == "pass"


def differentiate(
    source: Any,
    at: Mapping[Any, Any] | None = None,
    wrt: Sequence[Any] | str | None = None,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
    style: "Style" = "function",
    fuse: bool = True,
    lines: "Lines | None" = None,
    to: "Framework" = "numpy",
    jacobian: bool = False,
    hessian: bool = False,
) -> Report:
    """Write the backward pass of `source`, run it at a point, and check it.

    `source` is text in the language, a SymPy expression or a Python function. `at` maps names or
    symbols to numbers, arrays, text such as "randn(3)", or dicts and lists of those; other inputs
    are drawn from `seed`. The report has `status`, `value`, `gradients` and `code`, and is true
    only if it passes. Bad input raises `GradError`.
    """
    from gradcli.emit.options import CodeOptions
    from gradcli.read.from_sympy import as_source
    from gradcli.workflows.grad import grad_report

    options = CodeOptions(style, fuse, lines, to, jacobian, hessian)
    point = _point(at, shapes, wrt, seed)
    is_sympy = str(type(source).__module__).startswith("sympy") or hasattr(source, "free_symbols")
    if not isinstance(source, str) and (is_sympy or not callable(source)):
        source = as_source(source, point)
    with _ONE_AT_A_TIME:
        # Past its limit a Jacobian is refused, while `hessp` is of use at any size.
        report = grad_report(source, point, options=options, wants_code=not jacobian)
    return Report(**vars(report))


def check_answer(
    formula: str,
    answer: str,
    at: Mapping[Any, Any] | None = None,
    wrt: Sequence[Any] | str | None = None,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
    points: int = 0,
) -> CheckReport:
    """Check the derivative of a formula: one formula for one input, or "dx = ...; dy = ...".

    The report is true only if it passes. Otherwise its `hint` has the slip and the right answer.
    Bad input raises `GradError`.
    """
    from gradcli.workflows.check import answer_report

    if not isinstance(formula, str) or not isinstance(answer, str):
        raise GradError("formula and answer must be text; for functions, use check_gradient")
    with _ONE_AT_A_TIME:
        report = answer_report(formula, answer, _point(at, shapes, wrt, seed), points=points)
    return CheckReport(**vars(report))


def check_gradient(
    f: Function,
    grad: Function | None,
    *args: Any,
    wrt: "Wrt" = None,
    seed: int = 0,
    hess: Function | None = None,
    hessp: Function | None = None,
    order: int = 1,
    dtype: str | None = None,
    against: Function | None = None,
) -> CheckReport:
    """Check `grad(*args)` against `f`. With `grad=None`, `f` returns `(value, gradients)`.

    `wrt` picks inputs by name or position, and the other keywords are the command's options. The
    report's `status` is pass, fail, undecided or error, and the report is true only if it passes.
    """
    from gradcli.adapters.conventions.records import Named

    named = Named(f, grad, hess=hess, hessp=hessp, order=order)
    return _report_on(named, args, wrt, seed, dtype, against)


def check_layer(
    forward: Any,
    backward: Function | None,
    *args: Any,
    wrt: "Wrt" = None,
    seed: int = 0,
    loss: Function | None = None,
    order: int = 1,
    dtype: str | None = None,
    against: Function | None = None,
) -> CheckReport:
    """Check `backward(dout, cache)` against `forward(*args)`, which returns `(out, cache)`.

    With `backward=None`, `forward` is a class or an object that has both methods.
    """
    from gradcli.adapters.conventions.records import Named

    named = Named(forward, backward=backward, loss=loss, order=order)
    return _report_on(named, args, wrt, seed, dtype, against, is_layer=True)


def assert_gradient(f: Function, grad: Function | None, *args: Any, **options: Any) -> CheckReport:
    """As `check_gradient`, but raise `AssertionError` with the report unless it passes."""
    __tracebackhide__ = True  # pytest then points at the caller
    return _passed(check_gradient(f, grad, *args, **options))


def assert_layer(
    forward: Any, backward: Function | None, *args: Any, **options: Any
) -> CheckReport:
    """As `check_layer`, but raise `AssertionError` with the report unless it passes."""
    __tracebackhide__ = True
    return _passed(check_layer(forward, backward, *args, **options))


def _point(
    at: Mapping[Any, Any] | None,
    shapes: Mapping[str, Sequence[int]] | None,
    wrt: Sequence[Any] | str | None,
    seed: int,
) -> Point:
    wanted = parse_names([wrt]) if isinstance(wrt, str) else wrt
    return Point(
        {str(name): value for name, value in (at or {}).items()},
        {str(name): tuple(shape) for name, shape in (shapes or {}).items()},
        tuple(map(str, wanted)) if wanted else None,
        seed,
    )


def _report_on(
    named: "Named",
    args: Sequence[Any],
    wrt: "Wrt",
    seed: int,
    dtype: str | None,
    against: Function | None,
    is_layer: bool = False,
) -> CheckReport:
    from gradcli.adapters import Subject
    from gradcli.adapters.conventions import CLASS_CONVENTIONS, CONVENTIONS, target_for
    from gradcli.workflows.check import subject_report

    is_class = is_layer and named.backward is None
    target = target_for(named, CLASS_CONVENTIONS if is_class else CONVENTIONS)
    return CheckReport(**vars(subject_report(Subject.of(target, args, wrt, seed), dtype, against)))


def _passed(report: CheckReport) -> CheckReport:
    __tracebackhide__ = True
    if not report:
        raise AssertionError(f"gradient check: {report.status}\n{report}")
    return report
