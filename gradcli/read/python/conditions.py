"""`if`, `assert` and `raise`, and who decides a test: the settings or the data."""

import ast
from typing import TYPE_CHECKING, Any

from gradcli.core.errors import GradError
from gradcli.gates import INPUT
from gradcli.gates.looping import COUNTER, ENTER, LEAVE
from gradcli.graph.nodes import Node, ancestors, computed, evaluate
from gradcli.read.operations import Operations
from gradcli.read.python import operators
from gradcli.read.python.branches import PathEnded, is_of_whole_inputs
from gradcli.read.python.settings import sources_of
from gradcli.read.python.statements import Assert, If, Raise
from gradcli.read.python.values import node_of

if TYPE_CHECKING:
    from gradcli.read.python.statement_walker import StatementWalker


def truth_of(walker: "StatementWalker", tree: ast.expr) -> bool | Node:
    """Whether a test holds, or its node if the data decide."""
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
    is_settled = test.place in walker.loops.plan.settled and is_of_whole_inputs(ops, test)
    return bool(ops.held(test)) if is_settled or _is_of_sizes(ops, test) else test


def that_may_vary(fixed: dict[Node, int], live: set[Node]) -> dict[Node, int]:
    """A whole number that only counts rounds is a setting, which emitted code does not take."""

    def may_vary(root: Node) -> bool:
        parts = ancestors([root], lambda node: node.fixed or node.gate.name == "size")
        return any(
            part in live
            if part.gate is INPUT
            else part.gate.name == "size" or "seed" in part.options
            for part in parts
        )

    return {node: value for node, value in fixed.items() if may_vary(node)}


def _is_of_sizes(ops: Operations, test: Node) -> bool:
    """Whether only sizes decide a test, and whole numbers that have counted a loop's rounds."""
    counts = {source for node in ops.fixed_sizes for source in sources_of(node)}

    def is_known(node: Node) -> bool:
        return node.fixed or node.gate.name == "size" or node in counts

    # Stopping at the first sign of data keeps a test from costing the whole graph behind it.
    parts = ancestors([test], lambda node: is_known(node) or _is_data(node))
    return not any(_is_data(node) and not is_known(node) for node in parts)


def _is_data(node: Node) -> bool:
    is_computed = node.gate.elementwise and node.gate.name not in (INPUT.name, "where")
    return bool(node.shape) or not is_computed or node.gate in (COUNTER, ENTER, LEAVE)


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
        if node in ops.undrawn or node.sweep:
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
