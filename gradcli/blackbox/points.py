"""Build a target's arguments from named values, defaults and seeded draws."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from gradcli.blackbox.subject import Subject, Wrt
from gradcli.blackbox.targets import Target, TargetRaised
from gradcli.blackbox.trees import with_arrays
from gradcli.blackbox.values import draw_upstream
from gradcli.errors import GradError
from gradcli.report import Array, Shape

Draw = Callable[[np.random.Generator, Shape], Array]

# Tried in order, until the function is finite.
DRAWS: list[Draw] = [
    lambda random, shape: random.standard_normal(shape),
    lambda random, shape: random.uniform(0.1, 0.9, shape),
    lambda random, shape: random.uniform(1.1, 3.0, shape),
    *[lambda random, shape: random.standard_normal(shape)] * 12,
    *[lambda random, shape: random.standard_normal(shape) * 10 ** random.uniform(-2, 2)] * 24,
]
GUESSED_SHAPES: list[Shape] = [(), (4,), (3, 3)]

_DOCUMENTED_INPUT = re.compile(r"^\s*(\w+): (?:scalar|\(([\d, ]*)\))( integers?)?", re.MULTILINE)


def subject_at(
    target: Target,
    values: Mapping[str, Any],
    shapes: Mapping[str, Shape] | None = None,
    wrt: Wrt = None,
    seed: int = 0,
) -> Subject:
    """The target at `values`. Other parameters keep their defaults, or are drawn in the domain.

    A draw has the shape in `shapes`, or else the one under `Inputs:` in the module's docstring;
    with neither it is a scalar, or a small vector or matrix if the code refuses a scalar.
    Raises `GradError` for a name that the target lacks (see `accepted_names`), and when no
    draw can be run.
    """
    shapes = shapes or {}
    names = accepted_names(target)
    for name in [*values, *shapes]:
        if name not in names:
            raise GradError(f"{target.name} has no input {name}; it has {', '.join(names)}")
    first_error, dout = None, target.upstream_parameter
    for subject in _attempts(target, values, shapes, wrt, seed):
        if not subject.drawn:
            return subject
        try:
            outputs = subject.finite_outputs()
        except TargetRaised as error:
            first_error = first_error or error
            continue
        if outputs and dout in subject.drawn and dout not in shapes:
            return subject_at(target, values, {**shapes, dout: outputs[0].shape}, wrt, seed)
        if outputs:
            return subject
    reason = first_error.message if first_error else f"{target.name} is not finite"
    raise GradError(
        f"{reason}, with {', '.join(subject.drawn)} drawn at random; "
        "give values with --at, or shapes with --shape"
    )


def accepted_names(target: Target) -> list[str]:
    named = [p.name for p in target.parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return [*named, *target.settings]


def _attempts(
    target: Target, values: Mapping[str, Any], shapes: Mapping[str, Shape], wrt: Wrt, seed: int
) -> Iterator[Subject]:
    documented, integers = _documented_inputs(target)
    known = documented | dict(shapes)
    parameters = [p for p in target.parameters if p.name in accepted_names(target)]
    drawn = [
        p.name
        for p in parameters
        if p.name not in values and (p.default is p.empty or p.name in shapes)
    ]
    guesses = GUESSED_SHAPES if set(drawn) - set(known) else [()]
    for attempt, draw in enumerate(DRAWS):
        for guess in guesses:
            random = np.random.default_rng([seed, 2, attempt])
            arguments = {}
            for parameter in parameters:
                name, shape = parameter.name, known.get(parameter.name, guess)
                if name not in drawn:
                    arguments[name] = (
                        with_arrays(values[name]) if name in values else parameter.default
                    )
                    continue
                if name in integers:  # 0 and 1 index any axis but one of length 1
                    value = random.integers(0, 1 if attempt % 4 == 3 else 2, shape)
                elif name == target.upstream_parameter:
                    value = draw_upstream(random, shape)
                else:
                    value = draw(random, shape)
                arguments[name] = value if shape else np.asarray(value).item()
            yield Subject(target, arguments, wrt, seed, drawn)


def _documented_inputs(target: Target) -> tuple[dict[str, Shape], set[str]]:
    """The shapes that an emitted module's docstring lists, and which inputs are integers."""
    docstring = getattr(inspect.getmodule(target.forward), "__doc__", None) or ""
    rows = _DOCUMENTED_INPUT.findall(docstring.partition("Inputs:\n")[2])
    shapes = {name: tuple(map(int, re.findall(r"\d+", sizes))) for name, sizes, _ in rows}
    if "Output" in shapes:
        shapes[target.upstream_parameter] = shapes.pop("Output")
    return shapes, {name for name, _, integer in rows if integer}
