"""What `gradcli check` is to check: targets from the command line or from pyproject.toml."""

import glob
import os
import re
import shlex
import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gradcli.core.data.sources import from_folder
from gradcli.core.errors import GradError
from gradcli.core.files import read_text
from gradcli.core.point import Point, parse_names, parse_shape

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ANSWER = "--grad"  # stands for the file, at a place in an answer
_PYTHON_TARGET = re.compile(r".*\.(py|ipynb)(:.*)?|[\w.-]+:[\w.]*")  # and not x[1:]
_SETTINGS: dict[str, tuple[type | tuple[type, ...], str]] = {
    "target": (str, "a string"),
    "at": (dict, "a table, as in { x = 3 }"),
    "shape": (dict, 'a table, as in { x = "4x3" }'),
    "data": ((str, list), "a file name or a list of them"),
    "wrt": ((str, list), "a list of names"),
    "seed": (int, "a whole number, 0 or more"),
    "points": (int, "a whole number, 0 or more"),
    "grad": (str, "a string"),
    "backward": (str, "a string"),
    "loss": (str, "a string"),
    "hess": (str, "a string"),
    "hessp": (str, "a string"),
    "against": (str, "a string"),
    "dtype": (str, "a string"),
    "order": (int, "1 or 2"),
}
_FUNCTION_OPTIONS = ("grad", "backward", "loss", "hess", "hessp", "against")
_PLAIN_OPTIONS = ("dtype", "order")


@dataclass(frozen=True)
class Job:
    """One target, with everything that decides its result."""

    target: str
    point: Point = field(default_factory=Point)
    grad: str | None = None
    backward: str | None = None
    points: int = 0
    answer: str | None = None  # the gradient as a formula; the target is then one, or its file
    loss: str | None = None
    hess: str | None = None
    hessp: str | None = None
    against: str | None = None
    dtype: str | None = None
    order: int | None = None
    is_discovered: bool = False  # found in a whole file, and not named by the user

    @property
    def python_options(self) -> dict[str, Any]:
        """The options given that only a Python target takes."""
        names = (name for name in (*_FUNCTION_OPTIONS, *_PLAIN_OPTIONS) if name != "grad")
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    @property
    def is_whole_file(self) -> bool:
        return self.answer is None and self.target.endswith((".py", ".ipynb"))

    @property
    def is_python(self) -> bool:
        if self.answer is not None:
            return False
        if self.is_whole_file:
            return True
        is_file = self.target.endswith(".grad") or os.path.exists(self.target)
        return ":" in self.target and not is_file

    def command(self) -> str:
        return shlex.join(["gradcli", "check", *self.arguments()])

    def arguments(self) -> list[str]:
        point = self.point
        options = [
            ("--grad", self.answer or self.grad),
            *((f"--{name}", value) for name, value in self.python_options.items()),
            *(("--at", f"{name}={text}") for name, text in point.values.items()),
            *(("--shape", f"{k}={'x'.join(map(str, shape))}") for k, shape in point.shapes.items()),
            *(("--data", path) for path in point.data),
            ("--wrt", ",".join(point.wrt or ())),
            ("--seed", point.seed),
            ("--points", self.points),
        ]
        words = [word for flag, value in options if value for word in (flag, str(value))]
        if self.target.startswith("-"):
            return [*words, "--", self.target]
        return [self.target, *words]


def find_jobs(targets: Collection[str], options: Job, typed: Collection[str] = ()) -> list[Job]:
    """The jobs for these targets, or for the configured ones. `options` apply to them all.

    `typed` says which of "seed" and "points" were given, since 0 overrides a setting too.
    """
    is_answer = options.grad is not None and not any(map(_PYTHON_TARGET.fullmatch, targets))
    if targets and is_answer:
        options = replace(options, grad=None, answer=options.grad)
    matches = (match for target in targets for match in _matches(target, is_answer))
    named = [replace(options, target=target) for target in dict.fromkeys(matches)]
    if named and options.python_options and not any(job.is_python for job in named):
        option = next(iter(options.python_options))
        raise GradError(f"--{option} is for Python targets, such as file.py:name")
    jobs = named or [_overridden(job, options, typed) for job in _configured_jobs()]
    return [each for job in jobs for each in _expanded(job)]


def _matches(target: str, may_be_formula: bool) -> list[str]:
    """The shells of Windows leave `*.grad` for the program to expand."""
    if os.path.exists(target) or (may_be_formula and not target.endswith(".grad")):
        return [target]
    return sorted(glob.glob(target, recursive=True)) or [target]


def _expanded(job: Job) -> list[Job]:
    """A job for each .grad file of a folder. A folder with none stays, to be reported."""
    is_folder = os.path.isdir(job.target) and job.answer is None
    files = sorted(_grad_files(job.target)) if is_folder else []
    return [replace(job, target=file) for file in files] or [job]


def _grad_files(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (str(Path(parent, name)) for name in names if name.endswith(".grad"))


def _overridden(job: Job, options: Job, typed: Collection[str]) -> Job:
    own, given = job.point, options.point
    values = {name: text for name, text in own.values.items() if name not in given.shapes}
    shapes = {name: size for name, size in own.shapes.items() if name not in given.values}
    point = Point(
        values | given.values,
        shapes | given.shapes,
        given.wrt or own.wrt,
        given.seed if "seed" in typed else own.seed,
        own.data + given.data,
    )
    points = options.points if "points" in typed else job.points
    grad = options.grad or job.grad
    return replace(job, point=point, grad=grad, points=points, **options.python_options)


def _configured_jobs() -> list[Job]:
    advice = "name a target, or list targets under [tool.gradcli] in pyproject.toml"
    candidates = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    found = next((file for file in candidates if file.is_file()), None)
    if found is None or not (jobs := jobs_in(found)):
        raise GradError(f"nothing to check: {advice}")
    return jobs


def jobs_in(pyproject: Path) -> list[Job]:
    """The jobs under [tool.gradcli], if there are any."""
    file = Path(os.path.relpath(pyproject))
    try:
        tools = tomllib.loads(read_text(file)).get("tool")
    except tomllib.TOMLDecodeError as error:
        raise GradError(f"{file} is not valid TOML: {error}") from None
    table = tools.get("gradcli", {}) if isinstance(tools, dict) else {}
    entries = table.pop("targets", []) if isinstance(table, dict) else None
    if not isinstance(entries, list):
        raise GradError(f"{file}: [tool.gradcli] needs a list called targets")
    _validate(table, f"{file}: [tool.gradcli]", [*_SETTINGS.keys() - {"target"}, "targets"])
    jobs = [
        _job(entry, table, file.parent, f"{file}: target {number} of [tool.gradcli]")
        for number, entry in enumerate(entries, 1)
    ]
    return [each for job in jobs for each in _expanded(job)]


def _validate(settings: dict[str, Any], where: str, known: Iterable[str]) -> None:
    for key, value in settings.items():
        if key not in known:
            raise GradError(f"{where} has no setting {key}; it has {', '.join(sorted(known))}")
        kind, description = _SETTINGS[key]
        is_no_count = isinstance(value, bool) or (isinstance(value, int) and value < 0)
        if not isinstance(value, kind) or is_no_count:
            raise GradError(f"{where}: {key} must be {description}")


def _job(entry: object, defaults: dict[str, Any], folder: Path, where: str) -> Job:
    own = {"target": entry} if isinstance(entry, str) else entry
    if not isinstance(own, dict) or "target" not in own:
        raise GradError(f'{where} must be a string, or a table with target = "..."')
    _validate(own, where, _SETTINGS)
    settings = defaults | own
    try:
        shapes = {k: parse_shape(k, str(size)) for k, size in settings.get("shape", {}).items()}
    except GradError as error:
        raise GradError(f"{where}: {error.message.removeprefix('--')}") from None
    # Values become the text that --at would take, so that the replay command is the same run.
    point = Point(
        {name: str(value) for name, value in settings.get("at", {}).items()},
        shapes,
        parse_names(_listed(settings, "wrt")),
        settings.get("seed", 0),
        tuple(from_folder(folder, spec) for spec in _listed(settings, "data")),
    )
    named = {key: _from(folder, settings[key]) for key in _FUNCTION_OPTIONS if settings.get(key)}
    options: dict[str, Any] = named | {key: settings.get(key) for key in _PLAIN_OPTIONS}
    target = settings["target"]
    target = _from(folder, target) if ":" in target else str(folder / target)
    answer = own.get("grad") if target.endswith(".grad") else None
    return Job(target, point, points=settings.get("points", 0), answer=answer, **options)


def _listed(settings: dict[str, Any], key: str) -> list[str]:
    value = settings.get(key, [])
    return [value] if isinstance(value, str) else [str(item) for item in value]


def _from(folder: Path, spec: str) -> str:
    """Files in pyproject.toml are relative to it, wherever the command is run."""
    return str(folder / spec) if ".py:" in spec or ".ipynb:" in spec else spec
