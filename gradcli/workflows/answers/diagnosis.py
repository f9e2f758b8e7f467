"""Says what is wrong with an answer, and what is right."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from gradcli.core.errors import GradError
from gradcli.core.point import Point
from gradcli.core.report import Array
from gradcli.diagnose.blame import Diagnosis
from gradcli.diagnose.slips import Values, slip_in
from gradcli.graph.nodes import evaluate
from gradcli.read.inputs import load
from gradcli.workflows.analysis import Analysis, Compiled
from gradcli.workflows.answers.sheet import Sheet
from gradcli.workflows.closed_forms import closed_forms
from gradcli.workflows.jobs import ANSWER
from gradcli.workflows.sources import SourceCheck, check_source
from gradcli.workflows.sources.diagnosis import diagnose_source

_NEARBY = 3  # points, since at one any number is a multiple of any other
_MOST_MATRICES = 4


def diagnose_answer(sheet: Sheet, found: SourceCheck) -> Diagnosis:
    wrong_line, line_hint = diagnose_source(found, sheet.text, ANSWER)
    if wrong_line:
        wrong_line.line, wrong_line.text = sheet.typed(wrong_line.line)
    wrong = [name for name, check in found.checks.items() if check.status == "fail"]
    program = load(sheet.text, _at(sheet, found.inputs))
    forms = closed_forms(Analysis(Compiled(program, sheet.point.seed)))
    right = {name: forms[name] for name in wrong if name in forms}
    points = list(_nearby(found, sheet))
    hints = []
    for name in filter(found.results.__contains__, wrong):
        slip = ""
        if name in right:
            claims = [_claim(sheet, found.results[name], values) for values in points]
            slip = slip_in(name, claims, right[name], points, partial(_value, sheet.point.seed))
        symmetry = _symmetry(sheet, found, name)
        hints += [symmetry, slip if "transpose" in slip or not symmetry else ""]
    is_earlier = wrong_line and wrong_line.name.partition("[")[0] not in found.results.values()
    if is_earlier or not any(hints):
        hints = [line_hint if is_earlier or not right else ""]
    if right:
        answer = "; ".join(f"d{name} = {form}" for name, form in right.items())
        hints.append(f"The right answer: {answer}")
    return Diagnosis(wrong_line, "\n".join(filter(None, hints)))


def _at(sheet: Sheet, values: Values) -> Point:
    inputs = {name: value for name, value in values.items() if name != "dout"}
    shapes = {name: shape for name, shape in sheet.point.shapes.items() if name not in inputs}
    return replace(sheet.point, values=sheet.point.values | inputs, shapes=shapes)


def _nearby(found: SourceCheck, sheet: Sheet) -> Iterator[Values]:
    """Whole numbers may be sizes, labels or powers, and move only where they are wanted."""
    generator = np.random.default_rng(sheet.point.seed)

    def moved(name: str, value: Array) -> Array:
        if name not in found.checks and not np.any(value.astype(float) % 1):
            return value
        return np.asarray(value + (value + (value == 0)) * generator.uniform(0, 0.1, value.shape))

    for _ in range(_NEARBY):
        yield {name: moved(name, value) for name, value in found.inputs.items()}


def _claim(sheet: Sheet, variable: str, values: Values) -> Array:
    with suppress(GradError):
        program = load(sheet.text, _at(sheet, values), with_backward=True)
        if program.upstream:
            program.upstream.value = values["dout"]
        last = {line.name: line.node for line in program.backward}
        return np.asarray(evaluate(last[variable]), float)
    return np.asarray(np.nan)


def _value(seed: int, formula: str, values: Values) -> Array:
    with suppress(GradError):
        text = f"inputs = [{', '.join(values)}]\n{formula}"
        return np.asarray(evaluate(load(text, Point(dict(values), seed=seed)).output), float)
    return np.asarray(np.nan)


def _symmetry(sheet: Sheet, found: SourceCheck, name: str) -> str:
    square = [key for key, value in found.inputs.items() if _is_lopsided(value) and key != "dout"]
    groups = [[key] for key in square[:_MOST_MATRICES]]
    for group in [*groups, square] if square[1:] else groups:
        # Positive definite, which keeps a determinant's logarithm defined.
        symmetric = {key: found.inputs[key] @ found.inputs[key].T for key in group}
        symmetric = {key: value + np.eye(len(value)) for key, value in symmetric.items()}
        with suppress(GradError):
            check = check_source(sheet.text, _at(sheet, found.inputs | symmetric)).checks[name]
            if check.status in ("pass", "rounded"):
                verb = "are" if group[1:] else "is"
                return f"d{name} is right only if {' and '.join(group)} {verb} symmetric."
    return ""


def _is_lopsided(value: Array) -> bool:
    return value.ndim == 2 and len(value) == value.shape[1] and bool(np.any(value != value.T))
