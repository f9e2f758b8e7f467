"""Every gate, from its record, against both references; and the references against wrong rules."""

import re
from contextlib import contextmanager

import numpy as np
import pytest

import gradcli
from gradcli.gates import GATES, MACROS

ELEMENTWISE = {
    gate.name: f"{gate.spellings.split()[0]}({gate.signature.partition('=')[0]})"
    for gate in GATES.values()
    if gate.elementwise and gate.spellings and gate.result == "real" and gate.name != "where"
}
SPD = "(M @ M.T + eye(3))"
# Gates whose use cannot be read off their record. Inputs are named after their shapes below.
USES = {
    "where": ["where(A > B, A*B, v)"],
    "copy": ["A"],
    "sum": ["sum(A)", "T.sum(axis=(0, -1))", "T.sum(1, keepdims=True)"],
    "mean": ["mean(A)", "T.mean(axis=(0, 2))", "mean(T, -1)"],
    "var": ["var(A)", "T.var(axis=1, ddof=1)"],
    "std": ["std(A)", "T.std(axis=-1, keepdims=True)"],
    "norm": ["norm(A)", "norm(T, axis=1)", "norm(T, axis=(0, 1, 2))"],
    "amax": ["max(A)", "np.max(T, 1)"],
    "amin": ["min(A)", "T.min(axis=(0, 2), keepdims=True)"],
    "softmax": ["softmax(A)", "softmax(T, axis=0)"],
    "log_softmax": ["log_softmax(A)", "log_softmax(T, axis=(0, 1))"],
    "logsumexp": ["logsumexp(A)", "logsumexp(T, axis=None)"],
    "cross_entropy": [
        "cross_entropy(A, [2, 0])",
        "cross_entropy(v, 1)",
        "cross_entropy(T, [[0, 1], [2, 2]])",
    ],
    "logistic_loss": ["bce(sigmoid(A), B)", "B*log(sigmoid(A)) + (1 - B)*log(1 - sigmoid(A))"],
    "label_loss": [
        "log(softmax(A)[arange(2), [2, -1]])",
        "-mean(log_softmax(A)[arange(2), [0, 1]])",
    ],
    "target_loss": ["cross_entropy(A, B)", "sum(B*log(softmax(A, axis=0)), axis=0)"],
    "matmul": [f"{a} @ {b}" for a in ("v", "A", "T") for b in ("u", "M", "S")],
    "outer": ["outer(v, u)"],
    "einsum": [
        "einsum('ij,jk,k->i', A, M, v)",
        "einsum('ii,k', M, v)",
        "einsum('bij->j', T)",
        "dot(T, S)",
    ],
    "trace": ["trace(A)"],
    "diag": ["diag(v)", "diag(A)"],
    "inv": ["inv(M)", "inv(S)"],
    "solve": ["solve(M, v)", "solve(M, A.T)", "solve(M, S)"],
    "det": ["det(M)", "det(S)"],
    "logdet": [f"logdet({SPD})", f"log(det({SPD}))"],
    "transpose": ["A.T", "T.transpose(2, 0, 1)"],
    "reshape": ["T.reshape(-1, 2)", "A.ravel()", "s.reshape(1, 1)"],
    "squeeze": ["squeeze(A[:1])"],
    "expand_dims": ["expand_dims(A, (0, -1))"],
    "concatenate": ["concatenate([A, M, B])", "hstack([A, B])"],
    "stack": ["stack([A, B], axis=-1)", "[s, s*s]"],
    "index": ["T[1, :, ::-2]", "A[[0, 0, 1]]", "T[..., [0, 0], None]"],
    "put": ["A[0] = v; A", "v[[0, 0, 1]] = u; v", "np.add.at(v, [1, 1], s); v"],
}
SHAPES = {
    "A": (2, 3),
    "B": (2, 3),
    "M": (3, 3),
    "S": (2, 3, 3),
    "T": (2, 2, 3),
    "u": (3,),
    "v": (3,),
}
CASES = [*ELEMENTWISE.items(), *((name, text) for name in USES for text in USES[name])]


def differentiate(text, seed=1):
    shapes = {
        name: shape
        for name, shape in SHAPES.items()
        if name in text.replace(".T", "") and name.isupper()
    }
    shapes |= {name: SHAPES[name] for name in "uv" if name in re.findall(r"\w+", text)}
    return gradcli.differentiate(text, shapes=shapes, seed=seed, style="layer")


def test_every_gate_with_a_backward_rule_is_covered():
    with_rules = {name for name, gate in GATES.items() if gate.backward}
    assert with_rules == {*ELEMENTWISE, *USES}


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


@contextmanager
def corrupted(gate, position):
    right = gate.backward
    templates = type(gate).backward_templates

    def wrong(use, at):
        object.__setattr__(gate, "backward", right)
        found = templates(gate, use, at)
        object.__setattr__(gate, "backward", wrong)
        if at != position or not found:
            return found
        first = (
            re.sub(r"\bd(\)?)$", r"1.001 * d\1", found[0])
            if "grad" in found[0]
            else f"1.001 * ({found[0]})"
        )
        return [first, *found[1:]]

    object.__setattr__(gate, "backward", wrong)
    try:
        yield
    finally:
        object.__setattr__(gate, "backward", right)


@pytest.mark.parametrize(("name", "text"), CASES)
def test_right_rule_passes_and_corrupted_rule_fails(name, text):
    right = differentiate(text)
    assert right.status == "pass", right
    stage = [stage for stage in right.stages if stage.gate == name][-1]
    for position, operand in enumerate(stage.operands):
        if operand.gradient is None:
            continue
        with corrupted(GATES[name], position):
            wrong = differentiate(text)
        if not operand.gradient.any():  # the losing side of a max, say
            continue
        assert wrong.status == "fail", wrong
        for input_name, check in wrong.checks.items():
            assert np.array_equal(check.symbolic, right.checks[input_name].symbolic)
            assert np.array_equal(check.numeric, right.checks[input_name].numeric)


@pytest.mark.parametrize(
    ("name", "position"), [("sigmoid", 0), ("matmul", 0), ("matmul", 1), ("power", 0)]
)
@pytest.mark.parametrize("width", [15, 400])
def test_corrupted_rule_fails_along_directions(name, position, width):
    shapes = {"x": (width // 4, width), "w1": (width, width), "w2": (width, 20)}
    with corrupted(GATES[name], position):
        report = gradcli.differentiate("sum((sigmoid(x @ w1) @ w2)**2)", wrt="w1", shapes=shapes)
    assert (report.status, report.checks["w1"].method) == ("fail", "directions")
