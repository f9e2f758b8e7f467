"""Name the lines that no point ran, and the comparisons that came out one way only."""

import ast
from collections import defaultdict
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import numpy as np

from gradcli.adapters.frames import run_traced
from gradcli.adapters.function_text import syntax_of
from gradcli.adapters.subject import Subject
from gradcli.adapters.targets import Target
from gradcli.core.trees import plain
from gradcli.verify.measured.guesswork.clues import own_functions

FileLine = tuple[str, int]

MOST_NOTES = 5
_HARMLESS = (ast.Name, ast.Constant, ast.Attribute, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call)
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


class BranchWatch:
    def __init__(self, target: Target) -> None:
        self._visited: set[FileLine] = set()
        self._blocks: dict[FileLine, tuple[range, range]] = {}  # the lines of each, and of its `if`
        self._masks: dict[FileLine, dict[str, CodeType]] = defaultdict(dict)
        self._outcomes: dict[tuple[FileLine, str], set[bool]] = defaultdict(set)
        self._files: set[str] = set()
        for function in own_functions(target):
            self._files.add(function.__code__.co_filename)
            self._read(function.__code__.co_filename, syntax_of(function))

    def _read(self, file: str, tree: ast.Module) -> None:
        tests = [n.test for n in ast.walk(tree) if isinstance(n, ast.If | ast.While | ast.Assert)]
        own_lines = {n.test for n in ast.walk(tree) if isinstance(n, ast.If) and _is_one_line(n)}
        tested = {part for test in tests if test not in own_lines for part in ast.walk(test)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Compare) and node not in tested and _is_mask(node):
                code = compile(ast.Expression(node), file, "eval")
                self._masks[file, node.lineno][ast.unparse(node)] = code
            for fork, first in _ways(node):
                self._blocks[file, first.lineno] = (_lines(first), _lines(fork))

    def watch(self, subject: Subject) -> None:
        """Run both passes at the subject's point, and record the ways that they take."""
        if self._blocks or self._masks:
            run_traced(subject.gradients, self._trace)

    def _trace(self, frame: FrameType, event: str, _: Any) -> Any:
        if frame.f_code.co_filename not in self._files:
            return None
        if event == "line":
            line = (frame.f_code.co_filename, frame.f_lineno)
            self._visited.add(line)
            for text, code in self._masks.get(line, {}).items():
                if len(self._outcomes[line, text]) < 2:
                    self._outcomes[line, text] |= _truths(code, frame)
        return self._trace

    def notes(self) -> list[str]:
        found = {
            (file, number): f"no point ran line {number} of {Path(file).name}"
            for (file, number), (lines, fork) in self._blocks.items()
            if self._ran(file, fork) and not self._ran(file, lines)
        }
        for ((file, number), text), truths in self._outcomes.items():
            if len(truths) == 1:
                place, never = f"line {number} of {Path(file).name}", str(False in truths).lower()
                found.setdefault((file, number), f"no point made {text} {never}, on {place}")
        notes = [found[line] for line in sorted(found)]
        if len(notes) > MOST_NOTES + 1:
            notes[MOST_NOTES:] = [f"no point took {len(notes) - MOST_NOTES} further branches"]
        return notes

    def _ran(self, file: str, lines: range) -> bool:
        return any((file, number) in self._visited for number in lines)


def _ways(node: ast.AST) -> list[tuple[ast.stmt, ast.stmt]]:
    """Each fork directly inside `node`, with the first statement of each way on from it."""
    found: list[tuple[ast.stmt, ast.stmt]] = []
    for name in ("body", "orelse"):
        body: Any = getattr(node, name, None)
        for i, fork in enumerate(body if isinstance(body, list) else []):
            if isinstance(fork, ast.If):
                ways = [fork.body, fork.orelse, body[i + 1 :]]
                ways = [way for way in ways if way and not isinstance(way[-1], ast.Raise)]
                found += [(fork, way[0]) for way in ways]
    return found


def _lines(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)


def _is_one_line(fork: ast.If) -> bool:
    return fork.body[0].lineno == fork.lineno and not isinstance(fork.body[-1], ast.Raise)


def _is_mask(node: ast.Compare) -> bool:
    """An ordering of plain values, which can be worked out again without changing anything."""
    parts = [part for part in ast.walk(node) if isinstance(part, ast.expr)]
    calls = [ast.unparse(part.func) for part in parts if isinstance(part, ast.Call)]
    return (
        all(isinstance(operator, _ORDERINGS) for operator in node.ops)
        and all(isinstance(part, _HARMLESS) for part in parts)
        and all(call.rpartition(".")[2] == "abs" for call in calls)
    )


def _truths(code: CodeType, frame: FrameType) -> set[bool]:
    try:
        mask = np.asarray(plain(eval(code, frame.f_globals, dict(frame.f_locals))))
    except Exception:  # a name that the line itself has yet to bind
        return set()
    return {bool(mask.any()), bool(mask.all())}
