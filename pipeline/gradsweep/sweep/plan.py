"""Runs grouped by the preparation that they share, each checked, named and given its identity."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import psutil
import pyarrow as pa

from gradsweep.fingerprint import computing_code
from gradsweep.ranking import grouped, varied
from gradsweep.records import Job
from gradsweep.settings import DEFAULTS, READING, Data, Settings, chosen_optimizer, flatten, short, text
from gradsweep.stages.encode import encode
from gradsweep.stages.load import SPELLING, Table, load
from gradsweep.stages.scale import Prepared, scale
from gradsweep.stages.split import split
from gradsweep.training.batches import Group
from gradsweep.training.resolution import resolved
from gradsweep.workspace.project import Project

# These change where a run is kept or how it is ranked, but not its numbers.
INCIDENTAL = ("data.path", "rank_by", "tracking.experiment", "tracking.resume", "engine")
_DEFAULTS = flatten(DEFAULTS)


def plan(runs: Sequence[Settings], project: Project, table: Table | None = None) -> list[Group]:
    """Prepare and check everything, so that no mistake is found after training has begun."""
    is_read_again = len({(run.data, run.model) for run in runs}) > 1
    read = functools.lru_cache(int(is_read_again))(lambda data: table or load(project.table(data.path), data, False))
    typed = functools.lru_cache(1)(lambda data, model: encode(read(_reading(data)), data, model))

    def prepare(run: Settings) -> Prepared:
        if run.engine == "ray" and table is None and project.table(run.data.path).is_dir():
            from gradsweep.cluster.preparation import prepare_shards

            return prepare_shards(project.table(run.data.path), run)
        encoded = typed(run.data, run.model)
        pa.default_memory_pool().release_unused()  # Arrow would keep what the cells took
        return scale(encoded, split(encoded, run.split), run.encode, run.scale, run.train.intercept)

    if table is None:
        located = {data: replace(data, path=project.relative(data.path)) for data in {run.data for run in runs}}
        runs = [replace(run, data=located[run.data]) for run in runs]
    keys, room, groups = varied(flatten(run) for run in runs), psutil.virtual_memory().available // 4, []
    by_preparation = grouped(runs, preparation_key)
    for members in sorted(by_preparation, key=lambda each: (repr(each[0].data), each[0].model)):
        prepared = prepare(members[0])
        planned = jobs(prepared, members, keys)
        room -= prepared.nbytes
        # Past a quarter of the memory, a preparation is made again when its turn comes.
        keep = room > 0 or len(by_preparation) == 1
        again = functools.partial(_same, prepared) if keep else functools.partial(prepare, members[0])
        groups.append(Group(planned, again, prepared.rows_digest))
    read.cache_clear()
    typed.cache_clear()
    return groups


def preparation_key(run: Settings) -> tuple:
    return run.data, run.model, run.split, run.encode, run.scale, run.train.intercept, run.engine


def jobs(prepared: Prepared, runs: Sequence[Settings], named_keys: Sequence[str] = ()) -> list[Job]:
    return [job(prepared, *each, named_keys) for each in zip(runs, resolved(prepared, runs), strict=True)]


def job(prepared: Prepared, settings: Settings, with_numbers: Settings, named_keys: Sequence[str] = ()) -> Job:
    """A run's name says what varies in its sweep or, for a run alone, what is not the default."""
    given = flatten(settings) | {"train.l1": with_numbers.train.l1}
    chosen = {
        "data.target": prepared.target.column.name,
        "model": prepared.target.family,
        "train.optimizer": chosen_optimizer(settings.train),
    }
    decisive = {key: value for key, value in (given | chosen).items() if key not in INCIDENTAL}
    identity = repr((prepared.digest, prepared.rows_digest, computing_code(), decisive))
    unusual = (key for key, usual in _DEFAULTS.items() if given[key] != usual and not key.startswith("data."))
    parts = [f"{short(key)}={text(given[key])}" for key in named_keys or unusual if named_keys or key in decisive]
    name = " ".join(parts if named_keys else [PurePosixPath(settings.data.path.removeprefix("sklearn:")).stem, *parts])
    return Job(settings, with_numbers, given | chosen, hashlib.sha256(identity.encode()).hexdigest()[:32], name)


def _reading(data: Data) -> Data:
    return Data(**{key: getattr(data, key) for key in READING + SPELLING})


def _same(prepared: Prepared) -> Prepared:
    return prepared
