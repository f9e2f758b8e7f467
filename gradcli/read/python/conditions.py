"""`if`, `assert` and `raise`, and who decides a test: the settings or the data."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from gradcli.core.errors import GradError
from gradcli.gates import INPUT
from gradcli.graph.nodes import Node, ancestors, computed, evaluate
from gradcli.read.operations import Operations
from gradcli.read.python import operators
from gradcli.read.python.branches import PathEnded
from gradcli.read.python.statements import Assert, If, Raise
from gradcli.read.python.values import node_of

if TYPE_CHECKING:
    from gradcli.read.python.statement_walker import StatementWalker


@contextmanager
def fixing_sizes(walker: "StatementWalker") -> Iterator[None]:
    """The numbers that are settled within shape the program, so emitted code must check them."""
    frozen, known = walker.ops.frozen, len(walker.ops.frozen)
    yield
    walker.fixed_sizes.update({node: node.value for node, _ in frozen[known:]})
    del frozen[known:]


def truth_of(walker: "StatementWalker", tree: ast.expr) -> bool | Node:
    """Whether a test holds, or its node if the data decide."""
    with fixing_sizes(walker):
        value = walker._test(tree)
        truth = operators.known_truth(walker.heap, value)
    if truth is not None:
        return truth
    ops, node = walker.at(tree), node_of(walker.heap, value)
    if node.size > 1:
        raise ops.error(
            f"this test has the shape {node.shape}, and Python takes one truth; "
            "to choose entry by entry, write where(condition, a, b)"
        )
    test = ops.condition(ops.apply("reshape", node, shape=()) if node.shape else node)
    if not _is_of_sizes(walker, test):
        return test
    truth = walker.fixed_sizes[test] = bool(evaluate(test))
    return truth


def sources_of(root: Node) -> list[Node]:
    """The sizes, inputs and draws that a node is computed from."""

    def is_source(node: Node) -> bool:
        return node.gate is INPUT or node.gate.name == "size" or "seed" in node.options

    return [node for node in ancestors([root], is_source) if is_source(node)]


def that_may_vary(fixed: dict[Node, int], live: set[Node]) -> dict[Node, int]:
    """A whole number that only counts rounds is a setting, which emitted code does not take."""
    return {
        node: value
        for node, value in fixed.items()
        if any(source.gate is not INPUT or source in live for source in sources_of(node))
    }


def _is_of_sizes(walker: "StatementWalker", test: Node) -> bool:
    """Whether only sizes decide a test, and whole numbers that have counted a loop's rounds."""
    counts = {source for node in walker.fixed_sizes for source in sources_of(node)}

    def is_known(node: Node) -> bool:
        return node.fixed or node.gate.name == "size" or node in counts

    # Stopping at the first sign of data keeps a test from costing the whole graph behind it.
    parts = ancestors([test], lambda node: is_known(node) or _is_data(node))
    return not any(_is_data(node) and not is_known(node) for node in parts)


def _is_data(node: Node) -> bool:
    is_computed = node.gate.elementwise and node.gate.name not in (INPUT.name, "where")
    return bool(node.shape) or not is_computed


def run_if(walker: "StatementWalker", statement: If) -> None:
    truth = truth_of(walker, statement.test)
    if isinstance(truth, bool):
        walker.execute(statement.body if truth else statement.orelse)
    else:
        walker.branches.fork(truth, statement.body, statement.orelse)


def run_assert(walker: "StatementWalker", statement: Assert) -> None:
    """An assertion adds nothing to the result, so one that cannot be read is passed over."""
    if walker.branches.are_open:
        return
    with walker.aside():
        try:
            truth = truth_of(walker, statement.test)
        except GradError:
            return
    if truth is False or (isinstance(truth, Node) and _at_the_point(walker.ops, truth) is False):
        raise GradError("this assertion does not hold for these inputs", statement.place)


def run_raise(walker: "StatementWalker", statement: Raise) -> None:
    branches = walker.branches
    condition = branches.condition()
    if condition is None or _at_the_point(walker.ops, condition):
        raise GradError(f"with these inputs the source raises {statement.text}", statement.place)
    raise PathEnded


def _at_the_point(ops: Operations, test: Node) -> bool | None:
    """None if the point is not known yet. Nodes keep no value from this, as inputs may change."""
    values: dict[Node, Any] = {}
    for node in ancestors([test], lambda node: node.value is not None):
        if node in ops.undrawn or getattr(node, "sweep", None):
            return None
        if node.value is not None:
            values[node] = node.value
        elif node.default:
            if any(each in ops.undrawn for each in ancestors([node.default])):
                return None
            values[node] = evaluate(node.default)
        else:
            values[node] = computed(node, [values[operand] for operand in node.operands])
    return bool(values[test])
