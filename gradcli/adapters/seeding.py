"""Give random code, such as dropout, the same draws at every call."""

import random
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gradcli.adapters.targets import Arguments, ForwardRun, Target
from gradcli.core.trees import Path


class _RandomSource(NamedTuple):
    state: Callable[[], Any]
    restore: Callable[[Any], Any]
    seed: Callable[[int], Any]


def _controls(source: Any) -> _RandomSource | None:
    if source is random or type(source) is random.Random:
        return _RandomSource(source.getstate, source.setstate, source.seed)
    if source is np.random or isinstance(source, np.random.RandomState):
        return _RandomSource(source.get_state, source.set_state, source.seed)
    if isinstance(source, np.random.Generator):
        bits = source.bit_generator
        restore = partial(setattr, bits, "state")
        return _RandomSource(lambda: bits.state, restore, lambda n: restore(type(bits)(n).state))
    if type(source) is getattr(sys.modules.get("torch"), "Generator", None):
        return _RandomSource(source.get_state, source.set_state, source.manual_seed)
    return None


def _generators(code: Any) -> list[_RandomSource]:
    """Python's, NumPy's, PyTorch's, and those in the globals of the code's module."""
    sources = [random, np.random, getattr(sys.modules.get("torch"), "default_generator", None)]
    sources += getattr(code, "__globals__", {}).values()
    return list(filter(None, map(_controls, {id(each): each for each in sources}.values())))


@contextmanager
def _seeded(generators: Sequence[_RandomSource], seed: int) -> Iterator[None]:
    states = [each.state() for each in generators]
    for position, each in enumerate(generators):
        each.seed((seed + 1000 * position) % 2**32)
    try:
        yield
    finally:
        for each, state in zip(generators, states, strict=True):
            each.restore(state)


def with_fixed_draws(code: Any, call: Callable[[], Any]) -> Any:
    """The result of a call to `code`, the same in every run of gradcli."""
    with _seeded(_generators(code), 0):
        return call()


def _fingerprint(state: Any) -> Any:
    """A state in a form that == compares."""
    if isinstance(state, dict):
        return [_fingerprint(each) for each in state.values()]
    if isinstance(state, tuple) and isinstance(state[0], str):
        return [_fingerprint(each) for each in state]
    return np.asarray(state).tobytes() if hasattr(state, "shape") else state


class _SeededRun:
    """The first run that returns shows whether the code draws; if not, no time goes on seeds."""

    def __init__(self, target: Target, seed: int) -> None:
        self._target, self._seed = target, seed
        self._all: list[_RandomSource] = []
        self._draws: bool | None = None

    def __call__(self, arguments: Arguments, constants: Collection[Path]) -> ForwardRun:
        if self._draws is False:
            return self._target.run(arguments, constants)
        if self._draws is None:
            return self._first(arguments, constants)
        with _seeded(self._all, 2 * self._seed):
            return self._with_seeded_pull(self._target.run(arguments, constants))

    def _first(self, arguments: Arguments, constants: Collection[Path]) -> ForwardRun:
        self._all = _generators(self._target.forward)
        with _seeded(self._all, 2 * self._seed):
            before = [(each, _fingerprint(each.state())) for each in self._all]
            run = self._target.run(arguments, constants)
            self._draws = any(_fingerprint(each.state()) != state for each, state in before)
        return self._with_seeded_pull(run) if self._draws else run

    def _with_seeded_pull(self, run: ForwardRun) -> ForwardRun:
        """With another seed: a backward pass that draws a new mask must not get the same one."""
        if not self._target.takes_upstream:
            return run  # a gradient function that draws is an estimate, and is refused as such

        def pull(upstream: list[Any]) -> Any:
            with _seeded(self._all, 2 * self._seed + 1):
                return run.pull(upstream)

        return run._replace(pull=pull)


def seeded(target: Target, seed: int = 0) -> Target:
    """The target with the usual generators reseeded for each pass, and put back after it."""
    return replace(target, run=_SeededRun(target, seed))
