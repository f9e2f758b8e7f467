"""The ways to read a target's arguments as arrays, likeliest first."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from gradcli.core.errors import GradError
from gradcli.verify.draws import fractions
from gradcli.verify.measured.guesswork.documented import documented_shapes
from gradcli.verify.measured.guesswork.request import Guess, Request
from gradcli.verify.measured.guesswork.sizes import Sizer
from gradcli.verify.measured.guesswork.usual_forms import (
    COUNT,
    SCALAR,
    UNUSUAL_FORMS,
    VECTOR,
    ArrayForm,
    role_of,
    usual_forms,
)

DOUBTFUL = 1.0  # a guess that costs this much more than another is much less likely
REACH = 2.0  # and one that costs this much more is not sensible
MOST_GUESSES = 1500
MOST_DOCUMENTED = 12


class Guesses:
    """Arguments of one role change their form together. One argument may break ranks."""

    def __init__(self, request: Request) -> None:
        self._request, self.sizer = request, Sizer(request)
        self._roles = {name: role_of(name) for name in request.guessed}
        roles = {role_of(parameter.name) for parameter in request.target.parameters}
        self._forms = {
            role: usual_forms(role, roles, request.clues, request.target.takes_upstream)
            for role in self._roles.values()
        }

    def __iter__(self) -> Iterator[tuple[float, Guess]]:
        """The guesses at which the forward pass runs, and their costs. Axes are not yet spread."""
        if not self._roles:
            yield 0.0, self._request.stated
            return
        yield from self._documented()
        scalars = self._scalars
        is_for_scalars = self._is_for_scalars()
        if is_for_scalars:
            yield 0.0, scalars
        has_arrays = False
        for cost, guess in self._candidates:
            if self._has_needless_integers(guess) or not self._is_rich_enough(guess):
                continue
            mended = self.sizer.mended(guess)
            if mended and not self._has_needless_integers(mended):
                has_arrays = True
                yield cost + (DOUBTFUL if is_for_scalars else 0.0), mended
        if not has_arrays and not is_for_scalars and self.sizer.reach(scalars).finished:
            yield 0.0, scalars

    def _documented(self) -> Iterator[tuple[float, Guess]]:
        """The likeliest guess that has the shapes its author wrote down, if one runs."""
        request = self._request
        known = {name: v.shape for name, v in request.given.items() if isinstance(v, np.ndarray)}
        known |= {name: form.shape for name, form in request.stated.items()}
        shapes = documented_shapes(request.target, known)
        shapes = {name: shape for name, shape in shapes.items() if name in self._roles}
        if not shapes:
            return
        tried: list[Guess] = []
        for _, usual in self._candidates:
            guess = usual | {name: replace(usual[name], shape=s) for name, s in shapes.items()}
            if guess in tried:
                continue
            if len(tried) == MOST_DOCUMENTED:
                return
            tried.append(guess)
            mended = self.sizer.mended(guess) if len(shapes) < len(self._roles) else guess
            if not mended or not self.sizer.reach(mended).finished:
                continue
            if not self._has_needless_integers(mended):
                yield -DOUBTFUL / 2, mended
                return

    @cached_property
    def _scalars(self) -> Guess:
        counts = {name: COUNT for name, role in self._roles.items() if role == "count"}
        return self._request.stated | dict.fromkeys(self._roles, SCALAR) | counts

    def furthest(self) -> Guess:
        """Where nothing runs, the guess whose error says most."""
        return max((guess for _, guess in self._candidates), key=self.sizer.reach)

    def _is_for_scalars(self) -> bool:
        """Whether scalars run, and nothing shows that arrays are meant."""
        if self._request.target.has_engine:  # its inputs are tensors
            return False
        clues, sizer = self._request.clues, self.sizer
        if not sizer.reach(self._scalars).finished:
            return False
        if any(sizer.known) and clues.arrays:
            return False
        if clues.packs:
            return True
        arrays = (guess for _, guess in self._candidates[:40] if self._has_arrays(guess))
        plain = (each for each in arrays if all(1 not in each[name].shape for name in self._roles))
        if not any(sizer.reach(guess).finished for guess in plain):
            return True
        return not clues.arrays and not self._mixes_entries()

    def _is_rich_enough(self, guess: Guess) -> bool:
        """Most mistakes vanish on scalars. Beside an array that was given, they are sensible."""
        if self._has_arrays(guess) or any(self.sizer.known):
            return True
        return not self.sizer.reach(self._scalars).finished

    def _has_arrays(self, guess: Guess) -> bool:
        return any(guess[name].shape for name in self._roles)

    def _mixes_entries(self) -> bool:
        """As a library's softmax or sum does, under whatever name."""
        reals = [name for name in self._roles if self._scalars[name] == SCALAR]
        subject = self._request.subject(self._scalars | dict.fromkeys(reals, VECTOR), fractions)
        moved = {name: subject.arguments[name].copy() for name in reals}
        for value in moved.values():
            value[0] /= 2
        try:
            before = self._request.finite_outputs(subject)
            after = self._request.finite_outputs(
                replace(subject, arguments=subject.arguments | moved)
            )
        except GradError:
            return False
        return any(
            not (np.array_equal(a[1:], b[1:]) if a.shape == VECTOR.shape else np.array_equal(a, b))
            for a, b in zip(before or [], after or [], strict=False)
        )

    def _has_needless_integers(self, guess: Guess) -> bool:
        indices = [name for name in self._roles if guess[name].kind in ("index", "count")]
        indices = [name for name in indices if self._roles[name] != "count"]
        reals = (guess | {name: ArrayForm(guess[name].shape)} for name in indices)
        return any(self.sizer.reach(each).finished for each in reals)

    @cached_property
    def _candidates(self) -> list[tuple[float, Guess]]:
        usual = []
        for choice in product(*(forms.items() for forms in self._forms.values())):
            chosen = dict(zip(self._forms, choice, strict=True))
            forms = {name: chosen[role][0] for name, role in self._roles.items()}
            usual.append((sum(cost for _, cost in choice), forms))
        usual = sorted(usual, key=lambda each: each[0])[:MOST_GUESSES]
        unusual = [
            (cost + max(extra, self._least_cost(name, form)), forms | {name: form})
            for cost, forms in usual[:20]
            for name in self._roles
            for form, extra in UNUSUAL_FORMS.items()
        ]
        costs: dict[tuple[ArrayForm, ...], float] = {}
        for cost, forms in usual + unusual:
            key = tuple(self._sized(name, form) for name, form in forms.items())
            costs[key] = min(costs.get(key, math.inf), cost + self._misfit(forms))
        return [
            (costs[key], self._request.stated | dict(zip(self._roles, key, strict=True)))
            for key in sorted(costs, key=costs.__getitem__)[:MOST_GUESSES]
        ]

    def _sized(self, name: str, form: ArrayForm) -> ArrayForm:
        length = self._request.clues.lengths.get(name)
        return ArrayForm((length,)) if length and form == VECTOR else form

    def cost_as_numbers(self, names: list[str]) -> float:
        """Of making these arguments scalars. Several scalar gradients are hardly a slip."""
        costs = [self._least_cost(name, SCALAR) for name in names]
        return 0.0 if len(names) > 1 and not self._request.clues.products else sum(costs)

    def _least_cost(self, name: str, form: ArrayForm) -> float:
        """A name that says nothing may be anything, unless it comes first."""
        role = self._roles[name]
        is_open = role == "data" and name != next(iter(self._roles))
        return 0.0 if is_open else self._forms[role].get(form, 0.0)

    def _misfit(self, forms: Guess) -> float:
        """The cost of having no matrix, in code that speaks of one."""
        shapes = [form.shape for form in forms.values()] + self.sizer.known
        if any(len(shape) > 1 and min(shape[-2:]) > 1 for shape in shapes):
            return 0.0
        clues = self._request.clues
        return REACH if clues.batches else 0.5 if clues.matrices else 0.0
