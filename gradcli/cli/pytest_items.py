"""The tests that `pytest --gradcli` collects."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from gradcli.core.errors import GradError
from gradcli.workflows.jobs import Job, jobs_in

_CONFIGURED = pytest.StashKey[list[Job]]()


class GradientItem(pytest.Item):
    def __init__(self, *, job: Job, **node: Any) -> None:
        super().__init__(**node)
        self.job = job
        self.add_marker("gradcli")

    def runtest(self) -> None:
        if self.job.is_python:
            # Not a fork: other tests may have left threads running.
            command = [sys.executable, "-Xutf8", "-m", "gradcli", "check", *self.job.arguments()]
            run = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
            if run.returncode:
                pytest.fail(run.stdout + run.stderr, pytrace=False)
            return
        from gradcli.views.check.words import details
        from gradcli.workflows.check import check_job

        report = check_job(self.job)
        if report.status != "pass":
            pytest.fail("\n".join(details(report)), pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"gradcli check {self.job.target}"


class SourceFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        """A file that pyproject.toml lists is checked with the settings that it has there."""
        listed = self.config.stash[_CONFIGURED]
        own = [job for job in listed if Path(job.target).resolve() == self.path.resolve()]
        yield from _items(self, own or [Job(os.path.relpath(self.path))])


class ProjectFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield from _items(self, self.config.stash[_CONFIGURED])


def _items(parent: pytest.File, jobs: list[Job]) -> Iterator[pytest.Item]:
    names: list[str] = []
    for job in jobs:
        name = os.path.basename(job.target)
        names.append(name)
        count = names.count(name)
        yield GradientItem.from_parent(
            parent, name=name if count == 1 else f"{name}[{count}]", job=job
        )


def pytest_sessionstart(session: pytest.Session) -> None:
    file = session.config.rootpath / "pyproject.toml"
    try:
        session.config.stash[_CONFIGURED] = jobs_in(file) if file.is_file() else []
    except GradError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    return SourceFile.from_parent(parent, path=file_path) if file_path.suffix == ".grad" else None


@pytest.hookimpl(tryfirst=True)  # before -k and -m choose among them
def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> None:
    """The listed targets join a run of the whole project, whatever `testpaths` says."""
    config = session.config
    is_narrowed = config.args_source is pytest.Config.ArgsSource.ARGS
    if is_narrowed and config.rootpath not in [Path(each).resolve() for each in config.args]:
        return
    collected = [item.job for item in items if isinstance(item, GradientItem)]
    project = ProjectFile.from_parent(session, path=config.rootpath / "pyproject.toml")
    items += [
        item
        for item in session.genitems(project)
        if isinstance(item, GradientItem) and item.job not in collected
    ]
