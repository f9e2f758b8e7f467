"""The user's own backward pass: the statements after `backward(f)`."""

import ast
from typing import Any

from gradcli.core.errors import GradError
from gradcli.core.gradient_names import holds_gradients, variable_of
from gradcli.core.trees import leaves
from gradcli.graph.nodes import Program
from gradcli.read.containers import GradientsPass
from gradcli.read.formulas.syntax import place_of
from gradcli.read.python.memory import Cell, new_cell
from gradcli.read.python.statement_walker import StatementWalker
from gradcli.read.python.statements import Block, Expression
from gradcli.read.python.values import Items, Table


def read_backward(
    program: Program, walker: StatementWalker, block: Block, output_name: str, wanted: list[str]
) -> None:
    """`wanted` names the inputs in the order of a last `return`, where that order is known."""
    names = walker.names
    upstream = new_cell(program.upstream or walker.ops.node(1), names.dialect)
    for name in ("dout", f"d{output_name}"):
        names.file.names.setdefault(name, upstream)
        upstream.memory.names[name] = None
    names.makes_inputs = False
    lines = walker.current = GradientsPass(names, walker.heap, program.forms)
    last = block[-1] if block else None
    walker.run(block[:-1])
    writes = walker.heap.writes
    result = walker.run(block[-1:])
    if isinstance(last, Expression) and not _only_changes(last, walker.heap.writes > writes):
        _take_returned(program, walker, last, result, wanted)
        lines.end_statement(last.place)
    lines.close({name for name, _ in program.variables})
    program.backward = lines.assignments
    if not program.backward:
        raise walker.ops.error("nothing is assigned after backward(...), so nothing is checked")


def _only_changes(statement: Expression, has_written: bool) -> bool:
    return has_written and not statement.is_returned and isinstance(statement.value, ast.Call)


def _take_returned(
    program: Program,
    walker: StatementWalker,
    statement: Expression,
    result: Any,
    wanted: list[str],
) -> None:
    """A returned gradient counts by its name if that tells whose it is, or else by its position."""
    tree = statement.value
    is_several = isinstance(tree, ast.Tuple) or type(result) is tuple
    is_several |= isinstance(result, Items) and len(wanted) != 1 and not _takes_lists(program)
    values = list(result) if is_several else [result]
    trees = tree.elts if is_several and isinstance(tree, ast.Tuple | ast.List) else []
    if len(trees) != len(values):
        trees = [tree] * len(values)
    variables = {name for name, _ in program.variables}
    inputs = {name for name, node in program.variables if not node.operands}
    returned = list(zip(trees, values, strict=True))
    if len(returned) > max(len(wanted), 1):  # the output may come with its gradients
        returned = [pair for pair in returned if not _holds_output(program, pair[1])]
    for position, (part, value) in enumerate(returned):
        name = part.id if isinstance(part, ast.Name) else ""
        if variable_of(name, variables) in inputs or _is_for_entries(program, name):
            continue
        if isinstance(value, Table) or (isinstance(value, Items) and _takes_lists(program)):
            if not holds_gradients(name):
                walker.bind_name(f"gradients{position or ''}", value)
            continue
        if len(returned) != len(wanted):
            raise GradError(
                "whose gradient is this? Give it a name, as in dx = ..., or return one value for "
                "each input in wrt(...)",
                place_of(part),
            )
        walker.bind_name(f"d{wanted[position]}", value)


def _takes_lists(program: Program) -> bool:
    return any(isinstance(form, list) for form in program.forms.values())


def _is_for_entries(program: Program, name: str) -> bool:
    """Whether a name such as `dparams` or `dW1` is for a container, or for something in one."""
    keys = {str(key) for path, _ in leaves(program.forms) for key in path}
    return bool(variable_of(name, keys))


def _holds_output(program: Program, value: Any) -> bool:
    return isinstance(value, Cell) and value.node is program.output
