"""A module's code and comments, in a form that no formatter and no version of Python changes."""

import ast
import re
from bisect import bisect
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

_STRING_OR_COMMENT = re.compile(
    r"""#.*|\"\"\"[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*\"\"\"|'''[\s\S]*?'''"""
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
)
_IGNORED_FIELDS = ("ctx", "kind")


def unformatted(code: str) -> str:
    """Seals in users' files are sums of this text, so its form must never change."""
    try:
        statements = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return code
    docstring = statements[:1] if statements and _is_docstring(statements[0]) else []
    imports = list(takewhile(_is_import, statements[len(docstring) :]))
    words, starts = _words([*docstring, *statements[len(docstring) + len(imports) :]])
    return "\n".join([*sorted(_imported(imports)), *words, *_comments(code, sorted(starts))])


def _is_docstring(node: ast.AST) -> bool:
    if not isinstance(node, ast.Expr) or not isinstance(node.value, ast.Constant):
        return False
    return isinstance(node.value.value, str)


def _is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _imported(imports: list[Any]) -> Iterator[str]:
    """Name by name, since sorting imports also merges and splits them."""
    for statement in imports:
        home = "." * getattr(statement, "level", 0) + (getattr(statement, "module", "") or "")
        yield from (f"{home} {alias.name} {alias.asname}" for alias in statement.names)


def _words(statements: list[ast.stmt]) -> tuple[list[str], list[int]]:
    """The trees, and the line of each statement. Unlike `ast.dump`, it omits every empty field."""
    words, starts = [], []
    pending: list[Any] = list(statements)
    while pending:
        node = pending.pop()
        if type(node) is ast.Name:
            words.append(ascii(node.id))
        elif type(node) is ast.Constant:
            words.append(f"={node.value!a}")
        elif not isinstance(node, ast.AST):
            words.append(ascii(node))
        elif _is_docstring(node):
            words.append(ascii(str(ast.literal_eval(vars(node)["value"])).split()))
        else:
            words.append(type(node).__name__)
            if isinstance(node, ast.stmt):
                starts.append(node.lineno)
            for field in node._fields:
                value = getattr(node, field, None)
                if value and field not in _IGNORED_FIELDS:
                    parts = value if type(value) is list else [value]
                    if type(node) is ast.JoinedStr:  # Python 3.12 adds empty pieces
                        parts = [part for part in parts if part.value != ""]
                    words.append(f"{field} {len(parts)}")
                    pending += parts
    return words, starts


def _comments(code: str, starts: list[int]) -> Iterator[str]:
    """Each with the count of statements before it, so that moving one is an edit."""
    line, position = 1, 0
    for match in _STRING_OR_COMMENT.finditer(code):
        if match[0].startswith("#"):
            line += code.count("\n", position, match.start())
            position = match.start()
            yield f"{bisect(starts, line)} {match[0][1:].split()!a}"
