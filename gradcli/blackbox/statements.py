"""What the text of a function says about its gradients."""

import ast
import inspect
import textwrap

from gradcli.blackbox.targets import Function


def _definition(function: Function) -> ast.FunctionDef | None:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError, IndexError):
        return None
    return tree if isinstance(tree, ast.FunctionDef) else None


def _items(node: ast.expr) -> list[ast.expr]:
    return (node.elts if isinstance(node, ast.Tuple | ast.List) else []) or [node]


def returned_groups(function: Function) -> list[list[str]]:
    """The variables in each result: [["f"], ["dx", ""]] for `return f, (dx, 2 * y)`."""
    definition = _definition(function)
    last = definition.body[-1] if definition else None
    if not isinstance(last, ast.Return) or last.value is None:
        return []
    return [
        [item.id if isinstance(item, ast.Name) else "" for item in _items(result)]
        for result in _items(last.value)
    ]


def returned_names(function: Function) -> list[str]:
    """The variable that holds each result; empty if that is unclear."""
    return [group[0] if len(group) == 1 else "" for group in returned_groups(function)]


def local_names(function: Function) -> tuple[set[str], set[str]]:
    """The variables that it assigns, and those that it reads."""
    definition = _definition(function)
    nodes = [n for n in ast.walk(definition) if isinstance(n, ast.Name)] if definition else []
    assigned = {node.id for node in nodes if isinstance(node.ctx, ast.Store)}
    return assigned, {node.id for node in nodes if isinstance(node.ctx, ast.Load)}
