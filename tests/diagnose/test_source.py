import pytest
import slips

from gradcli.workflows.check import check_job
from gradcli.workflows.jobs import Job

NETWORK = """\
X = randn(3, 5); W = randn(2, 3); b = randn(2, 1); wrt(W, b)
Z = W @ X + b
A = tanh(Z)
J = sum(A**2) / 5 + sum(W**2)
backward(J)
dA = 2 * A
dZ = dA * (1 - A**2)
dW = dZ @ X.T / 5
dW += 2 * W
db = dZ.sum(axis=1, keepdims=True) / 5
"""


def checked(text, folder):
    file = folder / "network.grad"
    file.write_text(text)
    return check_job(Job(str(file)))


def test_a_mean_applied_later_is_no_fault(tmp_path):
    report = checked(NETWORK, tmp_path)
    assert (report.status, list(report.unchecked)) == ("pass", ["X"])


@pytest.mark.parametrize(
    ("right", "wrong", "line", "hint"),
    [
        ("dA = 2 * A", "dA = 2 * Z", 6, ""),
        ("dA * (1 - A**2)", "dA * (A**2 - 1)", 7, "dZ has the wrong sign"),
        ("dZ @ X.T / 5", "dZ @ X.T", 8, "term is too large by a factor of 5"),
        ("dW += 2 * W", "dW += W", 9, "term is too small by a factor of 2"),
        ("dW += 2 * W", "dW = 2 * W", 9, "needs +="),
        ("dW += 2 * W", "", 8, "sends back from line 4"),
        ("dZ.sum(axis=1, keepdims=True)", "dZ", 10, "sum over axis 1"),
    ],
)
def test_the_deferred_mean_does_not_draw_the_blame(right, wrong, line, hint, tmp_path):
    report = checked(NETWORK.replace(right, wrong), tmp_path)
    assert (report.status, report.wrong_line.line) == ("fail", line)
    assert hint in report.hint


def test_of_two_slips_the_first_is_named(tmp_path):
    text = NETWORK.replace("dA * (1 - A**2)", "dA").replace("dW += 2", "dW -= 2")
    assert checked(text, tmp_path).wrong_line.line == 7


@pytest.mark.parametrize("group", [slips.samples_in_grad, slips.samples_in_python])
def test_planted_slips_are_traced(group):
    names = ["staged_quotient", "neuron", "add_multiply_max", "vector_neuron", "batch_norm"]
    counts, _ = slips.measure(group(names), each=4)
    assert counts["fail"] >= 12
    assert counts["traced"] >= 0.95 * counts["fail"]
