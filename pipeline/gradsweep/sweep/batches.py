"""Jobs cut into batches that train together, and the results as each batch ends."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gradsweep.core import fit
from gradsweep.core.device import Device
from gradsweep.core.loop import Progress, unwatched
from gradsweep.ranking import grouped
from gradsweep.records import Job
from gradsweep.stages import train
from gradsweep.stages.evaluate import evaluate
from gradsweep.stages.placement import Placement
from gradsweep.stages.scale import Prepared
from gradsweep.sweep.plan import Group

BATCH_RUNS = 500  # an interruption loses at most one batch


class Result(NamedTuple):
    job: Job
    trained: train.Trained
    scores: dict[str, float]


def results(groups: Sequence[Group], progress: Progress = unwatched) -> Iterator[list[Result]]:
    """Every job of these groups, trained and measured."""
    total, done = sum(len(group.jobs) for group in groups), 0

    def advance(size: int, share: float) -> None:
        progress((done + share * size) / total)

    for alike in grouped((group for group in groups if group.jobs), lambda group: group.jobs[0].settings.engine):
        if alike[0].jobs[0].settings.engine == "ray":
            from gradsweep.cluster.engine import on_cluster

            finished = on_cluster(alike)
        else:
            finished = (batch for group in alike for batch in run_jobs(group.prepared(), group.jobs, advance))
        for batch in finished:
            yield batch
            done += len(batch)
            progress(done / total)


def run_jobs(
    prepared: Prepared,
    jobs: Sequence[Job],
    advance: Callable[[int, float], None] = lambda size, share: None,
    may_use_gpu: bool = True,
) -> Iterator[list[Result]]:
    """Each batch as it ends. `advance` is told the size of the batch in training, and the share of it that is done."""
    for alike in by_objective(jobs):
        placement = Placement(prepared, [job.settings for job in alike], may_use_gpu)
        for batch in batches(prepared, alike, BATCH_RUNS):
            yield placement.do(functools.partial(_run_batch, batch, functools.partial(advance, len(batch))))


def by_objective(jobs: Sequence[Job]) -> list[list[Job]]:
    return grouped(jobs, lambda job: train.shared(job.settings))


def batches(prepared: Prepared, jobs: Sequence[Job], most: int) -> Iterator[list[Job]]:
    """Of jobs with one objective, those that train together and fit in memory, with shared trajectories adjacent."""
    parameters = (len(prepared.preparation.scales) + 1) * max(1, prepared.classes - (prepared.classes == 2))
    trajectories = grouped(jobs, lambda job: replace(job.settings.train, iterations=0, tolerance=0))
    ordered = [job for each in trajectories for job in each]
    settings = [train.to_core(job.settings.train, prepared.classes, 1) for job in ordered]
    for positions in fit.batches(settings, parameters * (1 + len(prepared.folds))):
        for first in range(0, len(positions), most):
            yield [ordered[i] for i in positions[first : first + most]]


def _run_batch(jobs: Sequence[Job], progress: Progress, prepared: Prepared, device: Device) -> list[Result]:
    trained = train.train(prepared, device, [job.settings for job in jobs], progress)
    return list(map(Result, jobs, trained, evaluate(prepared, trained)))
