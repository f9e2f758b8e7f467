"""NumPy's array functions in sources: emitted code against NumPy, at several sizes."""

import re

import numpy as np
import pytest
from scipy import special
from support.gate_checks import SecondOrder, curved
from support.viewing import run

from gradcli import GradError, differentiate

SOURCES = """
np.pad(A, ((1, 0), (0, 2)))
np.pad(A, len(v), constant_values=s)
np.pad(A, 2, mode="reflect")
np.lib.stride_tricks.sliding_window_view(A, (2, 3))[::2]
np.lib.stride_tricks.sliding_window_view(v, len(A))
np.split(A, 2, axis=1)[1] * np.split(A, 2, axis=1)[0]
np.array_split(v, 3)[1]
np.split(v, [1, len(A)])[1]
np.tile(A, (2, len(A)))
np.repeat(A, len(v), axis=1)
np.repeat(v[:3], [2, 0, 1])
A[np.repeat(np.arange(len(A)), 2), np.tile(np.arange(2), len(A))]
np.roll(A, len(A) - 1) * A
np.flip(A, 1) * A
np.moveaxis(A[None], 0, -1)
np.broadcast_to(v, A.shape)
np.broadcast_to(A[:, :1], A.shape)
np.take(A, y, axis=1)
np.take_along_axis(A, y[:, None], 1)
np.tril(A, -1) + 2 * np.triu(A, len(v) - len(A))
(A @ A.T)[np.triu_indices(len(A), 1)]
A.diagonal(1)
A.cumsum(1) + np.cumprod(A, axis=0)
np.prod(A) + A.prod(1)
A.reshape(np.prod(A.shape))
np.diff(A, 2) + np.diff(v, prepend=0)[2:]
np.sort(A, axis=0)
A * np.mean(np.argmax(A, axis=1) == y)
A * np.mean(A.argmin(1) != y)
np.take_along_axis(A, np.argmax(A * v, axis=1)[:, None], 1)
np.take(A, np.argsort(v)[-2:], axis=1)
np.take(A, np.argmax(A[:, 0]), axis=0)
A[np.arange(len(A)), np.argmax(A * v, axis=1)]
A[1:, v.argmin()] * v[v.argmax()]
A[np.argsort(A[:, 0]), 1:] * A[:, :-1]
A - np.floor(A) * np.ceil(v) + np.round(A, 1) * A
s * np.round(s) + np.floor(s) * np.ceil(s)
v[: int(1 + (len(v) - 1) / 2)]
v[: int(np.ceil(len(v) / 5))]
np.cross(A[:, :3], v[1:4])
np.kron(A, v)
np.tensordot(A, A, (0, 0))
np.linspace(s, 2, len(v)) * v
np.full(A.shape, s) * A
np.convolve(v, A[:, 0], "same")
np.convolve(A[:, 0], v, "valid")
np.correlate(A[:, 0], v, "same")
np.polyval(v, A) + np.polyval([s, 2, 1], A)
np.meshgrid(v, A[:, 0])[0] * A
special.softmax(np.where(np.tri(len(A), A.shape[1]) == 1, A, -np.inf), axis=1)
special.softmax(A + np.triu(np.full(A.shape, -np.inf), 1), axis=1)
special.logsumexp(np.where(np.tri(len(A), A.shape[1]) == 1, A, -np.inf) / 2, axis=1)
special.log_softmax(np.where(np.tri(len(A), A.shape[1]) == 1, A, -np.inf), axis=1)[:, 0]
np.exp(np.where(A > 0, A, -np.inf))
np.pad(A, ((0, 0), (1, 1)), constant_values=-np.inf).max(axis=1)
""".strip().splitlines()


def point(source, rows, columns):
    random = np.random.default_rng(rows)
    values = {
        "A": random.normal(size=(rows, columns)),
        "v": random.normal(size=columns),
        "s": random.normal(),
        "y": random.integers(0, columns, rows),
    }
    return {name: values[name] for name in values if re.search(rf"\b{name}\b", source)}


def emitted(report):
    module = {}
    exec(report.code, module)
    return module["value_and_grad"]


@pytest.mark.parametrize("source", SOURCES)
def test_emitted_code_has_numpys_value_and_slope_at_two_sizes(source):
    text = f"np.sum(np.sin(1 + ({source})))"
    report = differentiate(f"from scipy import special\nf = {text}", at=point(source, 3, 4))
    assert report.status == "pass"
    for sizes in ((3, 4), (5, 6)):
        at = point(source, *sizes)
        value, *found = emitted(report)(**at)
        gradients = dict(zip(report.gradients, found, strict=True))
        assert value == pytest.approx(eval(text, {"np": np, "special": special, **at}))
        for name in at.keys() - {"y"}:
            along = np.random.default_rng(0).normal(size=np.shape(at[name]))
            sides = [at | {name: at[name] + step * along} for step in (1e-7, -1e-7)]
            high, low = (eval(text, {"np": np, "special": special, **side}) for side in sides)
            slope = np.sum(gradients.get(name, 0) * along)
            assert slope == pytest.approx((high - low) / 2e-7, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(
    ("source", "x", "gradient"),
    [
        ("prod(x)", [2, 0, 3], [0, 6, 0]),
        ("m = tril(ones(2, 2)); neg = -np.inf; max(where(m[0] == 0, neg, x))", [2, 3], [1, 0]),
        ("prod(x)", [0, 0, 3], [0, 0, 0]),
        ("sum(cumprod(x))", [2, 0, 3], [1, 8, 0]),
        ("h = np.empty(2); h[0] = x[1]; h[1] = x[0]**2; sum(h)", [2, 3], [4, 1]),
    ],
)
def test_a_gradient_is_exact(source, x, gradient):
    report = differentiate(source, at={"x": np.array(x, float)})
    assert report.status == "pass"
    assert report.gradients["x"].tolist() == gradient


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("f = x[:np.argmax(x)]", "moves with the inputs"),
        ("f = np.take(x[:2], np.argmax(x))", "out of bounds"),
        ("f = x[np.argmin(x) + 1]", "moves with the inputs"),
        ("f = np.split(x, 2)[0]", "3 entries cannot be split into 2"),
        ("f = np.pad(x, -1)", "cannot be negative"),
        ("f = np.pad(x, 1, 'median')", "must be one of"),
        ("f = np.broadcast_to(x, (3, 1))", "does not broadcast"),
        ("h = np.tile(np.array([1, 2]), 2); h[0] = x[0]; f = h", "holds whole numbers"),
    ],
)
def test_a_refusal_names_its_cause(source, message):
    with pytest.raises(GradError, match=message):
        differentiate(source, at={"x": np.array([0.5, 2.0, 1.0])})


@pytest.mark.parametrize(
    ("source", "x", "status"),
    [
        ("sum(sort(x) * [1, 2, 4])", [1, 1, 3], "pass"),
        ("x[argmax(x)]", [1, 3, 3], "pass"),
        ("argmax(x) * sum(x)", [1, 3, 3], "undecided"),
        ("sum(x * floor(x))", [2, 0.5], "undecided"),
        ("sum(x * floor(x))", [2.5, 0.5], "pass"),
        ("sum(x * round(x))", [2.5, 1], "undecided"),
        ("sum(x * round(x))", [2, 1], "pass"),
    ],
)
def test_a_kink_passes_and_a_jump_is_undecided(source, x, status):
    assert differentiate(source, at={"x": np.array(x, float)}).status == status


@pytest.mark.parametrize(
    ("forward", "gradient", "exit_code"),
    [
        ("sum(x*x) * w[argmax(x)]", "2*x*w[argmax(x)]", 0),
        ("sum(x*x) * w[argmax(x)]", "2*x*w[1]", 1),
        ("sum(sort(x) * w)", "w[argsort(argsort(x))]", 0),
        ("sum(sort(x) * w)", "w[argsort(x)]", 1),
    ],
)
def test_a_position_follows_the_points_of_a_check(tmp_path, forward, gradient, exit_code):
    """Each wrong gradient is right at the file's own point."""
    path = tmp_path / "position.grad"
    path.write_text(
        "x = [1.0, 3.0, 2.0]\nw = [1.0, 2.0, 4.0]\n"
        f"f = {forward}\nwrt(x)\nbackward(f)\ndx = {gradient}\n"
    )
    assert run("check", str(path), "--points", "10").exit_code == exit_code


@pytest.mark.parametrize("source", ["prod(v)", "cumprod(v)"])
@pytest.mark.parametrize("v", [[2.0, 0.0, 3.0], [0.0, 0.0, 3.0]])
def test_second_derivatives_of_products_are_right_at_zeros(source, v):
    second = SecondOrder(curved(source), "compact", at={"v": np.array(v)})
    assert second.product().any()
    assert second.agrees_with_differences()
