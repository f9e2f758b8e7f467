"""What a run found. Every view reads these records and computes nothing of its own."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
Status = Literal["pass", "rounded", "kink", "undecided", "fail"]
Verdict = Literal["pass", "undecided", "fail", "error"]

BEST_TO_WORST = ("pass", "rounded", "kink", "undecided", "fail", "error")
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "error": 2, "undecided": 3}


def worst_status(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=BEST_TO_WORST.index, default="pass")


def overall(statuses: Iterable[Status | Verdict]) -> Verdict:
    worst = max(statuses, key=BEST_TO_WORST.index, default="error")
    return "pass" if worst == "rounded" or worst == "kink" else worst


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


@dataclass
class Operand:
    """A wire into a stage, and what the stage sends back along it."""

    name: str  # an input or stage, or the text of a constant
    value: Array
    is_constant: bool
    backward_code: str = ""  # the emitted line for this wire; empty where no gradient flows
    gradient: Array | None = None  # this wire's share, in the operand's shape
    local_code: str = ""  # elementwise gates only: the local gradient, as code
    local_gradient: Array | None = None  # and its value


@dataclass
class InputReport:
    name: str
    value: Array
    drawn: bool  # nobody gave a value, so it came from the seed


@dataclass
class StageReport:
    number: int
    name: str
    code: str  # the forward statement
    gate: str  # the key of its record in gradcli.gates
    value: Array
    gradient: Array | None  # None where no wanted input feeds the stage
    operands: list[Operand] = field(default_factory=list)  # filled for views that draw wires


@dataclass
class GradReport:
    """The result of differentiating one source at one point."""

    source: str
    inputs: list[InputReport]
    stages: list[StageReport]
    output: str  # the name of the last stage
    value: Any  # a float, or an array
    code: str  # the whole module
    listing: str  # its main function or class alone
    checks: dict[str, GradientCheck]
    closed_forms: dict[str, Any] = field(default_factory=dict)  # SymPy expressions, by input
    jacobians: dict[str, Array] = field(default_factory=dict)  # output entries x input entries

    @property
    def status(self) -> Verdict:
        return overall(check.status for check in self.checks.values())

    @property
    def gradients(self) -> dict[str, Any]:
        """Backprop's gradient for each input: a float, or an array of the input's shape."""
        found = {name: check.backprop for name, check in self.checks.items()}
        return {name: value if value.ndim else float(value) for name, value in found.items()}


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
    problem: str = ""  # why the target could not be checked; its status is then `error`
    wrong_line: WrongLine | None = None
    hint: str = ""
    file: str = ""  # where the target is defined, and the line to show when none is to blame
    line: int | None = None
    replay: str = ""  # the command that shows this result again

    @property
    def status(self) -> Verdict:
        return "error" if self.problem else overall(c.status for c in self.checks.values())
