"""SymPy expressions as text in the language."""

from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from gradcli.errors import GradError
from gradcli.language.walker import CONSTANTS
from gradcli.point import Point


class SourcePrinter(StrPrinter):  # type: ignore[misc]
    """SymPy's own spelling, but for the few things that the language spells otherwise."""

    def _print_Exp1(self, _: Any) -> str:
        return "math.e"

    def _print_Pi(self, _: Any) -> str:
        return "math.pi"

    def _print_Infinity(self, _: Any) -> str:
        return "math.inf"

    def _print_NegativeInfinity(self, _: Any) -> str:
        return "-math.inf"

    def _print_Float(self, number: Any) -> str:
        return repr(float(number))

    def _print_Relational(self, test: Any) -> str:
        return f"{self._print(test.lhs)} {test.rel_op} {self._print(test.rhs)}"

    def _print_And(self, tests: Any) -> str:
        return f"({' and '.join(map(self._print, tests.args))})"

    def _print_Or(self, tests: Any) -> str:
        return f"({' or '.join(map(self._print, tests.args))})"

    def _print_Not(self, test: Any) -> str:
        return f"(not {self._print(test.args[0])})"

    def _print_Piecewise(self, choice: Any) -> str:
        cases = [
            self._print(value) + ("" if test == sympy.true else f" if {self._print(test)} else ")
            for value, test in choice.args
        ]
        return f"({''.join(cases)}{'' if choice.args[-1][1] == sympy.true else '0/0'})"


def as_source(expression: Any, point: Point) -> str:
    if not isinstance(expression, sympy.Expr):
        raise GradError(
            f"the source must be text or a SymPy expression, not {type(expression).__name__}"
        )
    special = expression.atoms(sympy.NumberSymbol, sympy.I, sympy.nan, sympy.zoo)
    if strange := special - {sympy.pi, sympy.E}:
        raise GradError(f"{strange.pop()} is not a real number of the language")
    for name in map(str, expression.free_symbols):
        if not name.isidentifier():
            raise GradError(f"the symbol {name} needs a plain name")
        if name in CONSTANTS and name not in point.values:
            raise GradError(f"the symbol {name} needs a value, or it would be read as the constant")
    return str(SourcePrinter().doprint(expression))
