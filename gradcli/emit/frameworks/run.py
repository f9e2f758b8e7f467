"""Runs a module for a framework as its callers would, through the framework, in float64."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from gradcli.emit.run import Runner


class FrameworkRunner(Runner):
    def _keep(self, kept: dict[str, Any]) -> None:
        variables = sys._getframe(2).f_locals
        if sys._getframe(2).f_code.co_name in ("forward", "backward") and "ctx" not in variables:
            kept.update(variables)

    def _attempt(self, values: Sequence[Any], upstream: Any) -> tuple[dict[str, Any], str]:
        self._results: dict[str, Any] = {}
        kept, raised = super()._attempt(values, upstream)
        return {name: _in_numpy(value) for name, value in (kept | self._results).items()}, raised

    def _call(self, values: Sequence[Any], upstream: Any) -> None:
        plan = self.plan
        inputs, gradients = plan.program.inputs, plan.derivation.gradients
        arguments = [
            np.array(value, float) if node.kind == "real" else value
            for node, value in zip(inputs, values, strict=True)
        ]
        places = {node: at for at, node in enumerate(inputs)}
        wanted = [places[node] for node in gradients]
        upstream = np.array(np.broadcast_to(upstream, plan.output.shape), float)
        results = CALLS[plan.library](self._namespace, arguments, wanted, upstream)
        names = [plan.names.of[node] for node in (plan.output, *gradients.values())]
        self._results = dict(zip(names, results, strict=True))


def _in_numpy(value: Any) -> Any:
    if hasattr(value, "detach"):
        return value.detach().cpu().numpy()
    return np.asarray(value) if hasattr(value, "dtype") else value


def _in_torch(
    module: dict[str, Any], arguments: list[Any], wanted: list[int], upstream: Any
) -> list[Any]:
    torch = import_module("torch")
    tensors = [torch.tensor(x) if isinstance(x, np.ndarray) else x for x in arguments]
    leaves = [tensors[at].requires_grad_() for at in wanted]
    try:
        with torch.enable_grad():
            value = module["Function"].apply(*tensors)
            return [value, *torch.autograd.grad(value, leaves, torch.tensor(upstream))]
    except torch.linalg.LinAlgError as error:
        raise np.linalg.LinAlgError(str(error)).with_traceback(error.__traceback__) from None


def _in_jax(
    module: dict[str, Any], arguments: list[Any], wanted: list[int], upstream: Any
) -> list[Any]:
    def of_wanted(*values: Any) -> Any:
        given = dict(zip(wanted, values, strict=True))
        return module["f"](*(given.get(at, value) for at, value in enumerate(arguments)))

    jax = import_module("jax")
    with jax.enable_x64(True):
        value, pull_back = jax.vjp(of_wanted, *(arguments[at] for at in wanted))
        return [value, *pull_back(jax.numpy.asarray(upstream, value.dtype))]


CALLS = {"torch": _in_torch, "jax": _in_jax}
