"""The explanation in Markdown, with each gradient written as the partial derivative that it is."""

from collections.abc import Iterator

from gradcli.core.report import GradReport, LoopLine
from gradcli.views.explain.steps import ExplainedStage, Fork, Link, explain
from gradcli.views.latex import Latex, name_latex, number_latex, partial, statement_latex
from gradcli.views.markdown import escape, fenced
from gradcli.views.numbers import norm

_LOSS = r"\mathcal{L}"


def _sentence(words: str) -> str:
    return f"{escape(words)}."


def _term(value: float) -> str:
    return f"({number_latex(value)})" if value < 0 else number_latex(value)


def _fork(fork: Fork, latex: Latex) -> str:
    gradient = latex.of(fork.gradient)
    if fork.total.ndim:
        formula = rf"\left\lVert {gradient} \right\rVert = {number_latex(norm(fork.total))}"
    else:
        terms = " + ".join(map(_term, fork.shares))
        formula = " = ".join(filter(None, (gradient, terms, number_latex(fork.total))))
    return f"- {_sentence(fork.words)} ${formula}$"


def _link(link: Link, upstream: str, latex: Latex) -> Iterator[str]:
    # Code may start a sum with `=`, but as an equation that would be false.
    starts_sum = link.is_branch and not link.adds and len(link.lines) == 1
    lines = [line.replace(" = ", " += ", starts_sum) for line in link.lines]
    formulas, remarks = list(map(latex.of, lines)), list(map(_sentence, link.roles + link.remarks))
    if product := link.product:
        sets = r"\mathrel{+}=" if link.is_branch else "="
        times = r"\odot" if product.entry else r"\cdot"
        rule = f"{latex.of(link.gradient)} {sets} {latex.factor(link.local)} {times} {upstream}"
        local, result = number_latex(product.local), number_latex(product.result)
        numbers = rf"{local} \cdot {_term(product.upstream)} = {result}"
        formulas.append(rule if product.entry else f"{rule} = {numbers}")
        if product.entry:
            remarks.append(f"at {escape(product.entry)}: ${numbers}$")
    shown = formulas or [latex.of(link.gradient)]
    yield f"- {', '.join(f'${formula}$' for formula in shown)}"
    yield from (f"  - {remark}" for remark in remarks)
    if link.warning:
        yield f"  - **{_sentence(link.warning)}**"


def _code(lines: list[LoopLine]) -> str:
    return fenced("\n".join(line.code for line in lines), "python")


def _step(step: ExplainedStage, symbols: dict[str, str]) -> Iterator[str]:
    stage = step.stage
    latex = Latex(symbols, arrays=any(use.value.ndim for use in stage.gates))
    if step.skipped:
        yield f"... {step.skipped:,} more stages"
    if stage.loop:
        yield _code(stage.loop.forward)
        yield from (_sentence(step.role), _code(stage.loop.backward))
    else:
        yield f"**({stage.number})** ${statement_latex(stage)}$ — {_sentence(step.role)}"
    lines = [_fork(step.fork, latex)] if step.fork else []
    for link in step.links:
        lines += _link(link, latex.of(stage.gradient_name), latex)
    if step.more_links:
        lines.append(f"- ... and {step.more_links:,} more inputs")
    yield "\n".join(lines)


def explanation_blocks(report: GradReport) -> Iterator[str]:
    explanation, output = explain(report), name_latex(report.stages[-1].name)
    top = output if report.upstream is None else _LOSS
    symbols = {name: partial(top, name_latex(wire)) for name, wire in explanation.wires.items()}
    yield escape(explanation.opening)
    if report.upstream is not None:
        yield f"${_LOSS}$ stands for whatever loss follows ${output}$."
    for step in explanation.steps:
        yield from _step(step, symbols)
    if explanation.forks:
        yield "At the inputs:"
        yield "\n".join(_fork(fork, Latex(symbols)) for fork in explanation.forks)
    yield from (f"**{_sentence(words)}**" for words in explanation.warnings)
