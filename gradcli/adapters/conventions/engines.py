"""What PyTorch's and JAX's targets share."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from inspect import Parameter
from typing import Any

import numpy as np

from gradcli.adapters.conversions import draw_upstream
from gradcli.adapters.targets import Arguments, ForwardRun, Target
from gradcli.core.trees import Path, map_leaves, plain


def as_plain(tree: Any) -> Any:
    return map_leaves(lambda _, leaf: plain(leaf), tree)


def per_argument(
    parameters: Sequence[Parameter], arguments: Arguments, gradients: dict[Path, Any]
) -> tuple[Any, ...]:
    """A gradient for each argument, nested as that is, with *args spread out."""
    starred = [p.name for p in parameters if p.kind is p.VAR_POSITIONAL]
    nested = map_leaves(lambda path, _: plain(gradients.get(path)), arguments)
    return tuple(
        each for name, value in nested.items() for each in (value if name in starred else [value])
    )


def moving_upstream(outputs: Sequence[Any], convert: Any) -> list[Any]:
    """Upstream gradients that change with the inputs, so that the slope by them counts too."""
    random = np.random.default_rng(0)

    def weights(output: Any) -> Any:
        return convert(draw_upstream(random, tuple(output.shape)), dtype=output.dtype)

    return [weights(output) + weights(output) * output for output in outputs]


def with_steady_constants(target: Target) -> Target:
    """For code whose outputs depend on which inputs take a gradient: one that did, always will."""
    steady: set[Path] | None = None

    def run(arguments: Arguments, constants: Collection[Path]) -> ForwardRun:
        nonlocal steady
        steady = set(constants) if steady is None else steady.intersection(constants)
        return target.run(arguments, steady)

    return replace(target, run=run)
