"""The syntax of one of the user's functions."""

import ast
import inspect
import textwrap

from gradcli.adapters.targets import UserFunction


def definition_of(function: UserFunction) -> ast.Module:
    """With the file's line numbers; empty where there is no source to read."""
    try:
        lines, first = inspect.getsourcelines(function)
        tree = ast.parse(textwrap.dedent("".join(lines)))
    except (OSError, TypeError, SyntaxError):
        return ast.Module([], [])
    return ast.increment_lineno(tree, first - 1)
