"""The record that describes a gate, and the small types that its rules use.

Templates are Python text in which `a`, `b`, `c`, `a3`... are the operands, `out` is the gate's
value and `d` is the gradient that arrives at it. A backward template that mentions `grad` is a
statement that adds into the operand's gradient.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gradcli.core.report import Shape

Kind = Literal["real", "mask", "integer"]
Options = dict[str, Any]
Axis = tuple[int, int]  # (operand, axis)


class ShapeError(ValueError):
    """The operands do not fit the gate."""


class Dim(int):
    """A size that keeps its identity through shape rules: one Dim is one size at run time."""


ONE = Dim(1)  # an axis that is 1 whatever the inputs, as keepdims leaves it


def placeholder(position: int) -> str:
    return "abc"[position] if position < 3 else f"a{position}"


@dataclass(eq=False)
class Slot:
    """A size or an index, inside a gate's options, that one of its operands supplies."""

    position: int
    value: Any

    def __repr__(self) -> str:
        return placeholder(self.position)


def map_option(option: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to every leaf of nested tuples and slices."""
    if isinstance(option, tuple):
        return tuple(map_option(part, change) for part in option)
    if isinstance(option, slice):
        return slice(*map_option((option.start, option.stop, option.step), change))
    return change(option)


def concrete(option: Any) -> Any:
    return map_option(option, lambda leaf: leaf.value if isinstance(leaf, Slot) else leaf)


class Use(NamedTuple):
    """One use of a gate: all that a template may depend on."""

    shapes: tuple[Shape, ...]
    options: Options
    constants: tuple[bool, ...]  # which operands are one constant number, other than 0
    uniform: bool = False  # `d` is one number that stands for every entry


@dataclass(frozen=True)
class Smooth:
    """An elementwise formula in SymPy's notation, which SymPy differentiates."""

    text: str


@dataclass(frozen=True)
class Composite:
    """A formula in other gates."""

    text: str


@dataclass(frozen=True)
class Linear:
    """A function of arrays that is linear in all its operands together."""

    function: Callable[..., Any]


@dataclass(frozen=True)
class Product:
    """A function of arrays that is linear in each operand alone."""

    function: Callable[..., Any]


@dataclass(frozen=True)
class Domain:
    needs: str  # completes "log needs ..."
    holds: Callable[..., Any]
    # Stand-ins for the operands in a branch not taken. For a matrix, the identity stands in.
    safe: tuple[float | None, ...] = (0.5,)


@dataclass(frozen=True, eq=False)
class Gate:
    name: str
    # What the references read. They know the few gates that have None by name.
    definition: Smooth | Composite | Linear | Product | None
    forward: str | Callable[[Use], str]
    # A template for each operand; None where no gradient flows, a list where it has several terms.
    backward: Sequence[str | None] | Callable[[Use, int], str | list[str] | None] = ()
    spellings: str = ""  # the names that call it, separated by spaces
    signature: str = "a"  # operands by placeholder, then options, as a Python parameter list
    shape: Callable[..., Shape] | None = None  # None: elementwise, with broadcasting
    domain: Domain | None = None
    overflows: bool = False
    stem: str = ""  # what its stages are named after, if not `name`
    result: Kind = "real"
    # Operands broadcast against each other over all but this many last axes (None: they do not).
    core: Callable[[Use], int | None] = field(default=lambda use: None)
    # Pairs of axes that must be equal at run time although NumPy would let them differ.
    same_axes: Callable[[Use], list[tuple[Axis, Axis]]] = field(default=lambda use: [])
    thin: bool = False  # its backward gives something that only broadcasts to the operand
    takes_uniform: bool = False  # its backward accepts one number for an array's gradient
    stretches: bool = False  # its last operand is broadcast in a way that only shows at run time

    @property
    def elementwise(self) -> bool:
        return self.shape is None

    def forward_template(self, use: Use) -> str:
        return self.forward(use) if callable(self.forward) else self.forward

    def backward_templates(self, use: Use, position: int) -> list[str]:
        if callable(self.backward):
            found = self.backward(use, position)
        else:
            found = self.backward[position] if position < len(self.backward) else None
        templates = [found] if isinstance(found, str) else found or []
        if use.options.get("flat"):
            return templates
        return [template.replace("inf_at_zero(", "(") for template in templates]


@dataclass(frozen=True)
class Macro:
    """A function that is shorthand for a formula in gates."""

    spellings: str
    text: str
    signature: str = "a"
