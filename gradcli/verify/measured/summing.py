"""An array output with no upstream gradient is summed, but only where the sum tells the truth."""

import numpy as np

from gradcli.adapters.subject import Subject
from gradcli.adapters.targets import name_of
from gradcli.core.arrays import joined
from gradcli.core.errors import GradError
from gradcli.core.report import Array, TargetReport

_STEP = 1e-2
_MASKS = 8  # random halves of an input; two given entries are parted by one nearly always


def refuse_blind_sum(subject: Subject, report: TargetReport) -> None:
    if subject.target.takes_upstream or subject.returns_jacobians:
        return
    outputs = subject.outputs()
    if sum(each.size for each in outputs) < 2:
        return
    forward = name_of(subject.target.forward)
    for name, check in report.checks.items():
        if check.misshapen or name in subject.missing:
            continue
        if _has_constant_sum(subject, name, outputs):
            reason = f"the sum of its entries does not change with {name}"
        elif [each.shape for each in outputs] == [check.backprop.shape] and _mixes(subject, name):
            reason = f"it mixes the entries of {name}, so one slope for each is not enough"
        else:
            continue
        raise GradError(
            f"{forward} returns an array, and {reason}; "
            "return the Jacobian, take a parameter dout, or return the sum if that is meant"
        )


def _change(subject: Subject, name: str, moving: Array, outputs: list[Array]) -> Array:
    """How the outputs move, flat, when some entries do. They stand still outside the domain."""
    value = subject.inputs[name]
    steps = np.random.default_rng(0).uniform(-_STEP, _STEP, value.shape) * moving
    moved = np.asarray(value + steps * np.where(value == 0, 1, value), value.dtype)
    before = joined(outputs)
    try:
        after = joined(subject.outputs({name: moved}))
    except GradError:
        after = before
    is_comparable = after.shape == before.shape and np.isfinite(after).all()
    return after - before if is_comparable else np.zeros_like(before)


def _rounding(outputs: list[Array]) -> float:
    floats = [each for each in outputs if each.dtype.kind == "f"]
    return sum(4 * float(np.finfo(each.dtype).eps * abs(each).sum()) for each in floats)


def _has_constant_sum(subject: Subject, name: str, outputs: list[Array]) -> bool:
    change = _change(subject, name, np.ones(()), outputs)
    return bool(abs(change.sum()) <= _rounding(outputs) < abs(change).sum() / 100)


def _mixes(subject: Subject, name: str) -> bool:
    outputs, random = subject.outputs(), np.random.default_rng(0)
    for _ in range(_MASKS):
        half = random.random(outputs[0].shape) < 0.5
        for moving in (half, ~half):
            change = abs(_change(subject, name, moving, outputs))
            # Entries that are worked out together may share their rounding.
            if change[~moving.ravel()].sum() > max(_rounding(outputs), 1e-4 * change.sum()):
                return True
    return False
