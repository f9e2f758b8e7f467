"""What each gate does to a gradient, in words, and why the shapes of arrays leave no choice."""

import numpy as np

from gradcli.core.report import Operand, Shape, StageReport
from gradcli.gates import GATES
from gradcli.views.numbers import shape_text

_MOVED_BACK = "only moves entries, so the gradient moves back to where they came from"
_LOSS = "the gradient is the predicted probability minus the target"
_ROLES = {
    "add": "add distributes: each input gets the upstream gradient unchanged",
    "subtract": "subtract distributes, and flips the sign for its second input",
    "multiply": "multiply swaps: each input's local gradient is the other input",
    "divide": "divide: 1 over the divisor for the top, minus the quotient over it for the bottom",
    "negative": "negation flips the sign",
    "power": "power: the exponent comes down, and drops by one",
    "copy": "a copy passes the gradient on",
    "exp": "exp is its own derivative, so the forward value is reused",
    "sigmoid": "sigmoid: the slope comes from its own output, and is at most 0.25",
    "tanh": "tanh: the slope comes from its own output, and is at most 1",
    "maximum": "max routes: the larger input gets all the gradient, and a tie splits it",
    "minimum": "min routes: the smaller input gets all the gradient, and a tie splits it",
    "amax": "max routes: the largest entry gets all the gradient, and a tie splits it",
    "amin": "min routes: the smallest entry gets all the gradient, and a tie splits it",
    "where": "where routes: only the branch that was taken gets the gradient",
    "relu": "ReLU is a switch: the gradient passes where the input was positive",
    "abs": "abs passes the gradient on with the sign of its input",
    "sum": "sum distributes: every entry gets the gradient of the total that it went into",
    "mean": "mean distributes: every entry gets an equal share",
    "matmul": "a matrix product swaps, as multiply does: each input's gradient uses the other",
    "outer": "an outer product swaps, as multiply does: each input's gradient uses the other",
    "einsum": "einsum swaps: each input trades subscripts with the output",
    "transpose": f"a transpose {_MOVED_BACK}",
    "reshape": f"reshape {_MOVED_BACK}",
    "squeeze": f"squeeze {_MOVED_BACK}",
    "expand_dims": f"expand_dims {_MOVED_BACK}",
    "concatenate": "joining splits the gradient: each input gets its own slice",
    "stack": "stacking splits the gradient: each input gets its own slice",
    "index": "indexing routes: only the entries that were picked get a gradient",
    "softmax": "softmax couples its entries: each is compared with their weighted mean gradient",
    "cross_entropy": f"cross-entropy: {_LOSS}",
    "logistic_loss": f"sigmoid and its loss, fused: {_LOSS}",
    "label_loss": f"softmax and its loss, fused: {_LOSS}",
    "target_loss": f"softmax and its loss, fused: {_LOSS}",
}


def is_relu(stage: StageReport) -> bool:
    floors = (each.is_constant and each.name == "0" for each in stage.operands)
    return stage.gate == "relu" or (stage.gate == "maximum" and any(floors))


def role(stage: StageReport) -> str:
    if stage.gate == "maximum" and is_relu(stage):
        return "max routes: against 0 it is a ReLU, and passes the gradient of positive inputs"
    if stage.gate == "power" and stage.operands[1].gradient is not None:
        return "power: a varying exponent gets the result times the log of the base"
    if stage.gate in _ROLES:
        return _ROLES[stage.gate]
    if GATES[stage.gate].elementwise:
        return f"{stage.gate} scales the gradient by its slope"
    return f"{stage.gate} mixes entries, so its rule applies the Jacobian without building it"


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


def _product(stage: StageReport, position: int) -> str:
    own, other = stage.operands[position], stage.operands[1 - position]
    mine, theirs, result = own.value.shape, other.value.shape, stage.value.shape
    wanted = f"{own.gradient_name} must be {_shown(mine)}"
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


def shape_reason(stage: StageReport, position: int) -> str:
    """Why the line for one operand transposes, sums or spreads as it does."""
    operand, result = stage.operands[position], stage.value.shape
    shape = operand.value.shape
    if stage.gate == "matmul":
        return _product(stage, position)
    if shape == result:
        return ""
    if GATES[stage.gate].elementwise:
        return _broadcast(operand, result)
    wanted = f"{operand.gradient_name} must be {_shown(shape)}"
    if stage.gate in ("sum", "mean"):
        return f"{wanted}: the upstream gradient, {_shown(result)}, repeats along what was summed"
    return f"{wanted}, like {operand.name}; the upstream gradient is {_shown(result)}"
