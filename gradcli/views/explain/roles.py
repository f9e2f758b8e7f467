"""What each gate does to a gradient, in words, and why the shapes of arrays leave no choice."""

import numpy as np

from gradcli.core.report import GateReport, Operand, Shape
from gradcli.gates import GATES
from gradcli.views.numbers import shape_text

LOOP_ROLE = (
    "a loop runs backward: each round hands the gradients of what it carries to the round before, "
    "and a value that every round reads gets the sum of their shares"
)


def is_relu(use: GateReport) -> bool:
    floors = (each.is_constant and each.name == "0" for each in use.operands)
    return use.gate == "relu" or (use.gate == "maximum" and any(floors))


def role(use: GateReport) -> str:
    if use.gate == "maximum" and is_relu(use):
        return "max routes: against 0 it is a ReLU, and passes the gradient of positive inputs"
    if use.gate == "power" and use.operands[1].gradient is not None:
        return "power: a varying exponent gets the result times the log of the base"
    record = GATES[use.gate]
    if record.role:
        return record.role
    if record.moves:
        return f"{use.gate} only moves entries, so the gradient moves back to where they came from"
    if record.elementwise:
        return f"{use.gate} scales the gradient by its slope"
    return f"{use.gate} mixes entries, so its rule applies the Jacobian without building it"


def gradient_of(operand: Operand) -> str:
    return operand.gradient_name or f"the gradient of {operand.name}"


def _shown(shape: Shape) -> str:
    return f"({shape_text(shape)})" if shape else "a number"


def _axes(axes: list[int]) -> str:
    return f"ax{'es' if axes[1:] else 'is'} {', '.join(map(str, axes))}"


def _broadcast(operand: Operand, result: Shape) -> str:
    shape = operand.value.shape
    padded = (1,) * (len(result) - len(shape)) + shape
    added = len(result) - len(shape)
    axes = [axis for axis, size in enumerate(result) if axis < added or padded[axis] != size]
    return (
        f"{operand.name} was broadcast from {_shown(shape)} to {_shown(result)}: each copy sends "
        f"back a share, so sum over {_axes(axes) if shape else 'all entries'}"
    )


def _product(use: GateReport, position: int) -> str:
    own, other = use.operands[position], use.operands[1 - position]
    mine, theirs, result = own.value.shape, other.value.shape, use.value.shape
    wanted = f"{gradient_of(own)} must be {_shown(mine)}"
    if not result:
        return f"{wanted}: the upstream gradient is one number, which scales {other.name}"
    if max(len(mine), len(theirs)) > 2:
        shares = mine[:-2] != np.broadcast_shapes(mine[:-2], theirs[:-2])
        summed = f", summed over the batch that shares {own.name}" if shares else ""
        return f"{wanted}: the matrix rule for each item of the batch{summed}"
    if len(theirs) == 1:
        rows, columns = (_shown((size,)) for size in mine)
        return f"{wanted}: there is no axis to sum over, so it is {rows} outer {columns}"
    shared = theirs[1 - position]
    if position == 0 and len(mine) == 1:
        return (
            f"{wanted}: {_shown(theirs)} @ {_shown(result)} sums over their axis of size {shared}"
        )
    pair = " @ ".join((_shown(result), _shown(theirs[::-1]))[:: -1 if position else 1])
    return f"{wanted}: transposing {other.name} lines up their axis of size {shared}, as {pair}"


def shape_reason(use: GateReport, position: int) -> str:
    """Why the line for one operand transposes, sums or spreads as it does."""
    operand, result = use.operands[position], use.value.shape
    shape = operand.value.shape
    if use.gate == "matmul":
        return _product(use, position)
    if shape == result:
        return ""
    if GATES[use.gate].elementwise:
        return _broadcast(operand, result)
    if not operand.gradient_name:  # a part of the line, which the code gives no gradient
        return ""
    wanted = f"{operand.gradient_name} must be {_shown(shape)}"
    if use.gate in ("sum", "mean"):
        return f"{wanted}: the upstream gradient, {_shown(result)}, repeats along what was summed"
    return f"{wanted}, like {operand.name}; the upstream gradient is {_shown(result)}"
