"""A formula and its answer as one source with backward lines, and the way back to each."""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from gradcli.core.errors import GradError, Place, located
from gradcli.core.gradient_names import variable_of
from gradcli.core.point import Point
from gradcli.read.formulas.tokens import split_statements
from gradcli.read.python.parsing import read
from gradcli.read.python.sections import sections_of
from gradcli.read.python.statements import Assign, Expression, FunctionDef, Update
from gradcli.workflows.answers.statements import AnswerPart, statements_of
from gradcli.workflows.jobs import ANSWER
from gradcli.workflows.sources.entries import short_names
from gradcli.workflows.sources.shape_search import with_shapes

_OUTPUT = "formula"  # for one that has no name


class Sheet:
    def __init__(self, formula: str, answer: str, point: Point, file: str) -> None:
        self._answer, self._file = answer, file
        self._formula = _forward_part(formula, file)
        self.program, self.own_shapes = with_shapes(self._formula, point, file)
        self.guessed_shapes = ""  # as --shape takes them, if the answer had no say in them
        self._inputs = {node.name: node for node in self.program.inputs}
        self._inputs |= short_names(self.program)
        self._shifts: dict[int, int] = {}  # by line: the columns that were put before it
        self._typed: dict[int, tuple[AnswerPart, int]] = {}  # by line: whose it is, and which
        self._wanted: dict[str, None] = {}
        self._lines = self._formula.split("\n")
        self._lines.append(f"backward({self._named_output(point)})")
        with located(answer, ANSWER):
            self._add_answer(statements_of(answer))
        self.text = "\n".join(self._lines)
        self.point = replace(point, wrt=point.wrt or tuple(self._wanted))

    def _named_output(self, point: Point) -> str:
        named = {*point.loaded_values(), *point.shapes, *self.own_shapes, *(point.wrt or ())}
        block = read(self._formula, named).block
        last = sections_of(block, named).forward[-1]
        if isinstance(last, Assign | Update):
            return ast.unparse(last.targets[0] if isinstance(last, Assign) else last.target)
        if not isinstance(last, Expression):
            raise GradError("end the formula with its result, as in f = ...", last.place)
        line, column = last.place
        before, rest = self._lines[line - 1][: column - 1], self._lines[line - 1][column - 1 :]
        if any(isinstance(each, FunctionDef) and each.place == last.place for each in block):
            head = re.match(r"(\w+)\(([\w, ]*)\)(?=\s*=)", rest)
            if not head or re.search(rf"(?<![\w\u2202]){head[1]}\(", self._answer):
                return ast.unparse(last.value)
            # Once it is called, the x of f(x) = x(1 - x) might be a function.
            body = rest[head.end() :]
            for name in re.findall(r"\w+", head[2]):
                body = re.sub(rf"(?<![\w.]){name}(?=\()", f"{name}\u00b7", body)
            self._lines[line - 1] = before + head[1].ljust(head.end()) + body
            return head[1]
        self._lines[line - 1] = f"{before}{_OUTPUT} = {rest.removeprefix('return ')}"
        self._shifts[line] = len(self._lines[line - 1]) - len(before + rest)
        return _OUTPUT

    def _add_answer(self, statements: list[AnswerPart]) -> None:
        if not statements:
            raise GradError("the answer is empty; give the derivative, as in --grad '2*x'")
        owners = [self._owner(statement) for statement in statements]
        if not any(owners) and not statements[-1].body_start:
            owners[-1] = self._only_input(statements[-1])
        if not owners[-1] and not statements[-1].body_start:
            raise self._whose(statements[-1])
        for at, (statement, owner) in enumerate(zip(statements, owners, strict=True)):
            if statement.is_derivative and owner in owners[:at]:
                raise GradError(f"the derivative by {owner} is given twice", statement.place)
            if statement.name and not owner:
                self._refuse_unused(statement, statements[at + 1 :])
            self._add(statement, owner)
        if not self._wanted:
            raise self._whose(statements[-1])

    def _add(self, statement: AnswerPart, owner: str) -> None:
        text = statement.text
        if owner:
            self._wanted[self._inputs[owner].name] = None
        if owner and not (
            text.lstrip().startswith(statement.name) and variable_of(statement.name, [owner])
        ):
            head, body = text[: statement.body_start], text[statement.body_start :]
            latex = "$" if "$" in head or "\\" in head else ""  # the body is then read as LaTeX too
            text = f"d{owner} = {latex}{body}"
        self._shifts[len(self._lines) + 1] = len(text) - len(statement.text)
        for number, line in enumerate(text.split("\n")):
            self._lines.append(line)
            self._typed[len(self._lines)] = statement, number

    def _owner(self, statement: AnswerPart) -> str:
        """The input whose gradient a statement sets, if any."""
        if not statement.is_derivative:
            subscript = re.fullmatch("[fL]_(.+)", statement.name)
            name = f"d{subscript[1]}" if subscript else statement.name
            is_own = statement.name in self._inputs and not name.startswith("d")
            return "" if is_own else variable_of(name, self._inputs) or ""
        held = [node for name, node in self.program.variables if name == statement.of]
        if held and held[-1].operands and held[-1] is not self.program.output:
            raise GradError(f"{statement.of} is not the formula's result", statement.place)
        if not statement.by:
            return self._only_input(statement)
        name = statement.by
        with suppress(GradError):  # \theta, \mathbf{w} and w_{1}
            match read(re.sub(r"^\{(.*)\}$", r"$\1$", name), self._inputs).block:
                case [Expression(value=ast.Name(id=spelt))]:
                    name = spelt
        if name not in self._inputs:
            raise GradError(f"the formula has no input {name}; {self._listed()}", statement.place)
        return name

    def _only_input(self, statement: AnswerPart) -> str:
        wanted, *others = self.program.wrt
        if others:
            raise self._whose(statement)
        return self._short_name(wanted.name)

    def _short_name(self, name: str) -> str:
        names = (each for each, node in self._inputs.items() if node.name == name)
        return next(filter(str.isidentifier, names), name)

    def _whose(self, statement: AnswerPart) -> GradError:
        names = [node.name for node in self.program.wrt]
        name = self._short_name("x" if "x" in names else names[0])
        advice = f"write d{name} = ... for the first derivative by {name}"
        return GradError(
            f"say whose derivative this is: {advice}; {self._listed()}", statement.place
        )

    def _listed(self) -> str:
        return f"the inputs are {', '.join(node.name for node in self.program.inputs[:12])}"

    def _refuse_unused(self, statement: AnswerPart, later: list[AnswerPart]) -> None:
        """It was meant as a part of the answer, and would go unchecked."""
        if not any(statement.name in each.text[each.body_start :] for each in later):
            raise GradError(
                f"{statement.name} is the gradient of no input, and nothing uses it; "
                f"{self._listed()}",
                statement.place,
            )

    def typed(self, line: int) -> tuple[int, str]:
        """The line in the answer, and the statement, of a backward line."""
        statement, number = self._typed[line]
        return statement.place.line + number, " ".join(statement.text.split())

    @contextmanager
    def pointing_home(self) -> Iterator[None]:
        """Errors raised in here point into the formula or the answer."""
        try:
            yield
        except GradError as error:
            if not error.place or error.origin:
                raise
            line, column = error.place
            column = max(1, column - self._shifts.get(line, 0))
            if line not in self._typed:
                raise GradError(error.message, Place(line, column)).within(
                    self._formula, self._file
                ) from None
            statement, number = self._typed[line]
            place = Place(
                self.typed(line)[0], column + (0 if number else statement.place.column - 1)
            )
            message = error.message.replace(
                "has not been set at this point", "is not in the formula"
            )
            raise GradError(message, place).within(self._answer, ANSWER) from None


def _forward_part(formula: str, file: str) -> str:
    """An answer takes the place of the source's own backward lines."""
    with located(formula, file):
        for tokens in split_statements(formula):
            if [token.text for token in tokens[:2]] == ["backward", "("]:
                line, column = tokens[0].place
                before = formula.split("\n")[:line]
                output = "".join(token.text for token in tokens[2:-1])
                return "\n".join([*before[:-1], before[-1][: column - 1] + output])
    return formula
