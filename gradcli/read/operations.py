"""Adds the user's operations to a graph: checks shapes and limits, and tells sizes from reals."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from gradcli.core import limits
from gradcli.core.errors import GradError, Place
from gradcli.core.point import check_size, name_seed
from gradcli.gates import CONSTANT, GATES, INPUT
from gradcli.gates.ordering import POSITIONS
from gradcli.gates.record import ShapeError, Slot, map_option
from gradcli.graph.nodes import Graph, Node, ancestors, as_whole, evaluate, sketch

_LOGIC = frozenset(("logical_and", "logical_or", "logical_not"))
_ON_MASKS = {"add": "logical_or", "multiply": "logical_and", "subtract": "", "negative": ""}


class Operations:
    def __init__(self, seed: list[int]) -> None:
        self.graph = Graph()
        self.seed = seed
        self.target = ""  # the name being assigned, for messages
        self.is_python = False  # the source uses a library, so it was not written as plain maths
        self.booleans: set[Node] = set()  # inputs that are true or false
        self.flags: set[Node] = set()  # those, and inputs that serve as conditions
        self.undrawn: dict[Node, None] = {}  # inputs that still have no value
        # Numbers that emitted code holds as they are now, such as an axis, each with its use.
        self.frozen: list[tuple[Node, Place | None]] = []
        self.fixed_sizes: dict[Node, Any] = {}  # those of them that emitted code insists on
        self.signs: dict[Place, str] = {}  # how each product with no `*` or `@` was read
        self._count = self._stages = self.draws = 0

    def error(self, message: str) -> GradError:
        return GradError(message, self.graph.place)

    def count_work(self, amount: int = 1, ahead: int = 0) -> None:
        self._count += amount
        if self._count + ahead > limits.OPERATIONS or self._stages > limits.STAGES:
            raise self.error(f"this is over the limit of {limits.STAGES:,} stages")

    def apply(self, name: str, /, *values: Any, **options: Any) -> Node:
        """A stage. Nodes inside `options` become its further operands."""
        self.count_work()
        operands = [self.node(value) for value in values]
        if name == "index" and any(map(self.is_position, options["index"])):
            return self._lookup(operands[0], options["index"])
        if self.is_python and name in _ON_MASKS and all(map(self.is_boolean, operands)):
            name = self._as_logic(name, operands)
        operands = self._typed_operands(name, operands)
        reduces_scalar = name in ("sum", "mean", "amax", "amin") and not operands[0].shape
        if reduces_scalar and options["axis"] in (None, 0, -1):
            return operands[0]
        options = {key: self._slotted(option, operands) for key, option in options.items()}
        known = len(self.graph.nodes)
        try:
            node = self.graph.add(name, *operands, **options)
        except ShapeError as error:
            raise self._shape_error(name, operands, options, error) from None
        self._stages += len(self.graph.nodes) - known
        if node.shape:
            check_size(node.shape, self.target or "this stage", node.place)
        if name == "size":
            axis = options["axis"]
            node.value = operands[0].size if axis is None else operands[0].shape[axis]
        if node.fixed and not node.shape and node.kind == "real" and node.gate.elementwise:
            self._refuse_overflow(node)
        return node

    def expand(self, text: str, **names: Any) -> Node:
        names = {k: self.node(v) if len(k) == 1 else v for k, v in names.items()}
        return self.graph.expand(text, names, self.apply)

    def draw(self, name: str, shape: Any, **options: Any) -> Node:
        self.draws += 1
        sizes = self.settled(shape)
        while self.frozen and self.frozen[-1][1] == self.graph.place:
            self.frozen.pop()  # a draw is an input, so emitted code holds none of its options
        return self.apply(name, shape=sizes, seed=[*self.seed, self.draws], **options)

    def node(self, value: Any) -> Node:
        """The node for a value that is used as a number or an array."""
        if isinstance(value, Node):
            return value
        if isinstance(value, int | float):
            return self.graph.constant(float(value))
        if isinstance(value, tuple) and value:
            return self._array(value)
        raise self.error("a number or an array is needed here")

    def _array(self, parts: tuple[Any, ...]) -> Node:
        entries = _literal_entries(parts)
        if entries is None:
            return self.apply("stack", *parts, axis=0)
        try:
            value = np.array(entries, float)
        except ValueError:
            raise self.error(
                "the rows of this array differ in length, or nest too deeply"
            ) from None
        node = self.apply("array", shape=value.shape, entries=entries)
        node.value = value if node.value is None else node.value
        return self.apply("not_equal", node, 0) if _all_booleans(parts) else node

    def condition(self, value: Any) -> Node:
        node = self.node(value)
        if node.gate is INPUT:
            self.flags.add(node)
        return node if node.kind == "mask" else self.apply("not_equal", node, 0)

    def is_boolean(self, node: Node) -> bool:
        return node.kind == "mask" or node in self.booleans

    def _as_logic(self, name: str, masks: list[Node]) -> str:
        """What arithmetic on masks alone means in NumPy, PyTorch and JAX."""
        is_array = any(mask.shape for mask in masks)
        if name == "add" and not is_array:
            raise self.error(
                "Python counts two truths as 2, and NumPy as 1: write 1.0*a + b, or a | b"
            )
        if is_array and not _ON_MASKS[name]:
            raise self.error("arrays of true and false have no minus; write 1.0*mask first")
        return _ON_MASKS[name] or name

    def _typed_operands(self, name: str, operands: list[Node]) -> list[Node]:
        if name in _LOGIC:
            return [self.condition(operand) for operand in operands]
        if name == "where":
            return [self.condition(operands[0]), *map(self.number, operands[1:])]
        if name in ("equal", "not_equal") and any(map(self.is_position, operands)):
            return self._compared_with_position(operands)
        labels = name == "equal" and any(o.kind == "integer" and o.shape for o in operands)
        if labels or name in ("floor_divide", "remainder"):
            return [self.whole(operand) for operand in operands]
        kinds = [operand.kind for operand in operands]
        masked = name == "multiply" and kinds.count("mask") == 1
        if "mask" not in kinds or masked or GATES[name].moves or name in ("to_float", "size"):
            return operands
        return [self.number(operand) for operand in operands]

    def is_position(self, node: Any) -> bool:
        """Whether a node holds what argmax or its like found, which moves with the inputs."""
        return isinstance(node, Node) and _moved_from(node).gate in POSITIONS

    def position_count(self, node: Node) -> int:
        """How many entries such a position was chosen from."""
        found = _moved_from(node)
        return int(found.operands[0].shape[found.options.get("axis", -1)])

    def _lookup(self, array: Node, index: tuple[Any, ...]) -> Node:
        """A subscript in which some index is a position."""
        axes = [at for at, part in enumerate(index) if isinstance(part, Node | int)]
        others = (*index[: axes[0]], *index[axes[-1] + 1 :])
        if len(axes) + len(others) < len(index) or not all(type(p) is slice for p in others):
            raise self.error(
                "a position that moves with the inputs is read only beside other indices and "
                "slices, with the indices together; pick with np.take_along_axis"
            )

        def furthest(part: Any) -> Any:
            return self.position_count(part) - 1 if self.is_position(part) else part

        self.apply("index", array, index=tuple(map(furthest, index)))  # which checks the bounds
        if any(part != slice(None) for part in others):
            cuts = (slice(None) if at in axes else part for at, part in enumerate(index))
            array = self.apply("index", array, index=tuple(cuts))
        spots = [index[at] for at in axes]
        return self.apply("lookup", array, *spots, index=(slice(None),) * axes[0], count=len(spots))

    def _compared_with_position(self, operands: list[Node]) -> list[Node]:
        """An input that a position is compared with holds labels."""
        classes = self.position_count(next(filter(self.is_position, operands)))
        return [
            self.whole(each, classes) if _moved_from(each).gate is INPUT else self.number(each)
            for each in operands
        ]

    def number(self, node: Node) -> Node:
        """NumPy adds and negates true and false as logic; the language counts them as 1 and 0."""
        return self.apply("to_float", node) if node.kind == "mask" else node

    def whole(self, root: Node, below: int | None = None) -> Node:
        """Mark a node as a size or an index. An index with no value is drawn `below` a bound."""
        if below is not None and self.is_position(root):
            return root  # it stays an operand of the subscript that it is for
        parts = ancestors([root], lambda node: node.kind == "integer" or node.gate in POSITIONS)
        if found := next((node for node in parts if node.gate in POSITIONS), None):
            raise self.error(
                f"{sketch(found)} moves with the inputs, so it can only be compared, or pick "
                "entries as it is"
            )
        for node in parts:
            if node.gate is CONSTANT:
                as_whole(node, self.graph.place)
            elif node.kind != "integer":
                self._make_whole(node, below)
        evaluate(root)
        return root

    def _make_whole(self, node: Node, below: int | None) -> None:
        if not (node.gate.keeps_whole or node.gate.moves) or node.kind == "mask":
            advice = "; to divide, use //" if node.gate.name == "divide" else ""
            if node.kind == "mask":
                advice = "; to pick by a condition, write where(condition, a, 0)"
            raise self.error(f"{sketch(node)} cannot be a size or an index{advice}")
        if node in self.undrawn:
            if below is None:
                raise self.error(
                    f"{node.name} is a size: give it a value, as in --at {node.name}=3"
                )
            generator = np.random.default_rng(name_seed(self.seed[0], node.name))
            node.value = generator.integers(0, below, node.shape)
            del self.undrawn[node]
        node.kind = "integer"
        if node.value is not None:
            node.value = as_whole(node)

    def settled(self, option: Any) -> Any:
        """An option with plain numbers in place of its nodes."""

        def settle(leaf: Any) -> Any:
            if not isinstance(leaf, Node):
                return leaf
            if leaf.shape:
                raise self.error("a whole number is needed here, not an array")
            if not leaf.fixed:
                self.frozen.append((leaf, self.graph.place))
            return self.whole(leaf).value

        return map_option(option, settle)

    def held(self, node: Node) -> Any:
        """The value of a count, a key or a test. Emitted code asserts that it is still the same."""
        parts = ancestors([node], lambda each: each.fixed or each.gate.name == "size")
        if any(each.gate.name == "leave" for each in parts):
            raise self.error("what a loop computes is not known while the source is read")
        value = np.asarray(evaluate(node)).item()
        if not node.fixed:
            self.frozen.append((node, self.graph.place))
            self.fixed_sizes[node] = value
        return value

    def held_whole(self, node: Node) -> int:
        if node.shape:
            raise self.error("a whole number is needed here, not an array")
        return int(self.held(self.whole(node)))

    def refuse_frozen(self, live: Collection[Node]) -> None:
        """Refuse an option that would have to follow the arguments of emitted code."""
        for option, place in self.frozen:
            if option in self.fixed_sizes:
                continue
            for node in ancestors([option], lambda node: node.gate.name == "size"):
                if node.gate.name == "size" or (node.gate is INPUT and node in live):
                    raise GradError(
                        f"emitted code would keep {sketch(option)} at {option.value} here, "
                        f"whatever {sketch(node)} is; write the number itself",
                        place,
                    )

    def _slotted(self, option: Any, operands: list[Node]) -> Any:
        def slot(leaf: Any) -> Any:
            if not isinstance(leaf, Node):
                return leaf
            value = self.whole(leaf).value
            if leaf.fixed and not leaf.shape:
                return value
            operands.append(leaf)
            return Slot(len(operands) - 1, value)

        return map_option(option, slot)

    def _refuse_overflow(self, node: Node) -> None:
        operands = [evaluate(operand) for operand in node.operands]
        if not (np.isinf(evaluate(node)) and np.isfinite(operands).all()):
            return
        if node.gate.domain is None or node.gate.domain.holds(*np.array(operands, float)):
            raise self.error(f"{sketch(node)} is too large for float64")

    def _shape_error(
        self, name: str, operands: list[Node], options: dict[str, Any], error: ShapeError
    ) -> GradError:
        def text(parts: list[Node]) -> str:
            return sketch(Node(GATES[name], tuple(parts), options, ()))

        advice = ""
        if len(operands) == 2 and (name == "matmul" or GATES[name].elementwise):
            for at in (0, 1):
                if len(operands[at].shape) == 2:
                    trial = operands.copy()
                    trial[at] = self.graph.add("transpose", operands[at], axes=None)
                    with suppress(ShapeError):
                        self.graph.add(name, *trial)
                        advice = f"; with a transpose, {text(trial)} would fit"
        stage = f"stage {self.target}, {text(operands)}" if self.target else text(operands)
        return self.error(f"in {stage}: {error}{advice}")


def _moved_from(node: Node) -> Node:
    while node.gate.moves:
        node = node.operands[0]
    return node


def _all_booleans(parts: Any) -> bool:
    return all(map(_all_booleans, parts)) if isinstance(parts, tuple) else isinstance(parts, bool)


def _literal_entries(parts: Any) -> Any:
    if isinstance(parts, tuple):
        entries = [_literal_entries(part) for part in parts]
        return None if not entries or None in entries else entries
    if isinstance(parts, Node):
        return parts.value if parts.gate is CONSTANT and np.isfinite(parts.value) else None
    return int(parts) if isinstance(parts, bool) else None
