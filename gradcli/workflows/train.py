"""Plain gradient descent on the emitted code."""

import io
import math
import signal
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gradcli.core.errors import GradError
from gradcli.core.files import refuse_foreign_file, write_whole
from gradcli.core.point import Point
from gradcli.core.report import Array, TrainingReport, overall
from gradcli.core.trees import exact_name
from gradcli.emit.containers import Containers
from gradcli.emit.run import arguments, load_module
from gradcli.graph.nodes import Node, Program
from gradcli.read.given import Given
from gradcli.workflows.analysis import Analysis, Compiled
from gradcli.workflows.reading import Readable, Reading
from gradcli.workflows.watching import StageWatch

_SECONDS_BETWEEN_UPDATES = 0.1


@dataclass
class TrainingOutcome:
    """What came of training."""

    report: TrainingReport
    advice: str
    watched: dict[str, dict[str, Array]]  # by name, and then by "train" and "test"
    test_loss: float | None = None


class Training:
    def __init__(
        self,
        source: Readable,
        point: Point,
        origin: str = "",
        save_to: str | None = None,
        watched: Sequence[str] = (),
        test: Sequence[str] = (),
    ) -> None:
        reading = Reading(source, point, origin)
        self._program = program = reading.program
        _refuse_training_data(program, point)
        if save_to:
            refuse_foreign_file(
                save_to,
                partial(_is_earlier_save, program),
                "is not a save of this source's inputs, so --save will not replace it",
            )
        with reading.located():
            if program.output.shape:
                raise GradError(
                    f"training needs one number to minimise, not shape {program.output.shape}; "
                    "end with sum(...) or mean(...)",
                    program.output.place,
                )
            compiled = Compiled(program, point.seed)
            reading.confirm(analysis := Analysis(compiled))
            self._checks = {node.name: check for node, check in analysis.checks.items()}
        self.status = overall(check.status for check in self._checks.values())
        self.interrupted = False
        self._losses: list[float] = []
        self._containers = containers = compiled.plan.containers
        self._function = containers.flattened(load_module(compiled.module.code)["value_and_grad"])
        self._values = [np.array(v) if np.ndim(v) else v for v in arguments(compiled.plan)]
        self._watched = watched
        self._watch = StageWatch(source, point, origin, program, watched)
        self._test = self._watch.test_data(test) if test else {}
        if self._test and self.status == "pass":
            self._test_scores()  # data that does not fit is refused before any time is spent

    @contextmanager
    def _finishing_the_step(self) -> Iterator[None]:
        """Ctrl-C only sets a flag, so that it cannot leave half the parameters updated."""
        usual = signal.signal(signal.SIGINT, lambda *_: setattr(self, "interrupted", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)

    def descend(self, rate: float, steps: int, show: Callable[[int, float], None]) -> None:
        """Record the loss at the start and after each step."""
        values, losses, function = self._values, self._losses, self._function
        position = {node: at for at, node in enumerate(self._program.inputs)}
        trained = [(position[node], index) for index, node in enumerate(self._program.wrt, 1)]
        shown = time.monotonic()
        with self._finishing_the_step(), np.errstate(all="ignore"):
            for step in range(steps + 1):
                try:
                    result: Any = function(*values)
                except (ArithmeticError, ValueError):
                    result = [math.nan]
                if not math.isfinite(result[0]):
                    raise GradError(
                        f"the loss is no longer finite at step {step} (it was {losses[-1]:.4g}); "
                        f"{_smaller(rate)}"
                    )
                losses.append(float(result[0]))
                if step == steps or self.interrupted:
                    break
                for at, index in trained:
                    gradient = result[index]  # emitted code gives each its own memory
                    gradient *= rate
                    values[at] -= gradient
                if not step % 16 and time.monotonic() - shown > _SECONDS_BETWEEN_UPDATES:
                    shown = time.monotonic()
                    show(step, losses[-1])

    def save(self, path: str) -> None:
        # Not np.savez, whose own keywords would collide with an input called `file`.
        buffer, program = io.BytesIO(), self._program
        trained = set(program.wrt)
        with self._finishing_the_step():
            with zipfile.ZipFile(buffer, "w") as archive:
                for node, value in zip(program.inputs, self._values, strict=True):
                    # True-or-false data stays that, or a later run would train it.
                    is_data = node.kind == "real" and node not in trained
                    if is_data and not program.wrt_is_chosen and np.isin(value, (0, 1)).all():
                        value = np.asarray(value, bool)
                    _add(archive, self._containers.paths.get(node, (node.name,)), value)
                for place, setting in self._containers.settings.items():
                    _add(archive, place, repr(setting))
            write_whole(path, buffer.getvalue())

    def _trained(self) -> dict[Node, Array]:
        final = dict(zip(self._program.inputs, self._values, strict=True))
        return {node: np.asarray(final[node]) for node in self._program.wrt}

    def _test_scores(self) -> tuple[float, dict[str, Array]]:
        try:
            return self._watch.measure(self._trained() | self._test)
        except GradError as error:
            error.message = f"with the data of --test, {error.message}"
            raise

    def outcome(self, rate: float) -> TrainingOutcome:
        outcome = TrainingOutcome(self._report(), self._advice(rate), {})
        if self._losses and self._watched:
            stages = self._watch.measure(self._trained())[1]
            outcome.watched = {name: {"train": value} for name, value in stages.items()}
        if self._losses and self._test:
            outcome.test_loss, stages = self._test_scores()
            for name, value in stages.items():
                outcome.watched[name]["test"] = value
        return outcome

    def _advice(self, rate: float) -> str:
        """Says so if the loss rose by more than rounding."""
        if not self._losses:
            return ""
        first, last = self._losses[0], self._losses[-1]
        if last <= first or math.isclose(last, first, rel_tol=1e-12):
            return ""
        return f"the loss ended above where it began; {_smaller(rate)}"

    def _report(self) -> TrainingReport:
        trained = {node.name: value for node, value in self._trained().items()}
        return TrainingReport(self.status, self._checks, self._losses, trained, self.interrupted)


def _smaller(rate: float) -> str:
    return f"try a smaller --lr, such as {rate / 10:g}"


def _member(place: tuple[Any, ...]) -> str:
    return f"{exact_name(place)}.npy"


def _add(archive: zipfile.ZipFile, place: tuple[Any, ...], value: Any) -> None:
    with archive.open(zipfile.ZipInfo(_member(place)), "w") as member:
        np.save(member, value)


def _refuse_training_data(program: Program, point: Point) -> None:
    """Nothing in a file tells weights from data. A source with one real input leaves no choice."""
    if not point.data or program.wrt_is_chosen or len(program.wrt) == 1:
        return
    names = [node.name for node in program.wrt]
    from_files = Given(point, "").values.keys() - Given(replace(point, data=()), "").values.keys()
    loaded = [name for name in names if name in from_files]
    if loaded:
        others = [name for name in names if name not in from_files]
        example = f"as in --wrt {','.join(others)}" if others else "which takes any of them"
        raise GradError(
            f"training every input would also change {', '.join(loaded)} from --data; "
            f"name the ones to train with --wrt, {example}"
        )


def _is_earlier_save(program: Program, path: Path) -> bool:
    """An earlier save holds every input, and at most the settings besides. A data set does not."""
    containers = Containers(program)
    places = [containers.paths.get(node, (node.name,)) for node in program.inputs]
    try:
        with zipfile.ZipFile(path) as archive:
            settings = set(map(_member, containers.settings))
            return set(archive.namelist()) - settings == set(map(_member, places))
    except (OSError, zipfile.BadZipFile):
        return False
