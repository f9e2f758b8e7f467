"""The circuit for Graphviz, which lays it out itself."""

from collections.abc import Iterator
from html import escape

from gradcli.views.circuit.parts import COLOURS, LEGEND, Circuit, Part, Wire


def _lines(*lines: tuple[str, str]) -> str:
    """An HTML-like label, of texts and their kinds."""
    shown = [f'<font color="{COLOURS[kind]}">{escape(text)}</font>' for text, kind in lines]
    return f"<{'<br/>'.join(shown)}>"


def _look(part: Part) -> str:
    if part.is_fork:
        return f'shape=point, width=0.1, color="{COLOURS["ink"]}"'
    shape = "circle" if len(part.symbol) <= 3 else "box"
    paint = f'style="filled,rounded", fillcolor="{COLOURS["gate"]}"'
    return f"shape={shape}, {paint}, label={_lines((part.symbol, 'ink'))}"


def _wire(wire: Wire, name: str, parts: dict[Part, str]) -> Iterator[str]:
    """Its labels are a node on the way, since Graphviz lets edges run through those of edges."""
    label = _lines((wire.value, "value"), (wire.name, "ink"), (wire.gradient or " ", "gradient"))
    yield f"{name} [shape=none, margin=0.04, width=0, label={label}]"
    if wire.source:
        yield f"{parts[wire.source]} -> {name}:w [arrowhead=none]"
    else:
        yield f"{{rank=source; {name}}}"
    target, head = wire.target, ""
    if target and target.is_fork:
        head = " [arrowhead=none]"
    elif target and len(target.inputs) > 1 and not target.commutes:
        # Graphviz may bring operands in from any side, so they are numbered.
        head = f" [headlabel={target.inputs.index(wire) + 1}, labeldistance=1.6]"
    yield f"{name}:e -> {parts[target] if target else 'output'}{head}"


def circuit_dot(circuit: Circuit) -> str:
    parts = {part: f"part{number}" for number, part in enumerate(circuit.parts)}
    notes = [(LEGEND[0], "value"), (LEGEND[1], "gradient"), *((n, "note") for n in circuit.notes)]
    lines = [
        "graph [rankdir=LR, ranksep=0.25, bgcolor=white, fontname=monospace, fontsize=11]",
        f"graph [label={_lines(*notes)}]",
        "node [fontname=monospace, fontsize=12]",
        f'edge [fontname=monospace, fontsize=9, color="{COLOURS["note"]}", arrowsize=0.7]',
        *(f"{name} [{_look(part)}]" for part, name in parts.items()),
        "output [shape=point, style=invis]",
    ]
    for number, wire in enumerate(circuit.wires):
        lines += _wire(wire, f"wire{number}", parts)
    return "digraph circuit {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
