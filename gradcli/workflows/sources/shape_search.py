"""Chooses shapes for inputs that have none, where single numbers would hide a mistake."""

import ast
import heapq
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, count, islice, product

import numpy as np

from gradcli.core.errors import GradError, located
from gradcli.core.point import Point
from gradcli.core.report import Shape
from gradcli.graph.nodes import Program, ancestors
from gradcli.read.given import Given
from gradcli.read.inputs import load
from gradcli.read.python.parsing import read
from gradcli.read.python.statements import Assign, Block, Expression, FunctionDef, Update
from gradcli.workflows.sources.missing import gradient_variables

Shapes = dict[str, Shape]

# What does nothing, or next to nothing, to a single number.
_FOR_ARRAYS = re.compile(
    r"\b(sum|mean|prod|var|std|norm|dot|transpose|amax|amin)\s*\(|\.T\b|@"
    r"|\b(max|min)\((?:[^,()]|\([^()]*\))*\)"  # of one argument
)
_ASKS_FOR_SHAPE = "--shape"
_USUALLY_NUMBER = re.compile(r"lam\w*|λ|alpha|α|eps\w*|ε|reg\w*|lr|tau|temp\w*|delta|[kmnN]")
_MADE_WITH_SIZES = re.compile(r"\b(?:randn?|zeros|ones|eye)\(+([\d, ]+)")
_USUAL_SIZE = 3
_MOST_READINGS, _MOST_CHARACTERS_READ = 400, 3e5


def with_shapes(text: str, point: Point, origin: str) -> tuple[Program, Shapes]:
    """The program with its backward lines, and the shapes that had to be chosen for it."""
    try:
        program = load(text, point, origin, with_backward=True)
    except GradError as error:
        if _ASKS_FOR_SHAPE not in error.message and not _FOR_ARRAYS.search(text):
            raise
        with located(text, origin):
            shapes = _Search(text, point, _free_names(text, point)).shapes()
        if not shapes:
            raise
    else:
        has_arrays = any(node.shape for node in program.nodes)
        if has_arrays or not _FOR_ARRAYS.search(re.sub("#.*", "", text)):
            return program, {}
        search = _Search(text, point, [node.name for node in program.drawn])
        shapes = search.shapes()
        if not shapes and search.array_stages:
            raise GradError(
                "the forward pass is for arrays, but the backward lines fit none of the shapes "
                f"tried; say what is meant, as in --shape {shapes_text(search.forward_only)}, or "
                "give numbers with --at"
            )
    chosen = replace(point, shapes=point.shapes | shapes)
    return load(text, chosen, origin, with_backward=True), shapes


def shapes_text(shapes: Shapes) -> str:
    """As `--shape` takes them."""
    return ",".join(f"{name}={'x'.join(map(str, shape))}" for name, shape in shapes.items())


def chosen_note(shapes: Shapes) -> str:
    return f"No shapes were given, so gradcli chose --shape {shapes_text(shapes)}"


class _Search:
    """Reads the source with one set of shapes after another."""

    def __init__(self, text: str, point: Point, names: Sequence[str]) -> None:
        self._text, self._names = text, names
        self._point = point
        self._readings = int(min(_MOST_READINGS, max(10, _MOST_CHARACTERS_READ / len(text))))
        self._sizes = _known_sizes(text, replace(point, values=point.loaded_values()))
        self.array_stages = 0
        self.forward_only: Shapes = {}  # the first shapes that suit the forward pass

    def shapes(self) -> Shapes:
        ignoring_upstream: Shapes = {}
        options = [self._options(name) for name in self._names]
        for choice in islice(_likeliest_first(options), self._readings):
            shapes = {name: shape for name, shape in zip(self._names, choice, strict=True) if shape}
            if shapes and (program := self._fitting(shapes)):
                if not _ignores_upstream(program):
                    return self._told_apart(shapes)
                ignoring_upstream = ignoring_upstream or shapes
        return self._told_apart(ignoring_upstream) if self.array_stages else {}

    def _options(self, name: str) -> list[Shape]:
        ranks = (1, 2, 0)
        if _USUALLY_NUMBER.fullmatch(name):
            ranks = (0, 1, 2)
        elif name[0].isupper() or (f"{name}.T" in self._text and "@" not in self._text):
            ranks = (2, 1, 0)
        return [shape for rank in ranks for shape in product(self._sizes, repeat=rank)]

    def _load(self, shapes: Shapes, with_backward: bool) -> Program | None:
        with suppress(GradError):
            point = replace(self._point, shapes=self._point.shapes | shapes)
            return load(self._text, point, with_backward=with_backward)
        return None

    def _fitting(self, shapes: Shapes) -> Program | None:
        if not self.forward_only:
            if not (forward := self._load(shapes, with_backward=False)):
                return None
            self.forward_only, self.array_stages = shapes, _array_stages(forward)
        program = self._load(shapes, with_backward=True)
        if not program or _array_stages(program) < self.array_stages:
            return None  # a sum or a mean would get a single number again
        last = {line.name: line.node for line in program.backward}
        gradients = gradient_variables(program).items()
        return program if all(last[name].shape == node.shape for node, name in gradients) else None

    def _told_apart(self, shapes: Shapes) -> Shapes:
        """Give each group of axes that must be equal a size of its own."""
        alike = [(name, axis) for name, shape in shapes.items() for axis in range(len(shape))]
        # Not 2, at which a missing 1/n would cancel a square's missing factor.
        sizes = (size for size in count(_USUAL_SIZE) if size not in self._sizes)
        size = next(sizes)
        apart: set[tuple[str, int]] = set()
        groups = (group for n in range(1, len(alike)) for group in combinations(alike, n))
        untouched = (group for group in islice(groups, 50_000) if apart.isdisjoint(group))
        for group in islice(untouched, self._readings):
            trial = {
                name: tuple(size if (name, axis) in group else n for axis, n in enumerate(shape))
                for name, shape in shapes.items()
            }
            if len(apart) + len(group) < len(alike) and self._fitting(trial):
                shapes, size = trial, next(sizes)
                apart.update(group)
        return shapes


def _array_stages(program: Program) -> int:
    stages = (node.gate for node in program.nodes if node.operands)
    return sum(not gate.elementwise and gate.name != "transpose" for gate in stages)


def _ignores_upstream(program: Program) -> bool:
    """Backward lines that never read `dout` were written for an output of one number."""
    lines = [line.node for line in program.backward]
    return bool(lines and program.upstream) and program.upstream not in ancestors(lines)


def _known_sizes(text: str, point: Point) -> list[int]:
    sizes = [size for shape in point.shapes.values() for size in shape]
    for value in (text, *point.values.values()):
        if isinstance(value, str):
            sizes += map(int, re.findall(r"\d{1,4}", " ".join(_MADE_WITH_SIZES.findall(value))))
        elif isinstance(value, np.ndarray):
            sizes += value.shape
    return list(dict.fromkeys([_USUAL_SIZE, *(size for size in sizes if size > 1)]))[:4]


def _likeliest_first(options: Sequence[Sequence[Shape]]) -> Iterator[list[Shape]]:
    """One of each list, in order of how far down their lists they lie together."""
    pending = [(0, (0,) * len(options), 0)]
    while pending:
        distance, places, first_free = heapq.heappop(pending)
        yield [each[place] for each, place in zip(options, places, strict=True)]
        for at in range(first_free, len(options)):
            if places[at] + 1 < len(options[at]):
                further = (*places[:at], places[at] + 1, *places[at + 1 :])
                heapq.heappush(pending, (distance + 1, further, at))


def _free_names(text: str, point: Point) -> list[str]:
    """The inputs with no value, of a source that cannot be loaded without their shapes."""
    given = Given(point, text).roots
    block = read(text, given).block
    parameters = block[-1].parameters if block and isinstance(block[-1], FunctionDef) else {}
    names = [name for name, default in parameters.items() if default is None]
    names += _mentioned(block, set())
    imports = "".join(re.findall(r"(?m)^(?:import|from) .*\n", text))

    def is_input(name: str) -> bool:
        with suppress(GradError):  # a constant or a module is none
            return bool(load(imports + name, Point()).drawn)
        return False

    return [name for name in dict.fromkeys(names) if name not in given and is_input(name)]


def _mentioned(block: Block, bound: set[str]) -> Iterator[str]:
    """The names that the forward statements read before setting them."""
    in_helpers: list[str] = []
    for statement in block:
        if isinstance(statement, FunctionDef):
            bound.add(statement.name)
            in_helpers += _mentioned(statement.body, bound | set(statement.parameters))
        if not isinstance(statement, Assign | Expression | Update):
            continue
        parts = list(ast.walk(statement.value))
        called = [part.func for part in parts if isinstance(part, ast.Call)]
        names = [part for part in parts if isinstance(part, ast.Name)]
        yield from (name.id for name in names if name not in called and name.id not in bound)
        if any(name.id == "backward" for name in names if name in called):
            break
        for target in statement.targets if isinstance(statement, Assign) else ():
            bound.update(part.id for part in ast.walk(target) if isinstance(part, ast.Name))
    yield from (name for name in in_helpers if name not in bound)
