"""Products with a Jacobian, from either side, and the flat vectors that optimisers work with."""

from collections.abc import Mapping, Sequence

from gradcli.graph.nodes import Node, with_their_loops
from gradcli.transform.derivation import Derivation
from gradcli.transform.flats import beside_flats
from gradcli.transform.reverse import reverse, varied_by


def pulled_back(
    derivation: Derivation, seeds: Mapping[Node, Node], wanted: Sequence[Node] | None = None
) -> dict[Node, Node]:
    """The gradient of the sum of each node times its seed; by default, by the wanted inputs."""
    build, wanted = derivation.build, wanted or derivation.program.wrt
    nodes = sorted(with_their_loops(seeds), key=lambda node: node.turn)
    build.flat |= beside_flats(nodes)
    tape = reverse(build, nodes, seeds, varied_by(nodes, wanted))
    derivation.later_tapes.append(tape)
    with derivation.assembling():
        return {node: tape.totals.get(node) or build.zero(node) for node in wanted}


def pushed_forward(
    derivation: Derivation, outputs: Sequence[Node], tangents: Mapping[Node, Node]
) -> list[Node]:
    """How the outputs change as inputs change by `tangents`.

    A pull-back is linear in its seeds, so its own pull-back by those seeds is this product, and
    no longer depends on them.
    """
    build = derivation.build
    with derivation.assembling():
        seeds = [build.variable_for(build.zero(output), output) for output in outputs]
    gradients = pulled_back(derivation, dict(zip(outputs, seeds, strict=True)), list(tangents))
    with derivation.assembling():
        weighted = {build.variable_for(gradients[node], node): v for node, v in tangents.items()}
    return list(pulled_back(derivation, weighted, seeds).values())


def packed(derivation: Derivation, parts: Sequence[Node]) -> Node:
    """The entries of several values, in one vector."""
    add = derivation.build.add
    with derivation.assembling():
        if not any(part.shape for part in parts):
            return add("stack", *parts, axis=0)
        rows = [p if len(p.shape) == 1 else add("reshape", p, shape=(-1,)) for p in parts]
        return add("concatenate", *rows, axis=0) if rows[1:] else rows[0]


def unpacked(derivation: Derivation, vector: Node, like: Sequence[Node]) -> list[Node]:
    """The reverse of `packed`."""
    build = derivation.build
    if len(like) == len(like[0].shape) == 1:
        derivation.sizes.assume_same(vector, like[0])
        return [vector]
    parts, start = [], build.graph.constant(0)
    with derivation.assembling():
        for node in like:
            size = build.size(node, None) if node.shape else build.graph.constant(1)
            stop = size if start.is_literal(0) else build.add("add", start, size)
            names = {
                "v": vector,
                "a": node,
                "start": start,
                "stop": None if node is like[-1] else stop,
            }
            text = "reshape(v[start:stop], shape=a.shape)" if node.shape else "v[start]"
            parts.append(build.expand(text, names))
            start = stop
    return parts
