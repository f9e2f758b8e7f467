"""Random views and changes in place, against NumPy itself."""

import random

import numpy as np
import pytest

from gradcli import GradError
from gradcli.core.point import Point
from gradcli.graph.nodes import evaluate
from gradcli.read.inputs import load

CUTS = (
    *("", ".T", ".copy()", ".ravel()", ".flatten()", ".reshape(-1)", ".reshape(2, -1)", " * s"),
    *(".reshape(-1, 1)", ".squeeze()", ".swapaxes(0, -1)", ".transpose(1, 2, 0)", ".astype(float)"),
    *(".sum(axis=0)", " @ np.ones((4, 2))", " + np.ones(4)"),
)
CALLS = ("np.asarray({})", "np.array({})", "np.tanh({})", "np.expand_dims({}, 1)", "np.diag({})")
CALLS += ("np.zeros_like({})", "np.copy({})", "np.einsum('ij->ji', {})", "same({})", "[{}][0]")
CALLS += (
    "np.concatenate([{0}, {0}])",
    "np.stack([{0}, {0}], axis=-1)",
    "np.where({0} > 0, {0}, s)",
)
KEYS = ("0", "-1", "1:", "::2", "::-1", ":", "None", "..., 0", ":, 1", ":, :2", "0, 1", "[0, 1]")
KEYS += ("[1, 1]", "[True, False]", ":, [0, 1]", "1, ::2", "...", ":1", ":, None")
START = (
    "def same(v): return v\ndef bump(v):\n v += s\n return v\na = x*s; b = a; c = x; d = x.T + s"
)


def _statement(rng):
    def array():
        text = rng.choice("abcd")
        for _ in range(rng.randrange(3)):
            cut, key, call = rng.choice(CUTS), rng.choice(KEYS), rng.choice(CALLS)
            text = rng.choice([f"({text}{cut})", f"{text}[{key}]", call.format(text)])
        return text

    name, key = rng.choice("abcd"), rng.choice(KEYS)
    value = rng.choice(["s", "0.5", array()])
    return rng.choice(
        [
            *[f"{name} = {array()}"] * 4,
            f"{name} {rng.choice('+-*')}= {value}",
            f"{array()}[{key}] {rng.choice(['', '+', '*'])}= {value}",
            f"{name} = bump({array()})",
            f"np.add.at({array()}, [0, 0], s)",
        ]
    )


def _run(lines, x):
    names = {"np": np, "x": x.copy(), "s": 0.75}
    exec("\n".join(lines), names)
    return names


def is_read(seed):
    """Whether a program is read. If it is, it must give NumPy's value."""
    rng = random.Random(seed)
    x = np.random.default_rng(seed).standard_normal((2, 3, 4)[rng.randrange(2) :])
    lines = [START]
    while len(lines) < 8:
        line = _statement(rng)
        try:
            names = _run([*lines, line], x)
        except (ValueError, IndexError, TypeError, AttributeError):
            continue
        if all(np.size(names[name]) for name in "abcd"):
            lines.append(line)
    lines.append("f = np.concatenate([np.ravel(a), np.ravel(b), np.ravel(c), np.ravel(d)])")
    text = "\n".join(lines)
    try:
        program = load(text, Point({"x": x, "s": 0.75}))
    except GradError as error:
        assert error.place, text
        return False
    assert evaluate(program.output) == pytest.approx(_run(lines, x)["f"]), text
    return True


def test_views_and_changes_give_what_numpy_gives():
    assert sum(map(is_read, range(150))) > 100
