"""Quick, seeded slices of tests/benchmarks/fuzz.py, and an oracle that avoids our parser."""

from collections import Counter
from random import Random

import pytest
import sympy
from support.array_programs import try_array_program
from support.scalar_programs import (
    SMOOTH,
    as_sympy,
    as_text,
    names_in,
    random_tree,
    try_scalar_program,
)
from support.text_mutations import try_mutated_text

import gradcli


def test_against_sympys_derivative_of_the_whole_expression():
    compared = 0
    for seed in range(120):
        random = Random(seed)
        tree = random_tree(random, 3, list(SMOOTH))
        point = {name: random.uniform(0.1, 0.9) for name in sorted(names_in(tree))}
        try:
            report = gradcli.differentiate(as_text(tree), point)
        except gradcli.GradError:
            continue
        whole = as_sympy(tree)
        values = {sympy.Symbol(name): sympy.Float(value, 60) for name, value in point.items()}
        assert report.value == pytest.approx(float(whole.xreplace(values)), rel=1e-8, abs=1e-12)
        for name, check in report.checks.items():
            slope = whole.diff(sympy.Symbol(name)).xreplace(values)
            if check.status != "undecided" and slope.is_real:
                slope = float(slope)
                assert check.status != "fail"
                assert check.symbolic == pytest.approx(slope, rel=1e-12, abs=1e-30)
                assert check.backprop == pytest.approx(slope, rel=1e-6, abs=1e-11)
                compared += 1
    assert compared > 120


@pytest.mark.parametrize(
    ("attempt", "count", "least_passes"),
    [(try_scalar_program, 150, 130), (try_array_program, 300, 300), (try_mutated_text, 400, 40)],
)
def test_random_programs(attempt, count, least_passes):
    statuses = Counter(status for seed in range(count) for status in attempt(Random(seed)))
    assert statuses["pass"] >= least_passes
