"""The circuit for Graphviz, which lays it out itself."""

from html import escape

from gradcli.views.circuit.parts import COLOURS, LEGEND, Circuit, Part, Wire


def _lines(*lines: tuple[str, str]) -> str:
    """An HTML-like label, of texts and their kinds."""
    shown = [f'<font color="{COLOURS[kind]}">{escape(text)}</font>' for text, kind in lines if text]
    return f"<{'<br/>'.join(shown)}>"


def _label(wire: Wire) -> str:
    name = wire.name if wire.source else ""  # an input's name is at the start of its wire
    return _lines((wire.value, "value"), (name, "ink"), (wire.gradient, "gradient"))


def _look(part: Part) -> str:
    if part.is_fork:
        return f'shape=point, width=0.1, fillcolor="{COLOURS["ink"]}"'
    shape = "circle" if len(part.symbol) <= 3 else "box"
    return f"shape={shape}, label={_lines((part.symbol, 'ink'))}"


def circuit_dot(circuit: Circuit) -> str:
    ids = {part: f"part{n}" for n, part in enumerate(circuit.parts)}
    inputs = {wire: f"input{n}" for n, wire in enumerate(circuit.wires) if not wire.source}
    notes = [(LEGEND[0].replace(" each wire", ""), "value"), (LEGEND[1], "gradient")]
    notes += [(note, "note") for note in circuit.notes]
    lines = [
        f'graph [rankdir=LR, bgcolor=white, fontname="monospace", label={_lines(*notes)}]',
        f'node [fontname="monospace", style="filled,rounded", fillcolor="{COLOURS["gate"]}"]',
        f'edge [fontname="monospace", fontsize=12, color="{COLOURS["note"]}", arrowsize=0.7]',
        *(
            f'{name} [shape=plain, style="", label={_lines((wire.name, "ink"))}]'
            for wire, name in inputs.items()
        ),
        f"{{rank=source; {'; '.join(inputs.values())}}}",
        *(f"{ids[part]} [{_look(part)}]" for part in circuit.parts),
        "output [shape=point, style=invis]",
    ]
    for wire in circuit.wires:
        target, more = wire.target, ""
        if target and target.is_fork:
            more = ", arrowhead=none"
        elif target and len(target.inputs) > 1 and not target.commutes:
            # Graphviz may bring operands in from any side, so they are numbered.
            more = (
                f", headlabel={target.inputs.index(wire) + 1}, labelfontsize=9, labeldistance=1.6"
            )
        start = ids[wire.source] if wire.source else inputs[wire]
        lines.append(
            f"{start} -> {ids[target] if target else 'output'} [label={_label(wire)}{more}]"
        )
    return "digraph circuit {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
