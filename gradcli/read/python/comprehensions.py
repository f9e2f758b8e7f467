"""List, dict and generator comprehensions, written out entry by entry."""

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gradcli.read.python.iteration import iterate
from gradcli.read.python.settings import as_setting, required_truth
from gradcli.read.python.values import Items, OneShot, Scope, Table, built

if TYPE_CHECKING:
    from gradcli.read.python.expression_walker import ExpressionWalker


def as_list(walker: "ExpressionWalker", tree: ast.ListComp | ast.GeneratorExp) -> Items:
    return built([walker.evaluate(tree.elt) for _ in _rounds(walker, tree.generators)])


def as_generator(walker: "ExpressionWalker", tree: ast.GeneratorExp) -> OneShot:
    """Python computes the entries when they are used, so what they read must stay until then."""
    scope, heap = walker.names.scope, walker.heap
    entries = OneShot(as_list(walker, tree))
    first = set(ast.walk(tree.generators[0].iter))  # which Python reads at once
    own = {n for each in tree.generators for n in _names_in(each.target, set())}
    holders = {name: scope.holder(name) for name in _names_in(tree, first) - own}
    read = [(s, name, s.names.get(name)) for name, s in holders.items() if s]
    writes = heap.writes
    entries.is_outdated = lambda: (
        heap.writes != writes or any(s.names.get(name) is not was for s, name, was in read)
    )
    return entries


def as_dict(walker: "ExpressionWalker", tree: ast.DictComp) -> Table:
    table = Table()
    for _ in _rounds(walker, tree.generators):
        key = as_setting(walker.heap, walker.evaluate(tree.key))
        table[key] = walker.evaluate(tree.value)
    return table


def _names_in(tree: ast.AST, skipped: set[ast.AST]) -> set[str]:
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in skipped}


def _rounds(walker: "ExpressionWalker", clauses: list[ast.comprehension]) -> Iterator[None]:
    """Yields once for each entry, with the comprehension's own names set."""
    names = walker.names
    first = walker.iterable(clauses[0].iter)
    outer, names.scope = names.scope, Scope(names.scope)
    yield from _nested(walker, clauses, first)
    names.scope = outer


def _nested(
    walker: "ExpressionWalker", clauses: list[ast.comprehension], entries: Any
) -> Iterator[None]:
    clause, *inner = clauses
    walker.at(clause.iter)
    for entry in iterate(walker, entries):
        _bind(walker, clause.target, entry)
        if not all(_holds(walker, test) for test in clause.ifs):
            continue
        if inner:
            yield from _nested(walker, inner, walker.iterable(inner[0].iter))
        else:
            yield


def _holds(walker: "ExpressionWalker", test: ast.expr) -> bool:
    value = walker.evaluate(test)
    walker.at(test)
    return required_truth(walker.heap, value, "the `if` of a comprehension")


def _bind(walker: "ExpressionWalker", target: ast.expr, value: Any) -> None:
    ops = walker.at(target)
    if isinstance(target, ast.Name):
        walker.names.scope.names[target.id] = value
        return
    if not isinstance(target, ast.Tuple | ast.List):
        raise ops.error("only a name can be given a value")
    parts, count = iterate(walker, value), len(target.elts)
    if len(parts) != count:
        raise ops.error(f"these {count} names need {count} values")
    for pair in zip(target.elts, parts, strict=True):
        _bind(walker, *pair)
