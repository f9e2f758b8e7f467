"""A `torch.autograd.Function`, run by PyTorch's own engine so that its whole contract holds."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from inspect import Parameter
from typing import Any

import numpy as np

from gradcli.adapters.conventions.passing import is_default
from gradcli.adapters.conventions.tensors import (
    differentiable,
    gradients_of,
    real_tensors,
    sources_of,
    tensor,
    tensors,
    to_order,
    torch_settings,
)
from gradcli.adapters.seeding import seeded
from gradcli.adapters.targets import Arguments, ForwardRun, Target, UserFunction, parameters_of
from gradcli.core.report import Array
from gradcli.core.trees import Path, copied, plain

_MOST_TANGENTS = 200  # entries of an input at which a jvp is compared with the backward pass


def _defines(function: Any, method: str) -> bool:
    import torch

    return getattr(function, method) is not getattr(torch.autograd.Function, method)


def backward_of(function: Any) -> UserFunction:
    """The rule that gives a Function's gradient."""
    defined = (name for name in ("vjp", "backward", "jvp") if _defines(function, name))
    rule: UserFunction = getattr(function, next(defined, "backward"))
    return rule


def torch_target(function: Any, order: int = 1) -> Target:
    """Arrays reach it as tensors, and scalars as they are."""
    parameters = parameters_of(function.forward)
    if not _defines(function, "setup_context"):
        parameters = parameters[1:]
    name, backward = function.__name__, backward_of(function)

    def run(arguments: Arguments, constants: Collection[Path], by_jvp: bool = False) -> ForwardRun:
        again = _repeater(function, _by_position(parameters, copied(arguments))) if by_jvp else None
        given = tensors(_by_position(parameters, arguments))
        with torch_settings(given):
            inputs = {path[0]: each for path, each in real_tensors(given).items() if len(path) == 1}
            wanted = {path: each for path, each in inputs.items() if path not in constants}
            sources = {path: leaf for (path,), leaf in sources_of(wanted, ()).items()}
            result = function.apply(*given.values())
            results = result if isinstance(result, tuple) else (result,)
            outputs = to_order(order, differentiable(results, name), sources)

        def reverse(upstream: list[Any]) -> dict[Path, Any]:
            try:
                return gradients_of(outputs, sources, upstream)
            except RuntimeError as error:
                if "expected shape compatible" not in str(error) or len(outputs) != len(results):
                    raise
                returned = dict(zip(given, _unvalidated(outputs, tensors(upstream)), strict=False))
                return {p: _summed(returned[p], each.shape) for p, each in sources.items()}

        def pull(upstream: list[Any]) -> Any:
            with torch_settings(given):
                found = {} if backward is function.jvp else reverse(upstream)
                if again:
                    weights = iter(upstream)
                    douts = [next(weights) if _is_in(each, outputs) else None for each in results]
                    found = {
                        p: _by_jvp(partial(again, p), sources[p], douts, found.get(p))
                        for p in sources
                    }
            return tuple(plain(found.get(path)) for path in given)

        dirty = [path for path, value in given.items() if _is_in(value, results)]
        return ForwardRun(tuple(map(plain, outputs)), pull, overwritten=dirty)

    target = Target(name, function.forward, backward, parameters, run, True, has_engine=True)
    if not _defines(function, "jvp") or (order > 1 and backward is not function.jvp):
        return target
    forward_mode = replace(target, backward=function.jvp, run=partial(run, by_jvp=True))
    if backward is function.jvp:
        return forward_mode
    return replace(target, other_modes={"when jvp gives it, in forward mode": seeded(forward_mode)})


def _is_in(value: Any, values: Sequence[Any]) -> bool:
    return any(value is each for each in values)


def _repeater(function: Any, point: dict[Path, Any]) -> Callable[[Path, Array], list[Any]]:
    """From one input's tangent to those of the results, with the random draws that come next."""
    import torch
    from torch.autograd import forward_ad

    state = torch.get_rng_state()

    def again(path: Path, tangent: Array) -> list[Any]:
        given = tensors(copied(point))
        with torch.random.fork_rng(devices=[]), forward_ad.dual_level():
            torch.set_rng_state(state)
            given[path] = forward_ad.make_dual(given[path], tensor(tangent))
            result = function.apply(*given.values())
            results = result if isinstance(result, tuple) else (result,)
            return [
                forward_ad.unpack_dual(y).tangent if torch.is_tensor(y) else None for y in results
            ]

    return again


def _by_jvp(jvp: Callable[[Array], list[Any]], source: Any, douts: list[Any], known: Any) -> Any:
    """One input's gradient, an entry for each call. A `known` one is redone only in part."""
    gradient = np.zeros_like(plain(source), order="C") if known is None else plain(known).copy()
    entries = np.random.default_rng(0).permutation(gradient.size)
    for entry in entries if known is None else entries[:_MOST_TANGENTS]:
        tangent = np.zeros_like(gradient)
        tangent.flat[entry] = 1
        pairs = zip(douts, jvp(tangent), strict=True)
        gradient.flat[entry] = sum(
            np.vdot(dout, plain(slope))
            for dout, slope in pairs
            if dout is not None and slope is not None
        )
    return gradient


def _by_position(parameters: Sequence[Parameter], arguments: Arguments) -> dict[Path, Any]:
    """The arguments of `apply`. Each needs a gradient or None, so trailing defaults stay out."""
    values = {p.name: arguments.get(p.name, p.default) for p in parameters}
    passed = list(parameters)
    while passed and is_default(passed[-1], values[passed[-1].name]):
        passed.pop()
    found: dict[Path, Any] = {}
    for parameter in passed:
        name = parameter.name
        if parameter.kind is Parameter.VAR_POSITIONAL:
            found |= {(name, i): value for i, value in enumerate(values[name])}
        else:
            found[name,] = values[name]
    return found


def _unvalidated(outputs: Sequence[Any], douts: Sequence[Any]) -> tuple[Any, ...]:
    """The gradients that the engine refused for their shape, so that the check can show them."""
    import torch

    with torch.no_grad():
        returned = outputs[0].grad_fn.apply(*douts)
    return returned if isinstance(returned, tuple) else (returned,)


def _summed(gradient: Any, shape: Sequence[int]) -> Any:
    """As the engine would have it, or as it is where the engine refuses it."""
    try:
        return None if gradient is None else gradient.sum_to_size(shape)
    except RuntimeError:
        return gradient
