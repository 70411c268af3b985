"""A plan's batches, on whichever engine each asks for."""

from collections.abc import Iterator, Sequence

from gradsweep.core.batch import Progress, unwatched
from gradsweep.ranking import grouped
from gradsweep.training.batches import Group, Result, run_jobs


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
