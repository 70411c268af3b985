"""The jobs on one preparation, cut into batches that train together."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from gradsweep.core import fit
from gradsweep.core.batch import Progress
from gradsweep.core.device import Device
from gradsweep.ranking import grouped
from gradsweep.records import LOSS, Job
from gradsweep.stages import train
from gradsweep.stages.evaluate import evaluate
from gradsweep.stages.scale import Prepared
from gradsweep.training.placement import Placement

BATCH_RUNS = 500  # an interruption loses at most one batch


@dataclass(frozen=True)
class Group:
    jobs: list[Job]
    prepared: Callable[[], Prepared]
    rows_digest: str


class Result(NamedTuple):
    job: Job
    trained: train.Trained
    scores: dict[str, float]


def run_jobs(
    prepared: Prepared,
    jobs: Sequence[Job],
    advance: Callable[[int, float], None] = lambda size, share: None,
    may_use_gpu: bool = True,
) -> Iterator[list[Result]]:
    """Each batch as it ends. `advance` is told the size of the batch in training, and the share of it that is done."""
    for alike in by_objective(prepared, jobs):
        placement = Placement(prepared, [job.resolved for job in alike], may_use_gpu)
        for batch in batches(prepared, alike, BATCH_RUNS):
            yield placement.do(functools.partial(_run_batch, batch, functools.partial(advance, len(batch))))


def by_objective(prepared: Prepared, jobs: Sequence[Job]) -> list[list[Job]]:
    def objective(job: Job) -> tuple:
        run = job.resolved
        return train.family_of(prepared, run.train), run.train.class_weight, run.precision, run.device

    return grouped(jobs, objective)


def batches(prepared: Prepared, jobs: Sequence[Job], most: int) -> Iterator[list[Job]]:
    """Of jobs with one objective, those that train together and fit in memory, with shared trajectories adjacent."""
    family = train.family_of(prepared, jobs[0].resolved.train)
    parameters = (len(prepared.preparation.scales) + 1) * family.outputs
    trajectories = grouped(jobs, lambda job: replace(job.resolved.train, iterations=0, tolerance=0))
    ordered = [job for each in trajectories for job in each]
    runs = [train.hyperparameters(job.resolved.train, family, 1) for job in ordered]
    for positions in fit.batches(runs, parameters * (1 + len(prepared.folds))):
        for first in range(0, len(positions), most):
            yield [ordered[i] for i in positions[first : first + most]]


def loss_tags(prepared: Prepared, trained: train.Trained) -> dict[str, str]:
    """What tells the run's loss from others of its family."""
    words = [f"{name}={value}" for name, value in trained.parameters.items()]
    if trained.family(prepared).has_units and prepared.target.log_shift is not None:
        words.append("of logs")
    return {LOSS: " ".join(words)} if words else {}


def _run_batch(jobs: Sequence[Job], progress: Progress, prepared: Prepared, device: Device) -> list[Result]:
    trained = train.train(prepared, device, [job.resolved for job in jobs], progress)
    return list(map(Result, jobs, trained, evaluate(prepared, trained)))
