"""Turn `gradcli check layers.py` into a job for each gradient in the file."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from gradcli.adapters.discovery import Discovery, discoveries_in
from gradcli.adapters.loading import load_module
from gradcli.core.errors import GradError
from gradcli.core.processes import Lost, run_apart
from gradcli.core.report import TargetReport
from gradcli.verify.measured.gradients import Progress
from gradcli.workflows.check import error_report, lost_report
from gradcli.workflows.jobs import Job

_FOR_ONE_TARGET = ("grad", "backward", "loss", "hess", "hessp", "against")


def with_files_opened(jobs: Sequence[Job]) -> list[Job | TargetReport]:
    """Each whole file gives way to its jobs, and to reports on what it holds that cannot run."""
    files = [job for job in jobs if job.is_whole_file]
    results = iter(run_apart(_opened, files, lambda job, done: None))
    entries: list[Job | TargetReport] = []
    for job in jobs:
        result = next(results) if job.is_whole_file else [job]
        entries += [lost_report(job, result)] if isinstance(result, Lost) else result
    return entries


def _opened(job: Job, _: Progress) -> list[Job | TargetReport]:
    try:
        return [_entry(job, discovery) for discovery in _discoveries(job)]
    except GradError as error:
        return [replace(error_report(job, error), replay=job.command())]


def _discoveries(job: Job) -> list[Discovery]:
    file, point = job.target, job.point
    for option in _FOR_ONE_TARGET:
        if getattr(job, option):
            raise GradError(f"--{option} is for one function; name it, as in {file}:NAME")
    discoveries = discoveries_in(load_module(file), file)
    if not discoveries:
        raise GradError(
            f"found no gradient in {file}; name a function, as in {file}:NAME, "
            "and its gradient with --grad or --backward"
        )
    inputs = {name for discovery in discoveries for name in discovery.inputs}
    for name in [*point.values, *point.shapes, *(point.wrt or ())]:
        if not _is_among(name, inputs):
            raise GradError(f"nothing that was found in {file} has an input {name}")
    return discoveries


def _entry(job: Job, discovery: Discovery) -> Job | TargetReport:
    """A target takes those of the file's options that name its own inputs."""
    target, point, inputs = f"{job.target}:{discovery.name}", job.point, discovery.inputs
    if discovery.problem:
        return TargetReport(target, problem=discovery.problem, file=job.target)
    point = replace(
        point,
        values={name: text for name, text in point.values.items() if _is_among(name, inputs)},
        shapes={name: size for name, size in point.shapes.items() if _is_among(name, inputs)},
        wrt=tuple(name for name in point.wrt or () if _is_among(name, inputs)) or None,
    )
    return replace(
        job,
        target=target,
        point=point,
        is_discovered=True,
        grad=discovery.grad,
        backward=discovery.backward,
    )


def _is_among(name: str, inputs: Collection[str]) -> bool:
    return re.split(r"[.\[]", name)[0] in inputs
