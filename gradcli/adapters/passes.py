"""Run a target's forward and backward passes, silenced, and on copies of the arguments."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gradcli.adapters.conversions import real_outputs, upstream_like
from gradcli.adapters.matrices import written_out
from gradcli.adapters.parameters.arguments import Wrt, wanted_paths, with_reals, with_tensors
from gradcli.adapters.targets import Arguments, ForwardRun, Target, TargetRaised, name_of, user_code
from gradcli.core.report import Array
from gradcli.core.trees import Path, copied, is_within, leaves


@dataclass
class Passes:
    target: Target
    given: Arguments
    wrt: Wrt
    requires_grad: Mapping[Path, bool]

    def forward(self, arguments: Arguments, constants: Collection[Path] = ()) -> ForwardRun:
        with user_code(name_of(self.target.forward)):
            return self.target.run(copied(arguments), constants or self.constants)

    def backward(self, run: ForwardRun, upstream: list[Array] | None = None) -> Any:
        """The gradients as the code returns them; by default, for an upstream gradient of ones."""
        weights = upstream or [
            np.ones(each.shape) for each in real_outputs(run.output, self.target)
        ]
        with user_code(name_of(self.target.backward)):
            return written_out(run.pull(upstream_like(run.output, weights)))

    def both(self, arguments: Arguments, upstream: list[Array] | None = None) -> Any:
        return self.backward(self.forward(arguments), upstream)

    def can_run(self, arguments: Arguments) -> bool:
        try:
            self.both(arguments)
        except TargetRaised:
            return False
        return True

    @cached_property
    def runnable(self) -> Arguments:
        """The given arguments, in the types that the code takes."""
        arguments = with_tensors(self.given, self.can_run) if self.target.has_engine else self.given
        return with_reals(arguments, self.can_run)

    @cached_property
    def wanted(self) -> list[Path] | None:
        return None if self.wrt is None else wanted_paths(self.wrt, self.given)

    def is_wanted(self, path: Path) -> bool:
        return self.wanted is None or is_within(path, self.wanted)

    @cached_property
    def constants(self) -> set[Path]:
        """The inputs for which the caller wants no gradient from an engine."""
        if not self.target.has_engine:
            return set()
        if self.wanted is None:
            return {path for path, flag in self.requires_grad.items() if not flag}
        return {path for path, _ in leaves(self.given) if not self.is_wanted(path)}
