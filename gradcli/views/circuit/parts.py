"""The gates, forks and wires of a report, with the words and numbers that label them."""

import re
from dataclasses import dataclass, field
from itertools import groupby

from rich.cells import cell_len

from gradcli.core.report import (
    Array,
    GateReport,
    GradReport,
    Holder,
    LoopReport,
    Operand,
    StageReport,
)
from gradcli.gates import GATES
from gradcli.views.numbers import norm, number, shape_text, summary

LEGEND = ("value above each wire", "gradient below")
COLOURS = {"ink": "#1f2328", "note": "#57606a", "gate": "#f0f4f9"}
COLOURS |= {"value": "#116329", "gradient": "#cf222e"}
LONGEST_SYMBOL = 13
_DIGITS = 3
_LONGEST_VECTOR = 16
_MOST_TERMS = 6
_MOST_LOOP_LINES = 12
_LAST_SUBSCRIPT = re.compile(r"\[(?:[^][]|\[[^][]*\])*\]$")


@dataclass(eq=False)
class Part:
    """The gates of one line, or the fork at which a value goes to several gates."""

    symbol: str  # empty for a fork
    statement: str = ""
    commutes: bool = False  # else its operands arrive in order, from the top
    inputs: list["Wire"] = field(default_factory=list)
    outputs: list["Wire"] = field(default_factory=list)

    @property
    def is_fork(self) -> bool:
        return not self.symbol


@dataclass(eq=False)
class Wire:
    name: str  # with an array's shape
    value: str
    gradient: str  # empty where none flows
    source: Part | None  # None for an input
    target: Part | None  # None for the output


@dataclass
class Circuit:
    parts: list[Part]  # each after those that feed it
    wires: list[Wire]
    notes: list[str]


def _amount(value: Array | None) -> str:
    if value is None:
        return ""
    if value.ndim and value.dtype.kind == "i":
        return f"{number(value.min())} to {number(value.max())}"
    text = summary(value, _DIGITS)
    return text if len(text) <= _LONGEST_VECTOR else f"norm {number(norm(value), _DIGITS)}"


def _sizes(report: GradReport) -> dict[str, str]:
    """Sizes, and the numbers made from them alone. Like constants, they need no wire."""
    sizes: dict[str, str] = {}
    for stage in report.stages[:-1]:
        is_given = all(each.is_constant or each.name in sizes for each in stage.operands)
        follows = is_given and any(each.name in sizes for each in stage.operands)
        if stage.gate == "size" or (follows and not stage.value.ndim and not stage.loop):
            sizes[stage.name] = number(stage.value, 6)
    return sizes


def _constant(operand: Operand) -> str:
    text = operand.name.replace("math.", "").replace("np.", "")
    is_plain = operand.is_constant and text.isalnum() and len(text) <= 6
    return text if is_plain else number(operand.value, _DIGITS)


def _is_given(operand: Operand, sizes: dict[str, str]) -> bool:
    return operand.is_constant or operand.name in sizes


def _is_constant(use: GateReport, sizes: dict[str, str]) -> bool:
    """Arithmetic on sizes, such as the 2*H of a slice."""
    return not use.value.ndim and all(_is_given(each, sizes) for each in use.operands)


def _wired(stage: StageReport, sizes: dict[str, str]) -> list[Operand]:
    wired = (each for each in stage.operands if not _is_given(each, sizes))
    return [each for each in wired if each.is_read or each.gradient is not None]


def _symbol(use: GateReport, sizes: dict[str, str]) -> str:
    """What a gate does, with its constants written in, as in +1 and max(0,·)."""
    record = GATES[use.gate]
    if use.gate == "index" and (subscript := _LAST_SUBSCRIPT.search(use.code.replace(" ", ""))):
        return re.sub(r"\w+", lambda word: sizes.get(word[0], word[0]), subscript[0])
    name = record.symbol or record.name
    slots = [_constant(each) if _is_given(each, sizes) else "·" for each in use.operands]
    if set(slots) <= {"·"} or not record.elementwise:
        return name
    if name.isidentifier() or len(slots) != 2:
        return f"{name}({','.join(slots)})"
    left, right = slots[::-1] if record.commutes and slots[1] == "·" else slots
    return f"{left.strip('·')}{name}{right}"


class _Wiring:
    def __init__(self, report: GradReport) -> None:
        self.circuit = Circuit([], [], [])
        self._sizes = _sizes(report)
        self._uses: dict[Holder, list[Operand]] = {report.stages[-1].holder: []}
        for stage in reversed(report.stages):
            if stage.holder in self._uses or stage.loop:
                for operand in reversed(_wired(stage, self._sizes)):
                    self._uses.setdefault(operand.source, []).insert(0, operand)
        self._arriving: dict[Operand, Wire] = {}
        for each in report.inputs:
            if Holder(each.variable) in self._uses:
                gradient = report.checks[each.name].backprop if each.name in report.checks else None
                self._send(Holder(each.variable), each.name, each.value, gradient, None)
        for loop, group in groupby(report.stages, lambda stage: stage.loop):
            stages = list(group)
            used = [stage for stage in stages if stage.holder in self._uses]
            source = self._loop(loop, stages[0], used) if loop else None
            for stage in used:
                gate = source or self._gate(stage)
                self._send(stage.holder, stage.name, stage.value, stage.gradient, gate)

    def _loop(self, loop: LoopReport, first: StageReport, used: list[StageReport]) -> Part:
        """One gate. Several results leave it on one wire, which then parts."""
        gate = self._wired_in(Part(f"loop ×{loop.rounds}", loop.head, commutes=True), first)
        body = "; ".join(line.code.strip() for line in loop.forward[1 : _MOST_LOOP_LINES + 1])
        more = "; ..." if loop.forward[_MOST_LOOP_LINES + 1 :] else ""
        self.circuit.notes.append(f"The loop: {loop.head} {body.replace(':;', ':')}{more}")
        if len(used) < 2:
            return gate
        parting = Part("")
        bundle = Wire(", ".join(stage.name for stage in used), "", "", gate, parting)
        gate.outputs.append(bundle)
        parting.inputs.append(bundle)
        self.circuit.wires.append(bundle)
        self.circuit.parts.append(parting)
        return parting

    def _gate(self, stage: StageReport) -> Part:
        *inner, outer = stage.gates
        shown = [*(use for use in inner if not _is_constant(use, self._sizes)), outer]
        symbol = " ".join(_symbol(use, self._sizes) for use in shown)
        if len(stage.gates) == 1:
            gate = Part(symbol, stage.code, GATES[stage.gate].commutes)
        else:  # the symbols alone do not say which operand goes to which gate
            is_short = cell_len(symbol) <= LONGEST_SYMBOL
            gate = Part(symbol if is_short else f"stage {stage.number}", stage.code)
            self.circuit.notes.append(f"Stage {stage.number}: {stage.code}")
        return self._wired_in(gate, stage)

    def _wired_in(self, gate: Part, stage: StageReport) -> Part:
        gate.inputs = [self._arriving[each] for each in _wired(stage, self._sizes)]
        for wire in gate.inputs:
            wire.target = gate
        self.circuit.parts.append(gate)
        return gate

    def _wire(self, name: str, value: Array, gradient: str, source: Part | None) -> Wire:
        label = f"{name} ({shape_text(value.shape)})" if value.ndim else name
        wire = Wire(label, _amount(value), gradient, source, None)
        self.circuit.wires.append(wire)
        if source:
            source.outputs.append(wire)
        return wire

    def _send(
        self, holder: Holder, name: str, value: Array, gradient: Array | None, source: Part | None
    ) -> None:
        trunk = self._wire(name, value, _amount(gradient), source)
        branches = self._uses[holder]
        if len(branches) < 2:
            self._arriving.update(dict.fromkeys(branches, trunk))
            return
        trunk.target = fork = Part("", inputs=[trunk])
        self.circuit.parts.append(fork)
        shares = [operand.gradient for operand in branches if operand.gradient is not None]
        for operand in branches:
            share = _amount(operand.gradient)
            if share and len(shares) > 1:
                share = f"+= {share}"
            self._arriving[operand] = self._wire(name, value, share, fork)
        if len(shares) > 1:
            is_short = not value.ndim and len(shares) <= _MOST_TERMS
            terms = " + ".join(map(_amount, shares)).replace("+ -", "- ")
            total = f": {terms} = {trunk.gradient}" if is_short else ""
            self.circuit.notes.append(f"The fork at {name} adds its {len(shares)} branches{total}.")


def circuit_of(report: GradReport) -> Circuit:
    circuit = _Wiring(report).circuit
    if drawn := [each.name for each in report.inputs if each.drawn]:
        listed = ", ".join(drawn) if len(drawn) <= _MOST_TERMS else f"{len(drawn)} inputs"
        circuit.notes.append(f"Drawn at random: {listed}.")
    if report.upstream is not None:
        circuit.notes.append("The output is an array, so its own gradient is drawn at random.")
    # A picture of gradients that did not pass must say so itself.
    doubts = [(name, c) for name, c in report.checks.items() if c.status != "pass"]
    circuit.notes += [f"{name}: {c.status}. {c.note}".strip() for name, c in doubts[:_MOST_TERMS]]
    if report.note:
        circuit.notes.append(report.note)
    return circuit


def clipped(text: str, most_cells: int) -> str:
    """Long names tend to differ at their ends, so it is the middle that goes."""
    kept = min(len(text), most_cells)
    short = text
    while cell_len(short) > most_cells:
        kept -= 1
        short = f"{text[: kept // 2]}…{text[len(text) - (kept + 1) // 2 :]}"
    return short
