"""Choose the lengths of axes, going by how far the forward pass gets before it raises."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import pairwise

import numpy as np

from gradcli.adapters.frames import users_frames
from gradcli.adapters.targets import TargetRaised
from gradcli.core.report import Shape
from gradcli.core.trees import leaves
from gradcli.verify.draws import fractions, positive_definite
from gradcli.verify.measured.guesswork.request import Guess, Request
from gradcli.verify.measured.guesswork.usual_forms import SIDE, role_of
from gradcli.verify.measured.patience import Stalled

ArgumentAxis = tuple[str, int]

MOST_RUNS = 1500  # for mending guesses; nearly all of them end early, in an error
MOST_MENDS = 8
LARGEST_ARGUMENT = 100_000  # in entries
EVEN_SIDE = 4  # for code that halves its axes
LENGTHS = (4, 3, 6, 7, 2, 8, 9)

_LENGTH = re.compile(r"(?:\b|(?<=\dx))\d{1,4}(?=x\d|\b)")  # PyTorch writes a shape as 3x2


@dataclass(frozen=True, order=True)
class Reach:
    """How far a run got."""

    finished: bool
    instructions: tuple[int, ...] = ()  # where each of the user's frames stood
    message: str = field(default="", compare=False)


class Sizer:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._reached: dict[tuple[object, ...], Reach] = {}
        self._dead_ends: set[tuple[Reach, str]] = set()
        self._runs_left = MOST_RUNS
        given = leaves([request.given, request.target.held])
        shapes = [leaf.shape for _, leaf in given if isinstance(leaf, np.ndarray)]
        self.known = [*dict.fromkeys([*shapes, *(f.shape for f in request.stated.values())])]

    def reach(self, guess: Guess) -> Reach:
        if any(math.prod(guess[name].shape) > LARGEST_ARGUMENT for name in self._request.guessed):
            return Reach(False)
        key = tuple(guess.items())
        if key not in self._reached:
            found = self._run(guess, is_definite=False)
            if "positive" in found.message and "definite" in found.message:
                found = self._run(guess, is_definite=True)
            self._reached[key] = found
        return self._reached[key]

    def _run(self, guess: Guess, is_definite: bool) -> Reach:
        subject = self._request.subject(guess, positive_definite if is_definite else fractions)
        try:
            self._request.finite_outputs(subject)
        except Stalled:
            return Reach(True)
        except TargetRaised as error:
            cause = error.__cause__
            if isinstance(cause, ArithmeticError) or "math domain" in str(cause):
                return Reach(True)  # the values are at fault, and other draws will be tried
            return Reach(False, tuple(each.tb_lasti for each in users_frames(cause)), str(cause))
        return Reach(True)

    def mended(self, guess: Guess) -> Guess | None:
        """The guess with lengths at which the code runs, if changing a few of them will do."""
        start = self.reach(guess)
        if not start.finished and (start, start.message) in self._dead_ends:
            return None
        for _ in range(MOST_MENDS):
            before = self.reach(guess)
            if before.finished:
                return guess
            better = (each for each in self._mends(guess) if self.reach(each) > before)
            if not (found := next(better, None)):
                break
            guess = found
        self._dead_ends.add((start, start.message))
        return None

    def _mends(self, guess: Guess) -> Iterator[Guess]:
        before, axes = self.reach(guess), self._axes(guess)
        named = [int(number) for number in _LENGTH.findall(before.message)]
        if not named and "split" not in before.message:
            return
        known = [length for shape in self.known for length in shape]
        # Gates are stacked in twos, threes and fours.
        lengths = dict.fromkeys([*named, *known, 4 * SIDE, 3 * SIDE, 2 * SIDE])
        moves = [(axis, n) for n in lengths if n > 1 for axis in axes]
        moves = [(axis, n) for axis, n in moves if n != _length(guess, axis)]
        for name in self._request.guessed:
            for shape in self.known:
                if len(shape) == len(guess[name].shape):
                    yield guess | {name: replace(guess[name], shape=shape)}
        yield reduce(lambda each, axis: _resized(each, axis, EVEN_SIDE), axes, guess)
        for is_alone in (True, False):
            # A weight's last axis is the likeliest to hold stacked gates.
            for axis, length in moves if is_alone else sorted(moves, key=_unlikelihood):
                if self._runs_left <= 0:
                    return
                runs = len(self._reached)
                if is_alone:
                    moved = _resized(guess, axis, length)
                else:
                    moved = self._followed(guess, axis, length)
                self.reach(moved)
                self._runs_left -= len(self._reached) - runs
                yield moved

    def _followed(self, guess: Guess, axis: ArgumentAxis, length: int) -> Guess:
        """One axis changed, and with it those that the code ties to it."""
        goal, old = self.reach(guess), _length(guess, axis)
        moved = _resized(guess, axis, length)
        while (reached := self.reach(moved)) < goal:
            others = [a for a in self._axes(guess) if _length(moved, a) == _length(guess, a)]
            options = [
                _resized(moved, other, new)
                for other in others
                for new in _tied_lengths(_length(guess, other), old, length)
            ]
            better = next((each for each in options if self.reach(each) > reached), None)
            better = better or self._two_at_once(options, moved, reached)
            if not better:
                break
            moved = better
        return moved

    def _two_at_once(self, options: list[Guess], base: Guess, bar: Reach) -> Guess | None:
        """For an argument that is tied by two axes, as a square matrix is."""
        for name in self._request.guessed:
            shapes = [each[name].shape for each in options if each[name] != base[name]]
            for first, second in pairwise(shapes):
                sizes = zip(first, second, base[name].shape, strict=True)
                shape = tuple(b if a == old else a for a, b, old in sizes)
                option = base | {name: replace(base[name], shape=shape)}
                if self.reach(option) > bar:
                    return option
        return None

    def spread(self, guess: Guess) -> Guess:
        """The guess with a length of its own for each axis that the forward pass leaves free."""
        taken = {length for shape in self.known for length in shape}
        is_even = {_length(guess, axis) for axis in self._axes(guess)} == {EVEN_SIDE}
        side = EVEN_SIDE if is_even else SIDE
        free = [length for length in LENGTHS if length not in {*taken, side}]
        for axis in self._axes(guess):
            if _length(guess, axis) != side:
                continue
            for length in free[:4]:
                moved = self._followed(guess, axis, length)
                if self.reach(moved).finished and self._is_mutual(guess, moved, length):
                    guess = moved
                    free.remove(length)
                    break
        return guess

    def _is_mutual(self, guess: Guess, moved: Guess, length: int) -> bool:
        """A loop over x[i] * w[i] runs with a shorter x, but is not meant for one."""
        changed = [a for a in self._axes(guess) if _length(moved, a) != _length(guess, a)]
        if not self.reach(guess).finished or any(_length(moved, a) != length for a in changed):
            return True
        for axis in changed:
            moved = _resized(moved, axis, 2 if length > _length(guess, axis) else 6)
        return self.reach(moved).finished

    def _axes(self, guess: Guess) -> list[ArgumentAxis]:
        shapes = {name: guess[name].shape for name in self._request.guessed}
        return [(name, i) for name, shape in shapes.items() for i, n in enumerate(shape) if n > 1]


def _unlikelihood(move: tuple[ArgumentAxis, int]) -> bool:
    (name, position), _ = move
    return not (position == 1 and role_of(name) in ("weights", "matrix"))


def _tied_lengths(own: int, old: int, new: int) -> list[int]:
    """For an axis that is a multiple of one that went from `old` to `new`, or that holds it."""
    multiple = [own // old * new] if own % old == 0 else []
    return [*dict.fromkeys(multiple + ([own + new - old] if own > old else []))]


def _length(guess: Guess, axis: ArgumentAxis) -> int:
    return guess[axis[0]].shape[axis[1]]


def _resized(guess: Guess, axis: ArgumentAxis, length: int) -> Guess:
    name, position = axis
    old = guess[name].shape
    shape: Shape = (*old[:position], length, *old[position + 1 :])
    return guess | {name: replace(guess[name], shape=shape)}
