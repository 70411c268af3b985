"""Jobs cut into batches that train together, and the results as each batch ends."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gradsweep.core import fit
from gradsweep.core.loop import Progress, unwatched
from gradsweep.ranking import grouped
from gradsweep.records import Job
from gradsweep.stages import train
from gradsweep.stages.evaluate import evaluate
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
            finished = (
                run_batch(prepared, jobs, functools.partial(advance, len(jobs)))
                for group in alike
                for prepared in [group.prepared()]
                for jobs in batches(prepared, group.jobs, BATCH_RUNS)
            )
        for batch in finished:
            yield batch
            done += len(batch)
            progress(done / total)


def run_batch(prepared: Prepared, jobs: Sequence[Job], progress: Progress = unwatched) -> list[Result]:
    trained = train.train(prepared, [job.settings for job in jobs], progress)
    return list(map(Result, jobs, trained, evaluate(prepared, trained)))


def batches(prepared: Prepared, jobs: Sequence[Job], most: int) -> Iterator[list[Job]]:
    """Jobs that can train together and fit in memory, with those that share a trajectory side by side."""
    parameters = (len(prepared.preparation.scales) + 1) * max(1, prepared.classes - (prepared.classes == 2))
    for alike in grouped(jobs, lambda job: train.shared(job.settings)):
        trajectories = grouped(alike, lambda job: replace(job.settings.train, iterations=0, tolerance=0))
        ordered = [job for each in trajectories for job in each]
        settings = [train.to_core(job.settings.train, prepared.classes, 1) for job in ordered]
        for positions in fit.batches(settings, parameters * (1 + len(prepared.folds))):
            for first in range(0, len(positions), most):
                yield [ordered[i] for i in positions[first : first + most]]
