"""What a calling convention is given, and what it consists of."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from gradcli.adapters.targets import Target


class Named(NamedTuple):
    """What the user pointed at."""

    code: Any
    grad: Any = None
    backward: Any = None
    values: Mapping[str, Any] = {}  # from which a constructor takes its own
    loss: Any = None
    hess: Any = None
    hessp: Any = None
    order: int = 1
    owner: Any = None  # the class or object, where `code` was named as its method
    shapes: Mapping[str, tuple[int, ...]] = {}  # of the arrays to draw for a constructor


class Convention(NamedTuple):
    applies: Callable[[Named], bool]
    adapt: Callable[[Named], Target]
