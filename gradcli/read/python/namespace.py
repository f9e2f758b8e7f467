"""What each name means at a point in the source: a variable, a module, a constant or an input."""

import math
from collections.abc import Callable, Collection
from typing import Any

from gradcli.core.errors import GradError
from gradcli.read import libraries
from gradcli.read.formulas import signatures
from gradcli.read.formulas.special_forms import GREEK
from gradcli.read.operations import Operations
from gradcli.read.python.builtin_functions import BUILTINS, READ_AS_WRITTEN
from gradcli.read.python.declarations import Declarations
from gradcli.read.python.imports import STAR, conventional, dialect_of, root_of
from gradcli.read.python.iteration import MAKERS
from gradcli.read.python.memory import Cell, new_cell
from gradcli.read.python.statements import Source
from gradcli.read.python.values import Builtin, Closure, Function, Imported, Scope, as_object

CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e}
_PYTHONS = {*MAKERS, *BUILTINS, *READ_AS_WRITTEN}
_RESIZING = ("append", "extend", "insert", "pop")
_TYPES = ("float", "int", "bool")


def _may_be_data(imported: Imported) -> bool:
    """`from data import X` leaves X an input, since we cannot look into that module."""
    return "." in imported.path and not libraries.is_module(root_of(imported.path))


class Namespace:
    def __init__(self, ops: Operations, source: Source, declarations: Declarations) -> None:
        self.ops, self.declarations = ops, declarations
        self.file = self.scope = Scope()
        self.called = source.called
        self.grown = {name for name, member in source.dotted if member in _RESIZING}  # lists
        self.mentioned: set[str] = set()  # the file's variables that the statement at hand reads
        self.makes_inputs = True  # of names that nothing has set
        # Names that are not plain inputs, each with what makes its value when it is first read.
        self.supplied: dict[str, Callable[[], Any]] = {}
        self._modules = conventional(source.dotted, declarations.named)
        self._starred: dict[str, str] = {}
        paths = [*source.imported, *self._modules.values()]
        ops.is_python = bool(paths)
        self.dialect = dialect_of(paths)

    def is_defined(self, name: str) -> bool:
        is_given = name in self.declarations.named or name in self.supplied
        return is_given or bool(self.scope.holder(name))

    def _bound(self, name: str) -> Any:
        scope = self.scope.holder(name)
        return scope and scope.names.get(name)

    def add_import(self, name: str, path: str) -> None:
        if name != STAR:
            self.scope.names[name] = Imported(path)
            return
        for member in ("linalg", "random", "special"):
            if libraries.is_module(f"{path}.{member}") and member not in self.declarations.named:
                self._modules[member] = f"{path}.{member}"
        for member in libraries.exports(path):
            self._starred[member] = f"{path}.{member}"
            self.scope.names.pop(member, None)

    def imported(self, name: str) -> Imported | None:
        """The module that a name stands for, if any."""
        if not self.scope.holder(name):
            return Imported(self._modules[name]) if name in self._modules else None
        value = self._bound(name)
        return value if isinstance(value, Imported) and not self._is_given(name, value) else None

    def _is_given(self, name: str, imported: Imported) -> bool:
        return _may_be_data(imported) and name in self.declarations.named

    def lookup(self, name: str) -> Any:
        scope = self.scope.holder(name)
        if scope is None:
            return self._unset(name)
        if name not in scope.names:
            raise self.ops.error(
                f"this helper sets {name}, so {name} is its own, and has no value yet; "
                "pass it as an argument"
            )
        value = scope.names[name]
        if isinstance(value, Imported):
            return self._new_input(name) if _may_be_data(value) else self.resolve(value)
        if scope is self.file:
            self.mentioned.add(name)
            self.declarations.read.add(name)
        return value

    def resolve(self, imported: Imported) -> Any:
        """A library's constant as its value. Its functions and modules stand for themselves."""
        path = imported.path
        if libraries.is_function(path) or libraries.is_module(path):
            return imported
        return as_object(libraries.constant(self.ops, path))

    def _unset(self, name: str) -> Any:
        if name in self.supplied:
            self.declarations.read.add(name)
            self.file.names[name] = self.supplied[name]()
            return self.lookup(name)
        if name not in self.declarations.named:
            if name in self._modules:
                return Imported(self._modules[name])
            if name in self._starred and not libraries.is_function(self._starred[name]):
                return self.resolve(Imported(self._starred[name]))
            if name in CONSTANTS:
                return new_cell(self.ops.graph.constant(CONSTANTS[name], name.replace("π", "pi")))
            if name in _TYPES:
                return Imported(f"builtins.{name}")
        return self._new_input(name)

    def _new_input(self, name: str) -> Cell:
        if not self.makes_inputs:
            raise self.ops.error(f"{name} has not been set at this point")
        self.declarations.read.add(name)
        cell = new_cell(self.declarations.make_input(name, None), self.dialect)
        cell.memory.names[name] = None
        self.file.names[name] = cell
        return cell

    def function(self, name: str) -> Function | None:
        """What a name calls. A variable does not hide the function of the same name."""
        value = self._bound(name)
        if isinstance(value, Function):
            return value
        if name in self._starred:
            return Imported(self._starred[name])
        if name in GREEK and self.is_defined(name):
            raise self.ops.error(
                f"{name} is a variable here: write {name}*(...) for a product, "
                "or scipy.special.gamma(...) for the function"
            )
        is_known = libraries.is_function(name) or name in _PYTHONS
        return Builtin(name) if is_known else None

    def unknown_function(self, name: str, is_variable: bool) -> GradError:
        advice = ""
        if is_variable or self.is_defined(name):
            advice = (
                f"; if it is a variable, write {name}*(...), or {name} @ (...) for a matrix product"
            )
        elif len(name) >= 3 and (near := signatures.nearest_function(name, self._helper_names())):
            advice = f"; did you mean {near}?"
        return self.ops.error(f"there is no function {name}{advice}")

    def _helper_names(self) -> list[str]:
        names = self.file.names | self.scope.names
        return [name for name, value in names.items() if isinstance(value, Closure)]

    @property
    def variables(self) -> Collection[str]:
        return self.file.names
