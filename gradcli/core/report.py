"""What a run found. Every view reads these records and computes nothing of its own."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
Status = Literal["pass", "rounded", "kink", "undecided", "fail"]
Verdict = Literal["pass", "undecided", "fail", "error"]

BEST_TO_WORST = ("pass", "rounded", "kink", "undecided", "fail", "error")
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "error": 2, "undecided": 3}


def overall(statuses: Iterable[Status | Verdict]) -> Verdict:
    verdicts: list[Verdict] = ["pass" if s == "rounded" or s == "kink" else s for s in statuses]
    return max(verdicts, key=BEST_TO_WORST.index) if verdicts else "error"


@dataclass
class GradientCheck:
    """One input's gradient beside its references. Arrays have the input's shape."""

    status: Status
    backprop: Array  # the gradient under test
    symbolic: Array | None
    numeric: Array | None
    error: float  # relative, at the worst entry or direction; NaN when there is none
    method: Literal["entries", "directions"]
    note: str = ""
    worst: Shape | None = None  # index of the entry that the table shows
    misshapen: bool = False  # backprop lacks the input's shape, so nothing was compared

    @property
    def is_compared(self) -> bool:
        has_reference = self.symbolic is not None or self.numeric is not None
        return not self.misshapen and (has_reference or self.method == "directions")


@dataclass
class MatrixCheck:
    """The verdict on an emitted `jacobian`, `hessian` or `hessp`."""

    status: Status
    error: float  # relative, at the worst entry or direction; NaN when there is none
    method: Literal["entries", "directions"] | None  # None if nothing was compared
    note: str
    matrix: Array | None = None  # what the code gave; `hessp` builds none


def entry_label(shapes: Iterable[tuple[str, Shape]], position: int) -> str:
    """Names one entry of several named arrays, each flattened, one after another."""
    for name, shape in shapes:
        if position < math.prod(shape):
            index = (position // math.prod(shape[at + 1 :]) % n for at, n in enumerate(shape))
            return f"{name}[{','.join(map(str, index))}]" if shape else name
        position -= math.prod(shape)
    raise IndexError(position)


class Holder(NamedTuple):
    """Tells one value from another, which a name does not once a line has changed it in place."""

    variable: str
    stage: int = 0  # the number of the stage that set it; 0 for none


@dataclass(eq=False)
class Operand:
    """A wire into a stage or one of its gates, and what goes back along it."""

    name: str  # an input or stage, or the text of a constant or of a part of the line
    value: Array
    is_constant: bool
    source: Holder
    gradient: Array | None = None  # this wire's share, in the operand's shape
    gradient_name: str = ""  # what the code calls, or would call, a variable's gradient
    share_code: str = ""  # the share as an expression, if the code has it as one
    # Of an elementwise gate: the local gradient, as code and as a value.
    local_code: str = ""
    local_gradient: Array | None = None
    # Of a stage.
    is_read: bool = True  # a fused loss holds the probabilities, but only for its gradient
    backward_code: str = ""  # the emitted lines for this wire, if it has any of its own
    turn: int = 0  # its place in the order of the backward pass
    # The gates that its share passes, from the outside in, each with the operand that it leaves by.
    path: list[tuple["GateReport", int]] = field(default_factory=list, repr=False)


@dataclass(eq=False)
class GateReport:
    """One gate of a forward line."""

    gate: str  # the key of its record in gradcli.gates
    code: str
    value: Array
    gradient: Array | None
    operands: list[Operand]


@dataclass
class InputReport:
    name: str
    variable: str  # its name in the code, which differs for one such as `lambda`
    value: Array
    drawn: bool  # nobody gave a value, so it came from the seed


class LoopLine(NamedTuple):
    number: int  # of its stage; 0 for the loop's frame
    code: str  # with its indent
    shape: Shape


@dataclass(eq=False)
class LoopReport:
    """An outermost loop. Its lines have other values in every round, so none are kept."""

    rounds: int
    forward: list[LoopLine]
    backward: list[LoopLine]
    results: list[str]

    @property
    def head(self) -> str:
        return self.forward[0].code


@dataclass
class StageReport:
    """One forward line, or a result of a loop. The loop's operands are those of one result."""

    number: int
    name: str
    code: str  # the forward statement
    gate: str  # its outermost gate
    value: Array
    gradient: Array | None  # None where no wanted input feeds the stage
    gradient_name: str
    find_contents: Callable[[], tuple[list[GateReport], list[Operand]]] = field(repr=False)
    loop: LoopReport | None = None

    @property
    def holder(self) -> Holder:
        return Holder(self.name, self.number)

    @cached_property
    def _contents(self) -> tuple[list[GateReport], list[Operand]]:
        """Worked out on demand, since only the views that draw wires need them."""
        return self.find_contents()

    @property
    def gates(self) -> list[GateReport]:
        """Each after those that feed it."""
        return self._contents[0]

    @property
    def operands(self) -> list[Operand]:
        return self._contents[1]


@dataclass
class GradReport:
    """The result of differentiating one source at one point."""

    source: str
    inputs: list[InputReport]
    stages: list[StageReport]  # the last is the output
    value: Any  # a float, or an array
    upstream: Array | None  # the drawn `dout` of an array output
    code: str  # the whole module
    listing: str  # its main function or class alone
    checks: dict[str, GradientCheck]
    notes: list[str]  # a value that float64 has spoilt; backward lines that were ignored
    find_closed_forms: Callable[[], dict[str, str]] = field(repr=False)
    jacobians: dict[str, Array]  # output entries x input entries; empty unless asked for
    matrices: dict[str, MatrixCheck]  # by the name of the emitted function
    find_reading: Callable[[], list[str]] = field(default=list, repr=False)

    @cached_property
    def reading(self) -> list[str]:
        """Each statement that was typed as it is printed, in the form in which it was read."""
        return self.find_reading()

    @cached_property
    def closed_forms(self) -> dict[str, str]:
        """Each gradient that has a short formula over the inputs, as text in the language."""
        return self.find_closed_forms()

    @property
    def note(self) -> str:
        return "; ".join(self.notes)

    @property
    def status(self) -> Verdict:
        statuses = [check.status for check in self.checks.values()]
        return overall([*statuses, *(check.status for check in self.matrices.values())])

    @property
    def hessian(self) -> Array | None:
        """Over the wanted entries. None unless it was asked for, and small enough to hold."""
        return self.matrices["hessian"].matrix if "hessian" in self.matrices else None

    @property
    def parameters(self) -> int:
        return sum(check.backprop.size for check in self.checks.values())

    @property
    def gradients(self) -> dict[str, Any]:
        """Backprop's gradient for each input: a float, or an array of the input's shape."""
        found = {name: check.backprop for name, check in self.checks.items()}
        return {name: value if value.ndim else float(value) for name, value in found.items()}


@dataclass
class TrainingReport:
    status: Verdict  # of the check before the first step
    checks: dict[str, GradientCheck]
    losses: list[float]  # at the start, and after each step
    trained: dict[str, Array]
    interrupted: bool

    @property
    def parameters(self) -> int:
        return sum(value.size for value in self.trained.values())


@dataclass
class WrongLine:
    """The first line of a hand-written backward pass whose gradient is wrong."""

    file: str
    line: int
    text: str
    name: str  # the gradient variable that it sets
    got: Array
    expected: Array


@dataclass
class TargetReport:
    """The result of checking one hand-written or generated gradient."""

    target: str
    checks: dict[str, GradientCheck] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)  # input name -> why not
    notes: list[str] = field(default_factory=list)  # what gradcli chose, or could not reach
    problem: str = ""  # why the target could not be checked; its status is then `error`
    wrong_line: WrongLine | None = None
    hint: str = ""
    file: str = ""  # where the target is defined, and the line to show when none is to blame
    line: int | None = None
    replay: str = ""  # the command that shows this result again

    @property
    def status(self) -> Verdict:
        return "error" if self.problem else overall(c.status for c in self.checks.values())
