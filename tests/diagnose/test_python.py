import numpy as np
import pytest
import slips

from gradcli import check_gradient, check_layer
from gradcli.diagnose import tape
from gradcli.workflows import python_targets

LAYERS = {original.name: original for original in slips.free_hand()}
X = np.random.default_rng(0).standard_normal((4, 3))


def planted(name, right, wrong, folder):
    original = LAYERS[name]
    lines = original.text.split("\n")
    (line,) = [number for number in original.lines if right in lines[number - 1]]
    statement = lines[line - 1].strip().replace(right, wrong)
    return slips.Slip(original, "", line, statement).check(folder), line


@pytest.mark.parametrize(
    ("name", "right", "wrong", "hint"),
    [
        ("two_layer_loss", "/= N", "/= 1", "mean missing"),
        ("two_layer_loss", "-= 1", "+= 1", "term has the wrong sign"),
        ("two_layer_loss", "hidden.T @ dscores", "-hidden.T @ dscores", "wrong sign"),
        ("two_layer_loss", "X.T @ dhidden", "X.T @ dhidden**2", ""),
        ("two_layer_loss", "+= 2 * reg * W1", "+= reg * W1", "too small by a factor of 2"),
        ("columns_cost", "dZ1 @ X.T / m", "dZ1 @ X.T", "factor of 5"),
        ("columns_cost", "dA1 * (1 - A1**2)", "dA1 * (A1**2 - 1)", "dZ1 has the wrong sign"),
        ("columns_cost", "A2 - Y", "Y - A2", ""),
        ("batch_norm_forward", "* -0.5", "* 0.5", "grad_var has the wrong sign"),
        ("batch_norm_forward", "grad_out.sum(axis=0)", "grad_out * 1", "sum over axis 0"),
        ("recurrent_loss", "dWh +=", "dWh =", "needs +="),
        ("recurrent_loss", "Wh.T @ dz", "Wh @ dz", ""),
        ("GatedUnit", "dout * self.a * dgate", "dout * dgate", ""),
        ("GatedUnit", "self.x.T @ dL_da", "dL_da.T @ self.x", "transpose"),
        ("GatedUnit", "dx +=", "dx =", "needs +="),
        ("GatedUnit", "dx, self.dw, self.dv", "dx, self.dv, self.dw", ""),
        ("stack_forward", "dout * (1 - out**2)", "dout", ""),
        ("stack_forward", "dout.sum(axis=0)", "dout", "sum over axis 0"),
    ],
)
def test_traces_a_slip_to_its_line(name, right, wrong, hint, tmp_path):
    report, line = planted(name, right, wrong, tmp_path)
    assert (report.status, report.wrong_line.line) == ("fail", line)
    assert wrong in report.wrong_line.text
    assert hint in report.hint


def test_conventions_are_no_fault_when_the_results_are_right(tmp_path):
    report, _ = planted("columns_cost", "A2 - Y", "A2 - Y", tmp_path)
    assert (report.status, report.wrong_line, report.hint) == ("pass", None, "")


def scaled_sine(x):
    h = 3 * x
    value = np.sin(h).sum()
    dh = np.sin(h)
    dx = 3 * dh
    return value, dx


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gives_got_and_expected(dtype):
    wrong = check_gradient(scaled_sine, None, X.astype(dtype)).wrong_line
    assert (wrong.name, wrong.text) == ("dh", "dh = np.sin(h)")
    np.testing.assert_allclose(wrong.got, np.sin(3 * X), atol=1e-5)
    np.testing.assert_allclose(wrong.expected, np.cos(3 * X), atol=1e-5)


def test_narrows_a_large_intermediate_down_to_its_entry():
    def loss(x):
        h = x * x
        value = np.sin(h).sum()
        dh = np.cos(h)
        dh[70, 11] = 3
        return value, 2 * x * dh

    x = np.random.default_rng(1).standard_normal((100, 50))
    wrong = check_gradient(loss, None, x).wrong_line
    assert (wrong.name, wrong.text, wrong.got) == ("dh[70, 11]", "dh[70, 11] = 3", 3)
    assert wrong.expected == pytest.approx(np.cos(x[70, 11] ** 2))


def test_a_spacing_named_dx_is_not_taken_for_a_gradient():
    def length(x, y):
        dx = x - 1
        dy = y - 2
        r = (dx * dx + dy * dy) ** 0.5
        grad_x = dx / r
        grad_y = dy * r
        return r, grad_x, grad_y

    assert check_gradient(length, None, 3.0, 5.0).wrong_line.text == "grad_y = dy * r"


def test_follows_a_call_that_adds_in_place():
    rows = np.array([0, 2, 0])

    def forward(table):
        return table[rows], table.shape

    def backward(dout, shape):
        dtable = np.zeros(shape)
        np.add.at(dtable, rows, -dout)
        return dtable

    assert check_layer(forward, backward, X).wrong_line.text.startswith("np.add.at")


def test_finds_overlapping_slices_that_overwrite():
    def differences(x):
        step = x[1:] - x[:-1]
        g = np.zeros_like(x)
        g[1:] = 2 * step
        g[:-1] = -2 * step
        return np.sum(step**2), g

    report = check_gradient(differences, None, X)
    assert report.wrong_line.text == "g[:-1] = -2 * step"
    assert "needs +=" in report.hint


def test_judges_the_first_rounds_of_a_long_loop():
    def windows(x):
        value, dx = 0.0, np.zeros_like(x)
        for start in range(len(x) - 2):
            window = x[start : start + 3]
            value += np.sum(window**3)
        for start in range(len(x) - 2):
            dwindow = 3 * x[start : start + 3]
            dx[start : start + 3] += dwindow
        return value, dx

    wrong = check_gradient(windows, None, X.ravel()).wrong_line
    assert wrong.name == "dwindow"
    np.testing.assert_allclose(wrong.expected, 3 * X[0] ** 2)


def test_follows_results_that_are_appended_to_a_list():
    def chain(factors):
        value, gradients = np.sum(factors[0] * factors[1]), []
        for other in reversed(factors):
            gradients.append(np.negative(other))
        return value, gradients

    assert "append" in check_gradient(chain, None, [X[0], X[1]]).wrong_line.text


def test_blames_the_line_that_changed_a_shared_array():
    def forward(x, y):
        z = x + y
        return z * x, (x, z)

    def backward(dout, cache):
        x, z = cache
        dz = dout * x
        dx = dz
        dx += dout * z
        dy = dz
        return dx, dy

    report = check_layer(forward, backward, X, X + 1)
    assert report.wrong_line.text == "dx += dout * z"
    assert "same array" in report.hint


def test_code_without_source_still_gets_a_hint():
    report = check_gradient(np.cos, np.sin, 0.7)
    assert (report.wrong_line, report.hint) == (None, "dx has the wrong sign.")


def test_leaves_the_users_function_as_it_was():
    code = scaled_sine.__code__
    check_gradient(scaled_sine, None, X)
    assert scaled_sine.__code__ is code


def test_a_spent_allowance_leaves_the_verdict(monkeypatch):
    monkeypatch.setattr(tape, "MOST_WORK", 0)
    report = check_gradient(scaled_sine, None, X)
    assert (report.status, report.wrong_line) == ("fail", None)


def test_a_broken_diagnosis_leaves_the_verdict(monkeypatch):
    monkeypatch.setattr(python_targets, "PythonDiagnosis", None)
    assert check_gradient(scaled_sine, None, X).status == "fail"
