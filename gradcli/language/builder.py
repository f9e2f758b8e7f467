"""Runs through the statements: binds names, expands helpers and finds the inputs."""

import ast
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from gradcli.errors import GradError, Place
from gradcli.gates import CONSTANT, INPUT
from gradcli.language import calls
from gradcli.language.expressions import place_of
from gradcli.language.graph import Assignment, Node, ancestors
from gradcli.language.operations import Operations
from gradcli.language.reader import Helper, Statement
from gradcli.language.walker import CONSTANTS, Walker

Block = list[Statement | Helper]
_ARITHMETIC = {"constant", "stack", "negative", "add", "subtract", "multiply", "divide", "power"}


def directive(statement: Statement | Helper, name: str) -> list[ast.expr] | None:
    """The arguments of a statement such as `wrt(a, b)`."""
    if isinstance(statement, Statement) and not statement.targets:
        call = statement.value
        if isinstance(call, ast.Call) and ast.unparse(call.func) == name:
            return call.args
    return None


class Builder(Walker):
    def __init__(
        self, ops: Operations, make_input: Callable[..., Node], named: Collection[str]
    ) -> None:
        """`named` holds the names that the user gave a value, a shape or asked a gradient for."""
        super().__init__(ops)
        self.make_input, self.named = make_input, named
        self.variables: dict[str, Any] = {}
        self.assignments: list[Assignment] | None = None  # a list, within a user's backward pass
        self.history: list[tuple[str, Node]] = []
        self._read: set[str] = set()  # by the statement at hand
        self._settled: set[str] = set()  # names that have been read, and so take no new default
        self.accumulators: set[str] = set()
        self._scopes: list[dict[str, Any]] = [self.variables]
        self._helpers: dict[str, Helper] = {}
        self._enclosing: dict[str, int] = {}  # how many scopes stand around each helper
        self._sizes: dict[str, int] = {}
        self._calling: list[str] = []
        self._bound: set[Node] = set()

    def is_defined(self, name: str) -> bool:
        return any(name in scope for scope in self._scopes) or name in self.named

    def helper_names(self) -> Collection[str]:
        return self._helpers

    def lookup(self, name: str) -> Any:
        for scope in reversed(self._scopes):
            if name in scope:
                if scope is self.variables:
                    self._read.add(name)
                    self._settled.add(name)
                return scope[name]
        if name in CONSTANTS and name not in self.named:
            return self.ops.graph.constant(CONSTANTS[name], name.replace("π", "pi"))
        if name in self._helpers:
            raise self.ops.error(f"{name} is a helper: call it, as in {name}(x)")
        if self.assignments is not None:
            raise self.ops.error(f"{name} has not been set at this point")
        self._settled.add(name)
        self.variables[name] = self.make_input(name, None)
        return self.variables[name]

    def call_helper(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        helper = self._helpers[name]
        self.ops.count_work(len(helper.body), ahead=self._sizes[name])
        if name in self._calling:
            raise self.ops.error(f"the helper {name} calls itself, which would never end")
        scope = dict(zip(helper.parameters, arguments, strict=False))
        missing = [key for key in helper.parameters if key not in scope | keywords]
        surplus = len(arguments) > len(scope) or any(
            key in scope or key not in helper.parameters for key in keywords
        )
        if surplus or any(helper.parameters[key] is None for key in missing):
            raise self.ops.error(f"this call does not fit {name}({', '.join(helper.parameters)})")
        for key, default in helper.parameters.items():
            if default and key in missing:
                scope[key] = self.value(default)
        # A helper sees its own names, those of the helpers that it stands in, and the file's.
        outer, enclosing = self._scopes, self._enclosing[name]
        self._scopes = [*outer[:enclosing], scope | keywords]
        self._calling.append(name)
        result = self.run(helper.body)
        self._calling.pop()
        self._scopes = outer
        return result

    def run(self, block: Block) -> Any:
        """The value of the last statement."""
        result = None
        for statement in block:
            self.ops.graph.place = statement.place
            if not self._calling:
                self._read = set()
            if isinstance(statement, Helper):
                self._helpers[statement.name] = statement
                self._enclosing[statement.name] = len(self._scopes)
                self._sizes[statement.name] = self._expanded_size(statement)
            elif statement.targets:
                result = self._assign(statement)
            elif (scattered := directive(statement, "np.add.at")) and len(scattered) == 3:
                target, key, value = scattered
                result = self._change_entries(target, self.value(key), self.value(value), True)
            elif statement is block[-1]:
                self._name_target("")
                result = self.value(statement.value)
            else:
                raise GradError("this result is not used; give it a name", statement.place)
        return result

    def _expanded_size(self, helper: Helper) -> int:
        """The operations that one call takes at least, so that a vast one is refused untried."""
        values = (line.value for line in helper.body if isinstance(line, Statement))
        trees = [tree for value in values for tree in ast.walk(value)]
        called = [tree.func for tree in trees if isinstance(tree, ast.Call)]
        inner = sum(self._sizes.get(each.id, 0) for each in called if isinstance(each, ast.Name))
        return inner + len(called) + sum(isinstance(tree, ast.BinOp) for tree in trees)

    def _name_target(self, name: str) -> None:
        if not self._calling:
            self.ops.target = name

    def _assign(self, statement: Statement) -> Any:
        first = statement.targets[0]
        self._name_target(first.id if isinstance(first, ast.Name) else "")
        if not statement.update:
            value = self.value(statement.value)
        elif isinstance(first, ast.Subscript) and self._is_mask(key := self.value(first.slice)):
            changed = self.binary(
                first, statement.update, self.value(first.value), self.value(statement.value)
            )
            return self._change_entries(first.value, key, changed, False, whole=True)
        else:
            old = self.value(first)
            value = self.binary(first, statement.update, old, self.value(statement.value))
        for target in statement.targets:
            value = self._bind(target, value)
        return value

    def _bind(self, target: ast.expr, value: Any) -> Any:
        ops = self.at(target)
        if isinstance(target, ast.Name):
            return self._bind_name(target.id, value, place_of(target))
        if isinstance(target, ast.Subscript):
            return self._change_entries(target.value, self.value(target.slice), value, False)
        if not isinstance(target, ast.Tuple | ast.List):
            raise ops.error("only a name can be given a value")
        if isinstance(value, Node) and value.shape[:1] == (len(target.elts),):
            value = tuple(ops.apply("index", value, index=(i,)) for i in range(len(target.elts)))
        if not isinstance(value, tuple) or len(value) != len(target.elts):
            raise ops.error(f"these {len(target.elts)} names need {len(target.elts)} values")
        return tuple(self._bind(*pair) for pair in zip(target.elts, value, strict=True))

    def _is_mask(self, key: Any) -> bool:
        return isinstance(key, Node) and (key.kind == "mask" or key in self.ops.flags)

    def _change_entries(
        self, target: ast.expr, key: Any, value: Any, add: bool, whole: bool = False
    ) -> Any:
        """`target[key] = value`. With `whole`, the value has an entry for each of the target's."""
        if not isinstance(target, ast.Name):
            raise GradError("write all the indices in one pair of brackets", place_of(target))
        array, ops = self.ops.node(self.value(target)), self.at(target)
        if not self._is_mask(key):
            changed = ops.apply("put", array, value, index=calls.indices(ops, array, key), add=add)
        elif key.shape == array.shape and (whole or not ops.node(value).shape) and not add:
            changed = ops.apply("where", key, value, array)
        else:
            raise ops.error("to set entries by a condition, write where(condition, new, old)")
        return self._bind(target, changed)

    def _bind_name(self, name: str, value: Any, place: Place) -> Any:
        at_top = not self._calling
        if isinstance(value, calls.Listed) and at_top and calls.is_literal(value):
            value = self.ops.node(value)
        if at_top and self.assignments is not None and type(value) is not tuple:
            self.assignments.append(
                Assignment(place.line, name, self.ops.node(value), frozenset(self._read))
            )
        elif isinstance(value, Node):
            if at_top and name not in self._settled and self._is_default(name, value):
                value = self.make_input(name, value)
            elif value.gate is not CONSTANT and self.assignments is None:
                value.name = value.name or name
            if at_top and not value.fixed:
                self._adopt_draws(value)
                self._bound.add(value)
                self.history.append((name, value))
        self._scopes[-1][name] = value
        return value

    def _parts(self, value: Node) -> list[Node]:
        """The nodes of one statement, down to the variables and sizes that it reads."""
        return ancestors([value], lambda node: node in self._bound or node.gate.name == "size")

    def _is_default(self, name: str, value: Node) -> bool:
        """Whether `name = value` declares an input: a literal or a draw, perhaps scaled."""
        parts = self._parts(value)
        read = [n for n in parts if n in self._bound or n.gate is INPUT or n.gate.name == "size"]
        gates = {node.gate.name for node in parts if node not in self._bound}
        drawn = any("seed" in node.options and node not in self._bound for node in parts)
        only_sizes = all(node.kind == "integer" for node in read)
        if name in self.named:
            return drawn or not read or (only_sizes and bool(gates & {"zeros", "ones"}))
        if name in self.accumulators and (value.is_literal(0) or value.gate.name == "zeros"):
            return False
        if drawn:
            return only_sizes
        if gates & {"zeros", "ones"}:  # one that takes its shape from an array must follow it
            return only_sizes and all(node.gate is INPUT for node in read)
        return not read and ("array" in gates or gates <= _ARITHMETIC)

    def _adopt_draws(self, value: Node) -> None:
        """A draw in the middle of a formula is an input too, under a name of our own."""
        for node in self._parts(value):
            if "seed" in node.options:
                count = sum(name.startswith("noise") for name in self.variables)
                name = f"noise{count + 1}" if count else "noise"
                self.variables[name] = self.make_input(name, replace(node), node)

    def finish(self, value: Any) -> Node:
        """The output stage, from the last statement's value."""
        if value is None or type(value) is tuple:
            raise self.ops.error("the last statement must give one value, the output")
        output = self.ops.number(self.ops.node(value))
        self._adopt_draws(output)
        if output.gate is INPUT or output.fixed or output.kind == "integer":
            return self.ops.graph.add("copy", output)
        return output
