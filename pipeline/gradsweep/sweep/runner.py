"""Train what a plan needs and the store lacks, a batch at a time, and log each batch as it ends."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gradsweep.core import fit
from gradsweep.core.loop import Progress
from gradsweep.ranking import grouped
from gradsweep.records import Run
from gradsweep.stages import train
from gradsweep.stages.evaluate import evaluate
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained
from gradsweep.sweep.plan import Group, Job
from gradsweep.tracking.client import Store
from gradsweep.tracking.entries import Recorder

BATCH_RUNS = 500  # an interruption loses at most one batch

Result = tuple[Job, Trained, dict[str, float]]


@dataclass(frozen=True)
class Done:
    runs: list[Run]
    groups: dict[str, Group]  # by run ID
    reused: int
    device_note: str


def run_plan(groups: Sequence[Group], store: Store, tags: Mapping[str, str], progress: Progress) -> Done:
    """`tags` go on every new run; those that name a sweep go on reused runs too."""
    total = sum(len(group.jobs) for group in groups)
    runs: dict[tuple[str, str], Run] = {}
    homes: dict[str, Group] = {}
    reused, note, passed = 0, "", 0
    lasting = {key: value for key, value in tags.items() if key.startswith("sweep")}
    for group in groups:
        prepared = group.prepared()
        recorder = Recorder(prepared, tags)
        for jobs in grouped(group.jobs, lambda job: job.settings.tracking):
            experiment, resume = jobs[0].settings.tracking.experiment, jobs[0].settings.tracking.resume
            wanted = {job.identity: job for job in jobs if (experiment, job.identity) not in runs}
            found = store.find(experiment, prepared.contest, list(wanted)) if resume and wanted else {}
            missing = [job for identity, job in wanted.items() if identity not in found]
            reused += len(found)
            passed += len(jobs) - len(missing)
            if missing:
                recorder.share(store, experiment)
            advance = functools.partial(_advance, progress, passed / total, len(missing) / total)
            for batch in results(prepared, missing, advance):
                entries = [
                    recorder.entry(j.settings, j.identity, j.name, trained, scores) for j, trained, scores in batch
                ]
                store.write(entries, resume)
                found |= {job.identity: entry.run for (job, _, _), entry in zip(batch, entries, strict=True)}
                note = batch[0][1].device_note
            passed += len(missing)
            store.tag(list(found.values()), lasting)
            runs |= {(experiment, identity): found[identity] for identity in wanted}
            homes |= {run.id: group for run in found.values()}
    return Done(list(runs.values()), homes, reused, note)


def results(prepared: Prepared, jobs: Sequence[Job], progress: Progress | None = None) -> Iterator[list[Result]]:
    """Trained and measured, a batch at a time."""
    if jobs and jobs[0].settings.engine == "ray":
        from gradsweep.cluster.engine import results as on_cluster

        yield from on_cluster(prepared, jobs, progress)
        return
    done = 0
    for batch in batches(prepared, jobs, BATCH_RUNS):
        advance = progress and functools.partial(_advance, progress, done / len(jobs), len(batch) / len(jobs))
        yield run_batch(prepared, batch, advance)
        done += len(batch)


def run_batch(prepared: Prepared, jobs: Sequence[Job], progress: Progress | None = None) -> list[Result]:
    trained = train.train(prepared, [job.settings for job in jobs], progress)
    return list(zip(jobs, trained, evaluate(prepared, trained), strict=True))


def batches(prepared: Prepared, jobs: Sequence[Job], most: int) -> Iterator[list[Job]]:
    """Jobs that can train together and fit in memory, with those that share a trajectory side by side."""
    parameters = (len(prepared.preparation.scales) + 1) * max(1, prepared.classes - (prepared.classes == 2))
    for alike in grouped(jobs, lambda job: train.shared(job.settings)):
        trajectories = grouped(alike, lambda job: replace(job.settings.train, iterations=0, tolerance=0))
        ordered = [job for each in trajectories for job in each]
        settings = [train.to_core(job.settings.train, prepared.classes, 1) for job in ordered]
        for positions in fit.batches(settings, parameters * (1 + len(prepared.folds))):
            yield from (
                [ordered[i] for i in positions[first : first + most]] for first in range(0, len(positions), most)
            )


def _advance(progress: Callable[[float], object], start: float, length: float, share: float) -> None:
    progress(start + length * share)
