"""Build a target's arguments from named values, defaults and seeded draws."""

import inspect
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gradcli.adapters.conversions import draw_upstream
from gradcli.adapters.parameters.arguments import Wrt
from gradcli.adapters.subject import Subject
from gradcli.adapters.targets import Target, TargetRaised
from gradcli.core.errors import GradError
from gradcli.core.report import Array, Shape
from gradcli.core.trees import with_arrays
from gradcli.verify.draws import PYTHON_DRAWS, Draw, fractions, normal
from gradcli.verify.measured.guesswork.clues import Clues, clues_of
from gradcli.verify.measured.guesswork.usual_forms import ArrayForm, is_probability, role_of
from gradcli.verify.measured.patience import Patience, Stalled, within

Guess = dict[str, ArrayForm]  # a form for each drawn argument


FIRST_CALL_WAIT = 2.0  # seconds of processor time; a first call may import or compile
LAST_WAIT = 60.0  # once every draw has stalled, since the code may just be slow

_WANTS_INTEGERS = re.compile(r"(indices|index).*integer|integer.*(indices|index)")
_DOCUMENTED_INPUT = re.compile(r"^\s*(\w+): (?:scalar|\(([\d, ]*)\))( integers?)?", re.MULTILINE)


@dataclass
class Request:
    """A target, and what the user said of its point. Raises `GradError` for a name it lacks."""

    target: Target
    values: Mapping[str, Any]
    shapes: Mapping[str, Shape]
    wrt: Wrt = None
    seed: int = 0
    patience: Patience = field(default_factory=Patience)

    def __post_init__(self) -> None:
        self.patience.least = FIRST_CALL_WAIT
        names = accepted_names(self.target)
        for name in [*self.values, *self.shapes]:
            if name not in names:
                raise GradError(
                    f"{self.target.name} has no input {name}; it has {', '.join(names)}"
                )

    @cached_property
    def clues(self) -> Clues:
        return clues_of(self.target)

    @cached_property
    def given(self) -> dict[str, Any]:
        """The arguments that have a value or keep their default."""
        kept = {p.name: p.default for p in self._parameters if p.default is not p.empty}
        kept = {name: value for name, value in kept.items() if name not in self.shapes}
        return kept | {name: with_arrays(value) for name, value in self.values.items()}

    @cached_property
    def drawn(self) -> list[str]:
        return [p.name for p in self._parameters if p.name not in self.given]

    @cached_property
    def stated(self) -> Guess:
        """The forms that need no guess. Any further source of shapes belongs here."""
        forms = _documented_inputs(self.target)
        for name, shape in self.shapes.items():
            forms[name] = ArrayForm(shape, forms[name].kind if name in forms else "real")
        return self._with_indices({name: forms[name] for name in self.drawn if name in forms})

    def _with_indices(self, forms: Guess) -> Guess:
        """A shape does not say that labels are whole numbers; code that indexes by them does."""
        labels = [n for n in forms if role_of(n) in ("target", "index") or n == "inputs"]
        for name in reversed(labels):
            try:
                self.finite_outputs(self.subject(forms, fractions))
            except (GradError, Stalled) as error:
                if _WANTS_INTEGERS.search(str(error.__cause__)):
                    forms = forms | {name: ArrayForm(forms[name].shape, "index")}
                    continue
            break
        return forms

    @cached_property
    def guessed(self) -> list[str]:
        """The arguments whose shapes gradcli chooses; the upstream gradient has the output's."""
        known = [*self.stated, self.target.upstream_parameter]
        return [name for name in self.drawn if name not in known]

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        names = accepted_names(self.target)
        return [p for p in self.target.parameters if p.name in names]

    def subject(self, guess: Guess, draw: Draw = normal, attempt: int = 0) -> Subject:
        random = np.random.default_rng([self.seed, 2, attempt])
        arguments = {}
        for name in (parameter.name for parameter in self._parameters):
            if name in self.given:
                arguments[name] = self.given[name]
                continue
            form = guess.get(name, ArrayForm(()))
            if name == self.target.upstream_parameter:
                value = draw_upstream(random, form.shape)
            elif form.kind == "real" and is_probability(name, self.clues):
                value = fractions(random, form.shape)
            else:
                value = _drawn(form, draw, random, attempt)
            arguments[name] = value if form.shape else np.asarray(value).item()
        return Subject(self.target, arguments, self.wrt, self.seed)

    def finite_outputs(self, subject: Subject) -> list[Array] | None:
        """As the subject's, but raises `Stalled` at a draw where the code does not return."""
        start = time.process_time()
        outputs = self.patience.call(subject.finite_outputs, self.target.name)
        self.patience.usual = max(self.patience.usual, time.process_time() - start)
        return outputs

    def in_domain(self, guess: Guess) -> Subject:
        """The first draw at which the function is finite. Raises `GradError` if there is none."""
        first_error, stalls = None, 0
        for attempt, draw in [*enumerate(PYTHON_DRAWS), (0, normal)]:
            subject = self.subject(guess, draw, attempt)
            try:
                if stalls == len(PYTHON_DRAWS):
                    outputs = within(LAST_WAIT, subject.finite_outputs, self.target.name)
                else:
                    outputs = self.finite_outputs(subject)
            except (TargetRaised, Stalled) as error:
                stalls += isinstance(error, Stalled)
                first_error = first_error or error
                continue
            dout = self.target.upstream_parameter
            if outputs and dout in self.drawn and dout not in guess:
                return self.in_domain(guess | {dout: ArrayForm(outputs[0].shape)})
            if outputs:
                return subject
        reason = first_error.message if first_error else f"{self.target.name} is not finite"
        raise GradError(
            f"{reason}, with {', '.join(self.drawn)} drawn at random; "
            "give values with --at, or shapes with --shape",
            raised_at=first_error.raised_at if first_error else None,
        )


def accepted_names(target: Target) -> list[str]:
    named = [p.name for p in target.parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return [*named, *target.settings]


def _drawn(form: ArrayForm, draw: Draw, random: np.random.Generator, attempt: int) -> Array:
    shape = form.shape
    match form.kind:
        case "index":  # 0 and 1 index any axis but one of length 1
            return random.integers(0, 1 if attempt % 4 == 3 else 2, shape)
        case "count":
            return np.full(shape, 2)
        case "fraction":
            return fractions(random, shape)
        case "signs":
            return random.choice([-1.0, 1.0], shape)
        case "one-hot" if shape and shape[-1] > 1:
            chosen = random.integers(0, shape[-1], (*shape[:-1], 1))
            return np.asarray(chosen == np.arange(shape[-1]), dtype=float)
        case "one-hot":
            return random.choice([0.0, 1.0], shape)
    return draw(random, shape)


def _documented_inputs(target: Target) -> Guess:
    """The inputs that an emitted module's docstring lists."""
    docstring = getattr(inspect.getmodule(target.forward), "__doc__", None) or ""
    rows = _DOCUMENTED_INPUT.findall(docstring.partition("Inputs:\n")[2])
    forms = {
        name: ArrayForm(tuple(map(int, re.findall(r"\d+", sizes))), "index" if integer else "real")
        for name, sizes, integer in rows
    }
    if "Output" in forms:
        forms[target.upstream_parameter] = forms.pop("Output")
    return forms
