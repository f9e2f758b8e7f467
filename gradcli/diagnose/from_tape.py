"""Turn taped runs of a Python forward and backward pass into what `blame` reads."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gradcli.core.gradient_names import bare_name, variable_of
from gradcli.core.report import Array, Shape
from gradcli.diagnose.blame import Diagnosis, blame
from gradcli.diagnose.hints import axis_sizes
from gradcli.diagnose.instrument import instrumented
from gradcli.diagnose.nudged_truth import MeasuredTruth, Nudge
from gradcli.diagnose.recognise import Fingerprint, Recogniser
from gradcli.diagnose.rules import rule_results
from gradcli.diagnose.tape import Event, Moment, PythonTape
from gradcli.diagnose.truth import VariableTruth
from gradcli.diagnose.waypoints import BackwardLine

ROUNDS = 4  # a slip in a loop shows in the first rounds, whichever way the loop runs
RECOGNITION_WORK = 60_000  # nudges, times the values that each run passes


class WrongResult(NamedTuple):
    """A gradient that failed its check."""

    name: str  # for a gradient that the code leaves unnamed
    claimed: Array
    value: Array  # of the input
    nudge: Nudge
    suspect: Shape | None

    def truth(self, uses: Sequence[tuple[Nudge, int]] = ()) -> VariableTruth:
        return MeasuredTruth(self.value, self.nudge, uses, self.suspect)


def trace(
    output: Callable[[], float],
    gradients: Callable[[], object],
    results: Sequence[WrongResult],
    file: str,
) -> Diagnosis:
    """`output` runs the forward pass to one number, and `gradients` differentiates that number."""
    with instrumented(lambda: (output(), gradients()), file) as tape:
        forward = _Forward(tape, output)
        made = _assignments(tape.record(gradients), forward)
        assignments = list(made.values())
        wrong = {
            origin: result.truth(forward.uses_of_input(result.value))
            for result in results
            if (origin := _origin(result, assignments))
        }
        wrong = wrong or _wrong_in_rules(made, forward)
        sizes = axis_sizes(event.value.shape for event in forward.events)
        return blame(assignments, wrong, sizes, forward.recogniser().match)


class _Forward:
    """The run that gives the output. One function may hold the backward pass too."""

    def __init__(self, tape: PythonTape, output: Callable[[], float]) -> None:
        self._tape = tape
        self._output = output
        self.events = [e for e in tape.record(output) if e.value.dtype.kind == "f"]
        self._names = {bare_name(event.name) for event in self.events}
        self._unnudged = self._run((), np.zeros(()))
        self._first_at_tap = {e.moment[0]: e for e in reversed(self.events) if e.moment}
        self._matters: dict[int, bool] = {}
        self._rounds = Counter(event.tap for event in self.events if event.moment)
        self._truths: dict[Event, VariableTruth] = {}
        self._variables = self._forward_variables()
        self._layer_inputs: dict[int | None, list[Event]] = {}
        for event in self.events:
            if event.tap.kind == "parameter" and event.tap.function == "forward":
                self._layer_inputs.setdefault(event.layer, []).append(event)

    def _run(self, moments: Collection[Moment], offset: Array) -> float:
        with self._tape.nudging(moments, offset):
            return self._output()

    def feeds_output(self, tap: int) -> bool:
        """Tells a grid spacing named dx from a gradient."""
        if tap not in self._matters:
            event = self._first_at_tap.get(tap)
            self._matters[tap] = event is not None and self._moves_output(event)
        return self._matters[tap]

    def _moves_output(self, event: Event) -> bool:
        jitter = np.random.default_rng(0).uniform(1e-3, 2e-3, event.value.shape)
        offset = np.nan_to_num(jitter * np.where(event.value == 0, 1.0, event.value))
        return self._nudge(event)(offset) != self._unnudged

    def _nudge(self, event: Event) -> Nudge:
        return partial(self._run, [event.moment] if event.moment else dict(event.uses))

    def _uses(self, event: Event) -> list[tuple[Nudge, int]]:
        return [(partial(self._run, [moment]), line) for moment, line in event.uses]

    def recogniser(self) -> Recogniser:
        """A backward pass begins with the last values, so those are the first to be measured."""
        fingerprints = [
            Fingerprint(event.value, self._nudge(event), [use for use, _ in self._uses(event)])
            for event in reversed(self.events)
            if event.value.size and self._is_worth_measuring(event)
        ]
        return Recogniser(fingerprints, RECOGNITION_WORK // max(len(self.events), 1))

    def _is_worth_measuring(self, event: Event) -> bool:
        if event.moment is None:
            return bool(event.uses)
        return event.moment[1] >= 0 and self.feeds_output(event.moment[0])

    def uses_of_input(self, value: Array) -> list[tuple[Nudge, int]]:
        holders = [event for event in self.events if np.array_equal(event.value, value)]
        return [use for event in holders for use in self._uses(event)]

    def truths_for(self, gradient: Event) -> list[VariableTruth]:
        """What a gradient may be of. The value that a backward pass meets first comes last."""
        assert gradient.moment
        tap, passes = gradient.moment
        name = gradient.tap.kind != "part" and variable_of(gradient.name, self._variables)
        if not name or self.feeds_output(tap):
            return []
        # In relu_backward, dx is for the x of relu_forward, and not for every x.
        partner = gradient.tap.function.replace("backward", "forward")
        values = self._variables[name]
        values = [event for event in values if event.layer == gradient.layer] or values
        values = [event for event in values if event.tap.function == partner] or values
        if passes >= ROUNDS - 1 and any(self._is_in_long_loop(event) for event in values):
            return []
        first, last = values[0], values[-1]
        is_loop = first.tap == last.tap and first.tap.kind != "parameter"
        # Rounds that do not build on each other are usually taken in their own order again.
        in_order = is_loop and not _depends_on(last, first)
        return [self.truth(event) for event in (reversed(values) if in_order else values)]

    def inputs_behind(self, returned: Event) -> list[Event]:
        """A sublayer's backward pass returns the gradient of its one input, whatever its name."""
        if not (returned.tap.is_returned and returned.tap.function == "backward"):
            return []
        inputs = self._layer_inputs.get(returned.layer, []) if returned.layer else []
        fits = all(each.value.shape == returned.value.shape for each in inputs)
        return inputs if fits and len({each.tap for each in inputs}) == 1 else []

    def truth(self, event: Event) -> VariableTruth:
        if event not in self._truths:
            self._truths[event] = MeasuredTruth(event.value, self._nudge(event), self._uses(event))
            self._truths[event].is_unnamed = event.tap.kind == "part"
        return self._truths[event]

    def _is_in_long_loop(self, event: Event) -> bool:
        return self._rounds[event.tap] > 2 * ROUNDS

    def _forward_variables(self) -> dict[str, list[Event]]:
        """The values that each name held; of a long loop, only those of its two ends."""
        # The entries of an array that is filled in a loop have no one moment to be nudged at.
        filled = {e.name for e in self.events if e.is_piece and self._rounds[e.tap] > 1}
        found: dict[str, list[Event]] = {}
        backward_began = False
        for event in self.events:
            if not event.name or _is_kept_copy(event):
                continue
            tap, passes = event.moment or (None, 0)
            if tap is not None and event.tap.kind != "parameter":
                may_be_backward = backward_began or variable_of(event.name, self._names)
                if may_be_backward and not self.feeds_output(tap):
                    backward_began = True
                    continue
            is_midway = ROUNDS <= passes < self._rounds[event.tap] - ROUNDS
            if event.name not in filled and passes >= 0 and event.value.size and not is_midway:
                found.setdefault(bare_name(event.name), []).append(event)
        return found


def _is_kept_copy(event: Event) -> bool:
    """`self.h = h` keeps a value for the backward pass, and makes no second variable."""
    source = _handed_from(event)
    if source is None or event.uses or event.tap.kind != "assignment":
        return False
    return source.name != event.name and bare_name(source.name) == bare_name(event.name)


def _depends_on(later: Event, earlier: Event) -> bool:
    pending, seen = [later], {later}
    while pending and earlier not in seen:
        fresh = set(pending.pop().reads) - seen
        seen |= fresh
        pending += fresh
    return earlier in seen


def _assignments(events: Sequence[Event], forward: _Forward) -> dict[Event, BackwardLine]:
    made: dict[Event, BackwardLine] = {}
    judged: set[Event] = set()  # what sublayers returned, and the names that only received it
    for event in events:
        if event.moment is None or event.tap.kind == "probe":
            continue
        tap, name = event.tap, "" if event.tap.kind == "part" else event.name
        made[event] = BackwardLine(
            tap.line,
            name,
            event.value,
            forward.truths_for(event),
            reads=[made[source] for source in event.reads if source in made],
            text=tap.text,
            file=tap.file,
            scope=event.scope if name else event,
            is_given=tap.kind == "parameter",
            is_piece=event.is_piece,
            shared_with=event.shared_with,
            is_forward=tap.kind != "parameter" and forward.feeds_output(event.moment[0]),
        )
        if inputs := forward.inputs_behind(event):
            origin = made[maker := _maker(event)]
            origin.name = origin.name or f"d{inputs[0].name}"
            origin.truths = [forward.truth(each) for each in inputs]
            judged.update((event, maker, *filter(None, [_handed_from(event)])))
        elif _handed_from(event) in judged:
            made[event].truths = ()
            judged.add(event)
    return made


def _wrong_in_rules(
    made: dict[Event, BackwardLine], forward: _Forward
) -> dict[BackwardLine, VariableTruth]:
    """Where an engine made the failed gradients, the wrong results of the rules that it called."""
    wrong = {}
    for result, argument in rule_results(forward.events, list(made)):
        if not (truth := forward.truth(argument)).is_matched_by(result.value):
            origin = made[_maker(result)]
            origin.name = origin.name or f"d{argument.name}"
            wrong[origin] = truth
    return wrong


def _maker(event: Event) -> Event:
    """Where a returned value was computed, if that was in the same backward pass."""
    while source := _handed_from(event):
        if source.layer != event.layer or source.moment is None or source.tap.kind == "parameter":
            break
        event = source
    return event


def _handed_from(event: Event) -> Event | None:
    """The event whose very value this one only takes over."""
    is_handed = len(event.reads) == 1 and event.reads[0].holder is event.holder
    return (
        event.reads[0] if is_handed and not event.is_piece and event.tap.kind != "update" else None
    )


def _origin(result: WrongResult, assignments: Sequence[BackwardLine]) -> BackwardLine | None:
    """The assignment that made a result, found by its value, whatever it was returned in."""
    claimed = result.claimed.ravel()
    equal = [a for a in assignments if np.array_equal(a.value.ravel(), claimed, equal_nan=True)]
    named = [
        a for a in equal if not a.is_given and variable_of(a.name, [result.name.removeprefix("d")])
    ]
    if not equal:
        return None
    origin = (named or equal)[-1]
    while len(origin.reads) == 1 and origin.reads[0] in equal and _hands_back(origin):
        origin = origin.reads[0]
    origin.name = origin.name or result.name
    return origin


def _hands_back(assignment: BackwardLine) -> bool:
    """Whether it only returns or receives a result, and no other gradient by mistake."""
    source = assignment.reads[0]
    is_return = assignment.scope is not source.scope
    is_other = source.is_given or any(truth.is_matched_by(source.value) for truth in source.truths)
    return is_return and not is_other
