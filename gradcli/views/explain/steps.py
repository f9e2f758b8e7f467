"""The backward pass as steps that any format can set out. Formulas are Python expressions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gradcli.core.report import Array, GradReport, Holder, Operand, StageReport
from gradcli.views.explain.health import drift, warning
from gradcli.views.explain.roles import LOOP_ROLE, role, shape_reason
from gradcli.views.numbers import norm, number
from gradcli.views.words import ends

MOST_STEPS = 30
_MOST_WARNED = 5  # steps shown from the middle of a long program
_MOST_TERMS = 6  # wires of one gate, branches of one fork, or forks at the inputs
_Branches = list[tuple[int, Operand]]  # the stages that use a value, and how


class Factors(NamedTuple):
    """Local gradient times upstream gradient, in numbers."""

    local: float
    upstream: float
    result: float
    entry: str  # which entry of an array this is


@dataclass
class Link:
    """The chain rule along one wire."""

    gradient: str  # the name of the gradient that it sets, or adds a share to
    is_branch: bool  # of a fork
    adds: bool  # as all but the first branch do
    local: str  # where the rule is a plain product
    roles: list[str]  # of the inner gates that it is the first to pass
    lines: list[str]  # where it is not: the backward code
    product: Factors | None
    remarks: list[str]
    warning: str


@dataclass
class Fork:
    name: str
    gradient: str
    stages: list[int]  # that its branches go to
    shares: list[float]  # empty for an array, or for too many
    total: Array

    @property
    def words(self) -> str:
        listed = ", ".join(f"({stage})" for stage in self.stages[:_MOST_TERMS])
        if rest := self.stages[_MOST_TERMS:]:
            listed += f" and {len(rest):,} more"
        return f"a fork adds: {self.name} gets a share from each of {listed}"


@dataclass
class ExplainedStage:
    stage: StageReport
    skipped: int  # steps left out just before this one
    role: str
    fork: Fork | None  # how its upstream gradient came together
    links: list[Link]
    more_links: int


@dataclass
class Explanation:
    opening: str
    steps: list[ExplainedStage]
    forks: list[Fork]  # at the inputs
    warnings: list[str]
    wires: dict[str, str]  # gradient name -> whose it is


def _flowing(stage: StageReport) -> list[Operand]:
    """In the order of the backward pass."""
    flowing = [each for each in stage.operands if each.gradient is not None]
    return sorted(flowing, key=lambda each: each.turn)


def _factors(stage: StageReport, operand: Operand) -> Factors | None:
    local, upstream, share = operand.local_gradient, stage.gradient, operand.gradient
    if local is None or upstream is None or share is None or share.shape != upstream.shape:
        return None
    at = np.unravel_index(np.argmax(np.abs(share)), share.shape)
    entry = f"[{','.join(map(str, at))}]" if at else ""
    slope = np.broadcast_to(local, share.shape)[at]
    return Factors(float(slope), float(upstream[at]), float(share[at]), entry)


def _unwritten_line(stage: StageReport, operand: Operand, adds: bool) -> list[str]:
    """What the line for a wire would be, where that is short to say."""
    assert stage.gradient is not None and operand.gradient is not None
    start, first = f"{operand.gradient_name} {'+=' if adds else '='}", operand.gradient.flat[0]
    if np.isfinite(first) and (operand.gradient == first).all():
        return [f"{start} {number(first)}"]
    if np.array_equal(operand.gradient, stage.gradient):
        return [f"{start} {stage.gradient_name}"]
    if operand.share_code not in ("", operand.gradient_name):
        return [f"{start} {operand.share_code}"]
    return []


def _link(stage: StageReport, operand: Operand, branches: _Branches, said: set[str]) -> Link:
    """`said` holds the roles that this stage has told already."""
    assert stage.gradient is not None and operand.gradient is not None
    last, position = operand.path[-1]
    product = _factors(stage, last.operands[position]) if len(stage.gates) == 1 else None
    passed = dict.fromkeys(role(use) for use, _ in operand.path)
    roles = [each for each in passed if each not in said]
    said.update(roles)
    remarks, lines, local = [shape_reason(*each) for each in operand.path], list[str](), ""
    is_branch, adds = len(branches) > 1, branches[0][1] is not operand
    if product:
        local = last.operands[position].local_code.removesuffix(" * 1.0")
        if product.entry and operand.backward_code:
            remarks.append(f"in the code: {'; '.join(operand.backward_code.splitlines())}")
    else:
        lines = operand.backward_code.splitlines()
        if not lines:
            lines = _unwritten_line(stage, operand, adds)
            remarks.insert(0, "the code has no line for this, and works it into another")
        remarks.append(f"{_size(stage.gradient)} comes in, and {_size(operand.gradient)} goes back")
    remarks, name = list(dict.fromkeys(filter(None, remarks))), operand.gradient_name
    return Link(name, is_branch, adds, local, roles, lines, product, remarks, warning(operand))


def _loop_link(operand: Operand, branches: _Branches) -> Link:
    assert operand.gradient is not None
    is_branch, adds = len(branches) > 1, branches[0][1] is not operand
    remark = f"{_size(operand.gradient)} goes back from all the rounds"
    return Link(operand.gradient_name, is_branch, adds, "", [], [], None, [remark], "")


def _size(array: Array) -> str:
    return f"norm {number(norm(array))}" if array.ndim else number(array)


def _chosen(stages: Sequence[StageReport]) -> tuple[list[int], int]:
    """The positions of the steps to show, and how many of the rest have a warning."""
    first, hidden, last = ends(range(len(stages)), MOST_STEPS)
    warned = [
        at
        for at in range(len(first), len(first) + hidden)
        if any(map(warning, _flowing(stages[at])))
    ]
    return [*first, *warned[:_MOST_WARNED], *last], len(warned[_MOST_WARNED:])


def _opening(report: GradReport) -> str:
    output = report.stages[-1]
    if not _flowing(output) and not output.loop:
        return f"No gradient flows: {output.name} has no slope along any wanted input."
    start = "is 1" if report.upstream is None else "is drawn at random, as it is an array"
    return (
        "Going back, each gate multiplies its local gradient by the upstream gradient. "
        f"The gradient at {output.name} {start}."
    )


def explain(report: GradReport) -> Explanation:
    stages = [stage for stage in report.stages if stage.gradient is not None and _flowing(stage)]
    stages.sort(key=lambda stage: _flowing(stage)[0].turn)
    branches: dict[Holder, _Branches] = defaultdict(list)
    wires = {stage.gradient_name: stage.name for stage in stages}
    edges = [(stage.number, operand) for stage in stages for operand in _flowing(stage)]
    for at, operand in sorted(edges, key=lambda edge: edge[1].turn):
        branches[operand.source].append((at, operand))
        wires[operand.gradient_name] = operand.name

    def fork(holder: Holder, name: str, total: Array | None) -> Fork | None:
        found = branches[holder]
        if len(found) < 2 or total is None:
            return None
        listed = [] if total.ndim or len(found) > _MOST_TERMS else found
        shares = [float(each.gradient) for _, each in listed if each.gradient is not None]
        return Fork(name, found[0][1].gradient_name, [at for at, _ in found], shares, total)

    chosen, unseen = _chosen(stages)
    steps = []
    for previous, at in zip([-1, *chosen], chosen, strict=False):
        stage, flowing = stages[at], _flowing(stages[at])
        outer = LOOP_ROLE if stage.loop else role(stage.gates[-1])
        link = _loop_link if stage.loop else partial(_link, stage, said={outer})
        links = [link(each, branches[each.source]) for each in flowing[:_MOST_TERMS]]
        upstream = fork(stage.holder, stage.name, stage.gradient)
        more = len(flowing) - len(links)
        steps.append(ExplainedStage(stage, at - previous - 1, outer, upstream, links, more))
    forks = [
        fork(Holder(each.variable), each.name, report.checks[each.name].backprop)
        for each in report.inputs
        if each.name in report.checks
    ]
    warnings = [f"it also dies or explodes at {unseen:,} of the stages left out"] if unseen else []
    shown_forks = list(filter(None, forks))[:_MOST_TERMS]
    return Explanation(_opening(report), steps, shown_forks, warnings + drift(report), wires)
