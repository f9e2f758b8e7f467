"""Runs through the statements: binds names, and changes arrays and lists in place."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from gradcli.core.errors import GradError
from gradcli.gates import INPUT
from gradcli.graph.nodes import Node
from gradcli.read.python import calls, conditions, iteration, operators, subscripts
from gradcli.read.python.branches import Forks, PathEnded
from gradcli.read.python.expression_walker import ExpressionWalker
from gradcli.read.python.imports import Import
from gradcli.read.python.loops import Loops
from gradcli.read.python.memory import Cell
from gradcli.read.python.namespace import Namespace
from gradcli.read.python.statements import (
    Assert,
    Assign,
    Block,
    Compound,
    Expression,
    For,
    FunctionDef,
    If,
    Jump,
    Raise,
    Statement,
    Unreadable,
    Update,
    While,
    set_within,
)
from gradcli.read.python.states import States
from gradcli.read.python.values import Items, Table, built, node_of, plain
from gradcli.read.python.variables import ForwardPass, Pass

_UNUSED = "this result is not used; give it a name"


class StatementWalker(ExpressionWalker):
    def __init__(self, names: Namespace) -> None:
        super().__init__(names)
        self.forward = ForwardPass(names, self.heap)
        self.current: Pass = self.forward  # which follows the file's variables
        self.states, self.branches = States(names.file), Forks(self)
        self.loops = Loops(self)
        self.has_several_results = False  # the last statement's tuple is a function's results

    def run(self, block: Block) -> Any:
        """What a helper's body returns, or the value of the file's last statement."""
        place = self.ops.graph.place
        try:
            if self.calling:
                return self.branches.land("return", lambda: self.execute(block))
            return self.branches.land("return", lambda: self._run_file(block))
        except PathEnded:
            raise GradError("every path through this raises an error", place) from None

    def _run_file(self, block: Block) -> Any:
        if not block:
            return None
        *earlier, last = block
        for statement in earlier:
            if isinstance(statement, Expression) and statement.is_returned:
                raise GradError(_UNUSED, statement.place)
        self.execute(earlier)
        self.has_several_results = isinstance(last, Expression | Assign) and isinstance(
            last.value, ast.Call
        )
        known = {*self.names.variables, *self.names.declarations.named}
        result = self._step(last)
        if isinstance(last, Compound) and self.current is self.forward:
            return self._result_of(last, known)
        return result

    def _result_of(self, statement: Compound, known: set[str]) -> Any:
        """A source that ends with a block means the variable that it updates, or sets last."""
        names = set_within([statement], Compound)
        updated = [name for name in names if name in known]
        if updated and not isinstance(statement, If):
            names = updated
        if len(names) > 1 and updated:
            raise GradError(
                f"which is the output, {' or '.join(names)}? End the source with its name",
                statement.place,
            )
        return self.names.lookup(names[-1]) if names else None

    def execute(self, block: Block) -> None:
        for statement in block:
            writes = self.heap.writes
            result = self._step(statement)
            is_idle = isinstance(statement, Expression) and self.heap.writes == writes
            if is_idle and result is not None:
                raise GradError(_UNUSED, statement.place)

    def _step(self, statement: Statement) -> Any:
        self.ops.graph.place = statement.place
        if not self.calling:
            self.names.mentioned = set()
            self.ops.target = _target_name(statement)
        result = _STATEMENTS[type(statement)](self, statement)
        if not self.calling and (self.current is self.forward or not self.branches.tests):
            self.current.end_statement(statement.place)
        return result

    def iterable(self, tree: ast.expr) -> Any:
        value = super().iterable(tree)
        if isinstance(tree, ast.Name):
            self.states.notice(tree.id)
        self.loops.notice(tree, value)
        return value

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For reading what adds nothing to the result, and may fail part of the way."""
        ops, scope = self.ops, self.names.scope
        calls, landings, frozen = len(self.calling), len(self.branches.landings), len(ops.frozen)
        fixed = ops.fixed_sizes.copy()
        yield
        del self.calling[calls:], self.branches.landings[landings:], ops.frozen[frozen:]
        self.names.scope, ops.fixed_sizes = scope, fixed

    def _expression(self, statement: Expression) -> Any:
        value = self.evaluate(statement.value)
        if statement.is_returned:
            self.has_several_results |= not self.calling
            self.branches.jump("return", value)
        return value

    def _unreadable(self, statement: Unreadable) -> None:
        raise statement.error

    def change(self, cell: Cell, entries: Node) -> None:
        self.heap.write(cell, entries)
        self.current.changed(cell)

    def _import(self, statement: Import) -> None:
        for name, path in statement.paths:
            self.names.add_import(name, path)

    def _define(self, helper: FunctionDef) -> Any:
        closure = calls.define(self, helper)
        self._hold(helper.name, closure)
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
        if isinstance(target, ast.Attribute):
            owner = self.evaluate(target.value)
            if isinstance(owner, Table):
                subscripts.set_entry(self.heap, owner, target.attr, value)
                return value
        if not isinstance(target, ast.Tuple | ast.List):
            raise ops.error("only a name can be given a value")
        parts = self._unpacked(target.elts, value)
        targets = [each.value if isinstance(each, ast.Starred) else each for each in target.elts]
        return tuple(self._bind(*pair) for pair in zip(targets, parts, strict=True))

    def _unpacked(self, targets: list[ast.expr], value: Any) -> list[Any]:
        """A value for each target, where `*rest` takes a list."""
        count = len(targets)
        star = next((at for at, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
        parts: list[Any] = []
        if isinstance(value, Cell) and star is None and not value.is_list:
            rows = range(count if self.heap.read(value).shape[:1] == (count,) else 0)
            parts = [subscripts.pick(self.heap, value, self.ops.node(row)) for row in rows]
        elif value is not None:
            parts = iteration.iterate(self, value)
        if star is not None and len(parts) >= count - 1:
            end = len(parts) - (count - 1 - star)
            parts[star:end] = [built(parts[star:end])]
        if len(parts) != count:
            raise self.ops.error(f"these {count} names need {count} values")
        return parts

    def bind_name(self, name: str, value: Any) -> Any:
        self.current.suffix = self.loops.suffix
        if isinstance(value, Cell) and value.memory.refusal:
            pass  # only using it is an error
        elif not self.calling:
            self.names.declarations.is_paused = self.loops.are_open or self.branches.are_open
            value = self.current.bind(name, value)
        elif isinstance(value, Cell):
            self.current.label(name, value)
        self._hold(name, value)
        return value

    def merge_name(self, name: str, value: Any) -> None:
        """Set a variable to what branches or rounds leave, which never declares an input."""
        with self.loops.opened():
            self.bind_name(name, value)

    def _hold(self, name: str, value: Any) -> None:
        scope, states = self.names.scope, self.states
        if scope is self.names.file:
            is_given = name in self.names.declarations.named and name not in scope.names
            if is_given and states.open and self.names.makes_inputs:
                self.names.lookup(name)  # the other path keeps the input
            states.notice(name)
            states.assigned.add(name)
        scope.names[name] = value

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
        elif isinstance(base, Table):
            subscripts.set_entry(self.heap, base, key, value)
        elif isinstance(base, Items):
            position = subscripts.position(self.ops, base, plain(self.heap, key))
            if isinstance(position, slice):
                raise self.ops.error("set a list's entries one at a time, or use an array")
            base[position] = value
            self.heap.writes += 1
        else:
            raise self.ops.error("only an array, a list or a dict has entries that can be set")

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
        while type(value) is tuple and value and self.has_several_results:
            value = value[0]  # as in `return out, cache`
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
    Expression: StatementWalker._expression,
    If: conditions.run_if,
    Assert: conditions.run_assert,
    Raise: conditions.run_raise,
    For: lambda walker, loop: walker.loops.run_for(loop),
    While: lambda walker, loop: walker.loops.run_while(loop),
    Jump: lambda walker, statement: walker.branches.jump(statement.word),
    Unreadable: StatementWalker._unreadable,
    Assign: StatementWalker._assign,
    Update: StatementWalker._update,
    FunctionDef: StatementWalker._define,
    Import: StatementWalker._import,
}
