"""A Python function as one source text, with the helpers, imports and constants that it uses."""

import ast
import builtins
import inspect
import linecache
import logging
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from gradcli.adapters.targets import name_of
from gradcli.core.errors import GradError, Place
from gradcli.core.trees import children, leaves
from gradcli.read import libraries

Definition = ast.FunctionDef | ast.Lambda

_OTHERWISE_IN_FORMULAS = ("max", "min", "sum", "pow")
_LONGEST_SHOWN = 60


class _Origin(NamedTuple):
    file: str
    line: int
    indent: int  # that was taken off


class Global(NamedTuple):
    """A constant, and where the real function finds it."""

    value: Any
    home: dict[str, Any] | None
    key: str


class Excerpt:
    """Its text ends with the function itself, so the function's parameters are the inputs."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.constants: dict[str, Global] = {}
        self.libraries: set[str] = set()
        self._imports: list[str] = []
        self._lines: list[tuple[str, _Origin | None]] = []
        root = _python_function(function)
        if root is None:
            raise GradError(f"{name_of(function)} is not a plain function written in Python")
        self.name = root.__name__ if root.__name__.isidentifier() else "function"
        self.parameters = inspect.signature(root).parameters
        self._meanings: dict[str, object] = dict.fromkeys(self.parameters, inspect.Parameter)
        self.name = self._unique(self.name, root, ())[0]
        self._add_function(self.name, root)
        head = [*self._imports, *(_described(*each) for each in self.constants.items())]
        self._lines[:0] = [(line, None) for line in head]
        self.text = "\n".join(line for line, _ in self._lines) + "\n"

    @contextmanager
    def pointing_home(self) -> Iterator[None]:
        """Errors raised in here point at the user's own file and line."""
        try:
            yield
        except GradError as error:
            lines = self.text.split("\n")
            if error.place and error.source_line in lines[error.place.line - 1 :][:1]:
                origin = self._lines[error.place.line - 1][1]
                error.message = re.sub(r"(?<=\bline )\d+", self._real_line, error.message)
                error.place = origin and Place(origin.line, error.place.column + origin.indent)
                error.origin = origin.file if origin else ""
                error.source_line = _text_at(origin.file, origin.line) if origin else ""
            raise

    def _real_line(self, number: re.Match[str]) -> str:
        origins = [origin for _, origin in self._lines[int(number[0]) - 1 :][:1] if origin]
        return str(origins[0].line) if origins else number[0]

    def _unique(self, wish: str, value: object, hidden: Collection[str]) -> tuple[str, bool]:
        """A name that means this value throughout the text, and whether it is new."""
        name = wish
        while name in hidden or self._meanings.get(name, value) is not value:
            name += "_"
        is_new = name not in self._meanings
        self._meanings[name] = value
        return name, is_new

    def _add_function(self, name: str, function: FunctionType) -> None:
        file = function.__code__.co_filename
        tree, lines = _definition(function)
        own = set(_local_names(tree))
        changes: list[tuple[ast.expr, str]] = []
        for use in _uses(tree, own, file):
            used, text = self._resolve(function, use, own)
            if text != ast.unparse(used):
                changes.append((used, text))
        for used, text in sorted(changes, key=lambda each: -each[0].col_offset):
            if used.lineno == used.end_lineno:
                old = lines[used.lineno - 1].encode()  # Python counts columns in bytes
                new = old[: used.col_offset] + text.encode() + old[used.end_col_offset :]
                lines[used.lineno - 1] = new.decode()
                if used.lineno == tree.end_lineno and tree.end_col_offset and used.end_col_offset:
                    width = used.end_col_offset - used.col_offset
                    tree.end_col_offset += len(text.encode()) - width
        rows = lines[tree.lineno - 1 : tree.end_lineno]
        rows[-1] = rows[-1].encode()[: tree.end_col_offset].decode()
        rows[0] = rows[0].encode()[tree.col_offset :].decode()
        if isinstance(tree, ast.Lambda):
            bracketed = "\n".join(["(", *rows, ")"])
            rows = [f"{name} = {ast.unparse(ast.parse(bracketed))}"]
        else:
            rows[0] = re.sub(r"def\s+\w+", f"def {name}", rows[0], count=1)
        self._lines.append(("", None))
        for number, row in enumerate(rows, tree.lineno):
            indent = min(tree.col_offset, len(row) - len(row.lstrip()))
            self._lines.append((row[indent:], _Origin(file, number, indent)))

    def _resolve(
        self, function: FunctionType, chain: list[ast.expr], own: set[str]
    ) -> tuple[ast.expr, str]:
        """How much of `a.b.c` names something outside the function, and its name in the text."""
        used, key = chain[0], ast.unparse(chain[0])
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        home = None if key in cells else function.__globals__
        if home is not None and key not in home:
            if not hasattr(builtins, key):
                raise _error(f"{key} is not defined", function.__code__.co_filename, used)
            if key not in _OTHERWISE_IN_FORMULAS:
                return used, key
        value = cells[key].cell_contents if home is None else home.get(key, vars(builtins).get(key))
        if chain[1:] and (
            value is logging or value is warnings or isinstance(value, logging.Logger)
        ):
            return chain[-1], "print"  # which the reader passes over
        for outer in chain[1:]:
            assert isinstance(outer, ast.Attribute)
            if not _is_holder(value) or not hasattr(value, outer.attr):
                break
            home, key = getattr(value, "__dict__", None), outer.attr
            home = home if isinstance(home, dict) else None  # a class's cannot be changed
            used, value = outer, getattr(value, key)
        name, is_new = self._unique(ast.unparse(used).replace(".", "_"), value, own)
        if is_new:
            self._add(name, Global(value, home, key))
        if name in self.constants and callable(value):
            what = f"{ast.unparse(used)} is a {type(value).__name__}"
            message = f"{what}, and gradcli reads only plain functions"
            raise _error(message, function.__code__.co_filename, used)
        return used, name

    def _add(self, name: str, found: Global) -> None:
        if path := _library_path(found):
            module, _, member = path.rpartition(".")
            self.libraries.add(path.partition(".")[0])
            is_module = isinstance(found.value, ModuleType)
            line = f"import {path}" if is_module else f"from {module} import {member}"
            self._imports.append(line if line.endswith(f" {name}") else f"{line} as {name}")
        elif helper := _python_function(found.value):
            self._add_function(name, helper)
        elif children(found.value) and any(callable(leaf) for _, leaf in leaves(found.value)):
            self._lines.append((f"{name} = {self._written_out(name, found.value)}", None))
        else:
            self.constants[name] = found

    def _written_out(self, wish: str, value: Any) -> str:
        """A dict or a list that holds functions, with a name for each entry."""
        items = children(value)
        if items is None:
            name, is_new = self._unique(re.sub(r"\W", "_", wish), value, ())
            if is_new:
                self._add(name, Global(value, None, name))
            return name
        parts = {key: self._written_out(f"{wish}_{key}", item) for key, item in items}
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r}: {part}" for key, part in parts.items()) + "}"
        return f"[{', '.join(parts.values())}]"


def _python_function(value: Any) -> FunctionType | None:
    """Without its decorators. One that changes the result shows when the values are compared."""
    inner = inspect.unwrap(value) if callable(value) and not inspect.ismethod(value) else None
    return inner if isinstance(inner, FunctionType) else None


def _is_library(module: str) -> bool:
    root = module.partition(".")[0]
    return libraries.is_module(root) or root in sys.stdlib_module_names


def _is_holder(value: Any) -> bool:
    """Whether its attributes are the user's own: a sibling module, or an object of settings."""
    if isinstance(value, ModuleType):
        return not _is_library(value.__name__)
    module = (value if isinstance(value, type) else type(value)).__module__
    return not _is_library(module) or type(value).__name__ in ("Namespace", "SimpleNamespace")


def _library_path(found: Global) -> str:
    """The name under which a library offers this module or function, if one does."""
    value = found.value
    if isinstance(value, ModuleType):
        return value.__name__ if _is_library(value.__name__) else ""
    if not callable(value):
        return ""
    names = [found.key, getattr(value, "__name__", ""), getattr(value, "name", "")]
    for module in sorted(filter(libraries.is_module, sys.modules), key=len):
        members = getattr(sys.modules[module], "__dict__", {})
        for name in names:
            if isinstance(name, str) and members.get(name) is value:
                return f"{module}.{name}"
    module = getattr(value, "__module__", None) or ""
    return f"{module}.{value.__name__}" if _is_library(module) and names[1] else ""


def _described(name: str, constant: Global) -> str:
    text = " ".join(repr(constant.value).split())
    is_short = len(text) <= _LONGEST_SHOWN and " at 0x" not in text
    return f"# {name} = {text}" if is_short else f"# {name} is a constant of the file"


def _text_at(file: str, line: int) -> str:
    return linecache.getline(file, line).rstrip("\n")


def _error(message: str, file: str, tree: ast.expr) -> GradError:
    error = GradError(message, Place(tree.lineno, tree.col_offset + 1))
    error.origin, error.source_line = file, _text_at(file, tree.lineno)
    return error


def _definition(function: FunctionType) -> tuple[Definition, list[str]]:
    """A function's tree, and the lines of its whole file."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    parameters = list(code.co_varnames[: code.co_argcount])
    found = []
    for tree in ast.walk(ast.parse(text)):
        if isinstance(tree, Definition) and getattr(tree, "name", "<lambda>") == code.co_name:
            first = min(each.lineno for each in (tree, *getattr(tree, "decorator_list", ())))
            names = [each.arg for each in (*tree.args.posonlyargs, *tree.args.args)]
            if first == code.co_firstlineno and names == parameters:
                found.append(tree)
    if len(found) != 1:
        raise GradError(f"the text of {code.co_name} is not found; define it with def, in a file")
    return found[0], text.split("\n")


def _local_names(definition: Definition) -> Iterator[str]:
    for tree in ast.walk(definition):
        match tree:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                yield name
            case ast.FunctionDef(name=name) if tree is not definition:
                yield name
            case ast.alias(name=name, asname=alias):
                yield alias or name.partition(".")[0]


def _uses(definition: Definition, own: set[str], file: str) -> Iterator[list[ast.expr]]:
    """Each mention of a name from outside, with the attributes after it: [a, a.b, a.b.c]."""
    defaults = [*definition.args.defaults, *filter(None, definition.args.kw_defaults)]
    body = definition.body if isinstance(definition.body, list) else [definition.body]
    pending: list[tuple[ast.AST, Collection[str]]] = [(tree, own) for tree in reversed(body)]
    pending += [(tree, ()) for tree in defaults]
    while pending:
        tree, hidden = pending.pop()
        if isinstance(tree, ast.BinOp | ast.AugAssign) and isinstance(tree.op, ast.BitXor):
            where = tree.right if isinstance(tree, ast.BinOp) else tree.value
            raise _error("in Python, ^ is exclusive or; for a power, write **", file, where)
        chain = [tree]
        while isinstance(chain[0], ast.Attribute):
            chain.insert(0, chain[0].value)
        if not isinstance(chain[0], ast.Name):
            parts = (part for part in ast.iter_child_nodes(tree) if not _is_annotation(part, tree))
            pending += [(part, hidden) for part in reversed(list(parts))]
        elif chain[0].id not in hidden:
            yield [each for each in chain if isinstance(each, ast.expr)]


def _is_annotation(part: ast.AST, tree: ast.AST) -> bool:
    return part is getattr(tree, "annotation", None) or part is getattr(tree, "returns", None)
