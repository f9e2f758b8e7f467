"""From a program as typed to its forward and backward lines."""

from dataclasses import dataclass
from typing import Literal

from gradcli.emit.driver import Backward
from gradcli.emit.forward import Forward
from gradcli.graph.nodes import Node, Program
from gradcli.transform.flats import Flatten, beside_flats
from gradcli.transform.fuse import Fuser
from gradcli.transform.guards import Guard, has_branches
from gradcli.transform.rewrite import Rewrite

Style = Literal["function", "layer", "gate"]
_FRAMES = {"function": (), "layer": ("dout", "cache"), "gate": ("dout", "self")}


@dataclass
class Plan:
    program: Program
    style: Style
    forward: Forward
    backward: Backward
    takes_upstream: bool
    rewrites: list[Rewrite]

    def counterpart(self, typed: Node) -> Node:
        for rewrite in self.rewrites:
            typed = rewrite.new.get(typed, typed)
        return typed


def make_plan(program: Program, style: Style = "function", fuse: bool = True) -> Plan:
    nodes = program.nodes
    rewrites: list[Rewrite] = []
    if fuse and any(
        node.gate.name in ("exp", "log", "log1p", "log_softmax", "logsumexp") for node in nodes
    ):
        rewrites.append(Fuser())
        nodes = rewrites[-1].run(nodes)
    if has_branches(nodes):
        rewrites.append(Guard(nodes))
        nodes = rewrites[-1].run(nodes)
    if flat := beside_flats(nodes):
        rewrites.append(Flatten(flat))
        nodes = rewrites[-1].run(nodes)
    takes_upstream = style != "function" or bool(program.output.shape)
    forward = Forward(nodes, program.inputs, _FRAMES[style] or ("dout",) * takes_upstream)
    backward = Backward(forward, nodes, program.wrt, "dout" if takes_upstream else None)
    return Plan(program, style, forward, backward, takes_upstream, rewrites)
