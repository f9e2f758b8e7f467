"""Reads a source, which is text in the language or a Python function."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from gradcli.adapters.excerpt import Excerpt
from gradcli.adapters.targets import TargetRaised, user_code
from gradcli.core.errors import GradError, located
from gradcli.core.point import Point
from gradcli.core.trees import map_leaves, path_of, plain
from gradcli.gates import INPUT
from gradcli.graph.nodes import Node, Program
from gradcli.read.inputs import load
from gradcli.workflows.analysis import Analysis

Readable = str | Callable[..., Any]

_MOST_ENTRIES_WRITTEN = 10_000  # the code takes a larger global as an argument
_TOLERANCES = {8: 1e-7, 4: 1e-3}  # by the bytes in a float of the real function's result


class Reading:
    def __init__(self, source: Readable, point: Point, origin: str) -> None:
        self._origin, self._excerpt = origin, None
        if isinstance(source, str):
            self.program = load(source, point, origin)
            return
        self._excerpt = excerpt = Excerpt(source)
        given = {*point.loaded_values(), *point.shapes}
        named = {path_of(name)[0] for name in (*given, *(point.wrt or ()))}
        own = {name: each.value for name, each in excerpt.constants.items()}
        data = {name for name, value in own.items() if _is_large(value)} - named
        named |= data
        constants = {name: value for name, value in own.items() if name not in named}
        own |= {
            name: p.default for name, p in excerpt.parameters.items() if p.default is not p.empty
        }
        values = {name: value for name, value in own.items() if name in named - given}
        with excerpt.pointing_home():
            self.program = load(
                excerpt.text, replace(point, values=values | point.values), constants=constants
            )
        wanted = [node for node in self.program.wrt if node.name not in data]
        self.program.wrt = wanted or self.program.wrt

    @contextmanager
    def located(self) -> Iterator[None]:
        """Errors raised in here point into the user's file."""
        with ExitStack() as stack:
            if self._excerpt:
                stack.enter_context(self._excerpt.pointing_home())
            stack.enter_context(located(self.program.source, self._origin))
            yield

    def confirm(self, analysis: Analysis) -> None:
        """Refuse a reading of a Python function that does not give what the function gives."""
        if not self._excerpt:
            return
        real, own = _real_value(self._excerpt, analysis), np.asarray(analysis.value)
        name = self._excerpt.name
        if real.shape != own.shape:
            difference = f"has shape {own.shape}, but {name} itself returns shape {real.shape}"
        else:
            tolerance = _TOLERANCES.get(real.dtype.itemsize, 1e-2)
            if "torch" in self._excerpt.libraries:  # whose own arrays are float32 by default
                tolerance = max(tolerance, 1e-5)
            size = np.max(abs(own), initial=0, where=np.isfinite(own))
            differs = ~np.isclose(real, own, tolerance, tolerance * (size + tolerance), True)
            if not differs.any():
                return
            difference = f"gives {own[differs][0]:.10g}, but {name} itself {real[differs][0]:.10g}"
        raise GradError(
            f"gradcli's reading of {name} {difference}, so its gradient would be another "
            "function's; look for random draws, decorators, state or overflow"
        )


def _is_large(value: Any) -> bool:
    shape = getattr(value, "shape", ())
    return isinstance(shape, tuple) and math.prod(shape) > _MOST_ENTRIES_WRITTEN


def _real_value(excerpt: Excerpt, analysis: Analysis) -> np.ndarray[Any, Any]:
    if "torch" not in excerpt.libraries:
        return _called(excerpt, analysis, _as_jax if "jax" in excerpt.libraries else np.array)
    import torch

    def tensor(value: Any, dtype: Any) -> Any:
        return torch.tensor(value, dtype=dtype if value.dtype == float else None)

    try:
        return _called(excerpt, analysis, lambda value: tensor(value, torch.float64))
    except TargetRaised:  # its own constants may be float32, which PyTorch does not mix
        return _called(excerpt, analysis, lambda value: tensor(value, torch.float32))


def _as_jax(value: Any) -> Any:
    import jax.numpy

    return jax.numpy.asarray(value)


def _called(
    excerpt: Excerpt, analysis: Analysis, as_array: Callable[[Any], Any]
) -> np.ndarray[Any, Any]:
    program = analysis.program
    with ExitStack() as stack, user_code(excerpt.name):
        values = _values(program, as_array)
        for name in values.keys() & excerpt.constants.keys():
            value, home, key = excerpt.constants[name]
            if home is not None:  # a global that the point gives
                home[key] = values[name]
                stack.callback(home.update, {key: value})
        result = excerpt.function(**{n: v for n, v in values.items() if n in excerpt.parameters})
        while isinstance(result, tuple):  # (out, cache)
            result = result[0]
        found = np.asarray(map_leaves(lambda _, leaf: plain(leaf), result))
        return found if found.dtype.kind == "f" else found.astype(float)


def _values(program: Program, as_array: Callable[[Any], Any]) -> dict[str, Any]:
    """The point, as the real function takes it."""

    def value(_: Any, leaf: Any) -> Any:
        if not isinstance(leaf, Node):
            return leaf
        entries = np.asarray(leaf.value, bool if leaf in program.booleans else None)
        is_number = not leaf.shape and entries.dtype != float
        return entries.item() if is_number else as_array(entries)[()]

    named = {name: node for name, node in reversed(program.variables) if node.gate is INPUT}
    return dict(map_leaves(value, named | program.forms))
