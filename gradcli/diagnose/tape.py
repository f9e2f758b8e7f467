"""Record what a tapped function assigns and reads, or nudge one of those values as it passes."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from gradcli.core.report import Array

TapKind = Literal["parameter", "assignment", "update", "part", "use", "alias", "probe"]
Moment = tuple[int, int]  # a tap, and how often it was passed before

# Allowances are counted in array entries, never by the clock, so that results repeat.
HOOK_COST = 1000
MOST_RECORDED = 50_000_000
MOST_WORK = 5_000_000_000


class TooLong(BaseException):
    """The diagnosis has used up its allowance. No `except Exception` of the user's catches it."""


class Tap(NamedTuple):
    """A place in the source where a hook stands."""

    file: str
    line: int
    text: str
    function: str
    name: str
    kind: TapKind
    is_returned: bool = False  # the whole of what a function returns
    owner: str = ""  # the class that the function stands in
    position: int | None = None  # among the arguments after `ctx`, or among the values returned


@dataclass(eq=False)
class Event:
    """A value coming to be held by a name."""

    tap: Tap
    moment: Moment | None  # None for one made elsewhere, such as a parameter in a dict
    scope: Hashable
    name: str
    holder: Any  # the very object, kept so that its identity stays unique
    value: Array  # a copy
    reads: list["Event"] = field(default_factory=list)
    uses: list[tuple[Moment, int]] = field(default_factory=list)  # with the line of each
    is_piece: bool = False  # a store into some entries of an array
    shared_with: str = ""  # the name under which its array was changed
    layer: int | None = None  # the object whose method is running, numbered in order of first use
    writes_seen: int = 0  # how many of the writes through views its value includes


def numbers_in(value: Any) -> Array | None:
    """A view of a real number, array or tensor."""
    if type(value).__name__ in ("Tensor", "Parameter") and hasattr(value, "detach"):
        value = value.detach().cpu().numpy()
    if isinstance(value, float | int | np.number | np.ndarray):
        array = np.asarray(value)
        return array if array.dtype.kind in "fi" else None
    return None


def _owner(array: Array) -> object:
    return array if array.base is None else array.base


def _nudged(value: Any, offset: Array) -> Any:
    if hasattr(value, "new_tensor"):
        return value + value.new_tensor(offset)
    if isinstance(value, np.ndarray):
        return np.asanyarray(value + offset).astype(value.dtype)
    return type(value)(value + offset)


class PythonTape:
    """Values are followed by identity, so caches, attributes and helpers need no analysis."""

    def __init__(self) -> None:
        self.taps: list[Tap] = []
        self.events: list[Event] | None = None  # a list while recording
        self.by_place: dict[tuple[Hashable, str], Event] = {}
        self.by_identity: dict[int, Event] = {}
        self.view_writes: dict[int, list[Event]] = {}  # by the array that owns the memory
        self._layers: dict[int, tuple[int, object]] = {}  # kept, so that identities stay unique
        self._nudges: dict[Moment, Array] = {}
        self._passes: Counter[int] = Counter()
        self._work = 0
        self._recorded = 0

    def record(self, run: Callable[[], object]) -> list[Event]:
        events: list[Event] = []
        self.events = events
        try:
            with self.nudging((), np.zeros(())):
                run()
        finally:
            self.events, self.by_place, self.by_identity = None, {}, {}
            self._layers, self.view_writes = {}, {}
        return events

    @contextmanager
    def nudging(self, moments: Collection[Moment], offset: Array) -> Iterator[None]:
        """Within this, one run sees the offset added to the values at these moments."""
        self._nudges, self._passes = dict.fromkeys(moments, offset), Counter()
        try:
            yield
        finally:
            self._nudges = {}
        self._work += HOOK_COST * self._passes.total() + self._recorded // 4
        if self._work > MOST_WORK:
            raise TooLong

    def call(self) -> "TappedCall":
        return TappedCall(self)

    def number_of(self, layer: object) -> int:
        """The same in every recording, although each runs on a fresh copy of the layers."""
        return self._layers.setdefault(id(layer), (len(self._layers), layer))[0]

    def passing(self, tap: int, value: Any) -> tuple[Moment, Any]:
        moment = tap, self._passes[tap]
        self._passes[tap] += 1
        offset = self._nudges.get(moment)
        return moment, value if offset is None else _nudged(value, offset)

    def add(self, event: Event) -> Event:
        assert self.events is not None
        self._recorded += event.value.size + HOOK_COST
        if self._recorded > MOST_RECORDED:
            raise TooLong
        self.events.append(event)
        self.by_place[event.scope, event.name] = event
        if isinstance(event.holder, np.ndarray):
            writes = self.view_writes.setdefault(id(_owner(event.holder)), [])
            if event.holder.base is not None and (event.tap.kind == "update" or event.is_piece):
                writes.append(event)
            event.writes_seen = len(writes)
        known = self.by_identity.get(id(event.holder))
        # A block that returns what a layer inside it made has made that its own result.
        is_adopted = known and event.tap.is_returned and known.layer != event.layer
        if event.holder is not None and (event.tap.kind != "part" or not known or is_adopted):
            self.by_identity[id(event.holder)] = event
        return event


class TappedCall:
    """The hooks of one call of one tapped function."""

    def __init__(self, tape: PythonTape) -> None:
        self._tape = tape
        self._layer: int | None = None
        self._reads: list[Event] = []  # by the statement now running
        self._began = len(tape.events or ())  # the number of events before that statement

    def begin(self) -> None:
        self._reads, self._began = [], len(self._tape.events or ())

    def mark(self) -> int:
        return len(self._reads)

    def loaded(self, tap: int, value: Any, name: str = "") -> Any:
        moment, value = self._tape.passing(tap, value)
        if self._tape.events is None or (numbers := numbers_in(value)) is None:
            return value
        place = self._tape.taps[tap]
        name = name or place.name
        event = self._find(name, value)
        if event is None and name and not name.endswith(".T"):
            event = self._tape.add(
                Event(place, None, None, name, value, numbers, layer=self._layer)
            )
        if event is not None:
            self._reads.append(event)
            if place.kind == "use":
                event.uses.append((moment, place.line))
        return value

    def item(self, tap: int, container: Any, key: Any) -> Any:
        if not isinstance(container, dict | list | tuple):
            return container[key]
        return self.loaded(tap, container[key], self._item_name(tap, key))

    def part(self, tap: int, mark: int, value: Any) -> Any:
        moment, value = self._tape.passing(tap, value)
        self._assigned(moment, moment, self._tape.taps[tap].name, value, self._reads[mark:])
        return value

    def probed(self, tap: int, value: Any) -> Any:
        """A piece on its way into or out of an array: it can be nudged, but nothing holds it."""
        moment, value = self._tape.passing(tap, value)
        if self._tape.events is not None and isinstance(value, np.ndarray):
            self._tape.add(Event(self._tape.taps[tap], moment, moment, "", None, value.copy()))
        return value

    def bound(self, tap: int, value: Any, owner: object = None) -> Any:
        moment, value = self._tape.passing(tap, value)
        if self._tape.events is not None and self._tape.taps[tap].name == "self":
            self._layer = self._tape.number_of(value)
        scope = self if owner is None else id(owner)
        self._assigned(moment, scope, self._tape.taps[tap].name, value, self._reads)
        return value

    def stored(self, tap: int, container: Any, key: Any) -> None:
        if isinstance(container, dict | list):
            moment, container[key] = self._tape.passing(tap, container[key])
            name = self._item_name(tap, key)
            self._assigned(moment, id(container), name, container[key], self._reads)
        elif numbers_in(container) is not None:
            moment, nudged = self._tape.passing(tap, container)
            if nudged is not container:
                container[...] = nudged
            self._changed(moment, self._tape.taps[tap].name, container)

    def finished(self, tap: int) -> None:
        for event in dict.fromkeys(self._reads):
            if not np.array_equal(event.value, np.asarray(numbers_in(event.holder)), True):
                # Counted apart from the hooks, since a nudged run cannot know what changed.
                self._changed((tap, -1), event.name, event.holder)

    def _item_name(self, tap: int, key: Any) -> str:
        return f"{self._tape.taps[tap].name}[{key!r}]" if self._tape.events is not None else ""

    def _find(self, name: str, value: Any) -> Event | None:
        event = self._tape.by_place.get((self, name))
        if event is not None and event.holder is value:
            return self._up_to_date(event)
        # Small whole numbers are shared by the whole program, so their identity says nothing.
        event = None if isinstance(value, int) else self._tape.by_identity.get(id(value))
        return event and (self._written_through_view(event) or event)

    def _up_to_date(self, event: Event) -> Event:
        """After `dx = dz` and `dx += ...`, that second line has assigned to dz as well."""
        if through_view := self._written_through_view(event):
            return through_view
        last = self._tape.by_identity.get(id(event.holder), event)
        in_place = last.tap.kind == "update" or last.is_piece
        if not in_place or np.array_equal(last.value, event.value, equal_nan=True):
            return event
        changed = replace(last, scope=event.scope, name=event.name, reads=[event], uses=[])
        changed.shared_with = last.shared_with or last.name
        return self._tape.add(changed)

    def _written_through_view(self, event: Event) -> Event | None:
        """After `row = dx[t]` and `row += ...`, that second line has stored into dx."""
        array = event.holder
        if not isinstance(array, np.ndarray):
            return None
        writes = self._tape.view_writes.get(id(_owner(array)), [])
        unseen = [each for each in writes[event.writes_seen :] if each.holder is not array]
        event.writes_seen = len(writes)
        if not unseen or np.array_equal(event.value, array, equal_nan=True):
            return None
        reads = [*unseen[-1].reads, *unseen[:-1], event]
        stored = replace(unseen[-1], scope=event.scope, name=event.name, holder=array, reads=reads)
        stored.value, stored.uses, stored.is_piece = array.copy(), [], True
        return self._tape.add(stored)

    def _changed(self, moment: Moment, name: str, array: Any) -> None:
        before = self._find(name, array)
        scope, name = (self, name) if before is None else (before.scope, before.name)
        reads = self._reads if before is None else [*self._reads, before]
        self._assigned(moment, scope, name, array, reads, is_piece=True)

    def _assigned(
        self,
        moment: Moment,
        scope: Hashable,
        name: str,
        value: Any,
        reads: list[Event],
        is_piece: bool = False,
    ) -> None:
        if self._tape.events is None or (numbers := numbers_in(value)) is None:
            return
        tap = self._tape.taps[moment[0]]
        if tap.kind == "update" and not is_piece:
            before = self._tape.by_place.get((scope, name))
            reads = reads if before is None else [*reads, before]
        elif not is_piece and (source := self._find("", value)):
            # The value is only handed on: by a helper that just ran, by a name, or by the caller.
            named = [event for event in reads if event.holder is value]
            is_fresh = source in self._tape.events[self._began :]
            reads = named[-1:] if named and not is_fresh else [source]
        event = Event(tap, moment, scope, name, value, numbers.copy(), list(reads))
        event.layer, event.is_piece = self._layer, is_piece
        self._tape.add(event)
