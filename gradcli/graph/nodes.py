"""Programs as graphs: a node for each input, constant and distinct stage."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from math import prod
from operator import attrgetter
from typing import Any

import numpy as np

from gradcli.core.errors import GradError, Place
from gradcli.core.report import Shape
from gradcli.gates import CONSTANT, GATES, INPUT
from gradcli.gates.looping import COUNTER, ENTER, LEAVE
from gradcli.gates.record import Gate, Kind, Options, Slot, Use, leaves, map_option
from gradcli.gates.shapes import broadcast
from gradcli.gates.templates import code_of, compute
from gradcli.graph.formulas import Maker, compiled

_TURNS = count()


class Sweep:
    """One run through the rounds of a loop; see loops.py."""

    def __init__(self, counter: "Node", parent: "Sweep | None", is_reversed: bool = False) -> None:
        self.counter, self.parent, self.is_reversed = counter, parent, is_reversed
        self.chain: tuple[Sweep, ...] = (*parent.chain, self) if parent else (self,)
        self.ends: set[Node] = set()  # the values that its states take as a round ends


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
    wire: "tuple[Node, int] | None" = None  # in a backward pass: the stage and operand it serves
    sweep: Sweep | None = None  # the loop in which it has a value for each round
    leave: "Node | None" = None  # of a loop's state: its value after the loop
    turn: int = field(default_factory=_TURNS.__next__)  # in the order of making

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def use(self) -> Use:
        shapes = tuple([operand.shape for operand in self.operands])
        numbers = tuple([o.value if o.fixed and not o.shape else None for o in self.operands])
        return Use(shapes, self.options, numbers, self.kind)

    @property
    def arguments(self) -> tuple["Node", ...]:
        """The operands, without the sizes and indices that fill the slots of its options."""
        if not self.options:
            return self.operands
        positions = [leaf.position for leaf in leaves(self.options) if isinstance(leaf, Slot)]
        return self.operands[: min(positions, default=None)]

    def given_options(self) -> Options:
        """The options as `Graph.add` takes them, with nodes in place of slots."""

        def given(leaf: Any) -> Any:
            return self.operands[leaf.position] if isinstance(leaf, Slot) else leaf

        return {key: map_option(option, given) for key, option in self.options.items()}

    def is_literal(self, number: float) -> bool:
        return self.gate is CONSTANT and bool(self.value == number)


class Graph:
    """Makes nodes, in order; a repeated subexpression is one node."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.place: Place | None = None  # given to each new node, like `origin` and `wire`
        self.origin: Node | None = None
        self.wire: tuple[Node, int] | None = None
        self.sweep: Sweep | None = None  # the innermost open loop
        self._known: dict[Any, Node] = {}

    def constant(self, value: float, name: str = "", as_float: bool = False) -> Node:
        """A number; `name` is that of pi or e. A whole one is written so unless `as_float`."""
        is_whole = not as_float and abs(value) < 2**53 and value == int(value)
        key = (name or value, is_whole)
        if key not in self._known:
            number = int(value) if is_whole else float(value)
            self._known[key] = Node(CONSTANT, (), {"symbol": name}, (), value=number, fixed=True)
            self.nodes.append(self._known[key])
        return self._known[key]

    def add(self, name: str, /, *operands: Node, **options: Any) -> Node:
        """A stage. Nodes inside `options` become its further operands."""
        if name == "size":
            operands = (with_its_shape(operands[0]),)
        if options:
            operands, options = _slotted(operands, options)
        # Zeros cost less to make than to copy, so the two passes share none.
        is_apart = name == "zeros" and self.wire is not None
        key = (name, operands, repr(sorted(options.items())) if options else "", is_apart)
        node = self._known.get(key)
        if node is None:
            node = self._known[key] = self._new(GATES[name], operands, options)
            self.nodes.append(node)
        return node

    def _new(self, gate: Gate, operands: tuple[Node, ...], options: Options) -> Node:
        shapes = [operand.shape for operand in operands]
        if gate.shape:
            shape = tuple(map(int, gate.shape(shapes, **options)))
        else:
            shape = broadcast(shapes) if any(shapes) else ()
        node = Node(gate, operands, options, shape, self.place, "", gate.result)
        node.origin, node.wire = self.origin, self.wire
        node.fixed = "seed" not in options and all(operand.fixed for operand in operands)
        if gate.moves and operands[0].kind == "mask":
            node.kind = "mask"
        if gate.name == "size":
            axis = options["axis"]
            node.value = operands[0].size if axis is None else operands[0].shape[axis]
        if gate is COUNTER:
            node.fixed, node.sweep = False, Sweep(node, self.sweep)
        elif gate is LEAVE:
            node.sweep = operands[1].sweep and operands[1].sweep.parent
        elif sweeps := [operand.sweep for operand in operands if operand.sweep]:
            deepest = max(sweeps, key=lambda sweep: len(sweep.chain))
            here = self.sweep.chain[len(deepest.chain) - 1 :] if self.sweep else ()
            node.sweep = here[0] if here else deepest
        return node

    def keep_only(self, nodes: list[Node]) -> None:
        """Forget what patterns tried and dropped, so that nothing comes to share it."""
        self.nodes, kept = nodes.copy(), set(nodes)
        self._known = {key: node for key, node in self._known.items() if node in kept}

    def size(self, array: Node, axis: int | None) -> Node:
        return self.add("size", array, axis=axis)

    def expand(
        self, text: str, names: Mapping[str, Any], add: Callable[..., Node] | None = None
    ) -> Node:
        """The nodes of a formula from a gate's record, made through `add`."""
        result: Node = compiled(text)(names, Maker(add or self.add, self.constant, self.size))
        return result


def with_its_shape(array: Node) -> Node:
    """A loop's state keeps the shape that it had at first, which is then known outside the loop."""
    while array.gate is LEAVE or array.gate is ENTER or _is_store(array):
        array = array.operands[array.gate is LEAVE]
    return array


def _is_store(node: Node) -> bool:
    return node.sweep is not None and node.gate.name == "put"


def _slotted(operands: tuple[Node, ...], options: Options) -> tuple[tuple[Node, ...], Options]:
    filled = list(operands)

    def slot(leaf: Any) -> Any:
        if not isinstance(leaf, Node):
            return leaf
        value = np.asarray(evaluate(leaf), int)
        if leaf.fixed and not leaf.shape:
            return int(value)
        filled.append(leaf)
        return Slot(len(filled) - 1, value if leaf.shape else int(value))

    slotted = {key: map_option(option, slot) for key, option in options.items()}
    return tuple(filled), slotted


def ancestors(
    roots: Iterable[Node],
    stop: Callable[[Node], bool] | None = None,
    operands_of: Callable[[Node], Sequence[Node]] = attrgetter("operands"),
) -> list[Node]:
    """The roots and all that they depend on, operands first. The search ends at `stop` nodes."""
    found: list[Node] = []
    seen: set[Node] = set()
    path: list[Node] = []
    pending = [iter(roots)]
    while pending:
        for node in pending[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                pending.append(iter(() if stop and stop(node) else operands_of(node)))
                break
        else:
            pending.pop()
            if path:
                found.append(path.pop())
    return found


def with_their_loops(roots: Iterable[Node]) -> list[Node]:
    """As `ancestors`, with all that the loops among them need to run, and in no useful order."""

    def needs(node: Node) -> Sequence[Node]:
        if node.sweep is None:
            return node.operands
        counters = (sweep.counter for sweep in node.sweep.chain)
        return (*node.operands, *counters, *filter(None, [node.leave]))

    return ancestors(roots, operands_of=needs)


def needed(nodes: Iterable[Node], roots: Iterable[Node]) -> list[Node]:
    """Those of `nodes` that the roots depend on, in their own order."""
    live = set(with_their_loops(roots))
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
            node.value = computed(node, [operand.value for operand in node.operands])
        if node.kind == "integer":
            node.value = as_whole(node)
    return root.value


def computed(node: Node, values: Sequence[Any]) -> Any:
    """The float64 value of a stage, from those of its operands."""
    slots = len(node.arguments)

    def as_operand(position: int, operand: Node, value: Any) -> Any:
        if operand.kind == "mask":
            return value
        is_whole = position >= slots or (operand.kind == "integer" and not node.gate.elementwise)
        return np.asarray(value, int if is_whole else float)[()]

    operands = list(map(as_operand, range(len(values)), node.operands, values))
    return compute(node.gate.forward_template(node.use), operands)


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
    parts = [sketch(operand, depth - 1) for operand in node.operands]
    is_plain = node.gate.elementwise or node.gate.name in ("matmul", "index", "transpose", "size")
    code = code_of(node.gate.forward_template(node.use), "np") if is_plain else None
    if code is None or (node.gate.spellings and node.gate.elementwise and "(" in code.text):
        return f"{node.gate.name}({', '.join(parts[: 3 if code else 2])})"
    if "(" not in code.text:
        parts = [f"({part})" if " " in part and part[-1] != ")" else part for part in parts]
    return code.text.replace("np.", "").format(*(parts[position] for position, _ in code.holes))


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
    # The dicts and lists of inputs, with nodes for entries, and the settings, by their names.
    forms: dict[str, Any] = field(default_factory=dict)
    unpacked_as: dict[Node, str] = field(default_factory=dict)  # W, in `for W, b in layers`
    booleans: set[Node] = field(default_factory=set)  # inputs that are true or false
    has_backward_lines: bool = False  # in the source, whether or not they were read
    find_reading: Callable[[], list[str]] = list  # printed formulas, as they were read
    # Sizes that decided what was read, with their values. Emitted code refuses others.
    fixed_sizes: dict[Node, int | bool] = field(default_factory=dict)
