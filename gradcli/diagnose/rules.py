"""A `backward` that an engine calls: its results are gradients of values inside the model."""

from collections.abc import Iterator, Sequence

from gradcli.diagnose.tape import Event


def rule_results(
    forward: Sequence[Event], backward: Sequence[Event]
) -> Iterator[tuple[Event, Event]]:
    """Each value that a class's `backward` returns, with the argument of `forward` it is for."""
    arguments = [e for e in forward if e.tap.kind == "parameter" and e.tap.function == "forward"]
    for result in backward:
        tap = result.tap
        if tap.function != "backward" or tap.kind != "part" or tap.position is None:
            continue
        place = tap.file, tap.owner, tap.position
        calls = [e for e in arguments if (e.tap.file, e.tap.owner, e.tap.position) == place]
        # The engine meets the last call first.
        if result.moment and result.moment[1] < len(calls):
            yield result, calls[-1 - result.moment[1]]
