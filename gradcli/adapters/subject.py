"""A target at a point: the one form in which every calling convention is checked."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from inspect import Signature
from typing import Any

import numpy as np

from gradcli.adapters.conventions import OBJECTS, Named, target_for
from gradcli.adapters.conventions.functions import function_target
from gradcli.adapters.conventions.layers import layer_target
from gradcli.adapters.conventions.parameter_objects import with_parameter_objects
from gradcli.adapters.conversions import (
    as_real,
    draw_upstream,
    gradient_at,
    real_outputs,
    same,
    upstream_like,
)
from gradcli.adapters.parameters.arguments import promoted, wanted_paths, with_reals, with_tensors
from gradcli.adapters.parameters.held import HELD
from gradcli.adapters.parameters.matching import Matcher, Matches
from gradcli.adapters.parameters.omissions import Evidence, Omission, omissions
from gradcli.adapters.targets import (
    Arguments,
    ForwardRun,
    Target,
    TargetRaised,
    UserFunction,
    name_of,
    user_code,
)
from gradcli.core.errors import GradError
from gradcli.core.report import Array
from gradcli.core.trees import (
    Path,
    copied,
    is_within,
    kind,
    laid_out_like,
    leaves,
    map_leaves,
    path_name,
    with_arrays,
)

InputValues = Mapping[str, Array]  # values for some of the checked inputs, by name
Wrt = str | int | Sequence[str | int] | None


@dataclass
class Subject:
    """Hand-written gradient code, and the arguments to run it on.

    Making one runs nothing. Its methods run the user's code on fresh copies of the arguments,
    with printing silenced, and raise `GradError` for whatever goes wrong.

    forward, backward: the user's own callables (the same one if it returns both).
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
    drawn: list[str] = field(default_factory=list)  # the arguments that nobody gave
    requires_grad: dict[Path, bool] = field(default_factory=dict)  # of the tensors given

    def __post_init__(self) -> None:
        if self.target.held:
            self.arguments = self.arguments | {HELD: self.target.held}

    @classmethod
    def of(cls, target: Target, args: Sequence[Any], wrt: Wrt = None, seed: int = 0) -> "Subject":
        try:
            given = Signature(target.parameters).bind_partial(*args).arguments
        except TypeError as error:
            raise GradError(f"{target.name} cannot take {len(args)} arguments: {error}") from None
        flags = {p: leaf.requires_grad for p, leaf in leaves(given) if hasattr(leaf, "grad_fn")}
        arguments = {name: with_arrays(value) for name, value in given.items()}
        target, arguments = with_parameter_objects(target, arguments)
        return cls(target, arguments, wrt, seed, requires_grad=flags if any(flags.values()) else {})

    @classmethod
    def from_function(
        cls,
        f: UserFunction,
        grad: UserFunction | None,
        args: Sequence[Any],
        wrt: Wrt = None,
        seed: int = 0,
    ) -> "Subject":
        return cls.of(function_target(f, grad), args, wrt, seed)

    @classmethod
    def from_layer(
        cls,
        forward: UserFunction,
        backward: UserFunction,
        args: Sequence[Any],
        wrt: Wrt = None,
        seed: int = 0,
    ) -> "Subject":
        return cls.of(layer_target(forward, backward), args, wrt, seed)

    @classmethod
    def from_class(
        cls, layer: Any, args: Sequence[Any], wrt: Wrt = None, seed: int = 0
    ) -> "Subject":
        """From a class or an object with `forward` and `backward`, or a torch.autograd.Function."""
        return cls.of(target_for(Named(layer), OBJECTS), args, wrt, seed)

    @property
    def forward(self) -> UserFunction:
        return self.target.forward

    @property
    def backward(self) -> UserFunction:
        return self.target.backward

    @cached_property
    def inputs(self) -> dict[str, Array]:
        values = dict(leaves(self.arguments))
        return {name: np.asarray(as_real(values[path])) for name, path in self._paths.items()}

    @property
    def missing(self) -> dict[str, Omission]:
        return {path_name(path): omission for path, omission in self._omissions.items()}

    @property
    def question(self) -> str:
        """What to ask in place of failing, where the way to call the code is a guess."""
        return self._forward_pass(self._runnable).question

    @property
    def unchecked(self) -> dict[str, str]:
        """Why each other argument is not checked."""
        reasons = {}
        for path, leaf in leaves(self.arguments):
            if path in self._paths.values() or path[0] == self.target.upstream_parameter:
                continue
            if kind(leaf) != "f":
                reason = {"i": "whole numbers", "c": "complex"}.get(kind(leaf), "not a number")
            elif not self._is_wanted(path):
                reason = "not in wrt"
            elif path in self._constants:
                reason = "requires_grad is off"
            else:
                reason = "no gradient is returned for it"
            reasons[path_name(path)] = reason
        return reasons

    @cached_property
    def upstream(self) -> list[Array]:
        if self.target.upstream_parameter:
            return [np.asarray(self._runnable[self.target.upstream_parameter], dtype=float)]
        outputs = real_outputs(self._forward_pass(self._runnable).output, self.target)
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
        return real_outputs(self._forward_pass(self._arguments_at(point)).output, self.target)

    def scalar(self, point: InputValues | None = None) -> float:
        pairs = zip(self.upstream, self.outputs(point), strict=True)
        return float(sum(np.vdot(weights, output) for weights, output in pairs))

    def gradients(self, point: InputValues | None = None, gain: float = 1.0) -> dict[str, Array]:
        """The gradient of each checked input, in the shape in which the code returns it.

        `gain` scales the upstream gradient, where the backward pass takes one.
        """
        upstream = [np.asarray(gain * each) for each in self.upstream]
        return self._read(self._both_passes(self._arguments_at(point), upstream))

    def second_gradients(self) -> dict[str, Array]:
        """What a second backward pass gives, after one forward pass."""
        run = self._forward_pass(self._arguments_at(None))
        self._backward_pass(run, self.upstream)
        return self._read(self._backward_pass(run, self.upstream))

    def gradient_alone(self, name: str) -> Array:
        """One input's gradient, when no other is said to need one."""
        others = [path for path, _ in leaves(self.arguments) if path != self._paths[name]]
        run = self._forward_pass(self._arguments_at(None), others)
        return self._read(self._backward_pass(run, self.upstream))[name]

    def finite_outputs(self) -> list[Array] | None:
        """The outputs if the point is inside the domain. No gradient is looked at."""
        output = self._forward_pass(self._runnable).output
        if kind(output) == "c":  # as Python's (-1.0) ** 0.5 is
            return None
        outputs = real_outputs(output, self.target)
        return outputs if all(np.isfinite(each).all() for each in outputs) else None

    def changed_argument(self) -> str:
        """The name of an argument that the code changes in place, or an empty string."""
        before, upstream = self._arguments_at(None), self.upstream
        arguments = copied(before)
        arrays = dict(leaves(arguments))
        with user_code(self.target.name):
            run = self.target.run(arguments, self._constants)
            douts = upstream_like(run.output, upstream)
            kept = copied(douts)
            run.pull(douts)
        # Rebinding a setting, as batch normalisation does with its running means, harms nothing.
        now = dict(leaves(arguments))
        arrays |= {path: now.get(path) for path in self._paths.values()}
        for path, value in leaves(before):
            if kind(value) != "O" and path not in run.overwritten and not same(value, arrays[path]):
                return path_name(path)
        pairs = zip(leaves(kept), leaves(douts), strict=True)
        return "" if all(same(a, b) for (_, a), (_, b) in pairs) else "the upstream gradient"

    def _arguments_at(self, point: InputValues | None) -> Arguments:
        values = {
            self._paths[name]: value for name, value in {**self.inputs, **(point or {})}.items()
        }

        def place(path: Path, leaf: Any) -> Any:
            if path not in values:
                return leaf
            if isinstance(leaf, np.ndarray):
                if leaf.flags.c_contiguous and values[path].flags.c_contiguous:
                    return values[path]  # the usual case, and each pass makes its own copy
                return laid_out_like(leaf, np.asarray(values[path]))
            return values[path][()] if isinstance(leaf, np.floating) else float(values[path])

        placed: Arguments = map_leaves(place, self._runnable)
        return placed

    def _forward_pass(self, arguments: Arguments, constants: Collection[Path] = ()) -> ForwardRun:
        with user_code(name_of(self.forward)):
            return self.target.run(copied(arguments), constants or self._constants)

    def _backward_pass(self, run: ForwardRun, upstream: list[Array] | None = None) -> Any:
        outputs = [] if upstream else real_outputs(run.output, self.target)
        weights = upstream or [np.ones(each.shape) for each in outputs]
        with user_code(name_of(self.backward)):
            return run.pull(upstream_like(run.output, weights))

    def _both_passes(self, arguments: Arguments, upstream: list[Array] | None = None) -> Any:
        return self._backward_pass(self._forward_pass(arguments), upstream)

    def _as_returned(self, returned: Any) -> dict[str, Array]:
        """The gradients that the code gave this time."""
        places = {name: self._matches[p] for name, p in self._paths.items() if p in self._matches}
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

    def _runs(self, arguments: Arguments) -> bool:
        try:
            self._both_passes(arguments)
        except TargetRaised:
            return False
        return True

    @cached_property
    def _runnable(self) -> Arguments:
        arguments = self.arguments
        if self.target.has_engine:
            arguments = with_tensors(arguments, self._runs)
        return with_reals(arguments, self._runs)

    @cached_property
    def _wanted(self) -> list[Path] | None:
        return None if self.wrt is None else wanted_paths(self.wrt, self.arguments)

    def _is_wanted(self, path: Path) -> bool:
        return self._wanted is None or is_within(path, self._wanted)

    @cached_property
    def _constants(self) -> set[Path]:
        """The inputs for which the caller wants no gradient from an engine."""
        if not self.target.has_engine:
            return set()
        if self._wanted is None:
            return {path for path, flag in self.requires_grad.items() if not flag}
        return {path for path, _ in leaves(self.arguments) if not self._is_wanted(path)}

    @cached_property
    def _evidence(self) -> Evidence:
        run = self._forward_pass(self._runnable)
        returned = self._backward_pass(run)
        arguments = {k: v for k, v in self.arguments.items() if k != self.target.upstream_parameter}
        reals = [path for path, leaf in leaves(arguments) if kind(leaf) == "f"]
        wholes = [
            path
            for path, leaf in leaves(arguments)
            if kind(leaf) == "i" and self._runs(promoted([path], self._runnable))
        ]
        matcher = Matcher(self.target, arguments, reals, wholes, self._wanted, run.gradient_names)
        matches = {p: place for p, place in matcher.match(returned).items() if p in reals + wholes}
        return Evidence(
            self.target,
            {path: leaf for path, leaf in leaves(self._runnable) if path in reals + wholes},
            matches,
            matcher.nones,
            matcher.strays,
            stored=[(HELD, name) for name in returned[1].gradients] if self.target.held else [],
            is_layer=self.target.takes_upstream
            and any(each.size > 1 for each in real_outputs(run.output, self.target)),
        )

    @property
    def _matches(self) -> Matches:
        return self._evidence.matches

    @cached_property
    def _omissions(self) -> dict[Path, Omission]:
        return omissions(self._evidence, self._wanted, self.requires_grad)

    @cached_property
    def _paths(self) -> dict[str, Path]:
        paths = [*filter(self._is_wanted, self._matches), *self._omissions]
        for wanted in self._wanted or []:
            if not any(is_within(path, [wanted]) for path in paths):
                raise GradError(
                    f"{name_of(self.backward)} returns no gradient for {path_name(wanted)}"
                )
        if not paths:
            names = ", ".join(self.arguments) or "it has none"
            raise GradError(
                f"{name_of(self.backward)} returns no gradient for a real input ({names})"
            )
        return {path_name(path): path for path in paths}

    @cached_property
    def returns_jacobians(self) -> bool:
        """Whether it gives Jacobians, of which the diagonal ones may be elementwise slopes."""
        if self.target.takes_upstream:
            return False
        output, *others = self.outputs()
        if others or not output.ndim:
            return False
        found = self._as_returned(self._both_passes(self._arguments_at(None)))
        shapes = [(each.shape, self.inputs[name].shape) for name, each in found.items()]
        rest = [(given, own) for given, own in shapes if given != output.shape + own]
        return len(rest) < len(shapes) and all(given == own == output.shape for given, own in rest)
