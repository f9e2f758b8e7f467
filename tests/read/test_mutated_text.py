"""Damaged blocks, LaTeX and notebooks get a result, or an error that says where."""

import json
from collections import Counter
from random import Random
from types import ModuleType

import pytest
from support.text_mutations import (
    BLOCK_PIECES,
    mutated,
    try_mutated_blocks,
    try_mutated_latex,
)

from gradcli import GradError
from gradcli.adapters.notebooks import run_notebook

CELLS = [
    "%matplotlib inline\nimport math\nSCALE: float = 2\n!ls",
    "def f(x):\n    %time y = x % 2\n    return SCALE * x\nif SCALE:\n    g = lambda x: x",
]
# A notebook's cells are run, so no piece may end the process.
CELL_PIECES = [piece for piece in BLOCK_PIECES if "abort" not in piece] + ["%%", "!", "?", "\r"]
JSON_PIECES = [*'[]{},:"\\', "null", "1", "[]", "{}", "\\u0000", "\\ud800", "\\r", "\\f"]


def notebook_of(cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": [cell]} for cell in cells]})


def try_mutated_notebook(random, path):
    if random.random() < 0.5:
        text = mutated(random, [notebook_of(CELLS)], JSON_PIECES)
    else:
        text = notebook_of([CELLS[0], mutated(random, CELLS, CELL_PIECES)])
    path.write_text(text, "utf-8")
    module = ModuleType("work")
    try:
        run_notebook(path, str(path), module)
    except GradError as error:
        assert path.name in str(error), text
        return "error"
    return "defined" if hasattr(module, "f") else "left out"


@pytest.mark.parametrize("attempt", [try_mutated_blocks, try_mutated_latex])
def test_mutated_sources(attempt):
    statuses = Counter(status for seed in range(150) for status in attempt(Random(seed)))
    assert statuses["pass"] >= 5
    assert statuses["error"] >= 5
    assert not statuses["fail"]


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_mutated_notebooks(tmp_path):
    path = tmp_path / "work.ipynb"
    outcomes = {try_mutated_notebook(Random(seed), path) for seed in range(300)}
    assert outcomes == {"error", "defined", "left out"}


@pytest.mark.parametrize(
    "cell",
    ["a = '\ud800'", "a = 1\0", "a = 1" + " + 1" * 1500, "a = 1" + " + 1" * 20_000, "-" * 9000],
    ids=["half a character", "null byte", "long sum", "longer sum", "deep"],
)
def test_a_damaged_cell_leaves_the_others(cell, tmp_path):
    path, module = tmp_path / "work.ipynb", ModuleType("work")
    path.write_text(notebook_of([cell, "def f(x): return 2 * x"]))
    run_notebook(path, str(path), module)
    assert module.f(3) == 6


def test_a_notebook_that_is_nested_too_deeply(tmp_path):
    path = tmp_path / "work.ipynb"
    path.write_text("[" * 100_000)
    with pytest.raises(GradError, match=r"work\.ipynb"):
        run_notebook(path, str(path), ModuleType("work"))
