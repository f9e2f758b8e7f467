"""The explanation in a terminal."""

import ast
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from gradcli.core.report import GradReport, LoopLine
from gradcli.views.console import GRADIENT
from gradcli.views.explain.steps import ExplainedStage, Explanation, Fork, Link, explain
from gradcli.views.grad.terminal import heading, report_view
from gradcli.views.numbers import number, summary

_Line = tuple[int, Text]  # with its indent
_STEP, _DETAIL = 4, 6


def _factor(code: str) -> str:
    tree = ast.parse(code, mode="eval").body
    return f"({code})" if isinstance(tree, ast.BinOp | ast.IfExp | ast.Compare) else code


def _term(value: float) -> str:
    return f"({number(value)})" if value < 0 else number(value)


def _warning(words: str) -> Text:
    return Text(f"! {words}", "yellow")


def _fork(fork: Fork, indent: int) -> Iterator[_Line]:
    terms = " + ".join(map(_term, fork.shares))
    total = (summary(fork.total), GRADIENT)
    yield indent, Text(fork.words, "cyan")
    start = f"{fork.gradient} = {terms} = " if terms else f"{fork.gradient} comes to "
    yield _STEP, Text.assemble(start, total)


def _link(link: Link, upstream: str, width: int) -> Iterator[_Line]:
    yield from ((_STEP, Text(role, "cyan")) for role in link.roles)
    yield from ((_STEP, Text(line)) for line in link.lines)
    if not link.lines and not link.product:
        yield _STEP, Text(f"{link.gradient}:")
    if product := link.product:
        sets = "+=" if link.adds else "="
        rule = Text(f"{link.gradient} {sets} {_factor(link.local)} × {upstream}")
        start = f"at {product.entry}: " if product.entry else "= "
        numbers = Text.assemble(
            f"{start}{number(product.local)} × {_term(product.upstream)} = ",
            (number(product.result), GRADIENT),
        )
        if product.entry or _STEP + cell_len(f"{rule} {numbers}") > width:
            yield from ((_STEP, rule), (_DETAIL, numbers))
        else:
            yield _STEP, Text.assemble(rule, " ", numbers)
    yield from ((_DETAIL, Text(remark, "dim")) for remark in link.remarks)
    if link.warning:
        yield _STEP, _warning(link.warning)


def _loop_lines(lines: list[LoopLine], indent: int, style: str = "") -> Iterator[_Line]:
    for line in lines:
        code = line.code.lstrip()
        stage = f"  ({line.number})" if line.number else ""
        yield indent + len(line.code) - len(code), Text.assemble((code, style), (stage, "dim"))


def _step(step: ExplainedStage, width: int) -> Iterator[_Line]:
    if step.skipped:
        yield from ((0, Text()), (0, Text(f"... {step.skipped:,} more stages", "dim")))
    yield 0, Text()
    loop = step.stage.loop
    if loop:
        yield from _loop_lines(loop.forward, 0, "bold")
    else:
        yield 0, Text(f"({step.stage.number}) {step.stage.code}", "bold")
    if step.fork:
        yield from _fork(step.fork, _STEP)
    yield _STEP, Text(step.role, "cyan")
    if loop:
        yield from _loop_lines(loop.backward, _STEP)
    for link in step.links:
        yield from _link(link, step.stage.gradient_name, width)
    if step.more_links:
        yield _STEP, Text(f"... and {step.more_links:,} more inputs", "dim")


class _Steps:
    def __init__(self, explanation: Explanation) -> None:
        self._explanation = explanation

    def _lines(self, width: int) -> Iterator[_Line]:
        yield 0, Text(self._explanation.opening)
        for step in self._explanation.steps:
            yield from _step(step, width)
        if self._explanation.forks or self._explanation.warnings:
            yield 0, Text()
        for fork in self._explanation.forks:
            yield from _fork(fork, 0)
        yield from ((0, _warning(words)) for words in self._explanation.warnings)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for indent, text in self._lines(options.max_width):
            for line in text.wrap(console, max(options.max_width - indent, 1)):
                line.rstrip()
                yield Text.assemble(" " * indent, line)


def explained_view(report: GradReport) -> RenderableType:
    """The usual report, with the chain rule between the stages and the code that it leads to."""
    return report_view(report, heading("Chain rule"), _Steps(explain(report)))
