import numpy as np
import pytest

from gradcli.core.gradient_names import variable_of
from gradcli.diagnose.hints import axis_sizes, hint_for
from gradcli.diagnose.truth import KnownTruth

FIRST, SECOND = np.random.default_rng(0).standard_normal((2, 3, 3))
TRUE = FIRST + SECOND


def hint(claimed, true=TRUE, shares=()):
    truth = KnownTruth(np.asarray(true), list(enumerate(shares, 1)))
    return hint_for("dw", np.asarray(claimed), truth, axis_sizes([(5, 3)]))


@pytest.mark.parametrize(
    ("claimed", "words"),
    [
        (-TRUE, "wrong sign"),
        (2 * TRUE, "too large by a factor of 2"),
        (TRUE / 2, "too small by a factor of 2"),
        (5 * TRUE, "factor of 5, the size of an axis: is the division of a mean missing"),
        (TRUE / 15, "factor of 15, the size of an axis: is a sum taken as a mean"),
        (1.0005 * TRUE, "1.0005 times"),
        (TRUE.T, "transpose"),
        (np.stack([FIRST, SECOND]), "sum over axis 0"),
        (0 * TRUE, "is zero"),
        (TRUE[None], "shape (1, 3, 3) where (3, 3)"),
    ],
)
def test_names_the_slip(claimed, words):
    assert words in hint(claimed)


def test_names_a_missing_share():
    assert "sends back from line 2" in hint(FIRST, shares=[FIRST, SECOND])


@pytest.mark.parametrize(
    "claimed", [TRUE, TRUE + 1, TRUE**2, np.where(np.eye(3), TRUE, -TRUE), TRUE.T * 1.01]
)
def test_says_nothing_that_the_numbers_do_not_show(claimed):
    assert hint(claimed, shares=[FIRST, SECOND]) == ""


def test_one_number_shows_no_odd_factor():
    assert hint(1.37, true=1.0) == ""
    assert "sign" in hint(-1.37, true=1.37)


def test_a_sum_that_does_not_repair_the_gradient_is_not_advised():
    assert "sum" not in hint(np.stack([FIRST, FIRST]))


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_hints_hold_at_any_scale(scale):
    assert "sign" in hint(-TRUE * scale, TRUE * scale)
    assert hint((TRUE + 1) * scale, TRUE * scale) == ""


@pytest.mark.parametrize(
    "name",
    ["dxhat", "d_xhat", "grad_xhat", "xhat_grad", "dL_dxhat", "dx_hat", "self.dxhat", "xhat.grad"],
)
def test_spellings_of_a_gradient(name):
    assert variable_of(name, {"x", "xhat"}) == "xhat"


@pytest.mark.parametrize("name", ["dh_dx", "data", "x", "dx1"])
def test_other_names_are_no_gradients(name):
    assert variable_of(name, {"x", "h"}) is None
