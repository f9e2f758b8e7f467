"""A function that a target is compared with, and its gradient by its own library's means."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gradcli.adapters.conventions.jax_rules import jax_arrays, jax_settings
from gradcli.adapters.conventions.passing import is_default
from gradcli.adapters.conventions.reach import is_torch_function
from gradcli.adapters.conventions.tensors import tensor, torch_settings
from gradcli.adapters.parameters.held import HELD
from gradcli.adapters.subject import InputValues, Subject
from gradcli.adapters.targets import Target, TargetRaised, UserFunction, parameters_of, user_code
from gradcli.core.errors import GradError
from gradcli.core.precisions import FLOAT64, Precision
from gradcli.core.report import Array
from gradcli.core.trees import Path, kind, leaves, map_leaves, path_name, plain

MOST_DIFFERENCED = 2000  # entries; each costs two calls at each of some eighty points

Results = tuple[list[Array], dict[str, Array]]  # the outputs, and each input's gradient
Converter = Callable[[Array], Any]
Forward = Callable[[dict[str, Any], Converter], list[Any]]  # the converter is for the other arrays


def in_precision(target: Target, precision: Precision) -> Target:
    """The same code, given arrays of that type. Numbers beside arrays are settings, and stay."""

    def run(arguments: dict[str, Any], constants: Any) -> Any:
        has_arrays = any(_is_real_array(leaf) for _, leaf in leaves(arguments))

        def cast(_: Path, leaf: Any) -> Any:
            if _is_real_array(leaf):
                return precision.cast(leaf)
            return precision.cast(leaf)[()] if kind(leaf) == "f" and not has_arrays else leaf

        return target.run(map_leaves(cast, arguments), constants)

    return replace(target, run=run)


def _is_real_array(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray) and kind(leaf) == "f"


@dataclass
class Reference:
    """Takes the subject's arguments: by name where it has those names, and else in order."""

    name: str
    code: Any
    subject: Subject
    precision: Precision  # to which the arrays that are not checked are rounded

    def results(self, point: InputValues, upstream: list[Array], run_in: Precision) -> Results:
        with user_code(self.name):
            return self._attempt(self._method, point, upstream, run_in)

    @property
    def can_narrow(self) -> bool:
        """Differences mean nothing in a low precision."""
        return self._method is not _by_differences

    @cached_property
    def _method(self) -> Callable[..., Results]:
        """The first library whose arrays it takes and returns."""
        errors = []
        for library, method in _METHODS.items():
            if library not in sys.modules:
                continue
            try:
                with user_code(self.name):
                    self._attempt(method, self.subject.inputs, self.subject.upstream, FLOAT64)
            except TargetRaised as error:
                errors.append(error)
            else:
                return method
        raise errors[0]

    def _attempt(
        self,
        method: Callable[..., Results],
        point: InputValues,
        upstream: list[Array],
        run_in: Precision,
    ) -> Results:
        def forward(values: dict[str, Any], convert: Converter) -> list[Any]:
            def place(path: Path, leaf: Any) -> Any:
                if path_name(path) in values:
                    return values[path_name(path)]
                if _is_real_array(leaf):
                    return convert(run_in.cast(self.precision.rounded(leaf)))
                return convert(leaf.copy()) if isinstance(leaf, np.ndarray) else leaf

            outputs = self._call(map_leaves(place, self.subject.arguments))
            return self._matched(outputs, upstream)

        return method(forward, {name: run_in.cast(x) for name, x in point.items()}, upstream)

    @cached_property
    def _function(self) -> UserFunction:
        function: UserFunction = self.code.apply if is_torch_function(self.code) else self.code
        if inspect.isclass(function):
            function = self.code()
        return function

    @property
    def _signed(self) -> UserFunction:
        """What shows its parameters, which a module's `__call__` does not."""
        return getattr(self._function, "forward", self._function)

    def _call(self, arguments: dict[str, Any]) -> Any:
        target, theirs = self.subject.target, [p.name for p in parameters_of(self._signed)]
        if HELD in arguments:
            raise GradError(
                f"{target.name} holds weights, which cannot be passed to {self.name}; "
                "name a function that takes them as arguments"
            )
        own = [p for p in target.parameters if p.name in arguments]
        own = [p for p in own if p.name != target.upstream_parameter]
        if all(p.name in theirs for p in own if p.default is p.empty):
            ordered = []
        else:
            ordered = [p for p in own if p.default is p.empty]
        named = {}
        for parameter in (p for p in own if p not in ordered):
            if parameter.name in theirs:
                named[parameter.name] = arguments[parameter.name]
            elif not is_default(parameter, arguments[parameter.name]):
                ordered.append(parameter)
        values = [arguments[p.name] for p in ordered]
        for name in theirs[len(values) :]:  # some take nothing by name
            if name not in named:
                break
            values.append(named.pop(name))
        return self._function(*values, **named)

    def _matched(self, result: Any, upstream: list[Array]) -> list[Any]:
        outputs = [leaf for _, leaf in leaves(result)][: len(upstream)]
        theirs, own = [tuple(np.shape(y)) for y in outputs], [each.shape for each in upstream]
        if theirs != own:
            raise GradError(
                f"{self.name} returns shape {', '.join(map(str, theirs))}, "
                f"but {self.subject.target.name} returns {', '.join(map(str, own))}"
            )
        return outputs


def _by_torch(forward: Forward, point: InputValues, upstream: list[Array]) -> Results:
    import torch

    sources = {name: tensor(x).requires_grad_() for name, x in point.items()}
    with torch_settings(sources):
        outputs = forward({name: x.clone() for name, x in sources.items()}, tensor)
        douts = [
            tensor(np.asarray(dout)).to(y.dtype) for y, dout in zip(outputs, upstream, strict=True)
        ]
        found = torch.autograd.grad(outputs, list(sources.values()), douts, materialize_grads=True)
    return list(map(plain, outputs)), dict(zip(sources, map(plain, found), strict=True))


def _by_jax(forward: Forward, point: InputValues, upstream: list[Array]) -> Results:
    import jax

    with jax_settings(point):
        sources = {name: jax_arrays(x) for name, x in point.items()}
        outputs, pull = jax.vjp(lambda values: forward(values, jax_arrays), sources)
        douts = [
            jax_arrays(dout).astype(y.dtype) for y, dout in zip(outputs, upstream, strict=True)
        ]
        (found,) = pull(douts)
    return list(map(plain, outputs)), {name: plain(each) for name, each in found.items()}


def _by_differences(forward: Forward, point: InputValues, upstream: list[Array]) -> Results:
    def outputs(changes: InputValues) -> list[Array]:
        values = {name: x.copy() for name, x in {**point, **changes}.items()}
        return [np.asarray(y) for y in forward(values, np.asarray)]

    def slope(name: str, index: int, step: float) -> float:
        ahead, behind = point[name].copy(), point[name].copy()
        ahead.flat[index] += step
        behind.flat[index] -= step
        rows = zip(upstream, outputs({name: ahead}), outputs({name: behind}), strict=True)
        return sum(float(np.vdot(dout, a - b)) for dout, a, b in rows) / (2 * step)

    centre = outputs({})
    if any(y.dtype != float for y in centre):
        raise GradError("a NumPy reference must return float64 when it is given float64")
    if sum(x.size for x in point.values()) > MOST_DIFFERENCED:
        raise GradError(
            f"a NumPy reference is differenced entry by entry, for up to {MOST_DIFFERENCED} "
            "entries; use smaller shapes, or a reference in PyTorch or JAX"
        )
    gradients = {}
    for name, x in point.items():
        sizes = np.fmax(abs(x), 0.01 * (abs(x).max(initial=0) or 1.0))
        slopes = [slope(name, index, 1e-6 * size) for index, size in enumerate(sizes.flat)]
        gradients[name] = np.reshape(slopes, x.shape)
    return centre, gradients


_METHODS = {"torch": _by_torch, "jax": _by_jax, "numpy": _by_differences}
