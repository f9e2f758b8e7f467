"""Closed forms of random programs, as proposed, tried at another point and other sizes."""

import re

import numpy as np

import gradcli
from gradcli.core.point import Point
from gradcli.graph.nodes import evaluate
from gradcli.read.inputs import constant_value, load
from gradcli.transform.forms.gradients import proposed_forms
from support.array_programs import draw_point, random_program
from support.scalar_programs import KINKED, SMOOTH, as_text, names_in, random_tree


def _used(text, point):
    return {name: value for name, value in point.items() if re.search(rf"(?<!')\b{name}\b", text)}


def _value(text, point):
    with np.errstate(all="ignore"):
        if used := _used(text, point):
            return evaluate(load(text, Point(used)).output)
        return constant_value("form", text, 0)


def _outcomes(source, first, second):
    """For each input: "right", "absent", or a message."""
    try:
        program = load(source, Point(first))
        report = gradcli.differentiate(source, second)
    except gradcli.GradError:
        return
    forms = proposed_forms(program)
    for name, check in report.checks.items():
        if check.status != "pass":
            continue
        try:
            value = _value(forms[name], second | {"dout": report.upstream})
        except (KeyError, gradcli.GradError):
            yield "absent"
            continue
        is_right = np.shape(value) == check.backprop.shape and np.allclose(value, check.backprop)
        yield "right" if is_right else f"{source!r} by {name}: {forms[name]}"


def try_array_forms(random):
    generator = np.random.default_rng(random.getrandbits(32))
    lines, axes, sizes, point = random_program(random, generator)
    # Sizes that are equal may have met in a product, so they stay equal.
    larger = {axis: size + 2 if size > 1 else 1 for axis, size in sizes.items()}
    source = "\n".join(lines)
    names = [*_used(source, dict.fromkeys("ABCD")), *["i"] * ("i]" in source or ", i)" in source)]
    points = point, draw_point(generator, axes, larger)
    return list(_outcomes(source, *({name: each[name] for name in names} for each in points)))


def try_scalar_forms(random):
    tree = random_tree(random, random.randint(1, 4), [*SMOOTH, *KINKED])
    points = [{name: random.uniform(-2, 2) for name in sorted(names_in(tree))} for _ in range(2)]
    return list(_outcomes(as_text(tree), *points))
