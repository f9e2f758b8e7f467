"""Matches the user's backward lines to the inputs, and accounts for each input that they omit."""

import difflib
import re
from typing import NamedTuple

import numpy as np

from gradcli.core.errors import GradError
from gradcli.core.gradient_names import bare_name, variable_of
from gradcli.core.report import GradientCheck, Status
from gradcli.graph.nodes import Node, Program, ancestors
from gradcli.verify.exact.evaluation import COMPARISONS
from gradcli.verify.exact.lowering import Lowered
from gradcli.workflows.sources.entries import entry_gradients

_LABEL_NAME = re.compile(r"(?i)[yt](_\w+)?|\w*(label|target|mask|one_?hot)\w*")


class Coverage(NamedTuple):
    results: dict[Node, str]  # for each wanted input, the user's variable that holds its gradient
    missing: dict[str, GradientCheck]
    unchecked: dict[str, str]  # input -> why it needs no gradient


def coverage_of(program: Program) -> Coverage:
    results = gradient_variables(program)
    if program.backward and not results and not program.wrt_is_chosen:
        first = program.wrt[0]
        raise GradError(f"the backward pass sets no gradient such as d{first.name}", first.place)
    checked = results if program.backward else program.wrt
    sloped, wanted = _sloped(program), set(program.wrt)
    coverage = Coverage(results, {}, {})
    omitted = set(program.inputs).difference(checked)
    for node in filter(omitted.__contains__, program.inputs):
        if node.kind == "integer":
            coverage.unchecked[node.name] = "a size or an index"
        elif node not in wanted:
            coverage.unchecked[node.name] = "no gradient asked for"
        elif node not in sloped:
            coverage.unchecked[node.name] = "the output has no slope along it"
        elif not program.wrt_is_chosen and _is_labels(node):
            coverage.unchecked[node.name] = "labels"
        else:
            coverage.missing[node.name] = _missing(node, program, results)
    return coverage


def gradient_variables(program: Program) -> dict[Node, str]:
    assigned = dict.fromkeys(line.name for line in program.backward)
    variables = {name for name, _ in program.variables}
    spelt = {variable_of(name, variables): name for name in assigned if name not in variables}
    spelt |= {name[1:]: name for name in assigned if name.startswith("d")}
    found = {node: spelt[node.name] for node in program.wrt if node.name in spelt}
    found |= entry_gradients(program, assigned)
    return {node: found[node] for node in program.wrt if node in found}


def _sloped(program: Program) -> set[Node]:
    """What reaches the output other than through a condition or a size."""
    output = Lowered(program.nodes, [program.output]).of[program.output]
    return set(ancestors([output], lambda node: node.gate.name in COMPARISONS))


def _is_labels(node: Node) -> bool:
    """Name and values must both say so: a bias of zeros and a weight of [1, -1] are not labels."""
    if node.value is None or not node.shape or not _LABEL_NAME.fullmatch(bare_name(node.name)):
        return False
    return any(np.isin(node.value, classes).all() for classes in ((0, 1), (-1, 1)))


def _missing(node: Node, program: Program, results: dict[Node, str]) -> GradientCheck:
    variables = {name for name, _ in program.variables}
    strays = [line.name for line in program.backward if not variable_of(line.name, variables)]
    gradient = f"d{node.name}" if node.name.isidentifier() else f"a gradient for {node.name}"
    note = f"the backward pass never sets {gradient}"
    if alike := difflib.get_close_matches(f"d{node.name}", strays, 1, cutoff=0.65):
        note += f" (is {alike[0]} meant for it?)"
    status: Status = "fail" if program.wrt_is_chosen else "undecided"
    if status == "undecided":
        names = ",".join(each.name for each in results)
        note += f"; if {node.name} needs no gradient, say --wrt {names}"
    return GradientCheck(status, np.full(node.shape, np.nan), None, None, np.nan, "entries", note)
