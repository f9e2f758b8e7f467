"""A `torch.autograd.Function`, run by PyTorch's own engine so that its whole contract holds."""

from collections.abc import Collection, Sequence
from inspect import Parameter
from typing import Any

import numpy as np

from gradcli.adapters.conventions.passing import is_default
from gradcli.adapters.targets import Arguments, ForwardRun, Target, TargetRaised, parameters_of
from gradcli.core.trees import Path, kind, map_leaves, plain


def is_torch_function(code: Any) -> bool:
    bases = getattr(code, "__mro__", ())
    return any(base.__module__ == "torch.autograd.function" for base in bases)


def torch_target(function: Any) -> Target:
    """Arrays reach it as tensors, and scalars as they are."""
    import torch

    parameters = parameters_of(function.forward)
    if function.setup_context is torch.autograd.Function.setup_context:
        parameters = parameters[1:]
    has_vjp = function.vjp is not torch.autograd.Function.vjp

    def run(arguments: Arguments, constants: Collection[Path]) -> ForwardRun:
        given = map_leaves(lambda _, leaf: _tensor(leaf), _by_position(parameters, arguments))
        with torch.enable_grad():
            sources = {
                path: _source(value)
                for path, value in given.items()
                if torch.is_tensor(value) and value.is_floating_point() and path not in constants
            }
            result = function.apply(*given.values())
        results = result if isinstance(result, tuple) else (result,)
        outputs = [each for each in results if torch.is_tensor(each) and each.requires_grad]
        if not outputs:
            raise TargetRaised(f"{function.__name__} returns no tensor that takes a gradient")

        def pull(upstream: list[Any]) -> Any:
            douts = [_tensor(dout) for dout in upstream]
            try:
                found = torch.autograd.grad(
                    outputs, list(sources.values()), douts, retain_graph=True, allow_unused=True
                )
            except RuntimeError as error:
                is_misshapen = "expected shape compatible" in str(error)
                if not is_misshapen or len(outputs) < len(results):
                    raise
                returned = dict(zip(given, _unvalidated(outputs, douts), strict=False))
                found = tuple(_summed(returned[p], each.shape) for p, each in sources.items())
            gradients = dict(zip(sources, found, strict=True))
            return tuple(plain(gradients.get(path)) for path in given)

        dirty = [path for path, value in given.items() if any(value is each for each in results)]
        return ForwardRun(tuple(map(plain, outputs)), pull, overwritten=dirty)

    backward = function.vjp if has_vjp else function.backward
    return Target(
        function.__name__, function.forward, backward, parameters, run, True, has_engine=True
    )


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


def _tensor(leaf: Any) -> Any:
    import torch

    if not isinstance(leaf, np.ndarray) or kind(leaf) not in "fibc":
        return leaf
    is_reversed = any(stride < 0 for stride in leaf.strides)  # which no tensor can be
    return torch.from_numpy(leaf.copy() if is_reversed else leaf)


def _source(tensor: Any) -> Any:
    """A leaf from which `tensor` now derives, since no Function may write to a leaf."""
    leaf = tensor.clone().requires_grad_()
    tensor.copy_(leaf)
    return leaf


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
