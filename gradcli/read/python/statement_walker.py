"""Runs through the statements: binds names, and changes arrays and lists in place."""

import ast
from collections.abc import Callable
from typing import Any

from gradcli.core.errors import GradError
from gradcli.gates import INPUT
from gradcli.graph.nodes import Node
from gradcli.read.python import calls, operators, subscripts
from gradcli.read.python.expression_walker import ExpressionWalker
from gradcli.read.python.imports import Import
from gradcli.read.python.memory import Cell
from gradcli.read.python.namespace import Namespace
from gradcli.read.python.statements import Assign, Block, Expression, FunctionDef, Update
from gradcli.read.python.values import Items, node_of, plain
from gradcli.read.python.variables import ForwardPass, Pass


class StatementWalker(ExpressionWalker):
    def __init__(self, names: Namespace) -> None:
        super().__init__(names)
        self.forward = ForwardPass(names, self.heap)
        self.current: Pass = self.forward  # which follows the file's variables

    def run(self, block: Block) -> Any:
        result = None
        for statement in block:
            self.ops.graph.place = statement.place
            if not self.calling:
                self.names.mentioned = set()
                self.ops.target = _target_name(statement)
            writes = self.heap.writes
            result = _STATEMENTS[type(statement)](self, statement)
            is_idle = isinstance(statement, Expression) and self.heap.writes == writes
            if is_idle and statement is not block[-1]:
                raise GradError("this result is not used; give it a name", statement.place)
            if not self.calling:
                self.current.end_statement(statement.place)
        return result

    def change(self, cell: Cell, entries: Node) -> None:
        self.heap.write(cell, entries)
        self.current.changed(cell)

    def _import(self, statement: Import) -> None:
        for name, path in statement.paths:
            self.names.add_import(name, path)

    def _define(self, helper: FunctionDef) -> Any:
        closure = self.names.scope.names[helper.name] = calls.define(self, helper)
        return closure

    def _assign(self, statement: Assign) -> Any:
        value = result = calls.argument(self, statement.value, _target_name(statement))
        for target in statement.targets:
            result = self._bind(target, value)
            if isinstance(target, ast.Name):  # the names that follow share the input that it made
                value = result
        return result

    def _bind(self, target: ast.expr, value: Any) -> Any:
        ops = self.at(target)
        if isinstance(target, ast.Name):
            return self.bind_name(target.id, value)
        if isinstance(target, ast.Subscript):
            base, key = self.evaluate(target.value), self.evaluate(target.slice)
            self.at(target)
            self._store(base, key, value)
            return self._changed_variable(target, base)
        if not isinstance(target, ast.Tuple | ast.List):
            raise ops.error("only a name can be given a value")
        count = len(target.elts)
        if isinstance(value, Cell) and value.node.shape[:1] == (count,):
            value = tuple(subscripts.pick(self.heap, value, ops.node(i)) for i in range(count))
        if not isinstance(value, tuple | Items) or len(value) != count:
            raise ops.error(f"these {count} names need {count} values")
        return tuple(self._bind(*pair) for pair in zip(target.elts, [*value], strict=True))

    def bind_name(self, name: str, value: Any) -> Any:
        if not self.calling:
            value = self.current.bind(name, value)
        elif isinstance(value, Cell):
            self.current.label(name, value)
        self.names.scope.names[name] = value
        return value

    def _changed_variable(self, target: ast.expr, base: Any) -> Any:
        """The `h` of `h[i][j] = ...`, which is the output if that statement is the last."""
        while isinstance(target, ast.Subscript | ast.Attribute):
            target = target.value
        if not isinstance(target, ast.Name):
            return base
        if isinstance(variable := self.evaluate(target), Cell):
            self.current.label(target.id, variable)
        return variable

    def _store(self, base: Any, key: Any, value: Any) -> None:
        """`base[key] = value`"""
        if isinstance(base, Cell):
            self.change(base, subscripts.with_entries(self.heap, base, key, value))
        elif isinstance(base, Items):
            position = subscripts.position(self.ops, base, plain(self.heap, key))
            if isinstance(position, slice):
                raise self.ops.error("set a list's entries one at a time, or use an array")
            base[position] = value
            self.heap.writes += 1
        else:
            raise self.ops.error("only an array or a list has entries that can be set")

    def _update(self, statement: Update) -> Any:
        target = statement.target
        if isinstance(target, ast.Name):
            return self.bind_name(target.id, self._updated(statement, self.evaluate(target)))
        if not isinstance(target, ast.Subscript):
            raise self.at(target).error("only a name can be given a value")
        base, key = self.evaluate(target.value), self.evaluate(target.slice)
        ops = self.at(target)
        if not isinstance(base, Cell):
            self._store(base, key, self._updated(statement, subscripts.pick(self.heap, base, key)))
        elif subscripts.is_condition(ops, condition := plain(self.heap, key)):
            self._update_where(statement, base, condition)
        else:
            old, value = subscripts.pick(self.heap, base, key), self.evaluate(statement.value)
            self.at(target)
            self._store(base, key, operators.binary(self.heap, statement.op, old, value))
        return self._changed_variable(target, base)

    def _update_where(self, statement: Update, array: Cell, condition: Node) -> None:
        value = self.evaluate(statement.value)
        ops = self.at(statement.target)
        if condition.shape != array.node.shape or node_of(self.heap, value).shape:
            raise ops.error(subscripts.BY_CONDITION)
        changed = operators.binary(self.heap, statement.op, array, value)
        subscripts.refuse_unfit(ops, array, changed)
        self.change(array, ops.apply("where", condition, changed.node, self.heap.read(array)))

    def _updated(self, statement: Update, old: Any) -> Any:
        """What `old += value` gives: `old` itself if that can change, and otherwise a new value."""
        value = self.evaluate(statement.value)
        ops = self.at(statement.target)
        if isinstance(old, Items) and isinstance(statement.op, ast.Add):
            if not isinstance(value, tuple | Items):
                raise ops.error("+= extends a list; for arithmetic, make it np.array([...])")
            value = Items(value)
        new = operators.binary(self.heap, statement.op, old, value)
        if isinstance(old, Items) and isinstance(new, Items):
            old[:] = new
            self.heap.writes += 1
            return old
        if not (isinstance(old, Cell) and old.is_mutable):
            return new
        if old.memory.library == "torch" and isinstance(statement.op, ast.MatMult):
            return new  # a tensor has no @= of its own
        if new.node.shape != old.node.shape:
            raise ops.error(
                f"an array of shape {old.node.shape} cannot change in place to {new.node.shape}; "
                "write it out, as in h = h + ..."
            )
        if old.parent:
            subscripts.refuse_unfit(ops, old, new)
        old.memory.is_whole &= new.memory.is_whole
        self.change(old, new.node)
        return old

    def finish(self, value: Any) -> Node:
        """The output stage, from the last statement's value."""
        if value is None or type(value) is tuple:
            raise self.ops.error("the last statement must give one value, the output")
        output = self.ops.number(node_of(self.heap, value))
        self.forward.adopt_draws(self.names.declarations.formula(output))
        if output.gate is INPUT or output.fixed or output.kind == "integer":
            return self.ops.graph.add("copy", output)
        return output


def _target_name(statement: Any) -> str:
    match statement:
        case Assign(targets=[ast.Name(id=name), *_]) | Update(target=ast.Name(id=name)):
            return name
    return ""


_STATEMENTS: dict[type, Callable[[StatementWalker, Any], Any]] = {
    Expression: lambda walker, statement: walker.evaluate(statement.value),
    Assign: StatementWalker._assign,
    Update: StatementWalker._update,
    FunctionDef: StatementWalker._define,
    Import: StatementWalker._import,
}
