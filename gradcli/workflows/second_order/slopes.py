"""A Hessian as the backward pass of the gradient, so that the measured judge can rule on it."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from gradcli.adapters import Subject
from gradcli.adapters.conventions.hessians import Hessian
from gradcli.adapters.matrices import is_operator, is_sparse
from gradcli.adapters.targets import Arguments, ForwardRun, Target, name_of, user_code
from gradcli.core.arrays import index_of
from gradcli.core.errors import GradError
from gradcli.core.report import Array
from gradcli.core.trees import Path, children, copied, kind, plain, stacked


class Misshapen(Exception):
    def __init__(self, given: Array, note: str) -> None:
        self.given, self.note = given, note


class Absent(Exception):
    """The gradient came alone, though its function's name suggested a Hessian too."""


class GradientAsOutput:
    """Works on the checked inputs' entries, flat and one input after another."""

    def __init__(self, subject: Subject, hessian: Hessian) -> None:
        self._subject, self.hessian = subject, hessian
        if hessian.is_returned:
            self._call(subject.arguments)  # a gradient that comes alone has none of these limits
        if subject.target.takes_upstream or subject.returns_jacobians:
            raise GradError("a Hessian is of one number; return the sum if that is meant")
        if not set(subject.inputs) <= set(subject.arguments):
            raise GradError("a Hessian is for inputs that are numbers or arrays, not containers")
        self._centre = self._flat(subject.inputs)
        first, *others = subject.inputs.values()
        self._shape = self._centre.shape if others else first.shape
        size = self._centre.size
        self.is_diagonal = False
        self._is_transposed = hessian.is_product  # H @ p weighs the columns, and p @ H the rows
        if hessian.is_product:
            given, shapes = self._given(self._centre, np.ones(size)), [self._shape, (size,)]
        else:
            given = self._given(self._centre)
            shapes = [(size, size), self._shape * 2, self._shape, (size,)]
            self._is_transposed = is_operator(given)
            self.is_diagonal = hessian.is_returned and given.shape in shapes[2:]
        if given.shape not in shapes:
            note = f"wrong shape: it is {given.shape}, where {shapes[0]} belongs"
            raise Misshapen(np.broadcast_to(np.nan, given.shape), note)
        self._groups = next(self._independent_groups()) if self.is_diagonal else []

    def target(self) -> Target:
        own = self._subject.target
        return Target(own.name, own.backward, self.hessian.code, own.parameters, self._run, True)

    def place_of(self, name: str, entry: int) -> int:
        return int(self._split(np.arange(self._centre.size))[name].flat[entry])

    def index_of(self, row: int, column: int) -> list[int]:
        """Where the user's code has the slope of one entry of the gradient by one of the point."""
        if self.is_diagonal:
            return list(index_of(row, self._shape))
        return [column, row] if self._is_transposed else [row, column]

    def _run(self, arguments: Arguments, _: Collection[Path]) -> ForwardRun:
        at = self._flat(arguments)
        points = [np.where(group, at, self._centre) for group in self._groups]

        def pull(upstream: list[Any]) -> dict[str, Array]:
            if not self.is_diagonal:
                return self._split(self._product(at, upstream[0]))
            diagonals = [self._given(point).ravel() for point in points]
            return self._split(upstream[0] * np.select(self._groups, diagonals))

        if not np.isfinite(self._subject.scalar(self._split(at))):  # outside the domain
            return ForwardRun(np.full(at.shape, np.nan), pull)
        if self.is_diagonal:
            return ForwardRun(np.select(self._groups, list(map(self._gradient, points))), pull)
        return ForwardRun(self._gradient(at), pull)

    def _flat(self, arrays: Arguments) -> Array:
        return np.concatenate([np.ravel(arrays[name]) for name in self._subject.inputs])

    def _split(self, flat: Array) -> dict[str, Array]:
        inputs = self._subject.inputs
        parts = np.split(flat, np.cumsum([each.size for each in inputs.values()])[:-1])
        return {
            name: part.reshape(inputs[name].shape) for name, part in zip(inputs, parts, strict=True)
        }

    def _gradient(self, at: Array) -> Array:
        return self._flat(self._subject.gradients(self._split(at)))

    def _given(self, at: Array, *vector: Array) -> Any:
        moved = {name: each[()] for name, each in self._split(at).items()}
        vectors = [each.reshape(self._shape).copy() for each in vector]
        given = self._call(self._subject.arguments | moved, *vectors)
        is_constant = self.hessian.is_returned and given.shape == ()
        return np.broadcast_to(given, self._shape) if is_constant else given

    def _call(self, arguments: Arguments, *vector: Array) -> Any:
        name = name_of(self.hessian.code)
        with user_code(name):
            given = self.hessian.give(copied(arguments), *vector)
            if is_sparse(given) or is_operator(given):
                return given
            found = stacked(given) if children(given) else plain(given)
        if given is None and self.hessian.is_returned:
            raise Absent
        if kind(found) not in "fi":
            raise GradError(f"{name} returns {type(given).__name__}, not a Hessian's real numbers")
        return np.asarray(found)

    def _product(self, at: Array, vector: Array) -> Array:
        if self.hessian.is_product:
            return np.ravel(self._given(at, vector))
        matrix = self._given(at)
        if is_operator(matrix):
            return np.ravel(matrix.matvec(vector.copy()))
        if np.prod(matrix.shape) == at.size and not is_sparse(matrix):
            return np.ravel(vector * matrix.ravel())
        return np.ravel(vector @ matrix.reshape(at.size, at.size))

    def _independent_groups(self) -> Iterator[list[Array]]:
        """Masks of entries that can move together, each changing its own gradient alone."""
        places = np.indices(self._shape).reshape(len(self._shape), self._centre.size)
        for labels in (np.zeros(self._centre.size), *places[::-1]):
            groups = [labels == label for label in np.unique(labels)]
            if not any(map(self._is_coupled, groups)):
                yield groups
        yield list(np.eye(self._centre.size, dtype=bool))

    def _is_coupled(self, group: Array) -> bool:
        before, places = self._gradient(self._centre), np.arange(group.size)
        steps = np.random.default_rng(0).uniform(0.005, 0.01, group.size)
        steps *= np.where(self._centre == 0, 1, self._centre)
        for bit in range(group.size.bit_length()):  # any two places differ in some bit
            for side in (0, 1):
                moving = group & ((places >> bit) % 2 == side)
                after = self._gradient((self._centre + steps * moving).astype(self._centre.dtype))
                if (after != before)[group & ~moving].any():
                    return True
        return False
