"""The views follow the emitted lines, however many gates one holds."""

from collections import defaultdict

import numpy as np
import pytest
from support.viewing import SAMPLES, run, sample

import gradcli
from gradcli.core.report import Holder
from gradcli.views.circuit.parts import circuit_of
from gradcli.views.explain.steps import explain

REPEATED_TRANSPOSE = "W = randn(3, 3); x = randn(2, 3); h = tanh(x @ W.T); f = sum(sin(h @ W.T))"
TWO_LOOPS = """
x = 0.3; y = 0.8; w = 0.5
h, c = x, y
for t in range(5):
    c = c*w + h
    h = tanh(c)
total = h * c
for t in range(4):
    total = sin(total) * w
f = total * w
"""
OTHERS = [REPEATED_TRANSPOSE, TWO_LOOPS]


def links(report):
    return [link for step in explain(report).steps for link in step.links]


def test_the_shares_of_a_value_add_up_to_its_gradient():
    for report in (*map(sample, SAMPLES), *map(gradcli.differentiate, OTHERS)):
        shares = defaultdict(list)
        for operand in (each for stage in report.stages for each in stage.operands):
            if operand.gradient is not None:
                shares[operand.source].append(operand.gradient)
        totals = {stage.holder: stage.gradient for stage in report.stages}
        totals |= {Holder(each.variable): report.gradients.get(each.name) for each in report.inputs}
        assert shares
        for holder, parts in shares.items():
            np.testing.assert_allclose(sum(parts), totals[holder], atol=1e-9)


@pytest.mark.parametrize("name", SAMPLES)
def test_each_backward_line_belongs_to_one_operand(name):
    report = sample(name)
    given = [
        line
        for stage in report.stages
        for operand in stage.operands
        for line in operand.backward_code.splitlines()
    ]
    loops = {stage.loop for stage in report.stages if stage.loop}
    given += [line.code.strip() for loop in loops for line in loop.backward if line.number]
    backward = report.listing.partition("# backward")[2].splitlines()
    emitted = [line.partition("  #")[0].strip() for line in backward if "  # (" in line]
    assert sorted(given) == sorted(emitted)


def test_the_explanation_starts_from_the_network_and_not_the_regulariser():
    source = (
        "X = randn(5, 3); W = randn(3, 2); wrt(W)\n"
        "scores = X @ W\nfit = mean(tanh(scores))\npenalty = 0.1*sum(W**2)\nloss = fit + penalty"
    )
    steps = explain(gradcli.differentiate(source)).steps
    assert [step.stage.name for step in steps][-2:] == ["scores", "penalty"]


def test_a_gate_inside_a_line_is_explained_and_warned_of():
    report = gradcli.differentiate("W = 50*ones(2, 3); x = ones(3); wrt(W); sum(tanh(W @ x))")
    assert any("saturated tanh" in link.warning for link in links(report))
    assert any("outer" in remark for link in links(report) for remark in link.remarks)


def test_a_line_of_several_gates_is_one_part_with_a_wire_for_each_variable():
    circuit = circuit_of(sample("softmax_classifier"))
    gates = [part for part in circuit.parts if not part.is_fork]
    assert [part.symbol for part in gates] == ["@ +", "stage 2"]
    assert [wire.name for wire in gates[0].inputs] == ["X (6×4)", "W (4×3)", "b (3)"]
    assert " x (3) " in run("draw", "sum(tanh(2*x + 1)**2)", "--shape", "x=3").output


def test_a_variable_that_is_changed_in_place_is_no_fork():
    report = gradcli.differentiate("x = randn(4); h = x*2; h[1] = 3; h[2] = 5; sum(h**2)")
    assert not any(part.is_fork for part in circuit_of(report).parts)
    assert not any(step.fork for step in explain(report).steps)


def test_a_loop_is_one_gate_whose_results_have_their_last_values():
    report = gradcli.differentiate(TWO_LOOPS)
    h, c = 0.3, 0.8
    for _ in range(5):
        c = c * 0.5 + h
        h = np.tanh(c)
    results = {stage.name: stage.value for stage in report.stages if stage.loop}
    assert (results["h"], results["c"]) == pytest.approx((h, c))
    symbols = [part.symbol for part in circuit_of(report).parts]
    assert [symbol for symbol in symbols if "loop" in symbol] == ["loop ×5", "loop ×4"]


@pytest.mark.parametrize("form", ["table", "markdown"])
def test_a_loop_is_explained_by_its_reversed_loop(form):
    shown = run("grad", TWO_LOOPS, "--explain", "--format", form).stdout
    stages, _, rest = shown.partition("Chain rule")
    assert "5 rounds" in stages and "h after the loop" in stages
    assert "for t in reversed(range(5)):" in rest.partition("Code")[0]
