"""LaTeX to the tokens of a printed formula. Each keeps the place of what it stands for."""

from collections.abc import Callable, Collection

from gradcli.core.errors import GradError, Place
from gradcli.gates import SPELLINGS
from gradcli.read.formulas.bracketless import is_function
from gradcli.read.formulas.latex_names import GREEK, WORDS, atoms
from gradcli.read.formulas.latex_sums import FUNCTIONS, SUM_ADVICE, IndexedSum, without_index
from gradcli.read.formulas.pieces import (
    Fraction,
    Unshown,
    call,
    ends_value,
    requiring,
    signs,
    text_at,
)
from gradcli.read.formulas.tokens import NORM, RUN_TOGETHER, Token

_STYLES = "mathbf boldsymbol bm vec mathit mathcal mathscr textbf pmb"
_TRANSPOSES = ("\\top", "\\intercal")
_GREEK_FUNCTIONS = {"sigma": "sigmoid", "Gamma": "Gamma"}
_CLOSERS = {"(": ")", "{": "}"}
_ENDS = (")", "}", "")
_AFTER_TERM = ("+", "-", ",", "=", "\\rangle", *_ENDS)


def translated(tokens: list[Token], known: Collection[str]) -> list[Token]:
    """One statement. `known` holds the names that the point gives or the source sets."""
    return _LatexReader(list(atoms(tokens, known)), known, tokens[-1].place).statement()


def _bracketed(tokens: list[Token], place: Place, kind: type[Token] = Token) -> list[Token]:
    return [*signs("(", place, kind), *tokens, *signs(")", tokens[-1].place, kind)]


def _whole(tokens: list[Token], place: Place) -> list[Token]:
    """In brackets, which are shown only where they are needed."""
    return _bracketed(tokens, place, Unshown if len(tokens) == 1 else Token)


class _LatexReader:
    def __init__(self, tokens: list[Token], known: Collection[str], end: Place) -> None:
        while tokens and tokens[-1].text in (".", ","):  # the sentence's punctuation
            tokens.pop()
        self._rest, self._known, self._end = tokens[::-1], known, end
        self._uncalled = {t.text for at, t in enumerate(tokens) if text_at(tokens, at + 1) != "("}
        self._sum: IndexedSum | None = None
        self._summed: set[str] = set()  # the indices of the sums so far
        self._lengths: dict[str, str] = {}  # a sum's upper limit, as the length that it stands for

    def statement(self) -> list[Token]:
        tokens = self._until(_ENDS)
        if self._rest:
            raise self._error(f"this {self._peek()!r} closes no bracket of its kind")
        written: list[Token] = []
        for token in tokens:
            if token.text in self._lengths:
                written += signs(self._lengths[token.text], token.place, type(token))
            else:
                written.append(token)
        return written

    def _peek(self, skip: int = 0) -> str:
        return text_at(self._rest, len(self._rest) - 1 - skip)

    def _error(self, message: str) -> GradError:
        return GradError(message, self._rest[-1].place if self._rest else self._end)

    def _take(self) -> Token:
        if self._peek() in _ENDS:
            raise self._error("something is missing here")
        return self._rest.pop()

    def _until(self, ends: Collection[str]) -> list[Token]:
        tokens: list[Token] = []
        while self._peek() not in ends:
            tokens += self._scripted(self._atom())
        return tokens

    def _closed(self, closer: str, opener: Token) -> list[Token]:
        tokens = self._until((closer, *_ENDS))
        if self._peek() != closer or not tokens:
            problem = "is not closed" if tokens else "holds nothing"
            raise GradError(f"this {opener.text} {problem}", opener.place)
        self._rest.pop()
        return tokens

    def _argument(self) -> list[Token]:
        """What is in braces, or else one character or command."""
        if self._peek() == "{":
            return self._closed("}", self._take())
        if self._peek().isdecimal() and len(self._peek()) > 1:  # \frac12
            digits = self._take()
            self._rest.append(digits._replace(text=digits.text[1:]))
            return [digits._replace(text=digits.text[0])]
        if tokens := self._atom():
            return tokens
        raise self._error("something is missing here")

    def _raw(self) -> list[Token]:
        """The same, as it was typed."""
        tokens = [self._take()]
        depth = int(tokens[0].text == "{")
        while depth and self._rest:
            tokens.append(self._rest.pop())
            depth += (tokens[-1].text == "{") - (tokens[-1].text == "}")
        return tokens

    def _label(self) -> str:
        """A subscript or a word, as part of a name."""
        while self._peek() in WORDS:
            self._take()
        parts = [t.text for t in self._raw() if t.text not in ("{", "}", ",", *WORDS)]
        return "".join({"-": "m", "+": "p"}.get(part, part.lstrip("\\")) for part in parts)

    def _name(self, spellings: list[str], place: Place) -> Token:
        """Under the first spelling that has a value, or else the first."""
        name = next((name for name in spellings if name in self._known), spellings[0])
        if not name.isidentifier():
            raise GradError(f"{name[:20]!r} cannot be a name", place)
        return Token("name", name, place)

    def _atom(self) -> list[Token]:
        token = self._take()
        if token.text in _CLOSERS:
            inside = self._closed(_CLOSERS[token.text], token)
            is_script_base = token.text == "{" and len(inside) == 1 and self._peek() == "_"
            return inside if is_script_base else _bracketed(inside, token.place)
        if token.text in ("_", "^"):
            raise GradError(f"nothing stands before this {token.text}", token.place)
        if token.kind != "latex":
            return [token]
        name = token.text[1:]
        if name in _COMMANDS:
            return _COMMANDS[name](self, token)
        if (letter := name.removeprefix("var")) in GREEK:
            return self._greek(letter, token.place)
        if name in FUNCTIONS or name == "ell":
            return [Token("name", name, token.place)]
        raise GradError(f"{token.text[:30]} is not among the LaTeX that is read", token.place)

    def _greek(self, letter: str, place: Place) -> list[Token]:
        name = self._name([letter, GREEK[letter]], place)
        if self._peek() != "(":
            return [name]
        if letter in _GREEK_FUNCTIONS and name.text not in self._known:
            if f"\\{letter}" in self._uncalled:
                function = _GREEK_FUNCTIONS[letter]
                advice = f"write \\mathrm{{{function}}}(x) or \\{letter} * (x)"
                raise GradError(f"this could be read two ways: {advice}", place)
            return [Token("name", _GREEK_FUNCTIONS[letter], self._rest[-1].place)]  # at its bracket
        is_product = name.text in FUNCTIONS and name.text != "σ"  # \gamma(x + 1)
        return [name, Token("op", RUN_TOGETHER, self._rest[-1].place)] if is_product else [name]

    def _scripted(self, base: list[Token]) -> list[Token]:
        """With its subscript and superscript, in either order."""
        power: list[Token] = []
        while base and self._peek() in ("_", "^"):
            sign = self._take()
            if sign.text == "_":
                base = self._subscripted(base, self._label(), sign.place)
            elif "".join(map(self._peek, (0, 1, 3, 4))) == "{()}":
                base = self._labelled(base, sign.place)
            elif power:
                raise GradError("a second superscript needs braces", sign.place)
            else:
                power = self._superscript(base, sign)
        return base + power

    def _labelled(self, base: list[Token], place: Place) -> list[Token]:
        """`W^{[1]}` and `x^{(i)}`."""
        is_square = self._rest[-2].kind == "square"
        label = self._label().strip("()")
        tokens = self._subscripted(base, label, place)
        if is_square or tokens[0].text in self._known or (self._sum and not label.isdecimal()):
            return tokens
        raise GradError(
            f"this could be read two ways: write _{{{label}}} for a label, or ^{{{label}}} for a "
            "power",
            place,
        )

    def _subscripted(self, base: list[Token], label: str, place: Place) -> list[Token]:
        first = base[0]
        if first.text in (NORM, "|"):
            return [first, Token("name", f"_{label.replace('infty', 'inf')}", place)]
        is_logarithm = first.text == "log" and label in ("2", "10")
        is_operator = is_function(first) or first.text in ("max", "min")
        if len(base) > 1 or first.kind != "name" or (is_operator and not is_logarithm):
            raise GradError(f"a subscript is read only on a name; {SUM_ADVICE}", place)
        if self._sum and label == self._sum.indices:
            self._sum.indexed.append(first)
            return base
        is_indices = len(label) <= 2 or set(label) <= {*self._summed, *"mp0123456789"}
        if is_indices and self._summed & {*label}:
            raise GradError(f"this sum does not run over all entries; {SUM_ADVICE}", place)
        return [self._name([f"{first.text}_{label}", first.text + label], first.place)]

    def _superscript(self, base: list[Token], sign: Token) -> list[Token]:
        if self._peek() in ("-", "+"):  # no LaTeX, but often typed
            return [sign, self._take(), *self._atom()]
        is_braced = self._peek() == "{"
        is_transpose = self._peek(is_braced) in _TRANSPOSES
        exponent = self._argument() if is_braced else self._atom()
        if not exponent or (not ends_value(exponent[-1]) and exponent[-1].text not in ("|", NORM)):
            raise GradError("this superscript is no power; give the value a plain name", sign.place)
        if is_transpose and len(exponent) == 1:
            return [*signs(". T", sign.place)]
        if self._sum:
            sign = sign._replace(text="**")
        if base[0].text == "e" and not is_braced:  # e^2x may have lost its braces
            return [sign, *exponent]
        return [sign, *_whole(exponent, exponent[0].place)]

    def _fraction(self, command: Token) -> list[Token]:
        above, below = self._argument(), self._argument()
        if above[0].text == "d" == below[0].text and len(below) > 1 and "d" not in self._known:
            raise GradError("give the function itself, and not its derivative", command.place)
        return [
            Fraction("op", "(", command.place),
            *_whole(above, above[0].place),
            *signs("/", below[0].place),
            *_whole(below, below[0].place),
            *signs(")", below[-1].place),
        ]

    def _root(self, command: Token) -> list[Token]:
        if not (self._rest and self._rest[-1].kind == "square"):
            return call("sqrt", self._argument(), command.place)
        degree, inside = self._closed(")", self._take()), self._argument()
        if [token.text for token in degree] == ["3"]:
            return call("cbrt", inside, command.place)
        end = inside[-1].place
        exponent = _bracketed([*signs("1 /", end), *_whole(degree, end)], end)
        power = [*_whole(inside, command.place), *signs("**", end), *exponent]
        return _bracketed(power, command.place)

    def _styled(self, command: Token) -> list[Token]:
        inside = self._argument()
        if inside[0].kind == "number" and len(inside) == 1:
            raise GradError("write a vector of ones as ones(3), with its length", command.place)
        return inside if len(inside) == 1 else _bracketed(inside, command.place)

    def _accented(self, command: Token) -> list[Token]:
        inside = self._argument()
        if len(inside) != 1:
            raise GradError("an accent is read only on one name", command.place)
        name, accent = inside[0].text, command.text[1:].removeprefix("wide")
        token = self._name([f"{name}_{accent}", name + accent], command.place)
        if self._sum and inside[0] in self._sum.indexed:
            self._sum.indexed[-1] = token
        return [token]

    def _word(self, command: Token) -> list[Token]:
        word = self._label()
        is_function = (
            word.lower() in SPELLINGS and word not in SPELLINGS and word not in self._known
        )
        return [self._name([word.lower() if is_function else word], command.place)]

    def _environment(self, command: Token) -> list[Token]:
        if self._label().rstrip("*") not in ("equation", "align", "aligned", "displaymath"):
            raise GradError("only equation and align are read as environments", command.place)
        return []

    def _inner_product(self, command: Token) -> list[Token]:
        left, right = self._closed(",", command), self._closed("\\rangle", command)
        product = [
            *requiring("vector", _whole(left, command.place)),
            *signs("*", right[0].place),
            *requiring("vector", _whole(right, right[0].place)),
        ]
        return call("sum", product, command.place)

    def _limits(self) -> tuple[str, list[Token]]:
        """A sum's index, and its upper limit."""
        index, upper = "", []
        while self._peek() in ("_", "^"):
            if self._take().text == "^":
                upper = self._argument()
                continue
            index, _, lower = self._label().partition("=")
            if lower not in ("", "1") or not index.isalpha():
                raise self._error(f"a sum is read only from 1, over all entries; {SUM_ADVICE}")
        return index, upper

    def _summation(self, command: Token) -> list[Token]:
        if self._sum:
            raise GradError(f"a sum inside a sum is not read; {SUM_ADVICE}", command.place)
        limits = [self._limits()]
        while self._peek() == "\\sum":
            self._take()
            limits.append(self._limits())
        self._sum = this = IndexedSum("".join(index for index, _ in limits) or "i", [])
        self._summed.update(this.indices)
        body = self._scripted(self._atom())
        bars = sum(token.text in ("|", NORM) for token in body)
        while self._peek() not in (_ENDS if bars % 2 else _AFTER_TERM):
            bars += self._peek() in ("|", NORM)
            body += self._scripted(self._atom())
        self._sum = None
        uppers = [upper for _, upper in limits if upper]
        if not this.indexed or len(uppers) not in (0, len(this.indices)):
            raise GradError(f"what this sum runs over is not clear; {SUM_ADVICE}", command.place)
        for axis, (limit, *more) in enumerate(uppers):
            if limit.kind == "name" and not more and limit.text not in self._known:
                name = this.indexed[0].text
                length = f"shape ( {name} ) [ {axis} ]" if axis else f"len ( {name} )"
                self._lengths.setdefault(limit.text, length)
        return call("sum", without_index(body, this, uppers), command.place)


_COMMANDS: dict[str, Callable[[_LatexReader, Token], list[Token]]] = {
    **dict.fromkeys(("frac", "dfrac", "tfrac"), _LatexReader._fraction),
    **dict.fromkeys(_STYLES.split(), _LatexReader._styled),
    **dict.fromkeys(("hat", "widehat", "bar", "tilde", "widetilde"), _LatexReader._accented),
    **dict.fromkeys((word[1:] for word in WORDS), _LatexReader._word),
    **dict.fromkeys(("begin", "end"), _LatexReader._environment),
    **dict.fromkeys(("top", "intercal"), lambda _, command: [*signs("T", command.place)]),
    "sqrt": _LatexReader._root,
    "langle": _LatexReader._inner_product,
    "sum": _LatexReader._summation,
}
