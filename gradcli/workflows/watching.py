"""The loss and the named stages of a trained source, on its own data and on other data."""

import difflib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gradcli.core.errors import GradError
from gradcli.core.point import Point
from gradcli.core.report import Array
from gradcli.core.trees import exact_name, path_of
from gradcli.emit.containers import Containers
from gradcli.emit.run import arguments, upstream
from gradcli.graph.nodes import Node, Program, evaluate
from gradcli.graph.unrolling import Unrolled
from gradcli.read.given import Given
from gradcli.workflows.analysis import Compiled
from gradcli.workflows.reading import Readable, Reading


class StageWatch:
    """Reads the source again for each set of data, since its sizes may decide what is read."""

    def __init__(
        self, source: Readable, point: Point, origin: str, program: Program, names: Sequence[str]
    ) -> None:
        self._source, self._point, self._origin = source, point, origin
        self._program, self._names = program, names
        self._paths = Containers(program).paths
        for name in names:
            _stage(program, name)

    def test_data(self, specs: Sequence[str]) -> dict[Node, Any]:
        """What the files give for the inputs that are not trained."""
        given = Given(Point(self._point.other_values(specs)), "").values
        fixed = [node for node in self._program.inputs if node not in self._program.wrt]
        data = {node: given[node.name] for node in fixed if node.name in given}
        if not data:
            listed = ", ".join(node.name for node in fixed[:12]) or "none; choose with --wrt"
            raise GradError(
                f"--test gives {', '.join(list(given)[:12])}, but the source's untrained inputs "
                f"are {listed}"
            )
        unnumbered = Point(data=tuple(specs)).labels().keys() - self._point.labels().keys()
        for node in fixed:
            if node.name in unnumbered:
                raise GradError(
                    f"--test gives {node.name} as text labels, whose numbers are not known; "
                    "give the table that was trained on with --data too"
                )
            partners = [other.name for other in data if _has_same_samples(node, other)]
            if node not in data and partners:
                raise GradError(
                    f"--test gives {partners[0]} but not {node.name}, "
                    "which would keep its training values"
                )
        return data

    def measure(self, values: Mapping[Node, Any]) -> tuple[float, dict[str, Array]]:
        """The loss and the watched stages, with these values in place of the point's."""
        drawn = {node: node.value for node in self._program.drawn}
        named = {
            exact_name(self._paths.get(node, path_of(node.name))): value
            for node, value in {**drawn, **values}.items()
        }
        replaced = set(map(path_of, named))
        shapes = {n: shape for n, shape in self._point.shapes.items() if path_of(n) not in replaced}
        point = replace(self._point, values=self._point.values | named, shapes=shapes)
        reading = Reading(self._source, point, self._origin)
        program = reading.program
        with reading.located(), np.errstate(all="ignore"):
            # The emitted code's loss stays finite where the source, read literally, saturates.
            compiled = Compiled(program, point.seed)
            plan = compiled.plan
            loss = compiled.runner.run(arguments(plan), upstream(plan)).value(plan.output)
            stages = {name: _stage(program, name) for name in self._names}
            return float(loss), {
                name: np.asarray(loss if node is program.output else _value(node), float)
                for name, node in stages.items()
            }


def _stage(program: Program, name: str) -> Node:
    # A function's variables live on only as the names of the stages that the loss needs.
    counts = Counter(node.name for node in program.nodes)
    latest = {node.name: node for node in program.nodes if node.name and counts[node.name] == 1}
    latest.update(program.variables)
    if name in latest:
        return latest[name]
    nearest = difflib.get_close_matches(name, latest, 1)
    advice = f"did you mean {nearest[0]}?" if nearest else "name one outside any function"
    raise GradError(f"--watch {name}: the source has no stage of that name; {advice}")


def _value(node: Node) -> Any:
    return evaluate(Unrolled([node]).of[node])


def _has_same_samples(node: Node, other: Node) -> bool:
    """Samples are rows, or else columns over one row of labels."""
    if not node.shape or not other.shape:
        return False
    return node.shape[0] == other.shape[0] or node.shape == (1, other.shape[-1])
