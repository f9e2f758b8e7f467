"""What the user may choose about the emitted code."""

from dataclasses import dataclass
from typing import Literal, get_args

from gradcli.core.errors import GradError
from gradcli.transform.derivation import Lines

Style = Literal["function", "layer", "gate", "scipy"]
Framework = Literal["numpy", "torch", "jax"]


@dataclass(frozen=True)
class CodeOptions:
    style: Style = "function"
    fuse: bool = True
    lines: Lines | None = None  # None: compact for arrays and loops
    to: Framework = "numpy"
    jacobian: bool = False
    hessian: bool = False

    def __post_init__(self) -> None:
        choices = {"style": Style, "lines": Lines, "to": Framework}
        for name, allowed in choices.items():
            given, (*others, last) = getattr(self, name), get_args(allowed)
            if given not in (*others, last) and (name, given) != ("lines", None):
                raise GradError(f"{name} must be {', '.join(others)} or {last}, not {given!r}")
        if self.to != "numpy" and self.style != "function":
            raise GradError(f"--to {self.to} has a form of its own, so it takes no --style")
        if self.to != "numpy" and (self.jacobian or self.hessian):
            raise GradError(f"--to {self.to} writes gradients only, not --jacobian or --hessian")
