"""The code of a report as LaTeX.

Some renderers read Markdown before they read the maths in it. So nothing here puts a backslash
before punctuation, or writes `*` or `|`, and every `_` has a space on each side.
"""

import ast
import re
from collections.abc import Mapping
from typing import Any

from gradcli.core.report import StageReport
from gradcli.gates import GATES
from gradcli.views.numbers import number

SUM, PRODUCT, POWER, ATOM = range(1, 5)  # how tightly each binds; a condition is 0
# fmt: off
_LETTERS = dict(zip("αβγδεζηθκλμνξπρστφχψωΓΔΘΛΣΦΨΩ", (
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "kappa", "lambda", "mu",
    "nu", "xi", "pi", "rho", "sigma", "tau", "phi", "chi", "psi", "omega", "Gamma", "Delta",
    "Theta", "Lambda", "Sigma", "Phi", "Psi", "Omega",
), strict=True))
_SIGNS: dict[type, tuple[str, int]] = {
    ast.Add: ("+", SUM), ast.Sub: ("-", SUM), ast.Mult: (r"\cdot", PRODUCT),
    ast.MatMult: ("", PRODUCT), ast.Mod: (r"\bmod", PRODUCT), ast.BitAnd: (r"\land", PRODUCT),
    ast.BitOr: (r"\lor", PRODUCT), ast.Gt: (">", 0), ast.GtE: (r"\ge", 0), ast.Lt: ("<", 0),
    ast.LtE: (r"\le", 0), ast.Eq: ("=", 0), ast.NotEq: (r"\ne", 0),
}
# fmt: on
_OPERATOR_NAMES = ("max", "min", "exp", "log", "sin", "cos", "tan", "tanh")  # that LaTeX has
_BRACKETS = {"sqrt": r"\sqrt{%s}", "abs": r"\left\lvert %s \right\rvert"}
_LIBRARIES = ("np", "math", "np.linalg", "special", "linalg")
Piece = tuple[str, int]


def _upright(name: str) -> str:
    def spelt(run: re.Match[str]) -> str:
        if all(letter in _LETTERS for letter in run[0]):
            return "".join(f"\\{_LETTERS[letter]} " for letter in run[0])
        return rf"\text{{{run[0]}}}"

    # An accent has to stay with its letter.
    runs = re.sub(r"(?:[^_][\u0300-\u036f]|[^\x00-\x7f])+", spelt, name)
    return r"\mathrm{" + runs.replace("_", r"\underline{\ }") + "}"


def name_latex(name: str) -> str:
    letters = name.rstrip("0123456789")
    spelt = "lambda" if name == "lambda_" else _LETTERS.get(letters, letters) + name[len(letters) :]
    parts = re.fullmatch(r"([A-Za-z]+)([0-9]*)", spelt)
    if not parts or (len(parts[1]) > 1 and parts[1] not in _LETTERS.values()):
        return _upright(name)
    letter = f"\\{parts[1]}" if len(parts[1]) > 1 else parts[1]
    return f"{letter} _ {{{parts[2]}}}" if parts[2] else letter


def number_latex(value: Any, digits: int = 4) -> str:
    text = re.sub(r"e(-?\d+)", r" \\times 10^{\1}", number(value, digits))
    text = re.sub(r"^(-?)1 \\times ", r"\1", text)
    return text.replace("inf", r"\infty").replace("nan", r"\mathrm{NaN}")


def partial(top: str, bottom: str) -> str:
    return rf"\frac{{\partial {top}}}{{\partial {bottom}}}"


def within(piece: Piece, binding: int) -> str:
    return piece[0] if piece[1] >= binding else rf"\left({piece[0]}\right)"


class Latex:
    def __init__(self, symbols: Mapping[str, str] = {}, *, arrays: bool = False) -> None:
        """`symbols` gives the LaTeX for special names. With `arrays`, `*` goes entry by entry."""
        self._symbols, self._arrays = symbols, arrays

    def of(self, code: str) -> str:
        """An expression, or statements."""
        return r",\quad ".join(map(self._statement, ast.parse(code).body))

    def _statement(self, statement: ast.stmt) -> str:
        match statement:
            case ast.Assign([target], value):
                return f"{self._text(target)} = {self._text(value)}"
            case ast.AugAssign(target, op, value):
                sign = "/" if isinstance(op, ast.Div) else _SIGNS[type(op)][0]
                return rf"{self._text(target)} \mathrel{{{sign}}}= {self._text(value)}"
            case ast.Expr(value):
                return self._text(value)
        raise AssertionError(ast.dump(statement))

    def factor(self, code: str) -> str:
        return within(self._piece(ast.parse(code, mode="eval").body), PRODUCT)

    def _text(self, node: ast.AST | None) -> str:
        return self._piece(node)[0] if node else ""

    def _list(self, nodes: list[Any]) -> str:
        return ", ".join(map(self._text, nodes))

    def _piece(self, node: ast.AST) -> Piece:
        match node:
            case ast.Name(name):
                is_special = name in self._symbols
                return (self._symbols[name], POWER) if is_special else (name_latex(name), ATOM)
            case ast.Constant(int(value) | float(value)) if not isinstance(value, bool):
                text = number_latex(value, 15)
                return text, SUM if "^" in text else ATOM
            case ast.Constant(value):
                words = str(value).replace("->", r"} \to \mathrm{")
                return r"\ldots" if value is ... else rf"\mathrm{{{words}}}", ATOM
            case ast.UnaryOp(ast.USub(), operand):
                return f"-{within(self._piece(operand), PRODUCT)}", SUM
            case ast.UnaryOp(_, operand):
                return rf"\lnot {within(self._piece(operand), ATOM)}", PRODUCT
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self._binary(left, op, right)
            case ast.IfExp(test, chosen, other):
                first, condition = within(self._piece(chosen), SUM), self._text(test)
                return rf"{first} \text{{ if }} {condition} \text{{ else }} {self._text(other)}", 0
            case ast.BoolOp(op, tests):
                word = r" \land " if isinstance(op, ast.And) else r" \lor "
                return word.join(within(self._piece(test), SUM) for test in tests), 0
            case ast.Call():
                return self._call(node)
        return self._access(node), ATOM if not _is_transpose(node) else POWER

    def _access(self, node: ast.AST) -> str:
        match node:
            case ast.Attribute(owner, name) if ast.unparse(owner) in _LIBRARIES:
                return r"\infty" if name == "inf" else name_latex(name)
            case ast.Attribute(owner, name):
                after = r"^{\top}" if name == "T" else f".{_upright(name)}"
                return within(self._piece(owner), ATOM) + after
            case ast.Subscript(owner, index):
                inside = self._list(index.elts if isinstance(index, ast.Tuple) else [index])
                return rf"{within(self._piece(owner), ATOM)}\lbrack {inside} \rbrack"
            case ast.Slice(low, high, step):
                return "{:}".join(map(self._text, [low, high, step] if step else [low, high]))
            case ast.Tuple(parts):
                return rf"\left({self._list(parts)}\right)"
            case ast.List(parts):
                return rf"\left\lbrack {self._list(parts)} \right\rbrack"
            case ast.keyword(str(name), value):
                return f"{_upright(name)}{{=}}{self._text(value)}"
            case ast.Starred(value):
                return self._text(value)
        raise AssertionError(ast.dump(node))

    def _binary(self, left: ast.expr, op: ast.AST, right: ast.expr) -> Piece:
        first, second = self._piece(left), self._piece(right)
        if isinstance(op, ast.Pow):
            return f"{within(first, ATOM)}^{{{second[0]}}}", POWER
        if isinstance(op, ast.Div | ast.FloorDiv):
            ratio = rf"\frac{{{first[0]}}}{{{second[0]}}}"
            is_exact = isinstance(op, ast.Div)
            return (ratio, POWER) if is_exact else (rf"\left\lfloor {ratio} \right\rfloor", ATOM)
        sign, binding = _SIGNS[type(op)]
        has_number = any(isinstance(side, ast.Constant) for side in (left, right))
        if isinstance(op, ast.Mult) and self._arrays and not has_number:
            sign = r"\odot"
        # Products of different kinds do not associate.
        is_mixed = isinstance(left, ast.BinOp) and type(left.op) is not type(op)
        needs = max(binding + (is_mixed and binding == PRODUCT), SUM)
        gap = f" {sign} " if sign else r"\ "
        return f"{within(first, needs)}{gap}{within(second, binding + 1)}", binding

    def _call(self, node: ast.Call) -> Piece:
        arguments, function = [*node.args, *node.keywords], node.func
        name = function.attr if isinstance(function, ast.Attribute) else ast.unparse(function)
        if isinstance(function, ast.Attribute) and ast.unparse(function.value) not in _LIBRARIES:
            arguments.insert(0, function.value)
        if ast.unparse(function) == "np.add.at":
            name, arguments = "add_at", arguments[1:]
        if name == "pow":
            return self._binary(node.args[0], ast.Pow(), node.args[1])
        if name == "outer":
            flipped = ast.Attribute(node.args[1], "T")
            return self._binary(node.args[0], ast.MatMult(), flipped)
        if name in _BRACKETS:
            return _BRACKETS[name] % self._list(arguments), ATOM
        called = _function(name)
        return rf"{called}\left({self._list(arguments)}\right)", ATOM


def _function(name: str) -> str:
    symbol = (GATES[name].symbol if name in GATES else "") or name
    if symbol in _OPERATOR_NAMES or symbol in _LETTERS:
        return f"\\{_LETTERS.get(symbol, symbol)}"
    return _upright(name)


def _is_transpose(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "T"


def statement_latex(stage: StageReport) -> str:
    counts = (sum(bool(each.value.ndim) for each in use.operands) for use in stage.gates)
    return Latex(arrays=max(counts) > 1).of(stage.code)
