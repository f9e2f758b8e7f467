"""The ways in which a record tells the references what its gate is. None is a backward rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from gradcli.core.report import Array, Shape


class Arithmetic(Protocol):
    """The numbers that a reference works in: float64, or mpmath's in NumPy's object arrays.

    Operators, `@`, sums, sorting and indexing work on both. What has no real value is NaN.
    """

    def lift(self, value: Any) -> Any:
        """Plain numbers as this arithmetic's."""

    def product(self, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        """A faster way to call a function that is linear in each operand."""

    def formula(self, text: str, *operands: Any) -> Any:
        """An elementwise formula in `a` and `b`, in SymPy's notation."""

    def tied(self, a: Any, b: Any) -> Any:
        """Where two numbers are equal, as far as this arithmetic can tell."""

    def invert(self, matrices: Array) -> tuple[Any, Array]:
        """Determinants and inverses."""

    def per_matrix(
        self,
        matrices: Array,
        shape: Shape,
        double: Callable[[Array], Any],
        precise: Callable[[Any, Any], Any],
    ) -> Any:
        """For each matrix a result of this shape: `double(matrix)` or `precise(mp, matrix)`."""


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
    adds_zeros: bool = False  # NumPy's own, which are not mpmath numbers


@dataclass(frozen=True)
class Product:
    """A function of arrays that is linear in each operand alone."""

    function: Callable[..., Any]
    # The products that it takes, from the operands' shapes, the result's size and the options.
    count: Callable[..., int] = field(default=lambda shapes, size: size)


@dataclass(frozen=True)
class Direct:
    """A function of arrays with its own value and forward tangent, in any `Arithmetic`.

    `value(numbers, *operands, **options)` and `tangent(numbers, out, *operands, *changes,
    **options)`, which is the change of `out` as each operand changes. None: it stays as it is.
    """

    value: Callable[..., Any]
    tangent: Callable[..., Any] | None
    # Operations in mpmath for each entry of the first operand, from that operand's shape.
    cost: Callable[[Shape], float] = field(default=lambda shape: 15 * shape[-1] if shape else 15)
    # What keeps it from being smooth at these operands, if anything does; called as `value` is.
    trouble: Callable[..., str] = field(default=lambda numbers, *operands, **options: "")


Definition = Smooth | Composite | Linear | Product | Direct
