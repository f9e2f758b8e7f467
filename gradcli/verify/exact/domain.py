"""Finds the stage at which a point leaves the domain, and draws points that do not."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import Any

import numpy as np

from gradcli.core.errors import GradError
from gradcli.core.point import name_seed
from gradcli.graph.nodes import Node, Program, sketch
from gradcli.verify.draws import SOURCE_DRAWS, positive_definite, typable
from gradcli.verify.exact.arithmetic import Double
from gradcli.verify.exact.evaluation import Evaluation
from gradcli.verify.exact.lowering import Lowered

_ATTEMPTS = 200
_MOST_ENTRIES_TRIED = 2e7


def undefined_stage(at: Evaluation, output: Node) -> tuple[GradError, bool]:
    """The error for an output that is NaN, found by following the NaN back to where it began.

    Also whether the stage is right on the edge of its domain, where rounding may have put it.
    """
    node, index = output, _first_nan(at.values[output])
    while True:
        if node.gate.elementwise:
            spots = [(o, _within(index or (), o.shape)) for o in node.operands]
            entries = [np.asarray(at.values[operand])[spot] for operand, spot in spots]
            if node.gate.name == "where" and entries[0] == entries[0]:
                node, index = spots[1 if entries[0] else 2]
                continue
            undefined = [spot for spot, entry in zip(spots, entries, strict=True) if entry != entry]
        else:
            entries = []
            found = [(operand, _first_nan(at.values[operand])) for operand in node.operands]
            undefined = [(operand, spot) for operand, spot in found if spot is not None]
        if not undefined:
            on_edge = not entries or any(abs(entry) in (0, 1) for entry in entries)
            return _error(node, entries, index or ()), on_edge
        node, index = undefined[0]


def _first_nan(value: Any) -> tuple[int, ...] | None:
    spots = np.argwhere(np.asarray(value != value))
    return tuple(map(int, spots[0])) if len(spots) else None


def _within(index: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(
        min(i, n - 1) for i, n in zip(index[len(index) - len(shape) :], shape, strict=True)
    )


def _error(node: Node, entries: list[Any], index: tuple[int, ...]) -> GradError:
    typed, domain = node.origin or node, node.gate.domain
    stage = sketch(typed, own_name=False)
    stage = f"{typed.name} = {stage}" if typed.name else stage
    infinite = any(abs(entry) == np.inf for entry in entries)
    if domain is None or infinite or (entries and domain.holds(*entries)):
        return GradError(f"{stage} is too large for float64", typed.place)
    shown = " and ".join(f"{float(entry):.6g}" for entry in entries)
    where = f" at entry {list(index)}" if index and entries else ""
    got = f", but gets {shown}{where}" if entries else ""
    return GradError(f"outside the domain: {stage} needs {domain.needs}{got}", typed.place)


def _inside(lowered: Lowered) -> bool:
    with np.errstate(all="ignore"):
        value = Evaluation(lowered.nodes, Double()).values[lowered.nodes[-1]]
    return bool(np.isfinite(value).all())


def _settle_on(lowered: Lowered, nodes: Sequence[Node], tries: Iterator[list[Any]]) -> bool:
    """Give the nodes the first values that lie inside the domain."""
    work = sum(node.size + 300 for node in lowered.nodes)
    attempts = max(8, min(_ATTEMPTS, int(_MOST_ENTRIES_TRIED / work)))
    for values in islice(tries, attempts):
        for node, value in zip(nodes, values, strict=True):
            node.value = np.asarray(value)
        if _inside(lowered):
            return True
    return False


def draw_missing(program: Program, lowered: Lowered, seed: int) -> None:
    """Standard normal values where those fit the domain, and else values from other ranges."""
    nodes = [node for node in program.drawn if node.value is None]

    def tries() -> Iterator[list[Any]]:
        generators = {node: np.random.default_rng(name_seed(seed, node.name)) for node in nodes}
        for attempt in count():
            yield [_draw(node, generators[node], attempt) for node in nodes]

    def definite_tries() -> Iterator[list[Any]]:
        """A large matrix is never positive definite by chance."""
        random = np.random.default_rng(seed)
        while any(node.shape[1:] for node in nodes):
            yield [typable(positive_definite(random, node.shape), 3) for node in nodes]

    if nodes and not any(_settle_on(lowered, nodes, each()) for each in (tries, definite_tries)):
        # The first draw is the one to explain, or to go on with if only float64 is the trouble.
        for node, value in zip(nodes, next(tries()), strict=True):
            node.value = value


def _draw(node: Node, random: np.random.Generator, attempt: int) -> Any:
    """All inputs take each draw in turn, and then each takes any."""
    number = attempt if attempt < len(SOURCE_DRAWS) else random.integers(len(SOURCE_DRAWS))
    return typable(SOURCE_DRAWS[number](random, node.shape), 3)


def move_inputs(
    nodes: Sequence[Node], home: Sequence[Any], lowered: Lowered, seed: list[int]
) -> bool:
    """Give the nodes seeded values of the size of those at `home`, inside the domain."""
    generator = np.random.default_rng(seed)

    def near(value: Any, attempt: int) -> Any:
        noise = generator.standard_normal(value.shape)
        if attempt < 4:
            return noise * (np.abs(value).mean() or 1.0) * 1.25
        return value * (1 + noise * 0.7 ** (attempt - 2))

    tries = ([near(value, attempt) for value in home] for attempt in count())
    return _settle_on(lowered, nodes, tries)
