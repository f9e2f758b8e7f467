"""Source text and a point to a Program: gives each input its value, and picks the wanted ones."""

import ast
import difflib
import gc
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np

from gradcli.core import limits
from gradcli.core.errors import GradError, Place, located
from gradcli.core.point import Point, check_size, name_seed
from gradcli.gates import INPUT
from gradcli.gates.shapes import describe
from gradcli.graph.nodes import Node, Program, ancestors, evaluate, needed
from gradcli.read.backward_lines import read_backward
from gradcli.read.formulas.tokens import split_statements
from gradcli.read.operations import Operations
from gradcli.read.python.declarations import Declarations
from gradcli.read.python.namespace import Namespace
from gradcli.read.python.parsing import read
from gradcli.read.python.sections import sections_of
from gradcli.read.python.statement_walker import StatementWalker
from gradcli.read.python.statements import Expression, Update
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

    def __init__(self, ops: Operations, point: Point) -> None:
        self.ops, self.point, self.values = ops, point, point.loaded_values()
        self.nodes: dict[str, Node] = {}
        self.drawn: list[Node] = []

    def make(self, name: str, default: Node | None, node: Node | None = None) -> Node:
        node = node or Node(INPUT, (), {}, (), self.ops.graph.place)
        node.gate, node.options, node.name = INPUT, {}, name
        shape, given = self.point.shapes.get(name), self.values.get(name)
        if isinstance(given, str):
            default = _constant_node(name, given, self.point.seed)
        elif name in self.values:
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

    def make_unread(self, names: set[str], text: str) -> None:
        """A name that stands only in a branch that is never taken is an input all the same."""
        for token in chain(*split_statements(text)) if names - self.nodes.keys() else ():
            if token.kind == "name" and token.text in names and token.text not in self.nodes:
                self.ops.graph.place = token.place
                self.make(token.text, None)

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


def load(text: str, point: Point, origin: str = "", with_backward: bool = False) -> Program:
    """The program of a source. Inputs in its `drawn` list may still lack their values."""
    ops = Operations([point.seed])
    inputs = _Inputs(ops, point)
    with _reading(text, origin, ops):
        source = read(text, {*inputs.values, *point.shapes, *(point.wrt or ())})
        sections = sections_of(source.block)
        in_file = sections.wanted
        wanted = dict.fromkeys(point.wrt) if point.wrt else in_file
        given = [*inputs.values, *point.shapes]
        updates = [each for each in sections.forward if isinstance(each, Update)]
        updated = {ast.unparse(update.target) for update in updates}
        declarations = Declarations(inputs.make, {*given, *in_file, *wanted}, updated)
        names = Namespace(ops, source, declarations)
        walker = StatementWalker(names)
        output = walker.finish(walker.run(sections.forward))
        inputs.make_unread({*given, *wanted} - {*names.variables}, text)
        for name in given:
            inputs.known(name, names.variables)
        program = Program(text, [], [], output, [], inputs.drawn)
        program.variables = list(dict.fromkeys([*inputs.nodes.items(), *declarations.history]))
        program.wrt_is_chosen = bool(wanted)
        program.has_backward_lines = bool(sections.backward)
        program.nodes = needed(dict.fromkeys(ops.graph.nodes), [output])
        asked = [inputs.known(name, names.variables, place) for name, place in wanted.items()]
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
    used = ancestors([program.output, *(line.node for line in program.backward)])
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
    live = {*used, *asked}
    kept = [node for node in inputs.nodes.values() if node in live or node.kind == "real"]
    program.inputs = sorted(kept, key=lambda node: node.place or (0, 0))
    numbers = {o for n in program.nodes if n.gate.name != "not_equal" for o in n.operands}
    switches = inputs.ops.booleans | (flags - numbers)
    program.wrt = asked or [n for n in program.inputs if n.kind == "real" and n not in switches]
    if not program.wrt:
        raise GradError("there is nothing to differentiate: the source has no real input")
