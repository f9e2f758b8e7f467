"""Programs as graphs: a node for each input, constant and distinct stage."""

import ast
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from math import prod
from typing import Any

import numpy as np

from gradcli.core.errors import GradError, Place
from gradcli.core.report import Shape
from gradcli.gates import CONSTANT, GATES, INPUT
from gradcli.gates.record import Gate, Kind, Options, Use, placeholder
from gradcli.gates.shapes import broadcast
from gradcli.gates.templates import compute, pattern

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.MatMult: "matmul",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}


@dataclass(eq=False, repr=False, slots=True)
class Node:
    gate: Gate
    operands: tuple["Node", ...]
    options: Options
    shape: Shape
    place: Place | None = None
    name: str = ""  # the user's, if any
    kind: Kind = "real"
    value: Any = None  # of inputs and constants, and of stages that `evaluate` has met
    default: "Node | None" = None  # what gives an input its value
    fixed: bool = False  # no input affects it
    origin: "Node | None" = None  # the stage as typed that this one stands for

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def use(self) -> Use:
        shapes = tuple(operand.shape for operand in self.operands)
        plain = (o.fixed and not o.shape and not o.is_literal(0) for o in self.operands)
        return Use(shapes, self.options, tuple(plain))

    def is_literal(self, number: float) -> bool:
        return self.gate is CONSTANT and bool(self.value == number)


class Graph:
    """Makes nodes, in order; a repeated subexpression is one node."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.place: Place | None = None  # given to each new node, like `origin`
        self.origin: Node | None = None
        self._known: dict[Any, Node] = {}

    def constant(self, value: float, name: str = "") -> Node:
        """A number; `name` is that of pi or e."""
        key = (name or value,)
        if key not in self._known:
            whole = abs(value) < 2**53 and value == int(value)
            number = int(value) if whole else float(value)
            options = {"symbol": name}
            self._known[key] = Node(CONSTANT, (), options, (), value=number, fixed=True)
            self.nodes.append(self._known[key])
        return self._known[key]

    def add(self, name: str, /, *operands: Node, **options: Any) -> Node:
        key = (name, operands, repr(options) if options else "")
        if key not in self._known:
            gate, shapes = GATES[name], [operand.shape for operand in operands]
            shape = gate.shape(shapes, **options) if gate.shape else broadcast(shapes)
            node = Node(gate, operands, options, shape and tuple(map(int, shape)), self.place)
            node.kind, node.origin = gate.result, self.origin
            node.fixed = "seed" not in options and all(operand.fixed for operand in operands)
            self._known[key] = node
            self.nodes.append(node)
        return self._known[key]

    def expand(
        self, text: str, names: Mapping[str, Any], add: Callable[..., Node] | None = None
    ) -> Node:
        """The nodes of a formula from a gate's record, made through `add`."""
        add = add or self.add

        def build(tree: ast.expr) -> Any:
            match tree:
                case ast.Name(id=name):
                    return names[name]
                case ast.Constant(value=int(number) | float(number)):
                    return self.constant(number)
                case ast.UnaryOp(operand=operand):
                    return add("negative", build(operand))
                case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                    return add(OPERATORS[type(op)], build(left), build(right))
                case ast.Call(ast.Name(id=name), operands, keywords):
                    options = {str(word.arg): option(word.value) for word in keywords}
                    return add(name, *map(build, operands), **options)
            raise AssertionError(text)

        def option(tree: ast.expr) -> Any:
            return names[tree.id] if isinstance(tree, ast.Name) else ast.literal_eval(tree)

        result: Node = build(_parsed(text))
        return result


@cache
def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def ancestors(roots: Iterable[Node], stop: Callable[[Node], bool] | None = None) -> list[Node]:
    """The roots and all that they depend on, operands first. The search ends at `stop` nodes."""
    found: list[Node] = []
    seen: set[Node] = set()
    pending = [(root, False) for root in roots][::-1]
    while pending:
        node, ready = pending.pop()
        if ready:
            found.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            if not (stop and stop(node)):
                pending += [(operand, False) for operand in reversed(node.operands)]
    return found


def needed(nodes: Iterable[Node], roots: Iterable[Node]) -> list[Node]:
    """Those of `nodes` that the roots depend on, in their own order."""
    live = set(ancestors(roots))
    return [node for node in nodes if node in live]


def evaluate(root: Node) -> Any:
    """The float64 value of a node whose inputs have values: a default, a size or an index."""
    for node in ancestors([root], lambda node: node.value is not None):
        if node.value is not None:
            continue
        if node.gate is INPUT:
            assert node.default is not None
            node.value, node.default = evaluate(node.default), None
        else:
            operands = [_as_operand(operand, node) for operand in node.operands]
            node.value = compute(node.gate.forward_template(node.use), operands)
        if node.kind == "integer":
            node.value = as_whole(node)
    return root.value


def _as_operand(node: Node, user: Node) -> Any:
    if node.kind == "mask" or (node.kind == "integer" and not user.gate.elementwise):
        return node.value
    return np.asarray(node.value, float)[()]


def as_whole(node: Node, place: Place | None = None) -> Any:
    value = np.asarray(node.value, float)
    if not np.all((value == np.round(value)) & (abs(value) < 2**53)):
        raise GradError(
            f"{sketch(node)} is a size or an index, so it must be whole", place or node.place
        )
    return value.astype(int) if value.ndim else int(value)


def sketch(node: Node, depth: int = 3, own_name: bool = True) -> str:
    """A node as short text, for messages."""
    if node.gate is CONSTANT:
        return str(node.options["symbol"] or node.value)
    if (node.name and own_name) or node.gate is INPUT or depth == 0:
        return node.name or "..."
    if node.gate.elementwise or node.gate.name in ("matmul", "index", "transpose", "size"):
        text = pattern(node.gate.forward_template(node.use), "np").text.replace("np.", "")
    else:
        text = f"{node.gate.name}({', '.join(['{a}', '{b}'][: len(node.operands)])})"
    if node.gate.spellings and "(" in text and node.gate.elementwise:
        text = f"{node.gate.name}({', '.join(['{a}', '{b}', '{c}'][: len(node.operands)])})"
    parts = [sketch(operand, depth - 1) for operand in node.operands]
    if "(" not in text:
        parts = [f"({part})" if " " in part and part[-1] != ")" else part for part in parts]
    return text.format(**{placeholder(i): part for i, part in enumerate(parts)})


@dataclass
class Assignment:
    """A statement of the user's own backward pass."""

    line: int
    name: str
    node: Node
    reads: frozenset[str]  # the variables that it mentions


@dataclass
class Program:
    source: str
    nodes: list[Node]  # all that the output needs, operands first
    inputs: list[Node]  # in order of first appearance
    output: Node
    wrt: list[Node]
    drawn: list[Node] = field(default_factory=list)  # inputs that nobody gave a value
    variables: list[tuple[str, Node]] = field(default_factory=list)  # each value of each name
    upstream: Node | None = None  # the input `dout` of an array output
    backward: list[Assignment] = field(default_factory=list)
    wrt_is_chosen: bool = False  # by the user, and not by default
    has_backward_lines: bool = False  # in the source, whether or not they were read
