import ast
import re

import pytest
from rich.cells import cell_len
from support.viewing import SAMPLES, sample

from gradcli.views.grad.listing import fitted

LINES = [
    "    h = x @ w  # (1)  (3, 5)",
    "    dh = p * (dp - (dp * p).sum(axis=-1))  # (2)  (3, 5)",
]


@pytest.mark.parametrize("width", [50, 60, 80])
def test_fitted_code_is_the_same_program_with_the_same_stage_numbers(width):
    for name in SAMPLES:
        listing = sample(name).listing
        lines = fitted(listing.split("\n"), width)
        shown = "\n".join(lines)
        assert all(cell_len(line) <= width for line in lines if "#" in line)
        assert ast.dump(ast.parse(shown)) == ast.dump(ast.parse(listing))
        assert re.findall(r"# \(\d+\)", shown) == re.findall(r"# \(\d+\)", listing)


def test_the_shape_gives_way_before_the_code_is_broken():
    assert fitted(LINES, 50) == [LINES[0], "    dh = p * (dp - (dp * p).sum(axis=-1))  # (2)"]


def test_code_is_broken_at_its_outermost_operator():
    assert fitted(LINES[1:], 46) == [
        "    dh = p \\",
        "        * (dp - (dp * p).sum(axis=-1))  # (2)",
    ]


def test_a_comment_goes_above_code_that_cannot_be_broken():
    assert fitted(["    total = a_long_name  # (7)"], 24) == [
        "    # (7)",
        "    total = a_long_name",
    ]
