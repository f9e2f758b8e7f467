"""Code to check, in the one form to which each adapter reduces its calling convention."""

import inspect
import io
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any, NamedTuple

import numpy as np

from gradcli.adapters.frames import users_frames
from gradcli.core.errors import GradError
from gradcli.core.trees import Path

UserFunction = Callable[..., Any]
Arguments = dict[str, Any]
Pullback = Callable[[list[Any]], Any]  # an upstream gradient per output -> gradients as returned


class ForwardRun(NamedTuple):
    """One forward pass, and the backward pass that may follow it."""

    output: Any
    pull: Pullback
    gradient_names: Sequence[str] = ()  # the variables in which `pull` returns them, if known
    question: str = ""  # what to ask in place of failing, where the call rests on a guess
    overwritten: Collection[Path] = ()  # the arguments that the code declares it writes to


@dataclass(frozen=True)
class Target:
    """Code to check, without a point to check it at."""

    name: str
    forward: UserFunction  # the user's own callables; for a class, its methods
    backward: UserFunction  # the same as `forward` where one function returns both
    parameters: list[Parameter]  # the forward pass's inputs, without self or ctx
    run: Callable[
        [Arguments, Collection[Path]], ForwardRun
    ]  # takes also the inputs that need no gradient
    takes_upstream: bool
    upstream_parameter: str = ""  # the input that is the upstream gradient, if one is
    # An autograd engine calls it: with tensors, for any subset of them, and maybe twice over.
    # It gives a gradient per input, in order, whatever their names.
    has_engine: bool = False
    # An object's weights. If it has any, its pullback gives (as returned, as stored by name).
    held: Arguments = field(default_factory=dict)
    settings: tuple[str, ...] = ()  # the named values that a constructor took
    order: int = 1  # at 2, its first gradients are among its outputs
    # Other rules that must give the same gradient, by the circumstance in which each does.
    other_modes: dict[str, "Target"] = field(default_factory=dict)

    @property
    def is_fed_upstream(self) -> bool:
        """Whether gradcli chooses its upstream gradient, which is then no part of the point."""
        return self.takes_upstream and not self.upstream_parameter


class TargetRaised(GradError):
    """The user's code raised; the message says what and where."""


@contextmanager
def user_code(name: str) -> Iterator[None]:
    """Silence the user's code, and turn whatever it raises into a `TargetRaised`."""
    with redirect_stdout(io.StringIO()), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            yield
        except GradError:
            raise
        except (Exception, SystemExit) as error:
            raise _raised(name, error) from error


def _raised(name: str, error: BaseException) -> TargetRaised:
    message = f"{name} raised {type(error).__name__}" + (f": {error}" if str(error) else "")
    if not (frames := users_frames(error)):
        return TargetRaised(message)
    file, line = frames[-1].tb_frame.f_code.co_filename, frames[-1].tb_lineno
    raised_at = (file, line) if file.endswith(".py") else None
    return TargetRaised(f"{message} ({file}, line {line})", raised_at=raised_at)


def name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def parameters_of(function: UserFunction) -> list[Parameter]:
    if not callable(function):
        raise GradError(f"expected a function, but got {type(function).__name__}")
    if isinstance(function, np.ufunc):
        return [Parameter(name, Parameter.POSITIONAL_ONLY) for name in "xyz"[: function.nin]]
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have no signature
        return [Parameter("args", Parameter.VAR_POSITIONAL)]
