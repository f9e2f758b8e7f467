"""Finds the user's gradient of an input that lies in a dict or a list."""

from collections import Counter
from collections.abc import Collection

from gradcli.core.gradient_names import holds_gradients, is_named_for, variable_of, weight_of
from gradcli.core.trees import Path, path_of
from gradcli.emit.containers import Containers
from gradcli.graph.nodes import Node, Program


def short_names(program: Program) -> dict[str, Node]:
    """What backward lines may call the entries: `W1` for params.W1, or a variable that holds it."""
    containers = Containers(program)
    counts = Counter(name for name, _ in program.variables)
    names = {
        name: node
        for node, name in containers.variables().items()
        # Whether W1 is layers[0].W or layers[1].W is not ours to guess.
        if name not in counts and all(isinstance(key, str) for key in containers.paths[node])
    }
    for name, node in program.variables:
        if node in containers.paths and counts[name] == 1:
            names[name] = node
    return names


def entry_gradients(program: Program, assigned: Collection[str]) -> dict[Node, str]:
    """A place in a container of gradients counts before a variable such as `dW1`."""
    names, paths = short_names(program), Containers(program).paths
    variables = {*names, *(name for name, _ in program.variables)}
    found = {}
    for gradient in sorted(assigned, key=lambda name: "[" in name):
        place = path_of(gradient)
        owners = [node for node, path in paths.items() if _mirrors(place, path)]
        if len(owners) == 1:
            found[owners[0]] = gradient
        elif not owners and (name := variable_of(gradient, variables)) in names:
            found[names[name]] = gradient
    return found


def _mirrors(place: Path, path: Path) -> bool:
    """Whether grads['dW1'] or dlayers[0][1] lies in its container as this input does in its own."""
    if holds_gradients(place[0]):
        wanted = path[1:] if len(place) == len(path) else path
    elif weight_of(place[0], path[:1]) or variable_of(place[0], [path[0].removesuffix("s")]):
        wanted = path[1:]
    else:
        return False
    return len(place) - 1 == len(wanted) and all(map(is_named_for, place[1:], wanted))
