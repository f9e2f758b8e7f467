import pytest
from rich.cells import cell_len
from support.viewing import AWKWARD, SAMPLES, assert_snapshot, run, sample, sample_path, tangle

import gradcli
from gradcli.views.explain.steps import explain


def explained(source, *words, columns=200):
    result = run("grad", source, "--explain", *words, columns=columns)
    return result.output[result.output.index("Chain rule") : result.output.index("\nCode")]


@pytest.mark.parametrize(
    ("name", "columns"),
    [("add_multiply_max", 80), ("staged_quotient", 60), ("softmax_classifier", 80)],
)
def test_snapshot(name, columns):
    shown = explained(sample_path(name), columns=columns)
    assert max(map(cell_len, shown.splitlines())) <= columns
    assert_snapshot(f"explain_{name}_{columns}.txt", shown)


def test_the_numbers_shown_multiply_and_add_up():
    products, forks = [], []
    for report in (*map(sample, SAMPLES), *map(tangle, range(15))):
        found = explain(report)
        products += [link.product for step in found.steps for link in step.links if link.product]
        forks += [f for f in (*found.forks, *(s.fork for s in found.steps)) if f and f.shares]
    assert len(products) > 200 and len(forks) > 15
    assert all(p.local * p.upstream == pytest.approx(p.result) for p in products)
    assert all(sum(fork.shares) == pytest.approx(float(fork.total)) for fork in forks)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("W = randn(4, 3); X = randn(3, 2); W @ X", "of size 2, as (4×2) @ (2×3)"),
        ("W = randn(4, 3); X = randn(3, 2); W @ X", "of size 4, as (3×4) @ (4×2)"),
        ("W = randn(4, 3); x = randn(3); W @ x", "so it is (4) outer (3)"),
        ("W = randn(4, 3); x = randn(4); x @ W", "(4×3) @ (3) sums over their axis of size 3"),
        ("W = randn(4, 3); X = randn(5, 2, 4); X @ W", "the batch that shares W"),
        ("b = randn(4, 1); X = randn(2, 4, 3); X + b", "so sum over axes 0, 2"),
        ("X = randn(4, 3); X * s", "so sum over all entries"),
        ("x = 9; sigmoid(x)", "saturated sigmoid: its slope is 0.0001234"),
        ("x = [9, 0, -9]; sum(tanh(x))", "saturated tanh: its slope is under 0.01 in 2 of 3"),
        ("x = [30, 0, 0]; softmax(x)", "saturated softmax"),
        ("x = -1; relu(x)", "dead ReLU"),
        ("x = [-1, -2]; sum(max(0, x))", "dead ReLU: x is not positive in 2 of 2"),
        ("x = 1; y = 0; x*y", "the local gradient for x is 0"),
        ("x = 20; exp(x)", "explodes: it is scaled by 4.85e8"),
        ("x = 0; sqrt(x)", "explodes: dx is not finite"),
        ("x = 1; h = x\n" + "h = sigmoid(h)\n" * 12, "back to x the gradient vanishes"),
        ("x = 1; sign(x)", "No gradient flows"),
    ],
)  # fmt: skip
def test_what_is_pointed_out(source, said):
    assert said in explained(source)


@pytest.mark.parametrize(
    "source", ["x = 1; y = 2; max(x, y)", "x = [-1, 2]; sum(relu(x))", "x = randn(5000); mean(x)"]
)
def test_a_healthy_gradient_gets_no_warning(source):
    assert "!" not in explained(source)


def test_a_long_program_keeps_its_ends_and_its_trouble():
    layers = "h = sin(h)\n" * 40
    found = explain(gradcli.differentiate(f"x = 1; h = x\n{layers}h = sigmoid(h + 9)\n{layers}"))
    assert [step.stage.number for step in found.steps] == [*range(82, 75, -1), 42, *range(7, 0, -1)]
    assert sum(step.skipped + 1 for step in found.steps) == 82


def test_names_stay_text():
    shown = explained(AWKWARD)
    assert "a fork adds: __init__ gets" in shown and "a fork adds: lambda gets" in shown


@pytest.mark.parametrize("words", [("--format", "json"), ("--emit", "-")])
def test_it_is_refused_where_it_would_not_show(words):
    assert run("grad", "x*y", "--explain", *words).exit_code == 2
