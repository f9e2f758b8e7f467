import re

import pytest
from markdown_it import MarkdownIt
from support.viewing import (
    AWKWARD,
    AWKWARD_NAMES,
    SAMPLES,
    assert_snapshot,
    run,
    sample,
    sample_path,
)

import gradcli
from gradcli.views.latex import Latex
from gradcli.views.markdown import escape

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def inline_parts(markdown):
    return [part for token in PARSER.parse(markdown) for part in token.children or []]


@pytest.mark.parametrize("name", ["add_multiply", "squared_norm"])
def test_snapshot(name):
    result = run("grad", sample_path(name), "--explain", "--format", "markdown")
    assert result.exit_code == 0
    # The last digit of an error depends on the order in which NumPy adds.
    assert_snapshot(f"markdown_{name}.md", re.sub(r"\de-1[67] \|", "0 |", result.output))


@pytest.mark.parametrize(
    "text",
    [
        "__a__ *b* `c` ~~d~~",
        "[a](b) <b>c</b> &amp;",
        "a | b $x$ \\",
        "# a",
        "- a",
        "1. a",
        "> a",
        "---",
    ],
)
def test_escaped_text_is_shown_as_it_is(text):
    tokens = PARSER.parse(escape(text))
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert [(part.type, part.content) for part in tokens[1].children] == [("text", text)]


@pytest.mark.parametrize(
    ("code", "latex"),
    [
        ("f = (a + b) / c**2", r"f = \frac{a + b}{c^{2}}"),
        ("a - (b - c)", r"a - \left(b - c\right)"),
        ("(-a)**2", r"\left(-a\right)^{2}"),
        ("(a**b)**c", r"\left(a^{b}\right)^{c}"),
        ("(a * b) @ W1.T", r"\left(a \cdot b\right)\ W _ {1}^{\top}"),
        ("a > 0 and b < 1", r"\left(a > 0\right) \land \left(b < 1\right)"),
        ("x̂_1", r"\mathrm{\text{x̂}\underline{\ }1}"),
        ("np.outer(u, v)", r"u\ v^{\top}"),
        ("math.sqrt(lambda_) * θ", r"\sqrt{\lambda} \cdot \theta"),
        ("a * 2.5e-09", r"a \cdot \left(2.5 \times 10^{-9}\right)"),
        ("x.sum(axis=0)", r"\mathrm{sum}\left(x, \mathrm{axis}{=}0\right)"),
    ],
)
def test_latex(code, latex):
    assert Latex().of(code) == latex


def assert_formulas_survive(markdown):
    """A renderer that reads the Markdown first must leave every formula as it was."""
    prose = re.sub(r"(?ms)^```.*?^```$", "", markdown)
    formulas = re.findall(r"(?<!\\)\$([^$]+)\$", prose)
    shown = "".join(part.content for part in inline_parts(prose))
    assert formulas
    for formula in formulas:
        assert formula.strip() in shown
        assert formula.count("{") == formula.count("}")
        assert formula.count(r"\left") == formula.count(r"\right")


@pytest.mark.parametrize("name", SAMPLES)
def test_the_formulas_of_the_samples_survive(name):
    assert_formulas_survive(sample(name).markdown(explain=True))


def test_names_stay_text():
    markdown = gradcli.differentiate(AWKWARD).markdown(explain=True)
    assert_formulas_survive(markdown)
    parts = inline_parts(markdown)
    assert {part.type for part in parts} <= {"text", "strong_open", "strong_close", "softbreak"}
    assert {part.content for part in parts} >= set(AWKWARD_NAMES)


@pytest.mark.parametrize("name", AWKWARD_NAMES[:-1])
def test_any_name_has_a_closed_form(name):
    markdown = gradcli.differentiate(f"sin({name})*max({name}, y)").markdown()
    assert markdown.count("$$") == 4
    assert_formulas_survive(markdown)


def test_long_programs_are_summarised():
    markdown = gradcli.differentiate("h = x\n" + "h = sin(h)\n" * 80).markdown(explain=True)
    assert "60 more stages" in markdown and "more lines" in markdown


def test_a_jacobian_is_written_out():
    report = gradcli.differentiate("x = [1, 2]; x**2", jacobian=True)
    assert "[[2, 0],\n [0, 4]]" in report.markdown()


def test_a_notebook_can_have_html_or_markdown():
    report = sample("add_multiply")
    assert "<pre" in report._repr_html_() and "$q = x + y$" in report._repr_markdown_()
