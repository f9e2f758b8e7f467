"""Walks an expression's tree against an allow-list, adding a stage for each operation."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import reduce
from typing import Any

from gradcli.core.errors import GradError
from gradcli.graph.nodes import Node
from gradcli.read import libraries
from gradcli.read.formulas import notation
from gradcli.read.formulas.long_chains import CHAIN, SO_FAR
from gradcli.read.formulas.syntax import place_of
from gradcli.read.operations import Operations
from gradcli.read.python import calls, comprehensions, iteration, operators, settings, subscripts
from gradcli.read.python.memory import Cell, Heap, new_cell
from gradcli.read.python.namespace import Namespace
from gradcli.read.python.statements import Block, Expression, FunctionDef
from gradcli.read.python.values import Imported, Items, Table, plain


class ExpressionWalker(ABC):
    def __init__(self, names: Namespace) -> None:
        self.names, self.ops = names, names.ops
        self.heap = Heap(self.ops)
        self.calling: list[FunctionDef] = []  # those that are under way
        self._so_far: list[Any] = []

    @abstractmethod
    def run(self, block: Block) -> Any:
        """The value of the last statement."""

    @abstractmethod
    def change(self, cell: Cell, entries: Node) -> None:
        """Change an array in place."""

    def at(self, tree: ast.AST) -> Operations:
        self.ops.graph.place = place_of(tree)
        return self.ops

    def is_defined(self, name: str) -> bool:
        return self.names.is_defined(name)

    def evaluate(self, tree: ast.expr) -> Any:
        """The object that Python would give, which may share memory with others."""
        value = self.iterable(tree)
        return iteration.as_value(self, value) if isinstance(value, iteration.Rounds) else value

    def iterable(self, tree: ast.expr) -> Any:
        """As `evaluate`, but `range`, `zip`, `enumerate` and `reversed` keep their parts."""
        rule = _EXPRESSIONS.get(type(tree))
        if rule is None:
            raise GradError("this is not part of the language", place_of(tree))
        return rule(self, tree)

    def value(self, tree: ast.expr) -> Any:
        """The entries of that object as they are now, in nodes."""
        return plain(self.heap, self.evaluate(tree))

    def binary(self, tree: ast.AST, op: ast.AST, left: Node, right: Node) -> Node:
        return operators.on_nodes(self.at(tree), op, left, right)

    def evaluate_all(self, trees: list[ast.expr]) -> list[Any]:
        values = []
        for tree in trees:
            if not isinstance(tree, ast.Starred):
                values.append(self.evaluate(tree))
            else:
                values += iteration.iterate(self, self.iterable(tree.value))
        return values

    def _name(self, tree: ast.Name) -> Any:
        self.at(tree)
        return self._so_far[-1] if tree.id == SO_FAR else self.names.lookup(tree.id)

    def _constant(self, tree: ast.Constant) -> Any:
        kind = type(tree.value)
        if kind in (int, float):
            return new_cell(self.ops.node(tree.value), is_whole=kind is int)
        return tree.value

    def _binary(self, tree: ast.BinOp) -> Any:
        if tree.op in notation.OPERATORS:
            node = notation.operate(self, tree)
            return new_cell(node, self.names.dialect if node.shape else "numpy")
        left, right = self.evaluate(tree.left), self.evaluate(tree.right)
        self.at(tree)
        return operators.binary(self.heap, tree.op, left, right)

    def _unary(self, tree: ast.UnaryOp) -> Any:
        is_test = isinstance(tree.op, ast.Not)
        operand = self._test(tree.operand) if is_test else self.evaluate(tree.operand)
        self.at(tree)
        return operators.unary(self.heap, tree.op, operand)

    def _compare(self, tree: ast.Compare) -> Any:
        trees = [tree.left, *tree.comparators]
        for side in trees:
            if isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr):
                message = "& and | bind tighter than a comparison: write (a > 0) & (b > 0)"
                raise GradError(message, place_of(side))
        if isinstance(tree.ops[-1], ast.In | ast.NotIn) and isinstance(trees[-1], ast.Set):
            trees[-1] = ast.Tuple(trees[-1].elts, ast.Load())
        sides = [self.evaluate(side) for side in trees]
        self.at(tree)
        tests = [
            operators.binary(self.heap, op, *sides[i : i + 2]) for i, op in enumerate(tree.ops)
        ]
        return reduce(lambda a, b: operators.logical(self.heap, ast.And(), a, b), tests)

    def _test(self, tree: ast.expr) -> Any:
        """A value of which only the truth matters."""
        if isinstance(tree, ast.BoolOp):
            return self._connective(tree, self._test, operators.logical)
        return self.evaluate(tree)

    def _and_or(self, tree: ast.BoolOp) -> Any:
        return self._connective(tree, self.evaluate, operators.either)

    def _connective(
        self, tree: ast.BoolOp, operand: Callable[[ast.expr], Any], join: Callable[..., Any]
    ) -> Any:
        result = operand(tree.values[0])
        for part in tree.values[1:]:
            truth = operators.known_truth(self.heap, result)
            if truth is isinstance(tree.op, ast.Or):
                break
            following = operand(part)
            self.at(tree)
            result = join(self.heap, tree.op, result, following) if truth is None else following
        return result

    def _choice(self, tree: ast.IfExp) -> Any:
        test = self._test(tree.test)
        truth = operators.known_truth(self.heap, test)
        if truth is not None:
            return self.evaluate(tree.body if truth else tree.orelse)
        writes, scope, depth = self.heap.writes, self.names.scope, len(self.calling)
        try:
            return self._both_branches(tree, test)
        except GradError:
            # Where a size decides, the branch not taken need not make sense.
            if self.heap.writes != writes or not settings.is_settled(self.heap, test.node):
                raise
        self.names.scope = scope
        del self.calling[depth:]
        return self.evaluate(tree.body if self.ops.held(test.node) else tree.orelse)

    def _both_branches(self, tree: ast.IfExp, test: Cell) -> Any:
        writes = self.heap.writes
        branches = self.evaluate(tree.body), self.evaluate(tree.orelse)
        self.at(tree)
        if self.heap.writes != writes:
            raise self.ops.error("a branch may not change an array in place; use .copy()")
        return operators.choose(self.heap, test, *branches)

    def _call(self, tree: ast.Call) -> Any:
        if not (isinstance(tree.func, ast.Name) and tree.func.id == CHAIN):
            return calls.call(self, tree)
        self._so_far.append(self.evaluate(tree.args[0]))
        for link in tree.args[1:]:
            self._so_far[-1] = self.evaluate(link)
        return self._so_far.pop()

    def owner(self, tree: ast.expr) -> Any:
        """What stands before a dot, which may be a module."""
        if isinstance(tree, ast.Name) and (imported := self.names.imported(tree.id)):
            return imported
        if not isinstance(tree, ast.Attribute):
            return self.evaluate(tree)
        owner = self.owner(tree.value)
        if isinstance(owner, Imported):
            return Imported(f"{owner.path}.{tree.attr}")
        return calls.attribute(self, tree, owner)

    def _attribute(self, tree: ast.Attribute) -> Any:
        found = self.owner(tree)
        self.at(tree)
        if isinstance(found, Imported) and not libraries.is_module(found.path):
            return self.names.resolve(found)
        return found

    def _subscript(self, tree: ast.Subscript) -> Any:
        base, key = self.evaluate(tree.value), self.evaluate(tree.slice)
        self.at(tree)
        return subscripts.pick(self.heap, base, key)

    def _dict(self, tree: ast.Dict) -> Table:
        table = Table()
        for key, value in zip(tree.keys, tree.values, strict=True):
            if key is None:
                table.update(self.unpacked(value))
            else:
                name = settings.as_setting(self.heap, self.evaluate(key))
                table[name] = self.evaluate(value)
        return table

    def unpacked(self, tree: ast.expr) -> Table:
        """What follows `**`."""
        table = self.evaluate(tree)
        if not isinstance(table, Table):
            raise GradError("** unpacks only a dict", place_of(tree))
        self.ops.count_work(len(table))
        return table

    def _set(self, tree: ast.Set) -> Any:
        raise GradError("braces make a dict; to group, use round brackets", place_of(tree))

    def _lambda(self, tree: ast.Lambda) -> Any:
        given, place = tree.args, place_of(tree)
        if given.vararg or given.kwarg or given.kwonlyargs or given.posonlyargs:
            raise GradError("a helper's parameters must be distinct, plain names", place)
        defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults
        parameters = {each.arg: value for each, value in zip(given.args, defaults, strict=True)}
        body = Expression(place, tree.body, True)
        return calls.define(self, FunctionDef(place, "lambda", parameters, [body]))

    def _slice(self, tree: ast.Slice) -> slice:
        bounds = (tree.lower, tree.upper, tree.step)
        return slice(*(bound and self.value(bound) for bound in bounds))


_EXPRESSIONS: dict[type, Callable[[ExpressionWalker, Any], Any]] = {
    ast.Name: ExpressionWalker._name,
    ast.Constant: ExpressionWalker._constant,
    ast.BinOp: ExpressionWalker._binary,
    ast.UnaryOp: ExpressionWalker._unary,
    ast.Compare: ExpressionWalker._compare,
    ast.BoolOp: ExpressionWalker._and_or,
    ast.IfExp: ExpressionWalker._choice,
    ast.Call: ExpressionWalker._call,
    ast.Attribute: ExpressionWalker._attribute,
    ast.Subscript: ExpressionWalker._subscript,
    ast.Dict: ExpressionWalker._dict,
    ast.Set: ExpressionWalker._set,
    ast.Lambda: ExpressionWalker._lambda,
    ast.ListComp: comprehensions.as_list,
    ast.DictComp: comprehensions.as_dict,
    ast.GeneratorExp: comprehensions.as_generator,
    ast.Slice: ExpressionWalker._slice,
    ast.Tuple: lambda walker, tree: tuple(walker.evaluate_all(tree.elts)),
    ast.List: lambda walker, tree: Items(walker.evaluate_all(tree.elts)),
}
