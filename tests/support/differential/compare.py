"""One seed's program, under the real library and under gradcli."""

import re
import traceback
from dataclasses import dataclass, field
from random import Random

import numpy as np

from gradcli.core.errors import GradError
from gradcli.core.point import Point
from gradcli.emit.run import arguments, upstream
from gradcli.read.inputs import load
from gradcli.workflows.analysis import Analysis, Compiled
from support.differential.blocks import write_block
from support.differential.dialects import DIALECTS
from support.differential.emitted import emitted_fault
from support.differential.spellings import write_call
from support.differential.statements import write_statement
from support.differential.writer import Writer, draw_inputs, real_value, run

_SHARES = {"numpy": 64, "torch": 33, "jax": 3}  # JAX compiles each operation, which is slow
# Programs that may round to float32, as JAX and older SciPy do with a function of a mask.
_SINGLE = re.compile(r"jax|float32|single|\.float\b|import float\b|(?s:special.*\(\w > 0\))")
_LAYOUTS = [
    *[[write_block]] * 3,
    [write_block, write_block],
    [write_statement, write_block],
    [write_block, write_statement],
]


@dataclass
class Outcome:
    kind: str  # same, refused, unsteady (rounding decides the real value) or fault
    text: str
    detail: str = ""
    paths: set[str] = field(default_factory=set)


def dialect_of(seed):
    return Random(f"dialect {seed}").choices(list(_SHARES), list(_SHARES.values()))[0]


def write_program(seed, dialect):
    rng = Random(seed)
    while True:
        writer = Writer(rng, dialect, draw_inputs(seed))
        share_of_calls = rng.choice([0, 0.5, 1])
        for _ in range(rng.choice([1, 1, 2, 3, 4])):
            write = write_call if rng.random() < share_of_calls else write_statement
            any(write(writer) for _ in range(5))
        if writer.results and writer.finish():
            return writer


def write_program_with_blocks(seed, dialect):
    rng = Random(seed)
    while True:
        writer = Writer(rng, dialect, draw_inputs(seed))
        for write in rng.choice(_LAYOUTS):
            any(write(writer) for _ in range(5))
        if writer.results and writer.finish():
            return writer


def try_seed(seed, dialect_name, write=write_program):
    dialect = DIALECTS[dialect_name]
    with dialect.running():
        writer = write(seed, dialect)
        outcome = compare(writer.text, dialect, seed)
    outcome.paths = writer.paths
    return outcome


def compare(text, dialect, seed):
    """The emitted code must agree at the point that it was written for, and at another."""
    inputs = draw_inputs(seed)
    try:
        given = run(text, dialect, inputs).inputs_read
        compiled = Compiled(load(text, Point(given)), 0)
        fault = _fault(text, dialect, compiled, inputs, is_moved=False)
        moved = draw_inputs([seed, 1]) | {"labels": inputs["labels"]}
        moved = {name: moved[name] for name in given}
        fault = fault or _fault(text, dialect, compiled, moved, is_moved=True)
        has_block = re.search(r"\bfor |(?m:^ *(if|while) )", text)
        if has_block and not fault and (detail := emitted_fault(text, dialect, compiled, seed)):
            fault = Outcome("fault", text, detail)
    except GradError as error:
        if error.place:
            return Outcome("refused", text, error.message)
        return Outcome("fault", text, f"refused with no place: {error.message}")
    except Exception:
        return Outcome("fault", text, traceback.format_exc(limit=-2))
    return fault or Outcome("same", text)


def _is_close(ours, real, text):
    tolerance = 1e-4 if _SINGLE.search(text) else 1e-8
    return ours.shape == real.shape and np.allclose(ours, real, tolerance, tolerance)


def _fault(text, dialect, compiled, inputs, is_moved):
    real, plan = real_value(text, dialect, inputs), compiled.plan
    if real is None:  # the second point may be outside the domain
        return None
    for node in plan.program.inputs:
        if is_moved and node.name in inputs:
            node.value = np.asarray(inputs[node.name])
    ran = compiled.runner.run(arguments(plan), upstream(plan))
    ours = np.asarray(ran.value(plan.output), float)
    if _is_close(ours, real, text) and (is_moved or not _is_broken(ran)):
        return None
    if np.isnan(ours).any():
        Analysis(compiled)  # this refuses a point that is outside the domain
    if not _is_steady(text, dialect, inputs, real):
        return Outcome("unsteady", text)
    where = "at another point, " if is_moved else ""
    return Outcome("fault", text, where + (ran.raised or _difference(ours, real)))


def _difference(ours, real):
    if ours.shape != real.shape:
        return f"the shape is {ours.shape}, and really {real.shape}"
    at = np.argmax(np.nan_to_num(abs(ours - real), nan=np.inf))
    return f"entry {at} is {ours.flat[at]}, and really {real.flat[at]}"


def _is_broken(ran):
    """Whether the code stopped for any reason but a slope that is infinite."""
    return ran.raised.endswith(("NameError", "ValueError"))


def _is_steady(text, dialect, inputs, real):
    """Whether the real value stays when the inputs move by a few roundings."""
    generator = np.random.default_rng(0)
    size = 1e-6 if _SINGLE.search(text) else 1e-14
    for _ in range(20):
        moved = {
            name: value * (1 + size * generator.standard_normal(np.shape(value) or None))
            for name, value in inputs.items()
            if name != "labels"
        }
        value = real_value(text, dialect, inputs | moved)
        if value is None or not _is_close(value, real, text):
            return False
    return True
