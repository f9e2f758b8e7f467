"""Every gate from its record, at first and second order; the references against wrong rules."""

import numpy as np
import pytest
from support.gate_checks import (
    SecondOrder,
    check_first_order,
    check_second_order,
    corrupted,
    examples,
)

import gradcli
from gradcli.gates import GATES, MACROS

ELEMENTWISE = {
    name: examples(gate)[0] for name, gate in GATES.items() if examples(gate) and not gate.examples
}
CASES = [(name, text) for name, gate in GATES.items() for text in examples(gate)]


def test_every_gate_with_a_backward_rule_has_an_example():
    without = [name for name, gate in GATES.items() if gate.backward and not examples(gate)]
    # The first takes only what has no gradient; the second is tested with the loops.
    assert without == ["to_float", "hand_on"]


@pytest.mark.parametrize(("name", "text"), CASES)
def test_right_rule_passes_and_corrupted_rule_fails(name, text):
    check_first_order(GATES[name], text)


@pytest.mark.parametrize(("name", "text"), [case for case in CASES if GATES[case[0]].backward])
def test_rule_is_right_at_second_order(name, text):
    check_second_order(GATES[name], text)


@pytest.mark.parametrize("lines", ["gates", "compact"])
def test_power_has_its_mixed_partial_at_a_zero_exponent(lines):
    at = {"x": 2.0, "y": 0.0}
    assert SecondOrder("x**y", lines, at, [1.0, 0.0]).product() == pytest.approx([0, 0.5])
    along_y = SecondOrder("x**y", lines, at, [0.0, 1.0]).product()
    assert along_y == pytest.approx([0.5, np.log(2) ** 2])


def test_determinant_has_second_derivatives_at_a_singular_matrix():
    at = {"M": np.array([[1.0, 2, 3], [2, 4, 6], [1, 0, 1]])}
    assert SecondOrder("det(M)", "compact", at).agrees_with_differences()


@pytest.mark.parametrize("name", ELEMENTWISE)
@pytest.mark.parametrize("library", ["math", "numpy"])
def test_elementwise_gate_across_its_domain(name, library):
    gate, generator = GATES[name], np.random.default_rng(0)
    count = gate.signature.count(",") + 1
    points = generator.standard_normal((count, 60)) * generator.choice(
        [1e-3, 0.5, 3, 12], (count, 60)
    )
    points = points[:, gate.domain.holds(*points)] if gate.domain else points
    assert points.shape[1] >= 8
    if library == "numpy":  # an array output gets a random upstream gradient
        ats = [dict(zip("ab", points[:, :12], strict=False))]
    else:
        ats = [
            dict(zip("ab", point, strict=False)) | {"k": generator.normal()}
            for point in points.T[:6]
        ]
    for at in ats:
        report = gradcli.differentiate(ELEMENTWISE[name] + "*k" * ("k" in at), at)
        assert report.status == "pass", report
        assert name in [stage.gate for stage in report.stages]


@pytest.mark.parametrize("macro", MACROS, ids=lambda macro: macro.spellings)
def test_macro(macro):
    for spelling in macro.spellings.split():
        assert gradcli.differentiate(f"{spelling}({macro.signature})").status == "pass"


@pytest.mark.parametrize(
    ("name", "position"), [("sigmoid", 0), ("matmul", 0), ("matmul", 1), ("power", 0)]
)
@pytest.mark.parametrize("width", [15, 400])
def test_corrupted_rule_fails_along_directions(name, position, width):
    shapes = {"x": (width // 4, width), "w1": (width, width), "w2": (width, 20)}
    with corrupted(GATES[name], position):
        report = gradcli.differentiate("sum((sigmoid(x @ w1) @ w2)**2)", wrt="w1", shapes=shapes)
    assert (report.status, report.checks["w1"].method) == ("fail", "directions")
