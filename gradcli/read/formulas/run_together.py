"""Names with no value that spell out something else, such as `xy`, `Ax` and `tanx`.

Drawing one as an input would differentiate another function than the one meant. So it becomes a
product where the point gives all its parts, and is refused otherwise.
"""

import re
from collections.abc import Collection, Iterator

from gradcli.core.errors import GradError
from gradcli.gates import SPELLINGS
from gradcli.read.formulas.pieces import text_at
from gradcli.read.formulas.tokens import BRACKETLESS, REQUIRES, RUN_TOGETHER, Token, top_level

_FUNCTION = re.compile(rf"(?:arc|a)?(?:{BRACKETLESS})|sqrt|abs")
_USUAL_ARGUMENTS = frozenset(("x", "y", "z", "θ", "theta"))
_PI = frozenset(("pi", "π"))
_CONSTANTS = _PI | {"e"}
_WORDS = frozenset(("if", "else", "and", "or", "not", "in", "is", "as", "for", "def", "return"))
_DECLARING = frozenset(("def", "import", "from", "wrt"))
_MODULES = frozenset(("np", "jnp", "sp", "numpy", "math", "scipy", "sympy", "torch", "jax"))
_POWERS = ("^", "**")
_LONGEST = 24  # letters; nobody writes a longer product without a sign

Parts = tuple[str, ...]


def separate(lines: list[list[Token]], named: Collection[str]) -> list[list[Token]]:
    """The statements with products written out. `named` holds the names that the point gives."""
    valued = valued_names(lines, named)
    variables = {tokens[at].text for tokens in lines for at in variables_at(tokens)}
    splitter = _Splitter(named, valued | variables)
    if any(tokens[0].text == "backward" for tokens in lines):
        valued |= {name for name in variables if name.startswith("d")}  # dout, df
    separated = []
    for tokens in lines:
        free = {at for at in variables_at(tokens) if tokens[at].text not in valued}
        written: list[Token] = []
        for at, token in enumerate(tokens):
            written += splitter.written_out(tokens, at) if at in free else [token]
        separated.append(written)
    return separated


def valued_names(lines: list[list[Token]], named: Collection[str]) -> set[str]:
    return {*named, *(name for tokens in lines for name in _declared(tokens))}


def variables_at(tokens: list[Token]) -> Iterator[int]:
    """The positions of names that are no function, attribute, keyword or word of Python's."""
    for at, token in enumerate(tokens):
        is_variable = token.kind == "name" and token.text not in _WORDS
        if (
            is_variable
            and text_at(tokens, at - 1) != "."
            and text_at(tokens, at + 1) not in ("(", "=")
        ):
            yield at


def _declared(tokens: list[Token]) -> Iterator[str]:
    """The names that a statement sets, imports or takes as parameters."""
    signs = [at for at, token in top_level(tokens) if token.text == "="]
    end = signs[-1] if signs else 0
    if tokens[0].text in _DECLARING:
        end = next((at for at, token in top_level(tokens) if token.text == ":"), len(tokens))
    binders = ("lambda", "for") if any(token.text == ":" for token in tokens) else ("for",)
    within = False  # the parameters of a lambda, or the targets of a `for`
    for at, token in enumerate(tokens):
        if token.kind == "name" and (at < end or within):
            yield token.text
        within = token.text in binders or (within and token.text not in (":", "in"))
        within &= token.kind == "name" or token.text in (",", "(", ")", "=")


class _Splitter:
    def __init__(self, given: Collection[str], known: set[str]) -> None:
        self._given, self._known = given, known

    def written_out(self, tokens: list[Token], at: int) -> list[Token]:
        """What stands for the name at this position, which has no value."""
        token, name = tokens[at], tokens[at].text
        before, after = text_at(tokens, at - 1), text_at(tokens, at + 1)
        if name in ("j", "J") and at and tokens[at - 1].kind == "number":
            advice = f"write {before}*{name} if {name} is a variable"
            raise GradError(f"there are no complex numbers; {advice}", token.place)
        if len(name) > _LONGEST or name in _CONSTANTS or name in SPELLINGS:
            return [token]
        if after == "." and name in _MODULES:
            return [token]
        may_transpose = before == "^" and name[0] == "T" and "T" not in self._given
        readings = self._readings(name[1:], (), name) if may_transpose and name[1:] else []
        if may_transpose and not readings and re.fullmatch("T[A-Z]?[wxy]", name):
            readings = [tuple(name[1:])]
        if readings:
            if len(readings) == 1 and all(part in self._given for part in readings[0]):
                return _product(token, ("T", *readings[0]), bracketed=False)
            factors = " @ ".join(readings[0])
            raise _refusal(token, f"a transpose and a product, write ^T @ {factors}")
        has_power = after in _POWERS
        readings = self._readings(name, _CONSTANTS if has_power else _PI, name)
        if len(readings) == 1 and self._is_settled(readings[0], tokens, at):
            is_transposed = after == "." and text_at(tokens, at + 2) == "T"
            return _product(token, readings[0], bracketed=not (has_power or is_transposed))
        if call := self._call(name):
            raise _refusal(token, f"a function, write {call}")
        if not readings and _looks_like_product(tokens, at):
            readings = [tuple(name)]
        if readings:
            raise _refusal(token, f"a product, write {_spellings(readings[0], tokens, at)}")
        return [token]

    def _readings(self, text: str, constants: Collection[str], whole: str) -> list[Parts]:
        """Up to two ways to spell `text` with names other than `whole`."""
        endings: dict[int, list[Parts]] = {len(text): [()]}
        for start in reversed(range(len(text))):
            endings[start] = []
            for end in range(start + 1, len(text) + 1):
                part = text[start:end]
                is_name = part in self._given or (part in self._known and part not in _CONSTANTS)
                is_constant = part in constants and (part != "e" or end == len(text))
                if part != whole and (is_name or is_constant):
                    endings[start] += [(part, *rest) for rest in endings[end]]
            del endings[start][2:]
        return endings[0]

    def _is_settled(self, parts: Parts, tokens: list[Token], at: int) -> bool:
        is_given = all(part in self._given or part in _CONSTANTS for part in parts)
        is_raised = text_at(tokens, at + 2) == "T" and tokens[at + 1].place == tokens[at + 2].place
        is_picked = text_at(tokens, at + 1) in (".", "[") and not is_raised
        is_clear = not _is_bound(tokens, at) and not is_picked
        return is_given and is_clear and not self._call(tokens[at].text)

    def _call(self, name: str) -> str:
        """`x*tan(2*y)` for `xtan2y`, or nothing if the name spells no function's call."""
        for start in range(len(name)):
            factors = self._readings(name[:start], (), name)
            for end in range(len(name) - 1, start, -1) if factors else ():
                function = name[start:end]
                is_function = function in SPELLINGS and _FUNCTION.fullmatch(function)
                if is_function and (argument := self._argument(name[end:], name)):
                    return "*".join((*factors[0], f"{function}({argument})"))
        return ""

    def _argument(self, text: str, whole: str) -> str:
        rest = text.lstrip("0123456789")
        number = text.removesuffix(rest)
        if rest in _USUAL_ARGUMENTS:
            readings: list[Parts] = [(rest,)]
        else:
            readings = self._readings(rest, _PI, whole)
        return "*".join(filter(None, (number, *readings[0]))) if readings else ""


def _is_bound(tokens: list[Token], at: int) -> bool:
    """Whether a division or a power before the name might take its first part alone."""
    before = text_at(tokens, at - 1)
    if before in ("-", "+"):
        before = text_at(tokens, at - 2)
    return before in ("/", "//", "%", *_POWERS)


def _looks_like_product(tokens: list[Token], at: int) -> bool:
    """`xy`, `πr` and `Ae^x`, even where no part stands alone."""
    name = tokens[at].text
    if re.fullmatch(r"[xyz]{2,}|π[^\W\d_]", name):
        return True
    if re.fullmatch("[A-Z][wx]", name) and any(token.text == REQUIRES for token in tokens):
        return True  # ||Ax - b||
    if re.fullmatch("[abc]x", name) and text_at(tokens, at + 1) == "^":  # ax^2 + bx + c
        return all(token.text != f"{name[0]}y" for token in tokens)  # and not ax^2 + ay^2
    is_exponential = text_at(tokens, at + 1) == "^" and not text_at(tokens, at + 2).isdigit()
    return is_exponential and len(name) == 2 and name[1] == "e"


def _spellings(parts: Parts, tokens: list[Token], at: int) -> str:
    signs = ["*", " @ "] if parts[0].isupper() and "e" not in parts else ["*"]
    products = [sign.join(parts) for sign in signs]
    is_whole = _is_bound(tokens, at) or text_at(tokens, at + 1) in (".", "[")
    if is_whole and text_at(tokens, at + 1) not in _POWERS:
        products = [f"({product})" for product in products]
    return ", or for a matrix product ".join(products)


def _refusal(token: Token, other_reading: str) -> GradError:
    name = token.text
    return GradError(
        f"{name} has no value, and could be read two ways: for {other_reading}; for a variable "
        f"of its own, give it a value or a shape, as in --at {name}=1",
        token.place,
    )


def _product(token: Token, parts: Parts, bracketed: bool) -> list[Token]:
    written, place = [], token.place
    for part in parts:
        written += [Token("op", RUN_TOGETHER, place), Token("name", part, place)]
        place = place._replace(column=place.column + len(part))
    if not bracketed:
        return written[1:]
    return [Token("op", "(", token.place), *written[1:], Token("op", ")", place)]
