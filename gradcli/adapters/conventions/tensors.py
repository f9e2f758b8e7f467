"""Run PyTorch code on tensors, and take its gradients from PyTorch's own engine."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from gradcli.adapters.conventions.engines import moving_upstream
from gradcli.adapters.targets import TargetRaised
from gradcli.core.precisions import dtype_name
from gradcli.core.trees import Path, kind, leaves, map_leaves


def tensor(leaf: Any) -> Any:
    import torch

    if not isinstance(leaf, np.ndarray) or kind(leaf) not in "fibc":
        return leaf
    is_reversed = any(stride < 0 for stride in leaf.strides)  # which no tensor can be
    shared = torch.from_numpy(leaf.copy() if is_reversed else leaf)
    return shared.bfloat16() if dtype_name(leaf) == "bfloat16" else shared


def tensors(tree: Any) -> Any:
    return map_leaves(lambda _, leaf: tensor(leaf), tree)


def real_tensors(tree: Any) -> dict[Path, Any]:
    import torch

    return {path: x for path, x in leaves(tree) if torch.is_tensor(x) and x.is_floating_point()}


def float_type(given: Any) -> Any:
    import torch

    return next((each.dtype for each in real_tensors(given).values()), torch.float64)


@contextmanager
def torch_settings(given: Any) -> Iterator[None]:
    """New tensors have the float type of those given."""
    import torch

    before = torch.get_default_dtype()
    torch.set_default_dtype(float_type(given))
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_default_dtype(before)


def sources_of(given: Any, constants: Collection[Path]) -> dict[Path, Any]:
    """A leaf from which each real tensor now derives, since no code may write to a leaf."""
    found = {path: each for path, each in real_tensors(given).items() if path not in constants}
    sources = {path: each.clone().requires_grad_() for path, each in found.items()}
    for path, each in found.items():
        each.copy_(sources[path])
    return sources


def differentiable(result: Any, name: str) -> list[Any]:
    if outputs := [each for each in real_tensors(result).values() if each.requires_grad]:
        return outputs
    raise TargetRaised(f"{name} returns no tensor that takes a gradient")


def gradients_of(
    outputs: Sequence[Any], sources: dict[Path, Any], douts: Sequence[Any], **options: bool
) -> dict[Path, Any]:
    import torch

    # A first gradient that was cut from the graph has, as the engine sees it, no slope.
    live = [i for i, output in enumerate(outputs) if output.requires_grad]
    found = torch.autograd.grad(
        [outputs[i] for i in live],
        list(sources.values()),
        [tensor(douts[i]) for i in live],
        retain_graph=True,
        allow_unused=True,
        **options,
    )
    return dict(zip(sources, found, strict=True))


def to_order(order: int, outputs: list[Any], sources: dict[Path, Any]) -> list[Any]:
    """At second order the gradients are outputs too, so that both orders are checked."""
    import torch

    if order == 1:
        return outputs
    convert: Callable[..., Any] = torch.tensor
    first = gradients_of(outputs, sources, moving_upstream(outputs, convert), create_graph=True)
    return [*outputs, *(each for each in first.values() if each is not None)]
