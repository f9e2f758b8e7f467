"""Code that JAX differentiates: `custom_vjp`, `custom_jvp` and plain functions."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from gradcli.adapters.conventions.engines import as_plain, moving_upstream, per_argument
from gradcli.adapters.conventions.passing import call, is_default
from gradcli.adapters.conventions.reach import is_jax_rule, rules_of
from gradcli.adapters.targets import (
    Arguments,
    ForwardRun,
    Target,
    TargetRaised,
    UserFunction,
    name_of,
    parameters_of,
)
from gradcli.core.precisions import dtype_name
from gradcli.core.trees import Path, kind, leaves, map_leaves


def jax_arrays(tree: Any) -> Any:
    import jax

    def convert(_: Path, leaf: Any) -> Any:
        is_array = isinstance(leaf, np.ndarray) and kind(leaf) in "fibc"
        return jax.numpy.array(leaf, dtype_name(leaf)) if is_array else leaf

    with jax_settings(tree):
        return map_leaves(convert, tree)


def jax_settings(_: Any) -> AbstractContextManager[Any]:
    """Without this, JAX rounds float64 to float32."""
    import jax

    settings: AbstractContextManager[Any] = jax.enable_x64(True)
    return settings


def _watched(rule: Any, inputs: list[str], declined: set[str]) -> Any:
    """A `custom_vjp` that notes the inputs for which it gives None, which JAX turns into zeros."""

    def bwd(*args: Any) -> Any:
        gradients = rule.bwd(*args)
        if isinstance(gradients, tuple):
            declined.update(n for n, each in zip(inputs, gradients, strict=False) if each is None)
        return gradients

    watched = type(rule)(rule.fun, nondiff_argnums=rule.nondiff_argnums)
    watched.defvjp(rule.fwd, bwd, symbolic_zeros=rule.symbolic_zeros)
    return watched


def _rule_function(rule: Any) -> Any:
    return getattr(rule, "bwd", None) or getattr(rule, "jvp", None)


def jax_target(code: Any, function: UserFunction, order: int) -> Target:
    """`function` calls the user's `code`, and returns what is to be differentiated."""
    import jax

    forward = code.fun if is_jax_rule(code) else code
    parameters = parameters_of(forward)
    static = getattr(code, "nondiff_argnums", ())
    inputs = {p.name: p for i, p in enumerate(parameters) if i not in static}
    declined: set[str] = set()
    if getattr(code, "bwd", None):
        function = _watched(code, list(inputs), declined)

    def is_source(path: Path, leaf: Any) -> bool:
        is_input = path[0] in inputs and not is_default(inputs[path[0]], leaf)
        return is_input and kind(leaf) == "f"

    def run(arguments: Arguments, constants: Collection[Path]) -> ForwardRun:
        paths = [p for p, leaf in leaves(arguments) if is_source(p, leaf) and p not in constants]
        given = jax_arrays(arguments)

        def outputs(*sources: Any) -> tuple[Any, ...]:
            moved = dict(zip(paths, sources, strict=True))
            result = call(function, parameters, map_leaves(moved.get, given))
            found = map(jax.numpy.asarray, jax.tree.leaves(result))
            if reals := tuple(
                x for x in found if jax.numpy.issubdtype(x.dtype, jax.numpy.floating)
            ):
                return reals
            raise TargetRaised(f"{name_of(forward)} returns no array that takes a gradient")

        def with_gradients(*sources: Any) -> tuple[Any, ...]:
            values, pull_back = jax.vjp(outputs, *sources)
            return (*values, *pull_back(tuple(moving_upstream(values, jax.numpy.asarray))))

        checked = outputs if order == 1 else with_gradients
        with jax_settings(given):
            point = [jax.numpy.asarray(leaf) for path, leaf in leaves(given) if path in paths]
            result = checked(*point)

        def pull(upstream: list[Any]) -> Any:
            with jax_settings(given):
                found = jax.vjp(checked, *point)[1](tuple(jax_arrays(upstream)))
            kept = {p: each for p, each in zip(paths, found, strict=True) if p[0] not in declined}
            return per_argument(parameters, arguments, kept)

        return ForwardRun(as_plain(result), pull)

    backward = next(filter(None, map(_rule_function, rules_of(code))), forward)
    return Target(name_of(forward), forward, backward, parameters, run, True, has_engine=True)
