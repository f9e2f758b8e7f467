"""The stages of a report: one for each forward line, with the gates in it and what it reads."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property, partial, reduce

import numpy as np

from gradcli.core.report import Array, GateReport, Holder, Operand, StageReport
from gradcli.emit.run import Run
from gradcli.graph.nodes import Node, ancestors
from gradcli.transform.reverse import applied
from gradcli.workflows.loop_stages import Loop, counter_of

_Edge = tuple[Node, int]  # a gate, and the position of one of its operands
_Contents = tuple[list[GateReport], list[Operand]]


class Stages:
    def __init__(self, run: Run) -> None:
        self._run, self._plan = run, run.plan
        self._derivation = run.plan.derivation

    def reports(self) -> list[StageReport]:
        stages, reports = self._plan.stages, list[StageReport]()
        last_lines = {counter_of(stage): stage for stage in stages if stage.sweep}
        for stage in stages:
            if not (counter := counter_of(stage)):
                code = "; ".join(self._plan.printer.statements(stage))
                reports.append(self._report(stage, code, partial(self._contents, stage)))
            elif stage is last_lines[counter]:
                reports += self._results(Loop(self._plan, counter, self._is_outside))
        return reports

    def _report(self, stage: Node, code: str, contents: Callable[[], _Contents]) -> StageReport:
        plan = self._plan
        return StageReport(
            plan.numbers[stage],
            plan.names.of[stage],
            code,
            stage.gate.name,
            np.asarray(self._run.value(stage)),
            self._run.gradient(stage),
            plan.names.gradient(stage),
            contents,
        )

    def _results(self, loop: Loop) -> Iterator[StageReport]:
        results = sorted(loop.results, key=lambda each: each not in self._derivation.tape.totals)
        for result in results:
            contents = partial(self._loop_contents, loop, result is results[0])
            report = self._report(result, f"{self._plan.names.of[result]} after the loop", contents)
            report.loop = loop.report
            yield report

    def _loop_contents(self, loop: Loop, has_operands: bool) -> _Contents:
        operands = []
        turn = self._first_turn([(node, at) for node in loop.nodes for at in range(2)])
        for source in loop.inputs if has_operands else ():
            share = loop.share(source)
            operands.append(self._operand(source, [share] if share else []))
            operands[-1].turn = turn
        return [], operands

    @cached_property
    def _turns(self) -> dict[_Edge, int]:
        return {edge: turn for turn, edge in enumerate(self._derivation.tape.shares)}

    @cached_property
    def _share_counts(self) -> Counter[Node]:
        return Counter(gate.operands[position] for gate, position in self._turns)

    @cached_property
    def _backward_lines(self) -> dict[int, list[tuple[_Edge | None, str]]]:
        lines = defaultdict(list)
        for line in self._plan.backward:
            lines[line.number].append((line.node.wire, line.code))
        return lines

    @cached_property
    def _printed(self) -> set[Node]:
        return set(self._plan.schedule.nodes)

    @cached_property
    def _typed(self) -> set[Node]:
        return {*self._derivation.nodes, *self._plan.program.inputs}

    def _is_constant(self, node: Node) -> bool:
        if node in self._derivation.constants:
            return True
        return node not in self._plan.names.of and self._plan.schedule.is_leaf(node)

    def _is_outside(self, node: Node) -> bool:
        """Whether a line takes this value as given, and does not work it out."""
        return node in self._plan.names.of or self._is_constant(node)

    def _contents(self, stage: Node) -> _Contents:
        def ends(node: Node) -> bool:
            return node is not stage and self._is_outside(node)

        nodes = [node for node in ancestors([stage], ends) if not ends(node)]
        shares = self._shares(nodes)
        gates = {node: self._gate(node, shares) for node in nodes}
        edges = [(node, position) for node in nodes for position in range(len(node.operands))]
        # A lone gate has a wire for each operand, as x*x has two; a longer line, for each value.
        wires: dict[Node | int, list[_Edge]] = defaultdict(list)
        for node, position in edges:
            if ends(source := node.operands[position]):
                wires[source if nodes[1:] else position].append((node, position))
        lines = list(self._backward_lines[self._plan.numbers[stage]])
        read, operands = self._variables_read(stage), []
        for own in sorted(wires.values(), key=self._first_turn):
            source = own[0][0].operands[own[0][1]]
            operand = self._operand(source, [shares[edge] for edge in own if edge in shares])
            operand.is_read = source in read
            if operand.gradient is not None:
                path = [edge for edge in _leading_to(own, edges) if edge in shares]
                operand.turn = self._first_turn(own)
                operand.path = [(gates[node], position) for node, position in path]
                operand.backward_code = "\n".join(code for edge, code in lines if edge in path)
                lines = [(edge, code) for edge, code in lines if edge not in path]
            operands.append((edges.index(own[0]), operand))
        return list(gates.values()), [each for _, each in sorted(operands, key=lambda p: p[0])]

    def _first_turn(self, edges: list[_Edge]) -> int:
        return min(self._turns.get(edge, len(self._turns)) for edge in edges)

    def _variables_read(self, stage: Node) -> set[Node]:
        """Also by way of the lines that a faster spelling has added."""
        reads_of = self._plan.schedule.reads_of
        read = set(reads_of[stage])
        for added in read - self._typed:
            read |= self._variables_read(added)
        return read

    def _shares(self, nodes: list[Node]) -> dict[_Edge, Node]:
        """What goes back along each edge for this line alone, though others may repeat its W.T."""
        tape, build = self._derivation.tape, self._derivation.build
        shares: dict[_Edge, Node] = {}
        arriving: dict[Node, list[Node]] = defaultdict(list)
        partial_at = set[Node]()
        for node in reversed(nodes):
            if node is not nodes[-1] and len(arriving[node]) < self._share_counts[node]:
                partial_at.add(node)
            for position, source in enumerate(node.operands):
                share = tape.shares.get((node, position))
                if share is None or (node in partial_at and not arriving[node]):
                    continue
                if node in partial_at:
                    build.graph.wire = node, position
                    total = reduce(partial(build.add, "add"), arriving[node])
                    rules = node.gate.rules(node.use, position)
                    terms = (applied(build, rule, node, total) for rule in rules)
                    share = build.fitted(reduce(partial(build.add, "add"), terms), node, position)
                    build.graph.wire = None
                    partial_at.add(source)
                shares[node, position] = share
                arriving[source].append(share)
        return shares

    def _gate(self, node: Node, shares: dict[_Edge, Node]) -> GateReport:
        operands = []
        for position, source in enumerate(node.operands):
            share = shares.get((node, position))
            operands.append(operand := self._operand(source, [share] if share else []))
            if share and node.gate.elementwise:
                slope = self._derivation.local_gradient(node, position)
                operand.local_code = self._plan.printer.text(slope)
                operand.local_gradient = np.asarray(self._run.value(slope), float)
        printer = self._plan.printer
        code = printer.statements(node)[-1] if node in self._plan.numbers else printer.text(node)
        value = np.asarray(self._run.value(node))
        return GateReport(node.gate.name, code, value, self._run.gradient(node), operands)

    def _operand(self, source: Node, shares: list[Node]) -> Operand:
        plan, value = self._plan, np.asarray(self._run.value(source))
        holder = Holder(plan.printer.text(source), plan.numbers.get(source, 0))
        operand = Operand(holder.variable, value, self._is_constant(source), holder)
        if shares:
            values: list[Array] = [self._run.value(share) for share in shares]
            with np.errstate(all="ignore"):
                operand.gradient = np.broadcast_to(reduce(np.add, values), source.shape)
            if source in plan.names.of:
                operand.gradient_name = plan.names.gradient(source)
            if len(shares) == 1 and shares[0] in self._printed:
                operand.share_code = plan.printer.text(shares[0])
        return operand


def _leading_to(ends: list[_Edge], edges: list[_Edge]) -> list[_Edge]:
    """The edges of a line by which a gradient reaches some of them, from the outside in."""
    path, reached = [], set[Node]()
    for edge in edges:
        node, position = edge
        if edge in ends or node.operands[position] in reached:
            path.append(edge)
            reached.add(node)
    return path[::-1]
