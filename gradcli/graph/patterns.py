"""Patterns over a graph, and a way of adding nodes that applies them."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gradcli.gates import CONSTANT, GATES
from gradcli.graph.formulas import Maker, as_call, compiled
from gradcli.graph.nodes import Graph, Node

Bindings = dict[str, Any]
Matcher = Callable[[Any, Bindings, "Rewriter"], Iterator[Bindings]]


class Match:
    """The names of a pattern, as attributes. `out` is the node that matched."""

    def __init__(self, rewriter: "Rewriter", bindings: Bindings) -> None:
        self.rewriter, self.bindings = rewriter, bindings

    def __getattr__(self, name: str) -> Any:
        return self.bindings[name]

    def build(self, text: str, **more: Any) -> Node:
        return self.rewriter.expand(text, self.bindings | more)


@dataclass(frozen=True)
class Pattern:
    """Where `text` matches and `when` holds, `result` stands for it.

    In `text`, a name matches any node or option, `(p := ...)` names an inner node, `-a` also
    matches a negative number, and a gate that commutes matches in either order.
    """

    text: str
    result: str | Callable[[Match], Node | None]
    when: Callable[[Match], object] = lambda match: True
    example: str = ""  # a source that it applies to, where `text` itself is none

    @cached_property
    def tree(self) -> ast.expr:
        return ast.parse(self.text, mode="eval").body

    @cached_property
    def matcher(self) -> Matcher:
        return _matcher(self.tree, is_root=True)

    def may_match(self, gates: tuple[str, ...]) -> bool:
        """Judged by the gate of a node and those of its operands alone."""
        call = as_call(self.tree)
        if call is None or call.gate != gates[0]:
            return False
        orders = [gates[1:], gates[:0:-1]] if GATES[call.gate].commutes else [gates[1:]]
        return any(all(map(_may_be, call.operands, order)) for order in orders)


def _may_be(tree: ast.expr, gate: str) -> bool:
    if isinstance(tree, ast.NamedExpr):
        return _may_be(tree.value, gate)
    if call := as_call(tree):
        return call.gate == gate or (call.gate, gate) == ("negative", "constant")
    return isinstance(tree, ast.Name) or gate == "constant"


def _matcher(tree: ast.expr, is_root: bool = False) -> Matcher:
    match tree:
        case ast.Name(id=name):
            return _binding(name)
        case ast.NamedExpr(ast.Name(id=name), inner):
            both = [_binding(name), _matcher(inner)]
            return lambda node, bound, rewriter: _all(both, [node, node], bound, rewriter)
        case ast.Constant(value=number):
            return lambda node, bound, _: iter([bound] if node.is_literal(number) else [])
    call = as_call(tree)
    assert call, ast.unparse(tree)
    gate, keys = GATES[call.gate], list(call.options)
    parts = [*map(_matcher, call.operands), *map(_option_matcher, call.options.values())]

    def match(node: Node, bound: Bindings, rewriter: "Rewriter") -> Iterator[Bindings]:
        if node.gate is CONSTANT and gate.name == "negative" and node.value < 0:
            yield from parts[0](rewriter.graph.constant(-node.value), bound, rewriter)
        elif node.gate is gate and (is_root or not rewriter.is_opaque(node)):
            arguments, given = node.arguments, node.given_options()
            if len(arguments) == len(call.operands):
                options = [given.get(key) for key in keys]
                yield from _all(parts, [*arguments, *options], bound, rewriter)
                if gate.commutes:
                    yield from _all(parts, arguments[::-1], bound, rewriter)

    return match


def _option_matcher(tree: ast.expr) -> Matcher:
    if isinstance(tree, ast.Name):
        return _binding(tree.id)
    if not isinstance(tree, ast.Tuple):
        literal = ast.literal_eval(tree)
        return lambda option, bound, _: iter([bound] if option == literal else [])
    parts = list(map(_option_matcher, tree.elts))

    def match(option: Any, bound: Bindings, rewriter: "Rewriter") -> Iterator[Bindings]:
        if isinstance(option, tuple) and len(option) == len(parts):
            yield from _all(parts, option, bound, rewriter)

    return match


def _binding(name: str) -> Matcher:
    def match(value: Any, bound: Bindings, _: "Rewriter") -> Iterator[Bindings]:
        if name not in bound:
            yield bound | {name: value}
        elif bound[name] == value:
            yield bound

    return match


def _all(
    parts: Sequence[Matcher], values: Sequence[Any], bound: Bindings, rewriter: "Rewriter"
) -> Iterator[Bindings]:
    if not parts:
        yield bound
        return
    for first in parts[0](values[0], bound, rewriter):
        yield from _all(parts[1:], values[1:], first, rewriter)


class PatternTable:
    """Patterns in order of preference."""

    def __init__(self, *patterns: Pattern) -> None:
        self.patterns = patterns
        self._by_gates: dict[tuple[str, ...], list[Pattern]] = {}

    def candidates(self, node: Node) -> list[Pattern]:
        gates = (node.gate.name, *[operand.gate.name for operand in node.operands[:3]])
        if gates not in self._by_gates:
            self._by_gates[gates] = [each for each in self.patterns if each.may_match(gates)]
        return self._by_gates[gates]


class Rewriter:
    """Adds nodes to a graph, each as the first pattern that applies would have it."""

    def __init__(self, graph: Graph, table: PatternTable) -> None:
        self.graph, self.table = graph, table
        self.rewritten: dict[Node, Node] = {}
        self._maker = Maker(self.add, graph.constant, self.size)

    def is_opaque(self, node: Node) -> bool:
        """Whether patterns must take a node as it is, and not look at how it is made."""
        return False

    def size(self, array: Node, axis: int | None) -> Node:
        return self.graph.size(array, axis)

    def expand(self, text: str, names: Bindings) -> Node:
        result: Node = compiled(text)(names, self._maker)
        return result

    def add(self, name: str, /, *operands: Node, **options: Any) -> Node:
        node = self.graph.add(name, *operands, **options)
        if node not in self.rewritten:
            self.rewritten[node] = node
            self.rewritten[node] = self.replacement(node, self.table) or node
        return self.rewritten[node]

    def replacement(self, node: Node, table: PatternTable) -> Node | None:
        for pattern in table.candidates(node):
            for bindings in pattern.matcher(node, {"out": node}, self):
                match = Match(self, bindings)
                if pattern.when(match):
                    result = pattern.result
                    found = match.build(result) if isinstance(result, str) else result(match)
                    if found:
                        return found
        return None
