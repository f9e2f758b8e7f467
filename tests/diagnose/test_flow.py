from pathlib import Path

import pytest

from gradcli.core.point import Point
from gradcli.workflows.check import check_job
from gradcli.workflows.jobs import Job

MANNERS = Path(__file__).with_name("manners.py").read_text()
SHAPES = {
    "cells_forward": {"x": (3, 2, 3), "h0": (2, 3), "W": (3, 3)},
    "states_loss": {"xs": (3, 3), "U": (3, 3), "W": (3, 3), "V": (3, 3)},
    "Filled": {"x": (4, 2, 3), "W": (3, 3)},
    "windows_forward": {"x": (7,), "w": (3,)},
    "unnamed_loss": {"X": (4, 3), "W1": (3, 3), "W2": (3, 3)},
}
RULE = """\
import torch
class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return a * b.exp()
    @staticmethod
    def backward(ctx, g):
        a, b = ctx.saved_tensors
        first = g * b.exp()
        second = g * a
        return first, second
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.p, self.q = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    def forward(self, x):
        return Scale.apply(self.p(x), self.q(x))
"""


def line_of(text, source=MANNERS):
    return source[: source.index(text)].count("\n") + 1


def planted(name, right, wrong, folder):
    file = folder / "slip.py"
    file.write_text(MANNERS.replace(right, wrong, 1))
    wrt = ("U", "W", "V") if name == "states_loss" else None
    report = check_job(Job(f"{file}:{name}", Point(shapes=SHAPES[name], wrt=wrt)))
    assert report.status == "fail"
    return report


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("cells_forward", "da @ W.T", "da @ W"),
        ("cells_forward", "dprev_c = dc * gate", "dprev_c = dc * cand"),
        ("states_loss", "(1 - hs[t] * hs[t]) * dh", "(1 - hs[t]) * dh"),
        ("states_loss", "(1 - hs[t] * hs[t]) * dh", "dh"),
        ("Filled", "dout[t] + carry", "dout[t] - carry"),
        ("Filled", "delta @ self.W.T", "delta @ self.W"),
        ("windows_forward", "window += dout[i] * w", "window -= dout[i] * w"),
        ("unnamed_loss", "err @ W2.T", "err @ W2"),
    ],
)
def test_follows_a_gradient_wherever_it_is_kept(name, right, wrong, tmp_path):
    assert planted(name, right, wrong, tmp_path).wrong_line.line == line_of(right)


def test_says_which_lines_remain(tmp_path):
    report = planted("unnamed_loss", "slope = 1 - h**2", "slope = 1 - h", tmp_path)
    assert f"do not rule out line {line_of('slope =')}." in report.hint


def test_never_names_the_line_that_makes_room(tmp_path):
    assert planted("windows_forward", "window +=", "window =", tmp_path).wrong_line is None


def test_traces_a_rule_inside_a_module(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "net.py").write_text(RULE)
    report = check_job(Job(f"{tmp_path / 'net.py'}:Net", Point(shapes={"x": (4, 3)})))
    assert report.wrong_line.line == line_of("second =", RULE)
