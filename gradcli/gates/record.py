"""The record that describes a gate, and the small types that its rules use.

In a record's texts `a`, `b`, `c`, `a3`... are the operands, `out` is the gate's value and `d` is
the gradient that arrives at it. A template is Python code, to be printed. A rule or a definition
is a formula in gates, which may also name the gate's options.
"""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple

from gradcli.core.report import Shape
from gradcli.gates.definitions import Definition

Kind = Literal["real", "mask", "integer"]
Options = dict[str, Any]
Axis = tuple[int, int]  # (operand, axis)


class ShapeError(ValueError):
    """The operands do not fit the gate."""


class Dim(int):
    """A size that keeps its identity through shape rules: one Dim is one size at run time."""

    _same_as: "Dim | None"
    _shorter: dict[int, "Dim"]
    largest_of: Sequence["Dim"]  # where it is the result of broadcasting these
    covers: list["Dim"]  # sizes that are this one or 1

    def __new__(cls, size: int, largest_of: Sequence["Dim"] = ()) -> "Dim":
        dim = super().__new__(cls, size)
        dim._same_as, dim._shorter = None, {}
        dim.largest_of, dim.covers = largest_of, list(largest_of)
        return dim

    @property
    def root(self) -> "Dim":
        """The one Dim that stands for all that are known to be equal to this."""
        root = self
        while root._same_as is not None:
            root = root._same_as
        if root is not self:
            self._same_as = root
        return root

    def merge_into(self, other: "Dim") -> None:
        self._same_as = other
        if other is not ONE:
            other.covers += self.covers

    def less(self, count: int) -> "Dim":
        return self._shorter.setdefault(count, Dim(self - count)) if count else self

    def fits(self, other: "Dim") -> bool:
        """Whether this size is sure to be 1 or the other."""
        covered, pending = {id(ONE)}, [other]
        while pending:
            if id(dim := pending.pop().root) not in covered:
                covered.add(id(dim))
                pending += dim.covers
        parts = self.root.largest_of or [self]
        return id(self.root) in covered or all(id(part.root) in covered for part in parts)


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


def leaves(options: Options) -> Iterator[Any]:
    pending = list(options.values())
    while pending:
        option = pending.pop()
        if isinstance(option, slice):
            pending += (option.start, option.stop, option.step)
        elif isinstance(option, tuple):
            pending += option
        else:
            yield option


class ShapeOf(tuple[Any, ...]):
    """In printed code, a `shape` option that is the whole shape of one operand."""

    def __repr__(self) -> str:
        return f"{self[0]}.shape"


def concrete(option: Any) -> Any:
    return map_option(option, lambda leaf: leaf.value if isinstance(leaf, Slot) else leaf)


class Use(NamedTuple):
    """One use of a gate: all that a template may depend on."""

    shapes: tuple[Shape, ...]
    options: Options
    numbers: tuple[float | None, ...]  # the operands that are literal numbers
    kind: Kind = "real"


@dataclass(frozen=True)
class Changed:
    """A gate that stands for itself, with some options changed, and formulas for some operands."""

    options: Options
    operands: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Domain:
    needs: str  # completes "log needs ..."
    holds: Callable[..., Any]
    # Stand-ins for the operands in a branch not taken. For a matrix, the identity stands in.
    safe: tuple[float | None, ...] = (0.5,)
    # Whether a literal last operand keeps the gate safe, whatever the other is.
    harmless: Callable[[float], bool] = field(default=lambda last: False)


class Helper(NamedTuple):
    """A function that templates may call. For each library: the source that emitted modules
    define it with, or else a dotted name such as `special.erf`, or nothing if the library has it.
    """

    name: str
    np: str = ""
    math: str = ""


class Sign(IntEnum):
    ANY, NOT_NEGATIVE, POSITIVE = range(3)


@dataclass(frozen=True, eq=False)
class Gate:
    name: str
    # What the references read. None: a branch, which they know by name, or a given value.
    definition: Definition | None
    forward: str | Callable[[Use], str]
    # A rule for each operand; None where no gradient flows, a list where it has several terms.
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
    # Pairs of axes that must be equal at run time, and whether NumPy sees to that itself.
    same_axes: Callable[[Use], list[tuple[Axis, Axis]]] = field(default=lambda use: [])
    insists: bool = True
    stretches: bool = False  # an operand is broadcast, though the gate is not elementwise
    # The template of a statement that turns `a` itself into the result. With no `forward`, it
    # is the only way to print the gate.
    update: str | Callable[[Use], str] = ""
    moves: bool = False  # it only moves entries of `a`, so a mask stays a mask
    aliases: Callable[[Use], bool] | bool = False  # its result may share memory with `a`
    read_only: bool = False  # where it aliases `a`, NumPy forbids writing to the result
    adds_axis: bool = False  # its `axis` is a new one, and not one along which entries mix
    keeps_whole: bool = False  # whole operands give a whole result, fit for a size or an index
    floats: bool = False  # its code gives floats even for whole operands
    # The sign of its result, or how that follows from the signs of its operands.
    sign: Sign | Callable[[Sequence[Sign]], Sign] = Sign.ANY
    steep: Literal["", "at zero", "at the edge"] = ""  # where its slope is infinite
    flat: bool = False  # its slope can be zero over a whole stretch
    # The operands that are needed only where `a` comes out a certain way, each with that outcome.
    branches: Mapping[int, bool] = field(default_factory=dict)
    helpers: Sequence[Helper] = ()
    examples: Sequence[str] = ()  # uses of an array gate, for the tests; see docs/architecture.md
    # Where it is linear: how it works on many directions at once; see batched.py.
    batched: Callable[[Use, Sequence[bool]], Changed | str | None] = field(
        default=lambda use, flags: None
    )
    commutes: bool = False
    role: str = ""  # what it does to a gradient, in words
    # How `--explain` judges a small or large slope: as flat by saturation, as what the gate is
    # for, or, of an array gate, by how much the gradient grows or shrinks.
    effect: Literal["", "saturates", "routes", "scales"] = ""
    symbol: str = ""  # in a circuit, if not `name`

    @property
    def elementwise(self) -> bool:
        return self.shape is None

    @cached_property
    def defaults(self) -> Options:
        pairs = (part.split("=") for part in self.signature.split(", ") if "=" in part)
        return {key: ast.literal_eval(value) for key, value in pairs if len(key) > 1}

    def forward_template(self, use: Use) -> str:
        """An expression, or else the statement of `update`."""
        template = self.forward or self.update
        return template(use) if callable(template) else template

    def update_template(self, use: Use) -> str:
        return self.update(use) if callable(self.update) else self.update

    def is_view(self, use: Use) -> bool:
        return self.aliases(use) if callable(self.aliases) else self.aliases or self.moves

    def rules(self, use: Use, position: int) -> list[str]:
        if callable(self.backward):
            found = self.backward(use, position)
        else:
            found = self.backward[position] if position < len(self.backward) else None
        return [found] if isinstance(found, str) else found or []


@dataclass(frozen=True)
class Macro:
    """A function that is shorthand for a formula in gates."""

    spellings: str
    text: str
    signature: str = "a"
