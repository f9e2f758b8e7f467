"""Source text and a point to a Program: gives each input its value, and picks the wanted ones."""

import ast
import difflib
import gc
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from gradcli.core import limits
from gradcli.core.data.sources import is_table
from gradcli.core.data.spare_names import refuse_misspelt
from gradcli.core.errors import GradError, Place, located
from gradcli.core.point import Point, check_size, name_seed
from gradcli.core.trees import leaves, path_name, path_of
from gradcli.gates import INPUT
from gradcli.gates.shapes import describe
from gradcli.graph.nodes import Node, Program, ancestors, evaluate, needed, with_their_loops
from gradcli.read.backward_lines import read_backward
from gradcli.read.containers import DeclaringPass, given_value, supply_constants
from gradcli.read.formulas.printed import reading
from gradcli.read.formulas.tokens import split_statements
from gradcli.read.given import Given
from gradcli.read.operations import Operations
from gradcli.read.python.attempts import LoopChoices, attempt
from gradcli.read.python.conditions import that_may_vary
from gradcli.read.python.declarations import Declarations
from gradcli.read.python.namespace import CONSTANTS, Namespace
from gradcli.read.python.parsing import read
from gradcli.read.python.sections import sections_of
from gradcli.read.python.statement_walker import StatementWalker
from gradcli.read.python.statements import (
    Expression,
    For,
    FunctionDef,
    If,
    Update,
    While,
    set_within,
)
from gradcli.read.python.values import node_of

# Brackets at their limit, each with a run of operators, need more than Python's usual depth.
_WALKING_DEPTH = 6000


@contextmanager
def _reading(text: str, origin: str, ops: Operations) -> Iterator[None]:
    usual, collects = sys.getrecursionlimit(), gc.isenabled()
    gc.disable()  # the trees and nodes all stay, and searching them takes a third of the time
    sys.setrecursionlimit(max(usual, _WALKING_DEPTH))
    try:
        with located(text, origin):
            try:
                yield
            except RecursionError:
                raise ops.error("this nests too deeply; name some of its parts") from None
    finally:
        sys.setrecursionlimit(usual)
        if collects:
            gc.enable()


def _constant_node(name: str, text: str, seed: int) -> Node:
    ops = Operations(name_seed(seed, name))

    def refuse(variable: str, *_: Any) -> Node:
        raise ops.error(f"a value must be a constant, and {variable} is not one")

    with _reading(text, f"the value of {name}", ops):
        source = read(text)
        if len(source.block) != 1 or not isinstance(source.block[0], Expression):
            raise GradError(f"the value of {name} must be one number or array")
        walker = StatementWalker(Namespace(ops, source, Declarations(refuse, (), ())))
        value = walker.run(source.block)
        if type(value) is tuple and not text.lstrip().startswith("("):
            raise ops.error("write a decimal with a point, as in 3.5, and an array as [3, 5]")
        return node_of(walker.heap, value)


def constant_value(name: str, text: str, seed: int) -> Any:
    """The value of a constant expression, such as `pi/4` or `randn(4, 3)`."""
    value = np.asarray(evaluate(_constant_node(name, text, seed)))
    return value if value.ndim else value.item()


def _as_array(name: str, value: Any) -> Any:
    if isinstance(value, GradError):  # a column that could not be read
        raise value
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O":  # SymPy numbers, fractions, very large whole numbers
            array = array.astype(float)
    except (ValueError, TypeError, OverflowError):
        array = np.asarray("")
    if array.dtype.kind not in "biuf" or not array.size:
        raise GradError(f"{name} must be a real number, or an array of them with equal rows")
    return array


class _Inputs:
    """Makes the input nodes as the walker meets them."""

    def __init__(self, ops: Operations, given: Given, seed: int) -> None:
        self.ops, self.given, self.seed = ops, given, seed
        self.forms: dict[str, Any] = {}
        self.nodes: dict[str, Node] = {}
        self.drawn: list[Node] = []

    def make(self, name: str, default: Node | None, node: Node | None = None) -> Node:
        node = node or Node(INPUT, (), {}, (), self.ops.graph.place)
        node.gate, node.options, node.name = INPUT, {}, name
        shape, given = self.given.shapes.get(name), self.given.values.get(name)
        if name in self.given.settings:
            setting = self.given.settings[name]
            raise self.ops.error(f"{name} is a number or an array here, not {setting!r}")
        if isinstance(given, str):
            default = _constant_node(name, given, self.seed)
        elif name in self.given.values:
            default, node.value = None, _as_array(name, given)
        elif shape:
            default = _resized(default, shape, self.ops)
        node.default = default
        node.shape = default.shape if default else np.shape(node.value) or shape or ()
        check_size(node.shape, name)
        if shape and (node.shape != shape or (node.value is not None and not node.value.ndim)):
            raise GradError(f"the value of {name} does not have the shape {describe(shape)}")
        if default is None and node.value is None:
            self.ops.undrawn[node] = None
            self.drawn.append(node)
        elif default.kind == "mask" if default else node.value.dtype == bool:
            self.ops.flags.add(node)
            self.ops.booleans.add(node)
        self.ops.graph.nodes.append(node)
        self.nodes[name] = node
        return node

    def supply(self, names: Namespace) -> None:
        """Offer the walker the dicts, lists and settings of the point."""
        for name, path in self.given.paths.items():
            if path[1:] or name in self.given.settings:
                root = path[0]
                names.supplied[root] = partial(given_value, names, self.given, self.forms, root)

    def make_unread(self, unread: set[str], text: str, names: Namespace) -> None:
        """A name that stands only in a branch that is never taken is an input all the same."""
        for token in chain(*split_statements(text)) if unread - self.nodes.keys() else ():
            if token.kind == "name" and token.text in unread and token.text not in self.nodes:
                self.ops.graph.place = token.place
                if token.text in names.supplied:
                    names.lookup(token.text)
                else:
                    self.make(token.text, None)

    def within(self, name: str, variables: Collection[str], place: Place | None) -> list[Node]:
        """The input of this name, or the real entries of the container."""
        starts = (f"{name}.", f"{name}[")
        entries = [node for each, node in self.nodes.items() if each.startswith(starts)]
        real = [n for n in entries if n.kind == "real" and n not in self.ops.booleans]
        return real or entries or [self.known(name, variables, place)]

    def check_given(self, variables: Collection[str], wanted: Collection[str]) -> None:
        taken = dict(leaves(self.forms))
        spare = {}
        for name, path in self.given.paths.items():
            settings = self.given.settings
            if name in settings and taken.get(path, ...) == settings[name]:
                continue
            if name in self.given.offered and name not in self.nodes and name not in variables:
                spare[name] = self.given.offered[name]
            else:
                self.known(name, variables)
        if spare:
            # Weights start at random on purpose, and no table is expected to hold them.
            weights = wanted if all(map(is_table, spare.values())) else ()
            refuse_misspelt(spare, dict(self._not_given(weights)))

    def _not_given(self, weights: Collection[str]) -> Iterator[tuple[str, bool]]:
        """Each input that the point lacks, and whether it is drawn."""
        for name, node in self.nodes.items():
            is_weight = node.default and (name in weights or path_of(name)[0] in weights)
            if name not in self.given.values and not is_weight:
                parts = ancestors(filter(None, [node.default]))
                yield name, node in self.drawn or any("seed" in part.options for part in parts)

    def known(self, name: str, variables: Collection[str], place: Place | None = None) -> Node:
        if name in self.nodes:
            return self.nodes[name]
        if name in variables:
            raise GradError(f"{name} is computed by the source, so it is not an input", place)
        nearest = difflib.get_close_matches(name, self.nodes, 1)
        listed = ", ".join(list(self.nodes)[:12]) or "none"
        advice = f"did you mean {nearest[0]}?" if nearest else f"its inputs are {listed}"
        raise GradError(f"the source has no input {name}; {advice}", place)

    def settle(self, node: Node) -> None:
        """Give an input its value for good."""
        for part in ancestors(filter(None, [node.default]), lambda part: part.value is not None):
            if part in self.ops.undrawn:
                raise GradError(
                    f"the default of {node.name} needs a value for {part.name}", node.place
                )
        if node not in self.ops.undrawn and node.kind != "integer":
            node.value = np.asarray(evaluate(node), float)
            if not np.isfinite(node.value).all():
                raise GradError(f"the value of {node.name} is not a finite number", node.place)


def _resized(default: Node | None, shape: tuple[int, ...], ops: Operations) -> Node | None:
    """A plain draw keeps its kind under --shape, so that labels stay labels."""
    if default is None or "seed" not in default.options:
        return None
    return ops.graph.add(default.gate.name, **{**default.options, "shape": shape})


def load(
    text: str,
    point: Point,
    origin: str = "",
    with_backward: bool = False,
    constants: Mapping[str, Any] | None = None,
) -> Program:
    """The program of a source. Inputs in its `drawn` list may still lack their values.

    `constants` marks the text as Python, and holds the values of the globals that it reads.
    """
    return attempt(partial(_load, text, point, origin, with_backward, constants))


def _load(
    text: str,
    point: Point,
    origin: str,
    with_backward: bool,
    constants: Mapping[str, Any] | None,
    plan: LoopChoices,
) -> Program:
    ops = Operations([point.seed])
    given = Given(point, text)
    inputs = _Inputs(ops, given, point.seed)
    roots = {*given.roots, *(path_of(name)[0] for name in point.wrt or ())}
    with _reading(text, origin, ops):
        named = {*roots, *(constants or ())}
        source = read(text, named)
        sections = sections_of(source.block, given.roots, roots)
        if isinstance(last := source.block[-1], FunctionDef):  # its `e` is no constant
            roots |= {name for name in CONSTANTS if last.parameters.get(name, ...) is None}
        in_file = {path_name(path_of(name)): place for name, place in sections.wanted.items()}
        roots |= {path_of(name)[0] for name in in_file}
        wanted = (
            dict.fromkeys(path_name(path_of(name)) for name in point.wrt) if point.wrt else in_file
        )
        updates = [each for each in sections.forward if isinstance(each, Update)]
        updated = {ast.unparse(update.target) for update in updates}
        updated.update(set_within(sections.forward, If))
        declarations = Declarations(inputs.make, {*roots, *given.paths, *in_file, *wanted}, updated)
        declarations.counters = set_within(sections.forward, For | While)
        names = Namespace(ops, source, declarations)
        inputs.supply(names)
        if constants is not None:
            supply_constants(names, constants)
        walker = StatementWalker(names)
        declaring = DeclaringPass(names, walker.heap, given, inputs.forms, roots)
        walker.forward = walker.current = declaring
        # Backward lines read the variables of every round.
        plan.may_roll = not (with_backward and sections.output_name)
        walker.loops.plan = plan
        output = walker.finish(walker.run(sections.forward))
        plan.rolled = []  # no later error comes of rolling
        inputs.make_unread({*given.roots, *wanted} - {*names.variables}, text, names)
        inputs.check_given(names.variables, wanted)
        program = Program(text, [], [], output, [], inputs.drawn)
        program.variables = list(dict.fromkeys([*inputs.nodes.items(), *declarations.history]))
        program.forms, program.booleans = inputs.forms, ops.booleans
        program.unpacked_as = declaring.unpacked_as
        program.find_reading = lambda: reading(text, named, ops.signs)
        program.wrt_is_chosen = bool(wanted)
        program.has_backward_lines = bool(sections.backward)
        program.nodes = needed(dict.fromkeys(ops.graph.nodes), [output])
        program.fixed_sizes = that_may_vary(ops.fixed_sizes, set(program.nodes))
        groups = (inputs.within(name, names.variables, place) for name, place in wanted.items())
        asked = list(dict.fromkeys(chain(*groups)))
        if output.shape:
            default = ops.graph.add("randn", shape=output.shape, seed=name_seed(point.seed, "dout"))
            program.upstream = Node(INPUT, (), {}, output.shape, name="dout", default=default)
        if with_backward and sections.output_name:
            real = [name for name, node in inputs.nodes.items() if node.kind == "real"]
            in_order = list(in_file) or (real if len(real) == 1 else [])
            read_backward(program, walker, sections.backward, sections.output_name, in_order)
        else:
            ops.refuse_frozen(set(program.nodes))
        _choose_inputs(program, inputs, asked, ops.flags)
    return program


def _choose_inputs(program: Program, inputs: _Inputs, asked: list[Node], flags: set[Node]) -> None:
    used = with_their_loops([program.output, *(line.node for line in program.backward)])
    entries = sum(node.size for node in {*used, *inputs.nodes.values()} if node.shape)
    if entries > limits.ARRAY_ENTRIES:
        raise GradError(
            f"the inputs and stages have {entries:,} entries in all, which is over the limit of "
            f"{limits.ARRAY_ENTRIES:,} array entries"
        )
    for node in asked:
        if node.kind == "integer":
            raise GradError(f"{node.name} is a size or an index, so it has no gradient", node.place)
    for node in [*inputs.nodes.values(), *filter(None, [program.upstream])]:
        inputs.settle(node)
    live = {*used, *asked, *ancestors(program.fixed_sizes)}
    kept = [node for node in inputs.nodes.values() if node in live or node.kind == "real"]
    program.inputs = sorted(kept, key=lambda node: node.place or (0, 0))
    for name, node in inputs.nodes.items():
        is_spent = node.kind == "integer" and node not in live and not node.shape
        if is_spent and name in inputs.given.roots:  # the code is written for this one value
            program.forms[name] = node
    numbers = {o for n in program.nodes if n.gate.name != "not_equal" for o in n.operands}
    switches = inputs.ops.booleans | (flags - numbers)
    program.wrt = asked or [n for n in program.inputs if n.kind == "real" and n not in switches]
    if not program.wrt:
        raise GradError("there is nothing to differentiate: the source has no real input")
