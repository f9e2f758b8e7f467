"""Run a notebook's imports and definitions, and nothing else in it."""

import ast
import builtins
import json
import linecache
import re
from pathlib import Path
from types import ModuleType
from typing import Any

from gradcli.adapters.targets import TargetRaised, user_code
from gradcli.core.errors import GradError, Place
from gradcli.core.files import read_text

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Pass)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
# Calls that make a constant or complete a definition. Any other may load data or train.
_HARMLESS_CALL = re.compile(
    r"sqrt|log\d*|exp|float\d*|int\d*|len|dict|tuple|list|finfo|(as)?array|tensor|eye|arange"
    r"|linspace|zeros|ones|reshape|device|is_available|namedtuple|TypeVar|partial|vectorize|n?jit"
    r"|custom_[vj][jv]p|def[vj][jv]ps?|register_autograd"
)
_SEARCH_PATH_CALLS = ("sys.path.append", "sys.path.insert")
_MAGIC = re.compile(r"(\s*)(?:(?:[\w, ]+=\s*)?[%!?].*|[\w.]+\?\??\s*|(?:pip|cd|ls|pwd)\b.*)")
_FOREIGN_CELL = re.compile(r"\s*%%(?!time|capture|prun)")
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_DEFINED_NAME = re.compile(r"^(?:def|class) +(\w+)", re.MULTILINE)


class _Builtins(dict[str, Any]):
    """Python looks here last, so a name that was left out can say why when it is needed."""

    def __init__(self) -> None:
        super().__init__(vars(builtins))
        self.reasons: dict[str, str] = {}
        self.broken: list[str] = []

    def __missing__(self, name: str) -> Any:
        if name in self.reasons:
            raise NameError(f"{name} is not defined, since {self.reasons[name]}")
        raise KeyError(name)


def broken_definitions(module: ModuleType) -> dict[str, str]:
    """The functions and classes that a notebook failed to define, and why."""
    known = vars(module).get("__builtins__")
    if not isinstance(known, _Builtins):
        return {}
    return {name: known.reasons[name] for name in known.broken if name not in vars(module)}


def run_notebook(path: Path, where: str, module: ModuleType) -> None:
    """Each cell is a file of its own, `work.ipynb[cell 3]`, so that lines count by cell."""
    names, known = vars(module), _Builtins()
    names["__builtins__"] = known

    def leave_out(bound: list[str], reason: str) -> None:
        for name in bound:
            names.pop(name, None)  # an earlier value is not the one that the notebook ends with
            known.reasons[name] = reason

    for number, text in _code_cells(where).items():
        file, lines = f"{path}[cell {number}]", re.split(r"\r\n?|\n", text)
        try:
            tree = _parse_without_magics(lines)
        except SyntaxError as error:
            defined = _DEFINED_NAME.findall(text)
            leave_out(defined, f"cell {number}, line {error.lineno}, is not Python: {error.msg}")
            known.broken += defined
            continue
        linecache.cache[file] = (len(text), None, [f"{line}\n" for line in lines], file)
        for statement in tree.body:
            place = f"cell {number}, line {statement.lineno},"
            if not _is_definition(statement):
                reason = f"{place} sets it, and only imports, definitions and constants are run"
                leave_out(_bound_names(statement), reason)
                continue
            try:
                with user_code(place):
                    exec(compile(ast.Module([statement], []), file, "exec"), names)
            except TargetRaised as error:  # a missing plotting library must not stop the check
                leave_out(_bound_names(statement), f"{place} raised {error.__cause__!r}")
                if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                    known.broken.append(statement.name)


def _code_cells(where: str) -> dict[int, str]:
    """By their place among all the cells, from 1."""
    try:
        document = json.loads(read_text(where))
    except json.JSONDecodeError as error:
        place = Place(error.lineno, error.colno)
        raise GradError(f"{where} is not valid JSON: {error.msg}", place) from None
    except (ValueError, RecursionError) as error:
        raise GradError(f"cannot read {where}: {error}") from None
    cells = document.get("cells") if isinstance(document, dict) else None
    if not isinstance(cells, list):
        raise GradError(f"{where} has no list of cells; save it as a notebook of format 4")
    found = {}
    for number, cell in enumerate(cells, 1):
        source = cell.get("source", "") if isinstance(cell, dict) else None
        if not isinstance(source, str | list) or not all(isinstance(s, str) for s in source):
            raise GradError(f"cell {number} of {where} has no text as its source")
        text = "".join(source)
        if cell.get("cell_type") == "code" and not _FOREIGN_CELL.match(text):
            found[number] = text
    return found


def _parse_without_magics(lines: list[str]) -> ast.Module:
    """Blanks IPython's lines in place. Only the parser can tell `%time` from a remainder."""
    while True:
        try:
            return ast.parse("\n".join(lines))
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            if not (magic := _MAGIC.fullmatch(lines[at])):
                raise
            lines[at] = f"{magic[1]}pass"
        except ValueError as error:  # half of a character, or on Python 3.10 a null byte
            at = next((at for at, line in enumerate(lines) if _NOT_TEXT.search(line)), 0)
            raise SyntaxError(str(error), ("", at + 1, 1, "")) from None
        except (RecursionError, MemoryError):
            raise SyntaxError("the cell is nested too deeply", ("", 1, 1, "")) from None


def _is_definition(node: ast.AST) -> bool:
    if isinstance(node, _DEFINITIONS):
        return True
    if isinstance(node, ast.If | ast.Try | ast.ExceptHandler):
        return all(map(_is_definition, ast.iter_child_nodes(node)))
    if isinstance(node, (*_ASSIGNMENTS, ast.Expr, ast.expr)):
        return all(map(_is_harmless, _nodes_run(node)))
    return False


def _nodes_run(node: ast.AST) -> list[ast.AST]:
    nodes = [node]
    for each in nodes:  # which grows, since a long sum is too deep to recurse over
        if not isinstance(each, ast.Lambda):
            nodes += ast.iter_child_nodes(each)
    return nodes


def _is_harmless(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return True
    called = ast.unparse(node.func)
    return called in _SEARCH_PATH_CALLS or bool(_HARMLESS_CALL.fullmatch(called.split(".")[-1]))


def _bound_names(statement: ast.AST) -> list[str]:
    names, nodes = [], [statement]
    while nodes:
        match node := nodes.pop():
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names.append(name)
            case ast.Name(id=name, ctx=ast.Store()):
                names.append(name)
            case ast.alias(name=name, asname=alias):
                names.append(alias or name.partition(".")[0])
            case _ if not isinstance(node, ast.comprehension):
                nodes += ast.iter_child_nodes(node)
    return names
