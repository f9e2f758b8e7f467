"""A target at a point: the one form in which every calling convention is checked."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from inspect import Signature
from typing import Any

import numpy as np

from gradcli.adapters.conventions.parameter_objects import with_parameter_objects
from gradcli.adapters.conversions import (
    as_real,
    draw_upstream,
    gradient_at,
    real_outputs,
)
from gradcli.adapters.parameters.arguments import Wrt
from gradcli.adapters.parameters.held import HELD
from gradcli.adapters.parameters.omissions import Omission
from gradcli.adapters.passes import Passes
from gradcli.adapters.selection import Selection
from gradcli.adapters.targets import Arguments, Target
from gradcli.adapters.writes import Write, first_write
from gradcli.core.errors import GradError
from gradcli.core.report import Array
from gradcli.core.trees import (
    Path,
    kind,
    laid_out_like,
    leaves,
    map_leaves,
    path_name,
    with_arrays,
)

InputValues = Mapping[str, Array]  # values for some of the checked inputs, by name


@dataclass
class Subject:
    """Hand-written gradient code, and the arguments to run it on.

    Making one runs nothing. Its methods run the user's code on fresh copies of the arguments,
    with printing silenced, and raise `GradError` for whatever goes wrong.

    arguments: the point, by parameter name, nested as the user's code takes it.
    inputs: the checked inputs as arrays, by names such as `x`, `params.W1`, `layers[0]`.
    missing: those of them that should have a gradient and have none, which counts as zero.
    upstream: the gradient fed in for each output array; ones where the code takes none.
    scalar(): the forward pass, contracted with `upstream`.
    gradients(): the forward and backward passes; the claimed gradient of `scalar()`.

    The first use of any of these makes several trial runs, so read `inputs` before tracing.
    """

    target: Target
    arguments: Arguments
    wrt: Wrt = None
    seed: int = 0  # for the upstream gradient
    requires_grad: dict[Path, bool] = field(default_factory=dict)  # of the tensors given

    def __post_init__(self) -> None:
        if self.target.held:
            self.arguments = self.arguments | {HELD: self.target.held}

    @classmethod
    def of(cls, target: Target, args: Sequence[Any], wrt: Wrt = None, seed: int = 0) -> "Subject":
        """With arguments by position, as a caller in Python has them."""
        try:
            given = Signature(target.parameters).bind_partial(*args).arguments
        except TypeError as error:
            raise GradError(f"{target.name} cannot take {len(args)} arguments: {error}") from None
        flags = {p: leaf.requires_grad for p, leaf in leaves(given) if hasattr(leaf, "grad_fn")}
        arguments = {name: with_arrays(value) for name, value in given.items()}
        target, arguments = with_parameter_objects(target, arguments)
        return cls(target, arguments, wrt, seed, requires_grad=flags if any(flags.values()) else {})

    @cached_property
    def inputs(self) -> dict[str, Array]:
        values = dict(leaves(self.arguments))
        return {
            name: np.asarray(as_real(values[path])) for name, path in self._selection.paths.items()
        }

    @property
    def missing(self) -> dict[str, Omission]:
        return {path_name(path): omission for path, omission in self._selection.omissions.items()}

    @property
    def question(self) -> str:
        """What to ask in place of failing, where the way to call the code is a guess."""
        return self._passes.forward(self._passes.runnable).question

    @property
    def unchecked(self) -> dict[str, str]:
        """Why each other argument is not checked."""
        return self._selection.reasons_for_others()

    @cached_property
    def upstream(self) -> list[Array]:
        if self.target.upstream_parameter:
            return [np.asarray(self._passes.runnable[self.target.upstream_parameter], dtype=float)]
        outputs = real_outputs(self._passes.forward(self._passes.runnable).output, self.target)
        if not (self.target.takes_upstream or self.returns_jacobians):
            return [np.ones(output.shape) for output in outputs]
        random = np.random.default_rng([self.seed, 1])
        return [draw_upstream(random, output.shape) for output in outputs]

    def reweighted(self, upstream: list[Array]) -> "Subject":
        """The same subject with other weights on its outputs, such as one row of a Jacobian."""
        other = copy.copy(self)
        other.upstream = upstream
        return other

    def outputs(self, point: InputValues | None = None) -> list[Array]:
        """The real arrays that the forward pass returns, with some inputs replaced."""
        return real_outputs(self._passes.forward(self._arguments_at(point)).output, self.target)

    def scalar(self, point: InputValues | None = None) -> float:
        pairs = zip(self.upstream, self.outputs(point), strict=True)
        return float(sum(np.vdot(weights, output) for weights, output in pairs))

    def gradients(self, point: InputValues | None = None, gain: float = 1.0) -> dict[str, Array]:
        """The gradient of each checked input, in the shape in which the code returns it.

        `gain` scales the upstream gradient, where the backward pass takes one.
        """
        upstream = [np.asarray(gain * each) for each in self.upstream]
        return self._read(self._passes.both(self._arguments_at(point), upstream))

    def second_gradients(self) -> dict[str, Array]:
        """What a second backward pass gives, after one forward pass."""
        run = self._passes.forward(self._arguments_at(None))
        self._passes.backward(run, self.upstream)
        return self._read(self._passes.backward(run, self.upstream))

    def gradient_alone(self, name: str) -> dict[str, Array]:
        """One input's gradient, when no other is said to need one."""
        others = [path for path, _ in leaves(self.arguments) if path != self._selection.paths[name]]
        run = self._passes.forward(self._arguments_at(None), others)
        return {name: self._read(self._passes.backward(run, self.upstream))[name]}

    def finite_outputs(self) -> list[Array] | None:
        """The outputs if the point is inside the domain. No gradient is looked at."""
        output = self._passes.forward(self._passes.runnable).output
        if kind(output) == "c":  # as Python's (-1.0) ** 0.5 is
            return None
        outputs = real_outputs(output, self.target)
        return outputs if all(np.isfinite(each).all() for each in outputs) else None

    def first_write(self) -> Write | None:
        """An argument or upstream gradient that the code changes in place, if there is one."""
        checked = set(self._selection.paths.values())
        return first_write(self._passes, self._arguments_at(None), checked, self.upstream)

    @cached_property
    def _passes(self) -> Passes:
        return Passes(self.target, self.arguments, self.wrt, self.requires_grad)

    @cached_property
    def _selection(self) -> Selection:
        return Selection(self._passes)

    def _arguments_at(self, point: InputValues | None) -> Arguments:
        values = {
            self._selection.paths[name]: value
            for name, value in {**self.inputs, **(point or {})}.items()
        }

        def place(path: Path, leaf: Any) -> Any:
            if path not in values:
                return leaf
            if isinstance(leaf, np.ndarray):
                if leaf.flags.c_contiguous and values[path].flags.c_contiguous:
                    return values[path]  # the usual case, and each pass makes its own copy
                return laid_out_like(leaf, np.asarray(values[path]))
            return values[path][()] if isinstance(leaf, np.floating) else float(values[path])

        placed: Arguments = map_leaves(place, self._passes.runnable)
        return placed

    def _as_returned(self, returned: Any) -> dict[str, Array]:
        """The gradients that the code gave this time."""
        places = self._selection.gradient_places
        found = {name: gradient_at(returned, place, name) for name, place in places.items()}
        return {name: each for name, each in found.items() if each is not None}

    def _read(self, returned: Any) -> dict[str, Array]:
        found = self._as_returned(returned)
        if self.returns_jacobians:
            weights = self.upstream[0]
            for name, each in found.items():
                is_slope = each.shape == self.inputs[name].shape
                found[name] = (
                    weights * each if is_slope else np.tensordot(weights, each, weights.ndim)
                )
        return {n: found[n] if n in found else np.zeros_like(x) for n, x in self.inputs.items()}

    @cached_property
    def returns_jacobians(self) -> bool:
        """Whether it gives Jacobians, of which the diagonal ones may be elementwise slopes."""
        if self.target.takes_upstream:
            return False
        output, *others = self.outputs()
        if others or not output.ndim:
            return False
        found = self._as_returned(self._passes.both(self._arguments_at(None)))
        shapes = [(each.shape, self.inputs[name].shape) for name, each in found.items()]
        rest = [(given, own) for given, own in shapes if given != output.shape + own]
        return len(rest) < len(shapes) and all(given == own == output.shape for given, own in rest)
