"""Diagnose a failed check of Python code."""

import math
from collections.abc import Mapping
from functools import partial

from gradcli.adapters import Subject
from gradcli.core.errors import GradError
from gradcli.core.gradient_names import bare_name
from gradcli.core.report import Array, GradientCheck
from gradcli.diagnose.blame import Diagnosis
from gradcli.diagnose.from_tape import WrongResult, trace
from gradcli.diagnose.hints import axis_sizes, hint_for


class PythonDiagnosis:
    """Works in float64 whatever the inputs were: a slip is the same, and far easier to see."""

    def __init__(self, subject: Subject, checks: Mapping[str, GradientCheck]) -> None:
        self._subject = subject
        self._point = {name: value.astype(float) for name, value in subject.inputs.items()}
        try:
            claims = subject.gradients(self._point)
        except GradError:  # the code insists on its own precision
            self._point = subject.inputs
            claims = subject.gradients()
        self._results = [
            WrongResult(
                f"d{bare_name(name)}",
                claims[name],
                self._point[name],
                partial(self._nudged_input, name),
                check.worst,
            )
            for name, check in checks.items()
            if check.status == "fail" and name not in subject.missing
        ]

    def _output(self, point: Mapping[str, Array]) -> float:
        try:
            return self._subject.scalar(point)
        except GradError:
            return math.nan

    def _nudged_input(self, name: str, offset: Array) -> float:
        value = self._point[name]
        return self._output({**self._point, name: (value + offset).astype(value.dtype)})

    def by_line(self, file: str) -> Diagnosis:
        output = partial(self._output, self._point)
        return trace(output, partial(self._subject.gradients, self._point), self._results, file)

    def by_result(self) -> Diagnosis:
        """A hint alone, for code that has no source or takes too long to follow."""
        sizes = axis_sizes(
            value.shape for value in [*self._point.values(), *self._subject.upstream]
        )
        hints = (hint_for(each.name, each.claimed, each.truth(), sizes) for each in self._results)
        return Diagnosis(hint=next(filter(None, hints), ""))
