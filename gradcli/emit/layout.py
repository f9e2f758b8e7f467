"""Lays a plan's lines out as a function, two functions or a class."""

from collections.abc import Iterable, Iterator, Sequence

from gradcli.core.trees import Path
from gradcli.emit.checks import spelt
from gradcli.emit.containers import literal, subscripted
from gradcli.emit.goals import Goal
from gradcli.emit.lines import Line
from gradcli.emit.plan import Plan
from gradcli.emit.text import checking, indented, listed, wrapped
from gradcli.graph.nodes import Node

_ENTRIES_IN_A_LINE = 4
_COMMENT_COLUMN = 56  # comments line up, short of the rare line that is longer than this


class Layout:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.names = plan, plan.names.of
        containers = plan.containers
        self.inputs = [self.names[p] if isinstance(p, Node) else p for p in containers.parameters]
        self.settings = [f"{name}={literal(value)}" for name, value in containers.defaults.items()]
        self.gradients = [] if plan.goal else list(self._gradients())
        self.output = self.returned = self.names[plan.result]
        widths = (len(line.code) for line in (*plan.forward, *plan.backward))
        self.column = max((width for width in widths if width <= _COMMENT_COLUMN), default=0)

    def listing(self) -> str:
        if self.plan.goal:
            return "\n".join(self._goal(self.plan.goal))
        if self.plan.style == "function":
            return "\n".join(self._function())
        if self.plan.style == "layer":
            forward, backward = self._passes([], "cache")
            return "\n".join([*forward, "", "", *backward])
        forward, backward = self._passes(["self"], "self.cache")
        return "\n".join(["class Gate:", *indented([*forward, "", *backward])])

    def _named(self, nodes: Iterable[Node]) -> list[str]:
        return [self.names[node] for node in nodes]

    def _gradients(self) -> Iterator[str]:
        names = {node: self.names[total] for node, total in self.plan.derivation.gradients.items()}
        for each in self.plan.containers.grouped(list(names)):
            if isinstance(each, Node):
                yield names[each]
            else:
                yield from self.plan.containers.gradients(each, names)

    def _unpacking(self) -> list[str]:
        containers = self.plan.containers
        objections = wrapped(containers.objections(), " or")
        if not objections:
            return []
        lines = (
            ["if (", *indented(objections), "):"] if objections[1:] else [f"if {objections[0]}:"]
        )
        lines.append('    raise ValueError("this code was written for other entries or settings")')
        owners: dict[Path, list[Node]] = {}
        for node, path in containers.paths.items():
            owners.setdefault(path[:-1], []).append(node)
        for nodes in owners.values():
            for start in range(0, len(nodes), _ENTRIES_IN_A_LINE):
                some = nodes[start : start + _ENTRIES_IN_A_LINE]
                entries = (subscripted(containers.paths[node]) for node in some)
                lines += listed(f"{', '.join(self._named(some))} = ", entries)
        return lines

    def _function(self) -> list[str]:
        parameters = [*self.inputs, "dout"] if self.plan.upstream else self.inputs
        body = [
            *self._conversion(),
            "# forward",
            *self._forward(),
            "",
            "# backward",
            *self._commented(self.plan.backward),
            *listed("return ", [self.output, *self.gradients]),
        ]
        return [
            *listed("def value_and_grad", parameters + self.settings, ":", True),
            *indented(body),
        ]

    def _goal(self, goal: Goal) -> list[str]:
        plan = self.plan
        parameters = [*self.inputs, *self._named(plan.derivation.parameters), *self.settings]
        body = [f'"""{goal.summary}"""', *self._conversion(), *self._forward()]
        body += [*self._commented(plan.backward), f"return {self.output}"]
        return [*listed(f"def {goal.name}", parameters, ":", True), *indented(body)]

    def _passes(self, owner: list[str], cache: str) -> tuple[list[str], list[str]]:
        plan = self.plan
        kept = self._cached()
        forward = [*self._conversion(), *self._forward()]
        forward += listed(f"{cache} = ", kept) if kept else [f"{cache} = None"]
        forward.append(f"return {self.output}" if owner else f"return {self.returned}, cache")
        backward = listed("", kept, f" = {cache}") if kept else []
        backward += [*self._upstream_conversion(), *self._commented(plan.backward)]
        backward += listed("return ", self.gradients)
        parameters = "self, dout" if owner else "dout, cache"
        return (
            [
                *listed("def forward", owner + self.inputs + self.settings, ":", True),
                *indented(forward),
            ],
            [f"def backward({parameters}):", *indented(backward)],
        )

    def _cached(self) -> list[str]:
        """The output too, for `dout` to be compared with."""
        output = [self.output] if self.plan.output.shape else []
        return list(dict.fromkeys([*self.plan.cached, *output]))

    def _conversion(self) -> list[str]:
        """Lists and whole numbers become float arrays, and other shapes are refused."""
        if self.plan.library == "math":
            return self._unpacking()
        given = self.plan.checks.given
        lines = checking("arrays", self._named(node for node, _ in given), spelt(given), True)
        return [*self._unpacking(), *lines, *self._whole_inputs(), ""]

    def _whole_inputs(self) -> list[str]:
        indices = self._named(n for n in self.plan.program.inputs if n.kind != "real" and n.shape)
        return [f"{name} = np.asarray({name})" for name in indices]

    def _upstream_conversion(self) -> list[str]:
        if self.plan.library == "math":
            return []
        word = "".join(map(chr, range(ord("a"), ord("a") + len(self.plan.output.shape))))
        lines = checking("arrays", ["dout"], word or "-", True)
        if word:
            lines += checking("expect", ["dout", self.output], f"{word} {word}", False)
        return [*lines, ""]

    def _forward(self) -> list[str]:
        lines, printer = self._commented(self.plan.forward), self.plan.printer
        for counters, words in self.plan.checks.computed.items():
            names = [printer.text(node) for node, _ in words]
            check = checking("expect", names, spelt(words), False)
            have_run = " and ".join(map(printer.spelt_out, counters))
            lines += [f"if {have_run}:", *indented(check)] if counters else check
        return lines

    def _commented(self, lines: Sequence[Line]) -> list[str]:
        commented = []
        for line in lines:
            notes = [f"({line.number})" if line.number else "no effect on the output"]
            notes = [] if self.plan.goal else notes
            notes += [str(line.node.shape)] if line.node.shape else []
            noted = f"{line.code:<{self.column}}  # {'  '.join(notes)}"
            commented.append(line.code if line.is_frame or not notes else noted)
        return commented
