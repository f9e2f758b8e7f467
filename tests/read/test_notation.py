"""Notation from mathematics means what it means on paper, or is refused with both spellings."""

import numpy as np
import pytest

import gradcli

A = np.array([[2.0, 1.0], [4.0, 5.0]])
B = np.array([[1.0, -3.0], [0.5, 2.0]])
W = np.array([[1.0, 2.0, 3.0], [-1.0, 0.5, 4.0]])
u, v = np.array([1.0, 2.0]), np.array([-3.0, 0.5])
SCALARS = {"x": 1.5, "y": 2.0}


@pytest.mark.parametrize(
    ("source", "at", "value"),
    [
        ("A^T @ B", {"A": A, "B": B}, A.T @ B),
        ("W^(T)", {"W": W}, W.T),
        ("(A @ B)^T", {"A": A, "B": B}, B.T @ A.T),
        ("u^T @ A @ v", {"u": u, "A": A, "v": v}, u @ A @ v),
        ("0.5*(u - v)^T @ (u - v)", {"u": u, "v": v}, 0.5 * (u - v) @ (u - v)),
        ("(u^T) @ v", {"u": u, "v": v}, u @ v),
        ("W^T", {"W": abs(W), "T": 3}, abs(W) ** 3),
        ("A^-1", {"A": A}, np.linalg.inv(A)),
        ("A^(-1)", {"A": A}, np.linalg.inv(A)),
        ("A⁻¹", {"A": A}, np.linalg.inv(A)),
        ("A^-T", {"A": A}, np.linalg.inv(A).T),
        ("A**-1 + A**2", {"A": A}, 1 / A + A * A),
        ("W^2", {"W": W}, W * W),
        ("u^-1", {"u": u}, 1 / u),
        ("e^A", {"A": A}, np.exp(A)),
        ("2(A + B)", {"A": A, "B": B}, 2 * (A + B)),
        ("(u + v)(u - v)", {"u": u, "v": v}, u * u - v * v),
        ("x·y", SCALARS, 3),
        ("x^2 + 3xy", SCALARS, 11.25),
        ("3xy^2", SCALARS, 18),
        ("xy²", SCALARS, 6),
        ("x²y", SCALARS, 4.5),
        ("e^(xy)", SCALARS, np.exp(3)),
        ("xe^x", {"x": 2}, 2 * np.exp(2)),
        ("2pir", {"r": 2}, 4 * np.pi),
        ("x1x2", {"x1": 3, "x2": 5}, 15),
        ("Au - v", {"A": A, "u": u, "v": v}, A @ u - v),
        ("v*ABu", {"A": A, "B": B, "u": u, "v": v}, v * (A @ B @ u)),
        ("xy + x + y", {**SCALARS, "xy": 10}, 13.5),
        ("xy = x - y; 3xy", SCALARS, -1.5),
        ("f(xy) = 2xy; f(x) + y", SCALARS, 5),
        ("f = lambda a, xy: a*xy; f(x, y)", SCALARS, 3),
        ("0b11*x + 0o17 + 0x1f", {"x": 2}, 52),
        ("0x + x", {"x": 2}, 2),
        ("2j", {"j": 2}, 4),
    ],
)
def test_meaning(source, at, value):
    assert np.allclose(gradcli.differentiate(source, at=at).value, value)


@pytest.mark.parametrize(
    ("source", "at", "advice"),
    [
        ("A^2", {"A": A}, ["A**2", "A @ A"]),
        ("A²", {"A": A}, ["A**2", "A @ A"]),
        ("(A - B)^3", {"A": A, "B": B}, ["(A - B)**3", "@"]),
        ("W^-1", {"W": W}, ["W**-1"]),
        ("u @ v^T", {"u": u, "v": v}, ["outer"]),
        ("(u @ v^T) @ u", {"u": u, "v": v}, ["outer"]),
        ("T*A^T", {"A": A}, ["A.T", "A**T"]),
        ("(A + B)u", {"A": A, "B": B, "u": u}, ["(A + B) @ u", "(A + B) * u"]),
        ("u·v", {"u": u, "v": v}, ["u @ v", "u * v"]),
        ("uv", {"u": u, "v": v}, ["u @ v", "u * v"]),
        ("x^2 + 3xy + y^2", {}, ["x*y", "--at xy="]),
        ("sin(xy)", {}, ["x*y"]),
        ("2πr", {}, ["π*r"]),
        ("0b12*x", {}, ["digit"]),
        ("1/xy", SCALARS, ["(x*y)"]),
        ("e^-xy", SCALARS, ["(x*y)"]),
        ("Ae^(-t)", {}, ["A*e"]),
        ("abc", {"a": 1, "bc": 2, "ab": 3, "c": 4}, ["a*bc"]),
        ("tanx", {}, ["tan(x)"]),
        ("xsin2x", {"x": 1}, ["x*sin(2*x)"]),
        ("sinht", {"t": 1}, ["sinh(t)"]),
        ("t*cost", {"t": 1}, ["cos(t)", "--at cost="]),
        ("x*ln2", {}, ["ln(2)"]),
        ("sin⁻¹(x)", {}, ["asin(x)", "1/sin(x)"]),
        ("tan^-1(x)", {}, ["atan(x)"]),
        ("exp(1j*x)", {}, ["complex"]),
    ],
)
def test_refusal(source, at, advice):
    with pytest.raises(gradcli.GradError) as caught:
        gradcli.differentiate(source, at=at)
    assert caught.value.place
    assert [part for part in advice if part not in caught.value.message] == []


@pytest.mark.parametrize(
    "source",
    [
        "cost*rate",
        "x + dt*t",
        "logits*s + t",
        "sigma*a + m",
        "expected - x*e",
        "mse + m*s",
        "x2 + x",
        "logvar + cosine + tangent + absolute",
        "tanh(Wx*x + Wh*h)",
        "(1 + r)^T",
    ],
)
def test_ordinary_names_are_drawn(source):
    assert gradcli.differentiate(source).status == "pass"


def test_a_shape_makes_a_name_its_own():
    report = gradcli.differentiate("sum(Wx @ x + W)", shapes={"Wx": (2, 3), "x": (3,), "W": (2,)})
    assert report.gradients["Wx"].shape == (2, 3)
