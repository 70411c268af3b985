"""Train what a plan needs and the store lacks, and log each batch as it ends."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gradsweep.core.batch import Progress, unwatched
from gradsweep.errors import InputError
from gradsweep.files import write
from gradsweep.ranking import grouped
from gradsweep.records import PREPARATION, ROWS_DIGEST, TABLE, Job, Run
from gradsweep.sweep.batches import results
from gradsweep.tracking.client import Store, local_path
from gradsweep.tracking.entries import Recorder, Stored, is_whole, pack, unpack
from gradsweep.training.batches import Group, Result

CHECKED_REMOTELY = 20  # the most reused runs whose files are looked for, at two requests each

Key = tuple[str, str]  # a run's experiment and identity


@dataclass(frozen=True)
class Done:
    runs: list[Run]
    groups: dict[str, Group]  # by run ID
    reused: int
    device_note: str


def run_plan(
    groups: Sequence[Group],
    store: Store,
    state: Path,
    tags: Mapping[str, str],
    progress: Progress = unwatched,
    ready: Iterable[Result] = (),
) -> Done:
    """`tags` go on every new run, and those that name a sweep on reused runs too. `ready` need no training.

    If the store fails, training goes on, and the results wait in `state` for the same command to log them.
    """
    waiting = state / "unlogged"
    homes: dict[Key, tuple[int, Job]] = {}  # each distinct run's group and job
    for position, group in enumerate(groups):
        homes |= {_key(job): (position, job) for job in group.jobs}
    (runs, damaged), at_hand = _logged(groups, store), {_key(result.job): result for result in ready}
    missing = [replace(group, jobs=[]) for group in groups]
    for key, (position, job) in homes.items():
        if key in runs or key in at_hand:
            continue
        if job.settings.tracking.resume and (waiting / job.identity).exists():
            stored = unpack((waiting / job.identity).read_bytes())
            at_hand[key] = Result(job, stored.trained, stored.scores)
        else:
            missing[position].jobs.append(job)
    reused = len(runs)

    @functools.lru_cache(8)
    def recorder(position: int, experiment: str) -> Recorder:
        return Recorder(groups[position].prepared(), tags, store, experiment)

    def log(batch: list[Result]) -> None:
        keys = [_key(result.job) for result in batch]
        entries = [recorder(homes[key][0], key[0]).entry(*result) for key, result in zip(keys, batch, strict=True)]
        for key, entry in zip(keys, entries, strict=True):
            if run := damaged.get(key):
                store.put(run.artifact_uri, entry.files)
                store.tag([run], {tag: entry.run.tags[tag] for tag in (ROWS_DIGEST, PREPARATION, "outcome")})
                entry.run = run
        new = [entry for key, entry in zip(keys, entries, strict=True) if key not in damaged]
        store.write(new, all(result.job.settings.tracking.resume for result in batch))
        runs.update((key, entry.run) for key, entry in zip(keys, entries, strict=True))

    failure, kept, note = None, 0, ""
    unlogged = [result for key, result in at_hand.items() if key not in runs]
    for batch in filter(None, itertools.chain([unlogged], results(missing, progress))):
        note = batch[0].trained.device_note
        try:
            if failure is None:
                log(batch)
        except InputError as error:
            failure = error
        for job, trained, scores in batch if failure else ():
            write(waiting / job.identity, pack(Stored(job.settings, trained, "", scores, "")))
            kept += 1
    if failure:
        raise InputError(f"{failure} The results of {kept:,} runs are kept, and the same command will log them.")
    for _, identity in runs if waiting.exists() else ():
        (waiting / identity).unlink(missing_ok=True)
    sweeps = {key: value for key, value in tags.items() if key.startswith("sweep")}
    for keys in grouped(homes, lambda key: homes[key][1].settings.data.path):
        store.tag([runs[key] for key in keys], sweeps | {TABLE: homes[keys[0]][1].settings.data.path})
    return Done(
        [runs[key] for key in homes], {runs[key].id: groups[at] for key, (at, _) in homes.items()}, reused, note
    )


def _logged(groups: Sequence[Group], store: Store) -> tuple[dict[Key, Run], dict[Key, Run]]:
    """The runs to reuse, and those to mend. A store that can't be used fails here, before any training."""
    runs: dict[Key, Run] = {}
    for group in groups:
        for jobs in grouped(group.jobs, lambda job: job.settings.tracking):
            options = jobs[0].settings.tracking
            store.experiment(options.experiment)
            if options.resume:
                found = store.find(options.experiment, group.rows_digest, [job.identity for job in jobs])
                runs |= {(options.experiment, identity): run for identity, run in found.items()}
    checked = [key for key, run in runs.items() if local_path(run.artifact_uri) or len(runs) <= CHECKED_REMOTELY]
    damaged = {key: runs.pop(key) for key in checked if not is_whole(store, runs[key])}
    return runs, damaged


def _key(job: Job) -> Key:
    return job.settings.tracking.experiment, job.identity
